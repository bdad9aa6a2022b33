package ruby

// set is a Set.
type set struct {
	header
	members *hash
}

func (*set) className() string { return "Set" }

func (s *set) measure(t *meter) { t.add(s.members) }

func (s *set) has(m *machine, v value) bool { return s.members.has(m, v) }

// add reports whether the value is new.
func (s *set) add(m *machine, v value) bool {
	if s.frozen {
		m.changingValue(s, changes)
	}
	before := s.members.size
	s.members.set(m, v, nil)
	return s.members.size > before
}

func (s *set) addAll(m *machine, collection value) *set {
	for item := range m.items(collection) {
		s.add(m, item)
	}
	return s
}

func (m *machine) setOf(collection value) *set {
	s := &set{members: m.newHash()}
	if collection == nil {
		return s
	}
	return s.addAll(m, collection)
}

func (m *machine) toSet(collection value, block *proc) value {
	if block != nil && collection != nil {
		collection = m.call(collection, "map", call{block: block})
	}
	return m.setOf(collection)
}

// asSet is setOf for a collection that is only read.
func (m *machine) asSet(collection value) *set {
	if s, ok := collection.(*set); ok {
		return s
	}
	return m.setOf(collection)
}

// common returns the members that are in a collection, or those that are not.
func (s *set) common(m *machine, collection value, wanted bool) *set {
	other := m.asSet(collection)
	return m.setOf(m.selected(s, func(v value) bool { return other.has(m, v) == wanted }))
}

func (s *set) within(m *machine, other *set, proper bool) bool {
	return (!proper || s.members.size < other.members.size) && s.members.isPartOf(m, other.members)
}

func setPruner(unwanted bool) func(*machine, *set, call) value {
	return func(m *machine, s *set, c call) value {
		for item := range m.items(s) {
			if m.holds(c.block, item) == unwanted {
				s.members.remove(m, item)
			}
		}
		return s
	}
}

func (l *library) addSet() {
	define(l, l.class("Set", l.object, l.classes["Enumerable"]), []def[*set]{
		{"include? member? ===", 1, 1, reads, func(m *machine, s *set, c call) value { return s.has(m, c.args[0]) }},
		{"size length", 0, 0, reads, func(_ *machine, s *set, _ call) value { return s.members.size }},
		{"empty?", 0, 0, reads, func(_ *machine, s *set, _ call) value { return s.members.size == 0 }},
		{"each", 0, 0, yields, func(m *machine, s *set, c call) value {
			m.call(s.members, "each_key", c)
			return s
		}},
		{"join", 0, 1, reads, func(m *machine, s *set, c call) value { return m.joinArray(m.collect(s), c) }},
		{"to_s inspect", 0, 0, reads, func(m *machine, s *set, _ call) value { return m.inspectItems("#<Set: {", s, "}>") }},
		{"==", 1, 1, reads, func(m *machine, s *set, c call) value {
			other, ok := c.args[0].(*set)
			return ok && m.equal(s.members, other.members)
		}},
		{"| + union", 1, 1, reads, func(m *machine, s *set, c call) value { return m.setOf(s).addAll(m, c.args[0]) }},
		{"& intersection", 1, 1, reads, func(m *machine, s *set, c call) value { return m.asSet(c.args[0]).common(m, s, true) }},
		{"- difference", 1, 1, reads, func(m *machine, s *set, c call) value { return s.common(m, c.args[0], false) }},
		{"^", 1, 1, reads, func(m *machine, s *set, c call) value {
			return m.asSet(c.args[0]).common(m, s, false).addAll(m, s.common(m, c.args[0], false))
		}},
		{"subset? <=", 1, 1, reads, func(m *machine, s *set, c call) value { return s.within(m, m.asSet(c.args[0]), false) }},
		{"proper_subset? <", 1, 1, reads, func(m *machine, s *set, c call) value { return s.within(m, m.asSet(c.args[0]), true) }},
		{"superset? >=", 1, 1, reads, func(m *machine, s *set, c call) value { return m.asSet(c.args[0]).within(m, s, false) }},
		{"proper_superset? >", 1, 1, reads, func(m *machine, s *set, c call) value { return m.asSet(c.args[0]).within(m, s, true) }},
		{"intersect?", 1, 1, reads, func(m *machine, s *set, c call) value { return m.asSet(c.args[0]).common(m, s, true).members.size > 0 }},
		{"disjoint?", 1, 1, reads, func(m *machine, s *set, c call) value { return m.asSet(c.args[0]).common(m, s, true).members.size == 0 }},
		{"add <<", 1, 1, stores, func(m *machine, s *set, c call) value {
			s.add(m, c.args[0])
			return s
		}},
		{"add?", 1, 1, stores, func(m *machine, s *set, c call) value { return orNil(s, s.add(m, c.args[0])) }},
		{"merge", 1, 1, stores, func(m *machine, s *set, c call) value { return s.addAll(m, c.args[0]) }},
		{"delete", 1, 1, shrinks, func(m *machine, s *set, c call) value {
			s.members.remove(m, c.args[0])
			return s
		}},
		{"delete?", 1, 1, shrinks, func(m *machine, s *set, c call) value {
			_, found := s.members.remove(m, c.args[0])
			return orNil(s, found)
		}},
		{"clear", 0, 0, shrinks, func(_ *machine, s *set, _ call) value {
			s.members.adopt(&hash{})
			return s
		}},
		{"delete_if reject!", 0, 0, shrinks | yields, setPruner(true)},
		{"keep_if select!", 0, 0, shrinks | yields, setPruner(false)},
	})
	l.functions("Set", []def[value]{
		{"new", 0, 1, reads, func(m *machine, _ value, c call) value { return m.toSet(c.arg(0), c.block) }},
		{"[]", 0, many, reads, func(m *machine, _ value, c call) value { return m.setOf(m.copyOf(c.args)) }},
	})
	define(l, l.classes["Enumerable"], []def[value]{
		{"to_set", 0, 0, reads, func(m *machine, v value, c call) value { return m.toSet(v, c.block) }},
	})
}
