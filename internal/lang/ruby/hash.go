package ruby

// yieldPair gives a block a key and its value: as two arguments if it takes them so, and else as an array.
func (m *machine) yieldPair(block *proc, key, v value) value {
	if block.code != nil && block.code.plain && block.code.required == 2 {
		return m.yield(block, key, v)
	}
	return m.yield(block, m.array(key, v))
}

// merge adds the entries of another hash. A block decides between two values of one key.
func (h *hash) merge(m *machine, other value, block *proc) *hash {
	for key, v := range as[*hash](m, other, "Hash").pairs(m) {
		if block != nil {
			if old, found := h.lookup(m, key); found {
				v = m.yield(block, key, old, v)
			}
		}
		h.set(m, key, v)
	}
	return h
}

func (m *machine) mergeAll(h *hash, c call) value {
	for _, other := range c.args {
		h.merge(m, other, c.block)
	}
	return h
}

// deepMerge is that of the deep_merge gem: hashes are merged, and arrays joined without repeats.
func (m *machine) deepMerge(h *hash, other value, overwrites bool) *hash {
	m.enter()
	for key, v := range as[*hash](m, other, "Hash").pairs(m) {
		old, _ := h.lookup(m, key)
		switch inner, isHash := old.(*hash); {
		case isHash && is[*hash](v):
			m.deepMerge(inner, v, overwrites)
		case is[*array](old) && is[*array](v):
			h.set(m, key, m.send(old, "|", v))
		case !truthy(old) || overwrites && v != nil:
			h.set(m, key, m.duplicate(v))
		}
	}
	m.leave()
	return h
}

// rebuilt returns a hash of what a function makes of each entry, or leaves of it.
func (m *machine) rebuilt(h *hash, convert func(key, v value) (newKey, newValue value, keep bool)) *hash {
	made := m.newHash()
	for key, v := range h.pairs(m) {
		if key, v, keep := convert(key, v); keep {
			made.set(m, key, v)
		}
	}
	return made
}

func hashFilter(wanted bool) func(*machine, *hash, call) value {
	return func(m *machine, h *hash, c call) value {
		return m.rebuilt(h, func(key, v value) (value, value, bool) { return key, v, m.holds(c.block, key, v) == wanted })
	}
}

func (m *machine) fetch(h *hash, c call) value {
	switch v, found := h.lookup(m, c.args[0]); {
	case found:
		return v
	case c.block != nil:
		return m.yield(c.block, c.args[0])
	case !c.has(1):
		m.raise("KeyError", "key not found: %s", m.inspect(c.args[0]))
	}
	return c.args[1]
}

func (m *machine) keyOf(h *hash, wanted value) (value, bool) {
	for key, v := range h.pairs(m) {
		if m.equal(v, wanted) {
			return key, true
		}
	}
	return nil, false
}

// isPartOf reports whether another hash has all the entries of h.
func (h *hash) isPartOf(m *machine, other *hash) bool {
	for key, v := range h.pairs(m) {
		if theirs, found := other.lookup(m, key); !found || !m.equal(v, theirs) {
			return false
		}
	}
	return true
}

func (m *machine) inspectHash(h *hash, _ call) value {
	b, i := m.builder(), 0
	b.add("{")
	for key, v := range h.pairs(m) {
		b.add(separator(i, "", ", "), m.inspect(key), "=>", m.inspect(v))
		i++
	}
	b.add("}")
	return b.str()
}

func (m *machine) transformKeys(h *hash, c call) value {
	return m.rebuilt(h, func(key, v value) (value, value, bool) {
		if c.has(0) {
			if renamed, found := as[*hash](m, c.args[0], "Hash").lookup(m, key); found {
				return renamed, v, true
			}
		}
		return m.through(c.block, key), v, true
	})
}

