package forward

import (
	"iter"
	"math"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
)

const (
	// maxRequest is what every receiver takes whole, and inflates the cheapest way.
	maxRequest = 1 << 20
	// maxEntry keeps the memory that the receiver needs at once small.
	maxEntry = 256 << 10
)

// requests cuts spans into entries, and groups those into requests. Each is valid until the next.
// Only a single event can make either larger than its limit.
func requests(spans []event.Span) iter.Seq[[]event.Span] {
	return func(yield func([]event.Span) bool) {
		request, size := make([]event.Span, 0, len(spans)), 0
		for _, rest := range spans {
			for rest.Count > 0 {
				var entry event.Span
				entry, rest = rest.Cut(math.MaxInt, maxEntry)
				entrySize := forwarding.HeadSize + entry.PackedSize()
				if size > 0 && size+entrySize > maxRequest {
					if !yield(request) {
						return
					}
					request, size = request[:0], 0
				}
				request = append(request, entry)
				size = size + entrySize
			}
		}
		if size > 0 {
			yield(request)
		}
	}
}

// halve splits a request in two. second is empty if it has only one event.
func halve(spans []event.Span) (first, second []event.Span) {
	if middle := len(spans) / 2; middle > 0 {
		return spans[:middle], spans[middle:]
	}
	if spans[0].Count == 1 {
		return spans, nil
	}
	head, rest := spans[0].Cut(spans[0].Count/2, math.MaxInt)
	return []event.Span{head}, []event.Span{rest}
}

func lastOffset(span event.Span) (offset uint64) {
	if span.Count > 1 {
		_, span = span.Cut(span.Count-1, math.MaxInt)
	}
	for e := range event.Events(span) {
		offset = e.Offset()
	}
	return offset
}
