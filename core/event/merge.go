package event

// MergeJSON makes each member of the JSON object in text a field, in place of any with its key. It
// leaves out "@timestamp" and "@metadata", and returns them for the caller to judge. It reports
// false, and changes nothing, if text is not an object or there is no room for it.
func (e *Event) MergeJSON(text []byte) (timestamp, metadata Value, ok bool) {
	t := &e.group.tree
	text = trimSpace(text)
	if at(text, 0) != '{' || !e.Reserve(e.loadSize()+t.parseSize(text)) {
		return Value{}, Value{}, false
	}
	root := e.fields()
	object, _ := t.parseSent(text)
	if object == 0 {
		return Value{}, Value{}, false
	}
	e.changed = true
	keys := t.openedKeys
	if t.nodes[root].start == 0 && !t.mayHaveReserved {
		e.setRoot(object, keys)
		return Value{}, Value{}, true
	}
	// Members are linked only once all are looked up, so that each search is among the old fields.
	first, last := object+1, t.nodes[object].end
	for id := first; id <= last; id++ {
		if t.nodes[id].state == removed {
			continue
		}
		switch key := stringOf(t.keyOf(&t.nodes[id])); key {
		case timestampKey:
			timestamp, t.nodes[id].state = t.value(id), removed
		case metadataKey:
			metadata, t.nodes[id].state = t.value(id), removed
		default:
			if !e.keys.mayHave(key) {
				continue
			}
			if old := t.find(root, key); old != 0 {
				t.share(old, id)
				t.nodes[id].state = removed
			}
		}
	}
	t.adopt(root, object)
	e.keys |= keys
	return timestamp, metadata, true
}
