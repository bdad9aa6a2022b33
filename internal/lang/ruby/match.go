package ruby

import (
	"slices"
	"strings"
)

// match is a MatchData. It never changes.
type match struct {
	re   *regexp // nil if a plain string was looked for
	text string
	enc  encoding
	at   []int // the start and the end of each group, or -1
}

func (*match) className() string { return "MatchData" }

// newMatch returns nil if there are no offsets.
func (m *machine) newMatch(re *regexp, s *str, at []int) *match {
	if at == nil {
		return nil
	}
	m.charge(objectSize + 8*len(at))
	return &match{re, s.s, s.enc, slices.Clone(at)}
}

func (found *match) span(group int) (from, to int, ok bool) {
	group, ok = within(group, len(found.at)/2)
	if !ok || found.at[2*group] < 0 {
		return 0, 0, false
	}
	return found.at[2*group], found.at[2*group+1], true
}

func (found *match) group(m *machine, group int) value {
	if from, to, ok := found.span(group); ok {
		return m.shared(found.text[from:to], found.enc)
	}
	return nil
}

// lastGroup returns the last group that took part in the match, or nil.
func (found *match) lastGroup(m *machine) value {
	m.step(len(found.at) / 16)
	for group := len(found.at)/2 - 1; group > 0; group-- {
		if text := found.group(m, group); text != nil {
			return text
		}
	}
	return nil
}

func (found *match) groups(m *machine, first int) *array {
	list := m.newArray(len(found.at)/2 - first)
	for i := first; i < len(found.at)/2; i++ {
		list.push(m, found.group(m, i))
	}
	return list
}

func (found *match) before(m *machine) value { return m.shared(found.text[:found.at[0]], found.enc) }
func (found *match) after(m *machine) value  { return m.shared(found.text[found.at[1]:], found.enc) }

// numberOf returns the group with a name, and of several the last that took part. It is -1 if there is none.
func (found *match) numberOf(m *machine, name string) int {
	number := -1
	if found.re == nil || name == "" {
		return number
	}
	m.step(len(found.at) / 16)
	for i, known := range found.re.Names() {
		if known == name && (number < 0 || found.at[2*i] >= 0) {
			number = i
		}
	}
	return number
}

func (found *match) named(m *machine, name string) (_ value, exists bool) {
	if number := found.numberOf(m, name); number >= 0 {
		return found.group(m, number), true
	}
	return nil, false
}

// groupIndex takes a group's number or its name.
func (found *match) groupIndex(m *machine, key value) int {
	if isNumber(key) {
		return m.position(key)
	}
	number := found.numberOf(m, m.name(key))
	if number < 0 {
		m.raise("IndexError", "undefined group name reference: %s", m.name(key))
	}
	return number
}

func (found *match) names() []string {
	if found.re == nil {
		return nil
	}
	return found.re.groupNames()
}

// expand adds a replacement, in which \1, \k<name> and their kind stand for parts of the match.
func (found *match) expand(m *machine, b *builder, template string) {
	addGroup := func(group int) {
		from, to, _ := found.span(group)
		b.add(found.text[from:to])
	}
	for {
		m.step(1)
		text, rest, _ := strings.Cut(template, `\`)
		if rest == "" {
			b.add(template)
			return
		}
		b.add(text)
		template = rest[1:]
		switch c := rest[0]; {
		case isDigit(c):
			addGroup(int(c - '0'))
		case c == '&':
			addGroup(0)
		case c == '`':
			b.add(found.text[:found.at[0]])
		case c == '\'':
			b.add(found.text[found.at[1]:])
		case c == '\\':
			b.addByte(c)
		case c == 'k' && strings.HasPrefix(template, "<"):
			text, template, _ = strings.Cut(template[1:], ">")
			addGroup(found.groupIndex(m, symbol(text)))
		default:
			b.add(`\`, rest[:1])
		}
	}
}

// edge returns the character at which a group begins or ends.
func (found *match) edge(m *machine, key value, end bool) value {
	at, to, ok := found.span(found.groupIndex(m, key))
	if end {
		at = to
	}
	return orNil((&str{s: found.text, enc: found.enc}).characters(m, at), ok)
}

func (l *library) addMatch() {
	define(l, l.class("MatchData", l.object), []def[*match]{
		{"[]", 1, 2, reads, func(m *machine, found *match, c call) value {
			if c.has(1) || is[*span](c.args[0]) {
				return m.call(found.groups(m, 0), "[]", c)
			}
			return found.group(m, found.groupIndex(m, c.args[0]))
		}},
		{"values_at", 0, many, reads, func(m *machine, found *match, c call) value {
			return mapped(m, c.args, func(key value) value { return found.group(m, found.groupIndex(m, key)) })
		}},
		{"captures", 0, 0, reads, func(m *machine, found *match, _ call) value { return found.groups(m, 1) }},
		{"to_a", 0, 0, reads, func(m *machine, found *match, _ call) value { return found.groups(m, 0) }},
		{"to_s", 0, 0, reads, func(m *machine, found *match, _ call) value { return found.group(m, 0) }},
		{"names", 0, 0, reads, func(m *machine, found *match, _ call) value { return m.strings(found.names()) }},
		{"named_captures", 0, 0, reads, func(m *machine, found *match, _ call) value {
			captures := m.newHash()
			for _, name := range found.names() {
				captured, _ := found.named(m, name)
				captures.set(m, m.str(name), captured)
			}
			return captures
		}},
		{"pre_match", 0, 0, reads, func(m *machine, found *match, _ call) value { return found.before(m) }},
		{"post_match", 0, 0, reads, func(m *machine, found *match, _ call) value { return found.after(m) }},
		{"string", 0, 0, reads, func(m *machine, found *match, _ call) value { return m.shared(found.text, found.enc) }},
		{"size length", 0, 0, reads, func(_ *machine, found *match, _ call) value { return len(found.at) / 2 }},
		{"begin", 1, 1, reads, func(m *machine, found *match, c call) value { return found.edge(m, c.args[0], false) }},
		{"end", 1, 1, reads, func(m *machine, found *match, c call) value { return found.edge(m, c.args[0], true) }},
		{"offset", 1, 1, reads, func(m *machine, found *match, c call) value {
			return m.array(found.edge(m, c.args[0], false), found.edge(m, c.args[0], true))
		}},
	})
}
