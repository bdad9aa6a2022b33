package http

import (
	"cmp"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
)

// decoding is a request's text on its way into batches. It is the decoder's target.
type decoding struct {
	*request
	decoder        *codec.Decoder
	reframer       *reframer // nil if each line is a frame as it stands
	whole, started bool
	left           int   // the bytes of spooled text that are still to be decoded
	err            error // why there was no batch
}

func (r *request) newDecoding() *decoding {
	d := &decoding{request: r}
	format := r.in.json
	if r.content == textLines {
		format = r.in.lines
	}
	d.decoder = format.NewDecoder(d, r.in.store)
	return d
}

func (d *decoding) close() {
	d.decoder.Problems().Report(d.in.sink, d.in.log)
	d.decoder.Close()
}

// takeWhole emits a body that has ended as one batch.
func (r *request) takeWhole() error {
	// A body of blank lines must not ask for more than it can ever be given.
	size := r.text.Len() + min(event.RecordOverhead*(r.newlines+1), int(r.in.memory.Usage().Max/4))
	if err := r.startBatch(size); err != nil {
		return err
	}
	d := r.newDecoding()
	defer d.close()
	d.whole = true
	if err := d.decodeText(); err != nil {
		return err
	}
	d.finish()
	return r.emit(r.stamp)
}

// takeStream emits a large body as it arrives. If that fails, the whole events before the failure
// stay taken.
func (r *request) takeStream() error {
	d := r.newDecoding()
	defer d.close()
	round := r.in.memory.BufferSize() / 2
	var broken error
	for {
		if err := d.decodeText(); err != nil {
			return err
		}
		if r.rest == nil && broken == nil {
			d.finish()
		}
		if err := cmp.Or(d.err, r.emit(r.stamp), broken); err != nil || r.rest == nil {
			return err
		}
		if r.admitted {
			r.conn.Persevere()
		}
		for more := true; more && r.text.Len() < round; {
			more, broken = r.readMore()
		}
	}
}

// decodeText decodes the spooled text, and empties the spool.
func (d *decoding) decodeText() error {
	size := d.text.Len()
	for at := 0; at < size && d.err == nil; at += len(d.buffer) {
		piece := d.buffer[:min(len(d.buffer), size-at)]
		if err := readSpooled(&d.text, piece, at); err != nil {
			return err
		}
		if !d.started {
			d.start(piece)
		}
		d.left = size - at
		if d.reframer != nil {
			d.reframer.write(piece)
		} else {
			d.write(piece)
		}
	}
	d.text.Reset()
	d.left, d.newlines = 0, 0
	return d.err
}

// start decides from the body's first bytes whether its JSON needs reframing.
func (d *decoding) start(first []byte) {
	d.started = true
	if d.content == textLines || d.isUTF16(first) {
		return
	}
	// One short line needs no scan here: an array's elements are told apart when it is parsed.
	if d.whole && d.text.Len() <= d.in.eventSize && d.isOneLine() {
		return
	}
	d.reframer = &reframer{out: d, joins: d.content == jsonValues}
}

func (d *decoding) isUTF16(first []byte) bool {
	name := d.in.settings.Charset
	return first[0] >= 0xFE || strings.Contains(name, "16") && strings.HasPrefix(strings.ToUpper(name), "UTF")
}

func (d *decoding) isOneLine() bool {
	if d.newlines != 1 {
		return d.newlines == 0
	}
	last := make([]byte, 1)
	return readSpooled(&d.text, last, d.text.Len()-1) == nil && last[0] == '\n'
}

func (d *decoding) write(text []byte) {
	if d.err == nil {
		d.decoder.Decode(text) // it takes less only when Room has set err
	}
}

func (d *decoding) finish() {
	if d.reframer != nil {
		d.reframer.finish()
	}
	if d.err == nil {
		d.decoder.Finish()
	}
}

// Room implements codec.Target.
func (d *decoding) Room(n int) *event.Batch {
	// A whole body stays in its one batch, which grows if the estimate was short.
	if d.batch != nil && (d.batch.Fits(n) || d.whole) {
		return d.batch
	}
	d.err = d.emit(d.stamp)
	if d.err == nil {
		likely := min(n+d.left+d.left/16, d.in.memory.BufferSize()/8*7)
		d.err = d.startBatch(event.RecordOverhead + max(n, likely))
	}
	return d.batch
}
