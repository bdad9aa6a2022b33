package ruby

import "iter"

// items yields what a collection's each does. Several values at once become an array.
func (m *machine) items(collection value) iter.Seq[value] {
	return func(yield func(value) bool) {
		switch c := collection.(type) {
		case *array:
			for i := 0; i < len(c.items) && yield(c.items[i]); i++ {
				m.step(1)
			}
		case *hash:
			c.pairs(m)(func(key, v value) bool { return yield(m.array(key, v)) })
		case *set:
			c.members.pairs(m)(func(key, _ value) bool { return yield(key) })
		case *span:
			c.each(m, yield)
		default:
			m.eachThroughBlock(collection, yield)
		}
	}
}

func (m *machine) eachThroughBlock(collection value, yield func(value) bool) {
	block, ended := &proc{}, false
	block.native = func(m *machine, args []value) value {
		if ended || !yield(m.packed(args)) {
			ended = true
			panic(&leaving{target: block})
		}
		return nil
	}
	defer func() { ended = true }() // a script's each may keep its block
	m.catch(block, func() value { return m.call(collection, "each", call{block: block}) })
}

func (m *machine) packed(args []value) value {
	if len(args) > 1 {
		return m.copyOf(args)
	}
	return call{args: args}.arg(0)
}

// collect returns a new array of a collection's items.
func (m *machine) collect(collection value) *array {
	if a, ok := collection.(*array); ok {
		return m.copyOf(a.items)
	}
	return m.selected(collection, func(value) bool { return true })
}

func (m *machine) selected(collection value, wanted func(value) bool) *array {
	list := m.array()
	for item := range m.items(collection) {
		if wanted(item) {
			list.push(m, item)
		}
	}
	return list
}

// mapEach returns what add makes of the block's result for each item.
func mapEach(add func(m *machine, list *array, result value)) func(*machine, value, call) value {
	return func(m *machine, collection value, c call) value {
		list := m.array()
		for item := range m.items(collection) {
			add(m, list, m.yield(c.block, item))
		}
		return list
	}
}

func (m *machine) toHash(collection value, c call) value {
	h := m.newHash()
	for item := range m.items(collection) {
		item = m.through(c.block, item)
		pair, ok := item.(*array)
		if !ok {
			m.raise("TypeError", "wrong element type %s (expected array)", m.classOf(item).name)
		}
		if len(pair.items) != 2 {
			m.raise("ArgumentError", "element has wrong array length (expected 2, was %d)", len(pair.items))
		}
		h.set(m, pair.items[0], pair.items[1])
	}
	return h
}

func (m *machine) unique(collection value, c call) value {
	seen := m.newHash()
	return m.selected(collection, func(item value) bool {
		before := seen.size
		seen.set(m, m.through(c.block, item), nil)
		return seen.size > before
	})
}

func (m *machine) findIndex(collection value, c call) value {
	i := 0
	for item := range m.items(collection) {
		if c.has(0) && m.equal(item, c.args[0]) || !c.has(0) && truthy(m.through(c.block, item)) {
			return i
		}
		i++
	}
	return nil
}

func (m *machine) take(collection value, n int) *array {
	list := m.array()
	if n == 0 {
		return list
	}
	for item := range m.items(collection) {
		if len(list.push(m, item).items) == n {
			break
		}
	}
	return list
}

func (m *machine) zip(collection value, c call) value {
	rows := m.collect(collection)
	others := mapped(m, c.args, func(other value) value {
		if is[*array](other) {
			return other
		}
		return m.take(other, len(rows.items))
	})
	for i, item := range rows.items {
		row := m.newArray(1+len(others.items)).push(m, item)
		for _, other := range others.items {
			row.push(m, other.(*array).at(i))
		}
		rows.items[i] = m.through(c.block, row)
	}
	return orNil(rows, c.block == nil)
}

func grepper(wanted bool) func(*machine, value, call) value {
	return func(m *machine, collection value, c call) value {
		list := m.array()
		for item := range m.items(collection) {
			if m.matches(c.args[0], item) == wanted {
				list.push(m, m.through(c.block, item))
			}
		}
		return list
	}
}

// windows yields each run of some items. They overlap for each_cons, and not for each_slice.
func windows(overlap bool) func(*machine, value, call) value {
	return func(m *machine, collection value, c call) value {
		size, window := m.int(c.args[0]), m.array()
		if size <= 0 {
			m.raise("ArgumentError", "invalid size")
		}
		for item := range m.items(collection) {
			if len(window.push(m, item).items) < size {
				continue
			}
			full := window
			window = m.array()
			if overlap {
				window.push(m, full.items[1:]...)
			}
			m.yield(c.block, full)
		}
		if !overlap && len(window.items) > 0 {
			m.yield(c.block, window)
		}
		return collection
	}
}

// slicer begins a new run wherever the block's answer for two neighbours is the given one.
func slicer(cutsAt bool) func(*machine, value, call) value {
	return func(m *machine, collection value, c call) value {
		runs := m.array()
		for item := range m.items(collection) {
			if run, ok := runs.at(-1).(*array); ok && m.holds(c.block, run.at(-1), item) != cutsAt {
				run.push(m, item)
			} else {
				runs.push(m, m.array(item))
			}
		}
		return m.enumerator(runs, "each", nil)
	}
}

