package admin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
)

// slowAfter is how long the filters or the conditions may be behind before that is a warning.
const slowAfter = time.Second

const slowFiltersAdvice = "Nothing is lost. Simpler filters or more CPU would speed it up"

func (d *diagnosis) checkFilter(f *engine.FilterStatus) {
	name := fmt.Sprintf("filter %q", f.Label)
	stuck := Problem{Severity: Stuck, Filter: f.Label}
	switch busy := age(d.now, f.BusySince); {
	case pluginIsDown(f.ComponentStatus):
		d.add(stuck, d.inputsWait()+"the plugin of "+name+" is not running", pluginAdvice)
	case f.Failure != nil && age(d.now, f.Failure.Since) >= stuckAfter:
		d.add(stuck, d.inputsWait()+fmt.Sprintf("%s keeps failing (%s)", name, excerpt(f.Failure.Error)),
			"Fix the service that the filter depends on. Its events are retried automatically")
	case busy >= stuckAfter:
		d.add(stuck, d.inputsWait()+fmt.Sprintf("%s has been working on the same events for %s", name, span(busy)),
			"Look for a slow pattern, or for a plugin or a lookup service that does not respond")
	}
	if f.Panics > 0 {
		d.add(Problem{Severity: Warning, Filter: f.Label}, fmt.Sprintf("%s has crashed (panicked) %s", name, times(f.Panics)),
			Agree(f.Panics, "The event", "The events")+" continued with the tag _filterpanic. The daemon's log has the stack trace")
	}
}

// checkFilterFailures names the first few filters that fail often. Later ones tend to fail because those did.
func (d *diagnosis) checkFilterFailures() {
	const mostNamed = 3
	var failing int64
	for i := range d.Filters {
		f := &d.Filters[i]
		worst := problemOf(d.problems, "filter", f.Label)
		if !isNotable(f.RecentFailures, f.RecentEvents) || worst != nil && worst.Severity == Stuck {
			continue
		}
		failing++
		if failing <= mostNamed {
			d.add(Problem{Severity: Warning, Filter: f.Label, Link: d.filterLink(d.Name, f.Label)},
				fmt.Sprintf("filter %q failed on %s", f.Label, shareOfRecent(f.RecentFailures, f.RecentEvents)),
				"Open the filter on the status page to see those events and why they failed. Then fix the config and run "+d.command("reload"))
		}
	}
	if failing > mostNamed {
		d.add(Problem{Severity: Warning}, Count(failing-mostNamed, "more filter")+" failed on many recent events",
			"Fix the earlier filters first, since later ones may depend on them")
	}
}

// checkConditionFailures names the few conditions that fail most, if they do so on many of the pipeline's events.
func (d *diagnosis) checkConditionFailures() {
	const mostNamed = 3
	var events int64
	for i := range d.Inputs {
		events += d.Inputs[i].Recent.Events
	}
	for _, c := range d.FailingConditions[:min(len(d.FailingConditions), mostNamed)] {
		if isNotable(c.RecentFailures, events) {
			d.add(Problem{Severity: Warning},
				fmt.Sprintf("the condition `%s` failed on %s, and counted as false: %s", foreign(c.Text), shareOfRecent(c.RecentFailures, events), foreign(c.Reason)),
				"Test first that the field exists, or convert it to the right type. Then run "+d.command("reload"))
		}
	}
}

// checkFiltering says why batches wait ahead of the filters, if no output or single filter is the cause.
func (d *diagnosis) checkFiltering() {
	f := d.Filtering
	waited := age(d.now, f.Oldest)
	// Under steady overload no event waits long, since backpressure keeps the line short. But the line never ends.
	overloaded := waited >= slowAfter/4 && age(d.now, f.BusySince) >= slowAfter
	switch {
	case f.Restoring && d.Log.Unfiltered > 0:
		d.add(Problem{Severity: Warning}, d.inputsWait()+Count(d.Log.Unfiltered, "event")+" saved at the last shutdown must be filtered first",
			"Nothing is lost. Input resumes when that is done")
	case d.explained || f.AwaitsMemory:
	case age(d.now, f.WorkerAwaitedSince) >= stuckAfter:
		d.add(Problem{Severity: Stuck}, d.inputsWait()+"the filters of other pipelines have used every worker for "+span(age(d.now, f.WorkerAwaitedSince)),
			"The status of those pipelines names the slow filter")
	case waited >= slowAfter || overloaded:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			fmt.Sprintf("events arrive faster than they are filtered, and wait %s%s", span(waited), d.slowestFilter()), slowFiltersAdvice)
		d.explained = true
	}
}

// slowestFilter returns a sentence, to follow another, that names the filter which takes the most time. It may be "".
func (d *diagnosis) slowestFilter() string {
	var total time.Duration
	for i := range d.Filters {
		total += d.Filters[i].Cost
	}
	if total == 0 {
		return ""
	}
	slowest := slices.MaxFunc(d.Filters, func(a, b engine.FilterStatus) int { return cmp.Compare(a.Cost, b.Cost) })
	if len(d.Filters) == 1 {
		return fmt.Sprintf(". Filter %q takes %s per event", slowest.Label, brief(total))
	}
	return fmt.Sprintf(". The %s take %s per event, and the slowest is %q, at %s",
		Count(int64(len(d.Filters)), "filter"), brief(total), slowest.Label, brief(slowest.Cost))
}
