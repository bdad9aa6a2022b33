package event

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
)

// extent is the bounds of some bytes in a text.
type extent struct{ start, end int32 }

func (e extent) of(text []byte) []byte { return text[e.start:e.end] }

// repeatFinder finds the members of an object whose key comes again later in it. Stores refuse such
// objects, so only the last member of each key is kept from JSON that comes from outside.
type repeatFinder struct {
	keys     []extent // of the objects that are being scanned, the innermost last
	table    []int32  // for the keys of one wide object: one more than an index, or 0
	replaced []extent // the members to remove, each with the comma after it
}

var (
	idleFinders = sync.Pool{New: func() any { return new(repeatFinder) }}
	keySeed     = maphash.MakeSeed()
)

// reset empties the finder, and lets go of what a huge object made it grow to.
func (f *repeatFinder) reset() {
	const kept = 4 << 10
	if cap(f.keys) > kept || cap(f.replaced) > kept {
		*f = repeatFinder{}
	}
	f.keys = f.keys[:0]
	f.replaced = f.replaced[:0]
}

// keySketch is a one-hash Bloom filter of an object's keys. It clears most objects without comparing any.
type keySketch struct {
	bits    [8]uint64
	clashes uint64 // not 0 once a key may have come twice
}

// add notes the key at text[start:end]. An empty one has its quotes as its first and last bytes.
func (s *keySketch) add(text []byte, start, end int) {
	hash := sketchHash(end-start, text[start], text[end-1])
	word, bit := &s.bits[hash/64%8], uint64(1)<<(hash%64)
	s.clashes |= *word & bit
	*word |= bit
}

// mayHave reports false only if the key, which is not empty, was not added.
func (s *keySketch) mayHave(key string) bool {
	hash := sketchHash(len(key), key[0], key[len(key)-1])
	return s.bits[hash/64%8]&(1<<(hash%64)) != 0
}

// filter returns the keys in one word.
func (s *keySketch) filter() keyFilter {
	b := &s.bits
	return keyFilter(b[0] | b[1] | b[2] | b[3] | b[4] | b[5] | b[6] | b[7])
}

// sketchHash is also spelled out in members_amd64.s.
func sketchHash(length int, first, last byte) uint {
	return uint(length)*67 + uint(first)*29 + uint(last)
}

// checkObject notes the replaced members of the object in text whose keys are those from index first on.
func (f *repeatFinder) checkObject(text []byte, first int, escaped bool) {
	keys := f.keys[first:]
	f.find(text, keys, escaped, func(i int) {
		// A member that is replaced is never the last. It goes from its opening quote to the next one's.
		f.replaced = append(f.replaced, extent{keys[i].start - 1, keys[i+1].start - 1})
	})
}

// find calls replaced with the index of each key that comes again. escaped says that equal keys may
// be spelled differently.
func (f *repeatFinder) find(text []byte, keys []extent, escaped bool, replaced func(int)) {
	const few = 16
	if escaped || len(keys) > few {
		f.findByTable(text, keys, escaped, replaced)
		return
	}
	for i, key := range keys {
		for later := i + 1; later < len(keys); later++ {
			if other := keys[later]; other.end-other.start == key.end-key.start && bytes.Equal(other.of(text), key.of(text)) {
				replaced(i)
				break
			}
		}
	}
}

func (f *repeatFinder) findByTable(text []byte, keys []extent, escaped bool, replaced func(int)) {
	size := 1 << bits.Len(uint(len(keys)*3/2))
	f.table = slices.Grow(f.table[:0], size)[:size]
	clear(f.table)
	var scratch [2][64]byte
	name := func(i int, scratch []byte) []byte {
		if escaped {
			return appendUnescaped(scratch, keys[i].of(text))
		}
		return keys[i].of(text)
	}
	for i := range keys {
		key := name(i, scratch[0][:0])
		slot := int(maphash.Bytes(keySeed, key)) & (size - 1)
		for ; f.table[slot] != 0; slot = (slot + 1) & (size - 1) {
			if earlier := int(f.table[slot] - 1); bytes.Equal(name(earlier, scratch[1][:0]), key) {
				replaced(earlier)
				break
			}
		}
		f.table[slot] = int32(i + 1)
	}
}

// appendKept appends text[from:] without the members that were found to be replaced, and forgets
// those. dst may be text[from:from].
func (f *repeatFinder) appendKept(dst, text []byte, from int32) []byte {
	slices.SortFunc(f.replaced, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	for _, member := range f.replaced {
		if member.start >= from { // or else it lies within one that is gone already
			dst = append(dst, text[from:member.start]...)
			from = member.end
		}
	}
	f.replaced = f.replaced[:0]
	return append(dst, text[from:]...)
}

// removeRepeats removes the replaced members of an object that was just opened, whose nodes are
// the tree's last from first on. It reports whether there were any.
func (t *tree) removeRepeats(first int32) (found bool) {
	members := t.nodes[first:]
	keys := slices.Grow(t.repeats.keys[:0], len(members))
	for i := range members {
		keys = append(keys, extent{members[i].key, members[i].keyEnd})
	}
	t.repeats.keys = keys
	t.repeats.find(t.bytes, keys, false, func(i int) {
		members[i].state = removed
		found = true
	})
	return found
}
