package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
)

const (
	// blockSize divides the length of a file whose last write was cut by a crash.
	blockSize = 4 << 10
	lockPause = 5 * time.Millisecond
)

// appender adds lines to a file, all of them or none.
type appender struct {
	ctx         context.Context
	file        *os.File
	sync        func(*os.File) error
	regular     bool    // not a device, which cannot be synced, cut or rotated
	start, size int64   // size counts what this appender adds as it is before compression
	member      *member // nil without compression
	err         error
}

func (o *output) openAppender(ctx context.Context, path string) (*appender, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	const flags = os.O_RDWR | os.O_APPEND | os.O_CREATE | syscall.O_NOCTTY
	modes := cmp.Or(o.modes, &compat.Modes{File: 0o640, Folder: 0o750})
	file, err := os.OpenFile(path, flags, modes.File)
	if errors.Is(err, fs.ErrNotExist) {
		err = makeFolder(filepath.Dir(path), modes.Folder)
		if err == nil {
			file, err = os.OpenFile(path, flags, modes.File)
		}
	}
	if err != nil {
		return nil, err
	}
	a := &appender{ctx: ctx, file: file, sync: o.sync}
	err = o.prepare(a)
	if errors.Is(err, errOtherFormat) {
		err = o.setAside(path)
		_ = file.Close()
		if err != nil {
			return nil, err
		}
		return o.openAppender(ctx, path)
	}
	if err == nil && o.Compression != "none" {
		a.member, err = newMember(ctx, a, o.Compression, o.memory)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return a, nil
}

func (o *output) prepare(a *appender) error {
	if err := a.lock(); err != nil {
		return err
	}
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return refusePipe(a.file.Name(), info)
	}
	a.regular = true
	a.start = info.Size()
	a.size = info.Size()
	if a.size == 0 {
		return syncFolder(filepath.Dir(a.file.Name()))
	}
	if o.Compression != "none" {
		cut, err := a.repairLastMember(o.Compression)
		if cut > 0 {
			o.logger.Warn("removed an incomplete compressed block that a crash had left", "path", a.file.Name(), "bytes", cut)
		}
		return err
	}
	if a.hasMarks() {
		return errOtherFormat
	}
	if !o.codec.WritesLines() {
		return nil
	}
	cut, err := a.repairLastLine(o.Codec == "json")
	if cut > 0 {
		o.logger.Warn("removed an incomplete line that a crash had left", "path", a.file.Name(), "bytes", cut)
	}
	return err
}

// lock keeps out other outputs with the same path, whose lines a cut would take too. It goes on
// without a lock where the filesystem has none.
func (a *appender) lock() error {
	for errors.Is(unix.Flock(int(a.file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		select {
		case <-time.After(lockPause):
		case <-a.ctx.Done():
			return fmt.Errorf("%s is locked by another writer: %w", a.file.Name(), context.Cause(a.ctx))
		}
	}
	return nil
}

// repairLastLine makes the file end with a newline. A last line that shows the marks of a crash was
// never accepted, and is cut. Any other may be somebody's text, and is ended.
func (a *appender) repairLastLine(json bool) (cut int64, err error) {
	var first, last [1]byte
	if _, err := a.file.ReadAt(last[:], a.size-1); err != nil || last[0] == '\n' {
		return 0, err
	}
	start, err := a.lastLineStart()
	if err != nil {
		return 0, err
	}
	if _, err := a.file.ReadAt(first[:], start); err != nil {
		return 0, err
	}
	torn := a.size%blockSize == 0 || last[0] == 0 || json && first[0] == '{' && last[0] != '}'
	if !torn {
		_, err := a.Write([]byte{'\n'})
		return 0, err
	}
	return a.cutTo(start)
}

// cutTo shortens the file to size, and returns how many bytes that removed.
func (a *appender) cutTo(size int64) (cut int64, err error) {
	cut = a.size - size
	a.start = size
	a.size = size
	return cut, a.file.Truncate(size)
}

func (a *appender) lastLineStart() (int64, error) {
	block := make([]byte, blockSize)
	for end := a.size; end > 0; end -= blockSize {
		start := max(end-blockSize, 0)
		if _, err := a.file.ReadAt(block[:end-start], start); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:end-start], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
	}
	return 0, nil
}

func (a *appender) Write(p []byte) (n int, err error) {
	if a.err == nil {
		a.err = context.Cause(a.ctx)
	}
	switch {
	case a.err != nil:
	case a.member != nil:
		n, a.err = a.member.Write(p)
	default:
		n, a.err = a.file.Write(p)
	}
	a.size += int64(n)
	return n, a.err
}

// finish writes what the stream and the compressor still hold. Its error is kept for the commit.
func (a *appender) finish(stream *encoder.Stream) {
	_ = stream.Flush()
	if a.member == nil {
		return
	}
	if a.err == nil {
		a.err = a.member.end()
	}
	a.member.Release()
}

// commit syncs and closes the file. After any failure it takes back all that was added, which also
// discards pages that a failed sync may have marked clean.
func (a *appender) commit() error {
	if a.regular && a.err == nil {
		a.err = a.sync(a.file)
	}
	if a.regular && a.err != nil {
		_ = a.file.Truncate(a.start) // or else the next open repairs it
	}
	_ = a.file.Close() // the sync has reported whatever this could
	return a.err
}

// makeFolder is os.MkdirAll, made durable.
func makeFolder(path string, mode fs.FileMode) error {
	parent := filepath.Dir(path)
	err := os.Mkdir(path, mode)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		err = makeFolder(parent, mode)
		if err == nil {
			err = os.Mkdir(path, mode)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // some network filesystems cannot
	}
	return errors.Join(err, folder.Close())
}
