package file

import (
	"cmp"
	"slices"
)

// attempts bounds how often a look is repeated because a rotation came in the middle of it.
const attempts = 8

// replaced is for when the file at a source's path is not its current one, or there is none. firstSearch is
// as for admit.
func (ch *checker) replaced(s *source, firstSearch bool) {
	previous := s.current()
	if previous != nil {
		ch.markRotated(previous)
	}
	// The new file is opened before the others are looked for. If it is rotated in between, it is known.
	arrived, isNew := ch.admit(s, firstSearch)
	down := slices.ContainsFunc(s.files, isRestored)
	if previous == nil && arrived == nil && !down {
		return
	}
	ch.locator.checkRotated(s, true)
	if isNew && previous != nil && ch.continues(arrived, previous) {
		return
	}
	if !firstSearch && (len(s.files) > 0 || isNew) {
		ch.adoptMissed(s, arrived, false, previous != nil || down)
	}
	if arrived != nil {
		arrived.Rotated = false
		arrived.settled = false
		ch.attachArrived(s, arrived)
		ch.catalog.setTarget(s, arrived.location)
	}
}

// attachArrived makes the file at a source's path its newest. The file may come from another source.
func (ch *checker) attachArrived(s *source, f *file) {
	if f.source != nil {
		ch.scheduler.schedule(f.source) // which ends it, if it has no other file
	}
	ch.catalog.attach(s, f)
}

func (ch *checker) markRotated(f *file) {
	ch.logger.Debug("a file was rotated", "path", f.source.path, "read_bytes", f.Offset)
	f.Rotated = true
	f.changed = ch.clock.now
	ch.openFiles.unlist(f)
	if f.fd != closed {
		if info, err := statDescriptor(int(f.fd)); err == nil && !info.deleted {
			f.location = cmp.Or(currentPath(int(f.fd)), f.location)
		}
	}
	ch.catalog.touch(f)
}

// continues reports whether a new file is an old one that was written out again, as editors and rsync do it.
// The old record then stands for the new file.
func (ch *checker) continues(arrived, previous *file) bool {
	gone := previous.missing || previous.deleted && previous.Size <= arrived.Size
	if !gone || previous.Offset < provenLength || previous.Compressed != arrived.Compressed || ch.openFiles.open(arrived) != nil {
		return false
	}
	defer ch.openFiles.release(arrived)
	if result, _ := ch.inspector.compare(previous, contentOf(arrived)); result != same {
		return false
	}
	ch.openFiles.close(arrived)
	ch.catalog.moveTo(previous, arrived.location, arrived.info())
	previous.Tail = arrived.Tail
	previous.Rotated = false
	previous.restored = false
	ch.catalog.touch(previous)
	return true
}

func (f *file) info() fileInfo {
	return fileInfo{inode: f.inode(), born: f.Born, size: f.Size, modified: f.Modified, regular: true}
}

// truncated is for when the current file of a source no longer holds what was read from it.
func (ch *checker) truncated(f *file) {
	s := f.source
	wasEmpty := f.HeadSize == 0
	ch.openFiles.close(f)
	ch.catalog.forgetInode(f)
	ch.markRotated(f)
	f.Inode = 0 // what is at the path is another file now
	f.missing = true
	f.restored = f.restored && !wasEmpty

	arrived, _ := ch.admit(s, false)
	if !wasEmpty {
		ch.locator.checkRotated(s, true)
		ch.locator.locate(f)
	}
	ch.adoptMissed(s, arrived, true, !wasEmpty)
	// If it has been truncated again meanwhile, what it held is in a copy, which may have been adopted.
	for attempt := 1; arrived != nil && attempt < attempts && !ch.inspector.isIntact(arrived); attempt++ {
		ch.openFiles.close(arrived)
		ch.catalog.forgetInode(arrived)
		arrived, _ = ch.admit(s, false)
		ch.adoptMissed(s, arrived, true, true)
	}
	if arrived != nil {
		ch.attachArrived(s, arrived)
	}
}
