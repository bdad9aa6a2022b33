package event

// Set gives a field a copy of v, and makes the objects that lead to it. It reports false, and
// changes nothing, if v is Missing, if something other than an object or null is in the way, or if
// there is no room: see [Event.Reserve].
func (e *Event) Set(path Path, v Value) bool {
	if path.IsZero() {
		return false
	}
	last := len(path.keys) - 1
	return e.set(Path{path.keys[:last]}, path.keys[last], v)
}

// SetMember is [Event.Set] for a key that is known only from the event, such as one in its text.
func (e *Event) SetMember(parent Path, key []byte, v Value) bool {
	if nextSpecial(key, 0) < len(key) {
		key = appendEscaped(nil, key)
	}
	return e.set(parent, stringOf(key), v)
}

// set is [Event.put] if there is room.
func (e *Event) set(parent Path, key string, v Value) bool {
	t := &e.group.tree
	if v.kind == Missing {
		return false
	}
	if t.allowance == nil {
		return e.put(parent, key, v)
	}
	extra := pathSize(parent.keys) + len(key) + memberSize
	if e.root != 0 && !e.refused && t.used()+mostEscaped*len(v.text)+extra <= t.ceiling {
		// The usual case, in which nothing has to be opened or measured.
		if id := e.openedObject(parent); id != 0 && key != metadataKey {
			e.putIn(id, parent, key, v)
			return true
		}
	}
	if parent.IsZero() && key == metadataKey {
		extra += t.openSize(v.bytes())
	} else if !e.reserveWayTo(parent) {
		return false
	}
	return e.reserveValue(v, extra) && e.put(parent, key, v)
}

// openedObject returns the node of a field that is an opened object, or 0. The event must have its root.
func (e *Event) openedObject(path Path) int32 {
	if path.under(metadataKey) || path.under(timestampKey) {
		return 0
	}
	id := e.root
	for _, key := range path.keys {
		id = e.find(id, key)
		if e.group.tree.nodes[id].state < opened {
			return 0
		}
	}
	return id
}

// memberSize is the most memory that a member takes beside its key and its text.
const memberSize = nodeSize + len(`,"":`) + len("-2.2250738585072014e-308")

// pathSize returns the most memory that it takes to make the objects of a path.
func pathSize(keys []string) int {
	size := 0
	for _, key := range keys {
		size += len(key) + memberSize
	}
	return size
}

// reserveWayTo is [Event.Reserve] for opening the objects that exist of a path, which it does.
func (e *Event) reserveWayTo(path Path) bool {
	t := &e.group.tree
	if path.IsZero() {
		return e.root != 0 || e.Reserve(e.loadSize())
	}
	if !e.Reserve(e.baseSize(path)) {
		return false
	}
	id, keys := e.base(path)
	for _, key := range keys {
		id = e.find(id, key)
		if id == 0 {
			break
		}
		if !e.Reserve(t.enterSize(id)) {
			return false
		}
		if !t.enter(id) {
			break
		}
	}
	return true
}

// put sets a member of parent, and makes the objects that lead to it. It does not check for room.
func (e *Event) put(parent Path, key string, v Value) bool {
	t := &e.group.tree
	switch {
	case parent.IsZero() && key == metadataKey:
		if v.kind == Object {
			e.meta, _ = t.parse(v.bytes())
			e.metaChanged = true
		}
		return v.kind == Object
	case parent.under(timestampKey):
		return false
	}
	id, keys := e.base(parent)
	for _, key := range keys {
		member := e.find(id, key)
		switch {
		case member == 0:
			member = e.addMember(id, key)
		case t.enter(member):
		case t.value(member).kind == Null:
			t.assign(member, Value{kind: Object, text: "{}"})
			t.enter(member)
		default:
			return false
		}
		id = member
	}
	e.putIn(id, parent, key, v)
	return true
}

// putIn sets a member of the opened object id, whose path is parent.
func (e *Event) putIn(id int32, parent Path, key string, v Value) {
	t := &e.group.tree
	if member := e.find(id, key); member != 0 {
		t.assign(member, v)
	} else {
		start := t.size()
		t.bytes = v.AppendJSON(appendKey(t.bytes, key))
		e.noteMember(id, key, t.linkWritten(id, start, len(key)))
	}
	e.touch(parent)
	if parent.IsZero() && key == timestampKey {
		e.header |= flagStamped
	}
}

// touch notes that the part of the event that holds path must be packed again.
func (e *Event) touch(path Path) {
	if path.under(metadataKey) {
		e.metaChanged = true
	} else {
		e.changed = true
	}
}
