package filter

import (
	"bytes"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/dictionary"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type translator struct {
	source, target field.Ref
	list           field.Ref // that iterate_on names
	overrides      bool
	exact          bool
	fallback       *field.Template
}

func translateFilter(o *plugin.Options) plugin.Filter {
	o.Renamed("field", "source")
	o.Renamed("destination", "target")
	o.Require("source")
	t := &translator{
		source: o.Field("source", ""),
		target: o.Field("target", o.ByECS(o.String("source", ""), "translation")),
		list:   o.Field("iterate_on", ""),
		exact:  o.Bool("exact", true),
	}
	t.overrides = o.Bool("override", t.inPlace())
	if t.inPlace() && !t.overrides {
		o.Fail("override", "cannot be false when the target is the source: name another target")
	}
	if fallback := o.Template("fallback", ""); o.Has("fallback") {
		t.fallback = &fallback
	}
	source := readDictionarySource(o, o.Bool("regex", false) && t.exact)
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		return source.build(func(d *dictionary.Dictionary, e *event.Event, s *edit.Scratch) {
			if t.apply(d, e, s) {
				success.Apply(e, s)
			}
		})
	}}
}

func (t *translator) inPlace() bool { return t.source.String() == t.target.String() }

// apply reports whether the filter has succeeded. In place, Logstash counts a miss as that too.
func (t *translator) apply(d *dictionary.Dictionary, e *event.Event, s *edit.Scratch) bool {
	if !t.list.IsZero() && t.list.String() != t.source.String() {
		list := t.list.Get(e)
		return list.Exists() && (t.translateObjects(d, e, list, s) || t.inPlace())
	}
	v := t.source.Get(e)
	if !v.Exists() || !t.overrides && t.target.Get(e).Exists() {
		return false
	}
	if !t.list.IsZero() {
		return t.translateElements(d, e, v, s) || t.inPlace()
	}
	if v.Kind() == event.Array {
		v = firstElement(v)
	}
	if translation := t.lookUp(d, e, v, s); translation.Exists() {
		return t.target.Set(e, translation)
	}
	return t.inPlace()
}

func firstElement(list event.Value) event.Value {
	for element := range list.Elements() {
		return element
	}
	return event.Nil()
}

// translateElements sets the target to a list of translations, with null where there is none.
func (t *translator) translateElements(d *dictionary.Dictionary, e *event.Event, v event.Value, s *edit.Scratch) bool {
	if v.Kind() != event.Array {
		v = event.ParseJSON(append(edit.AppendElements(nil, v), ']'))
	}
	found := false
	s.List = s.List[:0]
	for element := range v.Elements() {
		translation := t.lookUp(d, e, element, s)
		found = found || field.Truthy(translation)
		s.List = edit.AppendElement(s.List, translation)
		if !edit.Fits(e, s.List) {
			return false
		}
	}
	return t.target.Set(e, s.EndList()) && found
}

// translateObjects takes the source and the target for fields of each object in a list.
func (t *translator) translateObjects(d *dictionary.Dictionary, e *event.Event, list event.Value, s *edit.Scratch) bool {
	found := false
	s.List = s.List[:0]
	for object := range list.Elements() {
		if v := t.source.In(object); v.Kind() > event.Null {
			if changed := t.target.SetIn(object, t.lookUp(d, e, v, s)); changed.Exists() {
				object = changed
				found = true
			}
		}
		s.List = edit.AppendElement(s.List, object)
		if !edit.Fits(e, s.List) {
			return false
		}
	}
	return found && t.list.Set(e, s.EndList())
}

// lookUp returns a value's translation, or the fallback, or Missing. It uses s.Text.
func (t *translator) lookUp(d *dictionary.Dictionary, e *event.Event, v event.Value, s *edit.Scratch) event.Value {
	key := v.Bytes()
	if v.Kind() != event.String {
		s.Text = field.AppendString(s.Text[:0], v)
		key = s.Text
	}
	var translation event.Value
	if t.exact {
		translation = d.Find(key, &s.Matcher)
	} else {
		translation = replaceKeys(d, e, bytes.Clone(key), s)
	}
	if !translation.Exists() && t.fallback != nil {
		return t.fallback.Value(e, s)
	}
	return translation
}

// replaceKeys replaces each key that occurs in text by its value, in s.Text. It gives Missing if that
// changes nothing, or if the event has no room.
func replaceKeys(d *dictionary.Dictionary, e *event.Event, text []byte, s *edit.Scratch) event.Value {
	s.Text = s.Text[:0]
	for rest := text; len(rest) > 0; {
		length, value := d.FindPrefix(rest)
		if length > 0 {
			s.Text = field.AppendString(s.Text, value)
		} else {
			_, length = utf8.DecodeRune(rest)
			s.Text = append(s.Text, rest[:length]...)
		}
		if !edit.Fits(e, s.Text) {
			return event.Value{}
		}
		rest = rest[length:]
	}
	if bytes.Equal(s.Text, text) {
		return event.Value{}
	}
	return event.TextBytes(s.Text)
}
