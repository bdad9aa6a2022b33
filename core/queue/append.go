package queue

import (
	"context"
	"reflect"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// Entry is a batch with its place in a writer's stream.
type Entry struct {
	// Stamp has no repeats and no falling times. For the local writer only Time is set. An
	// upstream's stamp is recorded even without events.
	Stamp event.Stamp
	// Batch is plain, and may be nil or empty.
	Batch *event.Batch
	// Safe, if not nil, is called once the sender may be acknowledged: after the sync with a WAL,
	// and otherwise once the entry is queued or, with AwaitDelivery, delivered. Calls keep the order
	// of Append among entries of the same AwaitDelivery. It gets an error only if the log is closed
	// first and the events were not saved.
	Safe func(error)
	// AwaitDelivery makes memory queues call Safe only when every output has accepted, skipped,
	// dropped or dead-lettered the events.
	AwaitDelivery bool
	// Unfiltered, if not nil, ends delivery as [Log.Spill] does. This entry and all later ones are
	// saved for the next start instead of queued, and Safe is called once they are synced.
	Unfiltered *Unfiltered
}

func (e *Entry) span() event.Span {
	if e.Batch == nil {
		return event.Span{}
	}
	return e.Batch.Span()
}

// Append adds an entry, and takes over its batch. It blocks while the pipeline is held back, but
// never for a sync. If ctx ends first it returns ctx's error. After any error Safe is not called.
//
// Each writer's entries come from one caller at a time. An upstream's do not wait for a WAL's
// max_size, so the caller admits them by [Log.Refusal] and [Log.Awaits]. A frontier that nobody
// awaits gets an *accounting.Refusal from a WAL that is far past it.
func (l *Log) Append(ctx context.Context, e Entry) error {
	if e.Unfiltered != nil || l.unfiltered.active.Load() {
		return l.appendUnfiltered(e)
	}
	return l.append(ctx, e, "")
}

// append adds an entry for one output, or for all if output is "".
func (l *Log) append(ctx context.Context, e Entry, output string) error {
	if l.durable() {
		return l.write(ctx, e, output)
	}
	select {
	case l.appending <- struct{}{}:
	default:
		select {
		case l.appending <- struct{}{}:
		case <-ctx.Done():
			e.Batch.Free()
			return ctx.Err()
		}
	}
	defer func() { <-l.appending }()
	err := l.offerToAll(ctx, &e, output)
	e.Batch.Free()
	if err != nil {
		return err
	}
	return l.confirmWhenSafe(ctx, e)
}

// number gives an entry its offsets and, if it is local, its final time.
func (l *Log) number(e *Entry, output string) *offer {
	o := &offer{span: e.span(), output: output}
	if o.span.Count > 0 {
		o.buffer = e.Batch.Buffer()
		if e.Stamp.Writer == "" {
			e.Stamp.Time = l.localTimeFor(e.Stamp.Time)
		}
	}
	o.span.First, o.span.Time = l.next, e.Stamp.Time
	l.next += uint64(o.span.Count)
	o.end = l.next
	return o
}

// localTimeFor returns the time of the next local entry, which was received at the given one.
func (l *Log) localTimeFor(received int64) int64 {
	l.localTime = max(l.localTime, received, l.declared+1)
	return l.localTime
}

// offerToAll returns once every memory queue has taken the entry. Those with room take it at once,
// whoever else is full.
func (l *Log) offerToAll(ctx context.Context, e *Entry, output string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	o := l.number(e, output)
	defer l.progress()
	var waits []reflect.SelectCase
	for o.span.Count > 0 {
		changed := l.changed.wait()
		waits = waits[:0]
		for _, q := range l.queues {
			if retry, taken := q.take(o); !taken {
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
			l.abandon(o)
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

// abandon moves the queues past an entry whose sender has given up.
func (l *Log) abandon(o *offer) {
	for _, q := range l.queues {
		q.skip(o)
	}
}

func (q *Queue) skip(o *offer) {
	q.holding = false
	if q.backlog != nil {
		q.restored.resume = o.end
	} else {
		q.next = o.end
	}
}

// take offers an entry to a memory queue. If the queue is not done with it, retry says when to ask
// again.
func (q *Queue) take(o *offer) (retry <-chan struct{}, taken bool) {
	for {
		switch {
		case q.closed, q.next >= o.end, q.backlog != nil && q.restored.resume >= o.end:
			q.holding = false
			return nil, true
		case q.spill != nil:
			q.spillOffer(o)
		case o.output != "" && o.output != q.name:
			q.skip(o)
		case !q.mayFeed():
			return q.refuse(o)
		case q.backlog == nil:
			q.noteFeed(q.feed(o))
		default:
			if p := q.backlog.load(); !p.none {
				return p.on, false
			}
		}
	}
}

// refuse holds the pipeline back, or drops the entry. Replayed dead letters are never dropped.
func (q *Queue) refuse(o *offer) (retry <-chan struct{}, taken bool) {
	if !q.holding {
		q.reject(q.refusal.Reason)
	}
	q.holding = !q.config.DropWhenFull || o.output != ""
	if q.holding {
		return q.refusal.Retry, false
	}
	reason, rest, when := string(q.refusal.Reason), from(o.span, q.next), q.config.When
	q.skip(o)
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
	q.log.countDropped(reason, int64(lost))
	return nil, true
}

// droppedCorrupt is the reason for which events that fail their checksum are counted as dropped.
const droppedCorrupt = "CORRUPT"

func (l *Log) countDropped(reason string, events int64) {
	if l.dropped == nil {
		l.dropped = map[string]int64{}
	}
	l.dropped[reason] += events
}

func (l *Log) queueOf(output string) *Queue {
	if i := slices.IndexFunc(l.queues, func(q *Queue) bool { return q.name == output }); i >= 0 {
		return l.queues[i]
	}
	return nil
}
