package intake

import "bytes"

// BareCRWarning is logged for a stream or a file whose lines seem to end in a carriage return alone.
// It is not split there, because a carriage return within a line is ordinary data.
const BareCRWarning = "the input has carriage returns (CR) but no line feed (LF), so it is taken as one line; " +
	"if its lines end in CR, convert them to LF first, for example with mac2unix"

// HasBareCRs reports whether text has no line feed, and has a carriage return before its last byte.
func HasBareCRs(text []byte) bool {
	first := bytes.IndexByte(text, '\r')
	return first >= 0 && first < len(text)-1 && bytes.IndexByte(text, '\n') < 0
}
