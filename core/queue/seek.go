package queue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pipeline/pipeline/core/queue/internal/merge"
	"github.com/pipeline/pipeline/core/wal"
)

// Target is where to seek: the earliest entry, the end, a time if that is not zero, or an offset.
type Target struct {
	Earliest, Latest bool
	Time             time.Time
	Offset           uint64
}

// Seek moves the queue in the WAL, and returns the offset that it goes on from. It forgets every
// delivery in flight, so that their answers do nothing. The move is on disk before any new one.
func (q *Queue) Seek(to Target) (uint64, error) {
	l := q.log
	if !l.durable() {
		return 0, errors.New(`seek needs a WAL, and this pipeline has memory queues: set queue = "wal"`)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.seeking {
		l.sleepLocked(context.Background())
	}
	if q.closed {
		return 0, ErrClosed
	}
	q.seeking = true
	defer func() {
		q.seeking = false
		q.wake.fire()
		l.changed.fire()
	}()

	end := l.offered
	q.mu.Unlock()
	mark, err := l.find(to, end)
	q.mu.Lock()
	if q.closed {
		return 0, ErrClosed
	}
	if err != nil {
		return 0, err
	}
	from := checkpoint{Mark: mark, epoch: randomID()}
	if q.config.ByTime && !to.Time.IsZero() {
		from.byTime = true
		from.progress = merge.Since(mark.Position, end.Position, nanoseconds(to.Time))
	}
	q.clearLocked()
	q.inFlight.startRun()
	q.retries = retryState{}
	q.moveToLocked(from)
	q.advanceLocked()
	// The cursor keeps the log from here on, but the oldest segment may have gone before it did.
	offset := max(mark.Offset, l.wal.Status().First.Offset)

	q.mu.Unlock()
	err = l.wal.Flush()
	q.mu.Lock()
	if err != nil {
		return offset, fmt.Errorf("output %q has moved to offset %d, but a restart may undo that: %w", q.name, offset, err)
	}
	return offset, nil
}

// find returns the mark of a target in a log that ends at end. It is called without the mutex.
func (l *Log) find(to Target, end wal.Mark) (mark wal.Mark, err error) {
	first := l.wal.Status().First
	switch {
	case to.Earliest:
		mark = first
	case to.Latest:
		mark = end
	case !to.Time.IsZero():
		mark, err = l.wal.FindTime(nanoseconds(to.Time))
	case to.Offset < first.Offset || to.Offset > end.Offset:
		return mark, fmt.Errorf("offset %d is not in the WAL, which goes from %d to %d: seek to one of those, "+
			"and set wal.retain to keep delivered events", to.Offset, first.Offset, end.Offset)
	default:
		mark, err = l.wal.FindOffset(to.Offset)
		mark.Offset = max(mark.Offset, to.Offset)
	}
	if err != nil {
		return mark, fmt.Errorf("searching the WAL: %w", err)
	}
	if mark.Position >= end.Position {
		return end, nil
	}
	return mark, nil
}

// nanoseconds is UnixNano, stopping at the years that it cannot express.
func nanoseconds(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, 0)):
		return 0
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}
