package chain

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/guard"
)

// Real configs have long runs of conditions that differ in the text they want of one field. Such a run
// is put under a tree of gates, so that an event meets a few tests and not all of them:
//
//	if a {A}  if b {B}  if c {C}  if d {D}   →   if a|b { if a {A} if b {B} }  if c|d { if c {C} if d {D} }
//
// A gate is true if any of its conditions is. If none is, no filter behind it would have run and changed
// the event, so the gates need not know which fields the filters write.

// gateFanOut is how many gates or conditions an event meets at each level of a tree.
const gateFanOut = 4

// gate looks a field up, and tests only the conditions that want its text.
type gate struct {
	field  event.Path
	inList bool
	all    []config.Condition
	byText map[string][]config.Condition
}

// newGate returns the gate of steps whose conditions all have a guard on the same field as by.
func newGate(steps []step, by guard.Guard) *gate {
	g := &gate{field: by.Field, inList: by.InList, byText: map[string][]config.Condition{}}
	for _, s := range steps {
		g.all = append(g.all, s.condition)
		own, _ := s.guard(by)
		for _, text := range own.Texts {
			g.byText[text] = append(g.byText[text], s.condition)
		}
	}
	return g
}

func (g *gate) Match(e *event.Event) bool {
	v := e.Get(g.field)
	switch {
	case !v.Exists():
		return false
	case !g.inList:
		return matchAny(g.byText[string(v.Bytes())], e)
	case v.Kind() != event.Array:
		return matchAny(g.all, e)
	}
	for element := range v.Elements() {
		if matchAny(g.byText[string(element.Bytes())], e) {
			return true
		}
	}
	return false
}

func matchAny(conditions []config.Condition, e *event.Event) bool {
	for _, c := range conditions {
		if c.Match(e) {
			return true
		}
	}
	return false
}

func (g *gate) String() string {
	terms := make([]string, len(g.all))
	for i, c := range g.all {
		terms[i] = "(" + c.String() + ")"
	}
	return strings.Join(terms, " or ")
}

func (s step) guards() []guard.Guard {
	if guarded, ok := s.condition.(guard.Guarded); ok {
		return guarded.Guards()
	}
	return nil
}

// guard returns the step's guard on the same field as another.
func (s step) guard(like guard.Guard) (guard.Guard, bool) {
	guards := s.guards()
	if i := slices.IndexFunc(guards, like.SameField); i >= 0 {
		return guards[i], true
	}
	return guard.Guard{}, false
}

// guardedRun returns how many steps, from the first on, have a guard on one field. Of several fields it
// takes the one that tells them apart best, and gives the number of its texts.
func guardedRun(steps []step) (by guard.Guard, length, texts int) {
	for _, candidate := range steps[0].guards() {
		n := slices.IndexFunc(steps, func(s step) bool {
			_, found := s.guard(candidate)
			return !found
		})
		if n < 0 {
			n = len(steps)
		}
		if distinct := len(newGate(steps[:n], candidate).byText); distinct > texts || distinct == texts && n > length {
			by, length, texts = candidate, n, distinct
		}
	}
	return by, length, texts
}

// parts cuts steps into those that go behind one gate each, and those that stay as they are, whose gate is nil.
func parts(steps []step, visit func(part []step, g *gate)) {
	for len(steps) > 0 {
		by, length, texts := guardedRun(steps)
		length = max(length, 1)
		if length <= gateFanOut || texts < gateFanOut {
			visit(steps[:length], nil)
		} else {
			for part := range slices.Chunk(steps[:length], (length+gateFanOut-1)/gateFanOut) {
				visit(part, newGate(part, by))
			}
		}
		steps = steps[length:]
	}
}

// withGates returns steps that do the same as the given ones, with fewer tests.
func withGates(steps []step) []step {
	var gated []step
	for len(steps) > 0 {
		plain := slices.IndexFunc(steps, func(s step) bool { return len(s.otherwise) > 0 })
		switch {
		case plain == 0:
			gated = append(gated, gateChoice(steps[0]))
			plain = 1
		case plain < 0:
			plain = len(steps)
			fallthrough
		default:
			gated = append(gated, gateSequence(steps[:plain])...)
		}
		steps = steps[plain:]
	}
	return gated
}

// gateSequence is [withGates] for steps that have no else.
func gateSequence(steps []step) (gated []step) {
	parts(steps, func(part []step, g *gate) {
		if g != nil {
			end := part[len(part)-1].end
			gated = append(gated, step{condition: g, then: gateSequence(part), first: part[0].first, middle: end, end: end})
			return
		}
		for _, s := range part {
			s.then = withGates(s.then)
			gated = append(gated, s)
		}
	})
	return gated
}

// gateChoice is [withGates] for an if, its else ifs and its else.
func gateChoice(s step) step {
	branches := []step{s}
	for len(s.otherwise) == 1 && s.otherwise[0].filter == nil && s.otherwise[0].condition != nil {
		s = s.otherwise[0]
		branches = append(branches, s)
	}
	return linkBranches(branches, withGates(s.otherwise), s.end)
}

// linkBranches makes each branch the else of the one before. The filters of all of them stop at end.
func linkBranches(branches, last []step, end int) step {
	var gated []step
	parts(branches, func(part []step, g *gate) {
		if g != nil {
			middle := part[len(part)-1].middle
			gated = append(gated, step{condition: g, then: []step{linkBranches(part, nil, middle)}, first: part[0].first, middle: middle})
			return
		}
		for _, s := range part {
			s.then = withGates(s.then)
			gated = append(gated, s)
		}
	})
	for _, s := range slices.Backward(gated) {
		s.otherwise = last
		s.end = end
		last = []step{s}
	}
	return last[0]
}
