// Package field is how a Logstash config sees an event: field references, sprintf, and the rules for
// adding to fields and tags.
package field

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

const maxDepth = 100

// Ref is a field reference. The zero Ref names no field.
type Ref struct {
	// A Ref is passed by value for every event, and one word costs far less to copy than six.
	*reference
}

// reference never changes once it is made. It has at least one key.
type reference struct {
	path    event.Path
	text    string
	indexed bool // a key after the first is a number, and so may pick an element of a list
}

// Of returns the reference through the given keys, which may hold any text.
func Of(keys ...string) Ref { return Ref{}.Child(keys...) }

// Child returns the reference that goes on from r through the given keys.
func (r Ref) Child(keys ...string) Ref {
	if len(keys) == 0 {
		return r
	}
	child := new(reference)
	if !r.IsZero() {
		*child = *r.reference
	}
	for i, key := range keys {
		if (i > 0 || !r.IsZero()) && key != "" && strings.Trim(key, "-0123456789") == "" {
			child.indexed = true
		}
		child.text += "[" + key + "]"
	}
	child.path = child.path.Child(keys...)
	return Ref{child}
}

// Parse reads name, [a][b], or [[a][b]][c]. A dot is part of a name, and does not nest.
func Parse(text string) (Ref, error) {
	if !strings.ContainsAny(text, "[]") {
		return Of(text), nil
	}
	var keys []string
	depth := 0
	for i := 0; i < len(text) && depth >= 0; i++ {
		switch length := strings.IndexAny(text[i:], "[]"); {
		case text[i] == '[' && !strings.HasPrefix(text[i:], "[]"):
			depth++
		case text[i] == ']':
			depth--
		case length > 0 && i > 0 && text[i-1] == '[' && text[i+length] == ']':
			keys = append(keys, text[i:i+length])
			i += length - 1
		default:
			depth = -1
		}
	}
	if depth != 0 {
		return Ref{}, fmt.Errorf("%q is not a field reference: write name or [a][b]", text)
	}
	if len(keys) > maxDepth {
		return Ref{}, fmt.Errorf("a field reference may be at most %d levels deep", maxDepth)
	}
	return Of(keys...), nil
}

// MustParse is [Parse] for a reference that is written in the code.
func MustParse(text string) Ref {
	r, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return r
}

// IsZero reports whether the reference names no field.
func (r Ref) IsZero() bool { return r.reference == nil }

// IsTimestamp reports whether the field is the event's "@timestamp".
func (r Ref) IsTimestamp() bool { return r.String() == "[@timestamp]" }

// Path returns the reference as a path.
func (r Ref) Path() event.Path {
	if r.IsZero() {
		return event.Path{}
	}
	return r.path
}

// String returns [a][b], which a TOML setting reads alike, or "" for the zero Ref.
func (r Ref) String() string {
	if r.IsZero() {
		return ""
	}
	return r.text
}

// Within reports whether the field is another, or inside it.
func (r Ref) Within(other Ref) bool { return strings.HasPrefix(r.String(), other.String()) }

// Get returns the field, or a Missing value.
func (r Ref) Get(e *event.Event) event.Value {
	if r.IsZero() {
		return event.Value{}
	}
	return e.Get(r.path)
}

// Set is event.Event.Set, and reaches into lists too. Where it reports false, Logstash raises an error.
// "@timestamp" takes only what [Timestamp] does.
func (r Ref) Set(e *event.Event, v event.Value) bool {
	if r.IsZero() {
		return false
	}
	if r.IsTimestamp() {
		if _, ok := Timestamp(v); !ok {
			return false
		}
	}
	return e.Set(r.path, v) || r.indexed && v.Exists() && r.changeInList(e, v)
}

// Remove is event.Event.Remove, and reaches into lists too.
func (r Ref) Remove(e *event.Event) bool {
	if r.IsZero() {
		return false
	}
	return e.Remove(r.path) || r.indexed && r.Get(e).Exists() && r.changeInList(e, event.Value{})
}

