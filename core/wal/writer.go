package wal

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// Writer is what the synced entries say of one writer. It outlives their deletion.
type Writer struct {
	// Last is the stamp of its last entry, frontiers and partial ones aside. If there is none it holds only the name.
	Last event.Stamp
	// Frontier is the last frontier that it declared, or zero.
	Frontier event.Stamp
	// SafeTime is the latest time of a frontier whose sequence the log has reached. Every entry at
	// or before that time lies before End.
	SafeTime int64
	// End is the position after its last entry with events.
	End Position
}

// Writers returns every writer that the log has had and not forgotten, sorted by name.
func (l *Log) Writers() []Writer {
	writers, _ := l.AppendWriters(nil)
	return writers
}

// AppendWriters appends [Log.Writers] to dst, and returns the end of the log that they describe.
func (l *Log) AppendWriters(dst []Writer) ([]Writer, Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append(dst, l.writers...), l.end.Position
}

// ForgetWriter drops a writer once none of its entries is left, since a merge finds entries by their
// writer. It is called off if the writer appends again first, and by Close.
func (l *Log) ForgetWriter(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.findWriter(name); !known || name == "" {
		return
	}
	if l.expired == nil {
		l.expired = map[string]bool{}
	}
	l.expired[name] = true
	l.dropExpiredLocked()
}

func (l *Log) dropExpiredLocked() {
	if len(l.expired) == 0 {
		return
	}
	first := l.firstLocked().Position
	l.writers = slices.DeleteFunc(l.writers, func(w Writer) bool {
		gone := w.End <= first && l.expired[w.Last.Writer]
		if gone {
			delete(l.expired, w.Last.Writer)
			l.markDirtyLocked()
		}
		return gone
	})
}

func (s *state) findWriter(name string) (int, bool) {
	return slices.BinarySearchFunc(s.writers, name, func(w Writer, name string) int {
		return strings.Compare(w.Last.Writer, name)
	})
}

// record moves the end of the log past an entry.
func (s *state) record(e *Entry) {
	s.end = e.end()
	i, known := s.findWriter(e.Stamp.Writer)
	if !known {
		s.writers = slices.Insert(s.writers, i, Writer{Last: event.Stamp{Writer: e.Stamp.Writer}})
	}
	w := &s.writers[i]
	if e.Stamp.Frontier {
		w.Frontier = e.Stamp
	} else if !e.Partial {
		w.Last = e.Stamp
	}
	if e.Count > 0 {
		w.End = e.Next
		s.latest = max(s.latest, e.Stamp.Time)
	}
	if f := &w.Frontier; f.Frontier && (f.Sequence == 0 || f.Epoch == w.Last.Epoch && f.Sequence <= w.Last.Sequence) {
		w.SafeTime = max(w.SafeTime, f.Time)
	}
}
