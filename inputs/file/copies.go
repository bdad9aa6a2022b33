package file

import (
	"io"
	"slices"
	"time"
)

const (
	// copyWait is how long a file that may be a copy in the making is left alone after its last write. By then the
	// original has been truncated, and its record has moved to the copy.
	copyWait = 10 * time.Second
	// shortCopyWait replaces that for a file that may be another log, until it is long enough to prove a copy.
	shortCopyWait = time.Second
)

// mayBecomeCopy reports whether an open file is new, and starts and ends with what the file at a source's path has at
// the same offsets.
func (in *inspector) mayBecomeCopy(f, original *file, s *source) bool {
	wait := copyWait
	if in.config.mayBeOwnLog(s, f.location) && f.Size < provenLength {
		if original.Size < provenLength {
			return false
		}
		wait = shortCopyWait
	}
	young := time.Since(time.Unix(0, f.Modified)).Abs() < wait
	if !young || f.Compressed || in.config.readMode() || in.openFiles.open(original) != nil {
		return false
	}
	defer in.openFiles.release(original)
	head := min(f.Size, sampleSize)
	return in.tailAt(f.fd, head) == in.tailAt(original.fd, head) && f.Tail == in.tailAt(original.fd, f.Size)
}

// isBackup reports whether a sibling that looks like a missed rotation only repeats the start of a file that is read
// anyway. Two rotations can have the same lines, so one whose name follows on from last's is never a backup.
func (in *inspector) isBackup(s *source, other, last sibling, arrived *file, missed []sibling) bool {
	if followsOn(other, last) {
		return false
	}
	var originals []*file
	for _, f := range s.files {
		// With no name to go by, a copy is told from a rotation only where its original was deleted.
		isComparable := last.path != "" || f.deleted
		if isComparable && !f.missing {
			originals = append(originals, f)
		}
	}
	if last.path != "" && arrived != nil {
		originals = append(originals, arrived)
	}
	if len(originals) == 0 {
		return false
	}
	backup, err := in.inspectSibling(other)
	if err != nil { // adopt meets it too
		return false
	}
	defer in.openFiles.close(backup)
	if slices.ContainsFunc(originals, func(f *file) bool { return in.recordStartsWith(f, backup) }) {
		return true
	}
	return slices.ContainsFunc(missed, func(rotation sibling) bool {
		return followsOn(rotation, last) && in.siblingStartsWith(rotation, backup)
	})
}

// followsOn reports whether a sibling has a name that a rotation after last would get.
func followsOn(other, last sibling) bool {
	return last.name.digits != "" && other.name.scheme == last.name.scheme && other.name.date >= last.name.date
}

func (in *inspector) recordStartsWith(f, start *file) bool {
	if in.openFiles.open(f) != nil {
		return false
	}
	defer in.openFiles.release(f)
	return in.startsWith(f, start)
}

func (in *inspector) siblingStartsWith(other sibling, start *file) bool {
	f, err := in.inspectSibling(other)
	if err != nil {
		return false
	}
	defer in.openFiles.close(f)
	return in.startsWith(f, start)
}

// holdsAnyOf reports whether a sibling has what was read from one of some files.
func (in *inspector) holdsAnyOf(other sibling, files []*file) bool {
	opened, err := in.inspectSibling(other)
	if err != nil {
		return false
	}
	defer in.openFiles.close(opened)
	return slices.ContainsFunc(files, func(f *file) bool {
		result, _ := in.compare(f, contentOf(opened))
		return f.HeadSize > 0 && result == same
	})
}

// startsWith reports whether an open file has the first and the last bytes of another, at the same offsets.
func (in *inspector) startsWith(f, start *file) bool {
	c := contentOf(f)
	head, err := in.head(c)
	if err != nil || start.HeadSize == 0 || !start.hasHead(head) {
		return false
	}
	size := start.Size
	if start.Compressed {
		size = inflatedSize(start)
	}
	return in.tailAt(c, size) == in.tailAt(contentOf(start), size)
}

// inflatedSize returns the length of an open file's content, up to any damage.
func inflatedSize(f *file) int64 {
	z := newInflater(f)
	size := int64(len(z.kept))
	if z.err == nil {
		rest, _ := io.Copy(io.Discard, z.reader)
		size += rest
	}
	return size
}

// isArchiveOf reports whether an open file is the compressed form of one that is deleted, and still open.
func (in *inspector) isArchiveOf(f, original *file) bool {
	if !f.Compressed || original.Compressed || original.fd == closed {
		return false
	}
	info, err := statDescriptor(int(original.fd))
	if err != nil || !info.deleted || info.size == 0 {
		return false
	}
	c := contentOf(f)
	for _, offset := range []int64{min(info.size, sampleSize), info.size} {
		if in.tailAt(c, offset) != in.tailAt(original.fd, offset) {
			return false
		}
	}
	beyond, _ := c.readAt(in.samples[0][:1], info.size)
	return beyond == 0
}
