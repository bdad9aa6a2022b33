package queue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// rebuild reads the payload of a record from the WAL again. It drops the mutex, and leaves the
// record without one if that has changed meanwhile.
func (q *Queue) rebuild(r *record) pause {
	first, refusal := q.reserveAgain(r)
	q.stalled = refusal
	if refusal != nil {
		return pause{on: refusal.Retry}
	}
	first.refs++
	q.balance()
	defer q.balance()
	defer q.unref(first)

	wanted, copied := r.members, rebuilt{block: first}
	q.mu.Unlock()
	err := q.log.readMembers(r.entries, wanted, r.fields, copied.add)
	q.mu.Lock()
	q.readError = nil
	if err != nil {
		return q.unreadable(err)
	}
	if !q.has(r) || !bytes.Equal(r.members, wanted) {
		return pause{none: true}
	}
	for _, p := range copied.pieces {
		if p.block != first {
			q.overhead += cap(p.block.bytes)
		}
		r.pieces = append(r.pieces, q.hold(p))
	}
	if found := membersOf(r.pieces); !bytes.Equal(found, wanted) { // corruption has taken the others
		r.members = found
		if len(found) == 0 {
			q.setDue(r, false)
		}
		q.review(r)
	}
	r.partial = false
	return pause{none: true}
}

// reserveAgain returns a block for a record's payload, at the cost of newer events if need be.
func (q *Queue) reserveAgain(r *record) (*block, *accounting.Refusal) {
	need := q.chargeFor(r.size) + r.spans*pieceCost
	refusal := q.admit(need)
	if refusal != nil && q.holdsNewer() {
		q.rewind()
		refusal = q.admit(need)
	}
	if refusal == nil {
		return q.newBlock(r.size, accounting.Plain)
	}
	if len(q.leases) > 0 {
		return nil, refusal
	}
	// Only records are left, and the newer ones may wait for this one. So it does without the
	// rounding to a slab, and overdraws by as much as they hold.
	refusal = q.admit(max(r.size-q.overhead, 0))
	if refusal != nil {
		if refusal.Reason == accounting.OversizedEntry {
			refusal.Detail = fmt.Sprintf("a redelivery needs %d bytes, but the queue of output %q may hold %d at most: "+
				"raise memory.queues or memory.limit, run fewer outputs, or restart", r.size, q.name, refusal.Allowed)
		}
		return nil, refusal
	}
	q.overhead += r.size
	return &block{bytes: make([]byte, 0, r.size)}, nil
}

// holdsNewer reports whether a rewind would free any events.
func (q *Queue) holdsNewer() bool {
	t, byTime := q.order.(*timeOrder)
	return len(q.pieces) > 0 || byTime && t.kept.charge > 0
}

// rebuilt collects pieces that no queue holds yet.
type rebuilt struct {
	block  *block
	pieces []piece
}

// add copies events. They may be cut at other places than the first time, and so need a few more
// bytes than the block has.
func (b *rebuilt) add(span event.Span) error {
	if head, rest := span.Cut(math.MaxInt, b.block.free()-len(span.Context)); sizeOf(head) <= b.block.free() {
		b.pieces = append(b.pieces, piece{span: b.block.put(head), block: b.block, sparse: true})
		span = anchored(rest)
	}
	if span.Count > 0 {
		extra := &block{bytes: make([]byte, 0, sizeOf(span))}
		b.pieces = append(b.pieces, piece{span: extra.put(span), block: extra, sparse: true})
	}
	return nil
}

// readMembers visits the wanted events of some entries, in the order of those and with a projection.
// It is called without the mutex.
func (l *Log) readMembers(entries, wanted members, fields []event.Path, visit func(event.Span) error) error {
	set := offsetSet(slices.SortedFunc(wanted.runs(), func(a, b run) int { return cmp.Compare(a.first, b.first) }))
	for extent := range entries.runs() {
		for at := wal.Position(extent.first); uint64(at) < extent.end; {
			e, err := l.wal.Read(at)
			if errors.Is(err, io.EOF) || err == nil && uint64(e.Position) >= extent.end {
				break
			}
			if err != nil {
				return err
			}
			at = e.Next
			by, next := selection{fields: fields}, set.from(e.Offset)
			if next.first >= endOf(&e) {
				continue
			}
			if next.first > e.Offset || next.end < endOf(&e) {
				by.when = set.has
			}
			if err := l.readEntry(&e, func(span event.Span) error { return by.each(span, visit) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// offsetSet is runs in rising order.
type offsetSet []run

// from returns the first run that ends after an offset, or one past all offsets.
func (s offsetSet) from(offset uint64) run {
	if i := sort.Search(len(s), func(i int) bool { return s[i].end > offset }); i < len(s) {
		return s[i]
	}
	return run{math.MaxUint64, math.MaxUint64}
}

func (s offsetSet) has(e *event.Event) bool { return s.from(e.Offset()).first <= e.Offset() }
