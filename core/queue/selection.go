package queue

import (
	"math"
	"sync"

	"github.com/pipeline/pipeline/core/event"
)

// partSize is how much of an entry is selected, or written to a journal, at a time. It bounds the
// uncharged copy, and the work that is thrown away when the queue turns out to be full.
const partSize = 64 << 10

// selection is which events an output takes, and which of their fields.
type selection struct {
	when   func(*event.Event) bool
	fields []event.Path
}

func (s selection) takesAll() bool { return s.when == nil && s.fields == nil }

// selector is scratch memory for selected events.
type selector struct{ batch event.Batch }

var idleSelectors = sync.Pool{New: func() any { return new(selector) }}

func newSelector() *selector { return idleSelectors.Get().(*selector) }

func (s *selector) close() {
	if s.batch.Size() <= 4*partSize {
		idleSelectors.Put(s)
	}
}

// next applies a selection to the start of span. The result is valid until the next call.
func (s *selector) next(by selection, span event.Span) (selected, rest event.Span) {
	if by.takesAll() {
		return span, event.Span{}
	}
	span, rest = span.Cut(math.MaxInt, partSize)
	if span.Count == 1 && by.fields == nil { // it may be far larger than a part, and needs no copy
		for e := range event.Events(span) {
			if by.when(e) {
				selected = anchored(span)
			}
		}
		return selected, rest
	}
	s.batch.Reset()
	var first uint64
	for e := range event.Events(span) {
		if by.when != nil && !by.when(e) {
			continue
		}
		if by.fields != nil {
			e.Keep(by.fields)
		}
		if s.batch.Len() == 0 {
			first = e.Offset()
		}
		s.batch.AppendNumbered(e)
	}
	selected = s.batch.Span()
	selected.First = first
	selected.Time = span.Time
	return selected, rest
}

// each visits what a selection leaves of span, a part at a time.
func (s selection) each(span event.Span, visit func(event.Span) error) error {
	selector := newSelector()
	defer selector.close()
	for span.Count > 0 {
		var selected event.Span
		selected, span = selector.next(s, span)
		if selected.Count == 0 {
			continue
		}
		if err := visit(selected); err != nil {
			return err
		}
	}
	return nil
}
