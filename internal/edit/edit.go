// Package edit holds what the built-in filters share: the loop over events with its scratch, the
// keys that apply once a filter has succeeded, and conversions.
package edit

import (
	"context"
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Func is a filter that works on one event at a time.
type Func func(e *event.Event, s *Scratch)

// Scratch is memory that a [Func] may use while it runs. Its contents are left over from anyone.
type Scratch struct {
	Text, List []byte
	Values     []event.Value
	Order      []int
	Matcher    regex.Matcher
}

var scratches = sync.Pool{New: func() any { return new(Scratch) }}

// Filter implements sdk.Filter.
func (f Func) Filter(_ context.Context, events []*event.Event) error {
	s := scratches.Get().(*Scratch)
	for _, e := range events {
		f(e, s)
	}
	// One huge event must not leave every worker holding its scratch.
	const keptBytes = 128 << 10
	if cap(s.Text)+cap(s.List) <= keptBytes && cap(s.Values) <= 4*MaxFields {
		clear(s.Values[:cap(s.Values)])
		scratches.Put(s)
	}
	return nil
}

// WithAssets returns a filter that tells the memory plan of its assets.
func WithAssets(assets []sdk.Asset, f Func) sdk.Filter { return &holder{f, assets} }

type holder struct {
	Func
	assets []sdk.Asset
}

func (h *holder) Assets() []sdk.Asset { return h.assets }

// Fits reports whether an event has room for text that a filter is building, both there and once it is
// stored. A loop whose output a sender can multiply asks in each round. See [event.Event.Reserve].
func Fits(e *event.Event, text []byte) bool {
	const trifle = 64 << 10
	return len(text) < trifle || e.Reserve(2*len(text))
}

// Tag adds tags to an event.
func Tag(e *event.Event, tags []string) {
	for _, tag := range tags {
		e.Tag(tag)
	}
}

// Add sets a field, or if it has a value, makes it a list that ends in v. It uses s.List.
func (s *Scratch) Add(e *event.Event, path event.Path, v event.Value) bool {
	old := e.Get(path)
	if old.Kind() <= event.Null {
		return e.Set(path, v)
	}
	s.List = AppendElement(AppendElements(s.List[:0], old), v)
	return e.Set(path, s.EndList())
}

// AppendElement appends a value to a list that is being built from no bytes.
func AppendElement(list []byte, v event.Value) []byte {
	if len(list) == 0 {
		return v.AppendJSON(append(list, '['))
	}
	return v.AppendJSON(append(list, ','))
}

// AppendElements appends a list's elements, nothing for null, and any other value itself.
func AppendElements(list []byte, v event.Value) []byte {
	if v.Kind() > event.Null && v.Kind() != event.Array {
		return AppendElement(list, v)
	}
	for element := range v.Elements() {
		list = AppendElement(list, element)
	}
	return list
}

// EndList returns the list that has been built in s.List.
func (s *Scratch) EndList() event.Value {
	if len(s.List) == 0 {
		s.List = append(s.List, '[')
	}
	s.List = append(s.List, ']')
	return event.ParseJSON(s.List)
}

// Map stores a function of v at path: of each element, if v is a list. It changes nothing, and
// reports false, if the function gives Missing. The function may use s.Text.
func (s *Scratch) Map(e *event.Event, path event.Path, v event.Value, f func(*event.Event, event.Value, *Scratch) event.Value) bool {
	return e.Set(path, s.Mapped(e, v, f))
}

// Mapped returns what [Scratch.Map] would store, or Missing.
func (s *Scratch) Mapped(e *event.Event, v event.Value, f func(*event.Event, event.Value, *Scratch) event.Value) event.Value {
	if v.Kind() != event.Array {
		return f(e, v, s)
	}
	s.List = s.List[:0]
	for element := range v.Elements() {
		element = f(e, element, s)
		if !element.Exists() || !Fits(e, s.List) {
			return event.Value{}
		}
		s.List = AppendElement(s.List, element)
	}
	return s.EndList()
}