// IsNameInList reports whether the way to the field looks for a name in a list. Setting such a field
// fails here, where Logstash does nothing and raises no error.
func (r Ref) IsNameInList(e *event.Event) bool {
	keys := r.Path().Keys()
	for n := 1; n < len(keys); n++ {
		if _, err := strconv.Atoi(keys[n]); err != nil && e.Get(event.PathOf(keys[:n]...)).Kind() == event.Array {
			return true
		}
	}
	return false
}

// changeInList rewrites the outermost list on the way to the field. A Missing v removes the field.
func (r Ref) changeInList(e *event.Event, v event.Value) bool {
	keys := r.path.Keys()
	for n := 1; n < len(keys); n++ {
		path := event.PathOf(keys[:n]...)
		list := e.Get(path)
		if list.Kind() == event.Array {
			if !e.Reserve(3 * (list.JSONSize() + v.JSONSize())) {
				return false
			}
			text, ok := appendChanged(nil, list, keys[n:], v)
			return ok && e.Set(path, event.ParseJSON(text))
		}
	}
	return false
}

// appendChanged appends the JSON of old, with v at the end of keys.
func appendChanged(dst []byte, old event.Value, keys []string, v event.Value) ([]byte, bool) {
	switch {
	case len(keys) == 0:
		return v.AppendJSON(dst), true
	case old.Kind() == event.Array:
		return appendChangedList(dst, old, keys, v)
	case old.Kind() == event.Object || old.Kind() <= event.Null:
		return appendChangedObject(dst, old, keys, v)
	}
	return dst, false
}

func appendChangedList(dst []byte, list event.Value, keys []string, v event.Value) ([]byte, bool) {
	const mostPadding = 1000
	length := Len(list)
	index, err := strconv.Atoi(keys[0])
	if index < 0 {
		index += length
	}
	if err != nil || index < 0 || index > length+mostPadding {
		return dst, false
	}
	dst = append(dst, '[')
	ok := true
	i := 0
	add := func(element event.Value) {
		switch {
		case i != index:
			dst = element.AppendJSON(Separate(dst))
		case len(keys) > 1 || v.Exists():
			dst, ok = appendChanged(Separate(dst), element, keys[1:], v)
		}
		i++
	}
	for element := range list.Elements() {
		add(element)
	}
	for i <= index {
		add(event.Nil())
	}
	return append(dst, ']'), ok
}

func appendChangedObject(dst []byte, object event.Value, keys []string, v event.Value) ([]byte, bool) {
	dst = append(dst, '{')
	var old event.Value
	for key, member := range object.Members() {
		if string(key) == keys[0] {
			old = member
		} else {
			dst = member.AppendJSON(AppendKey(dst, key))
		}
	}
	ok := true
	if len(keys) > 1 || v.Exists() {
		dst, ok = appendChanged(AppendKey(dst, []byte(keys[0])), old, keys[1:], v)
	}
	return append(dst, '}'), ok
}

// Add sets the field or, if it exists, makes it a list that ends in v. It uses s.List.
func (r Ref) Add(e *event.Event, v event.Value, s *edit.Scratch) bool {
	old := r.Get(e)
	if !old.Exists() {
		return r.Set(e, v)
	}
	s.List = s.List[:0]
	if old.Kind() != event.Object {
		s.List = edit.AppendElements(s.List, old)
	}
	// Ruby makes a list of a hash by pairing its keys and values.
	for key, member := range old.Members() {
		pair := slices.Concat([]byte("["), event.TextBytes(key).AppendJSON(nil), []byte(","), member.AppendJSON(nil), []byte("]"))
		s.List = edit.AppendElement(s.List, event.ParseJSON(pair))
	}
	s.List = edit.AppendElement(s.List, v)
	return r.Set(e, s.EndList())
}
