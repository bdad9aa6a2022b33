package ruby

// An LruRedux::Cache is an instance with these variables. The hash has the entry used longest ago first.
const entriesField, capacityField = "entries", "capacity"

func (m *machine) cacheEntries(cache *instance) *hash {
	return as[*hash](m, cache.get(entriesField), "Hash")
}

func (m *machine) storeInCache(cache *instance, key, v value) value {
	entries := m.cacheEntries(cache)
	m.saveForRollBack(entries)
	m.changing(&entries.header, shrinks)
	entries.remove(m, key)
	entries.set(m, key, v)
	if entries.size > m.int(cache.get(capacityField)) {
		m.send(entries, "shift")
	}
	return v
}

// getset asks its block for what is missing.
func (m *machine) getset(cache *instance, c call) value {
	key := c.args[0]
	v, found := m.cacheEntries(cache).lookup(m, key)
	if !found {
		v = m.yield(c.block)
	}
	// A cache is only an aid, so one in state that is full stays as it is.
	if !m.stateIsFull {
		m.storeInCache(cache, key, v)
	}
	return v
}

// addCache has the cache of the lru_redux gem, which comes with Logstash, and of its fork.
func (l *library) addCache() {
	cache := l.class("LruRedux::Cache", l.object)
	cache.extensible = true
	l.setConstant("LruRedux::ThreadSafeCache", cache)
	l.setConstant("LruReredux", l.classes["LruRedux"])
	define(l, cache, []def[*instance]{
		{"initialize", 1, 2, reads, func(m *machine, cache *instance, c call) value {
			m.setField(cache, capacityField, m.count(c.args[0]))
			m.setField(cache, entriesField, m.newHash())
			return cache
		}},
		{"getset", 1, 1, stores | needsBlock, (*machine).getset},
		{"[]=", 2, 2, stores, func(m *machine, cache *instance, c call) value { return m.storeInCache(cache, c.args[0], c.args[1]) }},
		// This leaves the order alone, or every script that calls [] on anything would count as keeping state.
		{"[]", 1, 1, reads, func(m *machine, cache *instance, c call) value { return m.cacheEntries(cache).get(m, c.args[0]) }},
		{"key? has_key?", 1, 1, reads, func(m *machine, cache *instance, c call) value { return m.cacheEntries(cache).has(m, c.args[0]) }},
		{"count", 0, 0, reads, func(m *machine, cache *instance, _ call) value { return m.cacheEntries(cache).size }},
	})
}
