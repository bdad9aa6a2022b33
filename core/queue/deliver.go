package queue

import (
	"context"
	"math"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
)

// backlogLinger is the least time for which a batch may go on filling from a backlog.
const backlogLinger = 50 * time.Millisecond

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
		f, pause := q.prepareLocked()
		if f != nil {
			d := q.inFlight.startAttempt(f)
			d.Epoch = q.epoch
			d.Queue = q
			q.memory.updateCharge()
			return d, nil
		}
		q.mu.Unlock()
		if !pause.none {
			pause.sleep(ctx, q.wake)
		}
		q.mu.Lock()
	}
}

// prepareLocked returns what to deliver next, with its payload, or else when to ask again. It may drop
// the mutex.
func (q *Queue) prepareLocked() (*inFlight, pause) {
	if q.log.spilling || q.seeking {
		return nil, pause{}
	}
	if f := q.inFlight.oldestDue(); f != nil {
		return q.prepareRetryLocked(f)
	}
	if !q.maySendLocked() {
		return nil, pause{}
	}
	if q.order != nil {
		// A redelivery must not depend on borrowing again what a stuck queue may hold by then.
		q.waiting.maxCharge = max(q.memory.assured()*3/4, 1)
	}
	var wait pause
	backlog := q.backlogLocked()
	if backlog != nil && !q.hasFullBatchLocked() && !q.waiting.hasWaited(max(q.config.Linger, backlogLinger)) {
		generation := q.generation
		wait = backlog.loadLocked()
		if wait.none || q.generation != generation || q.inFlight.due > 0 || q.seeking || q.log.spilling {
			return nil, pause{none: true}
		}
	}
	if q.waiting.empty() {
		return nil, wait
	}
	mayGrow := !q.hasFullBatchLocked() && q.feeder.refusal == nil
	if mayGrow && !q.log.stopping && !q.waiting.hasWaited(q.config.Linger) {
		return nil, wait.atMostUntil(q.waiting.oldest().since.Add(q.config.Linger))
	}
	return q.cutBatchLocked(), pause{}
}

// prepareRetryLocked may drop the mutex.
func (q *Queue) prepareRetryLocked(f *inFlight) (*inFlight, pause) {
	if f.payload == nil {
		wait := q.rebuilder.rebuildLocked(f)
		if f.payload == nil || !f.due || q.seeking {
			return nil, wait
		}
	}
	q.counters.redeliveries++
	return f, pause{}
}

// maySendLocked reports whether another delivery may be in flight.
func (q *Queue) maySendLocked() bool {
	if q.inFlight.empty() {
		return true
	}
	return q.inFlight.len() < q.config.MaxInFlight && q.deadLetters.err == nil && q.inFlight.cost < q.memory.assured()/2
}

func (q *Queue) hasFullBatchLocked() bool {
	return q.waiting.fills(q.config.MaxEvents, q.config.MaxBytes) || !q.waiting.empty() && q.eventsFreeLocked() <= 0
}

// eventsFreeLocked returns how many more events the queue may hold.
func (q *Queue) eventsFreeLocked() int {
	if q.config.MaxQueuedEvents == 0 {
		return math.MaxInt
	}
	return q.config.MaxQueuedEvents - q.memory.events
}

// cutBatchLocked puts the oldest waiting chunks in flight.
func (q *Queue) cutBatchLocked() *inFlight {
	oldest := &q.waiting.oldest().span
	f := &inFlight{fields: q.config.Fields, first: oldest.First, time: oldest.Time}
	if q.order != nil {
		f.startAt(q.order.checkpointLocked())
	}
	f.payload = q.waiting.takeBatch(q.config.MaxEvents, q.config.MaxBytes)
	f.unanswered = offsetsOf(f.payload)
	if q.order != nil {
		f.measurePayload()
		q.order.checkpointLocked() // so that time order passes the events just taken
	}
	q.inFlight.add(f)
	return f
}

// Written ends the validity of a delivery's spans. Call it once for each delivery, when the output's
// Write has returned. If the delivery is still unanswered, its ack timeout starts. With a WAL,
// its payload is released.
func (q *Queue) Written(d *delivery.Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.inFlight.endLease(d) {
		panic("queue: a delivery to output " + q.name + " was written twice")
	}
	f := q.inFlight.find(d.ID)
	if f != nil && f.attempt == d.ID.Attempt && f.awaitsAnswer() && q.config.AckTimeout > 0 {
		q.inFlight.startTimeout(f, q.config.AckTimeout)
	}
	if f != nil && q.order != nil {
		q.inFlight.releasePayload(f)
	}
	if q.inFlight.due > 0 {
		q.wake.fire()
	}
	q.memory.updateCharge()
}
