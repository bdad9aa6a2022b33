package http

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// body is what has been received of a request's body, and the means to get the rest.
type body struct {
	wire spool.Frame // the start of a compressed body, as it was sent
	text spool.Frame // inflated, and not yet decoded
	rest io.Reader   // what follows text; nil once the body has ended

	newlines int    // in text
	size     int64  // of all the text so far
	giveBack func() // releases the decompressor, if there is one
}

func (b *body) closeBody() {
	b.text.Reset()
	b.closeInflater()
}

func (b *body) closeInflater() {
	b.wire.Reset()
	if b.giveBack != nil {
		b.giveBack()
		b.giveBack = nil
	}
}

// receive spools the body's text until that ends or is longer than limit.
func (r *request) receive(limit int) error {
	encoding := r.message.Header.Get("Content-Encoding")
	if all := r.message.Header["Content-Encoding"]; len(all) > 1 {
		encoding = strings.Join(all, ", ")
	}
	r.rest = r.conn.Body()
	encoding = strings.ToLower(encoding)
	switch encoding {
	case "", "identity":
		if r.message.ContentLength > int64(r.in.settings.MaxBodySize) {
			return r.tooLarge()
		}
		if r.message.ContentLength > int64(limit) && r.fromWriter() {
			return r.tooLargeForWriter(limit)
		}
	case "gzip", "x-gzip", "deflate", "zstd":
		if err := r.inflate(encoding); err != nil {
			return err
		}
	default:
		return httpserver.Refuse(http.StatusUnsupportedMediaType,
			"the Content-Encoding %.64q is not supported: use one of gzip, deflate and zstd, or none", encoding)
	}
	for r.rest != nil && r.text.Len() <= limit {
		if _, err := r.readMore(); err != nil {
			return err
		}
	}
	return nil
}

// readMore spools one read of the body's text, and reports whether more is likely to be at hand.
func (r *request) readMore() (more bool, err error) {
	n, err := r.rest.Read(r.buffer[:])
	if errors.Is(err, io.EOF) {
		r.rest, err = nil, nil
		r.closeInflater()
	}
	if fault := r.keep(r.buffer[:n]); fault != nil {
		return false, fault
	}
	if err != nil {
		return false, r.unreadable(err)
	}
	return n == len(r.buffer) && r.rest != nil, nil
}

// keep adds to the text.
func (r *request) keep(text []byte) error {
	r.size += int64(len(text))
	if r.size > int64(r.in.settings.MaxBodySize) {
		return r.tooLarge()
	}
	r.newlines += bytes.Count(text, []byte{'\n'})
	return r.spool(&r.text, text)
}

func (r *request) spool(frame *spool.Frame, data []byte) error {
	frame.Append(data)
	if r.in.store.Stuck() {
		return unavailable(accounting.InputPressure, "the body fits neither in memory nor in the scratch file")
	}
	return nil
}

func readSpooled(frame *spool.Frame, dst []byte, at int) error {
	if n, err := frame.ReadAt(dst, int64(at)); n < len(dst) {
		return unavailable(accounting.InputPressure, "the scratch file did not give the body back: %v", err)
	}
	return nil
}

func (r *request) tooLarge() error {
	return httpserver.Refuse(http.StatusRequestEntityTooLarge,
		"the body is larger than max_body_size (%s): send fewer events at a time", r.in.settings.MaxBodySize)
}

func (r *request) tooLargeForWriter(limit int) error {
	return httpserver.Refuse(http.StatusRequestEntityTooLarge,
		"a writer's request is taken whole, and the inputs budget allows one of %s: send fewer events at a time, or raise memory.limit",
		sdk.Size(limit))
}
