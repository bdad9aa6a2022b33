// Package transcode turns the records of other protocols into events.
//
// A [Writer] builds an event's JSON in the free end of a batch, so it needs no buffer of its own. A
// [Record] collects one that arrives in pieces. [Cursor] and [Cutter] read the protocols that are JSON.
package transcode

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
)

// Outcome is what became of a record.
type Outcome uint8

// The outcomes.
const (
	Taken     Outcome = iota // it is an event, unless nothing was written for it
	Oversized                // its JSON is longer than the limit
	NoRoom                   // the target has no batch, and nothing was done
)

// Writer writes JSON. What does not fit in its batch is only counted, and [Writer.Append] then starts
// again with enough room. It does not check that what it is given makes valid JSON.
type Writer struct {
	// Limit is the size of the largest event.
	Limit int
	// Truncate makes an oversized event a line of its start, tagged _truncated. Without it there is none.
	Truncate bool

	text    []byte // in the batch; it never grows past its capacity
	dropped int    // the bytes that did not fit
	last    byte   // the last one given to Byte, or 0 if anything followed it
	partial bool

	second     int64 // the last that Time spelled
	secondText [len("2006-01-02T15:04:05")]byte
}

// Append makes an event of what write writes, which is likely to be about that many bytes. write may be
// called again, and must then write the same. After an error there is no event.
func (w *Writer) Append(to codec.Target, likely int, write func() error) (Outcome, error) {
	most := w.Limit + 1 // one more shows whether a cut splits a character
	for needed := min(likely, most); ; needed = min(w.Len(), most) {
		batch := to.Room(needed)
		if batch == nil {
			return NoRoom, nil
		}
		// This is where the batch puts its next event, so appending that copies nothing.
		free := batch.Buffer().Bytes()[batch.Size()+event.RecordOverhead:]
		w.text = free[:0:min(len(free), most)]
		w.dropped = 0
		w.last = 0
		w.partial = false
		if err := write(); err != nil {
			return Taken, err
		}
		oversized := w.partial || w.Len() > w.Limit
		switch {
		case oversized && !w.Truncate:
			return Oversized, nil
		case w.mustRepeat():
			continue
		case oversized:
			batch.AppendLine(codec.Truncate(w.text, w.Limit), event.Truncated)
			return Oversized, nil
		case len(w.text) > 0:
			batch.AppendJSON(w.text)
		}
		return Taken, nil
	}
}

// mustRepeat reports whether more room would hold more of the event.
func (w *Writer) mustRepeat() bool { return w.dropped > 0 && len(w.text) <= w.Limit }

// Len returns the length of the event so far.
func (w *Writer) Len() int { return len(w.text) + w.dropped }

// Since returns the end of the event that was last taken, from an earlier [Writer.Len] on. It is valid
// until the batch is emitted.
func (w *Writer) Since(start int) []byte { return w.text[start:] }

// Raw writes text that is JSON already.
func (w *Writer) Raw(text []byte) {
	n := copy(w.text[len(w.text):cap(w.text)], text)
	w.text = w.text[:len(w.text)+n]
	w.dropped += len(text) - n
	w.last = 0
}

// Literal is Raw for a string.
func (w *Writer) Literal(text string) {
	n := copy(w.text[len(w.text):cap(w.text)], text)
	w.text = w.text[:len(w.text)+n]
	w.dropped += len(text) - n
	w.last = 0
}

// Byte writes punctuation.
func (w *Writer) Byte(c byte) {
	w.last = c
	if n := len(w.text); n < cap(w.text) {
		w.text = w.text[:n+1]
		w.text[n] = c
	} else {
		w.dropped++
	}
}

// Next starts a member or an element, with a comma unless it is the first.
func (w *Writer) Next() {
	if w.last != '{' && w.last != '[' {
		w.Byte(',')
	}
}

// Key starts a member whose name needs no escapes.
func (w *Writer) Key(name string) {
	w.Next()
	w.Byte('"')
	w.Literal(name)
	w.Literal(`":`)
}

// A value that may not fit is encoded in pieces.
const (
	pieceSize   = 3 * 64 // base64 pads only the last
	mostEscaped = len(`\u0000`)
)

// String writes text as a string.
func (w *Writer) String(text []byte) {
	if free := w.text[len(w.text):]; mostEscaped*len(text)+2 <= cap(free) {
		w.text = w.text[:len(w.text)+len(event.TextBytes(text).AppendJSON(free))]
		w.last = 0
		return
	}
	w.quote(text, func(dst, piece []byte) []byte {
		quoted := event.TextBytes(piece).AppendJSON(dst)
		return quoted[1 : len(quoted)-1]
	})
}

// Base64 writes bytes as a string.
func (w *Writer) Base64(data []byte) { w.quote(data, base64.StdEncoding.AppendEncode) }

// Hex writes bytes as a string.
func (w *Writer) Hex(data []byte) { w.quote(data, hex.AppendEncode) }

// quote writes a string of any length, a piece at a time.
func (w *Writer) quote(data []byte, encode func(dst, piece []byte) []byte) {
	const encodedSize = mostEscaped*pieceSize + 2
	var scratch []byte
	w.Byte('"')
	for len(data) > 0 {
		piece := data[:min(len(data), pieceSize)]
		data = data[len(piece):]
		dst := w.text[len(w.text):]
		if cap(dst) < encodedSize { // which happens once in a batch
			if scratch == nil {
				scratch = make([]byte, 0, encodedSize)
			}
			dst = scratch
		}
		w.Raw(encode(dst, piece))
	}
	w.Byte('"')
}

// Int writes a number.
func (w *Writer) Int(n int64) {
	var digits [20]byte
	w.Raw(strconv.AppendInt(digits[:0], n, 10))
}

// Uint writes a number.
func (w *Writer) Uint(n uint64) {
	var digits [20]byte
	w.Raw(strconv.AppendUint(digits[:0], n, 10))
}

// Float writes a number with a point or an exponent, or null for NaN and the infinities.
func (w *Writer) Float(f float64) {
	var digits [32]byte
	w.Raw(event.Float(f).AppendJSON(digits[:0]))
}

// Time writes a time between the years 0 and 9999 as [event.Timestamp] spells it.
func (w *Writer) Time(t time.Time) {
	if second := t.Unix(); second != w.second || w.secondText[0] == 0 {
		w.second = second
		t.UTC().AppendFormat(w.secondText[:0], "2006-01-02T15:04:05")
	}
	fraction, digits := t.Nanosecond(), 9
	for digits > 3 && fraction%1000 == 0 {
		fraction /= 1000
		digits -= 3
	}
	text := [...]byte{'.', 9: 0}
	for i := digits; i > 0; i-- {
		text[i] = '0' + byte(fraction%10)
		fraction /= 10
	}
	w.Byte('"')
	w.Raw(w.secondText[:])
	w.Raw(text[:1+digits])
	w.Literal(`Z"`)
}
