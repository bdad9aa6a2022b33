package event

import (
	"testing"
	"time"
)

func TestCutEventsStopsAtTheLastWholeEvent(t *testing.T) {
	b, ends := NewBatch(nil), []int{0}
	for i := range 3 {
		b.SetContext(time.Unix(0, int64(i+1)), nil)
		b.AppendLine([]byte("text"), 0)
		ends = append(ends, b.Size())
	}
	for size, whole := 0, 0; size <= b.Size(); size++ {
		if size == ends[whole+1] {
			whole++
		}
		span, context, need := CutEvents(b.Span().Records[:size])
		if span.Count != whole || len(span.Records) != ends[whole] || need <= size {
			t.Fatalf("%d bytes gave %d events in %d bytes, and need %d", size, span.Count, len(span.Records), need)
		}
		if whole > 0 && int(context[0]) != whole {
			t.Fatalf("%d bytes left the context %v in force", size, context)
		}
	}
}
