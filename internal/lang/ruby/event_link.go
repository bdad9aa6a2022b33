package ruby

import (
	"bytes"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// link is the place of a string, or of what holds one, in an event. Logstash's events hold the very strings
// that scripts get and set, so that `event.get("a") << "x"` changes the field. Ours hold JSON, so a change
// to a linked string is written back.
type link struct {
	// A link has either an event and a name, or a parent and a key within that.
	event  *eventObject
	name   *fieldName
	parent int32
	key    value

	set      bool // it comes from event.set
	text     *str
	previous int32 // another place of the same string
}

// addLink returns the link's index, plus one.
func (m *machine) addLink(l link) int32 {
	if !m.program.changesStrings {
		return unlinked
	}
	if len(m.links) == cap(m.links) {
		m.charge(2 * objectSize * len(m.links))
	}
	m.links = append(m.links, l)
	return int32(len(m.links))
}

func (m *machine) linkWithin(parent int32, key value, needed bool) int32 {
	if parent == 0 || !needed {
		return 0
	}
	return m.addLink(link{parent: parent, key: key})
}

// unlinked stands for the place of a string in a program that never changes one.
const unlinked = -1

func (m *machine) attach(s *str, at int32) {
	if !m.program.changesStrings {
		return
	}
	m.links[at-1].text = s
	m.links[at-1].previous = m.linkOf(s)
	s.link = at
}

// linkOf returns 0 if the string's link is one from an earlier run.
func (m *machine) linkOf(s *str) int32 {
	if s.link > 0 && int(s.link) <= len(m.links) && m.links[s.link-1].text == s {
		return s.link
	}
	return 0
}

// linkStrings links the strings of a value that has been set, and so is known not to hold itself.
func (m *machine) linkStrings(v value, at int32) {
	switch v := v.(type) {
	case *str:
		if !v.kept && !v.frozen {
			m.attach(v, at)
		}
	case *array:
		for i, item := range v.items {
			m.linkStrings(item, m.linkWithin(at, i, is[mutable](item)))
		}
	case *hash:
		for key, member := range v.pairs(m) {
			m.linkStrings(member, m.linkWithin(at, key, is[mutable](member)))
		}
	}
}

// writeBack updates the fields that hold a string which has changed.
func (m *machine) writeBack(s *str, old string) {
	for at := m.linkOf(s); at != 0; at = m.links[at-1].previous {
		root, ref := m.resolve(at)
		e := m.links[root-1].event
		if current := m.read(e, ref); current.Kind() == event.String && bytes.Equal(current.Bytes(), bytesOf(old)) && !m.replaced(root) {
			m.write(e, ref, m.eventValue(s))
		}
	}
}

func (m *machine) resolve(at int32) (root int32, _ field.Ref) {
	m.step(4)
	l := m.links[at-1]
	if l.parent == 0 {
		return at, l.name.ref
	}
	root, ref := m.resolve(l.parent)
	if i, ok := l.key.(int); ok {
		return root, ref.Child(strconv.Itoa(i))
	}
	return root, ref.Child(m.toS(l.key))
}

// replaced reports whether a field has been set again since it was linked.
func (m *machine) replaced(root int32) bool {
	l := m.links[root-1]
	m.step((len(m.links) - int(root)) / 32)
	for i := int(root); i < len(m.links); i++ {
		if later := &m.links[i]; later.set && later.event == l.event && later.name.text == l.name.text {
			return true
		}
	}
	return false
}
