// Package compress lends gzip and zstd compressors, each charged to an account while it is in use.
package compress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	// charge covers the tables, the window and the buffer of either kind of compressor.
	charge = 1 << 20
	// bufferSize gathers the output, which gzip writes a few hundred bytes at a time.
	bufferSize = 32 << 10
)

// Compressors are shared by all outputs, so that an idle one holds none. The options are constants
// that the constructors accept.
var (
	idleGzip = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return newEngine(w)
	}}
	idleZstd = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true))
		return newEngine(w)
	}}
)

// spare is held by the one compressor in the process that may be an overdraft.
var spare = make(chan struct{}, 1)

// Extension returns what a file with that compression has at the end of its name.
func Extension(compression string) string {
	switch compression {
	case "gzip":
		return ".gz"
	case "zstd":
		return ".zst"
	}
	return ""
}

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

// engine is a compressor with a buffer behind it.
type engine struct {
	compressor resettableWriter
	out        *bufio.Writer
}

func newEngine(w resettableWriter) *engine { return &engine{w, bufio.NewWriterSize(nil, bufferSize)} }

// Writer is a compressor that is in use. Call Reset before the first write, and Release at the end.
type Writer struct {
	engine  *engine
	pool    *sync.Pool
	memory  *accounting.Account
	isSpare bool
}

func poolOf(compression string) *sync.Pool {
	switch compression {
	case "gzip":
		return &idleGzip
	case "zstd":
		return &idleZstd
	}
	return nil
}

// Take returns nil unless the compression is "gzip" or "zstd" and the account has room.
func Take(compression string, memory *accounting.Account) *Writer {
	pool := poolOf(compression)
	if pool == nil || memory.Reserve(charge, accounting.Plain) != nil {
		return nil
	}
	return &Writer{engine: pool.Get().(*engine), pool: pool, memory: memory}
}

// Await returns a "gzip" or "zstd" compressor however small the account is. Accounts without room take
// turns with one spare, so the caller must not wait for the network while it has the compressor.
func Await(ctx context.Context, compression string, memory *accounting.Account) (*Writer, error) {
	w := &Writer{pool: poolOf(compression), memory: memory}
	for !w.isSpare {
		refusal := memory.Reserve(charge, accounting.Plain)
		if refusal == nil {
			break
		}
		select {
		case spare <- struct{}{}:
			_ = memory.Reserve(charge, accounting.Overdraft)
			w.isSpare = true
		case <-refusal.Retry:
		case <-ctx.Done():
			return nil, fmt.Errorf("no delivery memory to compress events in: %w (%w)", refusal, context.Cause(ctx))
		}
	}
	w.engine = w.pool.Get().(*engine)
	return w, nil
}

// Reset starts a new gzip member or zstd frame, to be written to dst.
func (w *Writer) Reset(dst io.Writer) {
	w.engine.out.Reset(dst)
	w.engine.compressor.Reset(w.engine.out)
}

// Write implements io.Writer.
func (w *Writer) Write(p []byte) (int, error) { return w.engine.compressor.Write(p) }

// Close ends the member or the frame.
func (w *Writer) Close() error {
	if err := w.engine.compressor.Close(); err != nil {
		return err
	}
	return w.engine.out.Flush()
}

// Release gives the compressor back. It may be called more than once.
func (w *Writer) Release() {
	if w.engine == nil {
		return
	}
	w.Reset(io.Discard)
	w.pool.Put(w.engine)
	w.engine = nil
	w.memory.Release(charge, accounting.Plain)
	if w.isSpare {
		<-spare
	}
}
