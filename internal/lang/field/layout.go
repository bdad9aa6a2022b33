package field

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
)

// Layout is a fixed set of fields that a parser fills, for less than it costs to set each.
type Layout struct {
	refs   []Ref
	layout *event.Layout
}

// NewLayout returns the layout of the given fields.
func NewLayout(refs []Ref) Layout {
	paths := make([]event.Path, len(refs))
	for i, r := range refs {
		paths[i] = r.Path()
	}
	return Layout{refs, event.NewLayout(paths)}
}

// Set gives each field its value, unless that is Missing, and uses the values up. It reports false if
// a field cannot be set.
func (l Layout) Set(e *event.Event, values []event.Value) bool {
	l.layout.Add(e, values)
	for i, r := range l.refs {
		if values[i].Exists() && !r.Set(e, values[i]) {
			return false
		}
	}
	return true
}

// SetNamed sets a field whose reference comes from the event's own text, as a key in JSON does.
func SetNamed(e *event.Event, name []byte, v event.Value) bool {
	if !bytes.ContainsAny(name, "[]@") {
		return e.SetMember(event.Path{}, name, v)
	}
	r, err := Parse(string(name))
	return err == nil && r.Set(e, v)
}

// In returns the field of an object, or a Missing value.
func (r Ref) In(object event.Value) event.Value {
	for _, key := range r.Path().Keys() {
		var found event.Value
		for name, member := range object.Members() {
			if string(name) == key {
				found = member
			}
		}
		object = found
	}
	return object
}

// SetIn returns a copy of an object in which the field has a value. It is Missing if the value is, or if
// something is in the way.
func (r Ref) SetIn(object, v event.Value) event.Value {
	if !v.Exists() {
		return v
	}
	text, ok := appendChanged(nil, object, r.Path().Keys(), v)
	if !ok {
		return event.Value{}
	}
	return event.ParseJSON(text)
}
