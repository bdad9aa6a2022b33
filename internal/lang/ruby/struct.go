package ruby

import "strings"

// newStruct is Struct.new. Members are variables without a sigil.
func (m *machine) newStruct(c call) value {
	c, _ = c.options()
	made := m.subclass(m.lib.classes["Struct"])
	made.members = []string{}
	for _, arg := range c.args {
		name := strings.Clone(m.name(arg))
		made.members = append(made.members, name)
		m.addAccessor(made, name, name, true, true)
	}
	m.evaluateIn(made, c.block)
	return made
}

func (m *machine) initialiseStruct(s *instance, c call) value {
	members := s.class.members
	if len(c.args) > len(members) {
		m.raise("ArgumentError", "struct size differs")
	}
	_, keywords := c.options()
	byKeyword := len(c.args) == 1 && keywords.hash != nil && keywords.size > 0 && is[symbol](keywords.keys(m).items[0])
	for i, name := range members {
		if byKeyword {
			m.setField(s, name, keywords.get(m, symbol(name)))
		} else {
			m.setField(s, name, c.arg(i))
		}
	}
	return s
}

func (m *machine) member(s *instance, key value) string {
	members := s.class.members
	if i, ok := key.(int); ok && -len(members) <= i && i < len(members) {
		return members[(i+len(members))%len(members)]
	}
	name := m.name(key)
	if s.index(name) < 0 && s.class.members != nil {
		m.raise("NameError", "no member '%s' in struct", name)
	}
	return strings.Clone(name)
}

func (m *machine) structToHash(s *instance) *hash {
	h := m.newHash()
	for i, name := range s.names {
		if !strings.HasPrefix(name, "@") {
			h.set(m, symbol(name), s.values[i])
		}
	}
	return h
}

func (l *library) addStruct() {
	structClass, open := l.class("Struct", l.object, l.classes["Enumerable"]), l.class("OpenStruct", l.object)
	for _, c := range []*class{structClass, open} {
		c.extensible = true
		define(l, c, []def[*instance]{
			{"to_h", 0, 0, reads, func(m *machine, s *instance, _ call) value { return m.structToHash(s) }},
			{"[]", 1, 1, reads, func(m *machine, s *instance, c call) value { return m.instanceVariable(s, m.member(s, c.args[0])) }},
			{"[]=", 2, 2, stores, func(m *machine, s *instance, c call) value {
				return m.setInstanceVariable(s, m.member(s, c.args[0]), c.args[1])
			}},
			{"dig", 1, many, reads, func(m *machine, s *instance, c call) value { return m.dig(m.send(s, "[]", c.args[0]), c.args[1:]) }},
			{"== eql?", 1, 1, reads, func(m *machine, s *instance, c call) value {
				other, ok := c.args[0].(*instance)
				return ok && other.class == s.class && m.equal(m.structToHash(s), m.structToHash(other))
			}},
			{"hash", 0, 0, reads, func(m *machine, s *instance, _ call) value { return m.send(m.structToHash(s), "hash") }},
			{"each_pair", 0, 0, yields, func(m *machine, s *instance, c call) value { return m.call(m.structToHash(s), "each", c) }},
		})
	}
	define(l, structClass, []def[*instance]{
		{"initialize", 0, many, reads, (*machine).initialiseStruct},
		{"members", 0, 0, reads, func(m *machine, s *instance, _ call) value { return m.structToHash(s).keys(m) }},
		{"values to_a", 0, 0, reads, func(m *machine, s *instance, _ call) value { return m.structToHash(s).values(m) }},
		{"each", 0, 0, yields, func(m *machine, s *instance, c call) value { return m.call(m.structToHash(s), "each_value", c) }},
		{"to_s inspect", 0, 0, reads, func(m *machine, s *instance, _ call) value {
			return m.str("#<struct " + strings.TrimLeft(m.text(m.describe(s, true))[2:], " "))
		}},
	})
	define(l, structClass.meta, []def[*class]{
		{"new", 0, many, reads, func(m *machine, c *class, a call) value {
			if c.members == nil {
				return m.newStruct(a)
			}
			return m.instantiate(c, a)
		}},
	})
	define(l, open, []def[*instance]{
		{"initialize", 0, 1, reads, func(m *machine, s *instance, c call) value {
			if c.arg(0) != nil {
				for key, v := range as[*hash](m, c.args[0], "Hash").pairs(m) {
					m.setField(s, m.member(s, key), v)
				}
			}
			return s
		}},
		{"method_missing", 1, 2, stores, func(m *machine, s *instance, c call) value {
			if name, sets := strings.CutSuffix(m.name(c.args[0]), "="); sets {
				return m.setInstanceVariable(s, name, c.arg(1))
			}
			return m.instanceVariable(s, m.name(c.args[0]))
		}},
	})
}
