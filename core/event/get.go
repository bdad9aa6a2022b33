package event

import "strconv"

// Message returns the "message" field.
func (e *Event) Message() Value {
	if e.isLine() && !e.changed {
		return TextBytes(e.body)
	}
	return e.field(messageKey)
}

// Get returns a field, or a Missing value. The zero path gives the event without "@metadata".
func (e *Event) Get(path Path) Value {
	t := &e.group.tree
	switch {
	case path.is(messageKey):
		return e.Message()
	case path.is(timestampKey) && !e.stamped():
		return e.group.receivedAsText(e.context)
	case path.IsZero():
		return e.whole()
	case path.under(metadataKey):
		if e.meta == 0 && !t.fits(e.metadataSize()) {
			return descend(e.packedMetadata(), path.keys[1:])
		}
	case e.root == 0 && e.isLine() && (path.keys[0] != tagsKey || e.faults() == 0):
		return Value{} // a line has no other field
	case e.root == 0 && e.peeks():
		return t.unescapePeeked(descend(e.peek(path.keys[0]), path.keys[1:]))
	}
	id, keys := e.base(path)
	for i, key := range keys {
		if t.nodes[id].state < opened && (!t.fits(t.enterSize(id)) || !t.enter(id)) {
			return descend(t.value(id), keys[i:])
		}
		id = e.find(id, key)
		if id == 0 {
			return Value{}
		}
	}
	return t.value(id)
}

// field returns a top-level field.
func (e *Event) field(key string) Value {
	t := &e.group.tree
	if e.root == 0 && e.peeks() {
		return t.unescapePeeked(e.peek(key))
	}
	return t.value(e.find(e.fields(), key))
}

// whole returns the event without "@metadata".
func (e *Event) whole() Value {
	t := &e.group.tree
	if t.allowance == nil && e.root == 0 && e.peeks() {
		if v, valid := e.peekWhole(); valid {
			return v
		}
	}
	if !e.refused && t.fits(e.loadSize()+stampSize) {
		e.stamp()
		return t.value(e.fields())
	}
	return New().Insert(e).whole()
}

// descend follows keys through a value that has no nodes: an array and all that is in it.
func descend(v Value, keys []string) Value {
	for _, key := range keys {
		var found Value
		switch v.kind {
		case Object:
			want := string(appendUnescaped(nil, bytesOf(key)))
			for name, member := range v.Members() {
				if string(name) == want {
					found = member
				}
			}
		case Array:
			found = element(v, key)
		}
		v = found
	}
	return v
}

func element(array Value, key string) Value {
	n, err := strconv.Atoi(key)
	if err != nil {
		return Value{}
	}
	if n < 0 {
		for range array.Elements() {
			n++
		}
	}
	for v := range array.Elements() {
		if n == 0 {
			return v
		}
		n--
	}
	return Value{}
}
