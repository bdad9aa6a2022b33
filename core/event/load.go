package event

// base returns the opened object that a path starts from, and the keys that lead on from it.
func (e *Event) base(path Path) (int32, []string) {
	if path.under(metadataKey) {
		return e.metadata(), path.keys[1:]
	}
	return e.fields(), path.keys
}

// baseSize returns at least the memory that [Event.base] takes.
func (e *Event) baseSize(path Path) int {
	if path.under(metadataKey) {
		return e.metadataSize()
	}
	return e.loadSize()
}

// fields returns the node of the event's root object, which it loads at the first call.
func (e *Event) fields() int32 {
	if e.root == 0 {
		e.load()
	}
	return e.root
}

// loadSize returns at least the memory that [Event.fields] takes.
func (e *Event) loadSize() int {
	switch {
	case e.root != 0:
		return 0
	case e.isLine():
		return len(e.body) + 4*memberSize
	}
	return e.group.tree.parseSize(e.body)
}

// load makes nodes of the top-level fields. A line has "message", and "tags" if it has faults.
func (e *Event) load() {
	t := &e.group.tree
	if !e.isLine() {
		if root, _ := t.parse(e.body); root != 0 {
			e.setRoot(root, t.openedKeys)
			return
		}
		// Filters can nest a field deeper than we parse. Such an event is still shown whole.
		e.header = recordLine | byte(BadJSON)
	}
	e.setRoot(t.add(node{state: opened}), 0)
	id := e.addMember(e.root, messageKey)
	n := &t.nodes[id]
	n.start, n.end = t.store(e.body)
	n.state = plainText
	if faults := e.faults(); faults != 0 {
		t.assign(e.addMember(e.root, tagsKey), jsonValue(faults.appendTags(nil)))
	}
}

// faults returns those of a line.
func (e *Event) faults() Fault {
	faults := Fault(e.header) & anyFault
	e.isUTF8 = e.isUTF8 || validUTF8(e.body)
	if !e.isUTF8 {
		faults |= BadCharset
	}
	return faults
}
