package intake

import "bytes"

// BareCRWarning is logged for a stream or a file whose lines seem to end in a carriage return alone.
// It is not split there, because a carriage return within a line is ordinary data.
const BareCRWarning = "the input has carriage returns (CR) but no line feed (LF) before its end, " +
	"so it is taken as one line; if its lines end in CR, convert them to LF first, for example with mac2unix"

// HasBareCRs reports whether text has no line feed, and has a carriage return before its last byte.
func HasBareCRs(text []byte) bool {
	first := bytes.IndexByte(text, '\r')
	return first >= 0 && first < len(text)-1 && bytes.IndexByte(text, '\n') < 0
}

// HasBareCRsBeforeLF is [HasBareCRs] for the only line of an input that does end in a line feed, as when an
// editor has added one. It takes a single carriage return for data.
func HasBareCRsBeforeLF(line []byte) bool {
	return bytes.Count(line, []byte("\r")) > 1 && HasBareCRs(bytes.TrimRight(line, "\r\n"))
}
