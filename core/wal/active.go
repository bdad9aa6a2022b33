package wal

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"time"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// A segment aims at a sixteenth of max_size, within these bounds. Space is allocated in steps that
// double, so that a quiet pipeline takes little.
const (
	minSegment    = 1 << 10
	maxSegment    = 32 << 20
	minAllocation = 64 << 10
	maxAllocation = 4 << 20
)

// activeSegment is the segment that takes frames. Everything in this file needs appendMu.
type activeSegment struct {
	*segment
	file      vfs.File
	allocated int64
}

// preallocate makes the file at least need bytes long, and up to spare longer, so that most syncs
// have no new size to record.
func (a *activeSegment) preallocate(need, target, spare int64) {
	if need <= a.allocated {
		return
	}
	size := need + max(0, min(max(need, minAllocation), maxAllocation, target-need, spare))
	_ = a.file.Allocate(a.allocated, size-a.allocated) // if there is no room, the write says so
	a.allocated = size
}

func random64() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it cannot fail
	return le.Uint64(b[:])
}

// startSegmentLocked begins a segment at the synced end. There is no active one.
func (l *Log) startSegmentLocked() error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	if err := l.createStateLocked(); err != nil {
		return err
	}
	if err := l.removeEmptySegmentLocked(); err != nil {
		return err
	}
	l.mu.Lock()
	s := newSegment(l.dir, l.end, uint32(random64()))
	latest := l.latest
	l.mu.Unlock()
	file, err := l.fs.Create(s.path)
	if errors.Is(err, fs.ErrNotExist) && l.fs.MkdirAll(l.dir) == nil {
		file, err = l.fs.Create(s.path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(encodeSegmentHeader(latest), 0)
	if err == nil {
		err = l.fs.SyncDir(l.dir)
	}
	if err != nil {
		_ = file.Close() // the first error is the one to tell
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, s) // even if it failed, so that the next attempt removes it
	if err == nil {
		l.active = &activeSegment{segment: s, file: file, allocated: segmentHeader}
	}
	return err
}

// removeEmptySegmentLocked removes the last segment if nothing in it was synced, since its successor would
// start at the same position. The directory sync for that successor covers the removal.
func (l *Log) removeEmptySegmentLocked() error {
	l.mu.Lock()
	last := len(l.segments) - 1
	if last < 0 || l.segments[last].start != l.end {
		l.mu.Unlock()
		return nil
	}
	s := l.segments[last]
	l.mu.Unlock()
	if err := l.removeFile(s); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = l.segments[:last]
	return nil
}

// syncAndSealLocked waits for all that was written to be synced, and then seals the active segment.
func (l *Log) syncAndSealLocked() error {
	l.mu.Lock()
	for len(l.pending) > 0 && l.failure == nil {
		l.progress.Wait()
	}
	failure := l.failure
	l.mu.Unlock()
	if failure != nil {
		return &failure.Refusal
	}
	l.sealLocked()
	return nil
}

// sealLocked ends the active segment, if any, at the synced end. No sync is running.
func (l *Log) sealLocked() {
	a := l.active
	if a == nil {
		return
	}
	// Neither can lose anything: what lies before the end is synced, and what lies after is ignored.
	_ = a.file.Truncate(a.byteAt(l.Status().End.Position))
	_ = a.file.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active = nil
	a.modified = time.Now()
	if l.oldestPassedLocked() {
		l.scheduleLocked(0)
	}
}
