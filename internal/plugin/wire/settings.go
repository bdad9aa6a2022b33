package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const maxSettingDepth = 16

// kinds is indexed by pb.Setting_Type.
var kinds = []settings.Kind{
	settings.Any, settings.String, settings.Bool, settings.Integer, settings.Number, settings.Duration,
	settings.Size, settings.Secret, settings.FilePath, settings.List, settings.Map, settings.Table,
}

// EncodeSettings returns a description of settings as messages.
func EncodeSettings(fields []settings.Field) []*pb.Setting {
	var encoded []*pb.Setting
	for _, f := range fields {
		s := encodeType(f.Type)
		s.Key = f.Key
		s.Help = f.Help
		s.Required = f.Required
		s.DefaultValue = f.Default
		s.Min = f.Min
		s.Max = f.Max
		s.Choices = f.Enum
		encoded = append(encoded, s)
	}
	return encoded
}

func encodeType(t settings.Type) *pb.Setting {
	s := &pb.Setting{Type: pb.Setting_Type(slices.Index(kinds, t.Kind)), Members: EncodeSettings(t.Fields), Optional: t.Optional}
	if t.Element != nil {
		s.Element = encodeType(*t.Element)
	}
	return s
}

// DecodeSettings is the reverse of [EncodeSettings].
func DecodeSettings(encoded []*pb.Setting) ([]settings.Field, error) {
	t, err := decodeType(&pb.Setting{Members: encoded}, 0)
	return t.Fields, err
}

func decodeType(s *pb.Setting, depth int) (settings.Type, error) {
	t := settings.Type{Kind: settings.Any, Optional: s.GetOptional()}
	if depth > maxSettingDepth {
		return t, Violation("its settings are nested more than %d levels deep", maxSettingDepth)
	}
	if n := int(s.GetType()); n >= 0 && n < len(kinds) {
		t.Kind = kinds[n]
	}
	if t.Kind == settings.List || t.Kind == settings.Map {
		element, err := decodeType(s.GetElement(), depth+1)
		t.Element = &element
		return t, err
	}
	seen := map[string]bool{}
	for _, m := range s.GetMembers() {
		if key := m.GetKey(); key == "" || key == "-" || strings.Contains(key, ",") || seen[key] {
			return t, Violation("its setting %q is unnamed, badly named or declared twice", Text(key))
		}
		seen[m.GetKey()] = true
		memberType, err := decodeType(m, depth+1)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, settings.Field{
			Key: m.GetKey(), Help: m.GetHelp(), Required: m.GetRequired(), Default: m.GetDefaultValue(),
			Min: m.GetMin(), Max: m.GetMax(), Enum: m.GetChoices(), Type: memberType,
		})
	}
	return t, nil
}

// EncodeConfig checks a TOML table against a plugin's settings, and returns it as the protocol's
// JSON: typed, with defaults, and free of the leniencies that users enjoy. Its error is as from
// settings.Decode.
func EncodeConfig(fields []settings.Field, table map[string]any, dir string) (string, error) {
	if _, err := decodeAs(fields, table, dir); err != nil {
		return "", err
	}
	text, err := json.Marshal(normalTable(fields, table, dir))
	switch {
	case err != nil:
		return "", errors.New("cannot hold nan or inf, which JSON lacks")
	case len(text) > MaxMessageSize/2:
		return "", fmt.Errorf("is %v as JSON, and may be at most %v: keep large data in a file", sdk.Size(len(text)), sdk.Size(MaxMessageSize/2))
	}
	return string(text), nil
}

func decodeAs(fields []settings.Field, table map[string]any, dir string) (reflect.Value, error) {
	t, err := settings.Struct(fields)
	if err != nil {
		return reflect.Value{}, err
	}
	into := reflect.New(t)
	return into.Elem(), settings.Decode(table, into.Interface(), settings.Options{Dir: dir})
}

func normalTable(fields []settings.Field, table map[string]any, dir string) map[string]any {
	normal := map[string]any{}
	for _, f := range fields {
		value, given := table[f.Key]
		switch {
		case given:
		case f.Default != "" && f.Type.Kind == settings.List:
			value = strings.Split(f.Default, ",")
		case f.Default != "":
			value = f.Default
		case f.Type.Kind != settings.Table || f.Type.Optional:
			continue
		}
		normal[f.Key] = normalValue(f.Type, f.Enum, value, dir)
	}
	return normal
}

// normalValue converts a value that is known to be valid.
func normalValue(t settings.Type, choices []string, value any, dir string) any {
	table, _ := value.(map[string]any)
	switch t.Kind {
	case settings.Any:
		return value
	case settings.Table:
		return normalTable(t.Fields, table, dir)
	case settings.Map:
		return normalEntries(map[string]any{}, "", *t.Element, choices, table, dir)
	case settings.List:
		items := reflect.ValueOf(value)
		if items.Kind() != reflect.Slice {
			items = reflect.ValueOf([]any{value})
		}
		normal := []any{}
		for i := range items.Len() {
			normal = append(normal, normalValue(*t.Element, choices, items.Index(i).Interface(), dir))
		}
		return normal
	}
	decoded, _ := decodeAs([]settings.Field{{Key: "v", Type: t, Enum: choices}}, map[string]any{"v": value}, dir)
	switch scalar := decoded.Field(0).Interface().(type) {
	case time.Duration:
		return strconv.FormatFloat(scalar.Seconds(), 'f', -1, 64) + "s"
	case sdk.Size:
		return int64(scalar)
	case sdk.Secret:
		return string(scalar)
	default:
		return scalar
	}
}

// normalEntries joins the keys that TOML has split at their dots, as settings.Decode does.
func normalEntries(normal map[string]any, prefix string, element settings.Type, choices []string, table map[string]any, dir string) map[string]any {
	holdsTables := element.Kind == settings.Any || element.Kind == settings.Table || element.Kind == settings.Map
	for key, value := range table {
		if inner, ok := value.(map[string]any); ok && len(inner) > 0 && !holdsTables {
			normalEntries(normal, settings.Join(prefix, key), element, choices, inner, dir)
		} else {
			normal[settings.Join(prefix, key)] = normalValue(element, choices, value, dir)
		}
	}
	return normal
}

// DecodeConfig turns the JSON from [EncodeConfig] into a table with TOML's number types.
func DecodeConfig(text string) (map[string]any, error) {
	var table map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&table); err != nil {
		return nil, err
	}
	typeNumbers(table)
	return table, nil
}

func typeNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		f, _ := v.Float64()
		return f
	case []any:
		for i := range v {
			v[i] = typeNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = typeNumbers(v[key])
		}
	}
	return value
}
