// Package encoder turns events into the bytes that outputs send: the `codec` and `format` settings,
// and a charged buffer to stream them through.
package encoder

import (
	"context"
	"io"
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are embedded in those of an output.
type Settings struct {
	Codec  string         `toml:"codec" default:"json" enum:"json,line" help:"How to write an event: as a JSON object, or as the text of its message."`
	Format event.Template `toml:"format" help:"With the line codec, a template to write in place of the message."`

	changes compat.Encoding
}

// SetEncoding is for a Logstash config.
func (s *Settings) SetEncoding(encoding compat.Encoding) { s.changes = encoding }

// Encoder checks the settings and returns their encoder.
func (s Settings) Encoder() (Encoder, error) {
	line := s.Codec == "line"
	if !line && !s.Format.IsZero() {
		return Encoder{}, sdk.Invalid("format", `applies only to codec = "line": set that, or remove format`)
	}
	return Encoder{line: line, format: s.Format, changes: s.changes}, nil
}

// Encoder is a way to write events. The zero Encoder writes JSON. It is safe for concurrent use.
type Encoder struct {
	line    bool
	format  event.Template
	changes compat.Encoding
}

// WritesLines reports whether each event in a stream ends with a newline.
func (c Encoder) WritesLines() bool { return !c.changes.NoNewline }

// ContentType returns the media type of what [Encoder.Write] writes.
func (c Encoder) ContentType() string {
	if c.line {
		return "text/plain; charset=utf-8"
	}
	return "application/x-ndjson"
}

// Write sends a delivery to w, one event a line, through a [Stream] that it holds meanwhile. ctx
// ends only the wait for memory: unblocking w is up to the caller.
func (c Encoder) Write(ctx context.Context, w io.Writer, memory *accounting.Account, d *delivery.Delivery) error {
	s, err := NewStream(ctx, w, memory)
	if err != nil {
		return err
	}
	defer s.Free()
	g := idleGroups.Get().(*event.Group)
	defer idleGroups.Put(g)
	defer g.Reset()
	usual := c.changes.Write == nil && c.changes.Suffix == "" && c.WritesLines()
	for _, span := range d.Spans {
		for r := span.Reader(); s.err == nil; g.Reset() {
			if usual && !c.line {
				s.data = r.AppendObjects(s.data, g)
			} else if usual && c.format.IsZero() {
				s.data = r.AppendLines(s.data)
			}
			e := r.Next(g)
			if e == nil {
				break
			}
			_ = c.EncodeLine(s, e) // the stream keeps the error
		}
	}
	return s.Flush()
}

var idleGroups = sync.Pool{New: func() any { return new(event.Group) }}

// EncodeLine writes an event and a newline. It returns the stream's first error.
func (c Encoder) EncodeLine(s *Stream, e *event.Event) error {
	c.Encode(s, e)
	if c.changes.NoNewline {
		return s.err
	}
	return s.WriteByte('\n')
}

// Encode writes an event alone. The line codec falls back on JSON for an event with no message, as
// an empty line would lose it.
func (c Encoder) Encode(s *Stream, e *event.Event) {
	switch {
	case c.changes.Write != nil:
		c.changes.Write(s, e)
	case !c.line:
		s.writeJSON(e)
	case !c.format.IsZero():
		s.writeTemplate(c.format, e)
	default:
		if exists, _ := e.WriteMessage(s); !exists { // the stream keeps the error
			s.writeJSON(e)
		}
	}
	if c.changes.Suffix != "" {
		_, _ = io.WriteString(s, c.changes.Suffix) // the stream keeps the error
	}
}
