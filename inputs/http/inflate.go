package http

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// flateCost covers a window, the Huffman tables and a read buffer.
	flateCost = 64 << 10
	// zstdCost covers a decoder's tables and block buffers, and not its window.
	zstdCost = 640 << 10
	// wireSlack is more than compression adds to a small body that it cannot shrink.
	wireSlack = 16 << 10
)

// inflate turns r.rest from the compressed body into its text. A small body is received first, so
// that a slow sender of one holds no decompressor.
func (r *request) inflate(encoding string) error {
	// Without a bound, empty blocks could go on for ever.
	most := min(int64(r.in.settings.MaxBodySize), math.MaxInt64/4)
	source := io.Reader(http.MaxBytesReader(nil, io.NopCloser(r.rest), 2*most+wireSlack))
	ended := false
	for !ended && r.wire.Len() <= wholeSize+wireSlack {
		n, err := source.Read(r.buffer[:])
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return r.unreadable(err)
		}
		if err := r.spool(&r.wire, r.buffer[:n]); err != nil {
			return err
		}
	}
	if r.wire.Len() == 0 {
		r.rest = nil
		return nil
	}
	start := r.buffer[:min(r.wire.Len(), zstd.HeaderMaxSize)]
	if err := readSpooled(&r.wire, start, 0); err != nil {
		return err
	}
	source = io.MultiReader(io.NewSectionReader(&r.wire, 0, int64(r.wire.Len())), source)
	if encoding != "zstd" {
		isGzip := encoding != "deflate"
		if err := r.openFlate(source, isGzip, hasZlibHeader(start)); err != nil || !isGzip || !ended {
			return err
		}
		return r.checkGzipSize()
	}
	var frame zstd.Header
	if err := frame.Decode(start); err != nil {
		return r.unreadable(err)
	}
	if frame.FrameContentSize > uint64(most) {
		return r.tooLarge()
	}
	if ended && frame.FrameContentSize <= wholeSize {
		if done, err := r.inflateSmallZstd(frame); done || err != nil {
			return err
		}
	}
	return r.openZstd(source, frame)
}

// checkGzipSize refuses a body whose trailer says that it is too large, before any of it is taken.
// The last bytes of a damaged body can say anything, so inflating it decides which refusal is due.
func (r *request) checkGzipSize() error {
	trailer, most := r.buffer[:4], int64(r.in.settings.MaxBodySize)
	if err := readSpooled(&r.wire, trailer, r.wire.Len()-len(trailer)); err != nil {
		return err
	}
	if int64(binary.LittleEndian.Uint32(trailer)) <= most {
		return nil
	}
	if _, err := io.CopyN(io.Discard, r.rest, most+1); err != nil {
		return r.unreadable(err)
	}
	return r.tooLarge()
}

// hasZlibHeader tells the two formats that are sent as "deflate" apart (RFC 1950, section 2.2).
func hasZlibHeader(start []byte) bool {
	return len(start) >= 2 && start[0]&0x0F == 8 && (int(start[0])<<8|int(start[1]))%31 == 0
}

// gunzipper is kept between requests, because its tables are larger than most bodies.
type gunzipper struct {
	buffered bufio.Reader
	gzip.Reader
}

var idleGunzippers = sync.Pool{New: func() any { return new(gunzipper) }}

func (r *request) openFlate(source io.Reader, isGzip, isZlib bool) error {
	release, err := r.pin(flateCost)
	if err != nil {
		return err
	}
	r.giveBack = release
	switch {
	case isGzip:
		g := idleGunzippers.Get().(*gunzipper)
		r.giveBack = func() {
			g.buffered.Reset(nil)
			idleGunzippers.Put(g)
			release()
		}
		g.buffered.Reset(source)
		r.rest, err = g, g.Reset(&g.buffered)
	case isZlib:
		stream := soleStream{source: bufio.NewReader(source)}
		stream.text, err = zlib.NewReader(stream.source)
		r.rest = stream
	default:
		buffered := bufio.NewReader(source)
		r.rest = soleStream{text: flate.NewReader(buffered), source: buffered}
	}
	if err != nil {
		return r.unreadable(err)
	}
	return nil
}

// soleStream fails if the body goes on after a deflate stream, whose reader would ignore the rest.
type soleStream struct {
	text   io.Reader
	source *bufio.Reader
}

func (s soleStream) Read(p []byte) (int, error) {
	n, err := s.text.Read(p)
	if errors.Is(err, io.EOF) {
		_, err = s.source.Peek(1)
		if err == nil {
			err = errors.New("more follows the end of the compressed stream")
		}
	}
	return n, err
}

var idleZstd = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // valid options
	return decoder
}}

// inflateSmallZstd decodes the whole body at once, which needs no window however large a one the
// sender declared. It reports false if the text proves longer than expected.
func (r *request) inflateSmallZstd(frame zstd.Header) (done bool, err error) {
	size := wholeSize
	if frame.HasFCS {
		size = max(int(frame.FrameContentSize), r.wire.Len())
	}
	if int64(accounting.SlabSize(size)+zstdCost) > r.in.memory.Usage().Max/2 {
		return false, nil
	}
	// One charge covers the text and the decoder, since waiting for a second could deadlock.
	charge := accounting.SlabSize(size) + zstdCost
	reserve := func(use accounting.Use) *accounting.Refusal { return r.in.memory.Reserve(charge, use) }
	if err := r.admit(func() *accounting.Refusal { return r.charge(charge, reserve) }); err != nil {
		return false, err
	}
	output, _ := r.in.memory.Alloc(size, accounting.Overdraft)
	r.in.memory.Release(charge-zstdCost, accounting.Plain)
	defer r.in.memory.Release(zstdCost, accounting.Plain)
	defer output.Free()
	decoder := idleZstd.Get().(*zstd.Decoder)
	defer idleZstd.Put(decoder)

	err = r.view(&r.wire, 0, r.wire.Len(), func(wire []byte) error {
		text, err := decoder.DecodeAll(wire, output.Bytes()[:0])
		done = err == nil
		if done {
			return r.keep(text)
		}
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil
		}
		return r.unreadable(err)
	})
	if done {
		r.rest = nil
		r.closeInflater()
	}
	return done, err
}

func (r *request) openZstd(source io.Reader, frame zstd.Header) error {
	window := frame.WindowSize
	if frame.SingleSegment || frame.Skippable {
		window = max(frame.FrameContentSize, wholeSize) // the frames that follow may be larger
	}
	if half := uint64(r.in.memory.Usage().Max / 2); window > half || window+zstdCost > half/8*7 {
		return httpserver.Refuse(http.StatusRequestEntityTooLarge,
			"the body's zstd window of %s does not fit in the inputs budget: compress with a smaller one, send at most 1MiB at a time, or raise memory.limit",
			sdk.Size(min(window, math.MaxInt64)))
	}
	release, err := r.pin(int(window) + zstdCost)
	if err != nil {
		return err
	}
	r.giveBack = release
	if r.rest, err = newZstdStream(source, window); err != nil {
		return r.unreadable(err)
	}
	return nil
}

// newZstdStream returns a decoder that starts no goroutine, and so needs no closing.
func newZstdStream(source io.Reader, window uint64) (io.Reader, error) {
	return zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
}
