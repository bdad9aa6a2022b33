package file

import (
	"cmp"
	"log/slog"
	"slices"
	"time"
)

// locator keeps each record with the content that it was read from: it takes the file's size, and follows it to
// another name, a copy or an archive. It marks a record missing if it finds none of those. It adds no record.
type locator struct {
	config    *config
	logger    *slog.Logger
	clock     *clock
	problems  *problems
	out       *output
	openFiles *openFiles
	listings  *listings
	inspector *inspector
	losses    *losses
	watch     *folderWatch
	catalog   *catalog
	scheduler *scheduler
}

// refresh takes note of a file's size. It reports false if the file no longer holds what was read from it, or
// if it was empty, so that there is no telling.
func (l *locator) refresh(f *file, info fileInfo) bool {
	unchanged := info.size == f.Size && info.modified == f.Modified
	if unchanged && !f.failed && (!f.restored || f.Compressed) {
		f.restored = false
		return true
	}
	if unchanged && f.Compressed && f.examined == f.Size {
		l.problems.unreadable(f.location, errDamaged)
		return true
	}
	if !unchanged && f.HeadSize == 0 && !f.Rotated {
		return false
	}
	if err := l.openFiles.open(f); err != nil {
		l.scheduler.fail(f, err)
		return true
	}
	defer l.openFiles.release(f)
	c := contentOf(f)
	result, err := l.inspector.compare(f, c)
	if err != nil && !f.Compressed {
		l.scheduler.fail(f, err)
		return true
	}
	if result != same || !l.inspector.keepsTail(f, info.size) {
		return false
	}
	head, _ := l.inspector.head(c) // after a failure it is not extended
	if f.hasHead(head) {
		f.extendHead(head)
	}
	f.failed = false
	f.restored = false
	if !unchanged {
		l.resize(f, info)
	}
	return true
}

func (l *locator) resize(f *file, info fileInfo) {
	f.Size = info.size
	f.Modified = info.modified
	f.examined = min(f.examined, info.size)
	f.changed = l.clock.now
	f.settled = false
	f.Finished = false
	f.safe.Finished = false
	l.catalog.touch(f)
}

// checkRotated takes the sizes of a source's rotated files, from the newest to the oldest.
func (l *locator) checkRotated(s *source, thorough bool) {
	for _, f := range slices.Backward(s.files) {
		if !f.Rotated || f.missing || f.settled && !thorough {
			continue
		}
		info, found := l.statRotated(f)
		switch {
		case !found:
			l.locate(f)
		case !l.refresh(f, info):
			l.overwritten(f)
		}
	}
}

// overwritten is for when a rotated file no longer holds what was read from it.
func (l *locator) overwritten(f *file) {
	l.openFiles.close(f)
	l.catalog.forgetInode(f)
	f.missing = true
	l.watch.searchDue = true // what it holds now is a new file, if its name matches
}

func (l *locator) statRotated(f *file) (info fileInfo, found bool) {
	if f.fd == closed {
		info, err := statPath(f.location)
		return info, err == nil && f.is(info)
	}
	info, err := statDescriptor(int(f.fd))
	if err != nil {
		l.openFiles.close(f)
		return info, false
	}
	f.deleted = info.deleted
	return info, true
}

// locate looks for a rotated file that is not where it was: by its inode, or else for a copy of it.
func (l *locator) locate(f *file) {
	defer l.catalog.touch(f)
	for range attempts {
		found, err := l.findAmong(f, l.listings.siblings(f.source, true))
		f.missing = !found
		if err == nil {
			break
		}
	}
	l.watch.searchDue = l.watch.searchDue || f.missing && !f.settled
}

