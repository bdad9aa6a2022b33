package event

// keyFilter is a Bloom filter of keys in one word. It rules out most searches for another.
type keyFilter uint64

// filterOf returns the filter of one key.
func filterOf(key string) keyFilter {
	if key == "" {
		return 1 << (sketchHash(0, '"', '"') % 64)
	}
	return 1 << (sketchHash(len(key), key[0], key[len(key)-1]) % 64)
}

func (f keyFilter) mayHave(key string) bool { return f&filterOf(key) != 0 }

// setRoot gives the event the members of an opened object as its fields.
func (e *Event) setRoot(object int32, keys keyFilter) {
	e.root = object
	e.keys = keys
	e.found = 0
}

// find is [tree.find] for one of the event's objects.
func (e *Event) find(parent int32, key string) int32 {
	t := &e.group.tree
	if parent != e.root {
		return t.find(parent, key)
	}
	if !e.keys.mayHave(key) {
		return 0
	}
	if !t.isMember(&t.nodes[e.found], key) {
		e.found = t.find(parent, key)
	}
	return e.found
}

// addMember is [tree.addMember] for one of the event's objects.
func (e *Event) addMember(parent int32, key string) int32 {
	id := e.group.tree.addMember(parent, key)
	e.noteMember(parent, key, id)
	return id
}

// noteMember keeps the searches among the root's members right, after one of the event's objects has gained one.
func (e *Event) noteMember(parent int32, key string, id int32) {
	if parent == e.root {
		e.keys |= filterOf(key)
		e.found = id
	}
}
