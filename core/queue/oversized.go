package queue

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

func isOversized(refusal *accounting.Refusal) bool {
	return refusal != nil && refusal.Reason == accounting.OversizedEntry
}

// deadLetterFirstLocked makes a dead letter of the first event of a span, which the queue can never
// hold, and returns the others. It drops the mutex.
func (f *feeder) deadLetterFirstLocked(span event.Span, why *accounting.Refusal) (event.Span, *accounting.Refusal) {
	q := f.queue
	if q.order != nil && !q.waiting.empty() {
		// A rewind to the chunks before it would meet the event again, and store it twice.
		return span, &accounting.Refusal{Reason: accounting.WriterBacklog, Retry: q.memory.released.wait(),
			Detail: "an event that is too large waits for those before it to be delivered"}
	}
	generation := q.generation
	first, rest := cutFirst(span)
	q.mu.Unlock()
	err := q.log.deadLetters.add(q.name, func(write func(event.Span, string) error) error { return write(first, why.Error()) })
	if err == nil {
		q.log.logger.Warn("an event is too large for its queue, and is now a dead letter",
			"output", q.name, "reason", string(why.Reason), "detail", why.Detail)
	}
	q.mu.Lock()
	if err != nil {
		return span, &accounting.Refusal{Reason: why.Reason, Detail: why.Detail + "; and " + err.Error(), Retry: retryOf(err)}
	}
	q.counters.addDeadLetters(1, why.Error())
	if q.generation == generation {
		f.next = first.First + 1
	}
	return anchored(rest), nil
}

// reportOversizedLocked adds the ways out to the refusal of an event that stops the queue.
func (f *feeder) reportOversizedLocked(refusal *accounting.Refusal) {
	q := f.queue
	refusal.Detail = fmt.Sprintf("at offset %d, %s", f.next, refusal.Detail)
	if q.config.WhenOversized == OversizedStop {
		refusal.Detail += `, or set when_oversized = "dead_letter" on the output`
	}
	if q.log.durable() {
		refusal.Detail += ", or " + f.seekAdviceLocked()
	}
	if !isOversized(f.refusal) {
		q.log.logger.Warn("the output stops at an event that is too large for its queue",
			"output", q.name, "reason", string(refusal.Reason), "detail", refusal.Detail)
		q.log.changed.fire()
	}
}

// seekAdviceLocked says how to seek past the next event. In time order a seek to an offset would also
// skip undelivered entries of other writers.
func (f *feeder) seekAdviceLocked() string {
	if f.queue.config.ByTime {
		return fmt.Sprintf("skip all that was received at that instant with `pipeline seek --to %s`",
			time.Unix(0, f.nextTime).Add(time.Nanosecond).UTC().Format(time.RFC3339Nano))
	}
	return fmt.Sprintf("skip it with `pipeline seek --to %d`", f.next+1)
}
