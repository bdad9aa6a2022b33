package httpingest

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
)

// writer is a sender that names itself and numbers its requests. It is zero for any other.
type writer struct {
	stamp      event.Stamp
	maxWriters int
}

// SetWriter makes the request an entry of the stamp's writer, if it names one. It is then taken
// whole, and dropped if it is a repeat. Call it first.
func (r *Request) SetWriter(stamp event.Stamp, maxWriters int) {
	r.writer = writer{stamp: stamp, maxWriters: maxWriters}
}

func (r *Request) fromWriter() bool { return r.stamp.Writer != "" }

// EmitPacked emits a part of a writer's body as an entry of its own, after [Request.ReceiveWhole].
// fill appends the part's events, with the writer's offsets, to a batch of the part's size, and returns
// the entry's stamp. It must not wait.
func (r *Request) EmitPacked(at, length int, fill func(batch *event.Batch, part []byte) (event.Stamp, error)) error {
	if err := r.admitBatch(length); err != nil {
		return err
	}
	var stamp event.Stamp
	err := r.view(&r.text, at, length, func(part []byte) (err error) {
		stamp, err = fill(r.batch, part)
		return err
	})
	if err != nil {
		return err
	}
	return r.emitEntry(stamp, true)
}

func (r *Request) emitEntry(stamp event.Stamp, numbered bool) error {
	batch := r.takeBatch()
	entry := intake.WriterEntry{Stamp: stamp, Batch: batch, Numbered: numbered && batch != nil, MaxWriters: r.maxWriters}
	return r.server.sink.EmitFrom(entry, r.expectConfirmation())
}
