// Package shape stores the result of a lookup in an event. The result is made into one JSON object, which
// can be cached, and is then copied into each event in as few pieces as possible.
package shape

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Shape is a fixed set of fields within a target. It is safe for concurrent use.
type Shape struct {
	key     string
	path    event.Path
	index   int // of a field, which has no members, in the list that New was given
	members []*Shape
}

// New returns the shape of fields, each given as the keys that lead to it from target. A field without
// keys is left out. No field may lead to another.
func New(target event.Path, fields [][]string) *Shape {
	root := &Shape{path: target}
	for i, keys := range fields {
		s := root
		for _, key := range keys {
			member := s.member([]byte(key))
			if member == nil {
				member = &Shape{key: key, path: s.path.Child(key), index: i}
				s.members = append(s.members, member)
			}
			s = member
		}
	}
	return root
}

func (s *Shape) member(key []byte) *Shape {
	for _, member := range s.members {
		if member.key == string(key) {
			return member
		}
	}
	return nil
}

// Object makes the target's object from a value for each field. It is Missing if they all are. It does
// not depend on the target, and shares no memory with the values.
func (s *Shape) Object(values []event.Value) event.Value {
	text, filled := s.append(make([]byte, 0, 512), values)
	if !filled {
		return event.Value{}
	}
	return event.ParseJSON(bytes.Clone(text))
}

func (s *Shape) append(dst []byte, values []event.Value) (_ []byte, filled bool) {
	if len(s.members) == 0 {
		return values[s.index].AppendJSON(dst), values[s.index].Exists()
	}
	dst = append(dst, '{')
	for _, member := range s.members {
		if longer, ok := member.append(field.AppendKey(dst, []byte(member.key)), values); ok {
			dst = longer
			filled = true
		}
	}
	return append(dst, '}'), filled
}

// Merge sets the fields of an object from [Shape.Object], and keeps the target's others. It reports false
// if something other than an object is in the way of one.
func (s *Shape) Merge(e *event.Event, object event.Value) bool {
	if !object.Exists() {
		return true
	}
	if len(s.members) == 0 || !s.path.IsZero() && e.Get(s.path).Kind() <= event.Null {
		return e.Set(s.path, object)
	}
	for key, value := range object.Members() {
		if !s.member(key).Merge(e, value) {
			return false
		}
	}
	return true
}

// First returns the value to look up: v itself or, of a list, its first element.
func First(v event.Value) event.Value {
	if v.Kind() != event.Array {
		return v
	}
	for element := range v.Elements() {
		return element
	}
	return event.Value{}
}
