package digest

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Murmur is MurmurHash3 of 32 bits with seed 0. Logstash hashes an integer as its eight bytes.
func Murmur(v event.Value, s *edit.Scratch) event.Value {
	if n, ok := v.Int(); ok {
		s.Text = binary.LittleEndian.AppendUint64(s.Text[:0], uint64(n))
	}
	scramble := func(block []byte) uint32 {
		return bits.RotateLeft32(binary.LittleEndian.Uint32(block)*0xcc9e2d51, 15) * 0x1b873593
	}
	h, rest := uint32(0), s.Text
	for ; len(rest) >= 4; rest = rest[4:] {
		h = bits.RotateLeft32(h^scramble(rest), 13)*5 + 0xe6546b64
	}
	var tail [4]byte
	copy(tail[:], rest)
	h ^= scramble(tail[:]) ^ uint32(len(s.Text))
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return event.Int(int64(h ^ h>>16))
}

// Murmur128 returns MurmurHash3 of 128 bits for 64-bit machines, with Logstash's seed. Logstash hashes
// an integer as four bytes if it fits, and else as eight.
func Murmur128(inBase64 bool) Method {
	const seed = 2
	return func(v event.Value, s *edit.Scratch) event.Value {
		if n, ok := v.Int(); ok {
			s.Text = binary.LittleEndian.AppendUint64(s.Text[:0], uint64(n))
			if math.MinInt32 <= n && n <= math.MaxInt32 {
				s.Text = s.Text[:4]
			}
		}
		low, high := murmur128(s.Text, seed)
		s.Text = binary.LittleEndian.AppendUint64(s.Text[:0], low)
		s.Text = binary.LittleEndian.AppendUint64(s.Text, high)
		return spell(s, inBase64)
	}
}

func murmur128(data []byte, seed uint64) (low, high uint64) {
	const c1, c2 = 0x87c37b91114253d5, 0x4cf5ad432745937f
	scrambleLow := func(block []byte) uint64 { return bits.RotateLeft64(binary.LittleEndian.Uint64(block)*c1, 31) * c2 }
	scrambleHigh := func(block []byte) uint64 { return bits.RotateLeft64(binary.LittleEndian.Uint64(block[8:])*c2, 33) * c1 }
	low, high = seed, seed
	rest := data
	for ; len(rest) >= 16; rest = rest[16:] {
		low = (bits.RotateLeft64(low^scrambleLow(rest), 27)+high)*5 + 0x52dce729
		high = (bits.RotateLeft64(high^scrambleHigh(rest), 31)+low)*5 + 0x38495ab5
	}
	var tail [16]byte
	copy(tail[:], rest)
	low ^= scrambleLow(tail[:]) ^ uint64(len(data))
	high ^= scrambleHigh(tail[:]) ^ uint64(len(data))
	low += high
	high += low
	low = avalanche(low)
	high = avalanche(high)
	low += high
	return low, high + low
}

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
