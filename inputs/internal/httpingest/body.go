package httpingest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// body is what has been received of a request's body, and the means to get the rest.
type body struct {
	started  bool
	encoding string      // empty unless it is compressed
	wire     spool.Frame // the start of a compressed body, as it was sent
	text     spool.Frame // inflated, and not yet decoded
	rest     io.Reader   // what follows text; nil once the body has ended

	newlines        int    // in text
	size            int64  // of all the text so far
	releaseInflater func() // nil unless a decompressor is open

	earlyDelivery
}

func (b *body) closeBody() {
	b.text.Reset()
	b.endBody()
}

// endBody gives back what it took to read the body.
func (b *body) endBody() {
	b.rest = nil
	b.wire.Reset()
	b.closeInflater()
}

func (b *body) closeInflater() {
	if b.releaseInflater != nil {
		b.releaseInflater()
		b.releaseInflater = nil
	}
}

// ReceiveWhole spools the body, unless that has been done, and returns its inflated size. It refuses
// one above 3/8 of what the pipeline's inputs may hold, or about 1 MiB if that is more.
func (r *Request) ReceiveWhole() (size int, err error) {
	if r.started {
		return r.text.Len(), nil
	}
	// With a slab's rounding, this stays within the half of the account that cannot be pinned.
	limit := max(wholeSize+wholeSize/16, int(r.server.memory.Usage().Max/8*3))
	if err := r.openBody(); err != nil {
		return 0, err
	}
	if r.encoding == "" && r.message.ContentLength > int64(limit) {
		return 0, tooLargeToTakeWhole(limit)
	}
	if err := r.spoolUpTo(limit); err != nil {
		return 0, err
	}
	if r.rest != nil {
		return 0, tooLargeToTakeWhole(limit)
	}
	return r.text.Len(), nil
}

// ReadAt copies out a part of the body after [Request.ReceiveWhole].
func (r *Request) ReadAt(dst []byte, at int) error { return readSpooled(&r.text, dst, at) }

// receive spools the body's text until that ends, is longer than limit or proves slow.
func (r *Request) receive(limit int) error {
	if err := r.openBody(); err != nil {
		return err
	}
	return r.spoolUpTo(limit)
}

// openBody makes r.rest the body's text.
func (r *Request) openBody() error {
	r.started = true
	r.rest = r.conn.Body()
	switch encoding := strings.ToLower(strings.Join(r.message.Header["Content-Encoding"], ", ")); encoding {
	case "", "identity":
		if r.message.ContentLength > int64(r.server.settings.MaxBodySize) {
			return r.tooLarge()
		}
		r.text.Expect(int(min(r.message.ContentLength, wholeSize)))
		return nil
	case "gzip", "x-gzip", "deflate", "zstd":
		r.encoding = encoding
		return r.inflate()
	default:
		return httpserver.Refuse(http.StatusUnsupportedMediaType,
			"the Content-Encoding %.64q is not supported: use one of gzip, deflate and zstd, or none", encoding)
	}
}

func (r *Request) spoolUpTo(limit int) error {
	for r.rest != nil && r.text.Len() <= limit && !r.slow {
		if _, err := r.readMore(); err != nil {
			return err
		}
	}
	return nil
}

// readMore spools one read of the body's text, and reports whether more is likely to be at hand.
func (r *Request) readMore() (more bool, err error) {
	if r.text.Len() > 0 {
		r.scheduleEarlyDelivery()
	}
	n, readErr := r.rest.Read(r.buffer[:])
	ended := errors.Is(readErr, io.EOF)
	if ended {
		r.endBody()
	}
	if err := r.keep(r.buffer[:n]); err != nil {
		return false, err
	}
	if readErr != nil && !ended {
		return false, r.Unreadable(readErr)
	}
	return n == len(r.buffer) && !ended, nil
}

// keep adds to the text.
func (r *Request) keep(text []byte) error {
	r.size += int64(len(text))
	if r.size > int64(r.server.settings.MaxBodySize) {
		return r.tooLarge()
	}
	r.newlines += bytes.Count(text, []byte{'\n'})
	return r.spool(&r.text, text)
}

// spool appends to a frame. If the scratch file is full the request fails, which frees its part of that.
func (r *Request) spool(frame *spool.Frame, data []byte) error {
	frame.Append(data)
	if refusal := r.server.store.Refusal(); refusal != nil {
		return refusal
	}
	return nil
}

func readSpooled(frame *spool.Frame, dst []byte, at int) error {
	if n, err := frame.ReadAt(dst, int64(at)); n < len(dst) {
		return unavailable(accounting.InputPressure, "cannot read the body back from its scratch file: %v", err)
	}
	return nil
}

// view lends use a part of a spool in one piece. The caller must hold an admitted buffer that is as
// large, and use must not wait: if the account is full, requests take turns to overdraw it for the copy.
func (r *Request) view(frame *spool.Frame, at, length int, use func([]byte) error) error {
	if whole := frame.Lend(); whole != nil {
		defer frame.Unload()
		return use(whole[at : at+length])
	}
	piece := r.buffer[:]
	if length > len(piece) {
		larger, refusal := r.server.memory.Alloc(length, accounting.Plain)
		if refusal != nil {
			r.server.viewOverdraft.Lock()
			defer r.server.viewOverdraft.Unlock()
			larger, _ = r.server.memory.Alloc(length, accounting.Overdraft)
		}
		defer larger.Free()
		piece = larger.Bytes()
	}
	if err := readSpooled(frame, piece[:length], at); err != nil {
		return err
	}
	return use(piece[:length])
}
