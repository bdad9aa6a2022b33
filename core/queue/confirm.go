package queue

import (
	"context"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// maxAwaited bounds the entries that wait for delivery. They hold no payload, and those that an
// output skips hold no queue memory either, so nothing else would.
const maxAwaited = 16 << 10

// awaited is an entry whose sender is acknowledged once every queue has committed end.
type awaited struct {
	end   uint64
	stamp event.Stamp
	safe  func(error)
}

// confirmWhenSafe acknowledges an entry that is in every memory queue, now or when it is delivered.
func (l *Log) confirmWhenSafe(ctx context.Context, e Entry) error {
	if !e.AwaitDelivery {
		l.confirm([]awaited{{stamp: e.Stamp, safe: e.Safe}}, nil)
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.waitUntil(ctx, func() bool { return len(l.awaited) < maxAwaited || l.spilling }); err != nil {
		return err
	}
	l.awaited = append(l.awaited, awaited{l.next, e.Stamp, e.Safe})
	if l.spilling {
		l.syncSpills()
	}
	l.progress()
	return nil
}

// confirm acknowledges entries, or fails them with err. It is called without the mutex.
func (l *Log) confirm(entries []awaited, err error) {
	if err == nil {
		l.writers.record(entries)
	}
	for _, e := range entries {
		if e.safe != nil {
			e.safe(err)
		}
	}
}

// progress wakes whoever waits for a queue to commit.
func (l *Log) progress() {
	l.changed.fire()
	if !l.confirming && l.delivered() > 0 {
		l.confirming = true
		go l.confirmDelivered()
	}
}

// delivered counts the awaited entries that every queue has committed.
func (l *Log) delivered() int {
	if len(l.awaited) == 0 || l.closed || l.unsaved {
		return 0
	}
	committed := l.next
	for _, q := range l.queues {
		committed = min(committed, q.committed())
	}
	if n := slices.IndexFunc(l.awaited, func(e awaited) bool { return e.end > committed }); n >= 0 {
		return n
	}
	return len(l.awaited)
}

func (l *Log) confirmDelivered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := l.delivered(); n > 0; n = l.delivered() {
		entries := l.awaited[:n]
		l.awaited = l.awaited[n:]
		if len(l.awaited) == 0 {
			l.awaited = nil
		}
		l.mu.Unlock()
		l.confirm(entries, nil)
		clear(entries)
		l.mu.Lock()
	}
	l.confirming = false
	l.changed.fire()
}

// waitUntil waits for a condition on the log's state. It is called with the mutex.
func (l *Log) waitUntil(ctx context.Context, done func() bool) error {
	for {
		switch {
		case l.closed:
			return ErrClosed
		case done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		l.sleep(ctx)
	}
}

// sleep drops the mutex until something has changed.
func (l *Log) sleep(ctx context.Context) {
	changed := l.changed.wait()
	l.mu.Unlock()
	pause{}.sleep(ctx, changed)
	l.mu.Lock()
}
