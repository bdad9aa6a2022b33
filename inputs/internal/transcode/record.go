package transcode

import (
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/spool"
)

// Record collects a record that arrives in pieces, and keeps no more of it than an event may have. One
// that arrives in one piece is not copied. It must be reset.
type Record struct {
	Writer
	held spool.Frame
	sole []byte // the caller's bytes, in place of held
}

// NewRecord returns an empty record that spools into held, and writes its events with w.
func NewRecord(held spool.Frame, w Writer) Record { return Record{Writer: w, held: held} }

// Add takes a piece that is not the last.
func (r *Record) Add(piece []byte) {
	r.held.Append(piece[:min(len(piece), r.Limit+1-r.held.Len())])
}

// End takes the last piece, which must stay unchanged until the record is delivered, reset or refused room.
func (r *Record) End(piece []byte) {
	if r.held.Len() > 0 {
		r.Add(piece)
	} else {
		r.sole = piece[:min(len(piece), r.Limit+1)]
	}
}

// Size returns how many bytes are kept.
func (r *Record) Size() int { return r.held.Len() + len(r.sole) }

// Partial reports whether the record is longer than the limit, so that only its start is kept.
func (r *Record) Partial() bool { return r.Size() > r.Limit }

// Bytes returns what is kept. Reset the record afterwards, without waiting for anything.
func (r *Record) Bytes() []byte {
	if r.sole != nil {
		return r.sole
	}
	return r.held.Bytes()
}

// Deliver is [Writer.Append] for a record that has ended, which it then resets. A partial one counts as
// oversized whatever is written. After NoRoom the record is kept, and Deliver may be called again.
func (r *Record) Deliver(to codec.Target, write func(record []byte) error) (Outcome, error) {
	const likelyGrowth = 64
	outcome, err := r.Append(to, r.Size()+r.Size()/4+likelyGrowth, func() error {
		r.partial = r.Partial()
		err := write(r.Bytes())
		if r.mustRepeat() {
			r.held.Unload()
		}
		return err
	})
	if outcome == NoRoom {
		r.held.Append(r.sole)
		r.sole = nil
	} else {
		r.Reset()
	}
	return outcome, err
}

// Reset empties the record.
func (r *Record) Reset() {
	r.held.Reset()
	r.sole = nil
}
