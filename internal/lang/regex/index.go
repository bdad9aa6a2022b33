package regex

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

const (
	shortestKey = 2
	longestKey  = 4
	// fewestIndexed is the length of list from which a pass over the text costs less than a look for each
	// expression's literals.
	fewestIndexed = 6
)

// Index picks the expressions of a list that may match a text, in one pass over it however long the list is.
//
// Each expression is filed under a key: two to four bytes from one of its literals, chosen so that as few
// others as possible contain them. The pass looks up the bytes at each position of the text.
type Index struct {
	// always has a bit for each expression that has no key. all lists every expression, if none has.
	always []uint64
	all    []int
	tables []keyTable
}

// key is some bytes, with the bit that tells ASCII's cases apart set in each. Those beyond its width are 0.
type key uint32

const caseBits = 0x20202020

func (k key) mask() uint32 { return math.MaxUint32 >> (bits.LeadingZeros32(uint32(k)) &^ 7) }

// keysOf appends the widest keys of a literal.
func keysOf(keys []key, literal string) []key {
	width := min(len(literal), longestKey)
	for ; len(literal) >= width; literal = literal[1:] {
		var k key
		for i := range width {
			k |= key(literal[i]|0x20) << (8 * i)
		}
		keys = append(keys, k)
	}
	return keys
}

// keyTable is a hash table of the keys of one width.
type keyTable struct {
	mask  uint32
	shift uint8
	// first has the place in entries of each bucket's first entry. Place 0 is not used, and ends a bucket.
	first   []int32
	entries []keyEntry
}

type keyEntry struct {
	key              key
	expression, next int32
}

func (t *keyTable) bucket(k key) uint32 { return uint32(k) * 0x9E3779B1 >> (t.shift & 31) }

// NewIndex returns the index of a list.
func NewIndex(list []*Regexp) *Index {
	x := &Index{always: make([]uint64, (len(list)+63)/64)}
	if len(list) < fewestIndexed {
		for i := range list {
			x.all = append(x.all, i)
		}
		return x
	}
	shares := countKeys(list)
	for i, re := range list {
		keys := rarestKeys(re.choices, shares)
		if keys == nil {
			x.always[i/64] |= 1 << (i % 64)
		}
		for _, k := range keys {
			t := x.table(k.mask())
			t.entries = append(t.entries, keyEntry{key: k, expression: int32(i)})
		}
	}
	for i := range x.tables {
		x.tables[i].link()
	}
	return x
}

// countKeys returns how many expressions have each key.
func countKeys(list []*Regexp) map[key]int {
	shares := map[key]int{}
	var keys []key
	for _, re := range list {
		keys = keys[:0]
		for _, literal := range slices.Concat(re.choices...) {
			keys = keysOf(keys, literal)
		}
		slices.Sort(keys)
		for _, k := range slices.Compact(keys) {
			shares[k]++
		}
	}
	return shares
}

// rarestKeys returns a key for each literal of the choice that gives the rarest ones, or nil.
func rarestKeys(choices [][]string, shares map[key]int) (best []key) {
	// A narrow key turns up by chance more often, so it counts as if more expressions had it.
	cost := func(k key) int { return shares[k] << (bits.LeadingZeros32(k.mask()) / 8) }
	least := math.MaxInt
	for _, choice := range choices {
		var keys []key
		sum := 0
		for _, literal := range choice {
			rarest := slices.MinFunc(keysOf(nil, literal), func(a, b key) int { return cost(a) - cost(b) })
			keys = append(keys, rarest)
			sum += cost(rarest)
		}
		if sum < least {
			best, least = keys, sum
		}
	}
	return best
}

func (x *Index) table(mask uint32) *keyTable {
	i := slices.IndexFunc(x.tables, func(t keyTable) bool { return t.mask == mask })
	if i < 0 {
		i = len(x.tables)
		x.tables = append(x.tables, keyTable{mask: mask, entries: make([]keyEntry, 1)})
	}
	return &x.tables[i]
}

// link fills the buckets. Nearly all stay empty, so that the processor can predict the look at them.
func (t *keyTable) link() {
	size := bits.Len(uint(len(t.entries))) + 5
	t.shift = uint8(32 - size)
	t.first = make([]int32, 1<<size)
	for i := 1; i < len(t.entries); i++ {
		first := &t.first[t.bucket(t.entries[i].key)]
		t.entries[i].next = *first
		*first = int32(i)
	}
}

// Size returns about how many bytes the index takes.
func (x *Index) Size() int {
	size := sizeOf(x.always) + sizeOf(x.all)
	for _, t := range x.tables {
		size += sizeOf(t.first) + sizeOf(t.entries)
	}
	return size
}

// Candidates returns, in order, the places in an index's list of the expressions that may match a text. The
// result lasts until the next call, and must not be changed.
func (m *Matcher) Candidates(x *Index, text []byte) []int {
	if x.all != nil {
		return x.all
	}
	m.marked = append(m.marked[:0], x.always...)
	for i := range x.tables {
		x.tables[i].mark(m.marked, text)
	}
	m.candidates = m.candidates[:0]
	for i, word := range m.marked {
		for ; word != 0; word &= word - 1 {
			m.candidates = append(m.candidates, 64*i+bits.TrailingZeros64(word))
		}
	}
	return m.candidates
}

// mark sets the bit of each expression whose key is in the text.
func (t *keyTable) mark(marked []uint64, text []byte) {
	// The last positions are read from a copy with room after it. A key found in that room does no harm.
	var end [2*longestKey - 1]byte
	copy(end[:], text[max(len(text)-longestKey+1, 0):])
	for _, rest := range [][]byte{text, end[:]} {
		for ; len(rest) >= longestKey; rest = rest[1:] {
			k := key((binary.LittleEndian.Uint32(rest) | caseBits) & t.mask)
			for i := t.first[t.bucket(k)]; i != 0; i = t.entries[i].next {
				if entry := &t.entries[i]; entry.key == k {
					marked[entry.expression/64] |= 1 << (entry.expression % 64)
				}
			}
		}
	}
}
