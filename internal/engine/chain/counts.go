package chain

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// tally is what one filter has done with a group. It stays with the group until [Group.Commit], so a
// group that is thrown away and read again is counted once.
type tally struct {
	filter                    *Filter
	events, failures, dropped int
}

// Commit adds the group's work to the counts of its filters. Call it once it is certain that the group
// will not be read again.
func (g *Group) Commit() {
	for _, t := range g.tallies {
		t.filter.count(t, g.began)
	}
	for _, s := range g.samples {
		s.filter.keep(s.keptSample)
	}
	for _, t := range g.conditionTallies {
		t.counts.Add(t.condition, t.failures, t.reason)
	}
	g.forgetTallies()
}

func (g *Group) forgetTallies() {
	clear(g.tallies)
	g.tallies = g.tallies[:0]
	g.samples = nil
	g.conditionTallies = nil
}

// samplesWanted returns how many of its failing events a filter may keep from the group.
func (g *Group) samplesWanted(f *Filter) int {
	return min(f.samplesWanted(g.began), samplesPerGroup-len(g.samples))
}

// tallyFilter notes that a filter has finished with some events. It must come before [event.Group.Survivors],
// which may free those that the filter has dropped.
func (g *Group) tallyFilter(f *Filter, events int) {
	failures, explained := g.Failures()
	g.tallies = append(g.tallies, tally{filter: f, events: events, failures: min(failures, events)})
	if failures == 0 {
		return
	}
	for _, failure := range explained[:min(len(explained), g.samplesWanted(f))] {
		g.samples = append(g.samples, pendingSample{f, newSample(failure, g.began)})
	}
}

// survivors is [event.Group.Survivors] after a filter. It also returns how many events the filter has
// dropped, not counting those that it has replaced by others.
func (g *Group) survivors(events []*event.Event, made int) (left []*event.Event, dropped int) {
	left = g.newList()
	if g.Len() == made {
		left = g.Survivors(left, events, made)
		return left, len(events) - len(left)
	}
	for i := range events {
		before := len(left)
		left = g.Survivors(left, events[i:i+1], made)
		if len(left) == before {
			dropped++
		}
	}
	return left, dropped
}

func (f *Filter) count(t tally, now time.Time) {
	h := f.history
	f.epoch.advance(now, h)
	h.events.Add(int64(t.events))
	if t.failures > 0 {
		h.failures.Add(int64(t.failures))
		h.lastFailure.Store(now.UnixNano())
	}
	if t.dropped > 0 {
		h.dropped.Add(int64(t.dropped))
	}
}

// recentWindow is how far back the recent counts reach at least. They reach twice as far at most.
const recentWindow = time.Minute

// epoch is the time for which a filter has had its present settings. Instances share it across the
// reloads that leave those alone.
type epoch struct {
	began time.Time
	// samplesSpent is the time, in Unix nanoseconds, up to which the filter has used its allowance of samples.
	samplesSpent atomic.Int64
	// stored is how many samples it has in the store, whose mutex guards this.
	stored int

	mu        sync.Mutex
	windowEnd atomic.Int64 // in Unix nanoseconds; changes under mu
	// The filter's totals when the previous window began, and when the current one did.
	previous, current totals
}

type totals struct{ events, failures int64 }

func (h *history) totals() totals { return totals{h.events.Load(), h.failures.Load()} }

// advance starts a new window if one is due. It comes before every count, so none is in the wrong window.
func (e *epoch) advance(now time.Time, h *history) {
	if now.UnixNano() < e.windowEnd.Load() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	overdue := time.Duration(now.UnixNano() - e.windowEnd.Load())
	if overdue < 0 {
		return
	}
	e.previous = e.current
	e.current = h.totals()
	if overdue >= recentWindow {
		e.previous = e.current
	}
	e.windowEnd.Store(now.Add(recentWindow - overdue%recentWindow).UnixNano())
}

// recent returns the counts of the current window and the one before.
func (e *epoch) recent(h *history) totals {
	e.advance(time.Now(), h)
	e.mu.Lock()
	defer e.mu.Unlock()
	now := h.totals()
	return totals{now.events - e.previous.events, now.failures - e.previous.failures}
}

// timedOneIn is how many groups there are for each in which the calls for a few events are timed.
const timedOneIn = 16

// timeWeight returns how many calls like this one its duration stands for, or 0 if it is not to be timed.
// Behind a long run of conditions each filter gets an event or two, and to read the clock for each would
// cost as much as a cheap filter does. So only some of those calls are timed, once the filter is in real use.
func (r *run) timeWeight(f *Filter, events int) time.Duration {
	const many, inUse = 16, 4096
	switch {
	case r.group.Timed, events >= many, f.history.events.Load() < inUse:
		return 1
	case r.sampled:
		return timedOneIn
	}
	return 0
}
