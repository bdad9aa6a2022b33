package codec

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec/syslog"
	"github.com/pipeline/pipeline/inputs/internal/spool"
)

// Target is where a decoder puts events.
type Target interface {
	// Room returns a batch that has the stream's context and fits an event of n bytes, or nil if
	// there is none to be had now. A decoder asks at most once a call unless that batch fills, and
	// may leave it empty.
	Room(n int) *event.Batch
}

// Problems counts what a decoder could not take as it was sent.
type Problems struct {
	// Truncated events were longer than max_event_size.
	Truncated int
	// Uncounted frames had no octet count, and were read up to a newline instead.
	Uncounted int
	// Unrecognised messages were not syslog, and went on as tagged text.
	Unrecognised int
	// BareCRs says that the stream ended, or reached max_event_size, with carriage returns and no line feed
	// before that.
	BareCRs bool
}

// Decoder decodes one stream, which may arrive in pieces of any size. It keeps at most
// max_event_size of an unfinished frame. It must be closed.
type Decoder struct {
	format *Format
	target Target
	batch  *event.Batch // the target's, during one call

	sniffed bool // the stream's start has been checked for a UTF-16 byte order mark
	first   []byte
	wide    *wideStream
	legacy  transform.Transformer // for a charset other than UTF-8 and UTF-16

	framer
	joiner   *joiner // nil but for the multiline codec
	problems Problems
}

// NewDecoder returns a decoder that keeps unfinished frames in store, or on the heap if that is nil.
func (f *Format) NewDecoder(target Target, store *spool.Store) *Decoder {
	d := &Decoder{format: f, target: target, framer: framer{held: store.NewFrame()}}
	if f.charset.legacy != nil {
		d.legacy = f.charset.legacy.NewDecoder()
	}
	if f.joining != nil {
		d.joiner = &joiner{earlier: group{text: store.NewFrame()}, latest: group{text: store.NewFrame()}}
	}
	return d
}

// Decode takes the next bytes of the stream, and returns how many. It takes fewer than all only if
// the target has no room, and must then be given the rest again.
func (d *Decoder) Decode(data []byte) int {
	d.batch = nil
	defer d.deliverJoined()
	if !d.sniffed && !d.sniff(data) {
		return len(data)
	}
	if d.wide == nil {
		return d.split(data)
	}
	taken := 0
	for d.splitWide() {
		if d.wide.owed {
			d.wide.owed = false
			taken++
		}
		if taken >= len(data) {
			return len(data)
		}
		piece := data[taken:min(taken+widePiece, len(data))]
		d.wide.convert(piece)
		taken, d.wide.owed = taken+len(piece)-1, true
	}
	return taken
}

// Owes reports whether a complete event still waits for room, although its bytes were taken. Any
// further call delivers it, even of Decode with nothing.
func (d *Decoder) Owes() bool {
	return d.joiner != nil && (d.joiner.earlier.complete || d.joiner.latest.complete)
}

// sniff looks for a UTF-16 byte order mark. It reports false if it must see another byte.
func (d *Decoder) sniff(data []byte) bool {
	start := append(d.first, data[:min(2, len(data))]...) //nolint:gocritic // first itself must not grow
	if len(start) == 0 || len(start) == 1 && d.format.charset.needsSecondByte(start[0]) {
		d.first = start
		return false
	}
	d.begin(d.format.charset.orderOf(start))
	return true
}

// begin settles the stream's byte order, which is nil for all but UTF-16. The mark is converted to
// UTF-8's, and dropped with the first frame.
func (d *Decoder) begin(order binary.ByteOrder) {
	if order != nil {
		d.wide = &wideStream{order: order}
		d.wide.convert(d.first)
	} else if len(d.first) > 0 {
		d.split(d.first)
	}
	d.sniffed = true
	d.first = nil
}

func (d *Decoder) splitWide() bool {
	w := d.wide
	w.text = w.text[:copy(w.text, w.text[d.split(w.text):])]
	return len(w.text) == 0
}

// Finish delivers what is left when the stream has ended. It reports false if the target has no
// room, and may then be called again.
func (d *Decoder) Finish() bool { return d.finish(0) }

// Interrupt is [Decoder.Finish] for a stream that its sender has not ended. More may have belonged
// to an unfinished frame, so that is tagged as truncated.
func (d *Decoder) Interrupt() bool { return d.finish(event.Truncated) }

func (d *Decoder) finish(faults event.Fault) bool {
	d.batch = nil
	if !d.sniffed {
		d.begin(d.format.charset.order)
	}
	if d.wide != nil {
		d.wide.end()
		if !d.splitWide() {
			return false
		}
	}
	return d.finishFrame(faults) && d.Flush()
}

