package queue

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"

	"github.com/pipeline/pipeline/core/event"
)

// interval is the offsets, or the WAL positions, from first up to but not including end.
type interval struct{ first, end uint64 }

func byFirst(a, b interval) int { return cmp.Compare(a.first, b.first) }

// intervalList is intervals in delivery order. Each is two varints: the distance from the end of the
// one before, which is signed because time order jumps back, and its length.
type intervalList []byte

// cut returns the first interval, given the end of the one before, and the others.
func (l intervalList) cut(after uint64) (interval, intervalList) {
	distance, n := binary.Varint(l)
	length, k := binary.Uvarint(l[n:])
	first := after + uint64(distance)
	return interval{first, first + length}, l[n+k:]
}

func (l intervalList) all() iter.Seq[interval] {
	return func(yield func(interval) bool) {
		var next interval
		for rest := l; len(rest) > 0; {
			next, rest = rest.cut(next.end)
			if !yield(next) {
				return
			}
		}
	}
}

// count returns the sum of the intervals' lengths.
func (l intervalList) count() int {
	n := 0
	for i := range l.all() {
		n += int(i.end - i.first)
	}
	return n
}

func (l intervalList) lowest() uint64 {
	lowest := uint64(math.MaxUint64)
	for i := range l.all() {
		lowest = min(lowest, i.first)
	}
	return lowest
}

// intervalBuilder makes an intervalList, joining intervals that touch.
type intervalBuilder struct {
	list intervalList
	end  uint64   // of the last interval in list
	open interval // not yet in list
}

func (b *intervalBuilder) add(i interval) {
	if i.first != b.open.end {
		b.flush()
		b.open.first = i.first
	}
	b.open.end = i.end
}

func (b *intervalBuilder) addOne(offset uint64) { b.add(interval{offset, offset + 1}) }

func (b *intervalBuilder) flush() {
	if b.open.end > b.open.first {
		b.list = binary.AppendVarint(b.list, int64(b.open.first-b.end))
		b.list = binary.AppendUvarint(b.list, b.open.end-b.open.first)
		b.end = b.open.end
		b.open.first = b.open.end
	}
}

func (b *intervalBuilder) finish() intervalList {
	b.flush()
	return b.list
}

// offsetPicker picks listed offsets out of events that pass by in delivery order.
type offsetPicker struct {
	rest intervalList
	open interval
}

// peek returns the next listed offset, or false after the last.
func (p *offsetPicker) peek() (uint64, bool) {
	if p.open.first == p.open.end {
		if len(p.rest) == 0 {
			return 0, false
		}
		p.open, p.rest = p.rest.cut(p.open.end)
	}
	return p.open.first, true
}

// take steps past offset if it is the next one listed.
func (p *offsetPicker) take(offset uint64) bool {
	next, ok := p.peek()
	if !ok || next != offset {
		return false
	}
	p.open.first++
	return true
}

// pick appends the parts of span that hold listed events, without copying them.
func (p *offsetPicker) pick(dst []event.Span, span event.Span) []event.Span {
	rest := span
	var length int
	var taking bool
	flush := func() {
		var head event.Span
		head, rest = rest.Cut(length, math.MaxInt)
		if taking {
			dst = append(dst, anchored(head))
		}
		length = 0
	}
	for e := range event.Events(span) {
		taken := p.take(e.Offset())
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

// visitOffsets visits the listed events of chunks.
func visitOffsets(chunks []chunk, offsets intervalList, visit func(event.Span) error) error {
	picker := offsetPicker{rest: offsets}
	for i := range chunks {
		for _, span := range picker.pick(nil, chunks[i].span) {
			if err := visit(span); err != nil {
				return err
			}
		}
	}
	return nil
}
