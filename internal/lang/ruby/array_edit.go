package ruby

import (
	"cmp"
	"slices"
)

// replace puts items in place of those from one index to another, and fills any gap before them with nil.
func (a *array) replace(m *machine, from, to int, items []value) *array {
	a.reserve(m, max(from-len(a.items), 0)+len(items))
	for len(a.items) < from {
		a.items = append(a.items, nil)
	}
	m.scan((len(a.items) - from + len(items)) * slotSize)
	a.items = slices.Replace(a.items, from, min(to, len(a.items)), items...)
	return a
}

// adopt takes over the items of an array that nobody else has.
func (a *array) adopt(other value) *array {
	a.items = other.(*array).items
	a.shifted = 0
	return a
}

func (m *machine) storeInArray(a *array, c call) value {
	last := len(c.args) - 1
	v, first := c.args[last], c.args[0]
	if r, ok := first.(*span); ok {
		first = cmp.Or(r.from, value(0))
	}
	at, exists := within(m.position(first), len(a.items))
	single := last == 1 && !is[*span](c.args[0])
	if single && exists {
		m.saveForRollBack(a)
		m.replacing(&a.header, a.items[at], v)
		a.items[at] = v
		return v
	}
	m.changingValue(a, changes)
	if at < 0 {
		m.raise("IndexError", "index %d too small for array", at-len(a.items))
	}
	items := []value{v}
	if list, ok := v.(*array); ok && !single {
		items = m.copyOf(list.items).items
	}
	_, to, _ := m.bounds(c.args[:last], len(a.items))
	a.replace(m, at, max(to, at), items)
	return v
}

func (m *machine) sliceOut(a *array, c call) value {
	removed := m.sliceArray(a, c)
	if from, to, ok := m.bounds(c.args, len(a.items)); ok {
		a.replace(m, from, to, nil)
	}
	return removed
}

func (m *machine) shiftArray(a *array, c call) value {
	removed := m.call(a, "first", call{args: c.args})
	n := min(m.count(c.or(0, 1)), len(a.items))
	clear(a.items[:n])
	a.items = a.items[n:]
	a.shifted += n
	return removed
}

// inPlace returns the twin of a method, which changes the array. If nilIfSame, it gives nil when that
// leaves as many items as there were.
func inPlace(name string, nilIfSame bool) func(*machine, *array, call) value {
	return func(m *machine, a *array, c call) value {
		before := len(a.items)
		a.adopt(m.copyOf(m.list(m.call(a, name, c))))
		return orNil(a, !nilIfSame || len(a.items) != before)
	}
}

func (l *library) addArrayEdits() {
	define(l, l.core[coreArray], []def[*array]{
		{"[]=", 2, 3, stores, (*machine).storeInArray},
		{"<< push append", 0, many, changes, func(m *machine, a *array, c call) value { return a.push(m, c.args...) }},
		{"unshift prepend", 0, many, changes, func(m *machine, a *array, c call) value { return a.replace(m, 0, 0, c.args) }},
		{"insert", 1, many, changes, func(m *machine, a *array, c call) value {
			at, _ := within(m.position(c.args[0]), len(a.items)+1)
			if at < 0 {
				m.raise("IndexError", "index %d too small for array", m.int(c.args[0]))
			}
			return a.replace(m, at, at, c.args[1:])
		}},
		{"concat", 0, many, changes, func(m *machine, a *array, c call) value {
			for _, other := range c.args {
				a.push(m, m.list(other)...)
			}
			return a
		}},
		{"replace", 1, 1, changes, func(m *machine, a *array, c call) value { return a.adopt(m.copyOf(m.list(c.args[0]))) }},
		{"fill", 0, 1, changes, func(m *machine, a *array, c call) value {
			return a.adopt(m.newArrayOf(nil, call{[]value{len(a.items), c.arg(0)}, c.block}))
		}},
		{"clear", 0, 0, shrinks, func(m *machine, a *array, _ call) value { return a.adopt(m.array()) }},
		{"shift", 0, 1, shrinks, (*machine).shiftArray},
		{"pop", 0, 1, shrinks, func(m *machine, a *array, c call) value {
			removed := m.call(a, "last", call{args: c.args})
			a.replace(m, max(len(a.items)-m.count(c.or(0, 1)), 0), len(a.items), nil)
			return removed
		}},
		{"slice! delete_at", 1, 2, shrinks, (*machine).sliceOut},
		{"delete", 1, 1, shrinks, func(m *machine, a *array, c call) value {
			before := len(a.items)
			a.adopt(m.selected(a, func(item value) bool { return !m.equal(item, c.args[0]) }))
			return orNil(c.args[0], len(a.items) < before)
		}},
		{"select! filter!", 0, 0, shrinks | yields, inPlace("select", true)},
		{"keep_if", 0, 0, shrinks | yields, inPlace("select", false)},
		{"reject!", 0, 0, shrinks | yields, inPlace("reject", true)},
		{"delete_if", 0, 0, shrinks | yields, inPlace("reject", false)},
		{"compact!", 0, 0, shrinks, inPlace("compact", true)},
		{"uniq!", 0, 0, shrinks, inPlace("uniq", true)},
		{"map! collect!", 0, 0, changes | yields, inPlace("map", false)},
		{"sort!", 0, 0, shrinks, inPlace("sort", false)},
		{"sort_by!", 0, 0, shrinks | yields, inPlace("sort_by", false)},
		{"reverse!", 0, 0, shrinks, inPlace("reverse", false)},
		{"rotate!", 0, 1, shrinks, inPlace("rotate", false)},
		{"shuffle!", 0, 0, shrinks, inPlace("shuffle", false)},
		{"flatten!", 0, 1, changes, func(m *machine, a *array, c call) value {
			nested := slices.ContainsFunc(a.items, is[*array])
			return orNil(inPlace("flatten", false)(m, a, c), nested)
		}},
	})
}
