package encoder

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
)

// Render appends a template's text, and reports whether the event has every field that it names.
// A missing field's reference stays as written, which would give all such events one ID or key.
func Render(dst []byte, t event.Template, e *event.Event) (text []byte, complete bool) {
	reference := []byte("%{")
	text = t.Append(dst, e)
	if !bytes.Contains(text[len(dst):], reference) {
		return text, true
	}
	// The event's own text may be what looks like a reference, so look again without it.
	blank := func(dst, _ []byte) []byte { return append(dst, ' ') }
	return text, !bytes.Contains(t.AppendEscaped(text[len(text):], e, blank), reference)
}
