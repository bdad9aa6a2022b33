package file

import (
	"bytes"
	"io/fs"
)

// inspector reads samples of files, to tell whether one is the file of a record, or a copy of another. It leaves it to
// its callers to act on the answer: it adds, moves and drops no record.
type inspector struct {
	config    *config
	clock     *clock
	openFiles *openFiles

	samples [2][sampleSize]byte
}

// head returns the start of some content, which is valid until the inspector's next call.
func (in *inspector) head(c content) ([]byte, error) { return c.head(&in.samples[1]) }

// inspect opens a file, and returns a record that belongs to no source yet, with the file's head.
func (in *inspector) inspect(path string) (_ *file, head []byte, _ error) {
	fd, info, err := openPath(path)
	if err != nil {
		return nil, nil, err
	}
	f := &file{fd: fd, location: path, changed: in.clock.now}
	f.Device = info.device
	f.Inode = info.number
	f.Born = info.born
	f.Size = info.size
	f.Modified = info.modified
	if info.regular {
		head, err = in.head(fd)
	} else {
		err = whyIrregular(path)
	}
	if err != nil {
		fd.close()
		return nil, nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	f.Compressed = bytes.HasPrefix(head, []byte(gzipMagic))
	if f.Compressed {
		head, _ = newInflater(f).head(nil) // damage is reported when it is read
	}
	f.extendHead(head)
	f.Tail = in.tailAt(fd, f.Size)
	return f, head, nil
}

// inspectSibling is inspect, and returns errMoved if another file has the sibling's name by now, or none.
func (in *inspector) inspectSibling(other sibling) (*file, error) {
	f, _, err := in.inspect(other.path)
	if err == nil && !f.is(other.fileInfo) {
		in.openFiles.close(f)
		return nil, errMoved
	}
	if isAbsent(err) {
		return nil, errMoved
	}
	return f, err
}

// comparison is how some content compares with a file's record.
type comparison int

const (
	different comparison = iota
	shorter              // it has the head, and ends before the position
	same
)

// compare reads the samples of some content.
func (in *inspector) compare(f *file, c content) (comparison, error) {
	sample := in.samples[0][:f.anchorSize()]
	n, err := c.readAt(sample, f.Offset-int64(len(sample)))
	if err != nil {
		return different, err
	}
	head, err := in.head(c)
	switch {
	case err != nil || !f.hasHead(head):
		return different, err
	case n < len(sample):
		return shorter, nil
	case !f.hasAnchor(sample):
		return different, nil
	}
	return same, nil
}

// tailAt returns the hash of the bytes just before an offset of some content.
func (in *inspector) tailAt(c content, offset int64) uint64 {
	sample := in.samples[0][:min(offset, sampleSize)]
	n, _ := c.readAt(sample, offset-int64(len(sample))) // after a failure the hash will not match
	return hash(sample[:n])
}

// placeAt moves the position up to which a file has been read to an offset of its content.
func (in *inspector) placeAt(f *file, c content, offset int64) {
	f.Position = position{}
	f.Offset = offset
	f.Anchor = in.tailAt(c, offset)
	f.examined = offset
}

// keepsTail reports whether an open file still has the bytes that it ended with, and notes those that it ends with
// now. It matters only while so little has been read that the next file could start with all of that.
func (in *inspector) keepsTail(f *file, size int64) bool {
	if f.Compressed || f.safe.Offset >= provenLength {
		return true
	}
	tail := f.Tail
	if size != f.Size || f.Rotated {
		tail = in.tailAt(f.fd, size)
	}
	if !f.Rotated && in.tailAt(f.fd, f.Size) != f.Tail {
		return false
	}
	f.Tail = tail
	return true
}

// isIntact reports whether a file that was just inspected still ends as it did, as far as can be told.
func (in *inspector) isIntact(f *file) bool {
	if f.source != nil || in.openFiles.open(f) != nil {
		return true
	}
	defer in.openFiles.release(f)
	return in.tailAt(f.fd, f.Size) == f.Tail
}
