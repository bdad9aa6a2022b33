package ruby

// span is a Range. Either end may be nil. It never changes.
type span struct {
	from, to  value
	exclusive bool
}

func (*span) className() string { return "Range" }

func (m *machine) newSpan(from, to value, exclusive bool) *span {
	if from != nil && to != nil {
		if _, ok := m.order(from, to); !ok {
			m.raise("ArgumentError", "bad value for range")
		}
	}
	m.charge(objectSize)
	return &span{from, to, exclusive}
}

func (r *span) covers(m *machine, v value) bool {
	if r.from != nil {
		if order, ok := m.order(r.from, v); !ok || order > 0 {
			return false
		}
	}
	if r.to == nil {
		return true
	}
	order, ok := m.order(r.to, v)
	return ok && (order > 0 || order == 0 && !r.exclusive)
}

func (r *span) each(m *machine, yield func(value) bool) {
	if m.findMethod(r.from, "succ") == nil {
		m.raise("TypeError", "can't iterate from %s", m.classOf(r.from).name)
	}
	first, isInt := r.from.(int)
	if last, ok := r.to.(int); ok && isInt {
		for i := first; i < last; i++ {
			m.step(1)
			if !yield(i) {
				return
			}
		}
		if !r.exclusive && first <= last {
			yield(last)
		}
		return
	}
	if s, ok := r.from.(*str); ok && r.to != nil && m.compare(s, r.to) > 0 && digitsLength(s.s, 10) < len(s.s) {
		return
	}
	v := m.duplicate(r.from)
	for r.reaches(m, v) {
		next := m.send(v, "succ")
		if !yield(v) {
			return
		}
		v = next
	}
}

// reaches reports whether counting up from the start has not passed the end. A shorter string comes first.
func (r *span) reaches(m *machine, v value) bool {
	if r.to == nil {
		return true
	}
	s, isText := v.(*str)
	if last, ok := r.to.(*str); ok && isText && len(s.s) != len(last.s) {
		return len(s.s) < len(last.s) && s.s != ""
	}
	order := m.compare(v, r.to)
	return order < 0 || order == 0 && !r.exclusive
}

// last returns the greatest integer of a range of integers, and else its end.
func (r *span) last(m *machine) value {
	if r.exclusive {
		return m.arithmetic('-', m.integer(m.big(r.to)), 1)
	}
	return r.to
}

func (r *span) size(m *machine) value {
	size := m.arithmetic('+', m.send(r.last(m), "-", r.from), 1)
	if m.sign(size) < 0 {
		return 0
	}
	return size
}

func (r *span) spell(m *machine, show func(value) string) value {
	b := m.builder()
	if r.from != nil {
		b.add(show(r.from))
	}
	b.add("..")
	if r.exclusive {
		b.add(".")
	}
	if r.to != nil {
		b.add(show(r.to))
	}
	return b.str()
}

func (m *machine) stepSpan(r *span, c call) value {
	if isNumber(r.from) {
		m.stepThrough(r.from, r.to, c.args[0], r.exclusive, c.block)
		return r
	}
	by, i := max(m.int(c.args[0]), 1), 0
	for item := range m.items(r) {
		if i%by == 0 {
			m.yield(c.block, item)
		}
		i++
	}
	return r
}

func (l *library) addRange() {
	define(l, l.class("Range", l.object, l.classes["Enumerable"]), []def[*span]{
		{"begin", 0, 0, reads, func(_ *machine, r *span, _ call) value { return r.from }},
		{"end", 0, 0, reads, func(_ *machine, r *span, _ call) value { return r.to }},
		{"exclude_end?", 0, 0, reads, func(_ *machine, r *span, _ call) value { return r.exclusive }},
		{"first", 0, 1, reads, func(m *machine, r *span, c call) value {
			if c.has(0) {
				return m.take(r, m.count(c.args[0]))
			}
			return r.from
		}},
		{"last", 0, 1, reads, func(m *machine, r *span, c call) value {
			if c.has(0) {
				return m.call(m.collect(r), "last", c)
			}
			return r.to
		}},
		{"min", 0, 0, reads, func(m *machine, r *span, _ call) value { return orNil(r.from, r.covers(m, r.from)) }},
		{"max", 0, 0, reads, func(m *machine, r *span, _ call) value { return orNil(r.last(m), r.covers(m, r.last(m))) }},
		{"size", 0, 0, reads, func(m *machine, r *span, _ call) value { return r.size(m) }},
		{"include? member? ===", 1, 1, reads, func(m *machine, r *span, c call) value { return r.covers(m, c.args[0]) }},
		{"cover?", 1, 1, reads, func(m *machine, r *span, c call) value {
			if inner, ok := c.args[0].(*span); ok {
				return r.covers(m, inner.from) && r.covers(m, inner.last(m))
			}
			return r.covers(m, c.args[0])
		}},
		{"each", 0, 0, yields, func(m *machine, r *span, c call) value {
			for item := range m.items(r) {
				m.yield(c.block, item)
			}
			return r
		}},
		{"step %", 1, 1, yields, (*machine).stepSpan},
		{"==", 1, 1, reads, func(m *machine, r *span, c call) value {
			other, ok := c.args[0].(*span)
			return ok && other.exclusive == r.exclusive && m.equal(r.from, other.from) && m.equal(r.to, other.to)
		}},
		{"to_s", 0, 0, reads, func(m *machine, r *span, _ call) value { return r.spell(m, m.toS) }},
		{"inspect", 0, 0, reads, func(m *machine, r *span, _ call) value { return r.spell(m, m.inspect) }},
	})
	l.functions("Range", []def[value]{
		{"new", 2, 3, reads, func(m *machine, _ value, c call) value { return m.newSpan(c.args[0], c.args[1], truthy(c.arg(2))) }},
	})
}
