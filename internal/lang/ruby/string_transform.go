package ruby

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// transform is a method that makes text of a string. It has a twin, whose name ends in !, that changes the
// string and gives nil if there was nothing to change.
type transform struct {
	names       string
	least, most int
	apply       func(m *machine, s *str, c call) string
}

func (t transform) defs() []def[*str] {
	bangs := strings.ReplaceAll(t.names, " ", "! ") + "!"
	alwaysChanges := t.names == "reverse" || t.names == "scrub"
	return []def[*str]{
		{t.names, t.least, t.most, reads, func(m *machine, s *str, c call) value { return m.shared(t.apply(m, s, c), s.enc) }},
		{bangs, t.least, t.most, changes, func(m *machine, s *str, c call) value {
			text := t.apply(m, s, c)
			m.scan(len(text))
			if text == s.s && !alwaysChanges {
				return nil
			}
			return m.rewrite(s, text)
		}},
	}
}

// recase maps the characters of a string. Invalid bytes stay as they are.
func (m *machine) recase(s *str, whole func(string) string, each func(r rune, first bool) rune) string {
	if whole != nil && s.isASCII(m) {
		m.charge(len(s.s))
		return whole(s.s)
	}
	b := m.builder()
	for char := range s.chars(m) {
		r, first := rune(s.codepoint(char)), b.text.Len() == 0
		switch {
		case len(char) == 1 && r >= utf8.RuneSelf:
			b.add(char)
		case r == 'ß' && each('s', first) == 'S': // it has no capital
			b.addByte('S')
			b.addRune(each('s', false))
		default:
			b.addRune(each(r, first))
		}
	}
	return b.String()
}

func (m *machine) upcase(s *str, _ call) string {
	return m.recase(s, strings.ToUpper, func(r rune, _ bool) rune { return unicode.ToUpper(r) })
}

func (m *machine) downcase(s *str, _ call) string {
	return m.recase(s, strings.ToLower, func(r rune, _ bool) rune { return unicode.ToLower(r) })
}

func (m *machine) foldCase(text string) string {
	return m.downcase(&str{s: m.upcase(&str{s: text}, call{})}, call{})
}

func (m *machine) capitalize(s *str, _ call) string {
	return m.recase(s, nil, func(r rune, first bool) rune {
		if first {
			return unicode.ToTitle(r)
		}
		return unicode.ToLower(r)
	})
}