func (l *library) addHash() {
	l.functions("Hash", []def[value]{
		{"new", 0, 1, reads, func(m *machine, _ value, c call) value {
			h := m.newHash()
			h.fallback = c.arg(0)
			if c.block != nil {
				h.fallbackBlock = m.keep(c.block)
			}
			return h
		}},
		{"[]", 0, many, reads, func(m *machine, _ value, c call) value {
			if len(c.args) == 1 {
				return m.toHash(c.args[0], call{})
			}
			if len(c.args)%2 != 0 {
				m.raise("ArgumentError", "odd number of arguments for Hash")
			}
			h := m.newHash()
			for i := 0; i < len(c.args); i += 2 {
				h.set(m, c.args[i], c.args[i+1])
			}
			return h
		}},
	})
	define(l, l.core[coreHash], []def[*hash]{
		{"[]", 1, 1, reads, func(m *machine, h *hash, c call) value { return h.get(m, c.args[0]) }},
		{"fetch", 1, 2, reads, (*machine).fetch},
		{"dig", 1, many, reads, func(m *machine, h *hash, c call) value { return m.dig(h.get(m, c.args[0]), c.args[1:]) }},
		{"key? has_key? include? member?", 1, 1, reads, func(m *machine, h *hash, c call) value { return h.has(m, c.args[0]) }},
		{"value? has_value?", 1, 1, reads, func(m *machine, h *hash, c call) value {
			_, found := m.keyOf(h, c.args[0])
			return found
		}},
		{"key", 1, 1, reads, func(m *machine, h *hash, c call) value { return orNil(m.keyOf(h, c.args[0])) }},
		{"keys", 0, 0, reads, func(m *machine, h *hash, _ call) value { return h.keys(m) }},
		{"values", 0, 0, reads, func(m *machine, h *hash, _ call) value { return h.values(m) }},
		{"values_at", 0, many, reads, func(m *machine, h *hash, c call) value {
			return mapped(m, c.args, func(key value) value { return h.get(m, key) })
		}},
		{"fetch_values", 0, many, reads, func(m *machine, h *hash, c call) value {
			return mapped(m, c.args, func(key value) value { return m.fetch(h, call{[]value{key}, c.block}) })
		}},
		{"length size", 0, 0, reads, func(_ *machine, h *hash, _ call) value { return h.size }},
		{"empty?", 0, 0, reads, func(_ *machine, h *hash, _ call) value { return h.size == 0 }},
		{"default", 0, 0, reads, func(_ *machine, h *hash, _ call) value { return h.fallback }},
		{"default_proc", 0, 0, reads, func(_ *machine, h *hash, _ call) value { return orNil(h.fallbackBlock, h.fallbackBlock != nil) }},
		{"to_hash", 0, 0, reads, itself[*hash]},
		{"to_h", 0, 0, reads, func(m *machine, h *hash, c call) value {
			if c.block == nil {
				return h
			}
			return m.toHash(h, c)
		}},
		{"to_s inspect", 0, 0, reads, (*machine).inspectHash},
		{"==", 1, 1, reads, func(m *machine, h *hash, c call) value {
			other, ok := c.args[0].(*hash)
			return ok && (h == other || h.size == other.size && h.isPartOf(m, other))
		}},
		{"<=", 1, 1, reads, func(m *machine, h *hash, c call) value { return h.isPartOf(m, as[*hash](m, c.args[0], "Hash")) }},
		{">=", 1, 1, reads, func(m *machine, h *hash, c call) value { return as[*hash](m, c.args[0], "Hash").isPartOf(m, h) }},
		{"each each_pair", 0, 0, yields, func(m *machine, h *hash, c call) value {
			for key, v := range h.pairs(m) {
				m.yieldPair(c.block, key, v)
			}
			return h
		}},
		{"each_key", 0, 0, yields, func(m *machine, h *hash, c call) value {
			for key := range h.pairs(m) {
				m.yield(c.block, key)
			}
			return h
		}},
		{"each_value", 0, 0, yields, func(m *machine, h *hash, c call) value {
			for _, v := range h.pairs(m) {
				m.yield(c.block, v)
			}
			return h
		}},
		{"select filter", 0, 0, yields, hashFilter(true)},
		{"reject", 0, 0, yields, hashFilter(false)},
		{"compact", 0, 0, reads, func(m *machine, h *hash, _ call) value {
			return m.rebuilt(h, func(key, v value) (value, value, bool) { return key, v, v != nil })
		}},
		{"invert", 0, 0, reads, func(m *machine, h *hash, _ call) value {
			return m.rebuilt(h, func(key, v value) (value, value, bool) { return v, key, true })
		}},
		{"transform_values", 0, 0, yields, func(m *machine, h *hash, c call) value {
			return m.rebuilt(h, func(key, v value) (value, value, bool) { return key, m.yield(c.block, v), true })
		}},
		{"transform_keys", 0, 1, reads, (*machine).transformKeys},
		{"slice", 0, many, reads, func(m *machine, h *hash, c call) value {
			part := m.newHash()
			for _, key := range c.args {
				if v, found := h.lookup(m, key); found {
					part.set(m, key, v)
				}
			}
			return part
		}},
		{"except", 0, many, reads, func(m *machine, h *hash, c call) value {
			rest := h.clone(m)
			for _, key := range c.args {
				rest.remove(m, key)
			}
			return rest
		}},
		{"merge", 0, many, reads, func(m *machine, h *hash, c call) value { return m.mergeAll(h.clone(m), c) }},
		{"flatten", 0, 1, reads, func(m *machine, h *hash, c call) value { return m.flatten(m.array(), m.collect(h), m.int(c.or(0, 1))) }},
	})
}

