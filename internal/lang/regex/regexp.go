package regex

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxCacheBytes is the memory of all DFAs together. An access log's needs 100 to 300 KiB.
const maxCacheBytes = 4 << 20

// cache is global because its bound is the process's, and so that a thousand pipelines with one
// pattern compile it once.
var cache struct {
	sync.Mutex
	compiled map[digest]weak.Pointer[Regexp]
	bytes    int // that DFAs have taken since they were last dropped
}

// digest stands for a source, which can be far longer.
type digest [sha256.Size]byte

// Regexp is a compiled expression, safe for concurrent use.
type Regexp struct {
	*program
	dfa atomic.Pointer[dfa] // nil until needed
}

// Compile compiles an expression in Ruby's dialect: ^ and $ work by lines, and (?m) lets a dot match
// a newline. It refuses what cannot be matched in linear time.
func Compile(source string) (*Regexp, error) {
	key := digest(sha256.Sum256([]byte(source)))
	cache.Lock()
	re := cache.compiled[key].Value()
	cache.Unlock()
	if re != nil {
		return re, nil
	}
	p, err := compileProgram(source)
	if err != nil {
		return nil, err
	}
	re = &Regexp{program: p}
	cache.Lock()
	defer cache.Unlock()
	if rival := cache.compiled[key].Value(); rival != nil {
		return rival, nil
	}
	if cache.compiled == nil {
		cache.compiled = map[digest]weak.Pointer[Regexp]{}
	}
	if n := len(cache.compiled); n&(n-1) == 0 {
		maps.DeleteFunc(cache.compiled, func(_ digest, re weak.Pointer[Regexp]) bool { return re.Value() == nil })
	}
	cache.compiled[key] = weak.Make(re)
	return re, nil
}

// Check reports whether an expression's syntax is supported, for less than it costs to compile it.
func Check(source string) error {
	_, _, err := parse(source)
	return err
}

// Asset describes the expression's memory, which all who compile the same source share. The automata
// of all expressions have a fixed amount between them, and are not part of it.
func (re *Regexp) Asset() sdk.Asset {
	const overhead = 256 // its entry in the cache
	size := re.size() + overhead
	return sdk.Asset{ID: re, Size: size + size/8} // the allocator rounds sizes up
}

// MayMatch is false for a text that lacks a literal that every match has. It builds no automaton, so it
// keeps a long list of expressions from filling the memory for those.
func (re *Regexp) MayMatch(text []byte) bool { return bytes.Contains(text, re.required) }

// Names returns the names of the groups, by number. Group 0 is the whole match. If any group has a
// name, the others do not capture.
func (re *Regexp) Names() []string { return re.names }

func (re *Regexp) automaton() *dfa {
	d := re.dfa.Load()
	if d == nil {
		d = newDFA()
		re.dfa.CompareAndSwap(nil, d)
	}
	return d
}

// extend adds an edge to d within the memory for DFAs. It returns nil if d has been dropped.
func (re *Regexp) extend(d *dfa, m *Matcher, state, class uint32) *table {
	t, cost := d.extend(re.program, m, state, class)
	if t == nil {
		re.dfa.CompareAndSwap(d, nil)
	}
	cache.Lock()
	defer cache.Unlock()
	cache.bytes += cost
	if cache.bytes > maxCacheBytes {
		cache.bytes = 0
		for _, entry := range cache.compiled {
			if other := entry.Value(); other != nil {
				other.dfa.Store(nil)
			}
		}
	}
	if re.dfa.Load() != d {
		return nil
	}
	return t
}
