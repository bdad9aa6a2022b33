// Package delivery is what passes between a queue and its output: ordered events one way, and an
// answer for each of them the other. It stands apart so that neither has to import the other.
package delivery

import (
	"errors"
	"iter"

	"github.com/pipeline/pipeline/core/event"
)

// ID is the identity of one attempt at a delivery.
type ID struct {
	// Run is new at each start and each seek, which fences answers from before them.
	Run uint64
	// Serial counts the deliveries of a run. It stays the same across attempts.
	Serial uint64
	// Attempt is 1 at first, and rises with each redelivery.
	Attempt int
}

// ErrStale is returned for an answer from before a seek or a restart, for an ID that was never
// issued, and for a retry asked by an attempt that a later one has superseded.
var ErrStale = errors.New("the delivery is unknown, or from before a seek, a restart or a redelivery")

// Queue is an output's view of its queue. It is safe for concurrent use.
type Queue interface {
	// Answer settles a deferred delivery. It never waits for the disk or the output. Acceptance
	// from any attempt counts, and repeating it is harmless.
	Answer(id ID, answer Answer) error
	// Stopped returns the *accounting.Refusal for which the queue has stopped, or nil.
	Stopped() error
	// Frontier declares, if ok, that no event received at or before Time is still to be accepted
	// by the output. Its Epoch is that of the deliveries, and its Sequence is above their offsets.
	Frontier() (frontier event.Stamp, ok bool)
}

// Delivery is a batch of events for an output, in order. The events are valid only until the
// output's Write returns.
type Delivery struct {
	ID ID
	// Epoch changes whenever an offset could come to mean another event, or be meant to be sent
	// again: with a new data directory, a seek, and each start of a memory queue.
	Epoch uint64
	// Spans hold the events.
	Spans []event.Span
	// Queue is where the delivery came from.
	Queue Queue

	// Results are the verdicts on single events, which the return of Write completes.
	Results
	deferred bool
}

// Len returns the number of events.
func (d *Delivery) Len() int {
	n := 0
	for i := range d.Spans {
		n += d.Spans[i].Count
	}
	return n
}

// Events yields the events in order. Each is valid until the next is yielded.
func (d *Delivery) Events() iter.Seq[*event.Event] { return event.Events(d.Spans...) }

// Defer lets the output answer later, at its own checkpoint: a nil return from Write then means
// only that it has taken a copy. The delivery is in flight until the receipt's Done or its
// ack_timeout. The verdicts given so far move to the receipt.
func (d *Delivery) Defer() *Receipt {
	d.deferred = true
	return &Receipt{Results: d.Results, id: d.ID, queue: d.Queue}
}

// Deferred reports whether Defer was called.
func (d *Delivery) Deferred() bool { return d.deferred }

// Receipt is the means to answer a deferred delivery. It holds no events.
type Receipt struct {
	Results
	id    ID
	queue Queue
}

// Done answers the delivery. err means what it would from Write.
func (r *Receipt) Done(err error) {
	// A stale answer is moot: those events are delivered again, or no longer wanted.
	_ = r.queue.Answer(r.id, r.Answer(err))
}