func (m *machine) swapcase(s *str, _ call) string {
	return m.recase(s, nil, func(r rune, _ bool) rune {
		if unicode.IsUpper(r) {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	})
}

func trimmer(trim func(text, cutset string) string) func(*machine, *str, call) string {
	return func(m *machine, s *str, _ call) string {
		trimmed := trim(s.s, spaces+"\x00")
		m.scanRunes(len(s.s) - len(trimmed))
		return trimmed
	}
}

func chomp(text, ending string) string {
	switch ending {
	case "\n":
		return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	case "":
		return strings.TrimRight(text, "\r\n")
	}
	return strings.TrimSuffix(text, ending)
}

// charSet is an argument of tr and its kind, such as "a-z" or "^0-9".
type charSet struct {
	ranges  [][2]rune
	negated bool
}

func (m *machine) charSet(v value, mayNegate bool) (set charSet) {
	text := m.text(v)
	m.charge(12 * len(text))
	spec := []rune(text)
	if mayNegate && len(spec) > 1 && spec[0] == '^' {
		set.negated = true
		spec = spec[1:]
	}
	for len(spec) > 0 {
		if spec[0] == '\\' && len(spec) > 1 && strings.ContainsRune(`\-^`, spec[1]) {
			spec = spec[1:]
		}
		first, last := spec[0], spec[0]
		if len(spec) > 2 && spec[1] == '-' {
			last, spec = spec[2], spec[2:]
		}
		if last < first {
			m.raise("ArgumentError", "invalid range \"%c-%c\" in string transliteration", first, last)
		}
		set.ranges = append(set.ranges, [2]rune{first, last})
		spec = spec[1:]
	}
	return set
}

// index returns the place of a character in the set. In a negated set, all that it has come last.
func (set charSet) index(m *machine, r rune) (index int, found bool) {
	m.step(len(set.ranges) / 16)
	at := 0
	for _, span := range set.ranges {
		if span[0] <= r && r <= span[1] {
			index, found = at+int(r-span[0]), true
		}
		at += int(span[1]-span[0]) + 1
	}
	if set.negated {
		return farthest, !found
	}
	return index, found
}

// at returns a character of a set that is not empty, or its last one.
func (set charSet) at(m *machine, index int) (r rune) {
	m.step(len(set.ranges) / 16)
	for _, span := range set.ranges {
		r = span[0] + rune(min(index, int(span[1]-span[0])))
		index -= int(span[1]-span[0]) + 1
		if index < 0 {
			break
		}
	}
	return r
}

// inAll returns a test for the characters of s that all the given sets have.
func (m *machine) inAll(s *str, specs []value) func(char string) bool {
	var sets []charSet
	for _, spec := range specs {
		sets = append(sets, m.charSet(spec, true))
	}
	return func(char string) bool {
		m.step(len(sets) / 4)
		return !slices.ContainsFunc(sets, func(set charSet) bool {
			_, found := set.index(m, rune(s.codepoint(char)))
			return !found
		})
	}
}

func translator(squeezes bool) func(*machine, *str, call) string {
	return func(m *machine, s *str, c call) string {
		from := m.charSet(c.args[0], true)
		to := m.charSet(c.args[1], false)
		b := m.builder()
		previous := rune(-1)
		for char := range s.chars(m) {
			index, found := from.index(m, rune(s.codepoint(char)))
			if !found {
				b.add(char)
				previous = -1
			} else if r := to.at(m, index); len(to.ranges) > 0 && (!squeezes || r != previous) {
				b.addRune(r)
				previous = r
			}
		}
		return b.String()
	}
}

// without returns a string less the characters that a function picks.
func (m *machine) without(s *str, drops func(char, previous string) bool) string {
	b, previous := m.builder(), ""
	for char := range s.chars(m) {
		if !drops(char, previous) {
			b.add(char)
		}
		previous = char
	}
	return b.String()
}

func (m *machine) reverseString(s *str, _ call) string {
	m.charge(2 * len(s.s))
	reversed := make([]byte, len(s.s))
	at := len(reversed)
	for char := range s.chars(m) {
		at -= len(char)
		copy(reversed[at:], char)
	}
	return string(reversed)
}

// successor is String#succ: it counts with the letters and digits, and carries past what lies between them.
func (m *machine) successor(s *str, _ call) string {
	m.charge(2 * len(s.s))
	m.scanRunes(len(s.s))
	text := []byte(s.s)
	carriedAt := -1
	carry := ""
	for i := len(text) - 1; i >= 0; i-- {
		switch wraps := strings.IndexByte("9zZ", text[i]); {
		case wraps >= 0:
			text[i] = "0aA"[wraps]
			carriedAt, carry = i, "1aA"[wraps:wraps+1]
		case digitValue(text[i]) < 36:
			text[i]++
			return string(text)
		}
	}
	if carriedAt >= 0 {
		return string(text[:carriedAt]) + carry + string(text[carriedAt:])
	}
	if len(text) > 0 {
		text[len(text)-1]++
	}
	return string(text)
}

func (l *library) addStringTransforms() {
	for _, t := range []transform{
		{"upcase", 0, 1, (*machine).upcase},
		{"downcase", 0, 1, (*machine).downcase},
		{"capitalize", 0, 1, (*machine).capitalize},
		{"swapcase", 0, 1, (*machine).swapcase},
		{"strip", 0, 0, trimmer(strings.Trim)},
		{"lstrip", 0, 0, trimmer(strings.TrimLeft)},
		{"rstrip", 0, 0, trimmer(strings.TrimRight)},
		{"chomp", 0, 1, func(m *machine, s *str, c call) string {
			if !c.has(0) {
				return chomp(s.s, "\n")
			}
			m.scan(len(s.s))
			return chomp(s.s, m.text(c.args[0]))
		}},
		{"chop", 0, 0, func(m *machine, s *str, _ call) string {
			if strings.HasSuffix(s.s, "\r\n") {
				return chomp(s.s, "\n")
			}
			return s.s[:s.offset(m, max(s.length(m)-1, 0))]
		}},
		{"delete_prefix", 1, 1, func(m *machine, s *str, c call) string { return strings.TrimPrefix(s.s, m.scanned(c.args[0])) }},
		{"delete_suffix", 1, 1, func(m *machine, s *str, c call) string { return strings.TrimSuffix(s.s, m.scanned(c.args[0])) }},
		{"reverse", 0, 0, (*machine).reverseString},
		{"succ next", 0, 0, (*machine).successor},
		{"tr", 2, 2, translator(false)},
		{"tr_s", 2, 2, translator(true)},
		{"delete", 1, many, func(m *machine, s *str, c call) string {
			listed := m.inAll(s, c.args)
			return m.without(s, func(char, _ string) bool { return listed(char) })
		}},
		{"squeeze", 0, many, func(m *machine, s *str, c call) string {
			listed := m.inAll(s, c.args)
			return m.without(s, func(char, previous string) bool { return char == previous && listed(char) })
		}},
		{"sub", 1, 2, func(m *machine, s *str, c call) string { return m.substitute(s, c, false) }},
		{"gsub", 1, 2, func(m *machine, s *str, c call) string { return m.substitute(s, c, true) }},
		{"scrub", 0, 1, (*machine).scrub},
	} {
		define(l, l.core[coreString], t.defs())
	}
	define(l, l.core[coreString], []def[*str]{
		{"count", 1, many, reads, func(m *machine, s *str, c call) value {
			listed, n := m.inAll(s, c.args), 0
			for char := range s.chars(m) {
				if listed(char) {
					n++
				}
			}
			return n
		}},
	})
}

// scanned returns an argument that must be a string, and pays for reading it.
func (m *machine) scanned(v value) string {
	text := m.text(v)
	m.scan(len(text))
	return text
}
