package httpingest

import (
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/internal/intake"
)

// syncPatience is how long a request waits for a WAL that is slow but not known to be in trouble.
// Giving up sooner would only have the events sent twice.
const syncPatience = 30 * time.Second

// confirmation follows a request's batches until all are safe.
type confirmation struct {
	pending atomic.Int64 // the batches, and one more until the request has emitted its last
	failed  atomic.Bool
	done    chan struct{}
}

func newConfirmation() *confirmation {
	c := &confirmation{done: make(chan struct{})}
	c.pending.Store(1)
	return c
}

// expect returns the callback for one more batch.
func (c *confirmation) expect() func(error) {
	c.pending.Add(1)
	return c.settle
}

func (c *confirmation) settle(err error) {
	if err != nil {
		c.failed.Store(true)
	}
	if c.pending.Add(-1) == 0 {
		close(c.done)
	}
}

// confirm waits until a request's events are safe. c is nil if there is nothing to wait for.
func (s *Server) confirm(c *confirmation) error {
	if c == nil {
		return nil
	}
	c.settle(nil)
	period := max(s.settings.Wait, time.Second)
	for waited := period; ; waited += period {
		select {
		case <-c.done:
			if c.failed.Load() {
				return errStopping
			}
			return nil
		case <-s.sink.Draining().Done():
			return errStopping
		case <-time.After(period):
		}
		// This is never a 429, which would promise that nothing was taken.
		const outcome = "the events are still being processed, so sending them again makes duplicates"
		if refusal := s.sink.Refusal(); refusal != nil {
			return unavailable(refusal.Reason, "%s; %s", refusal.Detail, outcome)
		}
		if s.sink.Confirmation() == intake.Delivered || waited >= syncPatience {
			return unavailable(notConfirmed, "no confirmation came within %s; %s", waited, outcome)
		}
	}
}
