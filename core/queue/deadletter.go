package queue

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

// DeadLetter is an event that an output refused for good.
type DeadLetter struct {
	Output, Reason string
	// Time is when it became a dead letter, and Offset where it was in the log.
	Time   time.Time
	Offset uint64
	// Event is as the output saw it. It is valid only during the visit.
	Event *event.Event
}

// DeadLetters visits an output's dead letters, or all if output is "", until visit fails. Each
// output's come oldest first.
func (l *Log) DeadLetters(output string, visit func(DeadLetter) error) error {
	for _, f := range l.deadLetters.list(output, false) {
		if err := l.visitDeadLetters(f, visit); err != nil {
			return err
		}
	}
	return nil
}

// visitDeadLetters visits the dead letters of one file, until visit fails.
func (l *Log) visitDeadLetters(f deadLetterFile, visit func(DeadLetter) error) error {
	return l.readFile(f.path, f.size, func(span event.Span, reason string) error {
		for e := range event.Events(span) {
			if err := visit(DeadLetter{f.output, reason, time.Unix(0, span.Time).UTC(), e.Offset(), e}); err != nil {
				return err
			}
		}
		return nil
	})
}

// readFile visits the events in the first size bytes of a journal, if it still exists.
func (l *Log) readFile(path string, size int64, visit func(span event.Span, note string) error) error {
	r, err := journal.Open(l.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer r.Close()
	r.Size = min(r.Size, size)
	return r.Each(0, func(f journal.Frame) error {
		span, note, err := readEvents(r, f, path, l.logger)
		if err != nil || span.Count == 0 {
			return err
		}
		return visit(span, note)
	})
}

// Purge deletes an output's dead letters, or all if output is "".
func (l *Log) Purge(output string) (events int, err error) {
	for _, f := range l.deadLetters.list(output, true) {
		if !l.deadLetters.claim(f) {
			continue
		}
		if err := l.deadLetters.remove(f); err != nil {
			return events, fmt.Errorf("purging dead letters: %w", err)
		}
		events += int(f.events)
	}
	return events, nil
}

// Replay queues dead letters again, each for its own output alone, without its condition and with
// a fresh offset. It returns once they are queued. Their files are deleted only when they are
// synced to the WAL or delivered, so a crash may repeat them but cannot lose them.
func (l *Log) Replay(ctx context.Context, output string) (events int, err error) {
	var orphaned error
	for _, f := range l.deadLetters.list(output, true) {
		l.mu.Lock()
		subscribed := l.queueLocked(f.output) != nil
		l.mu.Unlock()
		if !subscribed {
			orphaned = fmt.Errorf("the dead letters of output %q were not replayed, because that output is not in the config: "+
				"add it again, or purge them", f.output)
			continue
		}
		if !l.deadLetters.claim(f) {
			continue
		}
		n, err := l.requeue(ctx, f.path, f.size, f.output)
		events += n
		if err == nil {
			err = l.append(ctx, Entry{AwaitDelivery: true, Safe: func(err error) { l.endReplay(f, err) }}, f.output)
		}
		if err != nil {
			l.deadLetters.unclaim(f)
			return events, fmt.Errorf("replaying dead letters: %w", err)
		}
	}
	return events, orphaned
}

func (l *Log) endReplay(f deadLetterFile, err error) {
	if err != nil {
		l.deadLetters.unclaim(f)
	} else if err := l.deadLetters.remove(f); err != nil {
		l.logger.Warn("cannot delete dead letters that were replayed", "file", f.path, "error", err)
	}
}

// requeue appends the events of a journal for one output.
func (l *Log) requeue(ctx context.Context, path string, size int64, output string) (events int, err error) {
	batch := event.NewBatch(nil)
	flush := func() error {
		full := batch
		batch = event.NewBatch(nil)
		n := full.Len()
		err := l.requeueBatch(ctx, full, output)
		if err == nil {
			events += n
		}
		return err
	}
	err = l.readFile(path, size, func(span event.Span, _ string) error {
		for e := range event.Events(span) {
			batch.Append(e)
		}
		if batch.Size() < 2*partSize {
			return nil
		}
		return flush()
	})
	if err == nil && batch.Len() > 0 {
		err = flush()
	}
	return events, err
}

// requeueBatch returns once a batch on the heap is queued. It is charged to no account, so there must
// be one at a time.
func (l *Log) requeueBatch(ctx context.Context, batch *event.Batch, output string) error {
	safe := make(chan error, 1)
	for {
		span := batch.Span() // the heap keeps its bytes when the batch is freed
		e := Entry{Batch: batch, Stamp: event.Stamp{Time: time.Now().UnixNano()}, Safe: func(err error) { safe <- err }}
		err := l.append(ctx, e, output)
		if err == nil {
			break
		}
		refused, ok := errors.AsType[*replayRefused](err)
		if !ok {
			return err
		}
		batch = event.NewBatch(nil)
		for e := range event.Events(spanFrom(span, uint64(refused.taken))) {
			batch.Append(e)
		}
		if err := l.awaitRoom(ctx, output); err != nil {
			return err
		}
	}
	select {
	case err := <-safe:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitRoom waits until an output's memory queue may take more.
func (l *Log) awaitRoom(ctx context.Context, output string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ctx.Err() == nil {
		q := l.queueLocked(output)
		if q == nil {
			return ErrClosed
		}
		if q.feeder.readyLocked() {
			return nil
		}
		wait := pause{on: q.feeder.refusal.Retry}
		changed := l.changed.wait()
		l.mu.Unlock()
		wait.sleep(ctx, changed)
		l.mu.Lock()
	}
	return ctx.Err()
}
