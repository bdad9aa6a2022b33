package queue

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

const spillSuffix = ".spill"

// Spill ends delivery, at the shutdown deadline. Memory queues are written to disk, as is all that
// is appended later, and a WAL may pass its size. So Append no longer blocks.
func (l *Log) Spill() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spillLocked()
}

// spillLocked holds the mutex across the disk, which is harmless because nothing is delivered any more.
func (l *Log) spillLocked() {
	if l.spilling || l.closed {
		return
	}
	l.spilling = true
	l.walRoom.fire()
	if !l.durable() {
		for _, q := range l.queues {
			q.spillLocked()
		}
		l.syncSpillsLocked()
	}
	l.notifyLocked()
}

func (l *Log) syncSpillsLocked() {
	for _, q := range l.queues {
		if q.spill != nil {
			q.spill.sync()
		}
	}
}

func (l *Log) spillPath(output string) string {
	return filepath.Join(l.spillDir, fileName(output)+spillSuffix)
}

// spillLocked moves all that a memory queue is owed to a spill, in delivery order.
func (q *Queue) spillLocked() {
	s := &spill{fs: q.log.fs, path: q.log.spillPath(q.name)}
	q.spill = s
	for _, f := range q.inFlight.deliveries {
		_ = visitOffsets(f.payload, f.unsettled(), s.write) // the spill keeps its error
	}
	for i := range q.waiting.chunks {
		_ = s.write(q.waiting.chunks[i].span)
	}
	if q.restored.hasMore() {
		err := q.log.readFile(q.restored.path, math.MaxInt64, func(span event.Span, _ string) error {
			return s.write(spanFrom(span, q.feeder.next))
		})
		s.err = cmp.Or(s.err, err)
		q.restored.finishLocked()
	}
	q.clearLocked()
	if q.restored != nil && s.owed == 0 && s.err == nil {
		q.restored.remove()
	}
	q.restored = nil
}

// spill is the file that a memory queue is written to when it cannot drain in time. It is filled
// under a temporary name and renamed once synced, because it replaces the spill of the last run,
// whose undelivered events it includes.
type spill struct {
	fs   vfs.FS
	path string

	out     eventFile
	renamed bool
	owed    int64 // events that should be in it
	synced  int64 // events that are
	failed  bool  // a sync has left some that are owed unsaved
	err     error
}

func (s *spill) temporary() string { return s.path + ".tmp" }

// write never fails, so that its callers go on and all that is lost is counted.
func (s *spill) write(span event.Span) error {
	s.owed += int64(span.Count)
	if span.Count == 0 {
		return nil
	}
	if s.err == nil && s.out.file == nil {
		s.err = s.create()
	}
	if s.err == nil {
		s.err = s.out.write(span, "", span.Time)
	}
	return nil
}

func (s *spill) create() error {
	if err := s.fs.MkdirAll(filepath.Dir(s.path)); err != nil {
		return err
	}
	file, err := s.fs.Create(s.temporary())
	if err == nil {
		s.out.file = file
	}
	return err
}

func (s *spill) sync() {
	if s.out.events > s.synced && s.worthKeeping() {
		err := s.publish()
		if err == nil {
			s.synced = s.out.events
		}
		s.out.events = s.synced // a second sync of what failed would only seem to succeed
		s.err = cmp.Or(s.err, err)
	}
	s.failed = s.failed || s.synced < s.owed
}

// worthKeeping is false if the file is incomplete, and would replace the whole spill of the last run.
func (s *spill) worthKeeping() bool {
	if s.err == nil || s.renamed {
		return true
	}
	_, err := s.fs.Stat(s.path)
	return err != nil
}

// publish makes the file's bytes and its final name durable.
func (s *spill) publish() error {
	if err := s.out.file.Sync(); err != nil || s.renamed {
		return err
	}
	if err := s.fs.Rename(s.temporary(), s.path); err != nil {
		return err
	}
	err := s.fs.SyncDir(filepath.Dir(s.path))
	s.renamed = err == nil
	return err
}

func (s *spill) close() (Leftover, error) {
	if s.out.file != nil {
		s.err = errors.Join(s.err, s.out.file.Close(), removeIfPresent(s.fs, s.temporary()))
	}
	return Leftover{Saved: s.synced, Lost: s.owed - s.synced}, s.err
}
