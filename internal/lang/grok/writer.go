package grok

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Destination says where a group's text goes.
type Destination struct {
	Group int
	Path  event.Path
	// Convert gives the value of a text. If it is nil, the value is the text.
	Convert func([]byte) event.Value
	// KeepEmpty has a group that matched no text set its field. KeepAbsent has one that took no part set null.
	KeepEmpty, KeepAbsent bool
}

// Writer sets the fields of a match. It is safe for concurrent use.
type Writer struct {
	destinations []Destination
	// slots has the place in layout of each destination's field. Several may share one.
	slots  []int
	layout *event.Layout
	fields int
}

// NewWriter returns a writer, which keeps the destinations.
func NewWriter(destinations []Destination) *Writer {
	w := &Writer{destinations: destinations, slots: make([]int, len(destinations))}
	var paths []event.Path
	for i, d := range destinations {
		w.slots[i] = edit.IndexOf(paths, d.Path)
		if w.slots[i] < 0 {
			w.slots[i] = len(paths)
			paths = append(paths, d.Path)
		}
	}
	w.layout = event.NewLayout(paths)
	w.fields = len(paths)
	return w
}

// Write sets the fields that are new to the event all at once. For each other value, in order, it calls add
// with the index of the destination, and whether this match has had a value for the field already. If add
// returns false so does Write, and no later destination is set. It uses s.Values and s.Order.
func (w *Writer) Write(e *event.Event, text []byte, found []int, s *edit.Scratch, add func(int, event.Value, bool) bool) bool {
	// values has the first value of each field, and then any further ones. places has the index in values
	// for each destination, or -1.
	values := slices.Grow(s.Values[:0], w.fields)[:w.fields]
	places := slices.Grow(s.Order[:0], len(w.slots))[:len(w.slots)]
	clear(values)
	for i := range w.destinations {
		d := &w.destinations[i]
		start, end := found[2*d.Group], found[2*d.Group+1]
		if start < 0 && !d.KeepAbsent || start >= 0 && start == end && !d.KeepEmpty {
			places[i] = -1
			continue
		}
		place := w.slots[i]
		if values[place].Exists() {
			place = len(values)
			values = append(values, event.Value{})
		}
		places[i] = place
		switch {
		case start < 0:
			values[place] = event.Nil()
		case d.Convert == nil:
			values[place] = event.TextBytes(text[start:end])
		default:
			values[place] = d.Convert(text[start:end])
		}
	}
	s.Values = values
	s.Order = places
	w.layout.Add(e, values)
	for i, place := range places {
		if place >= 0 && values[place].Exists() && !add(i, values[place], place >= w.fields) {
			w.takeBack(e, values, places, i)
			return false
		}
	}
	return true
}

// takeBack removes the fields after a destination that the layout has set, and the objects made for them.
func (w *Writer) takeBack(e *event.Event, values []event.Value, places []int, after int) {
	for i := after + 1; i < len(places); i++ {
		if places[i] < 0 || values[places[i]].Exists() {
			continue
		}
		e.Remove(w.destinations[i].Path)
		keys := w.destinations[i].Path.Keys()
		for n := len(keys) - 1; n > 0 && isEmpty(e.Get(event.PathOf(keys[:n]...))); n-- {
			e.Remove(event.PathOf(keys[:n]...))
		}
	}
}

func isEmpty(object event.Value) bool {
	for range object.Members() {
		return false
	}
	return true
}
