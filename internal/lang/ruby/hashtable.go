package ruby

import (
	"hash/maphash"
	"iter"
	"math/big"
	"math/bits"
	"slices"
)

// hash is a Hash. Its entries are in the order in which they were added. One that is deleted stays as a
// gap until the table next grows, which cannot happen during a loop over it.
type hash struct {
	header
	entries []entry
	// index is an open-addressed table of positions in entries, plus one. A small hash has none.
	index []int32
	size  int
	first int // no entry before it is alive

	fallback      value
	fallbackBlock *proc
}

type entry struct {
	key, value value
	code       uint64 // the key's hash code, which is odd, or 0 once deleted
}

const (
	entrySize = 64 // with its share of the index, and a boxed number
	unindexed = 8
)

func (e *entry) deleted() bool { return e.code == 0 }

// keyHasher is seeded, so that a sender cannot choose keys that collide.
type keyHasher struct{ seed maphash.Seed }

func newKeyHasher() keyHasher { return keyHasher{maphash.MakeSeed()} }

func (m *machine) hashCode(key value) uint64 {
	if is[*instance](key) {
		key = m.send(key, "hash")
	}
	return m.builtinHash(key) | 1
}

func (m *machine) builtinHash(key value) (code uint64) {
	seed := m.lib.keys.seed
	switch key := key.(type) {
	case *str:
		m.scan(len(key.s))
		return maphash.String(seed, key.s)
	case symbol:
		m.scan(len(key))
		return maphash.String(seed, string(key))
	case *big.Int, *fraction, *span, *address, *regexp:
		return maphash.String(seed, m.toS(key))
	case clock:
		return maphash.Comparable(seed, key.time().UnixNano())
	case *array:
		m.enter()
		for _, item := range key.items {
			m.step(1)
			code = maphash.Comparable(seed, [2]uint64{code, m.hashCode(item)})
		}
		m.leave()
		return code
	case *hash:
		m.enter()
		for k, v := range key.pairs(m) {
			code += maphash.Comparable(seed, [2]uint64{m.hashCode(k), m.hashCode(v)})
		}
		m.leave()
		return code
	case *set:
		return m.builtinHash(key.members)
	}
	return maphash.Comparable(seed, key)
}

// sameKey is eql?, by which 1 and 1.0 differ.
func (m *machine) sameKey(a, b value) bool {
	if is[*instance](a) {
		return truthy(m.send(a, "eql?", b))
	}
	return m.sameBuiltinKey(a, b)
}

func (m *machine) sameBuiltinKey(a, b value) bool {
	switch x := a.(type) {
	case *instance:
		return a == b
	case *array:
		m.enter()
		defer m.leave()
		return m.sameItems(x, b, (*machine).sameKey)
	}
	return rankOf(a) == rankOf(b) && m.equal(a, b)
}

func (m *machine) newHash() *hash {
	m.charge(2 * objectSize)
	return &hash{}
}

// find returns the position of a key's entry, or -1. Comparing keys can run a script's code, which may
// change the table, so nothing about it is remembered across a comparison.
func (h *hash) find(m *machine, key value, code uint64) int {
	matches := func(i int) bool {
		return i < len(h.entries) && h.entries[i].code == code && m.sameKey(key, h.entries[i].key) &&
			i < len(h.entries) && !h.entries[i].deleted()
	}
	index := h.index
	if index == nil {
		for i := range h.entries {
			if matches(i) {
				return i
			}
		}
		return -1
	}
	mask := uint64(len(index) - 1)
	for slot, probes := code>>1&mask, 0; index[slot] != 0; slot, probes = (slot+1)&mask, probes+1 {
		m.step(probes & 16 >> 4) // only keys with a hash method of a script's can collide this much
		if i := int(index[slot] - 1); matches(i) {
			return i
		}
	}
	return -1
}

func (h *hash) lookup(m *machine, key value) (value, bool) {
	if i := h.find(m, key, m.hashCode(key)); i >= 0 {
		return h.entries[i].value, true
	}
	return nil, false
}

func (h *hash) has(m *machine, key value) bool {
	_, found := h.lookup(m, key)
	return found
}

