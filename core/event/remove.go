package event

// Remove deletes a field and reports whether it existed.
func (e *Event) Remove(path Path) bool {
	t := &e.group.tree
	switch {
	case path.IsZero():
		return false
	case e.refused || !t.fitsMargin(e.baseSize(path)+stampSize):
		return e.refuse()
	case path.is(metadataKey):
		e.meta, e.metaChanged = t.add(node{state: opened}), true
		return true
	case path.is(timestampKey):
		e.stamp()
	}
	id, keys := e.base(path)
	for _, key := range keys {
		if t.nodes[id].state < opened && !t.fitsMargin(t.enterSize(id)) {
			return e.refuse()
		}
		if !t.enter(id) {
			return false
		}
		id = e.find(id, key)
		if id == 0 {
			return false
		}
	}
	t.nodes[id].state = removed
	t.changes++
	e.touch(path)
	return true
}

// Keep removes every field but the given ones, which it puts in that order. "@metadata" stays.
func (e *Event) Keep(paths []Path) {
	if len(paths) == 1 && paths[0].is(timestampKey) && !e.stamped() {
		// An event without a "@timestamp" of its own is written with its time of receipt.
		if e.Reserve(nodeSize) {
			e.removeAll()
		}
		return
	}
	var few [16]Value
	values := few[:0]
	for _, path := range paths {
		values = append(values, e.Get(path))
	}
	if e.group.tree.allowance != nil {
		size := nodeSize
		for i, path := range paths {
			size += pathSize(path.keys) + values[i].JSONSize()
		}
		if !e.Reserve(size) {
			return
		}
	}
	e.removeAll()
	e.header |= flagStamped
	for i, path := range paths {
		if !path.under(metadataKey) {
			e.Set(path, values[i])
		}
	}
}

func (e *Event) removeAll() {
	e.setRoot(e.group.tree.add(node{state: opened}), 0)
	e.changed = true
}
