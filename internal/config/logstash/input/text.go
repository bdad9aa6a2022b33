package input

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// charsetTag is what a line gets whose bytes are not UTF-8.
const charsetTag = "_charsetfailure"

// textDecoder leaves the text in message.
type textDecoder struct{ original bool }

func (d textDecoder) decode(e *event.Event, r *reading) {
	text, _ := r.text(e)
	if d.original {
		r.addOriginal(e, text)
	}
	r.deliver(e)
}

// text returns an event's message, and whether the native input had nothing to say about it. Bytes that
// are not UTF-8 make Logstash escape the whole message, and add no tag.
func (r *reading) text(e *event.Event) (text []byte, untagged bool) {
	text = e.Message().Bytes()
	tags := e.Get(r.tags)
	if !tags.Exists() || utf8.Valid(text) {
		return text, !tags.Exists()
	}
	const mostGrowth = len(`\u0000`)
	if !e.Reserve(2*mostGrowth*len(text)) || !e.Set(r.message, event.TextBytes(field.AppendEscaped(nil, text))) {
		return text, false
	}
	s := r.scratch
	s.List = s.List[:0]
	for tag := range tags.Elements() {
		if string(tag.Bytes()) != charsetTag {
			s.List = edit.AppendElement(s.List, tag)
		}
	}
	if len(s.List) == 0 {
		e.Remove(r.tags)
	} else {
		e.Set(r.tags, s.EndList())
	}
	return e.Message().Bytes(), false
}

// fail makes an event that holds only the text which its codec could not decode, and delivers it.
func (r *reading) fail(e *event.Event, text []byte, tag string) {
	if r.clear(e, text) {
		e.Set(r.message, event.TextBytes(text))
		r.deliverFailed(e, tag)
	}
}

// deliverFailed delivers an event whose message its codec could not decode.
func (r *reading) deliverFailed(e *event.Event, tag string) {
	e.Tag(tag)
	r.deliver(e)
}

// clear leaves an event with only its time of receipt. It reports false, and changes nothing, unless there
// is room both to decode the text and to put it back if that fails.
func (r *reading) clear(e *event.Event, text []byte) bool {
	if !e.Reserve(decodedSize(text)) {
		return false
	}
	var stamp [32]byte
	e.Keep(nil)
	return e.Set(r.timestamp, event.Timestamp(stamp[:], e.Received().Truncate(time.Millisecond)))
}

// decodedSize returns at least the scratch memory that the fields in text take.
func decodedSize(text []byte) int {
	const perField, besides = 32, 1 << 10
	return 2*len(text) + perField*bytes.Count(text, []byte(":")) + besides
}
