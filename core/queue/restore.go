package queue

import (
	"errors"
	"io"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

// restored is the backlog of a memory queue: what the last run spilled. Its events keep their
// offsets, and the log numbers new ones after them. The file stays until all of them are committed.
type restored struct {
	queue    *Queue
	path     string
	found    summary
	resume   uint64 // where the queue goes on afterwards
	position int64
	unread   bool
	loading  bool // both Next and Append load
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

func (q *Queue) restore(found summary) {
	q.restored = &restored{queue: q, path: q.log.spillPath(q.name), found: found, resume: q.log.next, unread: true}
	q.backlog, q.next = q.restored, found.first
}

func (s *restored) load() pause {
	q := s.queue
	switch {
	case s.loading:
		return pause{on: q.log.changed.wait()}
	case !q.mayFeed():
		return pause{on: q.refusal.Retry}
	}
	s.loading = true
	defer func() {
		s.loading = false
		q.log.changed.fire()
	}()
	turn := q.turn
	q.mu.Unlock()
	o, next, err := s.read()
	q.mu.Lock()
	switch {
	case q.turn != turn:
	case errors.Is(err, io.EOF):
		s.finish()
		q.advance()
	case err != nil:
		q.log.logger.Warn("cannot read the queue that was saved at the last shutdown", "output", q.name, "error", err)
		q.noteFeed(&accounting.Refusal{Reason: accounting.WriterBacklog, Detail: err.Error(), Retry: after(diskRetry)})
	default:
		q.noteFeed(q.feed(o))
		if q.refusal == nil {
			s.position = next
		}
	}
	return pause{none: true}
}

func (s *restored) read() (o *offer, next int64, err error) {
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
		l.countDropped(droppedCorrupt, int64(f.Count))
		l.mu.Unlock()
	}
	return &offer{span: span, end: f.End, output: s.queue.name, sparse: true}, f.Next, err
}

func (s *restored) finish() {
	s.unread, s.queue.backlog, s.queue.next = false, nil, s.resume
}

func (*restored) close() {}

// dropRestored deletes the spill of the last run.
func (q *Queue) dropRestored() {
	if q.restored == nil {
		return
	}
	if err := removeIfPresent(q.log.fs, q.restored.path); err != nil {
		q.log.logger.Warn("cannot delete a saved queue that has been delivered, so the next start repeats it", "error", err)
	}
	q.restored = nil
}