func (l *library) addEnumerable() {
	define(l, l.classes["Enumerable"], []def[value]{
		{"to_a entries", 0, 0, reads, func(m *machine, v value, _ call) value { return m.collect(v) }},
		{"to_h", 0, 0, reads, (*machine).toHash},
		{"map collect", 0, 0, yields, mapEach(func(m *machine, list *array, result value) { list.push(m, result) })},
		{"flat_map collect_concat", 0, 0, yields, mapEach(func(m *machine, list *array, result value) {
			m.flatten(list, &array{items: []value{result}}, 1)
		})},
		{"filter_map", 0, 0, yields, mapEach(func(m *machine, list *array, result value) {
			if truthy(result) {
				list.push(m, result)
			}
		})},
		{"select filter find_all", 0, 0, yields, func(m *machine, v value, c call) value {
			return m.selected(v, func(item value) bool { return m.holds(c.block, item) })
		}},
		{"reject", 0, 0, yields, func(m *machine, v value, c call) value {
			return m.selected(v, func(item value) bool { return !m.holds(c.block, item) })
		}},
		{"partition", 0, 0, yields, func(m *machine, v value, c call) value {
			others := m.array()
			chosen := m.selected(v, func(item value) bool {
				wanted := m.holds(c.block, item)
				if !wanted {
					others.push(m, item)
				}
				return wanted
			})
			return m.array(chosen, others)
		}},
		{"grep", 1, 1, reads, grepper(true)},
		{"grep_v", 1, 1, reads, grepper(false)},
		{"find detect", 0, 1, yields, func(m *machine, v value, c call) value {
			for item := range m.items(v) {
				if m.holds(c.block, item) {
					return item
				}
			}
			if c.arg(0) != nil {
				return m.send(c.args[0], "call")
			}
			return nil
		}},
		{"find_index", 0, 1, reads, (*machine).findIndex},
		{"include? member?", 1, 1, reads, func(m *machine, v value, c call) value { return m.findIndex(v, c) != nil }},
		{"first", 0, 1, reads, func(m *machine, v value, c call) value {
			if c.has(0) {
				return m.take(v, m.count(c.args[0]))
			}
			return m.take(v, 1).at(0)
		}},
		{"take", 1, 1, reads, func(m *machine, v value, c call) value { return m.take(v, m.count(c.args[0])) }},
		{"drop", 1, 1, reads, func(m *machine, v value, c call) value {
			all := m.collect(v).items
			return m.copyOf(all[min(m.count(c.args[0]), len(all)):])
		}},
		{"take_while", 0, 0, yields, func(m *machine, v value, c call) value {
			list := m.array()
			for item := range m.items(v) {
				if !m.holds(c.block, item) {
					break
				}
				list.push(m, item)
			}
			return list
		}},
		{"drop_while", 0, 0, yields, func(m *machine, v value, c call) value {
			begun := false
			return m.selected(v, func(item value) bool {
				begun = begun || !m.holds(c.block, item)
				return begun
			})
		}},
		{"each_with_index", 0, 0, yields, func(m *machine, v value, c call) value {
			i := 0
			for item := range m.items(v) {
				m.yield(c.block, item, i)
				i++
			}
			return v
		}},
		{"each_with_object", 1, 1, yields, func(m *machine, v value, c call) value {
			for item := range m.items(v) {
				m.yield(c.block, item, c.args[0])
			}
			return c.args[0]
		}},
		{"reverse_each", 0, 0, yields, func(m *machine, v value, c call) value {
			m.call(m.reversed(v), "each", c)
			return v
		}},
		{"each_slice", 1, 1, yields, windows(false)},
		{"each_cons", 1, 1, yields, windows(true)},
		{"slice_when", 0, 0, needsBlock, slicer(true)},
		{"chunk_while", 0, 0, needsBlock, slicer(false)},
		{"cycle", 0, 1, yields, func(m *machine, v value, c call) value {
			all := m.collect(v)
			for round := 0; len(all.items) > 0 && (c.arg(0) == nil || round < m.int(c.args[0])); round++ {
				m.call(all, "each", call{block: c.block})
			}
			return nil
		}},
		{"uniq", 0, 0, reads, (*machine).unique},
		{"zip", 0, many, reads, (*machine).zip},
		{"group_by", 0, 0, yields, func(m *machine, v value, c call) value {
			groups := m.newHash()
			for item := range m.items(v) {
				key := m.yield(c.block, item)
				if group, found := groups.lookup(m, key); found {
					group.(*array).push(m, item)
				} else {
					groups.set(m, key, m.array(item))
				}
			}
			return groups
		}},
		{"tally", 0, 0, reads, func(m *machine, v value, _ call) value {
			counts := m.newHash()
			for item := range m.items(v) {
				old, _ := counts.lookup(m, item)
				count, _ := old.(int)
				counts.set(m, item, count+1)
			}
			return counts
		}},
	})
}
