package queue

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// diskRetry is how long to wait before trying a disk that has failed again.
const diskRetry = 250 * time.Millisecond

func (q *Queue) startBurial() {
	if !q.burying {
		q.burying = true
		q.interrupt = make(chan struct{}, 1)
		go q.buryAll(q.interrupt)
	}
}

// buryAll turns rejected events into dead letters, off the path of Answer, until none are left.
func (q *Queue) buryAll(interrupt <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		i := slices.IndexFunc(q.records, func(r *record) bool { return len(r.rejects) > 0 })
		if i < 0 {
			break
		}
		q.burialError = q.bury(q.records[i])
		if q.burialError != nil {
			err := q.burialError
			q.log.changed.fire()
			q.mu.Unlock()
			q.log.logger.Warn("the output waits, because its rejected events cannot become dead letters", "output", q.name, "error", err)
			pause{on: retryOf(err)}.sleep(context.Background(), interrupt)
			q.mu.Lock()
		}
	}
	q.burying, q.burialError, q.interrupt = false, nil, nil
	q.wakeUp()
	q.log.changed.fire()
}

// retryOf returns a channel that is closed when adding dead letters is worth another try.
func retryOf(err error) <-chan struct{} {
	if full, ok := errors.AsType[*lettersFull](err); ok {
		return full.retry
	}
	return after(diskRetry)
}

func after(d time.Duration) <-chan struct{} {
	elapsed := make(chan struct{})
	time.AfterFunc(d, func() { close(elapsed) })
	return elapsed
}

// bury writes the events that one answer rejected. It drops the mutex.
func (q *Queue) bury(r *record) error {
	rejects := r.rejects[:1+slices.IndexFunc(r.rejects, func(r rejection) bool { return r.last })]
	var all memberWriter
	for _, rejected := range rejects {
		for run := range rejected.members.runs() {
			all.add(run)
		}
	}
	read, done := q.payloadOf(r, all.finish())
	q.mu.Unlock()
	err := q.log.letters.add(q.name, func(write func(event.Span, string) error) error {
		reasons := reasonReader{rest: rejects}
		return read(func(span event.Span) error { return reasons.split(span, write) })
	})
	if err == nil {
		q.log.logger.Warn("the output rejected events, which are now dead letters", "output", q.name,
			"events", all.finish().count(), "cause", rejects[0].reason)
	}
	q.mu.Lock()
	done()
	if err == nil && q.has(r) {
		r.rejects = r.rejects[len(rejects):]
		q.review(r)
	}
	return err
}

// payloadOf returns a function that visits some of a record's events without the mutex, and one to
// call afterwards, with it.
func (q *Queue) payloadOf(r *record, wanted members) (read func(visit func(event.Span) error) error, done func()) {
	if q.order != nil {
		return func(visit func(event.Span) error) error {
			return q.log.readMembers(r.entries, wanted, r.fields, visit)
		}, func() {}
	}
	pieces, blocks := slices.Clone(r.pieces), pin(r.pieces)
	return func(visit func(event.Span) error) error {
			picker := memberReader{rest: wanted}
			for i := range pieces {
				for _, span := range picker.pick(nil, pieces[i].span) {
					if err := visit(span); err != nil {
						return err
					}
				}
			}
			return nil
		}, func() {
			q.unpin(blocks)
			q.balance()
		}
}

// reasonReader finds the reasons of rejected events that pass by in delivery order.
type reasonReader struct {
	rest   []rejection
	open   memberReader
	reason string
}

// of returns an event's reason, stepping over any that corruption has taken.
func (r *reasonReader) of(offset uint64) string {
	for {
		due, ok := r.open.next()
		switch {
		case ok && r.open.take(due) && due == offset, !ok && len(r.rest) == 0:
			return r.reason
		case !ok:
			r.open, r.reason, r.rest = memberReader{rest: r.rest[0].members}, r.rest[0].reason, r.rest[1:]
		}
	}
}

// split writes a span in parts that each have one reason.
func (r *reasonReader) split(span event.Span, write func(event.Span, string) error) error {
	rest, length, reason := span, 0, ""
	for e := range event.Events(span) {
		next := r.of(e.Offset())
		if next != reason && length > 0 {
			var head event.Span
			head, rest = rest.Cut(length, math.MaxInt)
			if err := write(head, reason); err != nil {
				return err
			}
			length = 0
		}
		reason = next
		length++
	}
	return write(rest, reason)
}

// buryOversized makes a dead letter of the first event of a span, which a memory queue can never
// hold and has no log to leave in. It drops the mutex.
func (q *Queue) buryOversized(span event.Span, why *accounting.Refusal) (rest event.Span, refusal *accounting.Refusal) {
	q.mu.Unlock()
	defer q.mu.Lock()
	first, rest := span.Cut(1, math.MaxInt)
	err := q.log.letters.add(q.name, func(write func(event.Span, string) error) error { return write(first, why.Error()) })
	if err != nil {
		return span, &accounting.Refusal{Reason: why.Reason, Detail: why.Detail + "; and " + err.Error(), Retry: retryOf(err)}
	}
	q.log.logger.Warn("an event is too large for its queue, and is now a dead letter",
		"output", q.name, "reason", string(why.Reason), "detail", why.Detail)
	return anchored(rest), nil
}
