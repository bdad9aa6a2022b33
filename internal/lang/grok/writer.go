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
	layout       *event.Layout // has a path for each destination, which is zero if its field repeats another's
	// special lists the destinations that need more than their text, if they have any.
	special []special
	groups  []int // by destination
}

type special struct {
	index int // of the destination
	first int // the first destination that has the same field
}

// NewWriter returns a writer, which keeps the destinations.
func NewWriter(destinations []Destination) *Writer {
	w := &Writer{destinations: destinations, groups: make([]int, len(destinations))}
	paths := make([]event.Path, len(destinations))
	for i, d := range destinations {
		w.groups[i] = d.Group
		first := edit.IndexOf(paths[:i], d.Path)
		if first < 0 {
			first = i
			paths[i] = d.Path
		}
		if first != i || d.Convert != nil || d.KeepEmpty || d.KeepAbsent {
			w.special = append(w.special, special{i, first})
		}
	}
	w.layout = event.NewLayout(paths)
	return w
}

// Write sets the fields that are new to the event all at once. For each other value, in order, it calls add
// with the index of the destination. If add returns false so does Write, and no later destination is set.
// It uses s.Values.
func (w *Writer) Write(e *event.Event, text []byte, found []int, s *edit.Scratch, add func(int, event.Value) bool) bool {
	s.Values = slices.Grow(s.Values[:0], len(w.groups))
	values := s.Values[:len(w.groups)]
	for i, group := range w.groups {
		values[i] = event.Value{}
		if start, end := found[2*group], found[2*group+1]; start < end {
			values[i] = event.TextBytes(text[start:end])
		}
	}
	for _, special := range w.special {
		v := w.destinations[special.index].value(text, found)
		values[special.index] = event.Value{}
		if values[special.first].Exists() {
			values[special.index] = v
		} else {
			values[special.first] = v
		}
	}
	w.layout.Add(e, values)
	for i := range values {
		if values[i].Exists() && !add(i, values[i]) {
			w.takeBack(e, text, found, values, i)
			return false
		}
	}
	return true
}

func (d *Destination) value(text []byte, found []int) event.Value {
	switch start, end := found[2*d.Group], found[2*d.Group+1]; {
	case start < 0 && d.KeepAbsent:
		return event.Nil()
	case start < 0, start == end && !d.KeepEmpty:
		return event.Value{}
	case d.Convert != nil:
		return d.Convert(text[start:end])
	default:
		return event.TextBytes(text[start:end])
	}
}

// takeBack removes the fields after a destination that the layout has set, and the objects made for them.
func (w *Writer) takeBack(e *event.Event, text []byte, found []int, values []event.Value, after int) {
	for i := after + 1; i < len(values); i++ {
		// The layout has set a field if that had a value, and its first destination has none left.
		first := slices.IndexFunc(w.destinations, func(d Destination) bool { return d.Path.String() == w.destinations[i].Path.String() })
		if first <= after || values[first].Exists() || !w.destinations[i].value(text, found).Exists() {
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