// Flush delivers the event that is held back in case more lines of it follow, if there is one. It
// reports false if the target has no room.
func (d *Decoder) Flush() bool {
	d.batch = nil
	if d.joiner != nil {
		d.joiner.latest.complete = d.joiner.latest.lines > 0
	}
	return d.deliverJoined()
}

// Message decodes a message that is whole, such as a datagram or a record, as one frame. It reports
// false, having done nothing, if the target has no room.
func (d *Decoder) Message(data []byte) bool {
	d.batch = nil
	if order := d.format.charset.orderOf(data); order != nil {
		d.wide = &wideStream{order: order}
		defer func() { d.wide = nil }()
		d.wide.convert(data[:min(len(data), 2*d.format.limit+16)])
		d.wide.end()
		data = d.wide.text
	}
	if d.format.verbatim != nil {
		return d.verbatimMessage(data)
	}
	data = bytes.TrimSuffix(data, []byte("\n"))
	if !d.room(data[:min(len(data), d.format.limit)]) {
		return false
	}
	d.emit(data, 0)
	return true
}

// Datagram decodes a datagram, for a target that waits for room. It is one frame if it is a syslog
// message or a single JSON value, and else a stream of lines that ends with it.
func (d *Decoder) Datagram(data []byte) {
	text := bytes.TrimSpace(data)
	whole := d.format.kind == kindSyslog || d.format.verbatim != nil || bytes.IndexByte(data[:max(len(data)-1, 0)], '\n') < 0
	if whole || d.format.kind == kindJSON && event.ValueLength(text) == len(text) {
		d.Message(data)
		return
	}
	d.Decode(data)
	d.Finish()
	d.sniffed = false
	d.wide = nil
}

// Problems returns what has gone wrong since it was last called.
func (d *Decoder) Problems() Problems {
	problems := d.problems
	d.problems = Problems{}
	return problems
}

// Close gives back what the decoder holds, without delivering it.
func (d *Decoder) Close() {
	d.held.Reset()
	if d.joiner != nil {
		d.joiner.earlier.reset()
		d.joiner.latest.reset()
	}
}

// room makes sure of a batch for what is held, followed by part. It comes before any change of state,
// so that a refused step can be repeated. A frame that the codec makes longer may still overdraw the batch.
func (d *Decoder) room(part []byte) bool {
	switch d.format.kind {
	case kindMultiline:
		return d.deliverJoined()
	case kindSyslog:
		return d.batchFor(d.format.objectSize(&d.held, part) + syslog.Overhead)
	}
	if d.legacy != nil {
		return d.batchFor(d.format.grownSize(&d.held, part, conversionGrowth))
	}
	return d.batchFor(d.held.Len() + len(part))
}

func (d *Decoder) batchFor(n int) bool {
	if d.batch == nil || !d.batch.Fits(n) {
		d.batch = d.target.Room(n)
	}
	return d.batch != nil
}

// trim takes from a frame what is no part of its event.
func (d *Decoder) trim(frame []byte, faults event.Fault) []byte {
	if d.format.verbatim != nil {
		return d.trimVerbatim(frame)
	}
	if last := len(frame) - 1; last >= 0 && frame[last] == '\r' && faults == 0 {
		frame = frame[:last]
	}
	if len(frame) > 0 && frame[0] == utf8Mark[0] {
		frame = bytes.TrimPrefix(frame, []byte(utf8Mark))
	}
	return frame
}

// emit appends the event that a frame holds.
func (d *Decoder) emit(frame []byte, faults event.Fault) {
	f := d.format
	frame = d.trim(frame, faults)
	if len(frame) > f.limit {
		frame, faults = Truncate(frame, f.limit), event.Truncated
	}
	if faults != 0 {
		d.problems.Truncated++
	}
	if d.legacy != nil && d.wide == nil && (!f.charset.doubted || !utf8.Valid(frame)) {
		text := borrow()
		defer text.giveBack()
		var invalid event.Fault
		text.bytes, invalid = appendConverted(text.bytes, frame, d.legacy)
		frame = text.bytes
		faults |= invalid
	}
	switch {
	case f.kind == kindMultiline:
		d.joiner.add(frame, faults, f)
	case len(frame) == 0 && f.verbatim == nil:
	case f.kind != kindLine && frame[0] <= ' ' && len(bytes.TrimSpace(frame)) == 0:
	case f.kind == kindSyslog:
		d.appendSyslog(frame, faults)
	case f.kind == kindLine || faults&event.Truncated != 0:
		d.batch.AppendLine(frame, faults)
	default:
		d.batch.AppendJSON(frame)
	}
}
