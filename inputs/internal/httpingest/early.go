package httpingest

import (
	"io"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

// longestHold is how long a chunked body's events wait for the rest of it. A body that ends within
// that time is still taken whole. One that does not may be a pipe that stays open for hours.
const longestHold = time.Second

// earlyDelivery is the state of delivering a chunked body before it has ended.
type earlyDelivery struct {
	scheduled bool
	slow      bool // it has happened, so the rest of the body is streamed too
}

// scheduleEarlyDelivery is called before a read, while something is spooled.
func (r *Request) scheduleEarlyDelivery() {
	if !r.scheduled && r.message.ContentLength < 0 && r.newDecoder != nil && !r.fromWriter() {
		r.scheduled = true
		r.conn.Remind(time.Now().Add(longestHold), r.deliverEarly)
	}
}

func (r *Request) cancelEarlyDelivery() {
	if r.scheduled {
		r.scheduled = false
		r.conn.Remind(time.Time{}, nil)
	}
}

// deliverEarly emits what is spooled. It runs within a read that is waiting for the sender, and that
// read has the request's buffer.
func (r *Request) deliverEarly() error {
	r.scheduled = false
	memory, reading := r.server.memory, r.buffer
	if memory.Reserve(len(reading), accounting.Pinned) != nil {
		r.scheduleEarlyDelivery()
		return nil
	}
	defer memory.Release(len(reading), accounting.Pinned)
	r.buffer = new(readBuffer)
	defer func() { r.buffer = reading }()

	if r.encoding != "" && r.releaseInflater == nil {
		r.err = r.inflateEarly()
		return r.err
	}
	r.slow = true
	return r.deliver(false)
}

// inflateEarly delivers the start of a compressed body whose decompressor is not open yet. It uses one
// of its own, which ends with what has been received. The other one will skip that much text, and
// report any fault in the body.
func (r *Request) inflateEarly() error {
	defer r.closeInflater()
	text, err := r.openInflater(r.spooledWire())
	if err != nil {
		return nil // for now the body is held, as one with a length would be
	}
	r.slow = true
	round := r.server.memory.BufferSize() / 2
	for more := true; more; {
		n, err := text.Read(r.buffer[:])
		more = err == nil
		if err := r.keep(r.buffer[:n]); err != nil {
			return err
		}
		if more && r.text.Len() < round {
			continue
		}
		if err := r.deliver(false); err != nil {
			return err
		}
	}
	return nil
}

// skipDelivered reads past the text that inflateEarly has delivered.
func (r *Request) skipDelivered() error {
	if _, err := io.CopyN(io.Discard, r.rest, r.size); err != nil {
		return r.Unreadable(err)
	}
	return nil
}
