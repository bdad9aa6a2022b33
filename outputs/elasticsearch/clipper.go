package elasticsearch

import (
	"fmt"
	"io"
)

const (
	maxStringBytes = 1 << 10
	maxValueBytes  = 64 << 10
)

// clipper passes on JSON with its long strings cut short, and fails if a value is too long even so.
// Servers quote the document in their reasons, and a json.Decoder holds a whole value in memory.
type clipper struct {
	r      io.Reader
	passed int // since nextValue

	inString bool
	length   int  // of the string so far
	escape   int  // how many bytes of an escape are still to come, or -1 after its backslash
	keep     bool // whether the current character or escape is passed on
}

// nextValue renews the allowance.
func (c *clipper) nextValue() { c.passed = 0 }

func (c *clipper) Read(p []byte) (int, error) {
	if c.passed >= maxValueBytes {
		return 0, fmt.Errorf("it has a value of more than %d KiB", maxValueBytes>>10)
	}
	p = p[:min(len(p), maxValueBytes-c.passed)]
	for {
		n, err := c.r.Read(p)
		kept := 0
		for _, b := range p[:n] {
			if c.pass(b) {
				p[kept] = b
				kept++
			}
		}
		c.passed += kept
		if kept > 0 || n == 0 || err != nil {
			return kept, err
		}
	}
}

func (c *clipper) pass(b byte) bool {
	switch {
	case !c.inString:
		c.inString, c.length = b == '"', 0
		return true
	case c.escape < 0 && b == 'u':
		c.escape = 4
	case c.escape < 0:
		c.escape = 0
	case c.escape > 0:
		c.escape--
	case b == '"':
		c.inString = false
		return true
	default:
		c.keep = c.length < maxStringBytes
		if b == '\\' {
			c.escape = -1
		}
	}
	c.length++
	return c.keep
}
