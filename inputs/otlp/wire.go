package otlp

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// A tag is a field's number, shifted, and one of these types. A field of another type than its
// number calls for matches no tag, and so is skipped like any unknown one.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
	fixed32   = uint64(protowire.Fixed32Type)
)

// fields reads the fields of a protobuf message in turn.
type fields struct {
	rest []byte
	err  *error // the first fault of the request, which ends all reading

	tag    uint64
	number uint64 // the value, unless it is delimited
	bytes  []byte // the value, if it is; never nil then
}

func (f *fields) next() bool { return len(f.rest) > 0 && *f.err == nil && f.read() }

func (f *fields) read() bool {
	rest := f.rest
	// Most fields are strings or messages, with a tag of one byte and a length of one or two.
	if len(rest) > 2 && rest[0]&0x87 == byte(delimited) && rest[0] >= 8 && rest[1]&rest[2] < 0x80 {
		start, length := 2, int(rest[1])
		if length >= 0x80 {
			start, length = 3, length-0x80+int(rest[2])<<7
		}
		if end := start + length; end <= len(rest) {
			f.tag = uint64(rest[0])
			f.bytes = rest[start:end]
			f.rest = rest[end:]
			return true
		}
	}
	field, kind, n := protowire.ConsumeTag(rest)
	if n >= 0 {
		rest = rest[n:]
		f.tag = protowire.EncodeTag(field, kind)
		n = f.readValue(kind, rest)
	}
	if n < 0 {
		*f.err = fmt.Errorf("the body is not an ExportLogsServiceRequest in protobuf: %w", protowire.ParseError(n))
		return false
	}
	f.rest = rest[n:]
	return true
}

// readValue returns the value's length, or one of protowire's negative codes.
func (f *fields) readValue(kind protowire.Type, data []byte) (n int) {
	switch kind {
	case protowire.VarintType:
		f.number, n = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		f.number, n = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var number uint32
		number, n = protowire.ConsumeFixed32(data)
		f.number = uint64(number)
	case protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(data)
	default: // OTLP has no groups, whose nesting would take a deep stack to skip
		n = protowire.ConsumeFieldValue(0, protowire.EndGroupType, data)
	}
	return n
}

// cutShort splits off a message's first field, if that is the given one and has under 128 bytes.
func cutShort(message []byte, field byte) (value, rest []byte, ok bool) {
	if len(message) < 2 || message[0] != field<<3|byte(delimited) || int(message[1]) > min(len(message)-2, 0x7f) {
		return nil, message, false
	}
	end := 2 + int(message[1])
	return message[2:end], message[end:], true
}
