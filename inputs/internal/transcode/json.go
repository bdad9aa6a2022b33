package transcode

import (
	"bytes"
	"iter"

	"github.com/pipeline/pipeline/core/event"
)

// Trim returns a JSON text without the white space around it, or a byte order mark before it.
func Trim(text []byte) []byte {
	return bytes.TrimRight(skipSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))), " \t\r\n")
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// IsObject reports whether a trimmed text is one valid object.
func IsObject(text []byte) bool {
	return len(text) > 0 && text[0] == '{' && event.ValueLength(text) == len(text)
}

// Members yields the members of a valid object as they were sent: each key without its quotes, and
// each value as JSON.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := Cursor(object)
		for more := c.Skip('{') && !c.Skip('}'); more; more = c.Skip(',') {
			key := c.Value()
			c.Skip(':')
			if !yield(key[1:len(key)-1], c.Value()) {
				return
			}
		}
	}
}

// Cursor is the JSON that is yet to be read.
type Cursor []byte

// Next returns the first byte after any white space, or 0 at the end.
func (c *Cursor) Next() byte {
	*c = skipSpace(*c)
	if len(*c) == 0 {
		return 0
	}
	return (*c)[0]
}

// Skip takes a punctuation mark, if that comes next.
func (c *Cursor) Skip(mark byte) bool {
	if c.Next() != mark {
		return false
	}
	*c = (*c)[1:]
	return true
}

// Value takes the next value. It returns nil if that is not valid.
func (c *Cursor) Value() []byte {
	text := skipSpace(*c)
	*c = text
	n := event.ValueLength(text)
	if n < 0 {
		return nil
	}
	*c = text[n:]
	return text[:n]
}

// Cutter finds the end of an object that arrives in pieces. It follows only braces and strings, and is
// ready for the next object after each end.
type Cutter struct {
	depth             int
	inString, escaped bool
}

// Cut reads on in an object, from its opening brace. It returns how many bytes of piece complete that,
// or -1 if it goes on.
func (c *Cutter) Cut(piece []byte) int {
	for i, b := range piece {
		switch {
		case c.escaped:
			c.escaped = false
		case b == '"':
			c.inString = !c.inString
		case c.inString:
			c.escaped = b == '\\'
		case b == '{':
			c.depth++
		case b == '}':
			c.depth--
			if c.depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
