package event

import (
	"encoding/binary"
	"time"
)

// RecordOverhead is what the packed encoding adds to the bytes of each event.
const RecordOverhead = 5

const (
	recordLine    = 0
	recordObject  = 1
	recordContext = 2
	recordOffset  = 3
	recordText    = 4
	recordKind    = 0x0F

	// flagStamped marks an object whose "@timestamp", or lack of one, is final.
	flagStamped = 0x10

	timeSize   = 8
	offsetSize = 8
)

// Fault is a set of things that went wrong in reading a line. Each shows as a tag.
type Fault uint8

// The faults, and their tags.
const (
	Truncated  Fault = 0x20 // _truncated
	BadJSON    Fault = 0x40 // _jsonparsefailure
	BadCharset Fault = 0x80 // _charsetfailure

	anyFault = Truncated | BadJSON | BadCharset
)

const charsetTag = "_charsetfailure"

// appendTags appends the JSON array of a set that is not empty.
func (f Fault) appendTags(dst []byte) []byte {
	dst = append(dst, '[')
	if f&Truncated != 0 {
		dst = append(dst, `"_truncated",`...)
	}
	if f&BadJSON != 0 {
		dst = append(dst, `"_jsonparsefailure",`...)
	}
	if f&BadCharset != 0 {
		dst = append(dst, `"`+charsetTag+`",`...)
	}
	dst[len(dst)-1] = ']'
	return dst
}

func appendHeader(dst []byte, length int, header byte) []byte {
	return append(dst, byte(length), byte(length>>8), byte(length>>16), byte(length>>24), header)
}

func appendOffsetRecord(dst []byte, offset uint64) []byte {
	return binary.LittleEndian.AppendUint64(appendHeader(dst, offsetSize, recordOffset), offset)
}

// cutRecord splits off the first record of well-formed data.
func cutRecord(data []byte) (header byte, body, rest []byte) {
	end := RecordOverhead + int(binary.LittleEndian.Uint32(data))
	return data[4], data[RecordOverhead:end:end], data[end:]
}

func appendContext(dst []byte, received time.Time, metadata []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(dst, uint64(received.UnixNano())), metadata...)
}
