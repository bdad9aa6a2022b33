package ruby

import (
	"slices"
	"strings"
	"unicode/utf8"

	textencoding "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// encoding is that of a string, and an Encoding. In any but UTF-8, each byte counts as a character.
type encoding uint8

const (
	utf8Encoding encoding = iota
	binaryEncoding
	asciiEncoding
	latin1Encoding
	windows1252Encoding
	windows1251Encoding
	utf16Encoding
	utf16LEEncoding
	utf16BEEncoding
	encodings
)

func (encoding) className() string { return "Encoding" }

// names returns the encoding's own name first.
func (e encoding) names() []string {
	return strings.Fields([encodings]string{"UTF-8", "ASCII-8BIT BINARY", "US-ASCII ASCII", "ISO-8859-1 ISO8859-1",
		"Windows-1252 CP1252", "Windows-1251 CP1251", "UTF-16", "UTF-16LE", "UTF-16BE"}[e])
}

// codec is nil for UTF-8, and for those that have only ASCII in common with it.
func (e encoding) codec() textencoding.Encoding { return codecs[e] }

var codecs = [encodings]textencoding.Encoding{
	latin1Encoding:      charmap.ISO8859_1,
	windows1252Encoding: charmap.Windows1252,
	windows1251Encoding: charmap.Windows1251,
	utf16Encoding:       unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	utf16LEEncoding:     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	utf16BEEncoding:     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

func (m *machine) encoding(v value) encoding {
	if e, ok := v.(encoding); ok {
		return e
	}
	name := m.text(v)
	for e := range encodings {
		if slices.ContainsFunc(e.names(), func(known string) bool { return strings.EqualFold(known, name) }) {
			return e
		}
	}
	m.raise("ArgumentError", "unknown encoding name - %s", name)
	return 0
}

func (m *machine) validEncoding(s *str) bool {
	m.scan(len(s.s))
	return s.enc == utf8Encoding && utf8.ValidString(s.s) || s.enc == asciiEncoding && s.isASCII(m) ||
		s.enc != utf8Encoding && s.enc != asciiEncoding
}

func isStrayByte(char string) bool { return len(char) == 1 && char[0] >= utf8.RuneSelf }

func (m *machine) scrub(s *str, c call) string {
	if m.validEncoding(s) {
		return s.s
	}
	replacement, b := m.text(c.or(0, literal("\uFFFD"))), m.builder()
	for char := range s.chars(m) {
		switch {
		case !isStrayByte(char):
			b.add(char)
		case c.block != nil:
			b.add(m.text(m.yield(c.block, m.shared(char, s.enc))))
		default:
			b.add(replacement)
		}
	}
	return b.String()
}

// toUTF8 decodes a string. Bytes that stand for no character stay as they are.
func (m *machine) toUTF8(text string, from encoding) string {
	if from.codec() == nil {
		return text
	}
	m.charge(3 * len(text))
	decoded, _ := from.codec().NewDecoder().String(text)
	return decoded
}

// encode is String#encode.
func (m *machine) encode(s *str, c call) (string, encoding) {
	c, options := c.options()
	to, from := m.encoding(c.or(0, utf8Encoding)), m.encoding(c.or(1, s.enc))
	replacement := "?"
	if to == utf8Encoding || to >= utf16Encoding {
		replacement = "\uFFFD"
	}
	replacement = options.text(m, "replace", replacement)
	if from == to && options.get(m, "invalid") == nil {
		return s.s, to
	}
	b := m.builder()
	replace := func(option symbol, errorClass, char string) {
		if options.get(m, option) != symbol("replace") {
			m.raise(errorClass, "%q from %s to %s", char, from.names()[0], to.names()[0])
		}
		b.add(replacement)
	}
	decoded := &str{s: m.toUTF8(s.s, from)}
	if from == binaryEncoding || from == asciiEncoding {
		decoded.enc = from
	}
	for char := range decoded.chars(m) {
		switch {
		case isStrayByte(char) && from != binaryEncoding:
			replace("invalid", "Encoding::InvalidByteSequenceError", char)
		case isStrayByte(char) || !to.has(rune(decoded.codepoint(char))):
			replace("undef", "Encoding::UndefinedConversionError", char)
		default:
			b.add(char)
		}
	}
	if to.codec() == nil {
		return b.String(), to
	}
	m.charge(2*b.text.Len() + 2)
	encoded, _ := textencoding.ReplaceUnsupported(to.codec().NewEncoder()).String(b.String())
	return encoded, to
}

func (e encoding) has(r rune) bool {
	if table, ok := e.codec().(*charmap.Charmap); ok {
		_, found := table.EncodeRune(r)
		return found
	}
	return r < utf8.RuneSelf || e != binaryEncoding && e != asciiEncoding
}

func (l *library) addEncoding() {
	for e := range encodings {
		for _, name := range e.names() {
			name = strings.ReplaceAll(name, "-", "_")
			l.setConstant("Encoding::"+name, e)
			l.setConstant("Encoding::"+strings.ToUpper(name), e)
		}
	}
	define(l, l.classes["Encoding"], []def[encoding]{
		{"name to_s", 0, 0, reads, func(m *machine, e encoding, _ call) value { return m.str(e.names()[0]) }},
		{"inspect", 0, 0, reads, func(m *machine, e encoding, _ call) value { return m.str("#<Encoding:" + e.names()[0] + ">") }},
	})
	l.functions("Encoding", []def[value]{
		{"find", 1, 1, reads, func(m *machine, _ value, c call) value { return m.encoding(c.args[0]) }},
		{"default_external", 0, 0, reads, func(*machine, value, call) value { return utf8Encoding }},
	})
	define(l, l.core[coreString], []def[*str]{
		{"encoding", 0, 0, reads, func(_ *machine, s *str, _ call) value { return s.enc }},
		{"b", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.shared(s.s, binaryEncoding) }},
		{"ascii_only?", 0, 0, reads, func(m *machine, s *str, _ call) value { return s.isASCII(m) }},
		{"valid_encoding?", 0, 0, reads, func(m *machine, s *str, _ call) value { return m.validEncoding(s) }},
		{"force_encoding", 1, 1, changes, func(m *machine, s *str, c call) value {
			s.enc = m.encoding(c.args[0])
			return s
		}},
		{"encode", 0, 3, reads, func(m *machine, s *str, c call) value { return m.shared(m.encode(s, c)) }},
		{"encode!", 0, 3, changes, func(m *machine, s *str, c call) value {
			text, enc := m.encode(s, c)
			s.enc = enc
			return m.rewrite(s, text)
		}},
	})
}
