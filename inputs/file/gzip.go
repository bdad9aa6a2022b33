package file

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const (
	gzipMagic  = "\x1f\x8b\x08"
	gzipSuffix = ".gz"
	// inflaterCost is the heap that an inflater takes beside what it keeps.
	inflaterCost = 128 << 10
)

func isGzipName(path string) bool { return strings.HasSuffix(path, gzipSuffix) }

// contentOf returns the content of an open file, for a look at its samples.
func contentOf(f *file) content {
	if f.Compressed {
		return newInflater(f)
	}
	return f.fd
}

// inflater is the content of a compressed file. It keeps the bytes of its last read, and cannot go back
// further. The file must be open during each call.
type inflater struct {
	file     *file
	consumed int64 // of the file's own bytes
	reader   io.Reader
	err      error // io.EOF at the end

	first []byte // the head
	kept  []byte
	start int64 // the offset of kept in the content
}

func newInflater(f *file) *inflater {
	z := &inflater{file: f}
	z.reader = &members{packed: bufio.NewReaderSize(compressedBytes{z}, 32<<10)}
	z.fill(sampleSize)
	z.first = slices.Clone(z.kept)
	return z
}

// members reads the members of a gzip file in turn. It skips the zeros that pad a file to a block's size.
type members struct {
	packed  *bufio.Reader
	current gzip.Reader
	begun   bool // current is within a member
}

func (m *members) Read(buffer []byte) (int, error) {
	if !m.begun {
		if err := m.begin(); err != nil {
			return 0, err
		}
	}
	n, err := m.current.Read(buffer)
	if err == io.EOF {
		m.begun = false
		return n, nil
	}
	return n, err
}

// begin reads the next member's header. It returns io.EOF if there is none.
func (m *members) begin() error {
	next, err := m.packed.ReadByte()
	for err == nil && next == 0 {
		next, err = m.packed.ReadByte()
	}
	if err != nil {
		return err
	}
	_ = m.packed.UnreadByte() // it cannot fail after a read
	err = m.current.Reset(m.packed)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	m.current.Multistream(false)
	m.begun = err == nil
	return err
}

// compressedBytes reads an inflater's file through whichever descriptor that has at the time.
type compressedBytes struct{ *inflater }

func (c compressedBytes) Read(buffer []byte) (int, error) {
	n, err := c.file.fd.readAt(buffer, c.consumed)
	c.consumed += int64(n)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (z *inflater) head(*[sampleSize]byte) ([]byte, error) { return z.first, nil }

// readAt returns the bytes that come before any damage, and no error. See [inflater.damage].
func (z *inflater) readAt(buffer []byte, offset int64) (int, error) {
	passed := min(offset-z.start, int64(len(z.kept)))
	z.kept = z.kept[:copy(z.kept, z.kept[passed:])]
	z.start += passed
	if z.start < offset && z.err == nil {
		passed, z.err = io.CopyN(io.Discard, z.reader, offset-z.start)
		z.start += passed
	}
	z.fill(len(buffer))
	return copy(buffer, z.kept), nil
}

func (z *inflater) fill(size int) {
	z.kept = slices.Grow(z.kept, max(size-len(z.kept), 0))
	for len(z.kept) < size && z.err == nil {
		var n int
		n, z.err = z.reader.Read(z.kept[len(z.kept):size])
		z.kept = z.kept[:len(z.kept)+n]
	}
}

// damage returns why the content ended early, or nil.
func (z *inflater) damage() error {
	if z.err == io.EOF {
		return nil
	}
	return z.err
}
