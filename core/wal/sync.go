package wal

import (
	"io/fs"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// waiter is an entry, or a barrier, whose callback has yet to run.
type waiter struct {
	entry   Entry
	payload []byte
	done    func(Entry, error)
	barrier bool
	err     error
}

// Barrier calls done after the callbacks of all earlier appends, in the same way as those.
func (l *Log) Barrier(done func(error)) {
	w := waiter{barrier: true, done: func(_ Entry, err error) { done(err) }}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) > 0 {
		l.pending = append(l.pending, w)
		return
	}
	if l.closed {
		w.err = fs.ErrClosed
	}
	l.scheduleCallbacksLocked(w)
}

// syncPending is the group commit. It runs from when pending gets an entry until it has none.
func (l *Log) syncPending() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) > 0 {
		covered := len(l.pending)
		file := l.active.file
		l.mu.Unlock()
		err := l.sync(file)
		l.mu.Lock()
		if err != nil {
			l.failure = diskRefusal(err)
			l.progress.Broadcast() // an append may be waiting for this sync, with the lock that repair needs
			go l.repair(err)
			return
		}
		l.markSyncedLocked(covered)
	}
}

func (l *Log) sync(file vfs.File) error {
	start := time.Now()
	err := file.Sync()
	if err == nil && l.onSync != nil {
		l.onSync(time.Since(start))
	}
	return err
}

// markSyncedLocked makes the first n pending entries part of the log.
func (l *Log) markSyncedLocked(n int) {
	for n < len(l.pending) && l.pending[n].barrier {
		n++
	}
	for i := range l.pending[:n] {
		if w := &l.pending[i]; !w.barrier {
			l.record(&w.entry)
			delete(l.expired, w.entry.Stamp.Writer)
		}
	}
	l.scheduleCallbacksLocked(l.pending[:n]...)
	l.pending = trimmed(slices.Delete(l.pending, 0, n))
	l.markDirtyLocked()
	l.wakeReadersLocked()
	l.progress.Broadcast()
}

// trimmed lets go of the array that a burst has left behind.
func trimmed(waiters []waiter) []waiter {
	if len(waiters) == 0 && cap(waiters) > 16 {
		return nil
	}
	return waiters
}

// scheduleCallbacksLocked has the waiters called back on a goroutine apart, so that the next sync
// need not wait for them.
func (l *Log) scheduleCallbacksLocked(waiters ...waiter) {
	l.settled = append(l.settled, waiters...)
	if !l.notifying {
		l.notifying = true
		go l.runCallbacks()
	}
}

func (l *Log) runCallbacks() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.settled) > 0 {
		waiters := l.settled
		l.settled = nil
		l.mu.Unlock()
		for i := range waiters {
			if w := &waiters[i]; w.done != nil {
				w.done(w.entry, w.err)
			}
		}
		l.mu.Lock()
	}
	l.notifying = false
	l.progress.Broadcast()
}

// repair follows a failed sync. The kernel may have dropped the pages, and would report a second
// sync of them as a success, so the pending entries go to a fresh segment from the callers' buffers.
func (l *Log) repair(cause error) {
	l.logger.Error("a WAL sync failed; refusing input while its entries are written to a fresh segment", "error", cause)
	for closing := false; ; {
		err := l.rewrite()
		if err == nil {
			return
		}
		if vfs.IsFull(err) && l.reclaim() {
			continue
		}
		if closing {
			l.failPending()
			return
		}
		l.logger.Warn("a fresh WAL segment failed too; trying again", "error", err)
		select {
		case <-l.closing:
			closing = true
		case <-time.After(retryDelay):
		}
	}
}

func (l *Log) rewrite() error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.sealLocked()
	if err := l.startSegmentLocked(); err != nil {
		return err
	}
	l.mu.Lock()
	pending := slices.Clone(l.pending)
	synced := l.end
	l.mu.Unlock()
	for _, w := range pending {
		if w.barrier {
			continue
		}
		if err := l.writeLocked(frame{w.entry, synced}, w.payload); err != nil {
			return err
		}
	}
	if err := l.sync(l.active.file); err != nil {
		return err
	}
	l.logger.Info("the WAL works again, and nothing was lost", "segment", l.active.path)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = l.failure.lift()
	l.markSyncedLocked(len(pending))
	return nil
}

// failPending fails the pending entries, because the log is closing.
func (l *Log) failPending() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.pending {
		l.pending[i].err = &l.failure.Refusal
	}
	l.scheduleCallbacksLocked(l.pending...)
	l.pending = nil
	l.written = l.end
	l.progress.Broadcast()
}
