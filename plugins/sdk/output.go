package sdk

import (
	"context"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
)

// Output takes events to their destination.
type Output interface {
	// Write is called with deliveries in order, one at a time unless the spec says Concurrent.
	//
	// Returning nil accepts the events. An error has them delivered again after a backoff, for as
	// long as it takes, unless it is [Permanent]. The delivery's Accept, Retry and Reject make
	// exceptions for single events, and its Defer puts the answer off.
	//
	// Write must return soon after ctx ends, which it does on a seek, on a reload that replaces the
	// output, at ack_timeout and at the shutdown deadline.
	Write(ctx context.Context, d *Delivery) error
}

// Delivery is a batch of events for an output.
type Delivery = delivery.Delivery

// Receipt is the means to answer a deferred [Delivery].
type Receipt = delivery.Receipt

// Awaiter is an output whose destination comes to fetch events. Await is called before each Write
// and returns once the destination is there, or ctx ends. That wait is no failure, and does not
// count towards ack_timeout.
type Awaiter interface {
	Await(ctx context.Context) error
}

// Flusher is an output that defers its answers. Flush is called, concurrently with Write, when the
// output is being stopped with deliveries unanswered, so that it can reach its checkpoint.
type Flusher interface {
	Flush(ctx context.Context) error
}

// Permanent marks a failure that no retry can fix. The events become dead letters.
func Permanent(err error) error { return delivery.Permanent(err) }

// RetryAfter is a temporary failure for which the destination has said how long to wait.
type RetryAfter struct {
	Err   error
	Delay time.Duration
}

func (r *RetryAfter) Error() string { return r.Err.Error() }

func (r *RetryAfter) Unwrap() error { return r.Err }
