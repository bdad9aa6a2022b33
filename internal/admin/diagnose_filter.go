package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
)

func (d *diagnosis) checkFilter(f *engine.FilterStatus) {
	name := fmt.Sprintf("filter %q", f.Label)
	switch busy := age(d.now, f.BusySince); {
	case pluginIsDown(f.ComponentStatus):
		d.add(Problem{Severity: Stuck}, d.inputsWait()+"the plugin of "+name+" is not running", pluginRemedy)
	case f.Failure != nil && age(d.now, f.Failure.Since) >= patience:
		d.add(Problem{Severity: Stuck}, d.inputsWait()+fmt.Sprintf("%s keeps failing (%s)", name, excerpt(f.Failure.Error)),
			"fix what it depends on, and its events are tried again automatically")
	case busy >= patience:
		d.add(Problem{Severity: Stuck}, d.inputsWait()+fmt.Sprintf("%s has been working on the same events for %s", name, span(busy)),
			"look for a slow pattern, or for a plugin or a lookup service that does not answer")
	}
	if f.Panics > 0 {
		d.add(Problem{Severity: Warning}, fmt.Sprintf("%s has had %s", name, Count(f.Panics, "panic")),
			"the events went on tagged _filterpanic, and the daemon's log has the stack")
	}
}

// checkFiltering says why batches wait ahead of the filters, if no output or single filter is the cause.
func (d *diagnosis) checkFiltering() {
	f := d.Filtering
	switch waited := age(d.now, f.Oldest); {
	case f.Restoring && d.Log.Unfiltered > 0:
		d.add(Problem{Severity: Warning}, d.inputsWait()+"the last stop left "+Count(d.Log.Unfiltered, "event")+" to be filtered first",
			"nothing is lost, and input resumes when they are done")
	case d.explained || f.AwaitsMemory:
	case age(d.now, f.WorkerAwaitedSince) >= patience:
		d.add(Problem{Severity: Stuck}, d.inputsWait()+"the filters of other pipelines have held every worker for "+span(age(d.now, f.WorkerAwaitedSince)),
			"their status names the slow filter")
	case waited >= patience:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			fmt.Sprintf("events wait %s for the filters%s", span(waited), d.slowestFilter()),
			"nothing is lost, but more CPU or simpler filters would speed it up")
		d.explained = true
	}
}

// slowestFilter returns a clause that names the filter which takes the most time, or "".
func (d *diagnosis) slowestFilter() string {
	if len(d.Filters) == 0 {
		return ""
	}
	slowest := slices.MaxFunc(d.Filters, func(a, b engine.FilterStatus) int { return cmp.Compare(a.Cost, b.Cost) })
	if slowest.Cost == 0 {
		return ""
	}
	return fmt.Sprintf(", and filter %q is the slowest, at %v an event", slowest.Label, slowest.Cost)
}
