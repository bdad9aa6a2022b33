package ruby

import (
	"math"
	"slices"
)

// countUpTo counts the items that pass a test or, if not wanted, fail it. It stops at most.
func (m *machine) countUpTo(collection value, c call, wanted bool, most int) (n int) {
	for item := range m.items(collection) {
		if c.has(0) && m.matches(c.args[0], item) == wanted || !c.has(0) && truthy(m.through(c.block, item)) == wanted {
			n++
		}
		if n == most {
			break
		}
	}
	return n
}

func (m *machine) countItems(collection value, c call) value {
	if a, ok := collection.(*array); ok && !c.has(0) && c.block == nil {
		return len(a.items)
	}
	n := 0
	for item := range m.items(collection) {
		if c.has(0) && m.equal(item, c.args[0]) || !c.has(0) && (c.block == nil || m.holds(c.block, item)) {
			n++
		}
	}
	return n
}

func (m *machine) inject(collection value, c call) value {
	combine := func(total, item value) value { return m.yield(c.block, total, item) }
	if c.block == nil {
		m.checkArity(len(c.args), 1, 2)
		operator := m.name(c.args[len(c.args)-1])
		c.args = c.args[:len(c.args)-1]
		combine = func(total, item value) value { return m.send(total, operator, item) }
	}
	total, begun := c.arg(0), c.has(0)
	for item := range m.items(collection) {
		if begun {
			item = combine(total, item)
		}
		total, begun = item, true
	}
	return total
}

// sum makes up for the error in adding floats, as Ruby does.
func (m *machine) sum(collection value, c call) value {
	total, lost := c.or(0, 0), 0.0
	for item := range m.items(collection) {
		item = m.through(c.block, item)
		before := total
		total = m.send(total, "+", item)
		if f, ok := total.(float64); ok && isNumber(before) && isNumber(item) && !math.IsInf(f, 0) && !math.IsNaN(f) {
			larger, smaller := m.float(before), m.float(item)
			if math.Abs(larger) < math.Abs(smaller) {
				larger, smaller = smaller, larger
			}
			lost += larger - f + smaller
		}
	}
	if f, ok := total.(float64); ok {
		return f + lost
	}
	return total
}

// comparer returns <=>, or the block that stands for it.
func (m *machine) comparer(block *proc) func(a, b value) int {
	if block == nil {
		return m.compare
	}
	return func(a, b value) int {
		order := m.yield(block, a, b)
		if !isNumber(order) {
			m.failComparison(a, b)
		}
		return m.sign(order)
	}
}

func (m *machine) sort(collection value, c call) value {
	sorted := m.collect(collection)
	slices.SortStableFunc(sorted.items, m.comparer(c.block))
	return sorted
}

func (m *machine) sortBy(collection value, c call) value {
	type keyed struct{ key, item value }
	items := m.collect(collection).items
	m.charge(2 * len(items) * slotSize)
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{m.yield(c.block, item), item}
	}
	slices.SortStableFunc(all, func(a, b keyed) int { return m.compare(a.key, b.key) })
	return mapped(m, all, func(k keyed) value { return k.item })
}

// extreme returns min for a sign of -1 and max for 1. If byKey, the block gives what is compared.
func extreme(sign int, byKey bool) func(*machine, value, call) value {
	return func(m *machine, collection value, c call) value {
		sort, compare, keyBlock := m.sort, m.comparer(c.block), (*proc)(nil)
		if byKey {
			sort, compare, keyBlock = m.sortBy, m.compare, c.block
		}
		if c.has(0) {
			sorted := sort(collection, c)
			if sign > 0 {
				sorted = m.reversed(sorted)
			}
			return m.take(sorted, m.count(c.args[0]))
		}
		var best, bestKey value
		begun := false
		for item := range m.items(collection) {
			if key := m.through(keyBlock, item); !begun || compare(key, bestKey)*sign > 0 {
				best = item
				bestKey = key
				begun = true
			}
		}
		return best
	}
}

func extremes(byKey bool) func(*machine, value, call) value {
	return func(m *machine, collection value, c call) value {
		return m.array(extreme(-1, byKey)(m, collection, c), extreme(1, byKey)(m, collection, c))
	}
}

func (l *library) addAggregates() {
	define(l, l.classes["Enumerable"], []def[value]{
		{"any?", 0, 1, reads, func(m *machine, v value, c call) value { return m.countUpTo(v, c, true, 1) == 1 }},
		{"all?", 0, 1, reads, func(m *machine, v value, c call) value { return m.countUpTo(v, c, false, 1) == 0 }},
		{"none?", 0, 1, reads, func(m *machine, v value, c call) value { return m.countUpTo(v, c, true, 1) == 0 }},
		{"one?", 0, 1, reads, func(m *machine, v value, c call) value { return m.countUpTo(v, c, true, 2) == 1 }},
		{"count", 0, 1, reads, (*machine).countItems},
		{"inject reduce", 0, 2, reads, (*machine).inject},
		{"sum", 0, 1, reads, (*machine).sum},
		{"sort", 0, 0, reads, (*machine).sort},
		{"sort_by", 0, 0, yields, (*machine).sortBy},
		{"min", 0, 1, reads, extreme(-1, false)},
		{"max", 0, 1, reads, extreme(1, false)},
		{"minmax", 0, 0, reads, extremes(false)},
		{"min_by", 0, 1, yields, extreme(-1, true)},
		{"max_by", 0, 1, yields, extreme(1, true)},
		{"minmax_by", 0, 0, yields, extremes(true)},
	})
}
