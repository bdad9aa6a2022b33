package event

import (
	"encoding/binary"
	"time"
	"unsafe"
)

// Group is the scratch memory of events that are worked on together. Its zero value is ready, and
// once it has grown, reading and changing events allocates nothing.
type Group struct {
	tree   tree
	events []*Event // the first `made` are in use
	made   int

	stampOf uint64 // the time that stamp spells, if it is not empty
	stamp   []byte
}

// Reset ends the life of the group's events.
func (g *Group) Reset() {
	const keptEvents = 2048
	if len(g.events) > keptEvents {
		g.events = nil
	}
	g.made = 0
	g.tree.reset()
}

// Len returns the number of events that the group has made since it was reset.
func (g *Group) Len() int { return g.made }

// Footprint returns about how many bytes of heap the group holds.
func (g *Group) Footprint() int {
	return cap(g.tree.bytes) + cap(g.tree.nodes)*int(unsafe.Sizeof(node{})) + len(g.events)*int(unsafe.Sizeof(Event{}))
}

// Survivors appends what events have become: those not dropped, each followed by the ones inserted
// after it since the group's [Group.Len] was since. Call it between filters.
func (g *Group) Survivors(dst, events []*Event, since int) []*Event {
	for _, e := range events {
		for first := e; e != nil && (e == first || e.serial >= since); e = e.next {
			e.inserted = nil
			if !e.dropped {
				dst = append(dst, e)
			}
		}
	}
	return dst
}

func (g *Group) newEvent() *Event {
	if g.made == len(g.events) {
		g.events = append(g.events, new(Event))
	}
	e := g.events[g.made]
	*e = Event{group: g, serial: g.made}
	g.made++
	return e
}

// formatTime spells a context's time. Neighbouring events nearly always share it.
func (g *Group) formatTime(context []byte) []byte {
	if nanos := binary.LittleEndian.Uint64(context); nanos != g.stampOf || g.stamp == nil {
		g.stampOf = nanos
		g.stamp = appendTimestamp(g.stamp[:0], time.Unix(0, int64(nanos)).Truncate(time.Millisecond))
	}
	return g.stamp
}

// Drop takes the event out of the stream once the filter returns. Events inserted after it stay.
func (e *Event) Drop() { e.dropped = true }

// Clone adds a copy of the event to the stream, as [Event.Insert] does.
func (e *Event) Clone() *Event { return e.Insert(e) }

// Insert adds a copy of source to the stream, after e and after those that this filter has inserted
// there already. It returns the copy, which later filters see too.
func (e *Event) Insert(source *Event) *Event {
	g := e.group
	c := g.newEvent()
	c.offset = source.offset
	if source.group == g {
		c.header, c.body, c.context = source.header, source.body, source.context
		c.changed, c.metaChanged = source.changed, source.metaChanged
		if source.root != 0 {
			c.root = g.tree.clone(source.root)
		}
		if source.metaChanged {
			c.meta = g.tree.clone(source.meta)
		}
	} else {
		c.header = source.packedHeader()
		start, _ := g.tree.store(source.object())
		c.body = g.tree.since(start)
		start, _ = g.tree.store(source.packedContext())
		c.context = g.tree.since(start)
	}
	after := e
	if e.inserted != nil {
		after = e.inserted
	}
	c.next, after.next, e.inserted = after.next, c, c
	return c
}
