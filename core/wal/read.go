package wal

import (
	"errors"
	"io"
	"io/fs"
	"slices"
)

var (
	// ErrCorrupt means that a payload is damaged. The loss has been reported and counted, and
	// [Log.Read] skips the entry from now on.
	ErrCorrupt = errors.New("the WAL entry is corrupt")
	// ErrDeleted means that an entry's segment has been deleted.
	ErrDeleted = errors.New("the WAL entry has been deleted")
)

// Read returns the first entry at or after a position, without its payload. It skips what is deleted
// or corrupt. At the end of the log it returns [io.EOF], and an entry whose Position, Next and Offset
// say where that is. After any other error the same read may succeed later.
func (l *Log) Read(at Position) (Entry, error) {
	for {
		l.mu.Lock()
		at = l.skipDamageLocked(Mark{Position: max(at, l.firstLocked().Position)}).Position
		if end := l.end; at >= end.Position {
			l.mu.Unlock()
			return Entry{Position: end.Position, Next: end.Position, Offset: end.Offset}, io.EOF
		}
		x := l.extentAtLocked(at)
		l.mu.Unlock()

		f, ok, err := l.frameAt(x, at)
		if ok {
			return f.Entry, nil
		}
		if err == nil {
			at, err = l.locateDamage(x, at)
		}
		if err != nil && !errors.Is(err, ErrDeleted) {
			return Entry{}, err
		}
	}
}

// Payload returns a reader of the payload of an entry that this log returned. It reads straight into
// the caller's buffer and holds nothing in between. The bytes can be trusted only once all are read:
// if they are damaged, the last read returns none and [ErrCorrupt]. After [ErrDeleted] the entry is
// gone too. After any other error the same read may succeed later.
func (l *Log) Payload(e Entry) io.Reader { return &payloadReader{log: l, entry: e, left: e.Size} }

type payloadReader struct {
	log      *Log
	entry    Entry
	left     int
	checksum uint32
}

func (r *payloadReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	l := r.log
	e := &r.entry
	l.mu.Lock()
	if e.Position < l.firstLocked().Position || e.Position >= l.end.Position {
		l.mu.Unlock()
		return 0, ErrDeleted
	}
	x := l.extentAtLocked(e.Position)
	l.mu.Unlock()

	p = p[:min(len(p), r.left)]
	n, err := l.readAt(x.segment, p, e.Next-Position(r.left))
	if err != nil {
		return 0, err
	}
	sum := checksum(r.checksum, p)
	if n < len(p) || n == r.left && sum != e.checksum {
		l.quarantine(x.segment, damage{e.start(), e.end()})
		return 0, ErrCorrupt
	}
	r.left = r.left - n
	r.checksum = sum
	return n, nil
}

// readAt reads from a segment. A short count without an error means that the file ends there.
func (l *Log) readAt(s *segment, p []byte, at Position) (int, error) {
	file, err := l.files.acquire(s)
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.readOnly && errors.Is(err, fs.ErrNotExist) { // a running daemon has deleted it, and all before it
			l.segments = l.segments[slices.Index(l.segments, s)+1:]
		}
		if !slices.Contains(l.segments, s) {
			return 0, ErrDeleted
		}
		return 0, err
	}
	defer l.files.release(file)
	n, err := file.ReadAt(p, s.byteAt(at))
	l.readBytes.Add(int64(n))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}
