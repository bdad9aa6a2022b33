package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// longestRetryAfter bounds how long a destination can ask us to stay away.
	longestRetryAfter = 5 * time.Minute
	// fetchBackoff bounds the backoff of a destination that comes to fetch, and so sets its own pace.
	fetchBackoff = 100 * time.Millisecond
	// tick is how often something that is being stopped is looked at.
	tick = 50 * time.Millisecond
)

// runner takes an output's deliveries from its queue and writes them, until it is stopped.
type runner struct {
	*output
	config atomic.Pointer[config.Output]

	taking, writing     context.Context
	stopTaking, abandon context.CancelFunc
	ended               <-chan struct{}

	failures, rounds int          // the queue's count at the last backoff, and the backoffs in a row
	inHand           atomic.Int32 // deliveries that were taken from the queue, and that the destination has not seen
	awaiting         atomic.Bool
	flushing         sync.Mutex // held during a Flush, and for good once the output is closed

	mu           sync.Mutex
	writes       int
	writingSince time.Time // when the writes last made progress
	writtenAt    time.Time
	notBefore    time.Time
}

func (o *output) start(c *config.Output) {
	r := &runner{output: o}
	r.config.Store(c)
	r.writing, r.abandon = context.WithCancel(context.Background())
	r.taking, r.stopTaking = context.WithCancel(r.writing)
	r.ended = background(r.run)
	o.runner.Store(r)
}

func (r *runner) instance() sdk.Output { return r.config.Load().Instance }

func (r *runner) run() {
	var writes sync.WaitGroup
	defer writes.Wait()
	for r.awaitDestination() {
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
	for failures := 1; awaiter.Await(r.taking) != nil && sleep(r.taking, backoff(failures)); {
		failures++
	}
	return r.taking.Err() == nil
}

// backOff waits if an answer has asked for a retry since the last time, whether from Write or later.
// Deliveries that failed together share one wait.
func (r *runner) backOff() bool {
	failures := r.queue.Failures()
	if failures == 0 {
		if r.rounds > 2 {
			r.log.Info("the output delivers again")
		}
		r.rounds = 0
	}
	failed := failures > 0 && failures != r.failures
	r.failures = failures
	if !failed {
		return true
	}
	r.rounds++
	wait := backoff(r.rounds)
	if _, fetches := r.instance().(sdk.Awaiter); fetches {
		wait = min(wait, fetchBackoff)
	}
	r.mu.Lock()
	wait = max(wait, time.Until(r.notBefore))
	r.mu.Unlock()
	r.log.Warn("a delivery failed, and is made again", "error", r.queue.Status().LastFailure, "in", wait.Round(time.Millisecond))
	return sleep(r.taking, wait)
}

func (r *runner) write(d *sdk.Delivery) {
	c, ctx := r.config.Load(), r.writing
	if c.AckTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.AckTimeout)
		defer cancel()
	}
	r.pipeline.taps.offerDelivery(r.name, d)
	r.noteWrites(+1, nil)
	err := c.Instance.Write(ctx, d)
	r.noteWrites(-1, err)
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

func (r *runner) noteWrites(change int, err error) {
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
	if after, ok := errors.AsType[*sdk.RetryAfter](err); ok {
		r.notBefore = time.Now().Add(min(after.Delay, longestRetryAfter))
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
				r.log.Warn("the output could not be flushed", "error", err)
			}
		}()
	}
}

// stop lets the writes under way finish until ctx ends, and then interrupts them.
func (r *runner) stop(ctx context.Context) {
	r.stopTaking()
	await(ctx, r.ended)
	r.abandon()
}

// close stops the runner and closes its output. Until ctx ends it waits for deferred answers too,
// since what stays unanswered is delivered twice.
func (r *runner) close(ctx context.Context) {
	if r.writing.Err() != nil {
		return
	}
	r.stopTaking()
	if _, defers := r.instance().(sdk.Flusher); await(ctx, r.ended) && defers {
		for s := r.queue.Status(); s.Unacked > 0 && s.LastFailure == ""; s = r.queue.Status() {
			r.flush(ctx)
			if !sleep(ctx, tick/10) {
				break
			}
		}
	}
	r.stop(ctx)
	r.pipeline.awaitComponent(background(func() {
		<-r.ended
		r.flushing.Lock()
		closeComponent(r.instance(), r.log)
	}), r.log)
}
