package ruby

import (
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// str is a String. Its bytes never change, so strings share them freely: a change gives it others.
type str struct {
	header
	s string
	// buffer, if there is one, holds s and has room to append to it.
	buffer *strings.Builder
	// link is where it is in an event: an index into machine.links, plus one.
	link    int32
	enc     encoding
	content content
	// stamp says that it is an event's field in the form of a timestamp, which Logstash would hold as one.
	stamp     bool
	ownsBytes bool // they are not part of a longer string
}

type content uint8

const (
	unexamined content = iota
	onlyASCII
	notOnlyASCII
)

const spaces = " \t\n\v\f\r"

func examine(text string) content {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return notOnlyASCII
		}
	}
	return onlyASCII
}

// str returns a string whose bytes have just been allocated.
func (m *machine) str(text string) *str {
	m.charge(objectSize + len(text))
	return &str{s: text}
}

// shared returns a string whose bytes have been charged already.
func (m *machine) shared(text string, enc encoding) *str {
	m.charge(objectSize)
	return &str{s: text, enc: enc}
}

func (m *machine) binary(data []byte) *str {
	m.charge(len(data))
	return m.shared(string(data), binaryEncoding)
}

// literal returns a string for the library's constants.
func literal(text string) *str {
	return &str{header: header{frozen: true, mark: permanent}, s: text, content: examine(text)}
}

func (m *machine) strings(texts []string) *array {
	return mapped(m, texts, func(text string) value { return m.shared(text, utf8Encoding) })
}

func (s *str) isASCII(m *machine) bool {
	content := s.content
	if content == unexamined {
		m.scan(4 * len(s.s))
		content = examine(s.s)
		if !m.readsSharedState() {
			s.content = content
		}
	}
	return content == onlyASCII
}

// isNarrow reports whether each byte is a character.
func (s *str) isNarrow(m *machine) bool { return s.enc != utf8Encoding || s.isASCII(m) }

// characters returns how many there are in the first n bytes.
func (s *str) characters(m *machine, n int) int {
	if s.isNarrow(m) {
		return n
	}
	m.scan(4 * n)
	return utf8.RuneCountInString(s.s[:n])
}

func (s *str) length(m *machine) int { return s.characters(m, len(s.s)) }

// offset returns where a character begins, or the end of the string.
func (s *str) offset(m *machine, character int) int {
	if s.isNarrow(m) {
		return min(character, len(s.s))
	}
	m.scan(4 * min(character, len(s.s)))
	for at := range s.s {
		if character == 0 {
			return at
		}
		character--
	}
	return len(s.s)
}

// chars yields the characters, and each byte that is not part of one.
func (s *str) chars(m *machine) iter.Seq[string] {
	text, narrow := s.s, s.enc != utf8Encoding
	m.scanRunes(len(text))
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			_, width := utf8.DecodeRuneInString(rest)
			if narrow {
				width = 1
			}
			if !yield(rest[:width]) {
				return
			}
			rest = rest[width:]
		}
	}
}

func (s *str) codepoint(char string) int {
	if len(char) == 1 {
		return int(char[0])
	}
	r, _ := utf8.DecodeRuneInString(char)
	return int(r)
}

func (m *machine) inspectString(s *str) *str {
	const controls, letters = "\a\b\x1b\f\n\r\t\v\"\\", `abefnrtv"\`
	b, at := m.builder(), 0
	b.addByte('"')
	for char := range s.chars(m) {
		at += len(char)
		r := rune(s.codepoint(char))
		switch i := strings.Index(controls, char); {
		case i >= 0:
			b.add(`\`, letters[i:i+1])
		case char == "#" && at < len(s.s) && strings.IndexByte("{$@", s.s[at]) >= 0:
			b.add(`\#`)
		case len(char) == 1 && (r > 0x7f || !unicode.IsPrint(r) && s.enc != utf8Encoding):
			b.add(fmt.Sprintf(`\x%02X`, r))
		case unicode.IsGraphic(r) || unicode.In(r, unicode.Cf, unicode.Co):
			b.add(char)
		case r > 0xffff:
			b.add(fmt.Sprintf(`\u{%X}`, r))
		default:
			b.add(fmt.Sprintf(`\u%04X`, r))
		}
	}
	b.addByte('"')
	return b.str()
}

