package transcode

import (
	"encoding/binary"
	"slices"
)

// Keys tells cheaply that the keys of one object all differ, as [Writer.Vouch] needs. The zero value has none.
type Keys struct {
	filter uint64 // a bit for each hash
	count  int
	hashes [32]uint32
}

// Add reports false if the key may have come before, or if there are too many to tell.
func (k *Keys) Add(key []byte) bool {
	var head, tail uint64
	switch n := len(key); {
	case n >= 8:
		head = binary.LittleEndian.Uint64(key)
		tail = binary.LittleEndian.Uint64(key[n-8:]) + 3*binary.LittleEndian.Uint64(key[n/2-4:])
	case n >= 4:
		head = uint64(binary.LittleEndian.Uint32(key))
		tail = uint64(binary.LittleEndian.Uint32(key[n-4:]))
	case n > 0:
		head = uint64(key[0])<<16 | uint64(key[n/2])<<8 | uint64(key[n-1])
	}
	const mixer = 0x9E3779B97F4A7C15
	hash := uint32(((head+uint64(len(key)))*mixer + tail) * mixer >> 32)
	bit := uint64(1) << (hash >> 26)
	if k.count == len(k.hashes) || k.filter&bit != 0 && slices.Contains(k.hashes[:k.count], hash) {
		return false
	}
	k.filter |= bit
	k.hashes[k.count] = hash
	k.count++
	return true
}
