package file

import (
	"cmp"
	"slices"
	"time"
)

// locate looks for a rotated file that is not where it was: by its inode, or else for a copy of it.
func (t *tracker) locate(f *file) {
	defer t.catalog.touch(f)
	for range attempts {
		found, err := t.findAmong(f, t.listings.siblings(f.source, true))
		f.missing = !found
		if err == nil {
			break
		}
	}
	t.watch.searchDue = t.watch.searchDue || f.missing && !f.settled
}

// findAmong makes a record stand for the sibling that has its content. The error is errMoved.
func (t *tracker) findAmong(f *file, siblings []sibling) (found bool, _ error) {
	hasInode := func(other sibling) bool { return f.is(other.fileInfo) }
	if f.restored && f.Inode != 0 && !slices.ContainsFunc(siblings, hasInode) {
		siblings = append(siblings, t.listings.findInode(f)...)
	}
	if i := slices.IndexFunc(siblings, hasInode); i >= 0 {
		t.catalog.moveTo(f, siblings[i].path, siblings[i].fileInfo)
		if t.refresh(f, siblings[i].fileInfo) {
			return true, nil
		}
		t.openFiles.close(f) // its inode has been used again
		t.catalog.forgetInode(f)
	}
	if f.HeadSize == 0 {
		return false, nil
	}
	copies := t.possibleCopies(f, siblings)
	for _, wanted := range []comparison{same, shorter} {
		for _, other := range copies {
			if found, err := t.moveIfLike(f, other, wanted); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

// possibleCopies returns the siblings that may be a copy of a file, the likeliest first. A copy is made after the
// last write, or keeps that write's time, at least to the second. One that is older has missed the last writes.
func (t *tracker) possibleCopies(f *file, siblings []sibling) []sibling {
	lastWrite := time.Unix(0, f.Modified).Truncate(time.Second).UnixNano()
	var newer, older []sibling
	sortByAge(siblings)
	for _, other := range siblings {
		switch {
		case t.catalog.known(other.fileInfo) != nil || f.settled && other.modified <= f.Modified:
		case t.config.mayBeOwnLog(f.source, other.path) && min(f.Size, other.size) < provenLength:
		case other.modified >= f.Modified || other.modified == lastWrite:
			newer = append(newer, other)
		case other.modified >= f.Modified-int64(time.Minute):
			older = append(older, other)
		}
	}
	slices.Reverse(older)
	return append(newer, older...)
}

func (t *tracker) moveIfLike(f *file, other sibling, wanted comparison) (moved bool, _ error) {
	// A copy that ends before the position was made just before the last lines that were read.
	if wanted == shorter && (f.Inode != 0 || other.modified > f.Modified+int64(time.Second)) {
		return false, nil
	}
	candidate, err := t.inspector.inspectSibling(other)
	if err == errMoved {
		return false, err
	}
	if err != nil {
		t.problems.unreadable(other.path, err)
		return false, nil
	}
	defer t.openFiles.close(candidate)
	c := contentOf(candidate)
	if result, _ := t.inspector.compare(f, c); result != wanted {
		return false, nil
	}
	if missed := f.Size - max(f.Offset, candidate.Size); missed > 0 && !f.Compressed && !candidate.Compressed {
		t.losses.addBytes(f.source.path, missed) // they were written between the copy and the truncation
	}
	f.originalModified = cmp.Or(f.originalModified, f.Modified)
	t.catalog.moveTo(f, other.path, candidate.info())
	t.env.Log.Debug("a file was copied by a rotation, so reading continues in the copy", "path", f.source.path, "copy", other.path, "read_bytes", f.Offset)
	f.Tail = candidate.Tail
	f.Compressed = candidate.Compressed
	f.Finished = f.settled || wanted == shorter && f.Compressed
	f.restored = false
	f.changed = t.clock.now - handoverWait // nobody writes to a copy
	if wanted == shorter && !f.Compressed {
		t.inspector.placeAt(f, c, f.Size)
	}
	if wanted == shorter || f.Finished {
		t.out.mark(f)
	}
	t.openFiles.hold(f)
	return true, nil
}