// get is [], which gives the default for a key that is missing.
func (h *hash) get(m *machine, key value) value {
	if v, found := h.lookup(m, key); found {
		return v
	}
	if h.fallbackBlock != nil {
		return m.yield(h.fallbackBlock, h, key)
	}
	return h.fallback
}

// set calls changing or replacing itself.
func (h *hash) set(m *machine, key, v value) {
	m.step(1)
	code := m.hashCode(key)
	if i := h.find(m, key, code); i >= 0 {
		m.saveForRollBack(h)
		m.replacing(&h.header, h.entries[i].value, v)
		h.entries[i].value = v
		return
	}
	m.changingValue(h, changes)
	if slices.Contains(m.iterating, h) {
		m.raise("RuntimeError", "can't add a new key into hash during iteration")
	}
	if s, ok := key.(*str); ok && !s.frozen {
		frozen := m.shared(s.s, s.enc)
		frozen.frozen = true
		key = frozen
	}
	if len(h.entries) == cap(h.entries) {
		h.reserve(m, max(h.size, 4))
	}
	h.add(entry{key, v, code})
}

func (h *hash) add(e entry) {
	h.entries = append(h.entries, e)
	h.size++
	if h.index == nil {
		return
	}
	mask := uint64(len(h.index) - 1)
	slot := e.code >> 1 & mask
	for h.index[slot] != 0 {
		slot = (slot + 1) & mask
	}
	h.index[slot] = int32(len(h.entries))
}

// reserve rebuilds the table without gaps, and with room for n more entries.
func (h *hash) reserve(m *machine, n int) {
	m.charge(n * entrySize)
	m.step(len(h.entries) / 4)
	old := h.entries
	h.entries = make([]entry, 0, h.size+n)
	h.index = nil
	if cap(h.entries) > unindexed {
		h.index = make([]int32, 1<<bits.Len(uint(cap(h.entries)*3/2)))
	}
	h.size = 0
	h.first = 0
	for _, e := range old {
		if !e.deleted() {
			h.add(e)
		}
	}
}

func (h *hash) remove(m *machine, key value) (value, bool) {
	i := h.find(m, key, m.hashCode(key))
	if i < 0 {
		return nil, false
	}
	v := h.entries[i].value
	h.entries[i] = entry{}
	h.size--
	for h.first < len(h.entries) && h.entries[h.first].deleted() {
		h.first++
	}
	h.shrink(m)
	return v, true
}

// shrink rebuilds a table that is mostly gaps.
func (h *hash) shrink(m *machine) {
	if h.size < len(h.entries)/4 && len(h.entries) > unindexed && !slices.Contains(m.iterating, h) {
		h.reserve(m, 0)
	}
}

// adopt takes over the entries of a hash that nobody else has.
func (h *hash) adopt(other *hash) *hash {
	h.entries = other.entries
	h.index = other.index
	h.size = other.size
	h.first = other.first
	return h
}

func (h *hash) clone(m *machine) *hash {
	copied := m.newHash().adopt(h)
	m.charge(h.size * entrySize)
	copied.reserve(m, 0)
	copied.fallback = h.fallback
	copied.fallbackBlock = h.fallbackBlock
	return copied
}

// pairs yields the keys and values. No key can be added meanwhile.
func (h *hash) pairs(m *machine) iter.Seq2[value, value] {
	return func(yield func(value, value) bool) {
		m.iterating = append(m.iterating, h)
		for i := h.first; i < len(h.entries); i++ {
			m.step(1)
			if e := h.entries[i]; !e.deleted() && !yield(e.key, e.value) {
				break
			}
		}
		m.iterating = m.iterating[:len(m.iterating)-1]
	}
}

func (h *hash) keys(m *machine) *array {
	keys := m.newArray(h.size)
	for key := range h.pairs(m) {
		keys.items = append(keys.items, key)
	}
	return keys
}

func (h *hash) values(m *machine) *array {
	values := m.newArray(h.size)
	for _, v := range h.pairs(m) {
		values.items = append(values.items, v)
	}
	return values
}
