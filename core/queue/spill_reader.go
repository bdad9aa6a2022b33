package queue

import (
	"errors"
	"fmt"
	"io"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

// spillReader is the backlog of a memory queue: what the last run spilled. Its events keep their
// offsets, and the log numbers new ones after them. The file stays until all of them are committed.
type spillReader struct {
	queue *Queue
	path  string
	found summary

	resume   uint64 // the offset at which the queue goes on afterwards
	position int64  // of the next frame
	finished bool
	loading  bool // Next and Append both load, and must take turns
}

// findSpills notes the queues that the last run spilled.
func (l *Log) findSpills() error {
	return listNamed(l.fs, l.spillDir, spillSuffix, func(path, output string) error {
		found, err := summarize(l.fs, path, l.logger)
		if l.spills == nil {
			l.spills = map[string]summary{}
		}
		l.spills[output] = found
		if !l.durable() {
			l.next = max(l.next, found.end)
		}
		return err
	})
}

// hasMore reports whether there is a spill, and some of it is still to be fed.
func (s *spillReader) hasMore() bool { return s != nil && !s.finished }

func (s *spillReader) loadLocked() pause {
	q := s.queue
	f := &q.feeder
	switch {
	case s.loading:
		return pause{on: q.log.changed.wait()}
	case !f.readyLocked():
		return pause{on: f.refusal.Retry}
	}
	s.loading = true
	defer func() {
		s.loading = false
		q.log.changed.fire()
	}()
	generation := q.generation
	q.mu.Unlock()
	o, next, err := s.read()
	q.mu.Lock()
	f.readError = nil
	switch {
	case q.generation != generation:
	case errors.Is(err, io.EOF):
		s.finishLocked()
		q.advanceLocked()
	case err != nil:
		q.log.logger.Warn("cannot read the queue that was saved at the last shutdown", "output", q.name, "error", err)
		f.readError = fmt.Errorf("reading the queue that was saved at the last shutdown: %w", err)
		f.setRefusalLocked(&accounting.Refusal{Reason: accounting.WriterBacklog, Detail: err.Error(), Retry: after(diskRetry)})
	default:
		f.setRefusalLocked(f.feedLocked(o))
		if f.refusal == nil {
			s.position = next
		}
	}
	return pause{none: true}
}

// read returns the next frame's events, and the position of the frame after it.
func (s *spillReader) read() (o *offer, next int64, err error) {
	l := s.queue.log
	r, err := journal.Open(l.fs, s.path)
	if err != nil {
		return nil, 0, err
	}
	defer r.Close()
	f, err := r.Find(s.position)
	if err != nil {
		return nil, 0, err
	}
	span, _, err := readEvents(r, f, s.path, l.logger)
	if err == nil && span.Count == 0 {
		l.mu.Lock()
		l.countDroppedLocked(droppedCorrupt, int64(f.Count))
		l.mu.Unlock()
	}
	return &offer{span: span, end: f.End, output: s.queue.name, sparse: true}, f.Next, err
}

func (s *spillReader) finishLocked() {
	s.finished = true
	s.queue.feeder.next = s.resume
}

// remove deletes the file.
func (s *spillReader) remove() {
	l := s.queue.log
	if err := removeIfPresent(l.fs, s.path); err != nil {
		l.logger.Warn("cannot delete a saved queue that has been delivered, so the next start repeats it", "error", err)
	}
}
