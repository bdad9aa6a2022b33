package event

import "bytes"

// MetadataJSON returns "@metadata" as a compact JSON object, or nothing if the event has none. It parses
// nothing, so it is a cheap way to tell that events came from the same sender. The result must not be
// changed, and is valid until the group is next used.
func (e *Event) MetadataJSON() []byte { return e.packedContext()[timeSize:] }

// SetMetadataJSON replaces "@metadata" with a copy of a compact JSON object, or with none. It trusts the
// text, as [Batch.SetContext] does. It reports false if there is no room: see [Event.Reserve].
func (e *Event) SetMetadataJSON(object []byte) bool {
	if !e.Reserve(timeSize + len(object)) {
		return false
	}
	t := &e.group.tree
	start, _ := t.store(e.context[:timeSize])
	t.store(object)
	e.context = t.since(start)
	e.meta = 0
	e.metaChanged = false
	return true
}

// liftedMetadata is the last work of [Event.liftMetadata]. A sender mostly gives all its events the same.
type liftedMetadata struct{ recorded, sent, merged []byte }

// liftMetadata moves a sender's "@metadata" out of the fields. What the input recorded wins, so a
// sender cannot forge its own address. Anything but an object is kept as "_@metadata".
func (e *Event) liftMetadata(id int32) {
	const mostKept = 1 << 10
	t, last := &e.group.tree, &e.group.lifted
	sent, recorded := t.value(id), e.MetadataJSON()
	t.nodes[id].state = removed
	e.changed = true
	if sent.kind != Object {
		e.set(Path{}, "_"+metadataKey, sent)
		return
	}
	if sent.text == string(last.sent) && bytes.Equal(recorded, last.recorded) {
		e.SetMetadataJSON(last.merged)
		return
	}
	own := t.value(e.metadata())
	e.set(Path{}, metadataKey, sent)
	parent := Path{keys: []string{metadataKey}}
	for key, value := range own.Members() {
		e.SetMember(parent, key, value)
	}
	if !e.refused && len(recorded)+len(sent.text) <= mostKept {
		last.recorded = append(last.recorded[:0], recorded...)
		last.sent = append(last.sent[:0], sent.text...)
		last.merged = append(last.merged[:0], e.MetadataJSON()...)
	}
}

// metadata returns the node of "@metadata", which it parses at the first call.
func (e *Event) metadata() int32 {
	t := &e.group.tree
	if e.meta == 0 && len(e.context) > timeSize {
		e.meta, _ = t.parse(e.context[timeSize:])
	}
	if e.meta == 0 {
		e.meta = t.add(node{state: opened})
	}
	return e.meta
}

// metadataSize returns at least the memory that [Event.metadata] takes.
func (e *Event) metadataSize() int {
	if e.meta != 0 {
		return 0
	}
	return e.group.tree.parseSize(e.context[timeSize:])
}

// packedMetadata returns "@metadata" as it was when the event was read.
func (e *Event) packedMetadata() Value {
	if len(e.context) == timeSize {
		return Value{kind: Object, text: "{}"}
	}
	return jsonValue(e.context[timeSize:])
}
