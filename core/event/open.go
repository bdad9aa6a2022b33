package event

import (
	"bytes"
	"math"
	"slices"
)

// parse stores a JSON object and returns its opened node, or 0 if it is not valid. tidy is false
// if the object's text has whitespace.
func (t *tree) parse(text []byte) (id int32, tidy bool) { return t.parseWith(text, nil) }

// parseSent is parse for JSON from outside. Of a repeated key, at any depth, it keeps the last
// member, and tidy is then false too.
func (t *tree) parseSent(text []byte) (id int32, tidy bool) {
	id, tidy = t.parseWith(text, &t.repeats)
	t.repeats.reset()
	return id, tidy
}

func (t *tree) parseWith(text []byte, repeats *repeatFinder) (id int32, tidy bool) {
	if t.allowance != nil && !t.hasAtHand(t.parseSize(text)) {
		t.takeTurn()
	}
	start, end := t.store(text)
	id = t.add(node{start: start, end: end, state: detached})
	valid, tidy := t.open(id, true, repeats)
	if !valid {
		t.bytes, t.nodes = t.bytes[:start], t.nodes[:id]
		return 0, false
	}
	return id, tidy
}

// membersBlock is how many bytes the vector code of [tree.openPlainMembers] scans at a time: one for each
// bit of a word.
const membersBlock = 64

// membersSlack is how far that code may read past an object's text, and so the spare capacity that it needs.
// It scans the two blocks that follow a key's opening quote. In text that is cut short after a comma, that
// quote can be the first byte past the end.
const membersSlack = len(`"`) + 2*membersBlock

// open validates the object that a node holds as JSON and turns its members into nodes, which are
// the tree's last. Members lose their inner whitespace only if no other node shares the bytes,
// which repeats, unless it is nil, needs too.
//
// Nearly all the time that JSON takes is spent here, so keys and strings without escapes are read in
// the loop itself, and nodes are filled in place.
func (t *tree) open(id int32, unshared bool, repeats *repeatFinder) (valid, tidy bool) {
	data := t.bytes[:t.nodes[id].end]
	s := scanner{data: data, repeats: repeats}
	first := int32(len(t.nodes))
	var sketch keySketch
	i := s.space(int(t.nodes[id].start) + 1)
	seemsPlain := true // until the short cut has once been of no use
	for more := at(data, i) != '}'; more; {
		if at(data, i) != '"' {
			return false, false
		}
		if seemsPlain {
			key := i
			i = t.openPlainMembers(data, key, &sketch)
			if at(data, i) != '"' {
				break
			}
			seemsPlain = i > key
		}
		if len(t.nodes) == cap(t.nodes) && len(t.nodes)-int(first) >= wide {
			// Growing step by step would leave garbage of five times the nodes' size.
			t.nodes = slices.Grow(t.nodes, min(bytes.Count(data[i:], []byte(":")), (len(data)-i)/len(`"":0,`)))
		}
		t.nodes = append(t.nodes, node{})
		n := &t.nodes[len(t.nodes)-1]
		keyEnd := nextSpecial(data, i+1)
		n.key, n.keyEnd, n.next, n.state = int32(i+1), int32(keyEnd), int32(len(t.nodes)), verbatim
		if at(data, keyEnd) != '"' || at(data, keyEnd+1) != ':' {
			i = t.openOddKey(&s, n)
			sketch.clashes = 1              // it may be another spelling of any key
			sketch.bits[0] = math.MaxUint64 // so the filter rules out no key
		} else {
			sketch.add(data, i+1, keyEnd)
			i = keyEnd + 2
			if at(data, i) <= ' ' {
				i = s.space(i)
				n.state = detached
			}
		}
		end := -1
		if at(data, i) == '"' {
			end = nextSpecial(data, i+1)
		}
		n.start = int32(i)
		switch {
		case at(data, end) == '"':
			i = end + 1
			n.end = int32(i)
		case at(data, i)-'0' <= 9:
			i = s.number(i)
			n.end = int32(i)
		default:
			i = t.openValue(&s, n, unshared)
		}
		if at(data, i) == ',' && at(data, i+1) == '"' {
			i++
			continue
		}
		i = s.space(i)
		more = at(data, i) == ','
		if more {
			i = s.space(i + 1)
		}
	}
	if at(data, i) != '}' || i+1 != len(data) {
		return false, false
	}
	n := &t.nodes[id]
	n.start, n.end, n.state = 0, 0, opened
	if last := int32(len(t.nodes) - 1); last >= first {
		n.start, n.end = first, last
		t.nodes[last].next = 0
	}
	t.mayHaveReserved = sketch.clashes != 0 || sketch.mayHave(timestampKey) || sketch.mayHave(metadataKey)
	t.openedKeys = sketch.filter()
	if repeats != nil && sketch.clashes != 0 && t.removeRepeats(first) {
		return true, false
	}
	return true, !s.spaced
}

// openOddKey reads a key that has escapes, or whitespace after it, and returns where its value
// starts, or -1.
func (t *tree) openOddKey(s *scanner, n *node) int {
	s.escaped = false
	end := s.string(int(n.key) - 1)
	colon := s.space(end)
	if s.at(colon) != ':' {
		return -1
	}
	n.keyEnd, n.state = int32(end-1), detached
	if s.escaped {
		// Keys are compared as bytes, so each must have a single spelling.
		n.key, n.keyEnd = t.store(appendEscaped(nil, appendUnescaped(nil, t.keyOf(n))))
	}
	return s.space(colon + 1)
}

// openValue reads the value that a node starts at, and returns the index after it, or -1.
func (t *tree) openValue(s *scanner, n *node, unshared bool) int {
	spaced := s.spaced
	s.spaced = false
	end := s.value(int(n.start), 1)
	n.end = int32(end)
	if end >= 0 && s.repeats != nil && len(s.repeats.replaced) > 0 {
		n.end = n.start + int32(len(s.repeats.appendKept(t.bytes[n.start:n.start], t.bytes[:end], n.start)))
		s.spaced = true // so the object no longer counts as tidy
	}
	if end >= 0 && s.spaced && unshared {
		n.end = n.start + int32(len(appendCompact(t.bytes[n.start:n.start], t.bytes[n.start:n.end])))
	}
	s.spaced = s.spaced || spaced
	return end
}
