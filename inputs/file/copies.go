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
func (t *tracker) mayBecomeCopy(f, original *file, s *source) bool {
	wait := copyWait
	if t.config.mayBeOwnLog(s, f.location) && f.Size < provenLength {
		if original.Size < provenLength {
			return false
		}
		wait = shortCopyWait
	}
	young := time.Since(time.Unix(0, f.Modified)).Abs() < wait
	if !young || f.Compressed || t.config.readMode() || t.openFiles.open(original) != nil {
		return false
	}
	defer t.openFiles.release(original)
	head := min(f.Size, sampleSize)
	return t.tailAt(f.fd, head) == t.tailAt(original.fd, head) && f.Tail == t.tailAt(original.fd, f.Size)
}

// isBackup reports whether a sibling that looks like a missed rotation only repeats the start of a file that is read
// anyway. Two rotations can have the same lines, so one whose name follows on from last's is never a backup.
func (t *tracker) isBackup(s *source, other, last sibling, arrived *file, missed []sibling) bool {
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
	backup, err := t.inspectSibling(other)
	if err != nil { // adopt meets it too
		return false
	}
	defer t.openFiles.close(backup)
	if slices.ContainsFunc(originals, func(f *file) bool { return t.recordStartsWith(f, backup) }) {
		return true
	}
	return slices.ContainsFunc(missed, func(rotation sibling) bool {
		return followsOn(rotation, last) && t.siblingStartsWith(rotation, backup)
	})
}

// followsOn reports whether a sibling has a name that a rotation after last would get.
func followsOn(other, last sibling) bool {
	return last.name.digits != "" && other.name.scheme == last.name.scheme && other.name.date >= last.name.date
}

func (t *tracker) recordStartsWith(f, start *file) bool {
	if t.openFiles.open(f) != nil {
		return false
	}
	defer t.openFiles.release(f)
	return t.startsWith(f, start)
}

func (t *tracker) siblingStartsWith(other sibling, start *file) bool {
	f, err := t.inspectSibling(other)
	if err != nil {
		return false
	}
	defer t.openFiles.close(f)
	return t.startsWith(f, start)
}

// startsWith reports whether an open file has the first and the last bytes of another, at the same offsets.
func (t *tracker) startsWith(f, start *file) bool {
	c := contentOf(f)
	head, err := c.head(&t.samples[1])
	if err != nil || start.HeadSize == 0 || !start.hasHead(head) {
		return false
	}
	size := start.Size
	if start.Compressed {
		size = inflatedSize(start)
	}
	return t.tailAt(c, size) == t.tailAt(contentOf(start), size)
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
