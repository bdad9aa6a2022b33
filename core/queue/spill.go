package queue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

const spillSuffix = ".spill"

// spill is the file that a memory queue is written to when it cannot drain in time. It is filled
// under a temporary name and renamed once synced, because it replaces the spill of the last run,
// whose undelivered events it includes.
//
// Spilling alone holds the log's mutex across the disk: nothing is delivered any more.
type spill struct {
	out    eventFile
	named  bool
	synced int64 // events
	owed   int64 // events that should be in it
	err    error
}

// Spill ends delivery, at the shutdown deadline. Memory queues are written to disk, as is all that
// is appended later, and a WAL may pass its size. So Append no longer blocks.
func (l *Log) Spill() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spillAll()
}

func (l *Log) spillAll() {
	if l.spilling || l.closed {
		return
	}
	l.spilling = true
	l.room.fire()
	if !l.durable() {
		for _, q := range l.queues {
			q.spillMemory()
		}
		l.syncSpills()
	}
	l.progress()
}

func (l *Log) spillPath(output string) string {
	return filepath.Join(l.spillDir, fileName(output)+spillSuffix)
}

func (q *Queue) spillMemory() {
	q.spill = new(spill)
	for _, r := range q.records {
		read, done := q.payloadOf(r, r.unsettled())
		_ = read(q.spillSpan) // the spill keeps its error
		done()
	}
	for i := range q.pieces {
		_ = q.spillSpan(q.pieces[i].span)
	}
	if old := q.restored; old != nil && old.unread {
		err := q.log.readFile(old.path, math.MaxInt64, func(span event.Span, _ string) error {
			return q.spillSpan(from(span, q.next))
		})
		q.spill.err = cmp.Or(q.spill.err, err)
		old.finish()
	}
	q.clear()
	if q.spill.owed == 0 && q.spill.err == nil {
		q.dropRestored()
	}
	q.restored = nil
}

// unsettled returns the members and the rejected events of a record in arrival order.
func (r *record) unsettled() members {
	runs := slices.Collect(r.members.runs())
	for _, rejected := range r.rejects {
		runs = slices.AppendSeq(runs, rejected.members.runs())
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	var w memberWriter
	for _, run := range runs {
		w.add(run)
	}
	return w.finish()
}

// spillOffer writes what the queue has not taken of an entry.
func (q *Queue) spillOffer(o *offer) {
	if o.output == "" || o.output == q.name {
		_ = q.selectionFor(o).each(from(o.span, q.next), q.spillSpan)
	}
	q.next = o.end
}

// spillSpan never fails, so that all that is lost is counted.
func (q *Queue) spillSpan(span event.Span) error {
	s, l := q.spill, q.log
	s.owed += int64(span.Count)
	if s.err != nil || span.Count == 0 {
		return nil
	}
	if s.out.file == nil {
		s.err = l.fs.MkdirAll(l.spillDir)
		if s.err != nil {
			return nil
		}
		file, err := l.fs.Create(l.spillPath(q.name) + ".tmp")
		s.err = err
		if err != nil {
			return nil
		}
		s.out.file = file
	}
	s.err = s.out.write(span, "", span.Time)
	return nil
}

// syncSpills makes the spills durable. If one fails, no awaited entry is confirmed any more.
func (l *Log) syncSpills() {
	for _, q := range l.queues {
		if q.spill != nil {
			q.syncSpill()
			l.unsaved = l.unsaved || q.spill.synced < q.spill.owed
		}
	}
}

func (q *Queue) syncSpill() {
	s, l, path := q.spill, q.log, q.log.spillPath(q.name)
	// What was written before a failure is worth keeping, unless it would replace a whole spill.
	if _, missing := l.fs.Stat(path); s.out.events == s.synced || s.err != nil && !s.named && missing == nil {
		return
	}
	err := s.out.file.Sync()
	if err == nil && !s.named {
		err = l.fs.Rename(path+".tmp", path)
		if err == nil {
			err = l.fs.SyncDir(l.spillDir)
		}
		s.named = err == nil
	}
	if err == nil {
		s.synced = s.out.events
	}
	s.out.events, s.err = s.synced, cmp.Or(s.err, err)
}

func (q *Queue) closeSpill() (Leftover, error) {
	s := q.spill
	if s == nil {
		return Leftover{}, nil
	}
	if s.out.file != nil {
		s.err = errors.Join(s.err, s.out.file.Close(), removeIfPresent(q.log.fs, q.log.spillPath(q.name)+".tmp"))
	}
	left := Leftover{Saved: s.synced, Lost: s.owed - s.synced}
	if s.err != nil {
		return left, fmt.Errorf("saving the queue of output %q: %w", q.name, s.err)
	}
	return left, nil
}
