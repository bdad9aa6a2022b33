package event

import (
	"math"
	"slices"
)

// tree holds the parsed parts of a group's events. Bytes are only ever appended, so values that
// were handed out stay valid, and nodes can share them. Node 0 stands for "none".
type tree struct {
	bytes []byte
	nodes []node
	scratch

	indexes map[int32]*index // by object
	// copies spare a second read of a node the work and the memory of the first. Copy 0 is "none".
	copies  []nodeCopy
	changes uint32 // counts changes to nodes, which put the copies of objects out of date
	peeked  []peeked

	repeats repeatFinder
	// mayHaveReserved is false if the object that was last opened has no "@timestamp" and no "@metadata".
	mayHaveReserved bool
	openedKeys      keyFilter // of that object
}

// nodeCopy bounds a string's text without its escapes, or an opened object's JSON.
type nodeCopy struct {
	start, end int32
	changes    uint32
}

// node is a member of an object. A removed member stays in its list. members_amd64.s writes the last
// three fields as one word.
type node struct {
	key, keyEnd int32 // the inside of the key's JSON string
	// For an opened object these are its first and last member; otherwise they bound its bytes.
	start, end int32
	next       int32
	state      state
	searches   uint8  // of a wide object, until it is indexed
	copy       uint16 // in tree.copies
}

type state uint8

const (
	removed   state = iota
	verbatim        // JSON, with `"key":` right before it
	detached        // JSON, away from its key
	plainText       // a string's text, not yet escaped
	opened          // an object whose members are nodes
	indexed         // opened, with its members in tree.indexes
)

func (t *tree) reset() {
	// One huge event must not leave every worker holding its scratch.
	const keptBytes, keptNodes, keptCopies = 512 << 10, 16 << 10, 4 << 10
	switch {
	case t.arena != nil:
		if t.grew || len(t.bytes) > keptBytes || len(t.nodes) > keptNodes {
			t.arena.shrink()
		}
		t.bytes, t.nodes = t.arena.empty()
	case cap(t.bytes) > keptBytes || cap(t.nodes) > keptNodes:
		t.bytes = nil
		t.nodes = nil
	default:
		t.bytes = t.bytes[:0]
		t.nodes = t.nodes[:0]
	}
	if cap(t.copies) > keptCopies {
		t.copies = nil
	}
	t.copies = t.copies[:0]
	t.indexes = nil
	t.peeked = nil
	if t.allowance != nil {
		t.endTurn()
		t.scratch = scratch{allowance: t.allowance, arena: t.arena, ceiling: OrdinaryScratch, sweepAt: sweepStep}
	}
}

func (t *tree) add(n node) int32 {
	if len(t.nodes) == 0 {
		t.nodes = append(t.nodes, node{})
	}
	// Copied whole, a node that was just written field by field would stall the processor.
	t.nodes = append(t.nodes, node{})
	added := &t.nodes[len(t.nodes)-1]
	added.key, added.keyEnd, added.start, added.end, added.next, added.state = n.key, n.keyEnd, n.start, n.end, n.next, n.state
	return int32(len(t.nodes) - 1)
}

// size is the position of the next byte to be stored.
func (t *tree) size() int32 {
	if len(t.bytes) > math.MaxInt32 {
		panic("event: a group of events has grown past 2 GiB")
	}
	return int32(len(t.bytes))
}

// store copies text in and returns its bounds.
func (t *tree) store(text []byte) (start, end int32) {
	start = t.size()
	t.bytes = append(t.bytes, text...)
	return start, t.size()
}

func (t *tree) since(start int32) []byte { return t.bytes[start:len(t.bytes):len(t.bytes)] }

func (t *tree) keyOf(n *node) []byte { return t.bytes[n.key:n.keyEnd] }

// isMember reports whether a node has a key and is not removed. The first bytes spare most comparisons a call.
func (t *tree) isMember(n *node, key string) bool {
	return int(n.keyEnd-n.key) == len(key) && n.state != removed && (key == "" || t.bytes[n.key] == key[0]) && string(t.keyOf(n)) == key
}

// enter reports whether a node is an object, and opens it if so.
func (t *tree) enter(id int32) bool {
	n := &t.nodes[id]
	if n.state >= opened {
		return true
	}
	if n.state == plainText || t.bytes[n.start] != '{' {
		return false
	}
	valid, _ := t.open(id, false, nil)
	return valid
}

