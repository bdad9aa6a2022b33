package ruby

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/pipeline/pipeline/internal/lang/regex"
)

// regexp is a Regexp. It never changes.
type regexp struct {
	*regex.Regexp
	regexpKey
}

type regexpKey struct {
	source string
	flags  regexpFlags
}

// regexpFlags has the values of Regexp::IGNORECASE and so on.
type regexpFlags int

const (
	ignoreCase regexpFlags = 1 << iota
	extended
	multiline
	allFlags = ignoreCase | extended | multiline
)

const (
	maxRegexpSize = 64 << 10
	// maxBacktracking is the time that one event may spend in expressions that need backtracking.
	maxBacktracking = time.Second
)

func (*regexp) className() string { return "Regexp" }

func (re *regexp) size() int { return re.Asset().Size + len(re.source) }

func parseRegexpFlags(letters string) (flags regexpFlags) {
	for _, letter := range letters {
		if i := strings.IndexRune("ixm", letter); i >= 0 {
			flags |= 1 << i
		}
	}
	return flags
}

func (flags regexpFlags) String() (letters string) {
	for _, letter := range "mix" {
		if flags&parseRegexpFlags(string(letter)) != 0 {
			letters += string(letter)
		}
	}
	return letters
}

func compileRegexp(source string, flags regexpFlags) (*regexp, error) {
	if len(source) > maxRegexpSize {
		return nil, fmt.Errorf("it is longer than %d KiB", maxRegexpSize>>10)
	}
	options := regex.Options{IgnoreCase: flags&ignoreCase != 0, Extended: flags&extended != 0, DotAll: flags&multiline != 0}
	compiled, err := regex.CompileRuby(source, options)
	if err != nil {
		return nil, err
	}
	return &regexp{compiled, regexpKey{strings.Clone(source), flags}}, nil
}

// regexpCache holds expressions that scripts build as they run, which tend to be the same for each event.
type regexpCache struct {
	sync.Mutex
	known map[regexpKey]*regexp
	size  int
}

const regexpCacheSize = 512 << 10

func (c *regexpCache) get(key regexpKey) *regexp {
	c.Lock()
	defer c.Unlock()
	return c.known[key]
}

func (c *regexpCache) add(re *regexp) {
	c.Lock()
	defer c.Unlock()
	if re.size() > regexpCacheSize/4 {
		return
	}
	if c.known == nil || c.size+re.size() > regexpCacheSize {
		c.known = map[regexpKey]*regexp{}
		c.size = 0
	}
	c.known[re.regexpKey] = re
	c.size += re.size()
}

func (m *machine) newRegexp(source string, flags regexpFlags) *regexp {
	m.scan(len(source))
	if re := m.lib.regexps.get(regexpKey{source, flags}); re != nil {
		return re
	}
	const compilingSteps, compilingBytes = 20, 100 // for each byte
	m.step(500 + compilingSteps*len(source))
	m.charge(compilingBytes * len(source))
	re, err := compileRegexp(source, flags)
	if err != nil {
		m.raise("RegexpError", "%v: /%s/", err, source)
	}
	m.step(re.size() / 8)
	m.charge(re.size())
	m.lib.regexps.add(re)
	return re
}

// toRegexp is for a method that takes a string for an expression.
func (m *machine) toRegexp(v value) *regexp {
	if re, ok := v.(*regexp); ok {
		return re
	}
	return m.newRegexp(m.patternText(v), 0)
}

// bytesOf returns a string's bytes, which must not be changed.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// searchText returns the offsets of a match's groups, which last until the next search, or nil. again says
// that the last search was in the same text.
func (m *machine) searchText(re *regexp, text string, from int, again bool) []int {
	search := m.matcher.Search
	if again {
		search = m.matcher.Next
	}
	var started time.Time
	if re.Backtracks() {
		started = time.Now()
	}
	m.matcher.Read = 0
	at, err := search(re.Regexp, bytesOf(text), from)
	if re.Backtracks() {
		m.backtracking += time.Since(started)
	}
	if err != nil || m.backtracking > maxBacktracking && !m.initialising {
		m.exceed("the regular expression /%.200s/ took too long to match: simplify it", re.source)
	}
	m.step(2 + m.matcher.Read/32)
	if at == nil {
		m.scan(len(text) - from)
	}
	return at
}

// subject returns what an expression is matched against, which may be nil.
func (m *machine) subject(v value) *str {
	switch v := v.(type) {
	case nil:
		return nil
	case symbol:
		return &str{s: string(v)}
	}
	return as[*str](m, v, "String")
}

