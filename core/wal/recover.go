package wal

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"
)

// recover finds the end of the log. It runs before the log is shared.
func (l *Log) recover() error {
	saved, bad, err := l.store.load()
	if err != nil {
		return err
	}
	lastSize, err := l.listSegments()
	if err != nil {
		return err
	}
	l.state = saved
	switch {
	case l.store.generation == 0:
		l.id = random64() | 1
		l.cursors = map[string]Cursor{}
		if len(l.segments) > 0 {
			l.logger.Warn("the WAL's cursors are missing or damaged; every output starts again from the earliest entry", "dir", l.dir)
		}
	case len(bad) > 0:
		l.logger.Warn("one copy of the WAL's cursors is missing or damaged; using the other, so some events may be delivered again", "file", bad[0])
	}
	if err := l.replay(lastSize); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.written = l.end
	if i, ok := l.findWriter(""); ok {
		l.local = l.writers[i].Last
	}
	if len(bad) > 0 || l.end != saved.end {
		l.markDirtyLocked()
	}
	if len(bad) == 0 { // an older copy may be from before a deletion
		l.reportMissingStartLocked()
	}
	l.readBytes.Store(0)
	return nil
}

// reportMissingStartLocked reports entries that a cursor needs from before the first segment, which no
// reader would notice. The cursors are saved before each deletion, so the log did not delete them.
func (l *Log) reportMissingStartLocked() {
	first := l.firstLocked()
	cursors := l.cursors
	if l.readOnly { // a running daemon may have saved and deleted since they were read
		saved, bad, err := (&stateStore{fs: l.fs, dir: l.dir}).load()
		if err != nil || len(bad) > 0 {
			return
		}
		cursors = saved.cursors
	}
	missing := false
	from := first.Offset
	for name, c := range cursors {
		if c.Position < first.Position {
			missing = true
			from = min(from, c.Offset)
			cursors[name] = Cursor{Position: first.Position, Offset: max(c.Offset, first.Offset), State: c.State}
		}
	}
	if !missing {
		return
	}
	l.lost += int64(first.Offset - from)
	l.markDirtyLocked()
	l.logger.Error("the WAL's oldest segments are missing, and an output still needed them; continuing from the earliest entry",
		"dir", l.dir, "events_lost", first.Offset-from, "first_offset", from, "next_offset", first.Offset)
}

// listSegments fills in segments, and returns the size of the last one's file.
func (l *Log) listSegments() (lastSize int64, err error) {
	names, err := l.fs.List(l.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	sizes := map[*segment]int64{}
	for _, name := range names {
		s := parseSegment(l.dir, name)
		if s == nil {
			continue
		}
		info, err := l.fs.Stat(s.path)
		if l.readOnly && errors.Is(err, fs.ErrNotExist) {
			continue // a running daemon has just deleted it
		}
		if err != nil {
			return 0, err
		}
		s.modified = info.Modified
		sizes[s] = info.Size
		l.segments = append(l.segments, s)
	}
	slices.SortFunc(l.segments, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.start.Position, b.start.Position), cmp.Compare(sizes[a], sizes[b]))
	})
	// A power cut can bring back a segment that had nothing synced, beside its replacement.
	for i := len(l.segments) - 2; i >= 0; i-- {
		if s := l.segments[i]; s.start.Position == l.segments[i+1].start.Position {
			l.segments = slices.Delete(l.segments, i, i+1)
			if !l.readOnly {
				err = errors.Join(l.removeFile(s), l.fs.SyncDir(l.dir))
				if err != nil {
					return 0, err
				}
			}
		}
	}
	if len(l.segments) == 0 {
		return 0, nil
	}
	return sizes[l.segments[len(l.segments)-1]], nil
}

