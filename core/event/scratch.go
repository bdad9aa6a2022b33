package event

import (
	"bytes"
	"math"
	"sync/atomic"
	"unsafe"
)

// OrdinaryScratch is the bytes of memory that a [Group] under an [Allowance] may use without waiting for
// the other groups.
const OrdinaryScratch = 1 << 20

// ScratchTag marks an event to which a change was refused, because its group had no room for it.
const ScratchTag = "_scratch_limit"

const (
	nodeSize = int(unsafe.Sizeof(node{}))
	// eventSize includes the event's place in the group's list, and in the lists that filters get.
	eventSize = int(unsafe.Sizeof(Event{})) + 4*int(unsafe.Sizeof(&Event{}))
	// mostEscaped is the most bytes of JSON that a byte of text can become.
	mostEscaped = len(`\u0000`)
	// leastMember is the fewest bytes that a member of an object takes.
	leastMember = len(`"":0,`)
)

// Allowance limits the scratch memory of the groups that are bound to it by [Group.Bound]. Each may use
// [OrdinaryScratch] at any time. To grow further, up to the limit, a group needs the allowance's turn,
// which one group has at a time. So what becomes of an event does not depend on how many groups there
// are, and neither does the memory that large events take. It is safe for concurrent use.
type Allowance struct {
	limit atomic.Int64
	turn  chan struct{} // full while a group has the turn
}

// NewAllowance returns an allowance of limit bytes, within the range of [Allowance.SetLimit].
func NewAllowance(limit int) *Allowance {
	a := &Allowance{turn: make(chan struct{}, 1)}
	a.SetLimit(limit)
	return a
}

// SetLimit changes the limit. It is kept between twice [OrdinaryScratch] and 256 MiB.
func (a *Allowance) SetLimit(limit int) {
	a.limit.Store(int64(min(max(limit, 2*OrdinaryScratch), arenaNodes)))
}

// Bound puts the group under an allowance, in place of any other, whose turn it gives up. The first call
// maps address space until the group is collected, so it is for groups that are used again and again.
//
// A change that needs more than [OrdinaryScratch] waits for the allowance's turn, which the group
// keeps until [Group.Reset] or [Group.Park]. A change that would pass the limit is refused: see
// [Event.Reserve]. Reading is never refused.
func (g *Group) Bound(a *Allowance) {
	t := &g.tree
	t.endTurn()
	if t.allowance == nil {
		t.arena = newArena()
	}
	t.allowance = a
	if g.made == 0 {
		t.reset()
	}
}

// Park lets another group have the turn of the [Allowance], and keeps this one's events. Call it before a
// wait. The allowance then no longer covers the group, so account for [Group.Footprint] elsewhere until
// the work goes on.
func (g *Group) Park() { g.tree.endTurn() }

// Overflowed reports whether a change has been refused since the group was reset. Its events might
// fare better in several smaller groups.
func (g *Group) Overflowed() bool { return g.overflowed }

// Room returns how many more bytes of scratch memory the event's group may take, or [math.MaxInt] if it
// has no [Allowance]. Unlike [Event.Reserve], it never waits and never tags the event.
func (e *Event) Room() int {
	t := &e.group.tree
	if t.allowance == nil {
		return math.MaxInt
	}
	return max(t.limit()-t.used(), 0)
}

// Reserve reports whether the event's group has room for n more bytes. A filter calls it before a
// change of several steps, so as not to leave half of one, and before it builds something large in
// memory of its own.
//
// If there is no room, here or in any method that changes the event, the event is tagged
// [ScratchTag], and what this filter has inserted after it is discarded. Until the filter returns,
// the event can be read and tagged, but not changed or dropped.
func (e *Event) Reserve(n int) bool {
	return !e.refused && e.group.tree.fits(n) || e.refuse()
}

