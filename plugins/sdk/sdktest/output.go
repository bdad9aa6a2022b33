package sdktest

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Output is an open output.
type Output struct {
	Place
	t              testing.TB
	output         sdk.Output
	close          func()
	queue          queue
	serial, offset uint64
}

// OpenOutput builds and opens an output, or fails the test. It is closed when the test ends.
func OpenOutput(t testing.TB, spec sdk.Spec[sdk.Output], config string, place ...Place) *Output {
	t.Helper()
	o := &Output{t: t}
	o.output, o.Place, o.close = open(t, spec, config, place, &o.queue)
	return o
}

// Deliver writes the events as one delivery. Offsets count from 0 across deliveries.
func (o *Output) Deliver(events ...string) *Attempt {
	span := pack(events)
	span.First = o.offset
	span.Time = time.Now().UnixNano()
	o.offset += uint64(span.Count)
	o.serial++
	return o.write(delivery.ID{Run: 1, Serial: o.serial, Attempt: 1}, span)
}

// Redeliver writes the events of an earlier attempt again, with the same offsets, as the daemon
// does after a failure or a lost answer.
func (o *Output) Redeliver(earlier *Attempt) *Attempt {
	id := earlier.id
	id.Attempt++
	return o.write(id, earlier.span)
}

func (o *Output) write(id delivery.ID, span event.Span) *Attempt {
	attempt := &Attempt{t: o.t, id: id, span: span, answered: make(chan struct{})}
	o.queue.attempts.Store(id, attempt)
	// The output gets a copy that is then wiped, to catch one that keeps events past Write.
	span.Records = append([]byte(nil), span.Records...)
	defer clear(span.Records)
	d := &sdk.Delivery{ID: id, Epoch: 1, Spans: []event.Span{span}, Queue: &o.queue}
	if err := o.output.Write(o.t.Context(), d); err != nil || !d.Deferred() {
		_ = d.Queue.Answer(id, d.Answer(err))
	}
	return attempt
}

// Flush asks an [sdk.Flusher] to reach its checkpoint, as the daemon does when it stops.
func (o *Output) Flush() error {
	if flusher, ok := o.output.(sdk.Flusher); ok {
		return flusher.Flush(o.t.Context())
	}
	return nil
}

// Close closes the output now, and fails the test if that fails.
func (o *Output) Close() { o.close() }

// Attempt is one attempt at a delivery.
type Attempt struct {
	t    testing.TB
	id   delivery.ID
	span event.Span

	once     sync.Once
	answered chan struct{}
	answer   delivery.Answer
}

// Answered reports whether the output has answered, which it has unless it deferred.
func (a *Attempt) Answered() bool {
	select {
	case <-a.answered:
		return true
	default:
		return false
	}
}

// Verdicts waits for the answer, and returns what became of each event.
func (a *Attempt) Verdicts() []delivery.Result {
	a.t.Helper()
	select {
	case <-a.answered:
	case <-time.After(patience):
		a.t.Fatalf("delivery %d was deferred, and not answered within %v", a.id.Serial, patience)
	}
	results := make([]delivery.Result, a.span.Count)
	for i := range results {
		results[i] = delivery.Result{Offset: a.span.First + uint64(i), Verdict: a.answer.Verdict}
		if a.answer.Cause != nil {
			results[i].Reason = a.answer.Cause.Error()
		}
	}
	for _, result := range a.answer.Except {
		if i := result.Offset - a.span.First; i < uint64(len(results)) {
			results[i] = result
		} else {
			a.t.Errorf("the answer to delivery %d names the offset %d, which is not in it", a.id.Serial, result.Offset)
		}
	}
	return results
}

// RetryAfter waits for the answer, and returns the delay of the [sdk.RetryAfter] in it, or 0. That
// may have come from Write or from a receipt.
func (a *Attempt) RetryAfter() time.Duration {
	a.t.Helper()
	a.Verdicts()
	if later, ok := errors.AsType[*sdk.RetryAfter](a.answer.Cause); ok {
		return later.Delay
	}
	return 0
}

// MustBeAccepted waits for the answer, and fails the test unless it accepts every event.
func (a *Attempt) MustBeAccepted() {
	a.t.Helper()
	for _, result := range a.Verdicts() {
		if result.Verdict != delivery.Accepted {
			a.t.Fatalf("the event at offset %d was not accepted: %s", result.Offset, result.Reason)
		}
	}
}

// queue passes each answer to its attempt.
type queue struct {
	attempts sync.Map // from delivery.ID to *Attempt
}

func (q *queue) Answer(id delivery.ID, answer delivery.Answer) error {
	found, ok := q.attempts.Load(id)
	if !ok {
		return delivery.ErrStale
	}
	attempt := found.(*Attempt)
	attempt.once.Do(func() {
		attempt.answer = answer
		close(attempt.answered)
	})
	return nil
}

func (*queue) Stopped() error { return nil }

func (*queue) Frontier() (event.Stamp, bool) { return event.Stamp{}, false }
