package queue

import (
	"context"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
)

// backlogLinger is the least time for which a batch may go on filling from a backlog.
const backlogLinger = 50 * time.Millisecond

// lease is a delivery's hold on its payload, from Next to Written.
type lease struct {
	delivery *delivery.Delivery
	blocks   []*block
}

// Next waits for a delivery, and gives redeliveries first. It has one caller at a time, and ends
// only with ctx or with [ErrClosed]. Cancelling it loses nothing.
func (q *Queue) Next(ctx context.Context) (*delivery.Delivery, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if q.closed {
			return nil, ErrClosed
		}
		d, pause := q.step()
		if d != nil {
			q.balance()
			return d, nil
		}
		q.mu.Unlock()
		if !pause.none {
			pause.sleep(ctx, q.wake)
		}
		q.mu.Lock()
	}
}

func (q *Queue) step() (*delivery.Delivery, pause) {
	if q.log.spilling || q.seeking {
		return nil, pause{}
	}
	if q.due > 0 {
		return q.redeliver(q.records[slices.IndexFunc(q.records, func(r *record) bool { return r.due })])
	}
	if !q.hasWindow() {
		return nil, pause{}
	}
	if q.order != nil {
		// A redelivery must not depend on borrowing again what a stuck queue may hold by then.
		q.batchLimit = int(q.account.Usage().Floor * 3 / 4)
	}
	var p pause
	if q.backlog != nil && !q.hasFullBatch() && !q.hasWaited(max(q.config.Linger, backlogLinger)) {
		turn := q.turn
		p = q.backlog.load()
		if p.none || q.turn != turn || q.due > 0 || q.seeking || q.log.spilling {
			return nil, pause{none: true}
		}
	}
	if len(q.pieces) == 0 {
		return nil, p
	}
	if !q.hasFullBatch() && q.refusal == nil && !q.log.hurried && !q.hasWaited(q.config.Linger) {
		return nil, p.atMostUntil(q.pieces[0].since.Add(q.config.Linger))
	}
	return q.deliver(), pause{}
}

// hasWindow reports whether another delivery may be in flight.
func (q *Queue) hasWindow() bool {
	if len(q.records) == 0 {
		return true
	}
	return len(q.records) < q.config.MaxInFlight && q.burialError == nil &&
		int64(q.recordBytes) < q.account.Usage().Floor/2
}

func (q *Queue) hasFullBatch() bool {
	return q.waitingEvents >= q.config.MaxEvents || q.waitingBytes >= q.config.MaxBytes ||
		q.waitingEvents > 0 && q.waitingBytes+len(q.pieces)*pieceCost >= q.batchLimit ||
		q.waitingEvents > 0 && q.eventsFree() <= 0
}

func (q *Queue) hasWaited(d time.Duration) bool {
	return len(q.pieces) > 0 && time.Since(q.pieces[0].since) >= d
}

// deliver makes a record of the oldest pieces.
func (q *Queue) deliver() *delivery.Delivery {
	q.serial++
	r := &record{serial: q.serial, fields: q.config.Fields, first: q.pieces[0].span.First, time: q.pieces[0].span.Time}
	if q.order != nil {
		at := q.order.place()
		r.cursor, r.first, r.byTime = at.cursor(), at.Offset, at.byTime
	}
	r.pieces = q.takeBatch()
	r.members = membersOf(r.pieces)
	q.records = append(q.records, r)
	if q.order != nil {
		r.noteShape()
		q.order.place()
	}
	q.recharge(r)
	return q.attempt(r)
}

// noteShape keeps what it takes to rebuild the payload.
func (r *record) noteShape() {
	var w memberWriter
	for i := range r.pieces {
		if p := &r.pieces[i]; i == 0 || p.entry != r.pieces[i-1].entry {
			w.add(p.entry)
		}
		r.size += sizeOf(r.pieces[i].span)
	}
	r.entries, r.spans = w.finish(), len(r.pieces)
}

func membersOf(pieces []piece) members {
	var w memberWriter
	for i := range pieces {
		p := &pieces[i]
		if !p.sparse {
			w.add(run{p.span.First, p.span.First + uint64(p.span.Count)})
			continue
		}
		for e := range event.Events(p.span) {
			w.addOffset(e.Offset())
		}
	}
	return w.finish()
}

// takeBatch removes a delivery's worth of pieces from the queue, splitting the last if need be.
func (q *Queue) takeBatch() []piece {
	events, bytes, whole := q.config.MaxEvents, q.config.MaxBytes, 0
	for charge := q.batchLimit; whole < len(q.pieces); whole++ {
		span := &q.pieces[whole].span
		charge -= pieceCost + len(span.Context)
		bytes = min(bytes, charge)
		if span.Count > events || len(span.Records) > bytes {
			break
		}
		events, bytes, charge = events-span.Count, bytes-len(span.Records), charge-len(span.Records)
	}
	batch := append(make([]piece, 0, whole+1), q.pieces[:whole]...)
	if whole < len(q.pieces) && events > 0 && !ample(batch) {
		p := &q.pieces[whole]
		switch head, rest := p.span.Cut(events, bytes); {
		case whole > 0 && len(head.Records) > bytes:
		case rest.Count == 0: // a single event above the limit goes alone
			batch = append(batch, *p)
			whole++
		default:
			part := *p
			part.span = head
			p.span = rest
			if p.sparse {
				p.span = anchored(rest)
			}
			q.heldEvents -= head.Count
			batch = append(batch, q.hold(part))
		}
	}
	clear(q.pieces[:whole])
	q.pieces = q.pieces[whole:]
	if len(q.pieces) == 0 {
		q.pieces = nil
	}
	for i := range batch {
		q.waitingEvents -= batch[i].span.Count
		q.waitingBytes -= len(batch[i].span.Records)
	}
	return batch
}

// ample reports whether a batch is so large that topping it up would save less than it costs to
// walk through a piece for the place to split it.
func ample(batch []piece) bool {
	const bytes = 384 << 10
	size := 0
	for i := range batch {
		size += len(batch[i].span.Records)
	}
	return size >= bytes
}

func (q *Queue) redeliver(r *record) (*delivery.Delivery, pause) {
	if r.pieces == nil {
		if p := q.rebuild(r); r.pieces == nil || !r.due || q.seeking {
			return nil, p
		}
	}
	q.setDue(r, false)
	q.redeliveries++
	return q.attempt(r), pause{}
}

// attempt returns a delivery of the members of a record that has its payload.
func (q *Queue) attempt(r *record) *delivery.Delivery {
	r.attempt++
	r.deadline = time.Time{}
	d := &delivery.Delivery{ID: delivery.ID{Run: q.run, Serial: r.serial, Attempt: r.attempt},
		Epoch: q.epoch, Queue: q, Spans: make([]event.Span, 0, len(r.pieces))}
	picker := memberReader{rest: r.members}
	for i := range r.pieces {
		if r.partial {
			d.Spans = picker.pick(d.Spans, r.pieces[i].span)
		} else {
			d.Spans = append(d.Spans, r.pieces[i].span)
		}
	}
	q.leases = append(q.leases, lease{d, pin(r.pieces)})
	return d
}

// pin keeps the memory of pieces alive until [Queue.unpin].
func pin(pieces []piece) []*block {
	var blocks []*block
	for i := range pieces {
		if b := pieces[i].block; i == 0 || b != pieces[i-1].block {
			b.refs++
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func (q *Queue) unpin(blocks []*block) {
	for _, b := range blocks {
		q.unref(b)
	}
}

// Written ends the validity of a delivery's spans. Call it once for each delivery, when the output's
// Write has returned. If the delivery is still unanswered, its ack timeout starts. With a WAL,
// its payload is released.
func (q *Queue) Written(d *delivery.Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.leases, func(l lease) bool { return l.delivery == d })
	if i < 0 {
		panic("queue: a delivery to output " + q.name + " was written twice")
	}
	q.unpin(q.leases[i].blocks)
	q.leases = slices.Delete(q.leases, i, i+1)
	d.Spans = nil
	r := q.find(d.ID)
	if r != nil && r.attempt == d.ID.Attempt && r.awaited() {
		q.startTimeout(r)
	}
	if r != nil && q.order != nil {
		q.dropPayload(r)
	}
	if q.due > 0 {
		q.wakeUp()
	}
	q.balance()
}