// pieces returns the parts of a string or, given a block, yields each.
func (m *machine) pieces(s *str, block *proc, parts iter.Seq[string], convert func(string) value) value {
	list := m.array()
	for part := range parts {
		if block != nil {
			m.yield(block, convert(part))
		} else {
			list.push(m, convert(part))
		}
	}
	if block != nil {
		return s
	}
	return list
}

func (m *machine) stringChars(s *str, c call) value {
	return m.pieces(s, c.block, s.chars(m), func(char string) value { return m.shared(char, s.enc) })
}

func (m *machine) stringBytes(s *str, c call) value {
	return m.pieces(s, c.block, (&str{s: s.s, enc: binaryEncoding}).chars(m), func(char string) value { return int(char[0]) })
}

func (m *machine) stringLines(s *str, c call) value {
	c, options := c.options()
	ending, chomps := m.text(c.or(0, literal("\n"))), truthy(options.get(m, "chomp"))
	m.scan(len(s.s))
	lines := func(yield func(string) bool) {
		for line := range strings.SplitAfterSeq(s.s, ending) {
			if line == "" || !yield(line) {
				return
			}
		}
	}
	return m.pieces(s, c.block, lines, func(line string) value {
		if chomps {
			line = chomp(line, ending)
		}
		return m.shared(line, s.enc)
	})
}

// padder returns ljust, rjust or center, by the halves of the padding that go on the left.
func padder(halvesOnLeft int) func(*machine, *str, call) value {
	return func(m *machine, s *str, c call) value {
		missing, padding := max(m.position(c.args[0])-s.length(m), 0), as[*str](m, c.or(1, literal(" ")), "String")
		width := padding.length(m)
		if width == 0 {
			m.raise("ArgumentError", "zero width padding")
		}
		b := m.builder()
		pad := func(n int) {
			b.repeat(padding.s, n/width)
			b.add(padding.s[:padding.offset(m, n%width)])
		}
		left := missing * halvesOnLeft / 2
		pad(left)
		b.add(s.s)
		pad(missing - left)
		return b.str()
	}
}

func (m *machine) concatenate(s *str, c call) value {
	if s.stamp && isNumber(c.args[0]) {
		return m.send(m.asTimestamp(s), "+", c.args[0])
	}
	other := as[*str](m, c.args[0], "String")
	m.charge(len(s.s) + len(other.s))
	return m.shared(s.s+other.s, joinedEncoding(m, s, other))
}

func joinedEncoding(m *machine, s, other *str) encoding {
	if s.enc != other.enc && !other.isASCII(m) && s.isASCII(m) {
		return other.enc
	}
	return s.enc
}

func (m *machine) compareFolded(s *str, other value) (int, bool) {
	o, ok := other.(*str)
	if !ok {
		return 0, false
	}
	m.scanRunes(len(s.s) + len(o.s))
	return strings.Compare(m.foldCase(s.s), m.foldCase(o.s)), true
}

func (m *machine) stringToInteger(s *str, base int) value {
	n, _ := m.parseInteger(s.s, base)
	return n
}

