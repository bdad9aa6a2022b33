// Package transcode turns the records of other protocols into events.
//
// A [Writer] builds an event's JSON in the free end of a batch, so it needs no buffer of its own. A
// [Record] collects one that arrives in pieces. [Cursor] and [Cutter] read the protocols that are JSON.
package transcode

import (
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

	room    []byte // the free end of the batch
	size    int    // of the event so far, which may be more than room holds
	opened  int    // the size just after the last opening bracket
	partial bool

	vouched, stamped bool

	second     int64 // the last that Time spelled
	secondText [len(`"2006-01-02T15:04:05.`)]byte
}

// Append makes an event of what write writes, which is likely to be about that many bytes. write may be
// called again, and must then write the same. After an error there is no event.
func (w *Writer) Append(to codec.Target, likely int, write func() error) (Outcome, error) {
	most := w.Limit + 1 // one more shows whether a cut splits a character
	for needed := min(likely, most); ; needed = min(w.size, most) {
		batch := to.Room(needed)
		if batch == nil {
			return NoRoom, nil
		}
		// This is where the batch puts its next event, so appending that copies nothing.
		free := batch.Buffer().Bytes()[batch.Size()+event.RecordOverhead:]
		w.room = free[:min(len(free), most)]
		w.size = 0
		w.opened = 0
		w.partial = false
		w.vouched = false
		if err := write(); err != nil {
			return Taken, err
		}
		oversized := w.partial || w.size > w.Limit
		switch {
		case oversized && !w.Truncate:
			return Oversized, nil
		case w.mustRepeat():
			continue
		case oversized:
			batch.AppendLine(codec.Truncate(w.Since(0), w.Limit), event.Truncated)
			return Oversized, nil
		case w.vouched:
			batch.AppendObject(w.room[:w.size], w.stamped)
		case w.size > 0:
			batch.AppendJSON(w.room[:w.size])
		}
		return Taken, nil
	}
}

// mustRepeat reports whether more room would hold more of the event.
func (w *Writer) mustRepeat() bool { return w.size > len(w.room) && len(w.room) <= w.Limit }

// Vouch says that the event is as [event.Batch.AppendObject] needs it, so that it is not parsed again.
func (w *Writer) Vouch(stamped bool) {
	w.vouched = true
	w.stamped = stamped
}

// Len returns the length of the event so far.
func (w *Writer) Len() int { return w.size }

// Since returns the end of the event that was last taken, from an earlier [Writer.Len] on. It is valid
// until the batch is emitted.
func (w *Writer) Since(start int) []byte { return w.room[start:min(w.size, len(w.room))] }

// free returns the room that is left.
func (w *Writer) free() []byte { return w.room[min(w.size, len(w.room)):] }

// Raw writes text that is JSON already.
func (w *Writer) Raw(text []byte) {
	copy(w.free(), text)
	w.size += len(text)
}

// Literal is Raw for a string.
func (w *Writer) Literal(text string) {
	copy(w.free(), text)
	w.size += len(text)
}

// Byte writes punctuation other than an opening bracket.
func (w *Writer) Byte(c byte) {
	if uint(w.size) < uint(len(w.room)) {
		w.room[w.size] = c
	}
	w.size++
}

// Open writes an opening bracket.
func (w *Writer) Open(bracket byte) {
	w.Byte(bracket)
	w.opened = w.size
}

// Next starts a member or an element, with a comma unless it is the first.
func (w *Writer) Next() {
	if w.size != w.opened {
		w.Byte(',')
	}
}

// Key starts a member whose name needs no escapes.
func (w *Writer) Key(name string) {
	w.Next()
	w.Byte('"')
	w.Literal(name)
	w.Byte('"')
	w.Byte(':')
}
