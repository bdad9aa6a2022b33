package delivery

import "errors"

// Verdict is what became of an event.
type Verdict uint8

// The verdicts.
const (
	// Accepted events are the destination's now.
	Accepted Verdict = iota
	// Retry events are delivered again, ahead of newer ones.
	Retry
	// Rejected events can never be delivered, and become dead letters.
	Rejected
)

// Result is the verdict on one event, named by its offset.
type Result struct {
	Offset  uint64
	Verdict Verdict
	Reason  string
}

// Answer is the verdict on every event of a delivery. The zero Answer accepts them all.
type Answer struct {
	// Verdict applies to the events that Except does not name.
	Verdict Verdict
	// Cause is why, unless Verdict is Accepted.
	Cause error
	// Except is in any order. Offsets outside the delivery are ignored.
	Except []Result
}

// Results collects verdicts on single events.
type Results struct{ except []Result }

// Accept accepts one event although the delivery as a whole fails.
func (r *Results) Accept(offset uint64) {
	r.except = append(r.except, Result{Offset: offset})
}

// Retry asks for one event again.
func (r *Results) Retry(offset uint64, reason string) {
	r.except = append(r.except, Result{offset, Retry, reason})
}

// Reject makes one event a dead letter.
func (r *Results) Reject(offset uint64, reason string) {
	r.except = append(r.except, Result{offset, Rejected, reason})
}

// Answer completes the verdicts. The other events are accepted if err is nil, rejected if it is
// [Permanent], and retried otherwise.
func (r *Results) Answer(err error) Answer {
	answer := Answer{Cause: err, Except: r.except}
	if errors.As(err, new(permanent)) {
		answer.Verdict = Rejected
	} else if err != nil {
		answer.Verdict = Retry
	}
	return answer
}

// Permanent marks a failure that no retry can fix.
func Permanent(err error) error { return permanent{err} }

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }
