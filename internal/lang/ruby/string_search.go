package ruby

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// find returns the first match of a regular expression or a string at or after a byte offset, or nil.
func (m *machine) find(pattern value, s *str, from int) *match {
	if re, ok := pattern.(*regexp); ok {
		return m.newMatch(re, s, m.searchText(re, s.s, from, false))
	}
	return m.newMatch(nil, s, m.indexText(s.s, m.patternText(pattern), from))
}

func (m *machine) patternText(pattern value) string {
	s, ok := pattern.(*str)
	if !ok {
		m.raise("TypeError", "wrong argument type %s (expected Regexp)", m.typeName(pattern))
	}
	return s.s
}

func (m *machine) indexText(text, wanted string, from int) []int {
	i := strings.Index(text[from:], wanted)
	if i < 0 {
		m.scan(len(text) - from)
		return nil
	}
	m.scan(i + len(wanted))
	return []int{from + i, from + i + len(wanted)}
}

// findLast returns the last match that begins at or before a byte offset, or nil.
func (m *machine) findLast(pattern value, s *str, limit int) (last *match) {
	if wanted, ok := pattern.(*str); ok {
		m.scanRunes(len(s.s))
		if i := strings.LastIndex(s.s[:min(limit+len(wanted.s), len(s.s))], wanted.s); i >= 0 {
			return m.newMatch(nil, s, []int{i, i + len(wanted.s)})
		}
		return nil
	}
	for from := 0; from <= limit; {
		found := m.find(pattern, s, from)
		if found == nil || found.at[0] > limit {
			break
		}
		last = found
		from = nextCharacter(s.s, found.at[0])
	}
	return last
}

func nextCharacter(text string, at int) int {
	_, width := utf8.DecodeRuneInString(text[at:])
	return at + max(width, 1)
}

// findAll yields the offsets of each match in turn. They last until the next one. undisturbed says that
// the loop makes no search of its own.
func (m *machine) findAll(pattern value, text string, undisturbed bool) iter.Seq[[]int] {
	re, isRegexp := pattern.(*regexp)
	return func(yield func([]int) bool) {
		for from := 0; from <= len(text); {
			var at []int
			if isRegexp {
				at = m.searchText(re, text, from, undisturbed && from > 0)
			} else {
				m.step(1)
				at = m.indexText(text, m.patternText(pattern), from)
			}
			if at == nil {
				return
			}
			from = max(at[1], nextCharacter(text, at[0]))
			if !yield(at) {
				return
			}
		}
	}
}

// locate returns the bytes that the arguments of [] select.
func (m *machine) locate(s *str, args []value) (from, to int, ok bool) {
	switch pattern := args[0].(type) {
	case *regexp:
		found := m.find(pattern, s, 0)
		m.lastMatch = found
		if found == nil {
			return 0, 0, false
		}
		return found.span(found.groupIndex(m, call{args: args}.or(1, 0)))
	case *str:
		at := m.indexText(s.s, pattern.s, 0)
		if at == nil {
			return 0, 0, false
		}
		return at[0], at[1], true
	}
	from, to, ok = m.bounds(args, s.length(m))
	return s.offset(m, from), s.offset(m, to), ok
}

// substitute is sub or gsub.
func (m *machine) substitute(s *str, c call, all bool) string {
	if !c.has(1) && c.block == nil {
		m.checkArity(1, 2, 2)
	}
	re, _ := c.args[0].(*regexp)
	template, isTemplate := c.arg(1).(*str)
	original := str{s: s.s, enc: s.enc}
	b := m.builder()
	copied := 0
	found := match{re: re, text: original.s, enc: original.enc}
	for at := range m.findAll(c.args[0], original.s, isTemplate) {
		b.add(original.s[copied:max(at[0], copied)])
		copied = at[1]
		found.at = append(found.at[:0], at...)
		if isTemplate {
			found.expand(m, b, template.s)
		} else {
			m.lastMatch = m.newMatch(re, &original, at)
			b.add(m.toS(m.replacement(c, m.lastMatch.group(m, 0))))
		}
		if !all {
			break
		}
	}
	m.lastMatch = m.newMatch(re, &original, found.at)
	if m.lastMatch == nil {
		return original.s
	}
	b.add(original.s[copied:])
	return b.String()
}

func (m *machine) replacement(c call, matched value) value {
	if c.has(1) {
		return as[*hash](m, c.args[1], "String").get(m, matched)
	}
	return m.yield(c.block, matched)
}

func (m *machine) scanString(s *str, c call) value {
	re, _ := c.args[0].(*regexp)
	original, results := str{s: s.s, enc: s.enc}, m.array()
	for at := range m.findAll(c.args[0], original.s, c.block == nil) {
		found := match{re: re, text: original.s, enc: original.enc, at: at}
		var result value
		if len(at) > 2 {
			result = found.groups(m, 1)
		} else {
			result = found.group(m, 0)
		}
		if c.block == nil {
			results.push(m, result)
			continue
		}
		m.lastMatch = m.newMatch(re, &original, at)
		m.yield(c.block, result)
	}
	if c.block != nil {
		return s
	}
	return results
}

func (m *machine) split(s *str, c call) value {
	limit, parts := m.int(c.or(1, 0)), m.array()
	add := func(text string) { parts.push(m, m.shared(text, s.enc)) }
	pattern, isText := c.arg(0).(*str)
	switch {
	case s.s == "":
	case c.arg(0) == nil || isText && pattern.s == " ":
		m.splitAtSpaces(s.s, limit, add)
	default:
		m.splitAt(c.args[0], s.s, limit, add)
	}
	for limit == 0 && len(parts.items) > 0 && parts.items[len(parts.items)-1].(*str).s == "" {
		parts.items = parts.items[:len(parts.items)-1]
	}
	return parts
}

func (m *machine) splitAtSpaces(text string, limit int, add func(string)) {
	m.scan(4 * len(text))
	for fields := 1; ; fields++ {
		text = strings.TrimLeft(text, spaces)
		end := strings.IndexAny(text, spaces)
		if end < 0 || fields == limit {
			add(text)
			return
		}
		add(text[:end])
		text = text[end:]
	}
}

func (m *machine) splitAt(pattern value, text string, limit int, add func(string)) {
	start, fields := 0, 1
	for at := range m.findAll(pattern, text, true) {
		if fields == limit {
			break
		}
		if at[0] == at[1] && at[0] == start || at[0] < start {
			continue
		}
		add(text[start:at[0]])
		for i := 2; i < len(at); i += 2 {
			if at[i] >= 0 {
				add(text[at[i]:at[i+1]])
			}
		}
		start = at[1]
		fields++
	}
	add(text[start:])
}

// indexOf gives the character at which a match begins.
func (m *machine) indexOf(s *str, found *match) value {
	if found == nil {
		return nil
	}
	return s.characters(m, found.at[0])
}

// remember makes a match the last one, if it is a regular expression's.
func (m *machine) remember(pattern value, found *match) *match {
	if is[*regexp](pattern) {
		m.lastMatch = found
	}
	return found
}

func (m *machine) partition(s *str, found *match, fallback int) value {
	if found == nil {
		found = m.newMatch(nil, s, []int{fallback, fallback})
	}
	return m.array(found.before(m), found.group(m, 0), found.after(m))
}

func (m *machine) startsWith(s *str, c call) value {
	for _, prefix := range c.args {
		if !is[*regexp](prefix) {
			if strings.HasPrefix(s.s, m.scanned(prefix)) {
				return true
			}
		} else if found := m.remember(prefix, m.find(prefix, s, 0)); found != nil && found.at[0] == 0 {
			return true
		}
	}
	return false
}

func (l *library) addStringSearches() {
	define(l, l.core[coreString], []def[*str]{
		{"[] slice", 1, 2, reads, func(m *machine, s *str, c call) value {
			if from, to, ok := m.locate(s, c.args); ok {
				return m.shared(s.s[from:to], s.enc)
			}
			return nil
		}},
		{"include?", 1, 1, reads, func(m *machine, s *str, c call) value {
			m.scan(len(s.s))
			return strings.Contains(s.s, m.text(c.args[0]))
		}},
		{"start_with?", 0, many, reads, (*machine).startsWith},
		{"end_with?", 0, many, reads, func(m *machine, s *str, c call) value {
			for _, suffix := range c.args {
				if strings.HasSuffix(s.s, m.scanned(suffix)) {
					return true
				}
			}
			return false
		}},
		{"index", 1, 2, reads, func(m *machine, s *str, c call) value {
			from, _, ok := m.bounds([]value{c.or(1, 0), 0}, s.length(m))
			if !ok {
				return nil
			}
			return m.indexOf(s, m.remember(c.args[0], m.find(c.args[0], s, s.offset(m, from))))
		}},
		{"rindex", 1, 2, reads, func(m *machine, s *str, c call) value {
			length := s.length(m)
			limit, _, ok := m.bounds([]value{min(m.int(c.or(1, length)), length), 0}, length)
			if !ok {
				return nil
			}
			return m.indexOf(s, m.remember(c.args[0], m.findLast(c.args[0], s, s.offset(m, limit))))
		}},
		{"partition", 1, 1, reads, func(m *machine, s *str, c call) value { return m.partition(s, m.find(c.args[0], s, 0), len(s.s)) }},
		{"rpartition", 1, 1, reads, func(m *machine, s *str, c call) value { return m.partition(s, m.findLast(c.args[0], s, len(s.s)), 0) }},
		{"=~", 1, 1, reads, func(m *machine, s *str, c call) value {
			if is[*str](c.args[0]) {
				m.raise("TypeError", "wrong argument type String (expected Regexp)")
			}
			return m.send(c.args[0], "=~", s)
		}},
		{"match", 1, 2, reads, func(m *machine, s *str, c call) value { return m.matchFrom(m.toRegexp(c.args[0]), s, c) }},
		{"match?", 1, 1, reads, func(m *machine, s *str, c call) value {
			return m.searchText(m.toRegexp(c.args[0]), s.s, 0, false) != nil
		}},
		{"scan", 1, 1, reads, (*machine).scanString},
		{"split", 0, 2, reads, (*machine).split},
	})
}
