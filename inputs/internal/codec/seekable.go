package codec

import (
	"encoding/binary"

	"github.com/pipeline/pipeline/core/event"
)

// A Decoder keeps what is unfinished, since a socket gives each byte once. The reader of a file can come
// back to those bytes instead, and must know at which byte each event ends. It cuts the lines itself, and
// has the steps that follow from here.

// The tags of joined lines that reached a limit.
const (
	MaxLinesTag = maxLinesTag
	MaxBytesTag = maxBytesTag
)

// ByteOrder returns the byte order of a stream that starts with these bytes, or nil unless it is UTF-16.
func (f *Format) ByteOrder(start []byte) binary.ByteOrder { return f.charset.orderOf(start) }

// Converts reports whether a stream with this byte order is in another character set than UTF-8.
func (f *Format) Converts(order binary.ByteOrder) bool {
	return order != nil || f.charset.legacy != nil
}

// AppendText appends a line of a stream with this byte order, as UTF-8.
func (f *Format) AppendText(dst, line []byte, order binary.ByteOrder) ([]byte, event.Fault) {
	switch {
	case order != nil:
		w := wideStream{order: order, text: dst}
		w.convert(line)
		w.end()
		return w.text, 0
	case f.charset.legacy != nil:
		return appendConverted(dst, line, f.charset.legacy.NewDecoder())
	}
	return append(dst, line...), 0
}

// Joining returns the multiline codec's settings and the tag of joined lines, or nil for another codec.
func (f *Format) Joining() (rule *Multiline, tag string) {
	if f.joining == nil {
		return nil, ""
	}
	return &f.joining.Multiline, f.joining.tag
}

// Belongs reports whether, for the multiline codec, a line belongs with its neighbour.
func (f *Format) Belongs(line []byte) bool { return f.joining.match(line) != f.joining.Negate }
