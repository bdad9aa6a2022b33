package event

import (
	"bytes"
	"encoding/binary"
	"time"
)

// Group is the scratch memory of events that are worked on together. Its zero value is ready, and
// once it has grown, reading and changing events allocates nothing.
type Group struct {
	tree   tree
	events []*Event // the first `made` are in use
	made   int

	failures   failures
	overflowed bool
	discard    *Event // what Insert returns when it is refused
	context    []byte // the last that was packed for an event whose metadata has changed
	// largest is the most bytes that any of the first `measured` events had when it was read.
	largest, measured int

	stampOf uint64 // the time that stamp spells, if it is not empty
	stamp   []byte

	lifted liftedMetadata
}

// Reset ends the life of the group's events.
func (g *Group) Reset() {
	const keptEvents = 2048
	if len(g.events) > keptEvents {
		g.events = nil
	}
	if cap(g.context) > large {
		g.context = nil
	}
	g.made = 0
	g.measured = 0
	g.largest = 0
	g.overflowed = false
	g.failures = failures{}
	g.tree.reset()
}

// Len returns the number of events that the group has made since it was reset.
func (g *Group) Len() int { return g.made }

// Footprint returns about how many bytes of memory the group holds, or if it is bound, how many its
// events take.
func (g *Group) Footprint() int {
	if g.tree.allowance != nil {
		return g.tree.used()
	}
	return cap(g.tree.bytes) + cap(g.tree.nodes)*nodeSize + len(g.events)*eventSize
}

// MaxPackedSize returns an upper bound on the [Event.PackedSize] of any one of the group's events. It is
// loose, but much cheaper than measuring events that have been changed.
func (g *Group) MaxPackedSize() int {
	for ; g.measured < g.made; g.measured++ {
		e := g.events[g.measured]
		g.largest = max(g.largest, len(e.body)+len(e.context))
	}
	return packedOverhead + dueTagSize + mostEscaped*g.largest + len(g.tree.bytes) + len(g.tree.nodes)*len(`,"":{}`)
}

// Survivors appends what events have become: those not dropped, each followed by the ones inserted
// after it since the group's [Group.Len] was since. Call it between filters. It does an
// [Event.Sweep].
func (g *Group) Survivors(dst, events []*Event, since int) []*Event {
	for _, e := range events {
		for first := e; e != nil && (e == first || e.serial >= since); e = e.next {
			e.inserted = nil
			e.refused = false
			e.gone = e.dropped
			if !e.dropped {
				dst = append(dst, e)
			}
		}
	}
	g.sweepIfGrown()
	return dst
}

func (g *Group) newEvent() *Event {
	if g.made == len(g.events) {
		g.events = append(g.events, new(Event))
	}
	e := g.events[g.made]
	*e = Event{group: g, serial: g.made}
	g.made++
	g.tree.other += eventSize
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

// receivedAsText returns a context's time as "@timestamp" spells it.
func (g *Group) receivedAsText(context []byte) Value {
	t := &g.tree
	text := g.formatTime(context)
	switch {
	case bytes.HasSuffix(t.bytes, text): // as it has after the same read of the previous event
	case t.fits(len(text)):
		t.store(text)
	default:
		return Text(string(text))
	}
	return TextBytes(t.since(t.size() - int32(len(text))))
}

// Drop takes the event out of the stream once the filter returns. Events inserted after it stay.
func (e *Event) Drop() { e.dropped = !e.refused }

// Clone adds a copy of the event to the stream, as [Event.Insert] does.
func (e *Event) Clone() *Event { return e.Insert(e) }

// Insert adds a copy of source to the stream, after e and after those that this filter has inserted
// there already. It returns the copy, which later filters see too. If there is no room for it (see
// [Event.Reserve]), it returns an empty event that goes nowhere.
func (e *Event) Insert(source *Event) *Event {
	g := e.group
	var c *Event
	if source.group == g {
		c = e.cloneOf(source)
	} else {
		c = e.importOf(source)
	}
	if c == nil {
		return g.discarded(e.context)
	}
	c.offset = source.offset
	c.tagDue = source.tagDue
	after := e
	if e.inserted != nil {
		after = e.inserted
	}
	c.next = after.next
	after.next = c
	e.inserted = c
	return c
}

// cloneOf copies an event of e's own group, or returns nil if there is no room.
func (e *Event) cloneOf(source *Event) *Event {
	t := &e.group.tree
	// No event has more nodes than its tree.
	if e.refused || !t.hasAtHand(eventSize+len(t.nodes)*nodeSize) && !e.Reserve(source.CloneSize()) {
		return nil
	}
	c := e.group.newEvent()
	c.header, c.body, c.context = source.header, source.body, source.context
	c.changed, c.metaChanged = source.changed, source.metaChanged
	if source.root != 0 {
		c.setRoot(t.clone(source.root), source.keys)
	}
	if source.metaChanged {
		c.meta = t.clone(source.meta)
	}
	return c
}

// importOf copies an event of another group, or returns nil if there is no room.
func (e *Event) importOf(source *Event) *Event {
	t := &e.group.tree
	body, context := source.object(), source.packedContext()
	if !e.Reserve(eventSize + len(body) + len(context)) {
		return nil
	}
	c := e.group.newEvent()
	c.header = source.packedHeader()
	start, _ := t.store(body)
	c.body = t.since(start)
	start, _ = t.store(context)
	c.context = t.since(start)
	return c
}

func (g *Group) discarded(context []byte) *Event {
	if g.discard == nil {
		g.discard = new(Event)
	}
	*g.discard = Event{group: g, header: recordObject, body: bytesOf("{}"), context: context[:timeSize], refused: true}
	return g.discard
}
