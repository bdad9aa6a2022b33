package regex

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"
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
	// program finds the matches. If there is a backtracker, it only rules out texts that have none.
	*program
	backtracker *backtracker
	groupNames  []string
	dfa         atomic.Pointer[dfa] // nil until needed
}

// Options are the flags of a Ruby expression.
type Options struct {
	IgnoreCase bool
	DotAll     bool // a dot matches a newline, as with Ruby's m flag
	Extended   bool // blanks and # comments are ignored
	// Timeout bounds one search of an expression that backtracks, give or take 0.2 s. Zero means a second.
	Timeout time.Duration

	characters byte // 'a' or 'u' after (?a) or (?u), which put classes in ASCII or in Unicode
}

// Compile compiles an expression of a TOML config. The syntax is Go's with Ruby's spellings: ^ and $
// work by lines, and (?m) lets a dot match a newline. Named classes and \b know only ASCII. It refuses
// what cannot be matched in linear time.
func Compile(source string) (*Regexp, error) {
	return compileOnce("go "+source, func() (*Regexp, error) {
		p, err := compileProgram(source)
		if err != nil {
			return nil, err
		}
		return &Regexp{program: p, groupNames: p.names}, nil
	})
}

// CompileRuby compiles an expression as Ruby does. It is matched in linear time if it can be, and by
// backtracking otherwise.
func CompileRuby(source string, o Options) (*Regexp, error) {
	return compileOnce(fmt.Sprint("ruby ", o, source), func() (*Regexp, error) {
		tree, names, err := parseRuby(source, o)
		if err != nil {
			return nil, err
		}
		p, exact := lowerRuby(tree, names)
		re := &Regexp{program: p, groupNames: names}
		if !exact {
			re.backtracker, err = newBacktracker(tree, len(names), o.Timeout)
		}
		return re, err
	})
}

// CheckRuby is [Check] for [CompileRuby].
func CheckRuby(source string) error {
	_, _, err := parseRuby(source, Options{})
	return err
}

// Quote returns an expression that matches the text, spelled as Ruby's Regexp.escape does.
func Quote(text string) string {
	var quoted []byte
	for _, c := range []byte(text) {
		if i := strings.IndexByte("\t\n\v\f\r", c); i >= 0 {
			quoted = append(quoted, '\\', "tnvfr"[i])
			continue
		}
		if strings.IndexByte(`\.*?+^$|-#()[]{} `, c) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, c)
	}
	return string(quoted)
}

func compileOnce(identity string, compile func() (*Regexp, error)) (*Regexp, error) {
	key := digest(sha256.Sum256([]byte(identity)))
	cache.Lock()
	re := cache.compiled[key].Value()
	cache.Unlock()
	if re != nil {
		return re, nil
	}
	re, err := compile()
	if err != nil {
		return nil, err
	}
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
	if re.backtracker != nil {
		size += re.backtracker.size
	}
	return sdk.Asset{ID: re, Size: size + size/8} // the allocator rounds sizes up
}

// Names returns the names of the groups, by number. Group 0 is the whole match. If any group has a
// name, the others do not capture.
func (re *Regexp) Names() []string { return re.groupNames }

// Backtracks reports whether a search may take more than linear time, and so may time out.
func (re *Regexp) Backtracks() bool { return re.backtracker != nil }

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
