package file

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/outputs/internal/compress"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Each write to a compressed file is a gzip member or a zstd frame of its own, between two marks:
//
//	begin mark | member | end mark
//
// A mark is a member without content, so any reader passes over it. Its note holds its own offset in the
// file, which keeps an event's text from passing for one.
//
//	note: "pipeline" | 'b' or 'e' | u64 offset, little-endian
//
// A file that closes with an end mark is whole, and that takes one read to tell. If its last mark is a
// begin mark, a crash cut that write short. It was never accepted and is removed, since no reader would
// get past it to the later ones.
const (
	noteTag   = "pipeline"
	beginMark = 'b'
	endMark   = 'e'

	// A gzip header with an extra field of one subfield, and then an empty block, a CRC and a size.
	gzipBeforeNote = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff" + "\x15\x00" + "pl\x11\x00"
	gzipAfterNote  = "\x03\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	// An empty zstd frame, by whose magic number programs know the file, and a skippable frame's header.
	zstdBeforeNote = "\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00" + "\x50\x2a\x4d\x18\x11\x00\x00\x00"
)

// errOtherFormat says that appending would leave a file that is unreadable as a whole.
var errOtherFormat = errors.New("the file was written with another compression")

func mark(compression string, kind byte, offset int64) []byte {
	before, after := gzipBeforeNote, gzipAfterNote
	if compression == "zstd" {
		before, after = zstdBeforeNote, ""
	}
	m := append([]byte(before+noteTag), kind)
	m = binary.LittleEndian.AppendUint64(m, uint64(offset))
	return append(m, after...)
}

// memberOverhead is the most that compression adds to a write of so many bytes.
func memberOverhead(size int64) int64 { return 160 + size/512 }

// Warnings points out a name that would mislead readers.
func (s settings) Warnings() []error {
	extension := filepath.Ext(s.Path.String())
	for _, compression := range []string{"gzip", "zstd"} {
		if extension == compress.Extension(compression) && s.Compression != compression {
			return []error{sdk.Invalid("path", "ends in %s, but compression is %q: set compression = %q, or change the name",
				extension, s.Compression, compression)}
		}
	}
	if wanted := compress.Extension(s.Compression); wanted != "" && extension != wanted {
		return []error{sdk.Invalid("path", "does not end in %s, although compression is %q: add that to the name", wanted, s.Compression)}
	}
	return nil
}

// Defaults is laid over the spec's defaults when the config is built. Each delivery is compressed alone,
// and small ones would not shrink.
func (o *output) Defaults() (defaults map[string]string, fixed []string) {
	if o.Compression == "none" {
		return nil, nil
	}
	return map[string]string{"batch.linger": "250ms"}, nil
}

// setAside gives a file the name of a rotated one.
func (o *output) setAside(path string) error {
	if err := rotate(path, 0, o.logger); err != nil {
		return err
	}
	o.logger.Warn("a file was written with another compression or by another program, so it is rotated and a new one is started", "path", path)
	return nil
}

// member is one write to a compressed file.
type member struct {
	*compress.Writer
	compression string
	out         offsetWriter
}

type offsetWriter struct {
	file   io.Writer
	offset int64
}

func (w *offsetWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.offset += int64(n)
	return n, err
}

// newMember leaves a failure to write in the appender, whose commit takes back what was written.
func newMember(ctx context.Context, a *appender, compression string, memory *accounting.Account) (*member, error) {
	compressor, err := compress.Await(ctx, compression, memory)
	if err != nil {
		return nil, err
	}
	m := &member{Writer: compressor, compression: compression, out: offsetWriter{a.file, a.start}}
	m.Reset(&m.out)
	a.err = m.mark(beginMark)
	return m, nil
}

func (m *member) mark(kind byte) error {
	_, err := m.out.Write(mark(m.compression, kind, m.out.offset))
	return err
}

func (m *member) end() error {
	if err := m.Close(); err != nil {
		return err
	}
	return m.mark(endMark)
}

// hasMarks reports whether the file was begun with compression.
func (a *appender) hasMarks() bool {
	start := make([]byte, len(zstdBeforeNote))
	n, _ := a.file.ReadAt(start, 0)
	return bytes.HasPrefix(start[:n], []byte(gzipBeforeNote)) || string(start[:n]) == zstdBeforeNote
}

// repairLastMember makes the file close with an end mark, or else be empty. It returns errOtherFormat, and
// changes nothing, if the file closes with something that this output did not write.
func (a *appender) repairLastMember(compression string) (cut int64, err error) {
	whole, torn, err := a.lastMark(compression)
	if err != nil || whole == a.size {
		return 0, err
	}
	if !torn {
		// The crash may have come within the begin mark, or a power cut may have left zeros for it.
		begin := mark(compression, beginMark, whole)
		tail := make([]byte, min(int64(len(begin)), a.size-whole))
		if _, err := a.file.ReadAt(tail, whole); err != nil {
			return 0, err
		}
		if !bytes.HasPrefix(begin, bytes.TrimRight(tail, "\x00")) {
			return 0, errOtherFormat
		}
	}
	return a.cutTo(whole)
}

// lastMark returns where the last whole write ends, and whether a begin mark follows that.
func (a *appender) lastMark(compression string) (whole int64, torn bool, err error) {
	sample := mark(compression, endMark, 0)
	head := sample[:bytes.Index(sample, []byte(noteTag))+len(noteTag)]
	var block []byte
	for end, size := a.size, int64(len(sample)); end >= int64(len(sample)); size = 16 * blockSize {
		if a.ctx.Err() != nil {
			return 0, false, context.Cause(a.ctx)
		}
		start := max(end-size, 0)
		block = slices.Grow(block[:0], int(size))[:end-start]
		if _, err := a.file.ReadAt(block, start); err != nil {
			return 0, false, err
		}
		for i := bytes.LastIndex(block, head); i >= 0; i = bytes.LastIndex(block[:i], head) {
			offset := start + int64(i)
			if bytes.HasPrefix(block[i:], mark(compression, endMark, offset)) {
				return offset + int64(len(sample)), false, nil
			}
			if bytes.HasPrefix(block[i:], mark(compression, beginMark, offset)) {
				return offset, true, nil
			}
		}
		end = start + int64(len(sample)) - 1 // a mark may lie across two blocks
	}
	return 0, false, nil
}