// replay brings the state up to date with the frames that are newer than it. Corruption among them
// is left for the first reader to report.
func (l *Log) replay(lastSize int64) error {
	segments := l.segments // a read-only log drops those that vanish
	for i, s := range segments {
		if l.end.Position < s.start.Position {
			l.end = s.start
		}
		var err error
		if i < len(segments)-1 {
			err = l.eachFrame(extent{s, segments[i+1].start}, l.end.Position, func(f *frame) { l.record(&f.Entry) })
		} else {
			err = l.recoverTail(s, lastSize)
		}
		if err != nil && !errors.Is(err, ErrDeleted) {
			return err
		}
	}
	return nil
}

// recoverTail finds where the last segment ends, and makes that end durable.
func (l *Log) recoverTail(s *segment, size int64) error {
	if size <= segmentHeader && l.end == s.start {
		l.logger.Warn("the last WAL segment is empty; the next entry replaces it", "segment", s.path)
		return nil
	}
	synced := l.end
	whole := extent{s, Mark{Position: math.MaxInt64}}
	err := l.eachFrame(whole, l.end.Position, func(f *frame) {
		if f.synced.Position > synced.Position {
			synced = f.synced
		}
	})
	if err != nil {
		return err
	}
	if err := l.eachFrame(extent{s, synced}, l.end.Position, func(f *frame) { l.record(&f.Entry) }); err != nil {
		return err
	}
	for l.end = synced; ; {
		f, ok, err := l.wholeFrameAt(whole, l.end.Position)
		if err != nil {
			return err
		}
		if !ok {
			break
		}
		l.record(&f.Entry)
	}

	switch end := s.byteAt(l.end.Position); {
	case size < end:
		l.logger.Warn("the last WAL segment is shorter than what was synced; outputs that need the rest will report it lost",
			"segment", s.path, "bytes_missing", end-size)
	case size > end || l.end != synced:
		return l.cutTail(s, synced.Position)
	}
	return nil
}

// wholeFrameAt is frameAt, checking the payload too.
func (l *Log) wholeFrameAt(x extent, at Position) (frame, bool, error) {
	f, ok, err := l.frameAt(x, at)
	if !ok {
		return f, false, err
	}
	sum := uint32(0)
	size := 0
	err = l.eachBlock(x.segment, f.Next-Position(f.Size), f.Next, func(block []byte, _ Position) error {
		sum = checksum(sum, block)
		size = size + len(block)
		return nil
	})
	return f, err == nil && size == f.Size && sum == f.checksum, err
}

// cutTail drops what follows the end of the log, and syncs the entries from unsynced on.
func (l *Log) cutTail(s *segment, unsynced Position) error {
	torn := l.end.Position // preallocated zeros are not worth a warning
	err := l.eachBlock(s, l.end.Position, math.MaxInt64, func(block []byte, at Position) error {
		if bytes.Count(block, []byte{0}) < len(block) {
			torn = at + Position(len(bytes.TrimRight(block, "\x00")))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if torn > l.end.Position {
		l.logger.Warn("the WAL ends in an incomplete write that came after the last recorded sync; removing it",
			"segment", s.path, "bytes", uint64(torn-l.end.Position), "next_offset", l.end.Offset)
	}
	if l.readOnly {
		return nil
	}
	// What was acknowledged is on disk already, so a failure here is no reason to stay down.
	if err := l.resync(s, unsynced); err != nil {
		l.logger.Warn("the end of the WAL cannot be synced again", "segment", s.path, "error", err)
	}
	return nil
}

// resync writes entries again before it syncs them: if the last process died after a failed sync,
// they are only in the page cache, marked clean, and a sync alone would not write them.
func (l *Log) resync(s *segment, from Position) error {
	file, err := l.fs.OpenWrite(s.path)
	if err != nil {
		return err
	}
	err = l.eachBlock(s, from, l.end.Position, func(block []byte, at Position) error {
		_, err := file.WriteAt(block, s.byteAt(at))
		return err
	})
	return errors.Join(err, file.Truncate(s.byteAt(l.end.Position)), file.Sync(), file.Close())
}
