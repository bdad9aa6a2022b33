package queue

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/pipeline/pipeline/core/event"
)

// members lists offsets in delivery order, as runs of consecutive ones. A run is two varints: the
// distance from the end of the run before, zigzagged because time order jumps back, and its length.
type members []byte

// run is the offsets from first up to, but not including, end.
type run struct{ first, end uint64 }

func (m members) cut(after uint64) (run, members) {
	distance, n := binary.Varint(m)
	length, k := binary.Uvarint(m[n:])
	first := after + uint64(distance)
	return run{first, first + length}, m[n+k:]
}

func (m members) runs() iter.Seq[run] {
	return func(yield func(run) bool) {
		var r run
		for rest := m; len(rest) > 0; {
			r, rest = rest.cut(r.end)
			if !yield(r) {
				return
			}
		}
	}
}

func (m members) count() int {
	n := 0
	for r := range m.runs() {
		n += int(r.end - r.first)
	}
	return n
}

func (m members) lowest() uint64 {
	lowest := uint64(math.MaxUint64)
	for r := range m.runs() {
		lowest = min(lowest, r.first)
	}
	return lowest
}

// memberWriter builds members.
type memberWriter struct {
	encoded members
	after   uint64
	open    run
}

func (w *memberWriter) add(r run) {
	if r.first != w.open.end {
		w.flush()
		w.open.first = r.first
	}
	w.open.end = r.end
}

func (w *memberWriter) addOffset(offset uint64) { w.add(run{offset, offset + 1}) }

func (w *memberWriter) flush() {
	if w.open.end > w.open.first {
		w.encoded = binary.AppendVarint(w.encoded, int64(w.open.first-w.after))
		w.encoded = binary.AppendUvarint(w.encoded, w.open.end-w.open.first)
		w.after, w.open.first = w.open.end, w.open.end
	}
}

func (w *memberWriter) finish() members {
	w.flush()
	return w.encoded
}

// memberReader picks members out of events that pass by in delivery order.
type memberReader struct {
	rest members
	open run
}

// next returns the member that is due, or false after the last.
func (r *memberReader) next() (uint64, bool) {
	if r.open.first == r.open.end {
		if len(r.rest) == 0 {
			return 0, false
		}
		r.open, r.rest = r.rest.cut(r.open.end)
	}
	return r.open.first, true
}

// take steps past offset if it is the member that is due.
func (r *memberReader) take(offset uint64) bool {
	due, ok := r.next()
	ok = ok && due == offset
	if ok {
		r.open.first++
	}
	return ok
}

// pick appends the parts of span that hold members, without copying them.
func (r *memberReader) pick(dst []event.Span, span event.Span) []event.Span {
	rest, length, taking := span, 0, false
	flush := func() {
		var head event.Span
		head, rest = rest.Cut(length, math.MaxInt)
		if taking {
			dst = append(dst, anchored(head))
		}
		length = 0
	}
	for e := range event.Events(span) {
		taken := r.take(e.Offset())
		if taken != taking && length > 0 {
			flush()
		}
		taking = taken
		length++
	}
	if length > 0 {
		flush()
	}
	return dst
}

// anchored makes First the offset of the first event, which after a cut at a gap it is not.
func anchored(span event.Span) event.Span {
	for e := range event.Events(span) {
		span.First = e.Offset()
		break
	}
	return span
}

// from returns the events of span at or after offset.
func from(span event.Span, offset uint64) event.Span {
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
