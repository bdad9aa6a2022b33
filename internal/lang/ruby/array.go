package ruby

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// array is an Array.
type array struct {
	header
	items []value
	// shifted counts the slots before items that are still in memory.
	shifted int
}

// array returns an array that owns items.
func (m *machine) array(items ...value) *array {
	m.charge(objectSize + len(items)*slotSize)
	return &array{items: items}
}

func (m *machine) newArray(capacity int) *array {
	m.charge(objectSize + capacity*slotSize)
	return &array{items: make([]value, 0, capacity)}
}

func (m *machine) copyOf(items []value) *array {
	copied := m.newArray(len(items))
	copied.items = append(copied.items, items...)
	return copied
}

// mapped returns an array of what a function makes of each item.
func mapped[T any](m *machine, items []T, convert func(T) value) *array {
	list := m.newArray(len(items))
	for _, item := range items {
		list.push(m, convert(item))
	}
	return list
}

// reserve makes room for n more items.
func (a *array) reserve(m *machine, n int) {
	if len(a.items)+n > cap(a.items) {
		size := max(len(a.items)+n, 2*len(a.items), 4)
		m.charge((size - len(a.items)) * slotSize)
		a.items = append(make([]value, 0, size), a.items...)
		a.shifted = 0
	}
}

func (a *array) push(m *machine, items ...value) *array {
	m.step(1 + len(items)/8)
	a.reserve(m, len(items))
	a.items = append(a.items, items...)
	return a
}

// at returns nil for an index past either end.
func (a *array) at(i int) value {
	if i, ok := within(i, len(a.items)); ok {
		return a.items[i]
	}
	return nil
}

// within turns an index that may count from the end into one that does not.
func within(i, length int) (int, bool) {
	if i < 0 {
		i += length
	}
	return i, 0 <= i && i < length
}

// bounds returns the part of a sequence that an index, a start and a length, or a range selects.
func (m *machine) bounds(args []value, length int) (from, to int, ok bool) {
	r, isRange := args[0].(*span)
	switch {
	case len(args) == 2:
		from, _ = within(m.position(args[0]), length)
		to = from + m.position(args[1])
		ok = to >= from
	case isRange:
		from, _ = within(m.position(cmp.Or(r.from, value(0))), length)
		to, _ = within(m.position(cmp.Or(r.to, value(length))), length)
		if !r.exclusive {
			to++
		}
		ok = true
	default:
		from, ok = within(m.position(args[0]), length)
		to = from + 1
	}
	if !ok || from < 0 || from > length {
		return 0, 0, false
	}
	return from, min(max(to, from), length), true
}

func (m *machine) sliceArray(a *array, c call) value {
	if !c.has(1) && !is[*span](c.args[0]) {
		return a.at(m.position(c.args[0]))
	}
	if from, to, ok := m.bounds(c.args, len(a.items)); ok {
		return m.copyOf(a.items[from:to])
	}
	return nil
}

func (m *machine) join(b *builder, a *array, separator string) {
	m.enter()
	for i := 0; i < len(a.items); i++ {
		m.step(1)
		if i > 0 {
			b.add(separator)
		}
		if inner, ok := a.items[i].(*array); ok {
			m.join(b, inner, separator)
		} else {
			b.add(m.toS(a.items[i]))
		}
	}
	m.leave()
}

func (m *machine) joinArray(a *array, c call) value {
	b, separator := m.builder(), ""
	if c.arg(0) != nil {
		separator = m.text(c.args[0])
	}
	m.join(b, a, separator)
	return b.str()
}

func (m *machine) flatten(into, a *array, levels int) *array {
	m.enter()
	for _, item := range a.items {
		if inner, ok := item.(*array); ok && levels != 0 {
			m.flatten(into, inner, levels-1)
		} else {
			into.push(m, item)
		}
	}
	m.leave()
	return into
}

func (m *machine) inspectItems(open string, collection value, close string) value {
	b, i := m.builder(), 0
	b.add(open)
	for item := range m.items(collection) {
		b.add(separator(i, "", ", "), m.inspect(item))
		i++
	}
	b.add(close)
	return b.str()
}

