package queue

import (
	"context"
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// deadLetterWriter turns the events that an output has rejected into dead letters. It works on a
// goroutine of its own, so that Answer never waits for the disk.
type deadLetterWriter struct {
	queue *Queue

	running   bool
	interrupt wakeup // ends its wait for the store; nil unless it runs
	err       error  // why dead letters cannot be written
}

func (w *deadLetterWriter) startLocked() {
	if !w.running {
		w.running = true
		w.interrupt = newWakeup()
		go w.run(w.interrupt)
	}
}

// run ends when no delivery in flight has rejected events.
func (w *deadLetterWriter) run(interrupt wakeup) {
	q := w.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		f := q.inFlight.oldestWhere(func(f *inFlight) bool { return len(f.rejections) > 0 })
		if f == nil {
			break
		}
		err := w.writeLocked(f)
		w.err = err
		if err != nil {
			q.log.changed.fire()
			q.mu.Unlock()
			q.log.logger.Warn("the output is waiting, because its rejected events cannot be stored as dead letters", "output", q.name, "error", err)
			pause{on: retryOf(err)}.sleep(context.Background(), interrupt)
			q.mu.Lock()
		}
	}
	w.running = false
	w.interrupt = nil
	w.err = nil
	q.wake.fire()
	q.log.changed.fire()
}

// writeLocked stores the events that one answer rejected. It drops the mutex.
func (w *deadLetterWriter) writeLocked(f *inFlight) error {
	q := w.queue
	rejections := f.rejections[:1+slices.IndexFunc(f.rejections, func(r rejection) bool { return r.last })]
	var all intervalBuilder
	for _, r := range rejections {
		for offsets := range r.offsets.all() {
			all.add(offsets)
		}
	}
	offsets := all.finish()
	payload := slices.Clone(f.payload)
	pinned := q.memory.pin(payload)

	q.mu.Unlock()
	err := q.log.deadLetters.add(q.name, func(write func(event.Span, string) error) error {
		reasons := reasonReader{rest: rejections}
		visit := func(span event.Span) error { return reasons.split(span, write) }
		if q.log.durable() {
			return readOffsets(q.log.wal, f.entries, offsets, f.fields, visit)
		}
		return visitOffsets(payload, offsets, visit)
	})
	if err == nil {
		q.log.logger.Warn("the output rejected events, which are now dead letters", "output", q.name,
			"events", offsets.count(), "cause", rejections[0].reason)
	}
	q.mu.Lock()

	q.memory.unpin(pinned)
	q.memory.updateCharge()
	if err == nil {
		q.counters.addDeadLetters(int64(offsets.count()), rejections[len(rejections)-1].reason)
	}
	if err == nil && q.inFlight.has(f) {
		f.rejections = f.rejections[len(rejections):]
		q.settleLocked(f)
	}
	return err
}

// reasonReader finds the reasons of rejected events that pass by in delivery order.
type reasonReader struct {
	rest    []rejection
	offsets offsetPicker // those left of the current rejection
	reason  string       // the current rejection's
}

// of returns an event's reason, stepping over any events that corruption has taken.
func (r *reasonReader) of(offset uint64) string {
	for {
		due, ok := r.offsets.peek()
		switch {
		case ok:
			r.offsets.take(due)
			if due == offset {
				return r.reason
			}
		case len(r.rest) == 0:
			return r.reason
		default:
			r.offsets = offsetPicker{rest: r.rest[0].offsets}
			r.reason = r.rest[0].reason
			r.rest = r.rest[1:]
		}
	}
}

// split writes a span in parts that each have one reason.
func (r *reasonReader) split(span event.Span, write func(event.Span, string) error) error {
	rest := span
	var length int
	var reason string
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
