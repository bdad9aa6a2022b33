package httpingest

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
)

// wholeSize is the largest body that [Request.Decode] takes whole or not at all, a writer's aside.
const wholeSize = 1 << 20

// Decoder turns one body into events, which it appends to [Request.Room]. An error fails the request.
type Decoder interface {
	// Write takes the next piece of the inflated body. It is not empty, and is valid during the call.
	Write(piece []byte) error
	// Finish follows the last piece, unless the body broke off or there was an error.
	Finish() error
	// Close gives back what the decoder holds. If kept is false, its events were all discarded.
	Close(kept bool)
}

// decoding is the state of a body on its way into batches.
type decoding struct {
	newDecoder func(*Request) Decoder
	decoder    Decoder // of a stream, once it has begun
	whole      bool    // the events must fit in the batch at hand
	undecoded  int     // the bytes of spooled text that are still to be decoded
	err        error   // why there was no batch
}

// outgrown says that the events of a whole body did not fit in their batch.
type outgrown struct{ needed int }

func (o *outgrown) Error() string { return fmt.Sprintf("the events need at least %d bytes", o.needed) }

// Decode takes the body of a protocol that can be read a piece at a time.
//
// A body of up to 1 MiB is taken whole or not at all. A larger one, or a chunked one that is slow to
// end, is streamed: its sender is slowed and not refused, and after a failure the events before it
// stay taken.
//
// If the events of a whole body outgrow their batch, they are discarded and newDecoder is called
// again. For an empty body it is not called.
func (r *Request) Decode(newDecoder func(*Request) Decoder) error {
	r.newDecoder = newDecoder
	if r.fromWriter() {
		return r.decodeEntry()
	}
	defer r.closeDecoder()
	if err := r.receive(wholeSize); err != nil {
		return err
	}
	if r.rest != nil || r.slow {
		return r.stream()
	}
	if r.text.Len() == 0 {
		return nil
	}
	fitted, err := r.takeWhole(r.estimate(), r.decodeSpooled)
	if fitted {
		return err
	}
	return r.stream()
}

// decodeEntry takes a writer's request.
func (r *Request) decodeEntry() error {
	size, err := r.ReceiveWhole()
	if err != nil {
		return err
	}
	if size > 0 {
		return r.requireWhole(r.estimate(), r.decodeSpooled)
	}
	if err := r.admit(r.walRefusal); err != nil {
		return err
	}
	return r.emit()
}

// estimate returns the size of the events in the spooled text, if each is a line.
func (r *Request) estimate() int {
	// A body of blank lines must not ask for more than it can ever be given.
	return r.text.Len() + min(event.RecordOverhead*(r.newlines+1), int(r.server.memory.Usage().Max/4))
}

// largestBatch is the most that is asked for the events of a whole body.
func (r *Request) largestBatch() int { return int(r.server.memory.Usage().Max / 8 * 5) }

// requireWhole is takeWhole for a body that cannot be streamed.
func (r *Request) requireWhole(size int, fill func() error) error {
	fitted, err := r.takeWhole(size, fill)
	if !fitted {
		return tooLargeToTakeWhole(r.largestBatch())
	}
	return err
}

// takeWhole emits what fill appends as one batch. That starts at size bytes, and is admitted anew
// each time it proves too small, since growing it in place would be an overdraft. If the largest
// batch is too small too, nothing is taken and fitted is false.
func (r *Request) takeWhole(size int, fill func() error) (fitted bool, err error) {
	r.whole = true
	defer func() { r.whole = false }()
	for {
		if err := r.startBatch(size); err != nil {
			return true, err
		}
		err := fill()
		short, retry := errors.AsType[*outgrown](r.err)
		if !retry && err != nil {
			return true, cmp.Or(r.err, err)
		}
		if !retry {
			return true, r.emit()
		}
		r.batch.Free()
		r.batch = nil
		r.err = nil
		r.admitted = false
		r.SetMetadata(nil)
		largest := r.largestBatch()
		if size >= largest {
			return false, nil
		}
		size = min(max(2*size, short.needed), largest)
	}
}

// decodeSpooled decodes a body that has ended.
func (r *Request) decodeSpooled() error {
	decoder := r.newDecoder(r)
	err := r.writeSpooled(decoder)
	if err == nil {
		err = decoder.Finish()
	}
	decoder.Close(err == nil && r.err == nil)
	return err
}

// stream emits the body as it arrives.
func (r *Request) stream() error {
	round := r.server.memory.BufferSize() / 2
	var broken error
	for {
		err := r.deliver(r.rest == nil && broken == nil)
		if err != nil || broken != nil || r.rest == nil {
			return cmp.Or(err, broken)
		}
		// An upload that is slow may never end, so a stop does not wait for it.
		if r.admitted && !r.slow {
			r.conn.Persevere()
		}
		for more := true; more && r.text.Len() < round; {
			more, broken = r.readMore()
		}
	}
}

// deliver emits the events in a stream's spooled text, and empties the spool.
func (r *Request) deliver(last bool) error {
	r.cancelEarlyDelivery()
	if r.decoder == nil {
		r.decoder = r.newDecoder(r)
	}
	err := r.writeSpooled(r.decoder)
	r.text.Reset()
	r.newlines = 0
	if err == nil && last {
		err = r.decoder.Finish()
	}
	r.err = cmp.Or(r.err, err, r.emit())
	return r.err
}

func (r *Request) writeSpooled(decoder Decoder) error {
	defer func() { r.undecoded = 0 }()
	size := r.text.Len()
	for at := 0; at < size && r.err == nil; at += len(r.buffer) {
		piece := r.buffer[:min(len(r.buffer), size-at)]
		if err := readSpooled(&r.text, piece, at); err != nil {
			return err
		}
		r.undecoded = size - at
		if err := decoder.Write(piece); err != nil {
			return cmp.Or(r.err, err)
		}
	}
	return r.err
}

func (r *Request) closeDecoder() {
	if r.decoder != nil {
		r.decoder.Close(true)
	}
}

// IsOneLine reports whether the body is being taken whole, and is one line of at most limit bytes.
func (r *Request) IsOneLine(limit int) bool {
	size := r.text.Len()
	if !r.whole || size > limit || r.newlines > 1 {
		return false
	}
	if r.newlines == 0 {
		return true
	}
	var last [1]byte
	return readSpooled(&r.text, last[:], size-1) == nil && last[0] == '\n'
}

// NewCodec returns a codec's decoder that appends to this request, and spools its unfinished events.
func (r *Request) NewCodec(format *codec.Format) *codec.Decoder {
	return format.NewDecoder(r, r.server.store)
}

// Report counts and logs what a codec could not take as it was sent.
func (r *Request) Report(problems codec.Problems) { problems.Report(r.server.sink, r.server.logger) }
