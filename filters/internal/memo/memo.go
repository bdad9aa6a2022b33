// Package memo remembers the results of a costly function for all workers, without a lock.
package memo

import (
	"bytes"
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
)

// ways is how many slots a key may be in.
const ways = 8

// Table is a cache of fixed size, whose values never change. A new entry takes the place of a random one
// of the few that its key competes with.
type Table[V any] struct {
	seed  maphash.Seed
	sets  []set[V]
	spare atomic.Int64 // the bytes that entries may still take
}

// set is the slots that a key may be in. Each has a part of its key's hash beside it, so that a search loads no
// other entry from memory. That is only a hint, since the two are not stored at once.
type set[V any] struct {
	hints [ways]atomic.Uint32
	slots [ways]atomic.Pointer[entry[V]]
}

type entry[V any] struct {
	key   []byte
	short [16]byte // holds a key that fits
	size  int
	value V
}

// New returns a table that takes at most limit bytes, with slots for entries of about the typical size.
func New[V any](limit, typical int) *Table[V] {
	const slotSize = 12
	t := &Table[V]{seed: maphash.MakeSeed()}
	t.sets = make([]set[V], max(limit/typical/ways, 1))
	t.spare.Store(int64(limit - len(t.sets)*ways*slotSize))
	return t
}

// Get returns the value of a key, or nil. It must not be changed.
func (t *Table[V]) Get(key []byte) *V {
	s, hint := t.locate(key)
	for i := range ways {
		if s.hints[i].Load() != hint {
			continue
		}
		if e := s.slots[i].Load(); e != nil && bytes.Equal(e.key, key) {
			return &e.value
		}
	}
	return nil
}

// Put remembers a value that takes size bytes, if there is room. It returns the value as Get would.
func (t *Table[V]) Put(key []byte, value V, size int) *V {
	const overhead = 80
	e := &entry[V]{size: overhead + len(key) + size, value: value}
	e.key = append(e.short[:0], key...)
	s, hint := t.locate(key)
	way := rand.IntN(ways)
	for i := range ways {
		if s.slots[i].Load() == nil && t.spare.Load() >= int64(e.size) {
			way = i
		}
	}
	t.release(s.slots[way].Swap(nil))
	if t.spare.Add(-int64(e.size)) < 0 {
		t.release(e)
	} else {
		s.hints[way].Store(hint)
		t.release(s.slots[way].Swap(e))
	}
	return &e.value
}

func (t *Table[V]) release(e *entry[V]) {
	if e != nil {
		t.spare.Add(int64(e.size))
	}
}

func (t *Table[V]) locate(key []byte) (_ *set[V], hint uint32) {
	hash := maphash.Bytes(t.seed, key)
	return &t.sets[hash>>32*uint64(len(t.sets))>>32], uint32(hash)
}
