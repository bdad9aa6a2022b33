// Package shape stores the result of a lookup in an event. The result is made into one JSON object, which
// can be cached, and is then copied into each event in as few pieces as possible.
package shape

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Shape is a fixed set of fields within a target. It is safe for concurrent use.
type Shape struct {
	key     string
	path    event.Path
	index   int // of a field, which has no members, in the list that New was given
	members []*Shape
	// occupied says that every event which is merged into has something here.
	occupied bool
}

// New returns the shape of fields, each given as the keys that lead to it from target. A field without
// keys is left out. No field may lead to another.
func New(target event.Path, fields [][]string) *Shape {
	root := &Shape{path: target}
	for i, keys := range fields {
		s := root
		for _, key := range keys {
			if s.find([]byte(key)) < 0 {
				s.members = append(s.members, &Shape{key: key, path: s.path.Child(key), index: i})
			}
			s = s.members[s.find([]byte(key))]
		}
	}
	return root
}

// Assume promises that every event given to Merge has a field. If that is within the target, Merge need not
// read the target, which for an object means writing it out.
func (s *Shape) Assume(present event.Path) {
	target, keys := s.path.Keys(), present.Keys()
	s.occupied = len(keys) > len(target) && slices.Equal(keys[:len(target)], target)
}

// find returns the index of a member, or -1.
func (s *Shape) find(key []byte) int {
	return slices.IndexFunc(s.members, func(member *Shape) bool { return member.key == string(key) })
}

// Object is what a target is to hold. It serves any shape of the same fields, whatever its target.
type Object struct {
	// Value is Missing if no field has a value.
	Value event.Value
	// members are those of Value by their index in the shape, so that they need not be found for each event.
	members []indexed
}

type indexed struct {
	index int
	value event.Value
}

// Size returns the memory that the object takes.
func (o *Object) Size() int {
	const objectSize, memberSize = 56, 40
	return objectSize + len(o.Value.Bytes())*9/8 + memberSize*cap(o.members)
}

// Object makes an object from a value for each field. It shares no memory with the values.
func (s *Shape) Object(values []event.Value) Object {
	text, filled := s.append(make([]byte, 0, 512), values)
	if !filled {
		return Object{}
	}
	o := Object{Value: event.ParseJSON(bytes.Clone(text))}
	members := make([]indexed, 0, 32)
	for key, value := range o.Value.Members() {
		members = append(members, indexed{s.find(key), value})
	}
	o.members = slices.Clone(members)
	return o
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

// Merge sets the fields of an object, and keeps the target's others. It reports false if something other
// than an object is in the way of one.
func (s *Shape) Merge(e *event.Event, o *Object) bool {
	if o.Value.Exists() && s.takesWhole(e) {
		return e.Set(s.path, o.Value)
	}
	for _, member := range o.members {
		if !s.members[member.index].merge(e, member.value) {
			return false
		}
	}
	return true
}

func (s *Shape) merge(e *event.Event, v event.Value) bool {
	if s.takesWhole(e) {
		return e.Set(s.path, v)
	}
	for key, value := range v.Members() {
		if !s.members[s.find(key)].merge(e, value) {
			return false
		}
	}
	return true
}

// takesWhole reports whether the event has nothing there that must be kept.
func (s *Shape) takesWhole(e *event.Event) bool {
	if len(s.members) == 0 {
		return true
	}
	return !s.occupied && !s.path.IsZero() && e.Get(s.path).Kind() <= event.Null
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
