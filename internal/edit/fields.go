package edit

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// MaxFields bounds the fields that a filter makes from the pieces of one text. Each costs far more
// memory than the two bytes that it takes to send one.
const MaxFields = 1024

// Fields are a fixed set of fields that a parser fills.
type Fields struct {
	paths  []event.Path
	layout *event.Layout
}

// NewFields returns the set of the given paths.
func NewFields(paths []event.Path) Fields { return Fields{paths, event.NewLayout(paths)} }

// Set gives each field its value, unless that is Missing, and uses the values up. It reports false
// if something in the event is in the way of one.
func (f Fields) Set(e *event.Event, values []event.Value) bool {
	f.layout.Add(e, values)
	all := true
	for i, path := range f.paths {
		all = (!values[i].Exists() || e.Set(path, values[i])) && all
	}
	return all
}

// Paths returns the fields. The list must not be changed.
func (f Fields) Paths() []event.Path { return f.paths }

// Reserve is [event.Event.Reserve] for values that are about to be set one by one, so that all are set
// or none.
func Reserve(e *event.Event, values ...event.Value) bool {
	const fieldSize, mostEscaped = 256, 6
	most := e.Size()
	for _, v := range values {
		most += fieldSize + mostEscaped*len(v.Bytes())
	}
	if most < event.OrdinaryScratch/4 && most < e.Room()/8 {
		return true
	}
	size := e.CloneSize() // which opens the event
	for _, v := range values {
		size += fieldSize + v.JSONSize()
	}
	return e.Reserve(size)
}

// IndexOf returns where a path is in a list, or -1.
func IndexOf(paths []event.Path, path event.Path) int {
	keys := path.Keys()
	return slices.IndexFunc(paths, func(other event.Path) bool { return slices.Equal(other.Keys(), keys) })
}

// SetSent sets a member whose key the sender chose. Such a key cannot replace what "@metadata"
// holds, or give "@timestamp" a value that is no time: what does not fit goes under "_" and the key.
func SetSent(e *event.Event, parent event.Path, key []byte, v event.Value) bool {
	switch {
	case !parent.IsZero():
	case string(key) == "@timestamp":
		if t, ok := event.ParseTime(v); ok && v.Kind() == event.String {
			var text [32]byte
			return e.SetMember(parent, key, event.Timestamp(text[:0], t))
		}
		e.Fail(func() string { return "@timestamp would be " + Describe(v) + ", which is not a time" }, "_timestampparsefailure")
		return e.Set(event.PathOf("_@timestamp"), v)
	case string(key) == "@metadata" && v.Kind() == event.Object:
		metadata := event.PathOf("@metadata")
		recorded := e.Get(metadata)
		if !Reserve(e, v, v, recorded) || !e.Set(metadata, v) {
			return false
		}
		for key, member := range recorded.Members() {
			e.SetMember(metadata, key, member)
		}
		return true
	case string(key) == "@metadata":
		return e.Set(event.PathOf("_@metadata"), v)
	}
	return e.SetMember(parent, key, v)
}