func (m *machine) orderArrays(a *array, c call) value {
	other, ok := c.args[0].(*array)
	if !ok {
		return nil
	}
	for i := 0; i < len(a.items) && i < len(other.items); i++ {
		if order, ok := m.order(a.items[i], other.items[i]); !ok || order != 0 {
			return orNil(order, ok)
		}
	}
	return cmp.Compare(len(a.items), len(other.items))
}

func (m *machine) sameItems(a *array, v value, same func(*machine, value, value) bool) bool {
	other, ok := v.(*array)
	if !ok || a == other {
		return ok
	}
	m.step(len(a.items))
	return slices.EqualFunc(a.items, other.items, func(x, y value) bool { return same(m, x, y) })
}

// filterBy returns the items that are in another array, or those that are not.
func (m *machine) filterBy(a *array, other value, wanted bool) *array {
	members := m.setOf(as[*array](m, other, "Array"))
	return m.selected(a, func(item value) bool { return members.has(m, item) == wanted })
}

func (m *machine) binarySearch(a *array, c call) (found value) {
	for low, high := 0, len(a.items); low < high; {
		middle := (low + high) / 2
		item := a.at(middle)
		result := m.yield(c.block, item)
		switch {
		case result == true:
			found, high = item, middle
		case !truthy(result) || m.compare(result, 0) > 0:
			low = middle + 1
		case m.compare(result, 0) == 0:
			return item
		default:
			high = middle
		}
	}
	return found
}

func (m *machine) product(a *array, c call) value {
	rows := mapped(m, a.items, func(item value) value { return m.array(item) })
	for _, other := range c.args {
		longer := m.array()
		for _, row := range rows.items {
			m.step(1)
			for _, item := range m.list(other) {
				longer.push(m, m.copyOf(m.list(row)).push(m, item))
			}
		}
		rows = longer
	}
	return rows
}

func (m *machine) transpose(a *array, _ call) value {
	if len(a.items) == 0 {
		return m.array()
	}
	for _, row := range a.items {
		if len(m.list(row)) != len(m.list(a.items[0])) {
			m.raise("IndexError", "element size differs (%d should be %d)", len(m.list(row)), len(m.list(a.items[0])))
		}
	}
	return m.zip(a.items[0], call{args: m.copyOf(a.items[1:]).items})
}

func (m *machine) shuffled(a *array) *array {
	copied := m.copyOf(a.items)
	rand.Shuffle(len(copied.items), func(i, j int) { copied.items[i], copied.items[j] = copied.items[j], copied.items[i] })
	return copied
}

func (m *machine) newArrayOf(_ value, c call) value {
	if source, ok := c.arg(0).(*array); ok {
		return m.copyOf(source.items)
	}
	size := m.count(c.or(0, 0))
	made := m.newArray(size)
	for i := range size {
		if c.block != nil {
			made.push(m, m.yield(c.block, i))
		} else {
			made.items = append(made.items, c.arg(1))
		}
	}
	return made
}

