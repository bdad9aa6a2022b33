package queue

import (
	"context"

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
	// AwaitDelivery makes memory queues call Safe only when every output has accepted, skipped or
	// dead-lettered the events. Outputs with DropWhenFull are not waited for.
	AwaitDelivery bool
	// Partial says that this is one part of an upstream writer's entry, and that more parts follow with the
	// same stamp. Only the last part records the stamp. So after a crash between parts, the writer's retry
	// is not taken for a repeat.
	Partial bool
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
		return l.appendToWAL(ctx, e, output)
	}
	select {
	case l.appending <- struct{}{}: // even if ctx has ended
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
	return l.acks.add(ctx, e, output != "")
}
