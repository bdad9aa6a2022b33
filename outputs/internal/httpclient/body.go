package httpclient

import (
	"context"
	"io"
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/outputs/internal/compress"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
)

// body is a request's body, whose length is always known: many receivers refuse chunked requests.
//
// It is encoded into charged chunks. If the account refuses one, the chunks are dropped and the rest
// is only measured; it is then encoded a second time, straight into the connection. Only the
// stream's buffer is waited for, so requests cannot deadlock on each other's memory.
type body struct {
	memory     *accounting.Account
	encode     func(*encoder.Stream) error
	stream     *encoder.Stream
	compressor *compress.Writer // nil if the body is sent as it is

	length   int64
	chunks   []*accounting.Buffer
	unfilled []byte // the end of the last chunk
	outgrown bool

	stop func() // ends the latest reader, and waits until it has let go of our memory
}

func newBody(ctx context.Context, memory *accounting.Account, compression string, encode func(*encoder.Stream) error) (*body, error) {
	stream, err := encoder.NewStream(ctx, nil, memory)
	if err != nil {
		return nil, err
	}
	b := &body{memory: memory, encode: encode, stream: stream, stop: func() {}}
	// Sending a body as it is, which every receiver takes, is better than waiting for other outputs to drain.
	b.compressor = compress.Take(compression, memory)
	if err := b.encodeTo(b); err != nil {
		b.free()
		return nil, err
	}
	if !b.outgrown {
		b.freeEncoders()
	}
	return b, nil
}

func (b *body) encodeTo(w io.Writer) error {
	if b.compressor != nil {
		b.compressor.Reset(w)
		w = b.compressor
	}
	b.stream.Reset(w)
	if err := b.encode(b.stream); err != nil {
		return err
	}
	if err := b.stream.Flush(); err != nil || b.compressor == nil {
		return err
	}
	return b.compressor.Close()
}

// Write keeps and measures the first encoding.
func (b *body) Write(p []byte) (int, error) {
	b.length += int64(len(p))
	for rest := p; len(rest) > 0 && !b.outgrown; {
		if len(b.unfilled) == 0 {
			b.grow(len(rest))
		}
		n := copy(b.unfilled, rest)
		b.unfilled = b.unfilled[n:]
		rest = rest[n:]
	}
	return len(p), nil
}

func (b *body) grow(wanted int) {
	// A body may wait long for its answer, so it borrows nothing beyond the equal share.
	size := min(max(wanted, int(b.length)), b.memory.BufferSize())
	if usage := b.memory.Usage(); usage.Used+int64(size) <= usage.Share {
		if chunk, refusal := b.memory.Alloc(size, accounting.Plain); refusal == nil {
			b.chunks = append(b.chunks, chunk)
			b.unfilled = chunk.Bytes()
			return
		}
	}
	b.freeChunks()
	b.outgrown = true
}

// open returns a reader from the start, and ends the one before.
func (b *body) open() io.ReadCloser {
	b.stop()
	if !b.outgrown {
		r := &chunkReader{chunks: b.chunks, left: b.length}
		b.stop = func() { _ = r.Close() }
		return r
	}
	r, w := io.Pipe()
	var encoding sync.WaitGroup
	encoding.Go(func() { w.CloseWithError(b.encodeTo(w)) })
	b.stop = func() {
		_ = r.Close()
		encoding.Wait()
	}
	return r
}

func (b *body) free() {
	b.stop()
	b.freeChunks()
	b.freeEncoders()
}

func (b *body) freeChunks() {
	for _, chunk := range b.chunks {
		chunk.Free()
	}
	b.chunks, b.unfilled = nil, nil
}

func (b *body) freeEncoders() {
	b.stream.Free()
	if b.compressor != nil {
		b.compressor.Release()
	}
}

// chunkReader has a lock because the transport may still be reading when a response has come back
// and the chunks are to be freed.
type chunkReader struct {
	mu      sync.Mutex
	chunks  []*accounting.Buffer
	current []byte
	left    int64
	closed  bool
}

func (r *chunkReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.left == 0:
		return 0, io.EOF
	case r.closed:
		return 0, io.ErrClosedPipe
	case len(r.current) == 0:
		r.current, r.chunks = r.chunks[0].Bytes(), r.chunks[1:]
	}
	n := copy(p, r.current[:min(int64(len(r.current)), r.left)])
	r.current = r.current[n:]
	r.left -= int64(n)
	return n, nil
}

func (r *chunkReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return nil
}
