package queue

import (
	"cmp"
	"math"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// Subscription describes one output's queue.
type Subscription struct {
	// Name is the output's. It keys the queue's position and its dead letters.
	Name string
	// Account is charged for all that the queue holds. The caller opens and closes it.
	Account *accounting.Account
	// When selects events, or all if nil. It is called concurrently, and maybe twice for an event.
	When func(*event.Event) bool
	// Fields are those to keep, or all if nil.
	Fields []event.Path

	// MaxEvents and MaxBytes bound a delivery, and Linger is how long it may wait to fill.
	MaxEvents, MaxBytes int
	Linger              time.Duration
	// MaxInFlight bounds the deliveries that await an answer.
	MaxInFlight int
	// MaxQueuedEvents bounds the events in memory, unless it is 0.
	MaxQueuedEvents int
	// AckTimeout, unless 0, is how long after it was written a delivery counts as refused.
	AckTimeout time.Duration
	// DropWhenFull makes the output lose events rather than hold the pipeline back. Nor does
	// [Entry.AwaitDelivery] wait for it.
	DropWhenFull bool
	// WhenOversized says what becomes of an event that is larger than the queue may ever hold. A memory
	// queue with DropWhenFull always makes it a dead letter.
	WhenOversized OversizedPolicy
	// RetryDelay, if not nil, is given the cause of each retry, and returns how long the destination has
	// asked to be left alone, or 0. [Queue.RetryAt] reports the result. It is called with the log locked,
	// so it must not call the log or its queues.
	RetryDelay func(cause error) time.Duration

	// ByTime delivers by (time, writer, sequence) rather than by arrival. It needs a WAL.
	ByTime bool
	// Writers are waited for even before they have spoken. The local writer is "".
	Writers []string
	// MaxWait, unless 0, is how long a silent writer is waited for.
	MaxWait time.Duration
}

// OversizedPolicy is what a queue does with an event that is larger than it may ever hold. The zero
// value means [OversizedStop] with a WAL, and [OversizedDeadLetter] without.
type OversizedPolicy uint8

// The policies.
const (
	// OversizedStop stops the output until the event fits, or a seek passes it.
	OversizedStop OversizedPolicy = iota + 1
	// OversizedDeadLetter makes the event a dead letter, and goes on.
	OversizedDeadLetter
)

func (s Subscription) withDefaults(durable bool) Subscription {
	s.MaxEvents = cmp.Or(s.MaxEvents, math.MaxInt)
	s.MaxBytes = cmp.Or(s.MaxBytes, math.MaxInt)
	s.MaxInFlight = max(s.MaxInFlight, 1)
	switch {
	case durable:
		s.WhenOversized = cmp.Or(s.WhenOversized, OversizedStop)
	case s.DropWhenFull: // it could stop only by holding the pipeline back
		s.WhenOversized = OversizedDeadLetter
	default:
		s.WhenOversized = cmp.Or(s.WhenOversized, OversizedDeadLetter)
	}
	return s
}
