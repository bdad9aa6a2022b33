package ruby

import "strings"

// rewrite gives a string other text. The method that calls it has the trait changes.
func (m *machine) rewrite(s *str, text string) *str {
	old := s.s
	*s = str{header: s.header, s: text, link: s.link, enc: s.enc}
	m.writeBack(s, old)
	return s
}

func (m *machine) appendText(s *str, v value) {
	if n, ok := v.(int); ok {
		v = m.send(n, "chr", nil)
		if s.enc != utf8Encoding && n < 256 {
			v = m.binary([]byte{byte(n)})
		}
	}
	other := as[*str](m, v, "String")
	s.enc = joinedEncoding(m, s, other)
	old, added := s.s, other.s
	if s.buffer == nil || s.buffer.Cap()-s.buffer.Len() < len(added) {
		size := 2 * (len(old) + len(added))
		m.charge(size - len(old))
		s.buffer = new(strings.Builder)
		s.buffer.Grow(size)
		s.buffer.WriteString(old)
	}
	m.scan(len(added))
	s.buffer.WriteString(added)
	s.s = s.buffer.String()
	s.stamp = false
	if s.content != onlyASCII || !other.isASCII(m) {
		s.content = unexamined
	}
	m.writeBack(s, old)
}

// splice replaces the bytes from one offset to another.
func (m *machine) splice(s *str, from, to int, text string) *str {
	m.charge(len(s.s) + len(text))
	return m.rewrite(s, s.s[:from]+text+s.s[to:])
}

func (l *library) addStringEdits() {
	define(l, l.core[coreString], []def[*str]{
		{"<< concat", 0, many, changes, func(m *machine, s *str, c call) value {
			for _, arg := range c.args {
				m.appendText(s, arg)
			}
			return s
		}},
		{"prepend", 1, 1, changes, func(m *machine, s *str, c call) value { return m.splice(s, 0, 0, m.text(c.args[0])) }},
		{"replace", 1, 1, changes, func(m *machine, s *str, c call) value { return m.rewrite(s, m.text(c.args[0])) }},
		{"clear", 0, 0, shrinks, func(m *machine, s *str, _ call) value { return m.rewrite(s, "") }},
		{"insert", 2, 2, changes, func(m *machine, s *str, c call) value {
			i, ok := within(m.position(c.args[0]), s.length(m)+1)
			if !ok {
				m.raise("IndexError", "index %d out of string", m.int(c.args[0]))
			}
			return m.splice(s, s.offset(m, i), s.offset(m, i), m.text(c.args[1]))
		}},
		{"[]=", 2, 3, changes, func(m *machine, s *str, c call) value {
			last := len(c.args) - 1
			from, to, ok := m.locate(s, c.args[:last])
			if !ok {
				m.raise("IndexError", "%s not matched", m.inspect(c.args[0]))
			}
			m.splice(s, from, to, m.text(c.args[last]))
			return c.args[last]
		}},
		{"slice!", 1, 2, shrinks, func(m *machine, s *str, c call) value {
			from, to, ok := m.locate(s, c.args)
			if !ok {
				return nil
			}
			removed := m.shared(s.s[from:to], s.enc)
			m.splice(s, from, to, "")
			return removed
		}},
	})
}
