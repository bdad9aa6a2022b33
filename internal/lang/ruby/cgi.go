package ruby

import (
	"strconv"
	"strings"
)

// percentEncode leaves letters, digits and the given punctuation as they are.
func (m *machine) percentEncode(text, safe string, plusForSpace bool) *str {
	const digits = "0123456789ABCDEF"
	m.scanRunes(len(text))
	b := m.builder()
	for i := range len(text) {
		switch c := text[i]; {
		case digitValue(c) < 36 || strings.IndexByte(safe, c) >= 0:
			b.addByte(c)
		case c == ' ' && plusForSpace:
			b.addByte('+')
		default:
			b.add("%", digits[c>>4:][:1], digits[c&15:][:1])
		}
	}
	return b.str()
}

// percentDecode leaves a % that begins no escape as it is, and reports whether there was none.
func (m *machine) percentDecode(text string, plusForSpace bool) (_ *str, valid bool) {
	m.scanRunes(len(text))
	b, valid := m.builder(), true
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '+' && plusForSpace:
			c = ' '
		case c == '%' && i+2 < len(text) && max(digitValue(text[i+1]), digitValue(text[i+2])) < 16:
			c = byte(digitValue(text[i+1])<<4 | digitValue(text[i+2]))
			i += 2
		case c == '%':
			valid = false
		}
		b.addByte(c)
	}
	return b.str(), valid
}

func decoder(plusForSpace bool) func(*machine, value, call) value {
	return func(m *machine, _ value, c call) value {
		decoded, _ := m.percentDecode(m.text(c.args[0]), plusForSpace)
		return decoded
	}
}

func encoder(safe string, plusForSpace bool) func(*machine, value, call) value {
	return func(m *machine, _ value, c call) value { return m.percentEncode(m.toS(c.args[0]), safe, plusForSpace) }
}

// decodeForm returns the pairs of a query. A key without = has the value bare.
func (m *machine) decodeForm(query string, bare func() value) *array {
	pairs := m.array()
	m.scanRunes(len(query))
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, text, hasValue := strings.Cut(pair, "=")
		key, _ := m.percentDecode(name, true)
		if decoded, _ := m.percentDecode(text, true); hasValue {
			pairs.push(m, m.array(key, decoded))
		} else {
			pairs.push(m, m.array(key, bare()))
		}
	}
	return pairs
}

const formSafe = "*-._"

func (m *machine) encodeForm(_ value, c call) value {
	b := m.builder()
	for item := range m.items(c.args[0]) {
		pair := as[*array](m, item, "Array")
		for _, v := range m.flatten(m.array(), m.array(pair.at(1)), 1).items {
			b.add(separator(b.text.Len(), "", "&"), m.percentEncode(m.toS(pair.at(0)), formSafe, true).s)
			if v != nil {
				b.add("=", m.percentEncode(m.toS(v), formSafe, true).s)
			}
		}
	}
	return b.str()
}

func (m *machine) parseQuery(_ value, c call) value {
	params := m.newHash()
	params.fallback = m.freeze(m.array())
	for _, item := range m.decodeForm(m.text(c.args[0]), func() value { return nil }).items {
		pair := item.(*array)
		if !params.has(m, pair.at(0)) {
			params.set(m, pair.at(0), m.array())
		}
		if pair.at(1) != nil {
			params.get(m, pair.at(0)).(*array).push(m, pair.at(1))
		}
	}
	return params
}

func (l *library) addCGI() {
	l.functions("CGI", []def[value]{
		{"escape", 1, 1, reads, encoder(formSafe+"~", true)},
		{"unescape", 1, 2, reads, decoder(true)},
		{"parse", 1, 1, reads, (*machine).parseQuery},
		{"escapeHTML escape_html", 1, 1, reads, func(m *machine, _ value, c call) value {
			m.charge(6 * len(m.text(c.args[0])))
			escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;")
			return m.shared(escaper.Replace(m.text(c.args[0])), utf8Encoding)
		}},
		{"unescapeHTML unescape_html", 1, 1, reads, func(m *machine, _ value, c call) value { return m.unescapeHTML(m.text(c.args[0])) }},
	})
}

// unescapeHTML knows numbers and five names, as Ruby's does.
func (m *machine) unescapeHTML(text string) *str {
	const longest = len("#x10ffff;")
	b := m.builder()
	for {
		m.step(1)
		before, after, found := strings.Cut(text, "&")
		b.add(before)
		if !found {
			return b.str()
		}
		name, _, closed := strings.Cut(after[:min(len(after), longest)], ";")
		r := map[string]rune{"amp": '&', "lt": '<', "gt": '>', "quot": '"', "apos": '\''}[name]
		if digits, ok := strings.CutPrefix(strings.ToLower(name), "#x"); ok {
			code, _ := strconv.ParseUint(digits, 16, 21)
			r = rune(code)
		} else if digits, ok := strings.CutPrefix(name, "#"); ok {
			r = rune(atoi(digits))
		}
		if !closed || r <= 0 {
			b.add("&")
			text = after
			continue
		}
		b.addRune(r)
		text = after[len(name)+1:]
	}
}
