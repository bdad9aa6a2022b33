package chain

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/guard"
)

// Real configs have long runs of conditions that differ in the text they want of one field. An event is to meet
// a few of those tests and not all of them. So a run of ifs gets a [dispatcher], and a run of else ifs, of which
// the first that holds must exclude the others, is put under a tree of gates:
//
//	if a {A} else if b {B} else if c {C} else if d {D}
//	→ if a|b { if a {A} else if b {B} } else if c|d { if c {C} else if d {D} }
//
// A gate is true if any of its conditions is.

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

// runs cuts steps into the runs that a guard tells apart, and those that stay as they are, for which by is nil.
func runs(steps []step, visit func(run []step, by *guard.Guard)) {
	for len(steps) > 0 {
		by, length, texts := guardedRun(steps)
		length = max(length, 1)
		if length <= gateFanOut || texts < gateFanOut {
			visit(steps[:length], nil)
		} else {
			visit(steps[:length], &by)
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
	runs(steps, func(run []step, by *guard.Guard) {
		if by == nil {
			gated = append(gated, withInnerGates(run)...)
			return
		}
		end := run[len(run)-1].end
		gated = append(gated, step{dispatcher: newDispatcher(run, *by), then: withInnerGates(run), first: run[0].first, middle: end, end: end})
	})
	return gated
}

// withInnerGates returns a copy of steps, with gates within each.
func withInnerGates(steps []step) []step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].then = withGates(steps[i].then)
	}
	return steps
}

// gateChoice is [withGates] for an if, its else ifs and its else.
func gateChoice(s step) step {
	branches := []step{s}
	for s.hasElseIf() {
		s = s.otherwise[0]
		branches = append(branches, s)
	}
	return linkBranches(branches, withGates(s.otherwise), s.end)
}

// linkBranches makes each branch the else of the one before. The filters of all of them stop at end.
func linkBranches(branches, last []step, end int) step {
	var gated []step
	runs(branches, func(run []step, by *guard.Guard) {
		if by == nil {
			gated = append(gated, withInnerGates(run)...)
			return
		}
		for part := range slices.Chunk(run, (len(run)+gateFanOut-1)/gateFanOut) {
			middle := part[len(part)-1].middle
			then := []step{linkBranches(part, nil, middle)}
			gated = append(gated, step{condition: newGate(part, *by), then: then, first: part[0].first, middle: middle})
		}
	})
	for _, s := range slices.Backward(gated) {
		s.otherwise = last
		s.end = end
		last = []step{s}
	}
	return last[0]
}
