package wal

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// A frame is a header and a payload. Integers are little-endian.
//
//	 0  magic "\xf7WAL"       32  u64 synced offset     68  u32 payload size
//	 4  u32 header checksum   40  u64 epoch             72  u32 payload checksum
//	 8  u64 position          48  u64 sequence          76  u16 length of the writer's name
//	16  u64 first offset      56  i64 time              78  u16 length of the output's name
//	24  u64 synced position   64  u32 event count       80  u8 kind, then the two names
//
// The header's checksum covers the rest of the header, and starts from the segment's random salt.
// Senders choose the payloads, and without it could plant a frame for a search after damage to find.
const (
	frameMagic  = "\xf7WAL"
	fixedHeader = 81
	maxName     = math.MaxUint16
	maxPayload  = math.MaxInt32

	kindEvents   = 0
	kindFrontier = 1
	kindPartial  = 2
)

var le = binary.LittleEndian

func checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), data)
}

// frame is a decoded header.
type frame struct {
	Entry
	synced Mark // the log's end when it was written
}

func (e *Entry) headerSize() int { return fixedHeader + len(e.Stamp.Writer) + len(e.Output) }

func (f *frame) appendHeader(b []byte, salt uint32) []byte {
	b = le.AppendUint32(append(b[:0], frameMagic...), 0)
	for _, field := range [...]uint64{
		uint64(f.Position), f.Offset, uint64(f.synced.Position), f.synced.Offset,
		f.Stamp.Epoch, f.Stamp.Sequence, uint64(f.Stamp.Time),
	} {
		b = le.AppendUint64(b, field)
	}
	b = le.AppendUint32(b, uint32(f.Count))
	b = le.AppendUint32(b, uint32(f.Size))
	b = le.AppendUint32(b, f.checksum)
	b = le.AppendUint16(b, uint16(len(f.Stamp.Writer)))
	b = le.AppendUint16(b, uint16(len(f.Output)))
	kind := byte(kindEvents)
	if f.Stamp.Frontier {
		kind = kindFrontier
	} else if f.Partial {
		kind = kindPartial
	}
	b = append(append(append(b, kind), f.Stamp.Writer...), f.Output...)
	le.PutUint32(b[4:], checksum(salt, b[8:]))
	return b
}

// claimedHeaderSize returns the size of the header that b starts with, or 0 if b does not look like
// a header that belongs at the position.
func claimedHeaderSize(b []byte, at Position) int {
	if len(b) < fixedHeader || string(b[:4]) != frameMagic || Position(le.Uint64(b[8:])) != at {
		return 0
	}
	return fixedHeader + int(le.Uint16(b[76:])) + int(le.Uint16(b[78:]))
}

// decodeHeader reports whether b starts with a sound header for the position, and decodes it.
func decodeHeader(b []byte, at Position, salt uint32) (f frame, ok bool) {
	size := claimedHeaderSize(b, at)
	if size == 0 || size > len(b) || le.Uint32(b[4:]) != checksum(salt, b[8:size]) {
		return f, false
	}
	f.Position = at
	f.Offset = le.Uint64(b[16:])
	f.synced = Mark{Position(le.Uint64(b[24:])), le.Uint64(b[32:])}
	f.Stamp.Epoch = le.Uint64(b[40:])
	f.Stamp.Sequence = le.Uint64(b[48:])
	f.Stamp.Time = int64(le.Uint64(b[56:]))
	f.Count = int(le.Uint32(b[64:]))
	f.Size = int(le.Uint32(b[68:]))
	f.checksum = le.Uint32(b[72:])
	f.Stamp.Frontier = b[80] == kindFrontier
	f.Partial = b[80] == kindPartial
	names := string(b[fixedHeader:size])
	f.Stamp.Writer = names[:le.Uint16(b[76:])]
	f.Output = names[le.Uint16(b[76:]):]
	f.Next = at + Position(size+f.Size)
	return f, true
}
