package queue

import (
	"context"
	"reflect"

	"github.com/pipeline/pipeline/core/event"
)

// This file is how an entry gets into memory queues.

// replayRefused is the error of a replayed entry that met a full queue with DropWhenFull. Its events
// must not be dropped, nor may they wait inside Append, where they would hold the pipeline back.
type replayRefused struct{ taken int }

func (*replayRefused) Error() string { return "the output's queue is full" }

// offerToAll returns once every memory queue has taken the entry. Those with room take it at once,
// whoever else is full.
func (l *Log) offerToAll(ctx context.Context, e *Entry, output string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	o := l.numberLocked(e, output)
	defer l.notifyLocked()
	var waits []reflect.SelectCase
	for o.span.Count > 0 {
		changed := l.changed.wait()
		waits = waits[:0]
		for _, q := range l.queues {
			retry, taken := q.feeder.takeLocked(o)
			switch {
			case taken:
			case q.config.DropWhenFull && output == q.name && q.feeder.blocksAppend:
				refused := &replayRefused{taken: o.span.Count - spanFrom(o.span, q.feeder.next).Count}
				l.abandonLocked(o)
				return refused
			default:
				waits = append(waits, receiveFrom(retry))
			}
		}
		if len(waits) == 0 {
			break
		}
		l.mu.Unlock()
		reflect.Select(append(waits, receiveFrom(changed), receiveFrom(ctx.Done())))
		l.mu.Lock()
		if ctx.Err() != nil {
			l.abandonLocked(o)
			return ctx.Err()
		}
	}
	if l.closed {
		return ErrClosed
	}
	return nil
}

func receiveFrom(c <-chan struct{}) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}

// numberLocked gives an entry its offsets and, if it is local, its final time.
func (l *Log) numberLocked(e *Entry, output string) *offer {
	o := &offer{span: e.span(), output: output}
	if o.span.Count > 0 {
		o.buffer = e.Batch.Buffer()
		if e.Stamp.Writer == "" {
			e.Stamp.Time = l.clock.stamp(e.Stamp.Time)
		}
	}
	o.span.First = l.next
	o.span.Time = e.Stamp.Time
	l.next += uint64(o.span.Count)
	o.end = l.next
	return o
}

// abandonLocked moves the queues past an entry whose sender has given up.
func (l *Log) abandonLocked(o *offer) {
	for _, q := range l.queues {
		q.feeder.skipLocked(o)
	}
}

func (f *feeder) skipLocked(o *offer) {
	f.blocksAppend = false
	if restored := f.queue.restored; restored.hasMore() {
		restored.resume = o.end
	} else {
		f.next = o.end
	}
}

// takeLocked offers an entry to a memory queue. If the queue is not done with it, retry says when to
// ask again. It may drop the mutex.
func (f *feeder) takeLocked(o *offer) (retry <-chan struct{}, taken bool) {
	q := f.queue
	for {
		switch {
		case q.closed, f.next >= o.end, q.restored.hasMore() && q.restored.resume >= o.end:
			f.blocksAppend = false
			return nil, true
		case !o.isFor(q.name):
			f.skipLocked(o)
		case q.spill != nil:
			_ = o.selectionFor(&q.config).each(spanFrom(o.span, f.next), q.spill.write) // the spill keeps its error
			f.next = o.end
		case !f.readyLocked():
			if !f.blocksAppend {
				q.counters.refuseOffer(f.refusal.Reason)
			}
			if q.config.DropWhenFull && o.output == "" {
				f.dropLocked(o)
				return nil, true
			}
			f.blocksAppend = true
			return f.refusal.Retry, false
		case q.restored.hasMore():
			if wait := q.restored.loadLocked(); !wait.none {
				return wait.on, false
			}
		default:
			f.setRefusalLocked(f.feedLocked(o))
		}
	}
}

// dropLocked counts what the queue has not taken of an entry as lost. It drops the mutex.
func (f *feeder) dropLocked(o *offer) {
	q := f.queue
	reason := string(f.refusal.Reason)
	rest := spanFrom(o.span, f.next)
	when := q.config.When
	f.skipLocked(o)
	if q.emptyLocked() || isOversized(f.refusal) {
		f.refusal = nil // draining will not lift it, and the next entry may be smaller
	}
	q.mu.Unlock()
	lost := rest.Count
	if when != nil {
		for e := range event.Events(rest) {
			if !when(e) {
				lost--
			}
		}
	}
	if lost > 0 {
		q.log.logger.Warn(`dropping events, because the output's queue is full and it has when_full = "drop"`,
			"output", q.name, "reason", reason)
	}
	q.mu.Lock()
	q.countDroppedLocked(reason, int64(lost))
}
