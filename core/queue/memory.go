package queue

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

const (
	// pieceCost is the charge for a piece, and for the span that a delivery makes of it.
	pieceCost = 224
	// headroom is left free by each allocation, for the piece and the record that follow from it.
	headroom = 640
)

// block is charged memory that pieces and deliveries point into.
type block struct {
	buffer *accounting.Buffer // nil if the bytes are on the heap
	bytes  []byte             // those written so far
	refs   int
}

func (b *block) free() int { return cap(b.bytes) - len(b.bytes) }

// put copies a span that fits.
func (b *block) put(span event.Span) event.Span {
	span.Context, span.Records = b.copy(span.Context), b.copy(span.Records)
	return span
}

func (b *block) copy(data []byte) []byte {
	if data == nil {
		return nil
	}
	start := len(b.bytes)
	b.bytes = append(b.bytes, data...)
	return b.bytes[start:len(b.bytes):len(b.bytes)]
}

// piece is a run of one entry's events in a queue's memory.
type piece struct {
	span   event.Span
	block  *block
	entry  run  // the positions in the WAL of the entry that it is from
	sparse bool // its offsets may have gaps
	since  time.Time
}

func sizeOf(span event.Span) int { return len(span.Context) + len(span.Records) }

// hold makes a piece of a span that lies in b.
func (q *Queue) hold(p piece) piece {
	p.block.refs++
	q.heldEvents += p.span.Count
	q.overhead += pieceCost
	return p
}

// release gives back the memory of pieces.
func (q *Queue) release(pieces []piece) {
	for i := range pieces {
		q.unref(pieces[i].block)
		q.heldEvents -= pieces[i].span.Count
	}
	q.overhead -= len(pieces) * pieceCost
	clear(pieces)
	q.released.fire()
}

func (q *Queue) unref(b *block) {
	b.refs--
	if b.refs > 0 {
		return
	}
	if b == q.tail {
		q.tail = nil
	}
	if b.buffer == nil {
		q.overhead -= cap(b.bytes)
	}
	b.buffer.Free()
}

// balance brings the account up to date with the queue's heap bytes. Growth was either admitted
// beforehand or is a record's, which the limit on records bounds.
func (q *Queue) balance() {
	switch change := q.overhead - q.charged; {
	case change > 0:
		_ = q.account.Reserve(change, accounting.Overdraft) // never refused
	case change < 0:
		q.account.Release(-change, accounting.Plain)
	}
	q.charged = q.overhead
}

// admit reports why n more bytes, and headroom, do not fit. Asking first, rather than taking two
// things and giving one back, keeps a refused queue from being woken by its own release.
func (q *Queue) admit(n int) *accounting.Refusal {
	q.balance()
	n += headroom
	if usage := q.account.Usage(); usage.Used+int64(n) <= usage.Room {
		return nil
	}
	refusal := q.account.Reserve(n, accounting.Plain)
	if refusal == nil {
		q.account.Release(n, accounting.Plain)
	}
	return refusal
}

// newTail replaces the block that events are copied to with one of at least need bytes. It grows
// with the queue, so that a trickle is charged little and a flood allocates rarely.
func (q *Queue) newTail(need, want int) *accounting.Refusal {
	usage := q.account.Usage()
	size := min(max(want, int(usage.Used/4)), q.account.BufferSize())
	for size > need && usage.Used+int64(accounting.SlabSize(size)+headroom) > usage.Room {
		size /= 2
	}
	size = max(size, need)
	if refusal := q.admit(q.chargeFor(size)); refusal != nil {
		if refusal.Reason == accounting.OversizedEntry {
			refusal.Detail = fmt.Sprintf("an event needs %d bytes, but the queue of output %q may hold %d at most: "+
				"raise memory.queues or memory.limit, run fewer outputs, or narrow the output's fields or when",
				refusal.Requested, q.name, refusal.Allowed)
		}
		return refusal
	}
	tail, refusal := q.newBlock(size, accounting.Plain)
	if refusal == nil {
		q.tail = tail
	}
	return refusal
}

// chargeFor returns what a block of n bytes costs. It is a slab, unless rounding up to one would
// pass the queue's max: then it is exactly n bytes of heap.
func (q *Queue) chargeFor(n int) int {
	if size := accounting.SlabSize(n); int64(size+headroom) <= q.account.Usage().Max {
		return size
	}
	return n
}

func (q *Queue) newBlock(n int, use accounting.Use) (*block, *accounting.Refusal) {
	if q.chargeFor(n) < accounting.SlabSize(n) {
		q.overhead += n
		return &block{bytes: make([]byte, 0, n)}, nil
	}
	buffer, refusal := q.account.Alloc(n, use)
	if refusal != nil {
		return nil, refusal
	}
	return &block{buffer: buffer, bytes: buffer.Bytes()[:0]}, nil
}
