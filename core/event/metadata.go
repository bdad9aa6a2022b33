package event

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
