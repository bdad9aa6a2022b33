package edit

import (
	"errors"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// SuccessSettings are the keys that apply to an event once a filter has succeeded on it, as
// Logstash's add_field, remove_field, add_tag and remove_tag do.
type SuccessSettings struct {
	AddFields  sdk.Table[any]   `toml:"add_fields" help:"On success: fields to add, each with a template or another value. A field that exists becomes a list."`
	Remove     []event.Path     `toml:"remove" help:"On success: fields to remove."`
	AddTags    []event.Template `toml:"add_tags" help:"On success: tags to add, as templates."`
	RemoveTags []event.Template `toml:"remove_tags" help:"On success: tags to remove, as templates."`

	then Func
}

// OnSuccess has f called too for each event that the filter succeeds on. The Logstash front end applies
// its own options that way.
func (c *SuccessSettings) OnSuccess(f Func) { c.then = f }

// Success applies [SuccessSettings].
type Success struct {
	added    []Assignment
	settings SuccessSettings
	tags     event.Path
}

// Success checks the settings.
func (c SuccessSettings) Success() (*Success, error) {
	added, err := Assignments("add_fields", c.AddFields)
	return &Success{added: added, settings: c, tags: event.PathOf("tags")}, err
}

// Apply changes an event on which the filter has succeeded.
func (c *Success) Apply(e *event.Event, s *Scratch) {
	for i := range c.added {
		s.Add(e, c.added[i].Path, c.added[i].Value(e, s))
	}
	for _, path := range c.settings.Remove {
		e.Remove(path)
	}
	for _, tag := range c.settings.AddTags {
		if tag.IsLiteral() {
			e.Tag(tag.String())
		} else {
			s.Text = tag.Append(s.Text[:0], e)
			if e.Reserve(0) { // or else the text was cut short
				e.Tag(string(s.Text))
			}
		}
	}
	for _, tag := range c.settings.RemoveTags {
		s.Text = tag.Append(s.Text[:0], e)
		c.removeTag(e, s.Text, s)
	}
	if c.settings.then != nil {
		c.settings.then(e, s)
	}
}

func (c *Success) removeTag(e *event.Event, tag []byte, s *Scratch) {
	is := func(v event.Value) bool { return v.Kind() == event.String && string(v.Bytes()) == string(tag) }
	tags := e.Get(c.tags)
	found := is(tags)
	s.List = s.List[:0]
	for existing := range tags.Elements() {
		if is(existing) {
			found = true
		} else {
			s.List = AppendElement(s.List, existing)
		}
	}
	if found {
		e.Set(c.tags, s.EndList())
	}
}

// Assignment is a field, and a template or a constant for it.
type Assignment struct {
	Path     event.Path
	constant event.Value
	template event.Template
}

// Value returns what the field is to hold in an event. It uses s.Text.
func (a *Assignment) Value(e *event.Event, s *Scratch) event.Value {
	if a.constant.Exists() {
		return a.constant
	}
	s.Text = a.template.Append(s.Text[:0], e)
	return event.TextBytes(s.Text)
}

// Assignments reads the table of fields and values in the setting with the given key.
func Assignments(key string, table sdk.Table[any]) ([]Assignment, error) {
	var all []Assignment
	var errs []error
	for _, entry := range table {
		path, err := event.ParsePath(entry.Key)
		if err == nil {
			all, err = appendAssignments(all, path, entry.Value)
		}
		if err != nil {
			errs = append(errs, sdk.Invalid(key+"."+entry.Key, "%w", err))
		}
	}
	return all, errors.Join(errs...)
}

// appendAssignments takes a table apart, because that is how TOML reads the bare key a.b.
func appendAssignments(all []Assignment, path event.Path, value any) (_ []Assignment, err error) {
	if table, ok := value.(map[string]any); ok && len(table) > 0 {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if all, err = appendAssignments(all, path.Child(key), table[key]); err != nil {
				return all, err
			}
		}
		return all, nil
	}
	a := Assignment{Path: path}
	if text, ok := value.(string); ok {
		a.template, err = event.ParseTemplate(text)
	}
	if err == nil && a.template.IsLiteral() {
		a.constant, err = event.ValueOf(value)
	}
	return append(all, a), err
}
