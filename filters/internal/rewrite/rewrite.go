// Package rewrite changes every string in a field, however deep it lies.
package rewrite

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Func returns what a string becomes, and whether that differs. It may use s.Text.
type Func func(text []byte, s *edit.Scratch) (_ []byte, changed bool)

// Field rewrites the strings of a field, or with the zero path those of the event, but for "@timestamp"
// and "@metadata". It reports whether any has changed. It uses s.List.
func (f Func) Field(e *event.Event, path event.Path, s *edit.Scratch) (changed bool) {
	if !path.IsZero() {
		return e.Set(path, f.value(e, e.Get(path), s))
	}
	for key, member := range e.Get(path).Members() {
		if string(key) != "@timestamp" && e.SetMember(path, key, f.value(e, member, s)) {
			changed = true
		}
	}
	return changed
}

// value returns what v becomes, or Missing if that is v or the event has no room.
func (f Func) value(e *event.Event, v event.Value, s *edit.Scratch) event.Value {
	if v.Kind() < event.String || !edit.Fits(e, v.Bytes()) {
		return event.Value{}
	}
	if v.Kind() == event.String {
		if text, changed := f(v.Bytes(), s); changed {
			return event.TextBytes(text)
		}
		return event.Value{}
	}
	s.List = s.List[:0]
	if !f.append(v, s) {
		return event.Value{}
	}
	return event.ParseJSON(s.List)
}

// append adds what v becomes to s.List.
func (f Func) append(v event.Value, s *edit.Scratch) (changed bool) {
	switch v.Kind() {
	case event.String:
		var text []byte
		text, changed = f(v.Bytes(), s)
		s.List = event.TextBytes(text).AppendJSON(s.List)
	case event.Array:
		s.List = append(s.List, '[')
		for element := range v.Elements() {
			s.List = field.Separate(s.List)
			changed = f.append(element, s) || changed
		}
		s.List = append(s.List, ']')
	case event.Object:
		s.List = append(s.List, '{')
		for key, member := range v.Members() {
			s.List = field.AppendKey(s.List, key)
			changed = f.append(member, s) || changed
		}
		s.List = append(s.List, '}')
	default:
		s.List = v.AppendJSON(s.List)
	}
	return changed
}
