package queue

import (
	"bytes"
	"fmt"
	"math"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// rebuilder reads the payload of a delivery from the WAL again, for a retry.
type rebuilder struct {
	queue   *Queue
	refusal *accounting.Refusal // why the next redelivery has no memory
}

// rebuildLocked drops the mutex, and leaves the delivery without a payload if it has changed meanwhile.
func (r *rebuilder) rebuildLocked(f *inFlight) pause {
	q := r.queue
	first, refusal := r.allocateLocked(f)
	r.refusal = refusal
	if refusal != nil {
		return pause{on: refusal.Retry}
	}
	first.refs++
	q.memory.updateCharge()
	defer q.memory.updateCharge()
	defer q.memory.unref(first)

	wanted := f.unanswered
	payload := payloadBuilder{block: first}
	q.mu.Unlock()
	err := readOffsets(q.log.wal, f.entries, wanted, f.fields, payload.add)
	q.mu.Lock()
	q.feeder.readError = nil
	if err != nil {
		return q.feeder.readFailedLocked(err)
	}
	if !q.inFlight.has(f) || !bytes.Equal(f.unanswered, wanted) {
		return pause{none: true}
	}
	for _, c := range payload.chunks {
		if c.block != first {
			q.memory.addHeap(cap(c.block.bytes))
		}
		f.payload = append(f.payload, q.memory.hold(c))
	}
	if found := offsetsOf(f.payload); !bytes.Equal(found, wanted) { // corruption has taken the others
		f.unanswered = found
		if len(found) == 0 {
			q.inFlight.setDue(f, false)
		}
		q.settleLocked(f)
	}
	f.partial = false
	return pause{none: true}
}

// allocateLocked returns a block for a payload, at the cost of newer events if need be.
func (r *rebuilder) allocateLocked(f *inFlight) (*block, *accounting.Refusal) {
	q := r.queue
	m := &q.memory
	need := m.chargeFor(f.size) + f.chunks*chunkCost
	refusal := m.admit(need)
	if refusal != nil && (!q.waiting.empty() || q.order.cachesEntriesLocked()) {
		q.rewindLocked()
		refusal = m.admit(need)
	}
	if refusal == nil {
		return m.newBlock(f.size)
	}
	if len(q.inFlight.leases) > 0 {
		return nil, refusal
	}
	// Only the bookkeeping of deliveries is left, and the newer ones may wait for this one. So it does
	// without the rounding to a slab, and overdraws by as much as they hold.
	refusal = m.admit(max(f.size-m.heap, 0))
	switch {
	case refusal == nil:
		return m.newHeapBlock(f.size), nil
	case isOversized(refusal):
		refusal.Detail = fmt.Sprintf("a redelivery needs %d bytes, but the queue of output %q may hold %d at most: "+
			"raise memory.queues or memory.limit, run fewer outputs, or restart", f.size, q.name, refusal.Allowed)
		return nil, refusal
	}
	return m.borrow(f.size, refusal)
}

// payloadBuilder collects chunks that no queue holds yet.
type payloadBuilder struct {
	block  *block
	chunks []chunk
}

// add copies events. They may be cut at other places than the first time, and so need a few more
// bytes than the block has.
func (b *payloadBuilder) add(span event.Span) error {
	if head, rest := span.Cut(math.MaxInt, b.block.free()-len(span.Context)); sizeOf(head) <= b.block.free() {
		b.chunks = append(b.chunks, chunk{span: b.block.put(head), block: b.block, sparse: true})
		span = anchored(rest)
	}
	if span.Count > 0 {
		extra := &block{bytes: make([]byte, 0, sizeOf(span))}
		b.chunks = append(b.chunks, chunk{span: extra.put(span), block: extra, sparse: true})
	}
	return nil
}
