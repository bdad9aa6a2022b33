package httpclient

import (
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
)

// compressorCharge covers the tables and the window of either kind of compressor.
const compressorCharge = 1 << 20

// Compressors are shared by all outputs, so that an idle one holds none. The options are constants
// that the constructors accept.
var (
	idleGzip = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return w
	}}
	idleZstd = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true))
		return w
	}}
)

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compressor is one that is in use, and charged.
type compressor struct {
	resettableWriter
	pool   *sync.Pool
	memory *accounting.Account
}

// takeCompressor returns nil if none is wanted or there is no memory for one. Sending a body as it
// is, which every receiver takes, is better than waiting for other outputs to drain.
func takeCompressor(compression string, memory *accounting.Account) *compressor {
	var pool *sync.Pool
	switch compression {
	case "gzip":
		pool = &idleGzip
	case "zstd":
		pool = &idleZstd
	}
	if pool == nil || memory.Reserve(compressorCharge, accounting.Plain) != nil {
		return nil
	}
	return &compressor{pool.Get().(resettableWriter), pool, memory}
}

// release may be called more than once.
func (c *compressor) release() {
	if c.resettableWriter != nil {
		c.Reset(io.Discard)
		c.pool.Put(c.resettableWriter)
		c.memory.Release(compressorCharge, accounting.Plain)
		c.resettableWriter = nil
	}
}
