package journal

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// windowSize is how much is read at a time in search of headers.
const windowSize = 4 << 10

// ErrDamaged is returned for a frame whose note or payload fails its checksum.
var ErrDamaged = errors.New("a frame fails its checksum")

// Reader reads the frames that a file had when it was opened.
type Reader struct {
	// Size is the file's. It may be lowered, to leave out frames that are still being written.
	Size int64
	// Skipped counts the bytes that belonged to no good header.
	Skipped int64

	file     vfs.File
	window   []byte
	windowAt int64
	body     []byte
}

// Open opens a file. It fails for a later version of the format, but not for damage.
func Open(fsys vfs.FS, path string) (*Reader, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, Size: info.Size}
	if r.Size >= Start {
		var start []byte
		start, err = r.peek(0, Start)
		if err == nil && string(start[:len(magic)]) == magic && start[len(magic)] > version {
			err = fmt.Errorf("%s has format version %d, and this program reads up to %d: upgrade it, or move the file away",
				path, start[len(magic)], version)
		}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close closes the file.
func (r *Reader) Close() { _ = r.file.Close() } // nothing was written

func (r *Reader) peek(position, n int64) ([]byte, error) {
	if position < r.windowAt || position+n > r.windowAt+int64(len(r.window)) {
		size := int(min(windowSize, r.Size-position))
		r.window = slices.Grow(r.window[:0], size)[:size]
		r.windowAt = position
		if err := r.read(r.window, position); err != nil {
			r.window = nil
			return nil, err
		}
	}
	return r.window[position-r.windowAt:][:n], nil
}

func (r *Reader) read(dst []byte, position int64) error {
	n, err := r.file.ReadAt(dst, position)
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}

// Find returns the first whole frame at or after position, or [io.EOF].
func (r *Reader) Find(position int64) (Frame, error) {
	for position = max(position, Start); position+HeaderSize <= r.Size; position++ {
		header, err := r.peek(position, HeaderSize)
		if err != nil {
			return Frame{}, err
		}
		if f, ok := decode(header, position); ok {
			if f.Next > r.Size {
				break
			}
			return f, nil
		}
		r.Skipped++
	}
	r.Skipped += max(r.Size-position, 0)
	return Frame{}, io.EOF
}

// Each visits every frame from position on, until visit fails.
func (r *Reader) Each(position int64, visit func(Frame) error) error {
	for {
		f, err := r.Find(position)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(f)
		}
		if err != nil {
			return err
		}
		position = f.Next
	}
}

// Body returns a frame's note and payload, valid until the next call.
func (r *Reader) Body(f Frame) (note, payload []byte, err error) {
	size := int(f.Next - f.Position - HeaderSize)
	r.body = slices.Grow(r.body[:0], size)[:size]
	if err := r.read(r.body, f.Position+HeaderSize); err != nil {
		return nil, nil, err
	}
	if checksum(r.body) != f.checksum {
		return nil, nil, ErrDamaged
	}
	return r.body[:f.noteSize], r.body[f.noteSize:], nil
}
