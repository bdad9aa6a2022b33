package file

import (
	"slices"
	"time"
)

const (
	// rotationWait is how long a rotated file must stay quiet before it is closed, and its last line is taken
	// to be whole.
	rotationWait = 5 * time.Second
	// handoverWait replaces that for the last line once a newer file has something to read.
	handoverWait = time.Second
	// rotatedLife is how long a quiet rotated file is still looked at, for a writer that has not reopened its log.
	rotatedLife = time.Hour
)

// check finds out what has happened at a source's path, and queues the source if there is something to read.
// thorough has it look at the rotated files that have settled too.
func (t *tracker) check(s *source, thorough bool) {
	if s.awaitsFolder {
		if t.keepsWaiting(s) {
			return
		}
		t.catalog.indexRestored(s)
		thorough = true
	}
	current := s.current()
	info, err := statPath(s.path)
	switch {
	case err != nil && !isAbsent(err):
		t.problems.unreadable(s.path, err)
	case err == nil && current != nil && current.is(info):
		if current.failed { // a link may have followed it to another name
			t.catalog.setTarget(s, targetOf(s.path))
			current.location = s.target
		}
		if !t.refresh(current, info) {
			t.truncated(current)
		}
	case err == nil || current != nil || thorough && slices.ContainsFunc(s.files, isRestored):
		t.replaced(s, false)
	}
	t.checkRotated(s, thorough)
	t.maintain(s)
}

func isRestored(f *file) bool { return f.restored }

// refresh takes note of a file's size. It reports false if the file no longer holds what was read from it, or
// if it was empty, so that there is no telling.
func (t *tracker) refresh(f *file, info fileInfo) bool {
	unchanged := info.size == f.Size && info.modified == f.Modified
	if unchanged && !f.failed && (!f.restored || f.Compressed) {
		f.restored = false
		return true
	}
	if unchanged && f.Compressed && f.examined == f.Size {
		t.problems.unreadable(f.location, errDamaged)
		return true
	}
	if !unchanged && f.HeadSize == 0 && !f.Rotated {
		return false
	}
	if err := t.openFiles.open(f); err != nil {
		t.fail(f, err)
		return true
	}
	defer t.openFiles.release(f)
	c := contentOf(f)
	result, err := t.inspector.compare(f, c)
	if err != nil && !f.Compressed {
		t.fail(f, err)
		return true
	}
	if result != same || !t.inspector.keepsTail(f, info.size) {
		return false
	}
	head, _ := t.inspector.head(c) // after a failure it is not extended
	if f.hasHead(head) {
		f.extendHead(head)
	}
	f.failed = false
	f.restored = false
	if !unchanged {
		t.resize(f, info)
	}
	return true
}

func (t *tracker) resize(f *file, info fileInfo) {
	f.Size = info.size
	f.Modified = info.modified
	f.examined = min(f.examined, info.size)
	f.changed = t.clock.now
	f.settled = false
	f.Finished = false
	t.catalog.touch(f)
}

// fail notes that a file cannot be read for now. One that has just been renamed is found by the next check.
func (t *tracker) fail(f *file, err error) {
	f.failed = true
	if isAbsent(err) && t.config.endless() {
		t.changed[f.source] = struct{}{}
		return
	}
	t.problems.unreadable(f.location, err)
}

// checkRotated takes the sizes of a source's rotated files, from the newest to the oldest.
func (t *tracker) checkRotated(s *source, thorough bool) {
	for _, f := range slices.Backward(s.files) {
		if !f.Rotated || f.missing || f.settled && !thorough {
			continue
		}
		info, found := t.statRotated(f)
		switch {
		case !found:
			t.locate(f)
		case !t.refresh(f, info):
			t.overwritten(f)
		}
	}
}

// overwritten is for when a rotated file no longer holds what was read from it.
func (t *tracker) overwritten(f *file) {
	t.openFiles.close(f)
	t.catalog.forgetInode(f)
	f.missing = true
	t.watch.searchDue = true // what it holds now is a new file, if its name matches
}

func (t *tracker) statRotated(f *file) (info fileInfo, found bool) {
	if f.fd == closed {
		info, err := statPath(f.location)
		return info, err == nil && f.is(info)
	}
	info, err := statDescriptor(int(f.fd))
	if err != nil {
		t.openFiles.close(f)
		return info, false
	}
	f.deleted = info.deleted
	return info, true
}

// maintain does what time has made due for a source's files, and queues the source if it has something to read.
func (t *tracker) maintain(s *source) {
	waiting := false
	for _, f := range slices.Clone(s.files) {
		if f.Rotated {
			waiting = t.maintainRotated(f) || waiting
		} else if f.unread() == 0 && f.safe == f.Position {
			t.completer.delete(f)
		}
		waiting = waiting || f.heldTo > 0 && !f.missing || t.config.isArriving(f)
	}
	switch {
	case len(s.files) == 0:
		t.catalog.removeSource(s)
		delete(t.scheduled, s)
		return
	case waiting:
		t.schedule(s)
	default:
		delete(t.scheduled, s)
	}
	if !s.queued && t.next(s) != nil {
		s.queued = true
		t.queue = append(t.queue, s)
	}
}

// schedule has a source maintained again shortly.
func (t *tracker) schedule(s *source) { t.scheduled[s] = struct{}{} }

// maintainRotated closes a rotated file that is done with, and in the end drops it. It reports whether it must be
// called again soon.
func (t *tracker) maintainRotated(f *file) bool {
	quiet, safe := t.clock.now-f.changed, f.safe == f.Position
	switch {
	case f.missing && f.HeadSize == 0 && f.Size == 0 && !f.restored:
		t.catalog.drop(f)
		return false
	case f.missing:
		// A search may yet find it under another name that matches.
		if !safe || t.watch.searchDue && !t.stopping && t.config.endless() || t.out.sink == nil {
			return true
		}
		t.losses.addMissing(f)
		t.catalog.drop(f)
		return false
	case f.settled:
		if quiet > rotatedLife && safe && !f.matched {
			t.catalog.drop(f)
		}
		return false
	case f.unread() > 0 || quiet < rotationWait || !safe:
		return true
	}
	f.settled = true
	if path := currentPath(int(f.fd)); path != "" && !f.deleted && path != f.location {
		f.location = path
		t.catalog.touch(f)
	}
	t.openFiles.close(f)
	return f.missing
}
