package state

import "github.com/pipeline/pipeline/core/accounting"

// entryOverhead is an entry's links and its place in a map that has just grown.
const entryOverhead = 128

// Cache is a map that forgets the entries that were used longest ago, when it has too many or is refused
// memory. It is not safe for concurrent use.
type Cache[V any] struct {
	charge  *Charge
	limit   int
	entries map[string]*entry[V]
	ring    entry[V] // ring.newer is the oldest entry, and ring.older the newest
	evicted int64
}

type entry[V any] struct {
	older, newer *entry[V]
	key          string
	size         int
	value        V
}

// NewCache returns a cache of at most limit entries.
func NewCache[V any](account *accounting.Account, limit int) *Cache[V] {
	c := &Cache[V]{charge: NewCharge(account), limit: limit, entries: map[string]*entry[V]{}}
	c.ring.older = &c.ring
	c.ring.newer = &c.ring
	return c
}

// Len returns the number of entries.
func (c *Cache[V]) Len() int { return len(c.entries) }

// Evicted returns how many entries were forgotten, or never stored, for lack of room.
func (c *Cache[V]) Evicted() int64 { return c.evicted }

// Get returns a key's value, or nil.
func (c *Cache[V]) Get(key []byte) *V {
	e := c.entries[string(key)]
	if e == nil {
		return nil
	}
	e.unlink()
	c.link(e)
	return &e.value
}

// Put stores a value that takes size bytes, unless there is no room for it. It returns the value as Get
// would in either case.
func (c *Cache[V]) Put(key []byte, value V, size int) *V {
	if old := c.entries[string(key)]; old != nil {
		c.remove(old)
	}
	e := &entry[V]{key: string(key), size: entryOverhead + len(key) + size, value: value}
	for len(c.entries) >= c.limit || !c.charge.Grow(e.size) {
		c.evicted++
		if len(c.entries) == 0 || len(c.entries) < c.limit && e.size > c.charge.Used() {
			return &e.value
		}
		c.remove(c.ring.newer)
	}
	c.entries[e.key] = e
	c.link(e)
	return &e.value
}

// Expire removes the oldest entry for as long as it is stale.
func (c *Cache[V]) Expire(stale func(*V) bool) {
	for len(c.entries) > 0 && stale(&c.ring.newer.value) {
		c.remove(c.ring.newer)
	}
}

// Close gives back the memory. The cache must not be used again.
func (c *Cache[V]) Close() {
	c.entries = nil
	c.ring = entry[V]{}
	c.charge.Close()
}

func (c *Cache[V]) remove(e *entry[V]) {
	e.unlink()
	delete(c.entries, e.key)
	c.charge.Shrink(e.size)
}

func (c *Cache[V]) link(e *entry[V]) {
	e.older = c.ring.older
	e.newer = &c.ring
	e.older.newer = e
	c.ring.older = e
}

func (e *entry[V]) unlink() {
	e.older.newer = e.newer
	e.newer.older = e.older
}
