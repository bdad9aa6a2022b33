// Package settings fills settings structs from tables of values, strictly, and describes them for the
// reference, the JSON Schema and plugins. The struct tags are documented in package sdk.
package settings

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Kind is the sort of value that a setting takes.
type Kind string

// The kinds.
const (
	Any      Kind = "any"
	Bool     Kind = "boolean"
	Integer  Kind = "integer"
	Number   Kind = "number"
	String   Kind = "string"
	Duration Kind = "duration"
	Size     Kind = "size"
	Secret   Kind = "secret"
	FilePath Kind = "path"
	List     Kind = "list"  // of Type.Element
	Map      Kind = "map"   // from any key to Type.Element
	Table    Kind = "table" // of Type.Fields
)

// Type describes a setting's values.
type Type struct {
	Kind    Kind    `json:"kind"`
	Element *Type   `json:"element,omitempty"`
	Fields  []Field `json:"fields,omitempty"`
	// Optional marks a table that may be absent although it has required keys.
	Optional bool `json:"optional,omitempty"`
}

// Field describes one key of a table.
type Field struct {
	Key      string   `json:"key"`
	Help     string   `json:"help,omitempty"`
	Default  string   `json:"default,omitempty"`
	Required bool     `json:"required,omitempty"`
	Enum     []string `json:"enum,omitempty"`
	Min      string   `json:"min,omitempty"`
	Max      string   `json:"max,omitempty"`
	Type     Type     `json:"type"`
}

var scalarTypes = map[Kind]reflect.Type{
	Any:      reflect.TypeFor[any](),
	Bool:     reflect.TypeFor[bool](),
	Integer:  reflect.TypeFor[int64](),
	Number:   reflect.TypeFor[float64](),
	String:   reflect.TypeFor[string](),
	Duration: reflect.TypeFor[time.Duration](),
	Size:     reflect.TypeFor[sdk.Size](),
	Secret:   reflect.TypeFor[sdk.Secret](),
	FilePath: reflect.TypeFor[sdk.FilePath](),
}

// Describe returns the keys of a settings struct, in order.
func Describe(t reflect.Type) []Field {
	var fields []Field
	for _, m := range members(t) {
		m.Type = describeType(m.goType)
		fields = append(fields, m.Field)
	}
	return fields
}

// FieldsOf is [Describe] for the settings struct S.
func FieldsOf[S any]() []Field { return Describe(reflect.TypeFor[S]()) }

func describeType(t reflect.Type) Type {
	optional := t.Kind() == reflect.Pointer
	if optional {
		t = t.Elem()
	}
	described := Type{Kind: kindOf(t)}
	switch described.Kind {
	case Table:
		described.Fields = Describe(t)
		described.Optional = optional
	case List, Map:
		element := describeType(elementOf(t))
		described.Element = &element
	}
	return described
}

// Struct returns a struct type that fields describe, so that a description from another process
// can check a table through [Decode].
func Struct(fields []Field) (reflect.Type, error) {
	built := make([]reflect.StructField, len(fields))
	for i, f := range fields {
		t, err := f.Type.goType()
		if err != nil {
			return nil, fmt.Errorf("setting %q: %w", f.Key, err)
		}
		tag := fmt.Sprintf(`toml:%q default:%q required:"%t" enum:%q min:%q max:%q`,
			f.Key, f.Default, f.Required, strings.Join(f.Enum, ","), f.Min, f.Max)
		built[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: t, Tag: reflect.StructTag(tag)}
	}
	return reflect.StructOf(built), nil
}

func (t Type) goType() (reflect.Type, error) {
	if scalar, ok := scalarTypes[t.Kind]; ok {
		return scalar, nil
	}
	switch t.Kind {
	case Table:
		table, err := Struct(t.Fields)
		if err == nil && t.Optional {
			table = reflect.PointerTo(table)
		}
		return table, err
	case List, Map:
		element, err := cmp.Or(t.Element, &Type{Kind: Any}).goType()
		if err != nil {
			return nil, err
		}
		if t.Kind == List {
			return reflect.SliceOf(element), nil
		}
		return reflect.MapOf(scalarTypes[String], element), nil
	}
	return nil, fmt.Errorf("unknown kind %q", t.Kind)
}

// Lookup returns a setting from a settings struct, or nil. A dotted key looks within a table.
func Lookup(settings any, key string) any {
	v := reflect.ValueOf(settings)
	if v.Kind() != reflect.Struct {
		return nil
	}
	name, rest, nested := strings.Cut(key, ".")
	for _, m := range members(v.Type()) {
		if m.Key != name {
			continue
		}
		value := v.FieldByIndex(m.index).Interface()
		if nested {
			return Lookup(value, rest)
		}
		return value
	}
	return nil
}

// member is a Field, without its Type, and where it lies in its struct.
type member struct {
	Field
	index  []int
	goType reflect.Type
}

var configDirType = reflect.TypeFor[sdk.ConfigDir]()

func members(t reflect.Type) []member {
	var all []member
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("toml"), ",")
		if f.Anonymous && f.Type.Kind() == reflect.Struct || !f.IsExported() || key == "-" || f.Type == configDirType {
			continue
		}
		m := member{index: f.Index, goType: f.Type, Field: Field{
			Key:      cmp.Or(key, strings.ToLower(f.Name)),
			Help:     f.Tag.Get("help"),
			Default:  f.Tag.Get("default"),
			Required: f.Tag.Get("required") == "true",
			Min:      f.Tag.Get("min"),
			Max:      f.Tag.Get("max"),
		}}
		if enum := f.Tag.Get("enum"); enum != "" {
			m.Enum = strings.Split(enum, ",")
		}
		all = append(all, m)
	}
	return all
}

func kindOf(t reflect.Type) Kind {
	for _, kind := range [...]Kind{Duration, Size, Secret, FilePath} {
		if t == scalarTypes[kind] {
			return kind
		}
	}
	switch k := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), k == reflect.String:
		return String
	case k == reflect.Bool:
		return Bool
	case k >= reflect.Int && k <= reflect.Uint64:
		return Integer
	case k == reflect.Float32 || k == reflect.Float64:
		return Number
	case k == reflect.Map || isOrderedTable(t):
		return Map
	case k == reflect.Slice:
		return List
	case k == reflect.Struct:
		return Table
	case k == reflect.Pointer:
		return kindOf(t.Elem())
	}
	return Any
}

func isOrderedTable(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct && t.Elem().Name() == "" &&
		t.Elem().NumField() == 2 && t.Elem().Field(0).Name == "Key"
}

func elementOf(t reflect.Type) reflect.Type {
	if isOrderedTable(t) {
		return t.Elem().Field(1).Type
	}
	return t.Elem()
}