// enterSize returns at least the memory that [tree.enter] takes.
func (t *tree) enterSize(id int32) int {
	n := &t.nodes[id]
	if n.state >= plainText || t.bytes[n.start] != '{' {
		return 0
	}
	return t.openSize(t.bytes[n.start:n.end])
}

// find returns the member of an opened object, or 0. Of repeated keys the last one counts, and the
// others are removed so that they cannot outlive a change to it.
func (t *tree) find(parent int32, key string) (found int32) {
	if n := &t.nodes[parent]; n.state == opened && n.searches >= searchesToIndex {
		t.buildIndex(parent)
	}
	if t.nodes[parent].state == indexed {
		found = *t.indexes[parent].slot(t, key)
		if t.nodes[found].state == removed {
			return 0
		}
		return found
	}
	members, nodes := 0, t.nodes
	for id := nodes[parent].start; id != 0; id = nodes[id].next {
		// Members are mostly neighbours. Stepping to those need not wait for each link to be loaded.
		for ; ; id++ {
			n := &nodes[id]
			if t.isMember(n, key) {
				nodes[found].state = removed
				found = id
			}
			members++
			if n.next != id+1 {
				break
			}
		}
	}
	if members >= wide {
		nodes[parent].searches++
	}
	return found
}

// link makes a node the last member of an opened object.
func (t *tree) link(parent, id int32) {
	t.changes++
	p := &t.nodes[parent]
	if p.start == 0 {
		p.start = id
	} else {
		t.nodes[p.end].next = id
	}
	p.end = id
	if p.state == indexed {
		t.enterInIndex(parent, id)
	}
}

// adopt makes the members of an opened object the last ones of another.
func (t *tree) adopt(parent, object int32) {
	first, last := t.nodes[object].start, t.nodes[object].end
	if first == 0 {
		return
	}
	t.nodes[parent].state = opened // any index is built again when it is needed
	t.link(parent, first)
	t.nodes[parent].end = last
}

// addMember adds an empty object under a key that the parent does not have.
func (t *tree) addMember(parent int32, key string) int32 {
	start := t.size() + 1
	t.bytes = append(append(append(t.bytes, '"'), key...), '"', ':')
	id := t.add(node{key: start, keyEnd: start + int32(len(key)), state: opened})
	t.link(parent, id)
	return id
}

// appendKey appends the start of a member that follows another.
func appendKey(dst []byte, key string) []byte {
	dst = append(dst, ',', '"')
	dst = append(dst, key...)
	return append(dst, '"', ':')
}

// linkWritten makes the bytes from start on, which are `,"key":value`, the last member of an opened object.
// Members that are written one after another are later copied as one piece.
func (t *tree) linkWritten(parent, start int32, keyLength int) int32 {
	// The node is filled in place, as one that is passed by value goes through memory twice.
	t.nodes = append(t.nodes, node{})
	id := int32(len(t.nodes) - 1)
	n := &t.nodes[id]
	n.key = start + int32(len(`,"`))
	n.keyEnd = n.key + int32(keyLength)
	n.start = n.keyEnd + int32(len(`":`))
	n.end = t.size()
	n.state = verbatim
	t.link(parent, id)
	return id
}

func (t *tree) assign(id int32, v Value) {
	n := &t.nodes[id]
	t.changes++
	n.copy = 0
	n.start, n.state = t.size(), detached
	if n.start == n.keyEnd+2 && t.bytes[n.start-1] == ':' && t.bytes[n.keyEnd] == '"' && t.bytes[n.key-1] == '"' {
		n.state = verbatim
	}
	t.bytes = v.AppendJSON(t.bytes)
	n.end = t.size()
}

// share gives a node the value of another, which is not opened, without a copy.
func (t *tree) share(id, source int32) {
	t.changes++
	n := &t.nodes[id]
	n.start, n.end = t.nodes[source].start, t.nodes[source].end
	n.state = detached
	n.copy = 0
}

func (t *tree) value(id int32) Value {
	n := &t.nodes[id]
	switch {
	case n.state == removed:
		return Value{}
	case n.state >= opened:
		return t.objectValue(id)
	}
	text := t.bytes[n.start:n.end:n.end]
	switch {
	case n.state == plainText:
		return TextBytes(text)
	case text[0] != '"':
		return jsonValue(text)
	}
	inside := text[1 : len(text)-1 : len(text)-1]
	switch {
	case n.copy != 0:
		return TextBytes(t.copyOf(n))
	case nextSpecial(inside, 0) == len(inside):
		return TextBytes(inside)
	case !t.fits(len(inside)):
		return jsonValue(text)
	}
	start := t.unescape(inside)
	t.noteCopy(n, start)
	return TextBytes(t.since(start))
}

