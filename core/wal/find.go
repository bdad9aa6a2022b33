package wal

import (
	"errors"
	"io"
	"slices"
	"sort"
)

// FindOffset returns the start of the entry that holds an offset. If none does, it returns that of
// the next one, or the end of the log.
func (l *Log) FindOffset(offset uint64) (Mark, error) {
	l.mu.Lock()
	from := l.end.Position
	if offset < l.end.Offset && len(l.segments) > 0 {
		after := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].start.Offset > offset })
		from = l.segments[max(0, after-1)].start.Position
	}
	l.mu.Unlock()
	return l.find(from, func(e *Entry) bool { return e.end().Offset > offset })
}

// FindTime returns the start of the first entry with events whose time, in Unix nanoseconds, is at
// or after the given one, or else the end of the log. Other writers' earlier entries may follow it.
func (l *Log) FindTime(time int64) (Mark, error) {
	l.mu.Lock()
	segments := slices.Clone(l.segments)
	end := l.end
	latest := l.latest
	l.mu.Unlock()
	if latest < time || len(segments) == 0 {
		return end, nil
	}
	// A header that cannot be read sends the search to an earlier segment, which is only slower.
	after := sort.Search(len(segments), func(i int) bool { return !l.allBefore(segments[i], time) })
	return l.find(segments[max(0, after-1)].start.Position, func(e *Entry) bool { return e.Stamp.Time >= time })
}

// allBefore reports whether all events ahead of the segment are known to be earlier than time.
func (l *Log) allBefore(s *segment, time int64) bool {
	file, err := l.fs.Open(s.path)
	if err != nil {
		return false
	}
	defer file.Close()
	latest, ok, _ := readSegmentHeader(file, s.path)
	return ok && latest < time
}

func (l *Log) find(at Position, match func(*Entry) bool) (Mark, error) {
	for {
		e, err := l.Read(at)
		switch {
		case errors.Is(err, io.EOF), err == nil && e.Count > 0 && match(&e):
			return e.start(), nil
		case err != nil:
			return Mark{}, err
		}
		at = e.Next
	}
}