// hashInPlace is [inPlace] for a hash.
func hashInPlace(name string, nilIfSame bool) func(*machine, *hash, call) value {
	return func(m *machine, h *hash, c call) value {
		before := h.size
		h.adopt(as[*hash](m, m.call(h, name, c), "Hash").clone(m))
		return orNil(h, !nilIfSame || h.size != before)
	}
}

// hashPruner deletes the entries for which a block's answer is the unwanted one. It builds no second table,
// so it works on a large hash that fills the limit on state.
func hashPruner(unwanted, nilIfSame bool) func(*machine, *hash, call) value {
	return func(m *machine, h *hash, c call) value {
		before := h.size
		for key, v := range h.pairs(m) {
			if m.holds(c.block, key, v) == unwanted {
				h.remove(m, key)
			}
		}
		h.shrink(m)
		return orNil(h, !nilIfSame || h.size != before)
	}
}

func (l *library) addHashEdits() {
	define(l, l.core[coreHash], []def[*hash]{
		{"[]= store", 2, 2, stores, func(m *machine, h *hash, c call) value {
			h.set(m, c.args[0], c.args[1])
			return c.args[1]
		}},
		{"delete", 1, 1, shrinks, func(m *machine, h *hash, c call) value {
			v, found := h.remove(m, c.args[0])
			if !found && c.block != nil {
				return m.yield(c.block, c.args[0])
			}
			return v
		}},
		{"shift", 0, 0, shrinks, func(m *machine, h *hash, _ call) value {
			if h.size == 0 {
				return nil
			}
			first := h.entries[h.first]
			h.remove(m, first.key)
			return m.array(first.key, first.value)
		}},
		{"clear", 0, 0, shrinks, func(_ *machine, h *hash, _ call) value { return h.adopt(&hash{}) }},
		{"replace", 1, 1, changes, func(m *machine, h *hash, c call) value { return h.adopt(as[*hash](m, c.args[0], "Hash").clone(m)) }},
		{"merge! update", 0, many, changes, (*machine).mergeAll},
		{"deep_merge!", 1, 1, changes | deep, func(m *machine, h *hash, c call) value { return m.deepMerge(h, c.args[0], true) }},
		{"deep_merge", 1, 1, changes | deep, func(m *machine, h *hash, c call) value { return m.deepMerge(h, c.args[0], false) }},
		{"select! filter!", 0, 0, shrinks | yields, hashPruner(false, true)},
		{"keep_if", 0, 0, shrinks | yields, hashPruner(false, false)},
		{"reject!", 0, 0, shrinks | yields, hashPruner(true, true)},
		{"delete_if", 0, 0, shrinks | yields, hashPruner(true, false)},
		{"compact!", 0, 0, shrinks, hashInPlace("compact", true)},
		{"transform_values!", 0, 0, changes | yields, hashInPlace("transform_values", false)},
		{"transform_keys!", 0, 1, changes, hashInPlace("transform_keys", false)},
		{"default=", 1, 1, changes, func(_ *machine, h *hash, c call) value {
			h.fallback = c.args[0]
			h.fallbackBlock = nil
			return c.args[0]
		}},
		{"default_proc=", 1, 1, changes, func(m *machine, h *hash, c call) value {
			h.fallbackBlock = m.toBlock(c.args[0])
			return c.args[0]
		}},
	})
}
