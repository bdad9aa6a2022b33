package event

import (
	"encoding/binary"
	"strconv"
	"time"
)

// Event is a JSON object with a "@timestamp" and "@metadata", seen through its packed bytes.
type Event struct {
	group   *Group
	body    []byte // of its record; out of date once changed is set
	context []byte // of its context record; the metadata is out of date once metaChanged is set
	offset  uint64
	header  byte
	isUTF8  bool // the body is known to be

	changed, metaChanged, dropped bool
	// refused freezes the event for the rest of a filter. tagDue stands for a ScratchTag that there was
	// no room for, and that the event gets when it is packed.
	refused, tagDue bool
	gone            bool  // it was dropped by an earlier filter, so nothing can bring it back
	undecodable     bool  // see Undecodable
	root, meta      int32 // nodes; 0 until needed

	// Most searches among the root's members are for a key that is absent, or for the last one again.
	keys  keyFilter // has every key of the root
	found int32     // the member that was last found or added, or 0

	serial   int    // its place among the events that the group has made
	next     *Event // the next event that was inserted after this one or its origin
	inserted *Event // the last event that the current filter inserted after this one
}

// New returns an event with no fields, received now.
func New() *Event {
	e := new(Group).newEvent()
	e.header, e.body, e.context = recordObject, []byte("{}"), appendContext(nil, time.Now(), nil)
	return e
}

// Offset returns the event's position in its pipeline's log. It has none ahead of the log.
func (e *Event) Offset() uint64 { return e.offset }

// Size returns the bytes that the event had when it was read. Its JSON is at most six times that,
// plus 128.
func (e *Event) Size() int { return len(e.body) }

// Received returns when the event came in.
func (e *Event) Received() time.Time {
	return time.Unix(0, int64(binary.LittleEndian.Uint64(e.context))).UTC()
}

// Time returns "@timestamp", or the time of receipt if that is missing or [ParseTime] cannot read it.
func (e *Event) Time() time.Time {
	if e.stamped() {
		if t, ok := ParseTime(e.field(timestampKey)); ok {
			return t
		}
	}
	return e.Received()
}

// Timestamp returns t as the text that "@timestamp" holds, appended to scratch: UTC, with
// milliseconds, or more digits if t has them.
func Timestamp(scratch []byte, t time.Time) Value { return TextBytes(appendTimestamp(scratch[:0], t)) }

func appendTimestamp(dst []byte, t time.Time) []byte {
	t = t.UTC()
	digits, fraction := 9, t.Nanosecond()
	for digits > 3 && fraction%1000 == 0 {
		digits -= 3
		fraction /= 1000
	}
	// This layout alone is written without being interpreted, in a third of the time.
	dst = t.AppendFormat(dst, time.RFC3339)
	dst[len(dst)-1] = '.'
	return append(appendPadded(dst, fraction, digits), 'Z')
}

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

// whole returns the event without "@metadata".
func (e *Event) whole() Value {
	if t := &e.group.tree; !e.refused && t.fits(e.loadSize()+stampSize) {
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
	member := e.find(id, key)
	if member == 0 {
		member = e.addMember(id, key)
	}
	e.group.tree.assign(member, v)
	e.touch(parent)
	if parent.IsZero() && key == timestampKey {
		e.header |= flagStamped
	}
}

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
	e.setRoot(e.group.tree.add(node{state: opened}), 0)
	e.changed = true
	e.header |= flagStamped
	for i, path := range paths {
		if !path.under(metadataKey) {
			e.Set(path, values[i])
		}
	}
}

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

func (e *Event) isLine() bool  { return e.header&recordKind == recordLine }
func (e *Event) stamped() bool { return e.header&flagStamped != 0 }

// stampSize is the memory that [Event.stamp] takes.
const stampSize = memberSize + len(timestampKey) + len(`"2006-01-02T15:04:05.000Z"`)

// stamp makes the time of receipt a field like any other.
func (e *Event) stamp() {
	if !e.stamped() {
		e.put(Path{}, timestampKey, TextBytes(e.group.formatTime(e.context)))
	}
}

func (e *Event) touch(path Path) {
	if path.under(metadataKey) {
		e.metaChanged = true
	} else {
		e.changed = true
	}
}

func (e *Event) field(key string) Value {
	t := &e.group.tree
	if e.root == 0 && e.peeks() {
		return t.unescapePeeked(e.peek(key))
	}
	return t.value(e.find(e.fields(), key))
}

// baseSize returns at least the memory that [Event.base] takes.
func (e *Event) baseSize(path Path) int {
	if path.under(metadataKey) {
		return e.metadataSize()
	}
	return e.loadSize()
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

// base returns the opened object that a path starts from, and the keys that lead on from it.
func (e *Event) base(path Path) (int32, []string) {
	if path.under(metadataKey) {
		return e.metadata(), path.keys[1:]
	}
	return e.fields(), path.keys
}

func (e *Event) fields() int32 {
	if e.root == 0 {
		e.load()
	}
	return e.root
}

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

func appendContext(dst []byte, received time.Time, metadata []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(dst, uint64(received.UnixNano())), metadata...)
}
