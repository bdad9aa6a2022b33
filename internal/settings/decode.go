package settings

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Options adjust [Decode]. Keys in them are as in sdk.SettingError.
type Options struct {
	// Dir is the config file's folder.
	Dir string
	// DirOf, if set, gives the folder for each key, for a table that is joined from several files.
	DirOf func(key string) string
	// Defaults override `default` tags, by key.
	Defaults map[string]string
	// Position orders the keys of an sdk.Table. Without it they are in alphabetical order.
	Position func(key string) int
	// Siblings are keys of the same table that someone else decodes. They are skipped, and offered
	// as corrections.
	Siblings []string
	// Advise, if set, may improve the advice on an unknown key.
	Advise func(*UnknownKey)
}

// Decode fills the struct that into points to. Its error joins an *sdk.SettingError for each fault.
//
// It is lenient only where nothing can be misread: a number may be quoted, an integer may stand for
// a string, one value for a list, and a choice may be in any letter case.
//
// Decode replaces each secret that is written { file = "PATH" } by the file's text, in the table itself.
// So the file is read once for each load of a config, and two tables differ if their secrets do.
func Decode(table map[string]any, into any, options Options) error {
	d := decoder{Options: options, root: reflect.TypeOf(into).Elem()}
	d.table("", table, reflect.ValueOf(into).Elem())
	return errors.Join(d.errs...)
}

// Errors returns the separate faults in an error from [Decode] or from a spec's Build. One that
// names no setting has an empty key.
func Errors(err error) []*sdk.SettingError {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*sdk.SettingError
		for _, err := range joined.Unwrap() {
			all = append(all, Errors(err)...)
		}
		// fmt.Errorf with several %w is one fault, and says more than its parts.
		if err.Error() == errors.Join(joined.Unwrap()...).Error() {
			return all
		}
	}
	if fault, ok := errors.AsType[*sdk.SettingError](err); ok {
		return []*sdk.SettingError{fault}
	}
	return []*sdk.SettingError{{Err: err}}
}

// Join returns the key that goes on from parent to child. Either may be empty.
func Join(parent, child string) string {
	if parent == "" || child == "" {
		return parent + child
	}
	return parent + "." + child
}

type decoder struct {
	Options
	root reflect.Type
	errs []error
}

func (d *decoder) fail(key, format string, args ...any) {
	d.errs = append(d.errs, sdk.Invalid(key, format, args...))
}

func (d *decoder) table(key string, table map[string]any, into reflect.Value) {
	for _, f := range reflect.VisibleFields(into.Type()) {
		if f.Type == configDirType && f.IsExported() {
			into.FieldByIndex(f.Index).SetString(d.Dir)
		}
	}
	var known, misspelt []string
	if key == "" {
		known = slices.Clone(d.Siblings)
	}
	all := members(into.Type())
	for _, m := range all {
		known = append(known, m.Key)
	}
	for _, name := range d.keys(key, table) {
		if !slices.Contains(known, name) {
			misspelt = append(misspelt, d.unknown(key, name, known))
		}
	}
	for _, m := range all {
		at := Join(key, m.Key)
		field := into.FieldByIndex(m.index)
		value, given := table[m.Key]
		faults := len(d.errs)
		if read, found := d.readSecrets(at, value, m.goType); found {
			value = read
			table[m.Key] = read
		}
		fallback := cmp.Or(d.Defaults[at], m.Default)
		switch {
		case len(d.errs) > faults: // a secret could not be read
		case m.Required && !given && slices.Contains(misspelt, m.Key):
		case m.Required && !given:
			d.fail(at, "is required")
		case m.Required && isEmpty(value):
			d.fail(at, "cannot be empty")
		case given:
			d.value(at, value, field, &m.Field)
		case fallback != "" && kindOf(m.goType) == List:
			d.value(at, strings.Split(fallback, ","), field, &m.Field)
		case fallback != "":
			d.value(at, fallback, field, &m.Field)
		case m.goType.Kind() == reflect.Struct && kindOf(m.goType) == Table:
			d.table(at, nil, field)
		}
	}
}

func isEmpty(value any) bool {
	v := reflect.ValueOf(value)
	return (v.Kind() == reflect.String || v.Kind() == reflect.Slice) && v.Len() == 0
}

// keys returns a table's keys in the order written.
func (d *decoder) keys(key string, table map[string]any) []string {
	keys := slices.Sorted(maps.Keys(table))
	if d.Position != nil {
		slices.SortStableFunc(keys, func(a, b string) int { return d.Position(Join(key, a)) - d.Position(Join(key, b)) })
	}
	return keys
}

func (d *decoder) value(key string, value any, into reflect.Value, field *Field) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	table, isTable := value.(map[string]any)
	switch kind := kindOf(into.Type()); {
	case kind == Any && into.Kind() == reflect.Interface:
		if value != nil {
			into.Set(reflect.ValueOf(value))
		}
	case kind == List:
		d.list(key, value, into, field)
	case (kind == Table || kind == Map) && !isTable:
		d.fail(key, "must be a table, such as { key = value }, not %s", sortOf(value))
	case kind == Table:
		d.table(key, table, into)
	case into.Type() == reflect.TypeOf(table) && table != nil:
		// Not a copy: a plugin's settings are decoded again, and the secrets read then must show in the original.
		into.Set(reflect.ValueOf(table))
	case kind == Map:
		if into.Kind() == reflect.Map {
			into.Set(reflect.MakeMap(into.Type()))
		}
		d.entries(key, "", table, into, field)
	default:
		if err := d.scalar(key, value, into, field); err != nil {
			d.fail(key, "%w", err)
		}
	}
}

func (d *decoder) list(key string, value any, into reflect.Value, field *Field) {
	items := reflect.ValueOf(value)
	if _, isFile := secretPath(value); items.Kind() == reflect.Map && !isFile && kindOf(into.Type().Elem()) == String {
		d.fail(key, `must be text or a list, such as ["a", "b"], not a table`)
		return
	}
	if items.Kind() != reflect.Slice {
		into.Set(reflect.MakeSlice(into.Type(), 1, 1))
		d.value(key, value, into.Index(0), field)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), items.Len(), items.Len()))
	for i := range items.Len() {
		d.value(Join(key, strconv.Itoa(i)), items.Index(i).Interface(), into.Index(i), field)
	}
}

// entries fills a map or an sdk.Table. TOML reads the bare key a.b as a table within a table, so
// where no table is wanted that is put together again.
func (d *decoder) entries(key, prefix string, table map[string]any, into reflect.Value, field *Field) {
	elementType := elementOf(into.Type())
	for _, part := range d.keys(Join(key, prefix), table) {
		name := Join(prefix, part)
		if inner, ok := table[part].(map[string]any); ok && len(inner) > 0 &&
			!slices.Contains([]Kind{Any, Table, Map}, kindOf(elementType)) {
			d.entries(key, name, inner, into, field)
			continue
		}
		element := reflect.New(elementType).Elem()
		d.value(Join(key, name), table[part], element, field)
		if into.Kind() == reflect.Map {
			into.SetMapIndex(reflect.ValueOf(name).Convert(into.Type().Key()), element)
			continue
		}
		entry := reflect.New(into.Type().Elem()).Elem()
		entry.Field(0).SetString(name)
		entry.Field(1).Set(element)
		into.Set(reflect.Append(into, entry))
	}
}