// matchFrom is match, whose second argument is the character to begin at.
func (m *machine) matchFrom(re *regexp, s *str, c call) value {
	m.lastMatch = nil
	if s == nil {
		return nil
	}
	from := 0
	if c.has(1) {
		character, _, ok := m.bounds([]value{c.args[1], 0}, s.length(m))
		if !ok {
			return nil
		}
		from = s.offset(m, character)
	}
	m.lastMatch = m.find(re, s, from)
	if m.lastMatch == nil {
		return nil
	}
	return m.through(c.block, m.lastMatch)
}

func (m *machine) quoteRegexp(text string) string {
	const controls, letters = "\n\t\r\f\v", "ntrfv"
	m.scanRunes(len(text))
	b := m.builder()
	for i := range len(text) {
		c := text[i]
		if control := strings.IndexByte(controls, c); control >= 0 {
			b.addByte('\\')
			c = letters[control]
		} else if strings.IndexByte(`.*?+^$|\(){}[]-# `, c) >= 0 {
			b.addByte('\\')
		}
		b.addByte(c)
	}
	return b.String()
}

// group spells the expression with its flags, to stand within another.
func (re *regexp) group() string {
	off, end := "-"+(allFlags&^re.flags).String(), ")"
	if re.flags&extended != 0 && strings.Contains(re.source, "#") {
		end = "\n)"
	}
	return "(?" + re.flags.String() + strings.TrimSuffix(off, "-") + ":" + re.source + end
}

func (m *machine) union(_ value, c call) value {
	patterns := c.args
	if list, ok := c.arg(0).(*array); ok {
		patterns = list.items
	}
	b := m.builder()
	for i, pattern := range patterns {
		b.add(separator(i, "", "|"))
		if re, ok := pattern.(*regexp); ok {
			b.add(re.group())
		} else {
			b.add(m.quoteRegexp(m.name(pattern)))
		}
	}
	if len(patterns) == 0 {
		b.add("(?!)")
	}
	return m.newRegexp(b.String(), 0)
}

func (re *regexp) groupNames() (names []string) {
	for _, name := range re.Names() {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (l *library) addRegexp() {
	define(l, l.class("Regexp", l.object), []def[*regexp]{
		{"match", 1, 2, reads, func(m *machine, re *regexp, c call) value { return m.matchFrom(re, m.subject(c.args[0]), c) }},
		{"match?", 1, 1, reads, func(m *machine, re *regexp, c call) value {
			s := m.subject(c.args[0])
			return s != nil && m.searchText(re, s.s, 0, false) != nil
		}},
		{"=~", 1, 1, reads, func(m *machine, re *regexp, c call) value {
			s := m.subject(c.args[0])
			m.matchFrom(re, s, call{})
			return m.indexOf(s, m.lastMatch)
		}},
		{"===", 1, 1, reads, func(m *machine, re *regexp, c call) value {
			return (is[*str](c.args[0]) || is[symbol](c.args[0])) && m.matchFrom(re, m.subject(c.args[0]), call{}) != nil
		}},
		{"==", 1, 1, reads, func(_ *machine, re *regexp, c call) value {
			other, ok := c.args[0].(*regexp)
			return ok && other.regexpKey == re.regexpKey
		}},
		{"source", 0, 0, reads, func(m *machine, re *regexp, _ call) value { return m.str(re.source) }},
		{"options", 0, 0, reads, func(_ *machine, re *regexp, _ call) value { return int(re.flags) }},
		{"names", 0, 0, reads, func(m *machine, re *regexp, _ call) value { return m.strings(re.groupNames()) }},
		{"to_s", 0, 0, reads, func(m *machine, re *regexp, _ call) value { return m.str(re.group()) }},
		{"inspect", 0, 0, reads, func(m *machine, re *regexp, _ call) value {
			return m.str("/" + strings.ReplaceAll(re.source, "/", `\/`) + "/" + re.flags.String())
		}},
	})
	l.functions("Regexp", []def[value]{
		{"new compile", 1, 2, reads, func(m *machine, _ value, c call) value {
			if re, ok := c.args[0].(*regexp); ok {
				return re
			}
			flags, isNumber := c.arg(1).(int)
			if !isNumber && truthy(c.arg(1)) {
				flags = int(ignoreCase)
			}
			return m.newRegexp(m.text(c.args[0]), regexpFlags(flags)&allFlags)
		}},
		{"escape quote", 1, 1, reads, func(m *machine, _ value, c call) value { return m.str(m.quoteRegexp(m.name(c.args[0]))) }},
		{"union", 0, many, reads, (*machine).union},
		{"last_match", 0, 1, reads, func(m *machine, _ value, c call) value {
			if m.lastMatch == nil || !c.has(0) {
				return orNil(m.lastMatch, m.lastMatch != nil)
			}
			return m.send(m.lastMatch, "[]", c.args[0])
		}},
	})
	l.setConstant("Regexp::IGNORECASE", int(ignoreCase))
	l.setConstant("Regexp::EXTENDED", int(extended))
	l.setConstant("Regexp::MULTILINE", int(multiline))
	l.addMatch()
}
