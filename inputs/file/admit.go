package file

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/lines"
)

// admit returns the file that is at a source's path, if the source is to read it. isNew says that it has had
// no record until now. firstSearch says that the path was found by its pattern's first search.
func (ch *checker) admit(s *source, firstSearch bool) (_ *file, isNew bool) {
	target := targetOf(s.path)
	info, err := statPath(target)
	if err != nil {
		return nil, false
	}
	// The file may have come from another source, which has yet to notice.
	original := ch.catalog.originalOf(target)
	if f := ch.catalog.known(info); f != nil && f.source != nil && f.source != s && !f.Rotated {
		f.source.awaitsFolder = false
		ch.check(f.source, false)
	} else if f == nil && original != nil && original != s && original.current() != nil {
		ch.check(original, false)
	}
	if f := ch.catalog.known(info); f != nil {
		return ch.readmit(s, f, target, info), false
	}
	if original != nil && isGzipName(target) && !ch.config.readMode() {
		return nil, false
	}

	f, head, err := ch.inspector.inspect(target)
	order := ch.framing.ByteOrder(head)
	switch {
	case isAbsent(err) || errors.Is(err, errFolder):
		return nil, false
	case err != nil:
		ch.problems.unreadable(s.path, err)
		return nil, false
	case ch.catalog.known(f.info()) != nil: // the path has changed again, and will be checked again
	case (f.Compressed || isGzipName(target)) && !ch.config.readMode():
		ch.problems.warn(s.path, `a compressed file is not followed; exclude it, or use mode = "read"`, "path", s.path)
	case !firstSearch && original != nil && ch.isClaimedBy(original, f):
		ch.watch.searchDue = true
	default:
		ch.catalog.index(f)
		ch.chooseStart(s, f, order, firstSearch)
		f.safe = f.Position
		ch.openFiles.release(f)
		return f, true
	}
	ch.openFiles.close(f)
	return nil, false
}

// readmit returns a file that has a record, if it is to pass to the source whose path it is at now.
func (ch *checker) readmit(s *source, f *file, target string, info fileInfo) *file {
	if !f.Rotated || f.source == nil {
		return nil // this is a second name for it
	}
	ch.catalog.moveTo(f, target, info)
	if f.source != s && isRotationOf(f.source.target, target) {
		f.matched = true
		return nil // it keeps its place in the order of its source
	}
	ch.scheduler.changed[s] = struct{}{} // the next check compares its content
	f.restored = true
	return f
}

// isClaimedBy reports whether a new file is, or may come to be, a rotation of a source. The source is checked last,
// in case it has been truncated since the file was copied from it.
func (ch *checker) isClaimedBy(original *source, f *file) bool {
	if current := original.current(); current != nil && ch.inspector.mayBecomeCopy(f, current, original) {
		return true
	}
	if original.current() != nil {
		ch.check(original, false)
	} else if len(original.files) > 0 {
		ch.adoptMissed(original, nil, false, true)
		ch.scheduler.maintain(original)
	}
	_, moved := isRotatedAlready(f)
	return moved || ch.catalog.known(f.info()) != nil
}

// chooseStart sets the position of a file that is found.
func (ch *checker) chooseStart(s *source, f *file, order binary.ByteOrder, firstSearch bool) {
	c := ch.config
	old := c.IgnoreOlder > 0 && time.Since(time.Unix(0, f.Modified)) > c.IgnoreOlder
	startsAtEnd := firstSearch && c.startsAtEnd()
	offset, isImported := ch.imported.offsets[f.inode()]
	switch {
	case isImported && f.Compressed:
		f.Finished = offset >= f.Size
	case isImported:
		ch.inspector.placeAt(f, f.fd, offset)
	case old && f.Compressed:
		f.Finished = true
	case old && c.readMode():
		ch.inspector.placeAt(f, f.fd, f.Size)
	case old || startsAtEnd:
		ch.placeAtLastLine(f, order)
	}
	f.Ignored = old && !isImported
}

// placeAtLastLine moves the position to the end of a file, or to the start of the line that is being written.
func (ch *checker) placeAtLastLine(f *file, order binary.ByteOrder) {
	var sample [sampleSize]byte
	delimiter := ch.format.Delimiter(order)
	size := f.Size
	if order != nil {
		size -= size % 2 // so that each sample starts with a whole unit
	}
	for end := size; end > 0; end -= int64(sampleSize - len(delimiter)) {
		if f.Size-end > int64(ch.framing.MaxEventSize()) {
			ch.inspector.placeAt(f, f.fd, f.Size)
			f.Skipping[0] = true
			return
		}
		from := max(end-sampleSize, 0)
		n, _ := f.fd.readAt(sample[:end-from], from) // a failure is reported when it is read
		if i := lines.LastIndex(sample[:n], delimiter, order); i >= 0 {
			ch.inspector.placeAt(f, f.fd, from+int64(i+len(delimiter)))
			return
		}
		if from == 0 || len(delimiter) >= sampleSize {
			return
		}
	}
}
