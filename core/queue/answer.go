package queue

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
)

// retryState is how an output's latest answers went.
type retryState struct {
	failures  int       // answers in a row that asked for a retry or timed out
	lastCause string    // of the latest of them
	notBefore time.Time // as the destination asked; a later acceptance does not lift it
}

func (r *retryState) fail(cause string) {
	r.failures++
	r.lastCause = shorten(cause)
}

func (r *retryState) succeed() { *r = retryState{notBefore: r.notBefore} }

func (r *retryState) delay(d time.Duration) {
	if until := time.Now().Add(d); d > 0 && until.After(r.notBefore) {
		r.notBefore = until
	}
}

// Answer settles the events of a delivery. It never waits for the disk. Acceptance and rejection
// count from any attempt, and a retry only from the latest.
func (q *Queue) Answer(id delivery.ID, answer delivery.Answer) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || !q.inFlight.issued(id) {
		return delivery.ErrStale
	}
	f := q.inFlight.find(id)
	if f == nil || len(f.unanswered) == 0 {
		if answer.Verdict == delivery.Retry {
			return delivery.ErrStale
		}
		return nil
	}
	if id.Attempt > f.attempt {
		return delivery.ErrStale
	}
	latest := id.Attempt == f.attempt
	verdicts := q.divideLocked(f.unanswered, answer)
	q.counters.accept(verdicts.accepted)
	f.unanswered = verdicts.retries
	f.rejections = append(f.rejections, verdicts.rejections...)
	switch {
	case len(f.unanswered) == 0:
		q.retries.succeed()
		q.inFlight.setDue(f, false)
	case latest && !f.due:
		q.retries.fail(verdicts.cause)
		q.inFlight.setDue(f, true)
	}
	if len(f.unanswered) > 0 && q.config.RetryDelay != nil {
		q.retries.delay(q.config.RetryDelay(answer.Cause))
	}
	if len(f.rejections) > 0 {
		q.deadLetters.startLocked()
	}
	if verdicts.accepted > 0 || len(verdicts.rejections) > 0 {
		q.settleLocked(f)
	}
	if len(f.unanswered) > 0 && !latest {
		return delivery.ErrStale
	}
	return nil
}

// divideLocked gives the reasons of single events what is left of the room for deliveries in flight.
func (q *Queue) divideLocked(offsets intervalList, answer delivery.Answer) verdicts {
	if len(answer.Except) == 0 {
		return uniformVerdicts(offsets, answer)
	}
	return mixedVerdicts(offsets, answer, max(q.memory.assured()/2-q.inFlight.cost, maxReason))
}

// settleLocked follows the acceptance, rejection or loss of some of a delivery's events.
func (q *Queue) settleLocked(f *inFlight) {
	q.inFlight.update(f)
	q.memory.updateCharge()
	q.wake.fire()
	q.advanceLocked()
}

// Failures returns how many answers in a row have asked for a retry or timed out.
func (q *Queue) Failures() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.retries.failures
}

// RetryAt returns the time before which the destination has asked not to be sent anything, in an
// immediate or a deferred answer. It is in the past if there is no such request.
func (q *Queue) RetryAt() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.retries.notBefore
}

// Recall has everything in flight delivered again, because the consumer is gone or replaced.
func (q *Queue) Recall() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.retries.notBefore = time.Time{}
	q.inFlight.recall()
}

// failOverdue treats the deliveries whose ack timeout has passed as if they had asked for a retry.
func (q *Queue) failOverdue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for range q.inFlight.expire() {
		q.retries.fail(fmt.Sprintf("no acknowledgement came within ack_timeout = %s", q.config.AckTimeout))
	}
}
