package queue

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// offer is an entry on its way into queues, from memory or from disk.
type offer struct {
	span   event.Span
	end    uint64             // the offset after its last event
	buffer *accounting.Buffer // holds the span, if that may be shared
	// output, if set, is the only one to get these events, which have passed its condition before.
	output string
	sparse bool     // its offsets may have gaps
	entry  interval // its positions in the WAL
}

func (o *offer) isFor(output string) bool { return o.output == "" || o.output == output }

func (o *offer) selectionFor(s *Subscription) selection {
	if o.output != "" {
		return selection{fields: s.Fields}
	}
	return selection{s.When, s.Fields}
}

// feeder turns offers into a queue's waiting chunks. It can stop within an entry, and go on from there.
type feeder struct {
	queue *Queue

	next         uint64              // the offset up to which the queue has been fed
	nextTime     int64               // of the entry that it was last fed from
	refusal      *accounting.Refusal // why feeding last stopped short
	readError    error               // why the backlog cannot be read
	blocksAppend bool                // an Append waits for this memory queue
}

// readyLocked reports whether feeding could succeed: the last refusal, if any, has been lifted.
func (f *feeder) readyLocked() bool { return f.refusal == nil || hasFired(f.refusal.Retry) }

// feedLocked takes in as much as fits of what the queue has not had of an offer. It may drop the
// mutex, and returns nil too if the queue's generation has changed meanwhile.
func (f *feeder) feedLocked(o *offer) *accounting.Refusal {
	q := f.queue
	defer q.memory.updateCharge()
	if !o.isFor(q.name) {
		f.next = o.end
		return nil
	}
	by := o.selectionFor(&q.config)
	rest := spanFrom(o.span, f.next)
	if by.takesAll() && rest.Count == o.span.Count {
		if shared, refusal := f.shareLocked(o); shared || refusal != nil {
			return refusal
		}
	}
	selector := newSelector()
	defer selector.close()
	for generation := q.generation; rest.Count > 0; {
		selected := rest
		rest = event.Span{}
		if !by.takesAll() {
			q.mu.Unlock()
			selected, rest = selector.next(by, selected)
			q.mu.Lock()
		}
		for selected.Count > 0 && q.generation == generation {
			var refusal *accounting.Refusal
			selected, refusal = f.copyLocked(selected, o.entry, o.sparse || by.when != nil)
			if refusal == nil {
				break
			}
			f.next = selected.First
			if isOversized(refusal) && q.config.WhenOversized == OversizedDeadLetter {
				selected, refusal = f.deadLetterFirstLocked(selected, refusal)
			}
			if refusal != nil && q.generation == generation {
				return refusal
			}
		}
		if q.generation != generation {
			return nil
		}
		f.next = max(f.next, rest.First)
	}
	f.next = o.end
	return nil
}

// shareLocked takes an entry without copying it, if it fills at least half of its buffer.
func (f *feeder) shareLocked(o *offer) (bool, *accounting.Refusal) {
	q := f.queue
	if o.buffer == nil || o.span.Count > q.eventsFreeLocked() {
		return false, nil
	}
	size := len(o.buffer.Bytes())
	if len(o.span.Records) < size/2 {
		return false, nil
	}
	refusal := q.memory.admit(size)
	if refusal == nil {
		var buffer *accounting.Buffer
		buffer, refusal = o.buffer.Share(q.memory.account, accounting.Plain)
		if refusal == nil {
			f.pushLocked(chunk{span: o.span, block: &block{buffer: buffer}, entry: o.entry})
			f.next = o.end
			return true, nil
		}
	}
	// Room that is assured comes as the queue drains, so wait for it. More may never come, so copy in parts.
	if size+headroom <= q.memory.assured()/2 {
		return false, refusal
	}
	return false, nil
}

// copyLocked copies events into the queue, and returns those that did not fit.
func (f *feeder) copyLocked(span event.Span, entry interval, sparse bool) (event.Span, *accounting.Refusal) {
	q := f.queue
	for span.Count > 0 {
		if q.eventsFreeLocked() <= 0 {
			return span, &accounting.Refusal{Reason: accounting.QueueCapacity, Retry: q.memory.released.wait(),
				Detail: fmt.Sprintf("output %q has reached max_queued_events = %d", q.name, q.config.MaxQueuedEvents)}
		}
		first, _ := cutFirst(span)
		tail, refusal := q.memory.tailFor(sizeOf(first), sizeOf(span))
		if refusal != nil {
			return span, refusal
		}
		var head event.Span
		head, span = span.Cut(q.eventsFreeLocked(), tail.free()-len(span.Context))
		if sparse {
			span = anchored(span)
		}
		f.pushLocked(chunk{span: tail.put(head), block: tail, entry: entry, sparse: sparse})
	}
	return span, nil
}

func (f *feeder) pushLocked(c chunk) {
	q := f.queue
	wasEmpty := q.waiting.empty()
	q.waiting.push(c)
	if wasEmpty || q.hasFullBatchLocked() {
		q.wake.fire()
	}
}

// feedFromWALLocked takes in what fits of an entry, from the next offset on, and reports whether that
// was all. It drops the mutex.
func (f *feeder) feedFromWALLocked(e *wal.Entry) (fed bool, err error) {
	q := f.queue
	generation := q.generation
	wasStopped := q.stoppedLocked() != nil
	var refusal *accounting.Refusal
	f.nextTime = e.Stamp.Time
	if f.next < endOf(e) && (e.Output == "" || e.Output == q.name) {
		q.mu.Unlock()
		err = readEntry(q.log.wal, e, func(span event.Span) error {
			o := offer{span: span, end: span.First + uint64(span.Count), output: e.Output, entry: positionsOf(e)}
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.generation == generation && f.next < o.end {
				refusal = f.feedLocked(&o)
			}
			if q.generation != generation || refusal != nil {
				return errEnough
			}
			return nil
		})
		q.mu.Lock()
	}
	switch {
	case q.generation != generation:
		return false, nil
	case err != nil && refusal == nil:
		return false, err
	}
	f.readError = nil
	f.setRefusalLocked(refusal)
	if refusal == nil {
		f.next = max(f.next, endOf(e)) // a commit may lie past the first entry of its delivery
	} else if isOversized(refusal) && !wasStopped {
		q.counters.refuseOffer(refusal.Reason)
	}
	return refusal == nil, nil
}

// setRefusalLocked records how feeding went. A refusal ends the linger, since the batch cannot grow.
func (f *feeder) setRefusalLocked(refusal *accounting.Refusal) {
	if isOversized(refusal) {
		f.reportOversizedLocked(refusal)
	}
	f.refusal = refusal
	if refusal != nil {
		f.queue.wake.fire()
	}
}

// readFailedLocked notes a fault of the disk that may pass, and returns when to try again.
func (f *feeder) readFailedLocked(err error) pause {
	q := f.queue
	f.readError = fmt.Errorf("reading the WAL: %w", err)
	if !q.closed {
		q.log.logger.Warn("the output waits, because the WAL cannot be read", "output", q.name, "error", err)
	}
	return pause{until: time.Now().Add(diskRetry)}
}
