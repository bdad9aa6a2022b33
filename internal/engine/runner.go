package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// fetchBackoff bounds the backoff of a destination that comes to fetch, and so sets its own pace.
	fetchBackoff = 100 * time.Millisecond
	// pollInterval is how often something that is being stopped is looked at.
	pollInterval = 50 * time.Millisecond
)

// runner takes an output's deliveries from its queue and writes them, until it is stopped.
type runner struct {
	*output
	config    atomic.Pointer[config.Output]
	component *component

	// A stop ends taking first, so that no new write begins, and then writing, which interrupts them.
	taking, writing         context.Context
	stopTaking, stopWriting context.CancelFunc
	ended                   <-chan struct{}
	unwritable              atomic.Bool // the output has said that no retry can succeed

	failures int          // the queue's count at the last backoff
	backoffs int          // in a row
	inHand   atomic.Int32 // deliveries that were taken from the queue, and that the destination has not seen
	awaiting atomic.Bool
	flushing sync.Mutex // held during a Flush, and for good once the output is closed

	mu           sync.Mutex
	writes       int
	writingSince time.Time // when the writes last made progress
	writtenAt    time.Time
}

// start gives the output's queue to an instance that has just been opened.
func (o *output) start(c *config.Output) { o.run(c, newComponent(c.Instance, o.logger)) }

func (o *output) run(c *config.Output, instance *component) {
	r := &runner{output: o, component: instance}
	r.config.Store(c)
	r.writing, r.stopWriting = context.WithCancel(context.Background())
	r.taking, r.stopTaking = context.WithCancel(r.writing)
	r.ended = wait.Go(r.deliver)
	o.runner.Store(r)
}

func (r *runner) instance() sdk.Output { return r.config.Load().Instance }

func (r *runner) deliver() {
	var writes sync.WaitGroup
	defer writes.Wait()
	for r.awaitDestination() && !r.unwritable.Load() {
		d, err := r.queue.Next(r.taking)
		if err != nil {
			return
		}
		// A delivery that was taken just before a stop is still written: to fail it would make a
		// healthy output look broken, and its deferred answers would not be waited for.
		r.inHand.Store(1)
		writable := r.backOff() && r.awaitDestination()
		r.inHand.Store(0)
		switch {
		case !writable:
			r.settle(d, errors.New("the output was stopped"))
		case r.config.Load().Spec.Concurrent && r.config.Load().MaxInFlight > 1:
			writes.Go(func() { r.write(d) })
		default:
			r.write(d)
		}
	}
}

func (r *runner) awaitDestination() bool {
	awaiter, fetches := r.instance().(sdk.Awaiter)
	if !fetches {
		return true
	}
	r.awaiting.Store(true)
	defer r.awaiting.Store(false)
	for failures := 1; awaiter.Await(r.taking) != nil && wait.Sleep(r.taking, wait.Backoff(failures)); {
		failures++
	}
	return r.taking.Err() == nil
}

// backOff waits if an answer has asked for a retry since the last time, whether from Write or later.
// Deliveries that failed together share one wait.
func (r *runner) backOff() bool {
	failures := r.queue.Failures()
	if failures == 0 {
		if r.backoffs > 2 {
			r.logger.Info("the output is delivering again")
		}
		r.backoffs = 0
	}
	failed := failures > 0 && failures != r.failures
	r.failures = failures
	delay := time.Until(r.queue.RetryAt())
	if failed {
		r.backoffs++
		backoff := wait.Backoff(r.backoffs)
		if _, fetches := r.instance().(sdk.Awaiter); fetches {
			backoff = min(backoff, fetchBackoff)
		}
		delay = max(delay, backoff)
		r.logger.Warn("a delivery failed; retrying", "error", r.queue.Status().LastFailure, "in", delay.Round(time.Millisecond))
	}
	// An answer that comes during the wait may ask for a longer one.
	for ; delay > 0; delay = time.Until(r.queue.RetryAt()) {
		if !wait.Sleep(r.taking, delay) {
			return false
		}
	}
	return true
}

func (r *runner) write(d *sdk.Delivery) {
	c, ctx := r.config.Load(), r.writing
	if c.AckTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.AckTimeout)
		defer cancel()
	}
	r.pipeline.taps.offerDelivery(r.name, d)
	r.noteWrites(+1)
	err := c.Instance.Write(ctx, d)
	r.noteWrites(-1)
	if errors.Is(err, intake.ErrUnwritable) && c.WhenFull != "drop" {
		r.unwritable.Store(true)
		r.stopTaking()
		r.pipeline.daemon.fail(fmt.Errorf("pipeline %q, output %q: %w", r.pipeline.name, r.name, err))
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer came within ack_timeout = %s: %w", c.AckTimeout, err)
	}
	r.settle(d, err)
}

func (r *runner) settle(d *sdk.Delivery, err error) {
	if err != nil || !d.Deferred() {
		_ = r.queue.Answer(d.ID, d.Answer(err)) // a stale answer is moot
	}
	r.queue.Written(d)
}

func (r *runner) noteWrites(change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change < 0 {
		r.writtenAt = time.Now()
	}
	r.writes += change
	switch {
	case r.writes == 0:
		r.writingSince = time.Time{}
	case change < 0 || r.writes == 1:
		r.writingSince = time.Now()
	}
}

// flush asks an output that defers its answers to give them now. It does not wait.
func (r *runner) flush(ctx context.Context) {
	flusher, defers := r.instance().(sdk.Flusher)
	if defers && r.queue.Status().Unacked > 0 && r.flushing.TryLock() {
		go func() {
			defer r.flushing.Unlock()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(r.writing, cancel)()
			if err := flusher.Flush(ctx); err != nil && ctx.Err() == nil {
				r.logger.Warn("the output could not be flushed", "error", err)
			}
		}()
	}
}

// stop lets the writes under way finish until ctx ends, and then interrupts them.
func (r *runner) stop(ctx context.Context) {
	r.stopTaking()
	wait.For(ctx, r.ended)
	r.stopWriting()
}

// close stops the runner and closes its output. Until ctx ends it waits for deferred answers too,
// since what stays unanswered is delivered twice.
func (r *runner) close(ctx context.Context) {
	if r.writing.Err() != nil {
		return
	}
	r.stopTaking()
	if _, defers := r.instance().(sdk.Flusher); wait.For(ctx, r.ended) && defers {
		for s := r.queue.Status(); s.Unacked > 0 && s.LastFailure == ""; s = r.queue.Status() {
			r.flush(ctx)
			if !wait.Sleep(ctx, pollInterval/10) {
				break
			}
		}
	}
	r.stop(ctx)
	r.pipeline.awaitComponent(wait.Go(func() {
		<-r.ended
		r.flushing.Lock()
		r.component.close()
	}), r.logger)
}

// delivers reports whether the output is owed events and stands a chance of delivering them soon.
func (r *runner) delivers() bool {
	s := r.queue.Status()
	switch {
	case s.Lag == 0, s.LastFailure != "", r.unwritable.Load():
		return false
	case s.Unacked > int(r.inHand.Load()):
		return true
	}
	return s.Stopped == nil && s.BlockedSince.IsZero() && !r.awaiting.Load()
}
