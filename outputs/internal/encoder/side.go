package encoder

import (
	"io"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
)

// sideStream is a small stream beside a [Stream], through which an event is measured or quoted.
type sideStream struct {
	Stream
	counter counter
	quoter  quoter
	space   [2 << 10]byte
}

func (s *Stream) beside() *sideStream {
	if s.side == nil {
		s.side = new(sideStream)
		s.side.data = s.side.space[:0]
		s.side.field = s.side.appendField
	}
	return s.side
}

// LineFits reports whether [Encoder.EncodeLine] would write no more than room bytes. It writes nothing.
func (c Encoder) LineFits(s *Stream, e *event.Event, room int64) bool {
	if most := 6*e.Size() + jsonOverhead + 16*len(c.format.String()); c.changes.Write == nil && int64(most+len(c.changes.Suffix)) <= room {
		return true
	}
	side := s.beside()
	side.counter = 0
	side.Reset(&side.counter)
	_ = c.EncodeLine(&side.Stream, e) // a counter cannot fail
	return int64(side.counter)+int64(side.Buffered()) <= room
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// EncodeString writes what [Encoder.Encode] would, as a JSON string.
func (c Encoder) EncodeString(s *Stream, e *event.Event) {
	side := s.beside()
	side.quoter.open(s)
	side.Reset(&side.quoter)
	c.Encode(&side.Stream, e)
	_ = side.Flush() // s keeps the error
	side.quoter.close()
}

// Quote writes text as a JSON string, with U+FFFD for each byte that is not valid UTF-8.
func (s *Stream) Quote(text []byte) {
	var q quoter
	q.open(s)
	_, _ = q.Write(text) // the stream keeps the error
	q.close()
}

// Text writes text as it is. The stream keeps any error.
func (s *Stream) Text(text string) {
	if len(text) < s.room() {
		s.data = append(s.data, text...)
		return
	}
	_, _ = io.WriteString(s, text)
}

// Err returns the stream's first error.
func (s *Stream) Err() error { return s.err }

// quoter writes a JSON string whose text comes in pieces, which may end within a character.
type quoter struct {
	out     *Stream
	partial [utf8.UTFMax]byte // the start of a character that the last piece ended with
	held    int
}

func (q *quoter) open(out *Stream) {
	*q = quoter{out: out}
	out.Text(`"`)
}

func (q *quoter) close() {
	for range q.held {
		q.out.Text("\uFFFD")
	}
	q.out.Text(`"`)
}

func (q *quoter) Write(p []byte) (int, error) {
	rest := p
	for q.held > 0 && len(rest) > 0 {
		joined := q.partial
		joined[q.held] = rest[0]
		rest = rest[1:]
		q.escape(joined[:q.held+1])
	}
	if len(rest) > 0 {
		q.escape(rest)
	}
	return len(p), q.out.err
}

// escape writes text, and holds back a character that it does not complete.
func (q *quoter) escape(text []byte) {
	q.held = 0
	start := 0
	for i := 0; i < len(text); {
		c := text[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		if _, size := utf8.DecodeRune(text[i:]); size > 1 {
			i += size
			continue
		}
		_, _ = q.out.Write(text[start:i])
		if !utf8.FullRune(text[i:]) {
			q.held = copy(q.partial[:], text[i:])
			return
		}
		q.escapeByte(c)
		i++
		start = i
	}
	_, _ = q.out.Write(text[start:])
}

func (q *quoter) escapeByte(c byte) {
	const digits = "0123456789abcdef"
	switch {
	case c >= utf8.RuneSelf:
		q.out.Text("\uFFFD")
	case c == '\n':
		q.out.Text(`\n`)
	case c == '\t':
		q.out.Text(`\t`)
	case c < ' ':
		q.out.Text(`\u00`)
		_ = q.out.WriteByte(digits[c>>4])
		_ = q.out.WriteByte(digits[c&15])
	default:
		_ = q.out.WriteByte('\\')
		_ = q.out.WriteByte(c)
	}
}
