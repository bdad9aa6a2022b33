package file

import "slices"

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
	t.scheduler.maintain(s)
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
		t.scheduler.fail(f, err)
		return true
	}
	defer t.openFiles.release(f)
	c := contentOf(f)
	result, err := t.inspector.compare(f, c)
	if err != nil && !f.Compressed {
		t.scheduler.fail(f, err)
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
