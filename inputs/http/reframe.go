package http

import "bytes"

// reframer rewrites JSON, as it arrives, so that each event is one line: it joins the lines of a
// pretty-printed value, and breaks a top-level array after each element. It keeps no text, so a
// value or an array of any size costs no memory here.
//
// It follows only brackets and strings, and leaves validation to the parser. So that one broken
// value cannot swallow the good ones after it, a value also ends at a line that cannot continue it.
type reframer struct {
	out   interface{ write(text []byte) }
	joins bool // values may span lines
	// leads, unless it is nil, are the bytes after which a backslash is half of a character.
	leads *[256]bool

	place   place
	inArray bool // the values are elements of an array that is being broken up

	// The state of the current value.
	depth             int
	arrays            uint64 // a bit for each of the innermost containers, set if it is an array
	inString, escaped bool
	afterLead         bool
	last              byte // the latest that is neither space nor within a string
	joined            bool
}

type place uint8

const (
	between      place = iota
	afterBracket       // a top-level "[" is held back
	inValue
	afterNewline // within a value, and the newline is held back
	inOtherLine  // which is passed on as it is
)

var (
	newline = []byte{'\n'}
	space   = []byte{' '}
	bracket = []byte{'['}
)

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (f *reframer) write(text []byte) {
	from := 0 // text[from:i] is to be passed on unchanged
	replace := func(i, n int, with []byte) {
		f.out.write(text[from:i])
		f.out.write(with)
		from = i + n
	}
	for i := 0; i < len(text); {
		switch c := text[i]; f.place {
		case between:
			if f.inArray && (isSpace(c) || c == ',' || c == ']') {
				f.inArray = c != ']'
				replace(i, 1, nil)
				i++
			} else if c == '[' && !f.inArray {
				f.place = afterBracket
				replace(i, 1, nil)
				i++
			} else {
				i += f.begin(text[i:])
			}
		case afterBracket:
			switch {
			case c == '{' || c == '"':
				f.place = between
				f.inArray = true
			case isSpace(c) && (c != '\n' || f.joins):
				replace(i, 1, nil)
				i++
			default: // as in "[INFO] ready", which must stay one line
				replace(i, 0, bracket)
				f.startValue()
				f.depth = 1
				f.arrays = 1
				f.last = '['
			}
		case inValue:
			i += f.scan(text[i:])
			if i == len(text) {
				break
			}
			switch {
			case text[i] == '\n' && f.joins && f.depth > 0 && !f.inString:
				f.place = afterNewline
				replace(i, 1, nil)
				i++
			case f.inArray && !f.inString && f.depth == 0:
				f.place = between
				replace(i, 0, newline)
			default:
				f.place = between
				f.inArray = false
				i++
			}
		case afterNewline:
			switch {
			case c == '\n' || c == '\r':
				replace(i, 1, nil)
				i++
			case f.continues(c):
				f.place = inValue
				f.joined = true
				replace(i, 0, space)
			default:
				f.place = between
				f.inArray = false
				replace(i, 0, newline)
			}
		case inOtherLine:
			if end := bytes.IndexByte(text[i:], '\n'); end >= 0 {
				f.place = between
				i += end + 1
			} else {
				i = len(text)
			}
		}
	}
	f.out.write(text[from:])
}

// begin looks at what follows a value, and returns how many bytes pass unchanged.
func (f *reframer) begin(text []byte) int {
	switch c := text[0]; {
	case f.inArray:
		f.startValue()
	case c == '{':
		if n := wholeObjectLines(text); n > 0 {
			return n
		}
		f.startValue()
	case isSpace(c), c == 0xEF, c == 0xBB, c == 0xBF: // the last three make a byte order mark
		return 1
	default:
		f.place = inOtherLine
	}
	return 0
}

// wholeObjectLines is the fast path. It skips the lines that end in "}" ahead of one that starts
// with "{", without looking inside them: no valid value goes on across such a break.
func wholeObjectLines(text []byte) (n int) {
	for {
		end := n + bytes.IndexByte(text[n:], '\n')
		if end <= n || end+1 == len(text) || text[end+1] != '{' {
			return n
		}
		if text[end-1] != '}' && (text[end-1] != '\r' || text[end-2] != '}') {
			return n
		}
		n = end + 1
	}
}

func (f *reframer) startValue() {
	*f = reframer{out: f.out, joins: f.joins, leads: f.leads, inArray: f.inArray, place: inValue}
}

// scan goes through a value up to a newline or, for an element, the comma or bracket after it.
func (f *reframer) scan(text []byte) int {
	for i, c := range text {
		switch {
		case c == '\n':
			return i
		case f.inString:
			f.inString = c != '"' || f.escaped
			f.escaped = c == '\\' && !f.escaped && !f.afterLead
			f.afterLead = f.leads != nil && f.leads[c] && !f.afterLead
			continue
		case c <= ' ':
			continue
		case c == '"':
			f.inString = true
		case c == '{':
			f.depth++
			f.arrays <<= 1
		case c == '[':
			f.depth++
			f.arrays = f.arrays<<1 | 1
		case f.depth > 0 && (c == '}' || c == ']'):
			f.depth--
			f.arrays >>= 1
		case f.depth == 0 && f.inArray && (c == ',' || c == ']'):
			return i
		}
		f.last = c
	}
	return len(text)
}

// continues reports whether a line that starts with c belongs to the unfinished value before it.
func (f *reframer) continues(c byte) bool {
	switch c {
	case ' ', '\t', '"', ',', ':', '}', ']':
		return true
	}
	// Anything else starts a value. A first line that ends in a colon was more likely cut short.
	return f.last == '[' || f.last == ',' && f.arrays&1 == 1 || f.last == ':' && f.joined
}

// finish passes on what is held back when the text ends.
func (f *reframer) finish() {
	if f.place == afterBracket {
		f.out.write(bracket)
	}
}
