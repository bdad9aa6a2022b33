package file

import (
	"cmp"
	"slices"
)

// attempts bounds how often a look is repeated because a rotation came in the middle of it.
const attempts = 8

// replaced is for when the file at a source's path is not its current one, or there is none. firstSearch is
// as for admit.
func (t *tracker) replaced(s *source, firstSearch bool) {
	previous := s.current()
	if previous != nil {
		t.markRotated(previous)
	}
	// The new file is opened before the others are looked for. If it is rotated in between, it is known.
	arrived, isNew := t.admit(s, firstSearch)
	down := slices.ContainsFunc(s.files, isRestored)
	if previous == nil && arrived == nil && !down {
		return
	}
	t.checkRotated(s, true)
	if isNew && previous != nil && t.continues(arrived, previous) {
		return
	}
	if !firstSearch && (len(s.files) > 0 || isNew) {
		t.adoptMissed(s, arrived, false, previous != nil || down)
	}
	if arrived != nil {
		arrived.Rotated = false
		arrived.settled = false
		t.attachArrived(s, arrived)
		t.catalog.setTarget(s, arrived.location)
	}
}

// attachArrived makes the file at a source's path its newest. The file may come from another source.
func (t *tracker) attachArrived(s *source, f *file) {
	if f.source != nil {
		t.scheduler.schedule(f.source) // which ends it, if it has no other file
	}
	t.catalog.attach(s, f)
}

func (t *tracker) markRotated(f *file) {
	t.env.Log.Debug("a file was rotated", "path", f.source.path, "read_bytes", f.Offset)
	f.Rotated = true
	f.changed = t.clock.now
	t.openFiles.unlist(f)
	if f.fd != closed {
		if info, err := statDescriptor(int(f.fd)); err == nil && !info.deleted {
			f.location = cmp.Or(currentPath(int(f.fd)), f.location)
		}
	}
	t.catalog.touch(f)
}

// continues reports whether a new file is an old one that was written out again, as editors and rsync do it.
// The old record then stands for the new file.
func (t *tracker) continues(arrived, previous *file) bool {
	gone := previous.missing || previous.deleted && previous.Size <= arrived.Size
	if !gone || previous.Offset < provenLength || previous.Compressed != arrived.Compressed || t.openFiles.open(arrived) != nil {
		return false
	}
	defer t.openFiles.release(arrived)
	if result, _ := t.inspector.compare(previous, contentOf(arrived)); result != same {
		return false
	}
	t.openFiles.close(arrived)
	t.catalog.moveTo(previous, arrived.location, arrived.info())
	previous.Tail = arrived.Tail
	previous.Rotated = false
	previous.restored = false
	t.catalog.touch(previous)
	return true
}

func (f *file) info() fileInfo {
	return fileInfo{inode: f.inode(), born: f.Born, size: f.Size, modified: f.Modified, regular: true}
}

// truncated is for when the current file of a source no longer holds what was read from it.
func (t *tracker) truncated(f *file) {
	s := f.source
	wasEmpty := f.HeadSize == 0
	t.openFiles.close(f)
	t.catalog.forgetInode(f)
	t.markRotated(f)
	f.Inode = 0 // what is at the path is another file now
	f.missing = true
	f.restored = f.restored && !wasEmpty

	arrived, _ := t.admit(s, false)
	if !wasEmpty {
		t.checkRotated(s, true)
		t.locate(f)
	}
	t.adoptMissed(s, arrived, true, !wasEmpty)
	// If it has been truncated again meanwhile, what it held is in a copy, which may have been adopted.
	for attempt := 1; arrived != nil && attempt < attempts && !t.inspector.isIntact(arrived); attempt++ {
		t.openFiles.close(arrived)
		t.catalog.forgetInode(arrived)
		arrived, _ = t.admit(s, false)
		t.adoptMissed(s, arrived, true, true)
	}
	if arrived != nil {
		t.attachArrived(s, arrived)
	}
}
