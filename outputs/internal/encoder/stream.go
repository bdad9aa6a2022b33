package encoder

import (
	"context"
	"fmt"
	"io"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// jsonOverhead is the most that an event's JSON adds to its size, escapes aside.
const jsonOverhead = 128

// Stream is a buffered writer whose buffer is charged. Whatever outgrows the buffer passes through
// in pieces. After the first error it writes nothing, and every method returns that error.
type Stream struct {
	w      io.Writer
	buffer *accounting.Buffer
	data   []byte // the filled part of buffer
	err    error
	field  func(dst, text []byte) []byte // appendField, bound once so that events allocate nothing
	side   *sideStream                   // made when it is first needed
}

// NewStream waits for a buffer of the account's working size. It must be freed.
func NewStream(ctx context.Context, w io.Writer, memory *accounting.Account) (*Stream, error) {
	buffer, err := memory.AwaitAlloc(ctx, memory.BufferSize(), accounting.Plain)
	if err != nil {
		return nil, fmt.Errorf("no delivery memory to encode events in: %w", err)
	}
	s := &Stream{w: w, buffer: buffer, data: buffer.Bytes()[:0]}
	s.field = s.appendField
	return s, nil
}

// Free gives back the buffer, without flushing it.
func (s *Stream) Free() {
	s.buffer.Free()
	s.buffer, s.data = nil, nil
}

// Reset forgets what is buffered, and any error, and turns to another writer.
func (s *Stream) Reset(w io.Writer) { s.w, s.data, s.err = w, s.data[:0], nil }

// Buffered returns the number of bytes that Flush would write.
func (s *Stream) Buffered() int { return len(s.data) }

// Flush writes what is buffered.
func (s *Stream) Flush() error {
	s.send(s.data)
	return s.err
}

// Write implements io.Writer.
func (s *Stream) Write(p []byte) (int, error) {
	// Leave room for a newline, so that writes end with lines wherever they can.
	if len(p) >= s.room() {
		s.send(s.data)
	}
	if len(p) >= s.room() {
		s.send(p)
	} else {
		s.data = append(s.data, p...)
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

// WriteString implements io.StringWriter.
func (s *Stream) WriteString(text string) (int, error) {
	if len(text) >= s.room() {
		return s.Write([]byte(text))
	}
	s.data = append(s.data, text...)
	return len(text), s.err
}

// WriteByte implements io.ByteWriter.
func (s *Stream) WriteByte(c byte) error {
	if s.room() == 0 {
		s.send(s.data)
	}
	s.data = append(s.data, c)
	return s.err
}

func (s *Stream) room() int { return cap(s.data) - len(s.data) }

// send writes p, which must include whatever is buffered, and empties the buffer.
func (s *Stream) send(p []byte) {
	if s.err == nil && len(p) > 0 {
		_, s.err = s.w.Write(p)
	}
	s.data = s.data[:0]
}

// adopt takes the result of appending to the buffer, which has moved to the heap if it overflowed.
func (s *Stream) adopt(appended []byte) {
	if len(appended) <= cap(s.data) {
		s.data = s.data[:len(appended)]
	} else {
		s.send(appended)
	}
}

func (s *Stream) writeJSON(e *event.Event) {
	// Escapes can multiply the size by six, but hardly ever add a quarter.
	likely := e.Size() + e.Size()/4 + jsonOverhead
	if likely > s.room() {
		s.send(s.data)
	}
	if likely > s.room() {
		_ = e.WriteJSON(s) // the stream keeps the error
		return
	}
	s.adopt(e.AppendJSON(s.data))
}

func (s *Stream) writeTemplate(t event.Template, e *event.Event) {
	if e.Size()+len(t.String())+jsonOverhead > s.room() {
		s.send(s.data)
	}
	if e.Size() > s.room() {
		_ = t.Write(s, e) // the stream keeps the error
		return
	}
	s.adopt(t.AppendEscaped(s.data, e, s.field))
}

// appendField is a template's escape function that streams a field rather than grow the buffer.
func (s *Stream) appendField(dst, text []byte) []byte {
	s.adopt(dst)
	_, _ = s.Write(text) // the stream keeps the error
	return s.data
}
