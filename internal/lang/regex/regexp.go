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

// compiled is global so that a thousand pipelines with one pattern compile it once.
var compiled struct {
	sync.Mutex
	bySource map[digest]weak.Pointer[Regexp]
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
		nodes := newNodeStore()
		defer nodes.free()
		tree, names, err := parseRuby(source, o, nodes)
		if err != nil {
			return nil, err
		}
		p, exact := lowerRuby(tree, names, nodes)
		re := &Regexp{program: p, groupNames: names}
		if !exact {
			tree, _, _ = parseRuby(source, o, new(nodeStore)) // the first has been rewritten
			re.backtracker, err = newBacktracker(tree, len(names), o.Timeout)
		}
		return re, err
	})
}

// CheckRuby is [Check] for [CompileRuby].
func CheckRuby(source string) error {
	nodes := newNodeStore()
	defer nodes.free()
	_, _, err := parseRuby(source, Options{}, nodes)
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
	compiled.Lock()
	re := compiled.bySource[key].Value()
	compiled.Unlock()
	if re != nil {
		return re, nil
	}
	re, err := compile()
	if err != nil {
		return nil, err
	}
	compiled.Lock()
	defer compiled.Unlock()
	if rival := compiled.bySource[key].Value(); rival != nil {
		return rival, nil
	}
	if compiled.bySource == nil {
		compiled.bySource = map[digest]weak.Pointer[Regexp]{}
	}
	if n := len(compiled.bySource); n&(n-1) == 0 {
		maps.DeleteFunc(compiled.bySource, func(_ digest, re weak.Pointer[Regexp]) bool { return re.Value() == nil })
	}
	compiled.bySource[key] = weak.Make(re)
	return re, nil
}

// Check reports whether an expression's syntax is supported, for less than it costs to compile it.
func Check(source string) error {
	_, _, err := parse(source)
	return err
}

// Asset describes the expression's memory, which all who compile the same source share. The automata
// are not part of it: see [SetCacheSize].
func (re *Regexp) Asset() sdk.Asset {
	const overhead = 256 // its entry in compiled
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