func (l *library) addString() {
	l.functions("String", []def[value]{
		{"new", 0, 2, reads, func(m *machine, _ value, c call) value {
			c, _ = c.options()
			return m.shared(m.text(c.or(0, literal(""))), utf8Encoding)
		}},
	})
	define(l, l.core[coreString], []def[*str]{
		{"to_s to_str", 0, 0, reads, func(m *machine, s *str, _ call) value {
			if s.stamp {
				return m.shared(s.s, s.enc)
			}
			return s
		}},
		{"+@", 0, 0, reads, func(m *machine, s *str, _ call) value {
			if s.frozen {
				return m.duplicate(s)
			}
			return s
		}},
		{"-@", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.freeze(m.duplicate(s)) }},
		{"inspect", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.inspectString(s) }},
		{"to_sym intern", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.symbol(s.s) }},
		{"to_i", 0, 1, reads, func(m *machine, s *str, c call) value {
			if s.stamp {
				return m.send(m.asTimestamp(s), "to_i")
			}
			return m.stringToInteger(s, m.radix(c.or(0, 10)))
		}},
		{"to_f", 0, 0, reads, func(m *machine, s *str, _ call) value {
			if s.stamp {
				return m.send(m.asTimestamp(s), "to_f")
			}
			f, _ := m.parseFloat(s.s)
			return f
		}},
		{"hex", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.stringToInteger(s, 16) }},
		{"oct", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.stringToInteger(s, 8) }},
		{"==", 1, 1, reads, func(m *machine, s *str, c call) value { return m.equal(s, c.args[0]) }},
		{"<=>", 1, 1, reads, func(m *machine, s *str, c call) value {
			other, ok := c.args[0].(*str)
			switch {
			case ok:
				return m.compare(s, other)
			case s.stamp:
				return m.send(m.asTimestamp(s), "<=>", c.args[0])
			}
			return nil
		}},
		{"casecmp", 1, 1, reads, func(m *machine, s *str, c call) value { return orNil(m.compareFolded(s, c.args[0])) }},
		{"casecmp?", 1, 1, reads, func(m *machine, s *str, c call) value {
			order, ok := m.compareFolded(s, c.args[0])
			return orNil(order == 0, ok)
		}},
		{"+", 1, 1, reads, (*machine).concatenate},
		{"*", 1, 1, reads, func(m *machine, s *str, c call) value {
			n := m.count(c.args[0])
			m.charge(len(s.s) * n)
			return m.shared(strings.Repeat(s.s, n), s.enc)
		}},
		{"%", 1, 1, reads, func(m *machine, s *str, c call) value {
			if list, ok := c.args[0].(*array); ok {
				return m.format(s.s, list.items)
			}
			return m.format(s.s, c.args)
		}},
		{"length size", 0, 0, reads, func(m *machine, s *str, _ call) value { return s.length(m) }},
		{"bytesize", 0, 0, reads, func(_ *machine, s *str, _ call) value { return len(s.s) }},
		{"empty?", 0, 0, reads, func(_ *machine, s *str, _ call) value { return s.s == "" }},
		{"chr", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.shared(s.s[:s.offset(m, 1)], s.enc) }},
		{"ord", 0, 0, reads, func(m *machine, s *str, _ call) value {
			if s.s == "" {
				m.raise("ArgumentError", "empty string")
			}
			return s.codepoint(s.s[:s.offset(m, 1)])
		}},
		{"getbyte", 1, 1, reads, func(m *machine, s *str, c call) value {
			if i, ok := within(m.position(c.args[0]), len(s.s)); ok {
				return int(s.s[i])
			}
			return nil
		}},
		{"byteslice", 1, 2, reads, func(m *machine, s *str, c call) value {
			if from, to, ok := m.bounds(c.args, len(s.s)); ok {
				return m.shared(s.s[from:to], s.enc)
			}
			return nil
		}},
		{"chars", 0, 0, reads, (*machine).stringChars},
		{"each_char", 0, 0, yields, (*machine).stringChars},
		{"bytes", 0, 0, reads, (*machine).stringBytes},
		{"each_byte", 0, 0, yields, (*machine).stringBytes},
		{"lines", 0, 2, reads, (*machine).stringLines},
		{"each_line", 0, 2, yields, (*machine).stringLines},
		{"codepoints", 0, 0, reads, func(m *machine, s *str, c call) value {
			return m.pieces(s, c.block, s.chars(m), func(char string) value { return s.codepoint(char) })
		}},
		{"sum", 0, 0, reads, func(m *machine, s *str, _ call) value {
			return m.int(m.send(m.stringBytes(s, call{}), "sum")) & 0xffff
		}},
		{"ljust", 1, 2, reads, padder(0)},
		{"center", 1, 2, reads, padder(1)},
		{"rjust", 1, 2, reads, padder(2)},
		{"upto", 1, 1, yields, func(m *machine, s *str, c call) value {
			return m.call(m.newSpan(s, c.args[0], false), "each", call{block: c.block})
		}},
	})
}