// findAmong makes a record stand for the sibling that has its content. The error is errMoved.
func (l *locator) findAmong(f *file, siblings []sibling) (found bool, _ error) {
	hasInode := func(other sibling) bool { return f.is(other.fileInfo) }
	if f.restored && f.Inode != 0 && !slices.ContainsFunc(siblings, hasInode) {
		siblings = append(siblings, l.listings.findInode(f)...)
	}
	if i := slices.IndexFunc(siblings, hasInode); i >= 0 {
		l.catalog.moveTo(f, siblings[i].path, siblings[i].fileInfo)
		if l.refresh(f, siblings[i].fileInfo) {
			return true, nil
		}
		l.openFiles.close(f) // its inode has been used again
		l.catalog.forgetInode(f)
	}
	if f.HeadSize == 0 {
		return l.findArchiveByName(f, siblings)
	}
	copies := l.possibleCopies(f, siblings)
	for _, wanted := range []comparison{same, shorter} {
		for _, other := range copies {
			if found, err := l.moveIfLike(f, other, wanted); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

// findArchiveByName is for a renamed file that was empty when it was last seen, and so has no content to be known by.
// Its writer may have used it since. If it has been compressed, it is the rotation just before its source's next file.
func (l *locator) findArchiveByName(f *file, siblings []sibling) (found bool, _ error) {
	at := slices.Index(f.source.files, f)
	older, newer := f.source.files[:at], f.source.files[at+1:]
	if f.Inode == 0 || len(newer) == 0 {
		return false, nil
	}
	i := slices.IndexFunc(siblings, func(other sibling) bool { return newer[0].is(other.fileInfo) })
	if i < 0 {
		return false, nil
	}
	archive := previousByName(siblings[i], siblings)
	if !isGzipName(archive.path) || archive.modified < f.Modified || l.catalog.known(archive.fileInfo) != nil {
		return false, nil
	}
	if l.inspector.holdsAnyOf(archive, older) { // the empty file has been deleted
		return false, nil
	}
	return l.moveIfLike(f, archive, same)
}

// possibleCopies returns the siblings that may be a copy of a file, the likeliest first. A copy is made after the
// last write, or keeps that write's time, at least to the second. One that is older has missed the last writes.
func (l *locator) possibleCopies(f *file, siblings []sibling) []sibling {
	lastWrite := time.Unix(0, f.Modified).Truncate(time.Second).UnixNano()
	var newer, older []sibling
	sortByAge(siblings)
	for _, other := range siblings {
		switch {
		case l.catalog.known(other.fileInfo) != nil || f.settled && other.modified <= f.Modified:
		case l.config.mayBeOwnLog(f.source, other.path) && min(f.Size, other.size) < provenLength:
		case other.modified >= f.Modified || other.modified == lastWrite:
			newer = append(newer, other)
		case other.modified >= f.Modified-int64(time.Minute):
			older = append(older, other)
		}
	}
	slices.Reverse(older)
	return append(newer, older...)
}

func (l *locator) moveIfLike(f *file, other sibling, wanted comparison) (moved bool, _ error) {
	// A copy that ends before the position was made just before the last lines that were read.
	if wanted == shorter && (f.Inode != 0 || other.modified > f.Modified+int64(time.Second)) {
		return false, nil
	}
	candidate, err := l.inspector.inspectSibling(other)
	if err == errMoved {
		return false, err
	}
	if err != nil {
		l.problems.unreadable(other.path, err)
		return false, nil
	}
	defer l.openFiles.close(candidate)
	c := contentOf(candidate)
	if result, _ := l.inspector.compare(f, c); result != wanted {
		return false, nil
	}
	if missed := f.Size - max(f.Offset, candidate.Size); missed > 0 && !f.Compressed && !candidate.Compressed {
		l.losses.addBytes(f.source.path, missed) // they were written between the copy and the truncation
	}
	f.originalModified = cmp.Or(f.originalModified, f.Modified)
	l.catalog.moveTo(f, other.path, candidate.info())
	l.logger.Debug("a file was copied by a rotation, so reading continues in the copy", "path", f.source.path, "copy", other.path, "read_bytes", f.Offset)
	f.Tail = candidate.Tail
	f.Compressed = candidate.Compressed
	if f.restored && !f.Finished { // it may have been written while the input was down
		f.settled = false
	}
	f.Finished = f.settled || wanted == shorter && f.Compressed
	f.restored = false
	f.changed = l.clock.now - handoverWait // nobody writes to a copy
	if wanted == shorter && !f.Compressed {
		l.inspector.placeAt(f, c, f.Size)
	}
	if wanted == shorter || f.Finished {
		l.out.mark(f)
	}
	l.openFiles.hold(f)
	return true, nil
}
