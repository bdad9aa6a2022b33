package queue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
)

// maxReason bounds the text kept of a destination's explanation.
const maxReason = 1024

// Answer settles the events of a delivery. It never waits for the disk. Acceptance and rejection
// count from any attempt, and a retry only from the latest.
func (q *Queue) Answer(id delivery.ID, answer delivery.Answer) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if id.Run != q.run || q.closed || id.Serial == 0 || id.Serial > q.serial || id.Attempt < 1 {
		return delivery.ErrStale
	}
	r := q.find(id)
	if r == nil || len(r.members) == 0 {
		if answer.Verdict == delivery.Retry {
			return delivery.ErrStale
		}
		return nil
	}
	if id.Attempt > r.attempt {
		return delivery.ErrStale
	}
	verdicts := divide(r.members, answer)
	current, changed := id.Attempt == r.attempt, verdicts.accepted > 0 || len(verdicts.rejects) > 0
	q.accepted += int64(verdicts.accepted)
	r.members, r.rejects = verdicts.retries, append(r.rejects, verdicts.rejects...)
	switch {
	case len(r.members) == 0:
		q.failures, q.lastFailure = 0, ""
		q.setDue(r, false)
	case current && !r.due:
		q.fail(r, verdicts.cause)
		if q.config.RetryDelay != nil {
			if at := time.Now().Add(q.config.RetryDelay(answer.Cause)); at.After(q.retryAt) {
				q.retryAt = at
			}
		}
	}
	if len(r.rejects) > 0 {
		q.startBurial()
	}
	if changed {
		q.review(r)
	}
	if len(r.members) > 0 && !current {
		return delivery.ErrStale
	}
	return nil
}

// verdicts is the members of a delivery, divided by an answer.
type verdicts struct {
	accepted int
	retries  members
	cause    string // of the first retry
	rejects  []rejection
}

func divide(all members, answer delivery.Answer) verdicts {
	general := delivery.Result{Verdict: answer.Verdict}
	if answer.Cause != nil {
		general.Reason = answer.Cause.Error()
	}
	if len(answer.Except) == 0 {
		switch answer.Verdict {
		case delivery.Accepted:
			return verdicts{accepted: all.count()}
		case delivery.Rejected:
			return verdicts{rejects: []rejection{{all, shorten(general.Reason), true}}}
		default:
			return verdicts{retries: all, cause: general.Reason}
		}
	}
	except := make(map[uint64]delivery.Result, len(answer.Except))
	for _, result := range answer.Except {
		except[result.Offset] = result
	}
	var v verdicts
	var retries, rejects memberWriter
	reason := ""
	endRejection := func() {
		if rejected := rejects.finish(); len(rejected) > 0 {
			v.rejects, rejects = append(v.rejects, rejection{members: rejected, reason: shorten(reason)}), memberWriter{}
		}
	}
	for r := range all.runs() {
		for offset := r.first; offset < r.end; offset++ {
			result, named := except[offset]
			if !named {
				result = general
			}
			switch result.Verdict {
			case delivery.Accepted:
				v.accepted++
			case delivery.Rejected:
				if result.Reason != reason {
					endRejection()
					reason = result.Reason
				}
				rejects.addOffset(offset)
			default:
				retries.addOffset(offset)
				if v.cause == "" {
					v.cause = result.Reason
				}
			}
		}
	}
	endRejection()
	if len(v.rejects) > 0 {
		v.rejects[len(v.rejects)-1].last = true
	}
	v.retries = retries.finish()
	return v
}

func shorten(reason string) string {
	if len(reason) <= maxReason {
		return reason
	}
	return strings.ToValidUTF8(reason[:maxReason], "") + "…"
}

func (q *Queue) fail(r *record, cause string) {
	q.failures++
	q.lastFailure = shorten(cause)
	q.setDue(r, true)
}

// Failures returns how many answers in a row have asked for a retry or timed out.
func (q *Queue) Failures() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failures
}

// RetryAt returns the time before which the destination has asked not to be sent anything, in an
// immediate or a deferred answer. It is in the past if there is no such request.
func (q *Queue) RetryAt() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.retryAt
}

// Recall has everything in flight delivered again, because the consumer is gone or replaced.
func (q *Queue) Recall() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.retryAt = time.Time{}
	for _, r := range q.records {
		if r.awaited() {
			q.setDue(r, true)
		}
	}
}

func (q *Queue) startTimeout(r *record) {
	if q.config.AckTimeout == 0 {
		return
	}
	r.deadline = time.Now().Add(q.config.AckTimeout)
	if q.timeout == nil {
		q.timeout = time.AfterFunc(q.config.AckTimeout, q.expire)
	}
}

// expire fails the records whose deadline has passed, and sets the timer for the next.
func (q *Queue) expire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.timeout != nil {
		q.timeout.Stop()
		q.timeout = nil
	}
	now := time.Now()
	var pending []time.Time
	for _, r := range q.records {
		switch {
		case r.deadline.IsZero():
		case r.deadline.After(now):
			pending = append(pending, r.deadline)
		default:
			q.fail(r, fmt.Sprintf("no acknowledgement came within ack_timeout = %s", q.config.AckTimeout))
		}
	}
	if len(pending) > 0 {
		q.timeout = time.AfterFunc(slices.MinFunc(pending, time.Time.Compare).Sub(now), q.expire)
	}
}
