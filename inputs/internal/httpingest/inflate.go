package httpingest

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
func (r *Request) inflate() (err error) {
	// Without a bound, empty blocks could go on for ever.
	most := min(int64(r.server.settings.MaxBodySize), math.MaxInt64/4)
	source := http.MaxBytesReader(nil, io.NopCloser(r.rest), 2*most+wireSlack)
	ended, err := r.receiveWire(source)
	if err != nil {
		return err
	}
	if r.wire.Len() == 0 {
		r.rest = nil
		return nil
	}
	whole := ended && !r.slow
	if whole && r.encoding == "zstd" {
		if done, err := r.inflateSmallZstd(); done || err != nil {
			return err
		}
	}
	r.rest, err = r.openInflater(io.MultiReader(r.spooledWire(), source))
	switch {
	case err != nil:
		return err
	case r.slow:
		return r.skipDelivered()
	case whole && r.isGzip():
		return r.checkGzipSize()
	}
	return nil
}

// receiveWire spools the compressed body until it ends, or proves to be large or slow.
func (r *Request) receiveWire(source io.Reader) (ended bool, err error) {
	for !ended && r.wire.Len() <= wholeSize+wireSlack && !r.slow {
		if r.wire.Len() > 0 {
			r.scheduleEarlyDelivery()
		}
		n, err := source.Read(r.buffer[:])
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return false, r.Unreadable(err)
		}
		if err := r.spool(&r.wire, r.buffer[:n]); err != nil {
			return false, err
		}
	}
	r.cancelEarlyDelivery()
	return ended, nil
}

func (r *Request) spooledWire() io.Reader {
	return io.NewSectionReader(&r.wire, 0, int64(r.wire.Len()))
}

// wireStart returns enough of the compressed body to hold its header.
func (r *Request) wireStart() ([]byte, error) {
	start := r.buffer[:min(r.wire.Len(), zstd.HeaderMaxSize)]
	return start, readSpooled(&r.wire, start, 0)
}

func (r *Request) isGzip() bool { return r.encoding == "gzip" || r.encoding == "x-gzip" }

// openInflater waits for a decompressor, and returns the text of source, which is the body from its start.
func (r *Request) openInflater(source io.Reader) (io.Reader, error) {
	if r.encoding == "zstd" {
		return r.openZstd(source)
	}
	return r.openFlate(source)
}

// checkGzipSize refuses a body whose trailer says that it is too large, before any of it is taken.
// The last bytes of a damaged body can say anything, so inflating it decides which refusal is due.
func (r *Request) checkGzipSize() error {
	trailer, most := r.buffer[:4], int64(r.server.settings.MaxBodySize)
	if err := readSpooled(&r.wire, trailer, r.wire.Len()-len(trailer)); err != nil {
		return err
	}
	if int64(binary.LittleEndian.Uint32(trailer)) <= most {
		return nil
	}
	if _, err := io.CopyN(io.Discard, r.rest, most+1); err != nil {
		return r.Unreadable(err)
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

func (r *Request) openFlate(source io.Reader) (text io.Reader, err error) {
	start, err := r.wireStart()
	if err != nil {
		return nil, err
	}
	release, err := r.pin(flateCost)
	if err != nil {
		return nil, err
	}
	r.releaseInflater = release
	switch {
	case r.isGzip():
		g := idleGunzippers.Get().(*gunzipper)
		r.releaseInflater = func() {
			g.buffered.Reset(nil)
			idleGunzippers.Put(g)
			release()
		}
		g.buffered.Reset(source)
		text = g
		err = g.Reset(&g.buffered)
	case hasZlibHeader(start):
		stream := soleStream{source: bufio.NewReader(source)}
		stream.text, err = zlib.NewReader(stream.source)
		text = stream
	default:
		buffered := bufio.NewReader(source)
		text = soleStream{text: flate.NewReader(buffered), source: buffered}
	}
	if err != nil {
		return nil, r.Unreadable(err)
	}
	return text, nil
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
			err = errors.New("there is extra data after the end of the compressed stream")
		}
	}
	return n, err
}

var idleZstd = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // valid options
	return decoder
}}

// zstdFrame returns the header of the body's first frame.
func (r *Request) zstdFrame() (frame zstd.Header, err error) {
	start, err := r.wireStart()
	if err != nil {
		return frame, err
	}
	if err := frame.Decode(start); err != nil {
		return frame, r.Unreadable(err)
	}
	if frame.FrameContentSize > uint64(r.server.settings.MaxBodySize) {
		return frame, r.tooLarge()
	}
	return frame, nil
}

// inflateSmallZstd decodes the whole body at once, which needs no window however large a one the
// sender declared. It reports false if the text is not small after all.
func (r *Request) inflateSmallZstd() (done bool, err error) {
	frame, err := r.zstdFrame()
	if err != nil || frame.FrameContentSize > wholeSize {
		return false, err
	}
	size := wholeSize
	if frame.HasFCS {
		size = max(int(frame.FrameContentSize), r.wire.Len())
	}
	if int64(accounting.SlabSize(size)+zstdCost) > r.server.memory.Usage().Max/2 {
		return false, nil
	}
	// One charge covers the text and the decoder, since waiting for a second could deadlock.
	charge := accounting.SlabSize(size) + zstdCost
	reserve := func(use accounting.Use) *accounting.Refusal { return r.server.memory.Reserve(charge, use) }
	if err := r.admit(func() *accounting.Refusal { return r.charge(charge, reserve) }); err != nil {
		return false, err
	}
	// The text's part of the charge is exchanged for a slab, so this overdraft adds nothing.
	output, _ := r.server.memory.Alloc(size, accounting.Overdraft)
	r.server.memory.Release(charge-zstdCost, accounting.Plain)
	defer r.server.memory.Release(zstdCost, accounting.Plain)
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
		return r.Unreadable(err)
	})
	if done {
		r.endBody()
	}
	return done, err
}

func (r *Request) openZstd(source io.Reader) (io.Reader, error) {
	frame, err := r.zstdFrame()
	if err != nil {
		return nil, err
	}
	window := frame.WindowSize
	if frame.SingleSegment || frame.Skippable {
		window = max(frame.FrameContentSize, wholeSize) // the frames that follow may be larger
	}
	if half := uint64(r.server.memory.Usage().Max / 2); window > half || window+zstdCost > half/8*7 {
		return nil, httpserver.Refuse(http.StatusRequestEntityTooLarge,
			"the body's zstd window of %s does not fit in the inputs budget: compress with a smaller one, send at most 1MiB at a time, or raise memory.limit",
			sdk.Size(min(window, math.MaxInt64)))
	}
	release, err := r.pin(int(window) + zstdCost)
	if err != nil {
		return nil, err
	}
	r.releaseInflater = release
	text, err := newZstdStream(source, window)
	if err != nil {
		return nil, r.Unreadable(err)
	}
	return text, nil
}

// newZstdStream returns a decoder that starts no goroutine, and so needs no closing.
func newZstdStream(source io.Reader, window uint64) (io.Reader, error) {
	return zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
}
