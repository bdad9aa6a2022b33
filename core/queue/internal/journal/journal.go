// Package journal is the file format of dead letters, spilled queues and writer state: a series of
// checksummed frames that is only ever appended to. Integers are little-endian.
//
//	file    "PLJOURN" | u8 version | frames
//	frame   u32 length of the note | u32 length of the payload | u32 count | u64 first | u64 end |
//	        i64 time | u32 CRC32C of note and payload | u32 CRC32C of the 40 bytes before | note | payload
//
// A header has a checksum of its own, so a reader never trusts a damaged length, and can find the
// next good frame after any damage.
package journal

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	magic   = "PLJOURN"
	version = 1

	// HeaderSize is what a frame adds to its note and payload.
	HeaderSize = 44
	// Start is the position of a file's first frame.
	Start = int64(len(magic) + 1)
)

// Header describes a frame. What its fields mean is up to each kind of file.
type Header struct {
	Count      int
	First, End uint64
	Time       int64
}

// Frame is a header that a [Reader] has found.
type Frame struct {
	Header
	// Position and Next are where the frame starts and ends.
	Position, Next int64

	noteSize int64
	checksum uint32
}

func checksum(parts ...[]byte) uint32 {
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), part)
	}
	return sum
}

// AppendStart appends what a file begins with.
func AppendStart(dst []byte) []byte { return append(append(dst, magic...), version) }

// AppendHead appends a frame up to the last part of its payload, which the caller writes next.
func AppendHead(dst []byte, h Header, note string, payload, lastPart []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(note)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(payload)+len(lastPart)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(h.Count))
	dst = binary.LittleEndian.AppendUint64(dst, h.First)
	dst = binary.LittleEndian.AppendUint64(dst, h.End)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(h.Time))
	dst = binary.LittleEndian.AppendUint32(dst, checksum([]byte(note), payload, lastPart))
	dst = binary.LittleEndian.AppendUint32(dst, checksum(dst[start:]))
	return append(append(dst, note...), payload...)
}

func decode(data []byte, position int64) (Frame, bool) {
	le := binary.LittleEndian
	if le.Uint32(data[40:]) != checksum(data[:40]) {
		return Frame{}, false
	}
	f := Frame{Position: position, noteSize: int64(le.Uint32(data)), checksum: le.Uint32(data[36:]),
		Header: Header{int(le.Uint32(data[8:])), le.Uint64(data[12:]), le.Uint64(data[20:]), int64(le.Uint64(data[28:]))}}
	f.Next = position + HeaderSize + f.noteSize + int64(le.Uint32(data[4:]))
	return f, true
}
