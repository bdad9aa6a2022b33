// Package memo remembers the results of a costly function for all workers, without a lock.
package memo

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
)

// ways is how many slots a key may be in.
const ways = 4

// Table is a cache of fixed size, whose values never change. A new entry takes the place of a random one
// of the few that its key competes with.
type Table[V any] struct {
	seed  maphash.Seed
	sets  [][ways]atomic.Pointer[entry[V]]
	spare atomic.Int64 // the bytes that entries may still take
}

type entry[V any] struct {
	hash  uint64
	key   string
	size  int
	value V
}

// New returns a table that takes at most limit bytes, with slots for entries of about the typical size.
func New[V any](limit, typical int) *Table[V] {
	const slotSize = 8
	t := &Table[V]{seed: maphash.MakeSeed()}
	t.sets = make([][ways]atomic.Pointer[entry[V]], max(limit/typical/ways, 1))
	t.spare.Store(int64(limit - len(t.sets)*ways*slotSize))
	return t
}

// Get returns the value of a key, or nil. It must not be changed.
func (t *Table[V]) Get(key []byte) *V {
	hash := maphash.Bytes(t.seed, key)
	set := t.set(hash)
	for i := range set {
		if e := set[i].Load(); e != nil && e.hash == hash && e.key == string(key) {
			return &e.value
		}
	}
	return nil
}

// Put remembers a value that takes size bytes, if there is room. It returns the value as Get would.
func (t *Table[V]) Put(key []byte, value V, size int) *V {
	const overhead = 64
	e := &entry[V]{hash: maphash.Bytes(t.seed, key), key: string(key), size: overhead + len(key) + size, value: value}
	set := t.set(e.hash)
	slot := &set[rand.IntN(ways)]
	for i := range set {
		if set[i].Load() == nil && t.spare.Load() >= int64(e.size) {
			slot = &set[i]
		}
	}
	t.release(slot.Swap(nil))
	if t.spare.Add(-int64(e.size)) < 0 {
		t.release(e)
	} else {
		t.release(slot.Swap(e))
	}
	return &e.value
}

func (t *Table[V]) release(e *entry[V]) {
	if e != nil {
		t.spare.Add(int64(e.size))
	}
}

func (t *Table[V]) set(hash uint64) *[ways]atomic.Pointer[entry[V]] {
	return &t.sets[hash>>32*uint64(len(t.sets))>>32]
}
