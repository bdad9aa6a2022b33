package regex

import (
	"cmp"
	"sync"
	"weak"
)

// BaseCacheSize is the memory of all DFAs together, unless [SetCacheSize] gives them more. An access
// log's needs 100 to 300 KiB.
const BaseCacheSize = 4 << 20

// cache is global because its bound is the process's.
var cache dfaCache

// dfaCache keeps the DFAs within their memory. When that is used up it evicts some, by the clock
// algorithm: a hand goes round, and takes those that no search has used since it last passed.
type dfaCache struct {
	mu           sync.Mutex
	limit, bytes int
	entries      []cacheEntry
	hand         int
}

type cacheEntry struct {
	*dfa
	owner weak.Pointer[Regexp]
}

// SetCacheSize sets the memory of all DFAs together.
func SetCacheSize(bytes int) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.limit = bytes
	cache.shrinkLocked(nil)
}

// CacheSize estimates the memory of the expression's DFA, once it has met the usual texts.
func (re *Regexp) CacheSize() int { return 4<<10 + 64*len(re.instructions) }

func (re *Regexp) automaton() *dfa {
	for {
		if d := re.dfa.Load(); d != nil {
			if !d.used.Load() {
				d.used.Store(true)
			}
			return d
		}
		re.dfa.CompareAndSwap(nil, newDFA())
	}
}

// extend adds an edge to d, and charges the cache for it. It returns nil if d has been evicted.
func (re *Regexp) extend(d *dfa, m *Matcher, state, class uint32) *table {
	t, cost := d.extend(re.program, m, state, class)
	if t == nil { // it is full. The cache forgets it when the hand comes to it.
		re.dfa.CompareAndSwap(d, nil)
	}
	if cost > 0 {
		cache.charge(re, d, cost)
	}
	if re.dfa.Load() != d {
		return nil
	}
	return t
}

func (c *dfaCache) charge(re *Regexp, d *dfa, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if re.dfa.Load() != d {
		return
	}
	if d.charged == 0 {
		c.entries = append(c.entries, cacheEntry{d, weak.Make(re)})
	}
	d.charged += bytes
	c.bytes += bytes
	c.shrinkLocked(d)
}

// shrinkLocked evicts DFAs until the rest fit. The one that has just grown goes first if it has half the
// memory, as it would otherwise push out all the others.
func (c *dfaCache) shrinkLocked(grown *dfa) {
	limit := cmp.Or(c.limit, BaseCacheSize)
	for ; c.bytes > limit; c.hand++ {
		c.hand %= len(c.entries)
		entry := c.entries[c.hand]
		if grown != nil && grown.charged > limit/2 {
			if entry.dfa != grown {
				continue
			}
		} else if entry.used.Swap(false) {
			continue
		}
		if owner := entry.owner.Value(); owner != nil {
			owner.dfa.CompareAndSwap(entry.dfa, nil)
		}
		c.bytes -= entry.charged
		entry.charged = 0
		last := len(c.entries) - 1
		c.entries[c.hand] = c.entries[last]
		c.entries[last] = cacheEntry{}
		c.entries = c.entries[:last]
	}
}
