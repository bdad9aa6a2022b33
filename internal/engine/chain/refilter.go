package chain

import (
	"fmt"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
)

// refilteredPath is true while an event is filtered again, for conditions to test.
var refilteredPath = event.PathOf("@metadata", "refiltered")

// Refilter takes events through a chain that they, or the chain's predecessor, have been through before:
// dead letters. It undoes what would only come of the repetition. See [secondPass].
//
// It runs beside the pipeline's own work. It is not safe for concurrent use.
type Refilter struct {
	chain   *Chain
	worker  Worker
	dryRun  bool
	steps   []step
	filters []refilterable // as chain.filters
	tags    []string       // that any of them adds when it fails
}

// refilterable is a filter, with what its config says of running it again.
type refilterable struct {
	*Filter
	label            string
	failureTags      []string
	sources          []event.Path
	overwritesSource bool
}

// Refiltered is what has become of an event.
type Refiltered struct {
	// Events live in the group. There are none if a filter has dropped the event.
	Events []*event.Event
	// Outputs has the destinations of each of the events.
	Outputs  [][]string
	Failures []FilterFailure
	// Skipped has the labels of the filters that a dry run did not call.
	Skipped []string
	// Warnings are sentences about filters that cannot simply be repeated. They quote no value from the event.
	Warnings []string
	// LacksSource says that one of the failures is for lack of a field that the dead letter does not have.
	LacksSource bool
	// DoubtfulDrop says that the event may have been dropped only because it is not as it first came.
	DoubtfulDrop bool
}

// FilterFailure is a filter that has failed on an event.
type FilterFailure struct {
	Filter string `json:"filter"`
	Reason string `json:"reason,omitempty"`
}

// NewRefilter returns a Refilter for the chain. A dry run counts nothing, and skips the filters that keep
// state or reach outside the process. Otherwise those are called within the worker's Block, since the
// pipeline may be using them.
func (c *Chain) NewRefilter(w Worker, dryRun bool) *Refilter {
	r := &Refilter{chain: c, worker: w, dryRun: dryRun, steps: c.plainSteps()}
	labels := c.Labels()
	for i, f := range Leaves(c.config) {
		r.filters = append(r.filters, refilterable{c.filters[i], labels[i], f.FailureTags(), f.Sources(), f.OverwritesSource()})
		r.tags = append(r.tags, f.FailureTags()...)
	}
	return r
}

// Chain returns the chain that it is for.
func (r *Refilter) Chain() *Chain { return r.chain }

// Run filters the one event of a group, and asks route for the outputs of each result. With explain it also
// works out the reasons that take real work. After an error, which means that a filter reported a temporary failure,
// the group must be thrown away.
func (r *Refilter) Run(g *Group, explain bool, route func(*event.Event) []string) (Refiltered, error) {
	e := g.Events[0]
	g.began = time.Now()
	v := &refiltering{Refilter: r, group: g, explain: explain, pass: newSecondPass(e, r.tags), newlyReached: make([]bool, len(r.filters))}
	e.Set(refilteredPath, event.Boolean(true))
	w := walker{group: g, visitor: v}
	events, err := w.steps(r.steps, 0, g.Events)
	v.settleDoubts(events)
	for _, e := range events {
		e.Set(refilteredPath, event.Boolean(true)) // a filter may have removed it
		v.result.Outputs = append(v.result.Outputs, route(e))
		e.Remove(refilteredPath)
	}
	v.result.Events = events
	v.result.DoubtfulDrop = len(events) == 0 && (v.failed || v.droppedAsStored)
	return v.result, err
}

// refiltering is the visitor of one [Refilter.Run].
type refiltering struct {
	*Refilter
	group   *Group
	explain bool
	pass    *secondPass
	result  Refiltered

	// newlyReached marks the filters behind a condition that gives another answer for the stored event. They
	// are taken to run for the first time.
	newlyReached []bool
	// failed is set by any failure of a filter or a condition, even one that leaves no tag.
	failed bool
	// droppedAsStored is set by a drop that owes nothing to this pass. The event came through the first time,
	// so either the drop is new, or it tests a field that later filters have changed.
	droppedAsStored bool
	doubts          []doubt
	// explained has the failure tags that some filter has cured, or has earned again.
	explained []string
}

func (r *refiltering) tested(s *step, _ int, _ *event.Event, matched bool, failure string) error {
	r.failed = r.failed || failure != ""
	if matched == matchesQuietly(s.condition, r.pass.stored) {
		return nil
	}
	first, end := s.first, s.end
	switch {
	case s.filter != nil:
	case matched:
		end = s.middle
	default:
		first = s.middle
	}
	for i := first; i < end; i++ {
		r.newlyReached[i] = true
	}
	return nil
}

func (*refiltering) otherwise(*step, int, *event.Event) error { return nil }

func matchesQuietly(c config.Condition, e *event.Event) (matches bool) {
	_ = protect(func() { matches = c.Match(e) }) // a panic is no match, as in the pipeline
	return matches
}

func (r *refiltering) filter(s *step, _ int, e *event.Event) error {
	f, g := &r.filters[s.first], r.group
	if r.dryRun && f.sideEffect() != "" {
		r.result.Skipped = appendNew(r.result.Skipped, f.label)
		return nil
	}
	c := repeat{refilterable: f, before: Snapshot(e), untouched: r.pass.untouched(e)}
	c.ranBefore = !r.newlyReached[s.first] && len(r.pass.had(f.failureTags)) == 0
	tags, made, lacksSource := tagsOf(e), g.Len(), f.lacksSource(e)
	failure, err := r.call(f.Filter, e)
	if err != nil {
		return fmt.Errorf("filter %q reported a temporary failure: %w", f.label, err)
	}
	if failure != nil && r.excuse(f, failure, lacksSource) {
		removeTags(e, func(tag string) bool { return !slices.Contains(tags, tag) })
		g.WatchFailures(0)
	}
	if !r.dryRun {
		g.tallyFilter(f.Filter, 1)
	}
	left := g.Survivors(nil, []*event.Event{e}, made)
	if len(left) == 0 {
		r.droppedAsStored = r.droppedAsStored || !r.newlyReached[s.first]
		if !r.dryRun {
			g.tallies[len(g.tallies)-1].dropped = 1
		}
		return nil
	}
	for _, e := range left {
		r.pass.removeRepeats(e, c.ranBefore)
	}
	r.undoRepeat(c, left)
	if failure == nil && !c.leftAsItWas(left[0]) {
		r.explained = append(r.explained, f.failureTags...)
	}
	return nil
}

func (r *refiltering) warn(f *refilterable, text string) {
	r.result.Warnings = appendNew(r.result.Warnings, fmt.Sprintf("Filter %q %s.", f.label, text))
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func (r *refiltering) call(f *Filter, e *event.Event) (failure *event.Failure, err error) {
	began := time.Now()
	apply := func() { failure, err = f.applyTo(r.chain.calls, r.group, e) }
	if f.serial || f.blocking {
		r.worker.Block(r.group, apply)
	} else {
		apply()
	}
	if !r.dryRun {
		f.history.time.Add(int64(time.Since(began)))
	}
	return failure, err
}
