package event

// Tag adds a tag to the "tags" list unless it is there. Any other value there becomes its first.
func (e *Event) Tag(tag string) {
	tags := e.field(tagsKey)
	for existing := range tags.Elements() {
		if existing.kind == String && string(existing.Bytes()) == tag {
			return
		}
	}
	t := &e.group.tree
	// The list is stored twice: as it is built, and as the field.
	if t.allowance != nil && !t.fitsMargin(e.loadSize()+2*(tags.JSONSize()+mostEscaped*len(tag)+memberSize)) {
		e.refuse()
		e.tagDue = true
		return
	}
	e.fields()
	start := t.size()
	switch {
	case tags.kind == Array && len(trimSpace(tags.bytes()[1:])) > 1:
		t.bytes = append(append(t.bytes, tags.text[:len(tags.text)-1]...), ',')
	case tags.kind == Array, tags.kind <= Null, tags.kind == String && tags.text == tag:
		t.bytes = append(t.bytes, '[')
	default:
		t.bytes = append(tags.AppendJSON(append(t.bytes, '[')), ',')
	}
	t.bytes = append(appendQuoted(t.bytes, bytesOf(tag)), ']')
	e.put(Path{}, tagsKey, jsonValue(t.since(start)))
}

// dueTagSize is the most that [Event.withDueTag] adds to an event.
const dueTagSize = len(`{"message":"","tags":["_truncated","_jsonparsefailure","_charsetfailure","` + ScratchTag + `"]}`)

// withDueTag returns a copy of the event, outside its group, that has the tag.
func (e *Event) withDueTag() *Event {
	c := New().Insert(e)
	c.tagDue = false
	c.Tag(ScratchTag)
	return c
}