func (l *library) addArray() {
	l.functions("Array", []def[value]{
		{"new", 0, 2, reads, (*machine).newArrayOf},
		{"[]", 0, many, reads, func(m *machine, _ value, c call) value { return m.copyOf(c.args) }},
	})
	define(l, l.core[coreArray], []def[*array]{
		{"[] slice at", 1, 2, reads, (*machine).sliceArray},
		{"fetch", 1, 2, reads, func(m *machine, a *array, c call) value {
			switch i, ok := within(m.position(c.args[0]), len(a.items)); {
			case ok:
				return a.items[i]
			case c.block != nil:
				return m.yield(c.block, c.args[0])
			case !c.has(1):
				m.raise("IndexError", "index %d out of array", m.int(c.args[0]))
			}
			return c.args[1]
		}},
		{"dig", 1, many, reads, func(m *machine, a *array, c call) value { return m.dig(a.at(m.position(c.args[0])), c.args[1:]) }},
		{"values_at", 0, many, reads, func(m *machine, a *array, c call) value {
			indexes := m.array()
			for _, arg := range c.args {
				indexes.push(m, m.toArray(arg).items...)
			}
			return mapped(m, indexes.items, func(i value) value { return a.at(m.position(i)) })
		}},
		{"first", 0, 1, reads, func(m *machine, a *array, c call) value {
			if !c.has(0) {
				return a.at(0)
			}
			return m.copyOf(a.items[:min(m.count(c.args[0]), len(a.items))])
		}},
		{"last", 0, 1, reads, func(m *machine, a *array, c call) value {
			if !c.has(0) {
				return a.at(-1)
			}
			return m.copyOf(a.items[max(len(a.items)-m.count(c.args[0]), 0):])
		}},
		{"length size", 0, 0, reads, func(_ *machine, a *array, _ call) value { return len(a.items) }},
		{"empty?", 0, 0, reads, func(_ *machine, a *array, _ call) value { return len(a.items) == 0 }},
		{"to_a to_ary", 0, 0, reads, itself[*array]},
		{"to_s inspect", 0, 0, reads, func(m *machine, a *array, _ call) value { return m.inspectItems("[", a, "]") }},
		{"join", 0, 1, reads, (*machine).joinArray},
		{"==", 1, 1, reads, func(m *machine, a *array, c call) value { return m.sameItems(a, c.args[0], (*machine).equal) }},
		{"<=>", 1, 1, reads, (*machine).orderArrays},
		{"each", 0, 0, yields, func(m *machine, a *array, c call) value {
			for i := 0; i < len(a.items); i++ {
				m.yield(c.block, a.items[i])
			}
			return a
		}},
		{"each_index", 0, 0, yields, func(m *machine, a *array, c call) value {
			for i := 0; i < len(a.items); i++ {
				m.yield(c.block, i)
			}
			return a
		}},
		{"index", 0, 1, reads, func(m *machine, a *array, c call) value { return m.findIndex(a, c) }},
		{"rindex", 0, 1, reads, func(m *machine, a *array, c call) value {
			length := len(a.items)
			i, found := m.findIndex(m.reversed(a), c).(int)
			return orNil(length-1-i, found)
		}},
		{"assoc", 1, 1, reads, func(m *machine, a *array, c call) value {
			return m.selected(a, func(item value) bool { return is[*array](item) && m.equal(item.(*array).at(0), c.args[0]) }).at(0)
		}},
		{"bsearch", 0, 0, needsBlock, (*machine).binarySearch},
		{"+", 1, 1, reads, func(m *machine, a *array, c call) value {
			other := m.list(c.args[0])
			return m.newArray(len(a.items)+len(other)).push(m, a.items...).push(m, other...)
		}},
		{"- difference", 1, 1, reads, func(m *machine, a *array, c call) value { return m.filterBy(a, c.args[0], false) }},
		{"& intersection", 1, 1, reads, func(m *machine, a *array, c call) value { return m.unique(m.filterBy(a, c.args[0], true), call{}) }},
		{"intersect?", 1, 1, reads, func(m *machine, a *array, c call) value { return len(m.filterBy(a, c.args[0], true).items) > 0 }},
		{"| union", 1, 1, reads, func(m *machine, a *array, c call) value { return m.unique(m.send(a, "+", c.args[0]), call{}) }},
		{"*", 1, 1, reads, func(m *machine, a *array, c call) value {
			if is[*str](c.args[0]) {
				return m.joinArray(a, c)
			}
			times := m.count(c.args[0])
			m.charge(objectSize + len(a.items)*times*slotSize)
			return &array{items: slices.Repeat(a.items, times)}
		}},
		{"compact", 0, 0, reads, func(m *machine, a *array, _ call) value { return m.selected(a, func(v value) bool { return v != nil }) }},
		{"flatten", 0, 1, reads, func(m *machine, a *array, c call) value { return m.flatten(m.array(), a, m.int(c.or(0, -1))) }},
		{"reverse", 0, 0, reads, func(m *machine, a *array, _ call) value { return m.reversed(a) }},
		{"rotate", 0, 1, reads, func(m *machine, a *array, c call) value {
			at := m.int(m.arithmetic('%', m.int(c.or(0, 1)), max(len(a.items), 1)))
			return m.copyOf(a.items[at:]).push(m, a.items[:at]...)
		}},
		{"shuffle", 0, 0, reads, func(m *machine, a *array, _ call) value { return m.shuffled(a) }},
		{"sample", 0, 1, reads, func(m *machine, a *array, c call) value { return m.call(m.shuffled(a), "first", c) }},
		{"product", 0, many, reads, (*machine).product},
		{"transpose", 0, 0, reads, (*machine).transpose},
	})
}

func (m *machine) reversed(collection value) *array {
	copied := m.collect(collection)
	slices.Reverse(copied.items)
	return copied
}