// large is the size from which a tree's bytes are worth growing once, and not step by step.
const large = 256 << 10

// unescape stores the text of a string, and returns where it starts.
func (t *tree) unescape(inside []byte) (start int32) {
	start = t.size()
	t.bytes = appendUnescapedInRoom(slices.Grow(t.bytes, len(inside)), inside)
	return start
}

// objectValue returns an opened object as JSON.
func (t *tree) objectValue(id int32) Value {
	n := &t.nodes[id]
	if n.copy != 0 && t.copies[n.copy].changes == t.changes {
		return Value{kind: Object, text: stringOf(t.copyOf(n))}
	}
	start := t.size()
	if start > large || !t.hasAtHand(mostEscaped*int(start)) {
		size := t.jsonSize(id)
		if !t.fits(size) {
			return Value{kind: Object, text: stringOf(t.appendObject(make([]byte, 0, size), id))}
		}
		t.bytes = slices.Grow(t.bytes, size)
	}
	t.bytes = t.appendObject(t.bytes, id)
	t.noteCopy(n, start)
	return Value{kind: Object, text: stringOf(t.since(start))}
}

func (t *tree) copyOf(n *node) []byte {
	c := &t.copies[n.copy]
	return t.bytes[c.start:c.end:c.end]
}

// noteCopy records that the bytes from start on are a node's copy.
func (t *tree) noteCopy(n *node, start int32) {
	if len(t.copies) == 0 {
		t.copies = append(t.copies, nodeCopy{})
	}
	n.copy = 0
	if len(t.copies) <= math.MaxUint16 {
		n.copy = uint16(len(t.copies))
		t.copies = append(t.copies, nodeCopy{start, t.size(), t.changes})
	}
}

// jsonSize returns the length of a node's value as JSON.
func (t *tree) jsonSize(id int32) int {
	n := &t.nodes[id]
	switch {
	case n.state == plainText:
		return quotedSize(t.bytes[n.start:n.end])
	case n.state < opened:
		return int(n.end - n.start)
	}
	size := 0
	for member := n.start; member != 0; member = t.nodes[member].next {
		if m := &t.nodes[member]; m.state != removed {
			size += len(`,"":`) + int(m.keyEnd-m.key) + t.jsonSize(member)
		}
	}
	return max(size, len("{")) + len("}")
}

// appendObject appends an opened object as JSON.
func (t *tree) appendObject(dst []byte, id int32) []byte {
	separator := byte('{')
	for id = t.nodes[id].start; id != 0; {
		n, member := &t.nodes[id], id
		id = n.next
		if n.state == removed {
			continue
		}
		dst, separator = append(dst, separator), ','
		if n.state == verbatim {
			// Neighbours that nobody changed are copied as one piece.
			end, nodes := n.end, t.nodes
			for member++; id == member && nodes[member].state == verbatim && nodes[member].key == end+2 && t.bytes[end] == ','; member++ {
				end, id = nodes[member].end, nodes[member].next
			}
			dst = append(dst, t.bytes[n.key-1:end]...)
			continue
		}
		dst = append(append(append(dst, '"'), t.keyOf(n)...), '"', ':')
		switch n.state {
		case detached:
			dst = append(dst, t.bytes[n.start:n.end]...)
		case plainText:
			dst = appendQuoted(dst, t.bytes[n.start:n.end])
		default:
			dst = t.appendObject(dst, member)
		}
	}
	if separator == '{' {
		dst = append(dst, '{')
	}
	return append(dst, '}')
}

// clone copies a node and all below it, sharing their bytes.
func (t *tree) clone(id int32) int32 {
	n := t.nodes[id]
	n.next = 0
	if n.state < opened {
		leaf := t.add(n)
		t.nodes[leaf].copy = n.copy
		return leaf
	}
	copied := t.add(node{key: n.key, keyEnd: n.keyEnd, state: opened})
	for member := n.start; member != 0; member = t.nodes[member].next {
		if t.nodes[member].state != removed {
			t.link(copied, t.clone(member))
		}
	}
	return copied
}
