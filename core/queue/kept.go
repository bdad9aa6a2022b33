package queue

import (
	"bytes"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/wal"
)

const (
	// keptCost is the charge for a kept entry, less its events.
	keptCost = 208
	// smallEntry is the size below which a slab of its own would mostly be waste.
	smallEntry = 2 << 10
)

// kept is the entries that were offered to a queue in time order, and wait in memory for their turn.
// They are in the WAL too, so any may be dropped. They get half the floor at most, which leaves room
// to feed the queue with the entries before them.
type kept struct {
	entries map[wal.Position]*offer
	charge  int
}

func chargeOf(o *offer) (heap, total int) {
	if o.buffer == nil {
		heap = keptCost + len(o.span.Records)
		return heap, heap
	}
	return keptCost, keptCost + len(o.buffer.Bytes())
}

// add keeps an entry, or returns why not.
func (k *kept) add(q *Queue, o offer) accounting.Reason {
	size := len(o.span.Records)
	shared := o.buffer != nil && size >= len(o.buffer.Bytes())/2
	switch {
	case shared:
		size = len(o.buffer.Bytes())
	case size >= smallEntry:
		size = accounting.SlabSize(size)
	}
	if o.span.Count > q.eventsFree() {
		return accounting.QueueCapacity
	}
	if int64(k.charge+size+keptCost) > q.account.Usage().Floor/2 {
		return accounting.WriterBacklog
	}
	if refusal := q.admit(size); refusal != nil {
		return refusal.Reason
	}
	switch records := o.span.Records; { // the bytes were admitted just now
	case shared:
		o.buffer, _ = o.buffer.Share(q.account, accounting.Overdraft)
	case size >= smallEntry:
		o.buffer, _ = q.account.Alloc(size, accounting.Overdraft)
		o.span.Records = append(o.buffer.Bytes()[:0], records...)
	default:
		o.buffer, o.span.Records = nil, bytes.Clone(records)
	}
	if k.entries == nil {
		k.entries = map[wal.Position]*offer{}
	}
	heap, total := chargeOf(&o)
	k.entries[wal.Position(o.entry.first)], k.charge = &o, k.charge+total
	q.overhead, q.heldEvents = q.overhead+heap, q.heldEvents+o.span.Count
	q.balance()
	return ""
}

// take returns the entry at a position, or nil. The caller passes it to [Queue.discard].
func (k *kept) take(q *Queue, at wal.Position) *offer {
	o := k.entries[at]
	if o != nil {
		_, total := chargeOf(o)
		delete(k.entries, at)
		k.charge, q.heldEvents = k.charge-total, q.heldEvents-o.span.Count
	}
	return o
}

func (q *Queue) discard(o *offer) {
	heap, _ := chargeOf(o)
	q.overhead -= heap
	o.buffer.Free()
}

func (k *kept) clear(q *Queue) {
	for at := range k.entries {
		q.discard(k.take(q, at))
		q.released.fire()
	}
	k.entries = nil
}
