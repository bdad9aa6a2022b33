package input

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/cef"
)

type cefDecoder struct{ cef.Codec }

func (d cefDecoder) decode(e *event.Event, r *reading) {
	const failureTag = "_cefparsefailure"
	const perField = 128 // with the longest path that a short key stands for
	text, untagged := r.text(e)
	switch {
	case !untagged:
		r.deliverFailed(e, failureTag)
	case !e.Reserve(3*len(text)+perField*bytes.Count(text, []byte("="))+decodedSize(text)) || !r.clear(e, text):
	case d.Decode(e, text):
		if !d.Raw.IsZero() {
			d.Raw.Set(e, event.TextBytes(text))
		}
		r.deliver(e)
	default:
		r.fail(e, text, failureTag)
	}
}
