package chain

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/guard"
)

// dispatcher knows which steps of a run an event may enter, by the text of the field that guards them all.
// It is asked again after each step that the event is given to, so it need not know what the filters write.
type dispatcher struct {
	field  event.Path
	inList bool
	byText map[string][]int // the steps' indexes, ascending
	count  int
}

// newDispatcher is for steps whose conditions all have a guard on the same field as by.
func newDispatcher(steps []step, by guard.Guard) *dispatcher {
	d := &dispatcher{field: by.Field, inList: by.InList, byText: map[string][]int{}, count: len(steps)}
	for i, s := range steps {
		own, _ := s.guard(by)
		for _, text := range own.Texts {
			d.byText[text] = append(d.byText[text], i)
		}
	}
	return d
}

// next returns the first step, from the given one on, whose guard the event passes, or else d.count.
func (d *dispatcher) next(e *event.Event, from int) int {
	v := e.Get(d.field)
	switch {
	case !v.Exists():
		return d.count
	case !d.inList:
		return d.nextFor(v, from)
	case v.Kind() != event.Array:
		return from
	}
	next := d.count
	for element := range v.Elements() {
		next = min(next, d.nextFor(element, from))
	}
	return next
}

func (d *dispatcher) nextFor(v event.Value, from int) int {
	steps := d.byText[string(v.Bytes())]
	if i, _ := slices.BinarySearch(steps, from); i < len(steps) {
		return steps[i]
	}
	return d.count
}

// waiting is an event, and the next step that it may enter.
type waiting struct {
	event *event.Event
	step  int
}

// enqueue appends the events that may enter a step from the given one on.
func (d *dispatcher) enqueue(queue []waiting, events []*event.Event, from int) []waiting {
	for _, e := range events {
		if next := d.next(e, from); next < d.count {
			queue = append(queue, waiting{e, next})
		}
	}
	return queue
}

// dispatch takes the steps of a run in their order, and gives each only the events that may enter it, in theirs.
func (r *run) dispatch(s *step, events []*event.Event) Outcome {
	g, d := r.group, s.dispatcher
	var rooms [2][64]waiting
	queue, spare := d.enqueue(rooms[0][:0], events, 0), rooms[1][:0]
	for len(queue) > 0 {
		current := d.count
		for _, w := range queue {
			current = min(current, w.step)
		}
		chosen, made := g.newList(), g.Len()
		for _, w := range queue {
			if w.step == current {
				chosen = append(chosen, w.event)
			}
		}
		outcome := r.steps(s.then[current:current+1], &chosen)
		if outcome != Filtered {
			g.recycle(chosen)
			return outcome
		}
		for _, w := range queue {
			if w.step != current {
				spare = append(spare, w)
				continue
			}
			chosen = g.Survivors(chosen[:0], []*event.Event{w.event}, made)
			spare = d.enqueue(spare, chosen, current+1)
		}
		g.recycle(chosen)
		queue, spare = spare, queue[:0]
	}
	return Filtered
}