// refuse returns false.
func (e *Event) refuse() bool {
	if e.refused {
		return false
	}
	e.refused = true
	e.dropped = false
	e.group.overflowed = true
	for c := e; e.inserted != nil && c != e.inserted; {
		c = c.next
		c.dropped = true
	}
	e.Fail(noRoom, ScratchTag)
	return false
}

func noRoom() string {
	return "the event would outgrow the memory that filters may use: raise memory.limit, or add less to the event"
}

// CloneSize returns the bytes of scratch memory that each [Event.Clone] takes, so that a filter can
// [Event.Reserve] room for many clones before it makes the first. It parses the event if there is room.
// Clones then share its text, which is not counted.
func (e *Event) CloneSize() int {
	t := &e.group.tree
	if e.root == 0 && e.peeks() {
		return eventSize + e.loadSize()
	}
	nodes := t.count(e.fields())
	if e.metaChanged {
		nodes += t.count(e.meta)
	}
	return eventSize + nodes*nodeSize
}

// reserveValue is [Event.Reserve] for a value and extra bytes. It measures text only if it matters.
func (e *Event) reserveValue(v Value, extra int) bool {
	if !e.refused && e.group.tree.hasAtHand(mostEscaped*len(v.text)+extra) {
		return true
	}
	return e.Reserve(v.JSONSize() + extra)
}

// scratch is a tree's account of its memory.
type scratch struct {
	allowance *Allowance // nil for no bound
	arena     *arena     // nil if the tree is on the heap
	// other is what is held beside the tree's bytes and nodes, and released is the part of its bytes
	// that has been given back.
	other, released int
	ceiling         int // how far the tree may grow without asking the allowance
	sweepAt         int
	hasTurn, grew   bool
}

func (t *tree) used() int { return len(t.bytes) - t.released + len(t.nodes)*nodeSize + t.other }

// limit is that of ordinary changes. The rest of the allowance is a margin for tags and removals.
func (t *tree) limit() int { return int(t.allowance.limit.Load()) / 8 * 7 }

// hasAtHand reports whether n more bytes fit without a wait.
func (t *tree) hasAtHand(n int) bool { return t.allowance == nil || t.used()+n <= t.ceiling }

// fits reports whether n more bytes fit, and waits for the turn if they need it.
func (t *tree) fits(n int) bool { return t.hasAtHand(n) || t.growTo(n, t.limit()) }

// fitsMargin is [tree.fits] for what should work even after a refusal.
func (t *tree) fitsMargin(n int) bool {
	return t.hasAtHand(n) || t.growTo(n, int(t.allowance.limit.Load()))
}

func (t *tree) growTo(n, limit int) bool {
	if n > limit-t.used() || n > arenaBytes-len(t.bytes) {
		return false
	}
	t.takeTurn()
	return true
}

func (t *tree) takeTurn() {
	if !t.hasTurn {
		t.allowance.turn <- struct{}{}
		t.hasTurn = true
		t.grew = true
	}
	t.ceiling = t.limit()
}

func (t *tree) endTurn() {
	if t.hasTurn {
		<-t.allowance.turn
		t.hasTurn = false
	}
	t.ceiling = OrdinaryScratch
}

// parseSize returns at least the memory that it takes to store an object and open it.
func (t *tree) parseSize(object []byte) int { return len(object) + t.openSize(object) }

// openSize returns at least the memory of an object's nodes. It looks at the text only if that matters.
func (t *tree) openSize(object []byte) int {
	most := (len(object)/leastMember + 2) * nodeSize
	if t.hasAtHand(len(object) + most) {
		return most
	}
	return min(most, (bytes.Count(object, []byte(`:`))+2)*nodeSize)
}

// count returns the number of nodes that a clone of one takes.
func (t *tree) count(id int32) int {
	n := 1
	if t.nodes[id].state >= opened {
		for member := t.nodes[id].start; member != 0; member = t.nodes[member].next {
			if t.nodes[member].state != removed {
				n += t.count(member)
			}
		}
	}
	return n
}
