package chain

import (
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// Group is events that are filtered together, and the scratch memory that they live in.
type Group struct {
	event.Group
	// Events are what the filters have made of the group so far.
	Events []*event.Event
	// Retry says that the group is read again after [Split]. Each filter gets one event at a time.
	Retry bool
	// Timed asks for every call to be timed, also those for a few events.
	Timed bool
	// Waited is the time that went to blocking filters and to backoffs.
	Waited time.Duration

	read           int  // events, before any filter
	pastParallel   bool // RunParallel has finished with it
	seenBySerial   bool
	seenByBlocking bool
	stop           stop
	spare          [][]*event.Event

	began   time.Time // when its latest run did
	tallies []tally
	samples []pendingSample

	conditionTallies []conditionTally
}

// stop is where a group was interrupted: at chain.filters[filter], which has finished with the events
// ahead of next. next is nil if that is none.
type stop struct {
	chain  *Chain
	filter int
	next   *event.Event
}

var idleGroups = sync.Pool{New: func() any { return new(Group) }}

// NewGroup returns an empty group. Give it back with [Group.Free].
func NewGroup() *Group { return idleGroups.Get().(*Group) }

// Free ends the life of the group and its events. It does nothing on a nil group.
func (g *Group) Free() {
	if g != nil {
		g.Reset()
		idleGroups.Put(g)
	}
}

// Reset empties the group.
func (g *Group) Reset() {
	g.Group.Reset()
	g.recycle(g.Events)
	g.Events = g.newList()
	g.Retry = false
	g.Timed = false
	g.Waited = 0
	g.read = 0
	g.pastParallel = false
	g.seenBySerial = false
	g.seenByBlocking = false
	g.stop = stop{}
	g.forgetTallies()
}

// Repeatable reports whether only stateless filters in this process have seen the group, so that
// nothing shows if it is thrown away and read again.
func (g *Group) Repeatable() bool { return !g.seenBySerial && !g.seenByBlocking }

// Remainder is events that have yet to pass the rest of a chain.
type Remainder struct {
	Events []*event.Event
	From   Position
}

// Remainders returns the events of an [Interrupted] group, in order.
func (g *Group) Remainders() []Remainder {
	through := g.stop.chain.after(g.stop.filter+1, false)
	before := g.stop.chain.after(g.stop.filter, false)
	done := slices.Index(g.Events, g.stop.next)
	if done <= 0 {
		return []Remainder{{g.Events, before}}
	}
	return []Remainder{{g.Events[:done], through}, {g.Events[done:], before}}
}

func (g *Group) newList() []*event.Event {
	if len(g.spare) == 0 {
		return nil
	}
	list := g.spare[len(g.spare)-1]
	g.spare = g.spare[:len(g.spare)-1]
	return list[:0]
}

func (g *Group) recycle(list []*event.Event) {
	const longestKept = 4096 // a filter that splits events can make far longer ones
	if cap(list) > 0 && cap(list) <= longestKept {
		g.spare = append(g.spare, list)
	}
}
