package queue

import (
	"fmt"
	"math"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// offer is an entry on its way into queues, from memory or from disk.
type offer struct {
	span   event.Span
	end    uint64             // the offset after its last event
	buffer *accounting.Buffer // holds the span, if that may be shared
	// output, if set, is the only one to get these events, which have passed its condition before.
	output string
	sparse bool // its offsets may have gaps
	entry  run  // its positions in the WAL
}

func (q *Queue) selectionFor(o *offer) selection {
	if o.output != "" {
		return selection{fields: q.config.Fields}
	}
	return selection{q.config.When, q.config.Fields}
}

// feed takes in as much as fits of what the queue has not had of an offer. It may drop the mutex.
// It returns nil too if the queue's turn has changed meanwhile.
func (q *Queue) feed(o *offer) *accounting.Refusal {
	defer q.balance()
	if o.output != "" && o.output != q.name {
		q.next = o.end
		return nil
	}
	by, rest := q.selectionFor(o), from(o.span, q.next)
	if by.takesAll() && rest.Count == o.span.Count {
		if shared, refusal := q.share(o); shared || refusal != nil {
			return refusal
		}
	}
	stage := newStage()
	defer stage.close()
	for turn := q.turn; rest.Count > 0; {
		selected := rest
		rest = (event.Span{})
		if !by.takesAll() {
			q.mu.Unlock()
			selected, rest = stage.next(by, selected)
			q.mu.Lock()
		}
		for selected.Count > 0 && q.turn == turn {
			var refusal *accounting.Refusal
			selected, refusal = q.store(selected, o.entry, o.sparse || by.when != nil)
			if refusal == nil {
				break
			}
			q.next = selected.First
			if refusal.Reason != accounting.OversizedEntry || q.log.durable() {
				return refusal
			}
			selected, refusal = q.buryOversized(selected, refusal)
			if refusal != nil {
				return refusal
			}
		}
		if q.turn != turn {
			return nil
		}
		q.next = max(q.next, rest.First)
	}
	q.next = o.end
	return nil
}

// share takes an entry without copying it, if its buffer is worth its charge.
func (q *Queue) share(o *offer) (bool, *accounting.Refusal) {
	if o.buffer == nil || o.span.Count > q.eventsFree() {
		return false, nil
	}
	size := len(o.buffer.Bytes())
	if len(o.span.Records) < size/2 {
		return false, nil
	}
	refusal := q.admit(size)
	if refusal == nil {
		var buffer *accounting.Buffer
		buffer, refusal = o.buffer.Share(q.account, accounting.Plain)
		if refusal == nil {
			q.push(piece{span: o.span, block: &block{buffer: buffer}, entry: o.entry})
			q.next = o.end
			return true, nil
		}
	}
	// Room within the floor is sure to come, so wait for it. Room beyond may not, so split.
	if int64(size+headroom) <= q.account.Usage().Floor/2 {
		return false, refusal
	}
	return false, nil
}

// store copies events into the queue, and returns those that did not fit.
func (q *Queue) store(span event.Span, entry run, sparse bool) (event.Span, *accounting.Refusal) {
	for span.Count > 0 {
		if q.eventsFree() <= 0 {
			return span, &accounting.Refusal{Reason: accounting.QueueCapacity, Retry: q.released.wait(),
				Detail: fmt.Sprintf("output %q has reached max_queued_events = %d", q.name, q.config.MaxQueuedEvents)}
		}
		var refusal *accounting.Refusal
		if first, _ := span.Cut(1, math.MaxInt); q.tail == nil || q.tail.free() < sizeOf(first) {
			refusal = q.newTail(sizeOf(first), sizeOf(span))
		} else {
			refusal = q.admit(0)
		}
		if refusal != nil {
			return span, refusal
		}
		var head event.Span
		head, span = span.Cut(q.eventsFree(), q.tail.free()-len(span.Context))
		if sparse {
			span = anchored(span)
		}
		q.push(piece{span: q.tail.put(head), block: q.tail, entry: entry, sparse: sparse})
	}
	return span, nil
}

func (q *Queue) eventsFree() int {
	if q.config.MaxQueuedEvents == 0 {
		return math.MaxInt
	}
	return q.config.MaxQueuedEvents - q.heldEvents
}

func (q *Queue) push(p piece) {
	p.since = time.Now()
	q.pieces = append(q.pieces, q.hold(p))
	q.waitingEvents += p.span.Count
	q.waitingBytes += len(p.span.Records)
	if len(q.pieces) == 1 || q.hasFullBatch() {
		q.wakeUp()
	}
}

func (q *Queue) dropPieces() {
	q.release(q.pieces)
	q.pieces, q.waitingEvents, q.waitingBytes = nil, 0, 0
}

// mayFeed reports whether feeding could succeed: the last refusal, if any, has been lifted.
func (q *Queue) mayFeed() bool { return q.refusal == nil || hasFired(q.refusal.Retry) }

// noteFeed records how feeding went. A refusal ends the linger, since the batch cannot grow.
func (q *Queue) noteFeed(refusal *accounting.Refusal) {
	wasOversized := isOversized(q.refusal)
	q.refusal = refusal
	if refusal == nil {
		return
	}
	q.wakeUp()
	if isOversized(refusal) && q.log.durable() {
		refusal.Detail = fmt.Sprintf("at offset %d, %s, or %s", q.next, refusal.Detail, q.skipAdvice())
		if !wasOversized {
			q.log.logger.Warn("the output stops at an event that is too large for its queue",
				"output", q.name, "reason", string(refusal.Reason), "detail", refusal.Detail)
		}
		q.log.changed.fire()
	}
}

// skipAdvice says how to seek past the next event. In time order a seek to an offset would also skip
// undelivered entries of other writers.
func (q *Queue) skipAdvice() string {
	if q.config.ByTime {
		return fmt.Sprintf("skip all that was received at that instant with `pipeline seek --to %s`",
			time.Unix(0, q.nextTime).Add(time.Nanosecond).UTC().Format(time.RFC3339Nano))
	}
	return fmt.Sprintf("skip it with `pipeline seek --to %d`", q.next+1)
}

func isOversized(refusal *accounting.Refusal) bool {
	return refusal != nil && refusal.Reason == accounting.OversizedEntry
}

// reject counts an offer that was refused.
func (q *Queue) reject(reason accounting.Reason) {
	if q.rejections == nil {
		q.rejections = map[accounting.Reason]int64{}
	}
	q.rejections[reason]++
	q.latestReason, q.latestAt = reason, time.Now()
}
