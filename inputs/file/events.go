package file

import (
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/internal/intake"
)

// add appends an event to the batch. It reports false, having done nothing, if there is no room.
func (o *output) add(e *lines.Event) bool {
	var added bool
	switch {
	case o.decoder != nil && e.Faults&event.Truncated == 0 && (e.Stream != lines.NoStream || !o.fields.container):
		added = o.addDecoded(e)
	case o.fields.bare && e.Tag == "" && e.LimitTag == "":
		added = o.room(len(e.Text)) != nil
		if added {
			o.batch.AppendLine(e.Text, e.Faults)
		}
	default:
		added = o.addMessage(e)
	}
	if added {
		o.events++
		if e.Shortened {
			o.sink.Dropped(intake.Truncated, 1)
		}
		if o.fields.container && e.Stream == lines.NoStream {
			o.sink.CodecFailed(1)
		}
	}
	return added
}

func (o *output) addMessage(e *lines.Event) bool {
	const opening = 96 // of the object, its end, and the slack that AppendMessage needs
	if !o.valid && !utf8.Valid(e.Text) {
		e.Faults |= event.BadCharset
	}
	members, stamped := o.fields.membersOf(e)
	// Escapes hardly ever add an eighth. If they do, the batch grows by overdraft.
	batch := o.room(opening + len(e.Text) + len(e.Text)/8 + len(members))
	if batch != nil {
		batch.AppendMessage(e.Text, members, stamped)
	}
	return batch != nil
}

// decodedEvents is the target of the json and syslog codecs. It holds the events of one line.
type decodedEvents struct{ batch *event.Batch }

func (d *decodedEvents) Room(int) *event.Batch { return d.batch }

// addDecoded decodes a line here, and not on a worker, since its events are to have the file's fields.
func (o *output) addDecoded(line *lines.Event) bool {
	const ordinary, parsingGrowth = 32 << 10, 7
	if o.room(len(line.Text)+len(line.Text)/8+len(o.fields.members)+128) == nil {
		return false
	}
	if o.decoded.batch == nil {
		o.decoded.batch = event.NewHeapBatch(ordinary)
	}
	if size := len(line.Text); size > ordinary {
		_ = o.env.Memory.Reserve(parsingGrowth*size, accounting.Pinned|accounting.Overdraft)
		defer o.env.Memory.Release(parsingGrowth*size, accounting.Pinned)
		defer func() { o.decoded.batch = nil }()
	}
	o.decoded.batch.Reset()
	o.decoded.batch.SetContext(o.received, o.fields.metadata)
	o.decoder.Message(line.Text)
	if o.decoder.Problems().Unrecognised > 0 {
		o.sink.CodecFailed(1)
	}
	for e := range event.Events(o.decoded.batch.Span()) {
		if e.Undecodable() {
			o.sink.CodecFailed(1)
		}
		o.fields.addTo(e, line)
		o.awaitRoom(e.PackedSize()).Append(e)
		o.current = false // the event may have had metadata of its own
	}
	return true
}

// awaitRoom is for the middle of a line, such as a long array, whose first events cannot be taken back.
func (o *output) awaitRoom(n int) *event.Batch {
	o.current = true // Append brings the context
	for o.room(n) == nil {
		refusal := o.refusal
		o.refusal = nil
		select {
		case <-refusal.Retry:
		case <-time.After(tick):
		case <-o.sink.Draining().Done():
			buffer, _ := o.env.Memory.Alloc(max(n, o.env.Memory.BufferSize()), accounting.Overdraft)
			o.batch = event.NewBatch(buffer)
			return o.batch
		}
	}
	return o.batch
}
