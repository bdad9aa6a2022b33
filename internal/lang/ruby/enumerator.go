package ruby

// enumerator is a call that has not been given its block yet.
type enumerator struct {
	header
	receiver value
	method   string
	args     *array
	position int // of next
}

func (*enumerator) className() string { return "Enumerator" }

func (e *enumerator) measure(t *meter) {
	t.add(e.receiver)
	t.add(e.args)
}

func (m *machine) enumerator(receiver value, method string, args []value) value {
	m.charge(2 * objectSize)
	return &enumerator{receiver: receiver, method: method, args: m.copyOf(args)}
}

func (e *enumerator) run(m *machine, block *proc) value {
	return m.call(e.receiver, e.method, call{e.args.items, block})
}

// runWith passes one more argument to the block each time.
func (e *enumerator) runWith(m *machine, block *proc, extra func() value) value {
	m.keep(block) // the method may be a script's, which can keep the block that it gets
	return e.run(m, m.nativeProc(func(m *machine, args []value) value { return m.yield(block, m.packed(args), extra()) }, block))
}

func (e *enumerator) peek(m *machine) value {
	seen := m.take(e, e.position+1).items
	if len(seen) <= e.position {
		m.raise("StopIteration", "iteration reached an end")
	}
	return seen[e.position]
}

func (l *library) addEnumerator() {
	define(l, l.class("Enumerator", l.object, l.classes["Enumerable"]), []def[*enumerator]{
		{"each", 0, 0, yields, func(m *machine, e *enumerator, c call) value { return e.run(m, c.block) }},
		{"with_index each_with_index", 0, 1, yields, func(m *machine, e *enumerator, c call) value {
			i := m.int(c.or(0, 0)) - 1
			return e.runWith(m, c.block, func() value {
				i++
				return i
			})
		}},
		{"with_object", 1, 1, yields, func(m *machine, e *enumerator, c call) value {
			object := c.args[0]
			e.runWith(m, c.block, func() value { return object })
			return object
		}},
		{"size", 0, 0, reads, func(m *machine, e *enumerator, _ call) value { return m.countItems(e, call{}) }},
		{"peek", 0, 0, reads, func(m *machine, e *enumerator, _ call) value { return e.peek(m) }},
		{"next", 0, 0, shrinks, func(m *machine, e *enumerator, _ call) value {
			item := e.peek(m)
			e.position++
			return item
		}},
	})
}
