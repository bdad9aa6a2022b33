package wal

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// saveDelay bounds what a crash makes outputs repeat, and how much recovery has to read.
const saveDelay = 500 * time.Millisecond

// markDirtyLocked notes that the state needs saving.
func (l *Log) markDirtyLocked() {
	// A log that never had an entry has nothing worth a file.
	if !l.dirty && l.written.Position > 0 {
		l.dirty = true
		l.scheduleLocked(saveDelay)
	}
}

// scheduleLocked has maintain run within a delay.
func (l *Log) scheduleLocked(delay time.Duration) {
	due := time.Now().Add(delay)
	switch {
	case l.closed, l.readOnly, !l.due.IsZero() && l.due.Before(due):
		return
	case l.timer == nil:
		l.timer = time.AfterFunc(delay, l.maintain)
	default:
		l.timer.Reset(delay)
	}
	l.due = due
}

// scheduleDeletionLocked starts the deletion of the oldest segment if nothing holds it back.
func (l *Log) scheduleDeletionLocked() {
	if (l.retain == 0 || l.shortage != nil) && l.oldestPassedLocked() {
		l.scheduleLocked(0)
	}
}

// oldestPassedLocked reports whether the oldest segment is sealed and behind every cursor. A log with no
// cursor keeps everything for the first that comes.
func (l *Log) oldestPassedLocked() bool {
	if l.claimed != nil || len(l.cursors) == 0 || len(l.segments) == 0 || len(l.segments) == 1 && l.active != nil {
		return false
	}
	end := l.endOfLocked(0).Position
	for _, c := range l.cursors {
		if c.Position < end {
			return false
		}
	}
	return true
}

// maintain is the log's background work: deleting segments and saving the state.
func (l *Log) maintain() {
	l.mu.Lock()
	l.due = time.Time{}
	l.mu.Unlock()
	// One at a time, so that an append that needs a new segment gets its turn.
	for l.deleteOldest(false) {
	}
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	if l.isClosing() {
		return
	}
	if err := l.saveLocked(1); err != nil {
		l.logger.Warn("the WAL's cursors cannot be saved; a restart would deliver events again", "error", err)
	}
}

// reclaim deletes a delivered segment before its retention has passed, to make room for an append. It
// reports whether there was one.
func (l *Log) reclaim() bool { return l.deleteOldest(true) }

// deleteOldest deletes the oldest segment if it may, and reports whether that freed any entries.
func (l *Log) deleteOldest(needSpace bool) bool {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	l.mu.Lock()
	if l.closed || !l.oldestPassedLocked() || l.firstLocked() == l.end || !needSpace && l.shortage == nil && !l.oldestExpiredLocked() {
		l.mu.Unlock()
		return false
	}
	s := l.segments[0]
	end := l.endOfLocked(0)
	l.segments = slices.Delete(l.segments, 0, 1)
	last := len(l.segments) == 0
	l.mu.Unlock()

	err := l.saveForDeletionLocked(last)
	if err == nil {
		err = l.removeFile(s)
	}
	if err != nil {
		l.logger.Warn("a WAL segment whose events are all delivered cannot be deleted; trying again", "segment", s.path, "error", err)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.segments = slices.Insert(l.segments, 0, s)
		l.scheduleLocked(retryDelay)
		return false
	}
	// If a later removal outlived this one in a power cut, the hole would look like corruption.
	_ = l.fs.SyncDir(l.dir)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.damage = slices.DeleteFunc(l.damage, func(d damage) bool { return d.to.Position <= end.Position })
	l.shortage = l.shortage.lift()
	l.dropExpiredLocked()
	return true
}

// oldestExpiredLocked reports whether retention has passed for the oldest segment, and otherwise comes
// back when it has.
func (l *Log) oldestExpiredLocked() bool {
	left := l.retain - time.Since(l.segments[0].modified)
	if l.retain > 0 && left > 0 {
		l.scheduleLocked(left)
		return false
	}
	return true
}

// saveForDeletionLocked saves what must outlive a segment, which may be the last one left. The
// caller holds filesMu.
func (l *Log) saveForDeletionLocked(last bool) error {
	if !last {
		// Without it a crash forgets some sequences and commits, and so repeats events. That is
		// better than a full disk that cannot drain, so a failure does not stop the deletion.
		_ = l.saveLocked(1)
		return nil
	}
	// With no segment left, only the state says where the log ends. An old one would have offsets
	// used twice under one identity, so it is either brought up to date or given up.
	err := l.saveLocked(bothCopies)
	if vfs.IsFull(err) {
		return l.store.remove()
	}
	return err
}

func (l *Log) removeFile(s *segment) error {
	if err := l.fs.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.files.evict(s)
	return nil
}
