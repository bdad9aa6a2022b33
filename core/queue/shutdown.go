package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A stop goes through Hurry, Drained, Spill and Close. Any step but the last may be left out.

// Hurry stops all lingering, because the daemon is shutting down.
func (l *Log) Hurry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopping = true
	l.changed.fire()
	for _, q := range l.queues {
		q.wake.fire()
	}
}

// Drained waits until every queue has committed all that was appended. After [Log.Hurry] it does not
// wait for a queue that cannot go on without a change of config or more input.
func (l *Log) Drained(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	busy := func(q *Queue) bool { return q.committedLocked() < l.next && (!l.stopping || !q.stuckLocked()) }
	return l.waitUntilLocked(ctx, func() bool {
		return !l.acks.running && l.unsynced == 0 && !slices.ContainsFunc(l.queues, busy)
	})
}

// stuckLocked reports whether the queue has settled all that it can.
func (q *Queue) stuckLocked() bool {
	if !q.emptyLocked() {
		return false
	}
	wait := blockedLocked(q.order)
	return q.stoppedLocked() != nil || wait != nil && wait.After == 0 && !hasFired(wait.Grown)
}

// Leftover counts the events that were undelivered at the close, once for each output. Those that
// were not yet filtered count once.
type Leftover struct {
	// Saved events are on disk for the next start. Lost ones are not.
	Saved, Lost int64
}

func (l *Leftover) add(more Leftover) {
	l.Saved += more.Saved
	l.Lost += more.Lost
}

// Close saves what is undelivered and frees all memory, but for deliveries not yet written.
func (l *Log) Close() (left Leftover, err error) {
	left, err = l.unfiltered.close()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return left, err
	}
	l.spillLocked()
	l.syncSpillsLocked()
	// A WAL keeps the events whose dead letters cannot be written, so those are not waited for.
	writesDeadLetters := func(q *Queue) bool { return q.deadLetters.running && (!l.durable() || q.deadLetters.err == nil) }
	for l.acks.running || slices.ContainsFunc(l.queues, writesDeadLetters) {
		l.sleepLocked(context.Background())
	}
	l.closed = true
	l.changed.fire()
	closeQueuesLocked := l.closeMemoryQueuesLocked
	if l.durable() {
		closeQueuesLocked = l.closeWALLocked
	}
	queued, queuesErr := closeQueuesLocked()
	left.add(queued)
	return left, errors.Join(queuesErr, err)
}

// closeMemoryQueuesLocked drops the mutex.
func (l *Log) closeMemoryQueuesLocked() (left Leftover, err error) {
	for _, q := range l.queues {
		spilled, spillErr := q.spill.close()
		left.add(spilled)
		if spillErr != nil {
			err = errors.Join(err, fmt.Errorf("saving the queue of output %q: %w", q.name, spillErr))
		}
		q.closeLocked()
	}
	unacknowledged := l.acks.takeAllLocked()
	l.mu.Unlock()
	defer l.mu.Lock()
	l.acks.call(unacknowledged, ErrClosed)
	return left, errors.Join(err, l.stamps.close())
}

// closeWALLocked drops the mutex.
func (l *Log) closeWALLocked() (left Leftover, err error) {
	for _, q := range l.queues {
		left.Saved += q.undeliveredLocked()
		q.closeLocked()
	}
	counted := l.next
	l.mu.Unlock()
	err = l.wal.Close() // which syncs the last entries
	l.mu.Lock()
	left.Saved += int64(l.next-counted) * int64(len(l.queues))
	for slices.ContainsFunc(l.queues, func(q *Queue) bool { return q.deadLetters.running }) {
		l.sleepLocked(context.Background())
	}
	return left, err
}
