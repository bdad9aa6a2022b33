package queue

import (
	"math"

	"github.com/pipeline/pipeline/core/event"
)

func sizeOf(span event.Span) int { return len(span.Context) + len(span.Records) }

func cutFirst(span event.Span) (first, rest event.Span) { return span.Cut(1, math.MaxInt) }

// anchored makes First the offset of the first event. After a cut at a gap in the offsets it is lower.
func anchored(span event.Span) event.Span {
	for e := range event.Events(span) {
		span.First = e.Offset()
		break
	}
	return span
}

// spanFrom returns the events of span at or after offset.
func spanFrom(span event.Span, offset uint64) event.Span {
	if offset <= span.First {
		return span
	}
	before := 0
	for e := range event.Events(span) {
		if e.Offset() >= offset {
			break
		}
		before++
	}
	if before > 0 {
		_, span = span.Cut(before, math.MaxInt)
	}
	return anchored(span)
}
