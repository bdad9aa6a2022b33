package wire

import "encoding/binary"

// The kinds of record in a packed batch, as plugin.proto defines them.
const (
	RecordLine    = 0
	RecordContext = 2
	RecordText    = 4
)

// TimeSize is the size of the time of receipt that begins a context record's body.
const TimeSize = 8

// ParseHeader reads the first event.RecordOverhead bytes of a record. kind includes the flags.
func ParseHeader(record []byte) (kind byte, length int) {
	return record[4], int(binary.LittleEndian.Uint32(record))
}

// PutHeader is the reverse of [ParseHeader].
func PutHeader(record []byte, kind byte, length int) {
	binary.LittleEndian.PutUint32(record, uint32(length))
	record[4] = kind
}
