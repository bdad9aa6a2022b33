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
	for _, f := range l.letters.list(output, false) {
		err := l.readFile(f.path, f.size, func(span event.Span, reason string) error {
			for e := range event.Events(span) {
				if err := visit(DeadLetter{f.output, reason, time.Unix(0, span.Time).UTC(), e.Offset(), e}); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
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
	for _, f := range l.letters.list(output, true) {
		if !l.letters.claim(f) {
			continue
		}
		if err := l.letters.remove(f); err != nil {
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
	for _, f := range l.letters.list(output, true) {
		l.mu.Lock()
		subscribed := l.queueOf(f.output) != nil
		l.mu.Unlock()
		if !subscribed {
			orphaned = fmt.Errorf("the dead letters of output %q were left, because it is not in the config: "+
				"add it again, or purge them", f.output)
			continue
		}
		if !l.letters.claim(f) {
			continue
		}
		n, err := l.requeue(ctx, f.path, f.size, f.output)
		events += n
		if err == nil {
			err = l.append(ctx, Entry{AwaitDelivery: true, Safe: func(err error) { l.endReplay(f, err) }}, f.output)
		}
		if err != nil {
			l.letters.restore(f)
			return events, fmt.Errorf("replaying dead letters: %w", err)
		}
	}
	return events, orphaned
}

func (l *Log) endReplay(f letterFile, err error) {
	if err != nil {
		l.letters.restore(f)
	} else if err := l.letters.remove(f); err != nil {
		l.logger.Warn("cannot delete dead letters that were replayed", "file", f.path, "error", err)
	}
}

// requeue appends the events of a journal for one output.
func (l *Log) requeue(ctx context.Context, path string, size int64, output string) (events int, err error) {
	batch := event.NewBatch(nil)
	flush := func() error {
		e, n, safe := Entry{Batch: batch}, batch.Len(), make(chan error, 1)
		batch = event.NewBatch(nil)
		e.Stamp.Time, e.Safe = time.Now().UnixNano(), func(err error) { safe <- err }
		if err := l.append(ctx, e, output); err != nil {
			return err
		}
		select { // one batch at a time, since it is charged to no account
		case err := <-safe:
			events += n
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err = l.readFile(path, size, func(span event.Span, _ string) error {
		for e := range event.Events(span) {
			batch.Append(e)
		}
		if batch.Size() < 2*stageSize {
			return nil
		}
		return flush()
	})
	if err == nil && batch.Len() > 0 {
		err = flush()
	}
	return events, err
}
