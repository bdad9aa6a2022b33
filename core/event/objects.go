package event

// ObjectCutter finds where JSON objects end that follow each other in one line, as in
// {"n":1}{"n":2}. The line may arrive in pieces. The zero value is at the start of a line.
//
// It follows only braces and strings, so a broken object does not spoil its neighbours. A line is
// left whole unless it starts with an object that another one follows.
type ObjectCutter struct {
	place   cutterPlace
	several bool // the line has been cut, so each object ends an event
	depth   int32
}

type cutterPlace uint8

const (
	beforeObject cutterPlace = iota
	afterOpening             // of the outermost object
	inObject
	inString
	afterBackslash
	afterFirstObject
	inOtherText
)

// Cut reads on in the line. It returns how many bytes of text complete the current event, or -1 if
// that goes on past text. After a cut, continue with the bytes that follow it.
func (c *ObjectCutter) Cut(text []byte) int {
	for i := 0; i < len(text) && c.place != inOtherText; i++ {
		switch b := text[i]; {
		case c.place == inString:
			i = nextSpecial(text, i)
			switch at(text, i) {
			case '"':
				c.place = inObject
			case '\\':
				c.place = afterBackslash
			}
		case c.place == afterBackslash:
			c.place = inString
		case isSpace(b):
		case c.place == inObject, c.place == afterOpening && (b == '"' || b == '}'):
			c.step(b)
			if c.place == beforeObject {
				return i + 1
			}
		case c.place == beforeObject && b == '{':
			c.place = afterOpening
			c.depth = 1
		case c.place == beforeObject && (b == 0xEF || b == 0xBB || b == 0xBF): // a byte order mark
		case c.place == afterFirstObject && b == '{':
			c.place = beforeObject
			c.several = true
			return i
		default:
			c.place = inOtherText
		}
	}
	return -1
}

// step reads a byte of an object that is not within a string.
func (c *ObjectCutter) step(b byte) {
	c.place = inObject
	switch b {
	case '"':
		c.place = inString
	case '{':
		c.depth++
	case '}':
		c.depth--
	}
	switch {
	case c.depth > 0:
	case c.several:
		c.place = beforeObject
	default:
		c.place = afterFirstObject
	}
}
