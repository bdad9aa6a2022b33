package file

import (
	"slices"
	"time"
)

// adoptMissed adds to a source the files that came to its path and were rotated away without being seen. arrived
// is the file that is there now, if any. inPlace says that they would be copies of it, and certain that there has
// been a rotation.
func (t *tracker) adoptMissed(s *source, arrived *file, inPlace, certain bool) {
	isMissed := missedTest(s, inPlace)
	for attempt := 1; attempt <= attempts; attempt++ {
		siblings := t.siblings(s, certain || attempt > 1)
		sortByAge(siblings)
		if modified, gone := isRotatedAlready(arrived); gone { // the next check takes those that came after it
			siblings = slices.DeleteFunc(siblings, func(other sibling) bool { return other.modified >= modified })
		}
		moved := slices.ContainsFunc(siblings, func(other sibling) bool {
			return isMissed(other) && t.known(other.fileInfo) == nil && t.adopt(s, other, arrived, inPlace) == errMoved
		})
		if !moved {
			return
		}
	}
}

// isRotatedAlready reports whether a file that has just arrived, and is open, has been rotated already.
func isRotatedAlready(f *file) (modified int64, gone bool) {
	if f == nil || f.fd == closed {
		return 0, false
	}
	there, err := statPath(f.location)
	if err == nil && f.is(there) {
		return 0, false
	}
	info, err := statDescriptor(int(f.fd))
	return info.modified, err == nil
}

// missedTest returns the test of whether a sibling is a rotation that is later than all the files of a source.
func missedTest(s *source, inPlace bool) func(sibling) bool {
	after, newest := s.seen, s.newest()
	for _, f := range s.files {
		if f == newest || f.missing || f.deleted {
			after = max(after, f.Modified)
		}
	}
	return func(other sibling) bool {
		// The newest file's writer may have gone on with it for longer than the next file was in use.
		bornLater := !inPlace && newest != nil && newest.Born != 0 && !isGzipName(other.path) &&
			other.born > newest.Born && other.modified >= newest.Born
		return (other.modified > after || bornLater) && hasRotationSuffix(s.target, other.path)
	}
}

// adopt adds a sibling to a source, unless it is a copy of a file that is still to be had. The error is errMoved.
func (t *tracker) adopt(s *source, other sibling, arrived *file, inPlace bool) error {
	f, err := t.inspectSibling(other)
	switch {
	case err == errMoved:
		return err
	case err != nil: // each check of the source tries again, and says why it cannot be read
		f = t.newFile(other.path, other.fileInfo)
		f.Compressed = isGzipName(other.path)
		f.failed = true
	case inPlace && arrived != nil && t.mayBecomeCopy(f, arrived), t.isArchiveOfOpen(f, s):
		t.closeFile(f)
		return nil
	}
	t.env.Log.Info("a file was rotated before it was seen, and is read under its new name", "path", s.path, "rotated", other.path)
	t.byInode[f.inode()] = f
	f.Rotated = true
	t.attach(s, f)
	t.release(f)
	return nil
}

// isArchiveOfOpen reports whether a file is the compressed form of one that was then deleted, and is still open.
func (t *tracker) isArchiveOfOpen(f *file, s *source) bool {
	return f.Compressed && slices.ContainsFunc(s.files, func(other *file) bool {
		if !other.deleted || other.missing || other.Compressed {
			return false
		}
		c := t.contentOf(f)
		head, _ := c.head(nil)
		return other.HeadSize > 0 && other.hasHead(head) && t.tailAt(c, other.Size) == t.tailAt(other.fd, other.Size)
	})
}

// copyWait is how long a file that may be a copy in the making is left alone after its last write. By then the
// original has been truncated, and its record has moved to the copy.
const copyWait = 10 * time.Second

// mayBecomeCopy reports whether an open file is new, and starts and ends with what another has at the same offsets.
func (t *tracker) mayBecomeCopy(f, original *file) bool {
	young := time.Since(time.Unix(0, f.Modified)).Abs() < copyWait
	if !young || f.Compressed || t.config.readMode() || t.open(original) != nil {
		return false
	}
	defer t.release(original)
	head := min(f.Size, sampleSize)
	return t.tailAt(f.fd, head) == t.tailAt(original.fd, head) && f.Tail == t.tailAt(original.fd, f.Size)
}
