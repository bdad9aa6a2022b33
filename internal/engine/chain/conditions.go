package chain

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
)

// ConditionFailures counts the times that a pipeline's conditions had no answer for an event. Its zero value
// is ready, and it is safe for concurrent use.
type ConditionFailures struct {
	mu     sync.Mutex
	total  int64
	byText map[string]*failingCondition
}

type failingCondition struct {
	history history
	epoch   epoch
	reason  string
}

// FailingCondition is a condition that has failed in the last one to two minutes.
type FailingCondition struct {
	Text           string
	RecentFailures int64
	// Reason is that of the latest failure.
	Reason string
}

// Add counts failures of a condition.
func (c *ConditionFailures) Add(condition config.Condition, failures int, reason string) {
	text := condition.String()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(failures)
	if c.byText == nil {
		c.byText = map[string]*failingCondition{}
	}
	if c.byText[text] == nil {
		c.byText[text] = new(failingCondition)
	}
	f := c.byText[text]
	f.epoch.advance(time.Now(), &f.history)
	f.history.failures.Add(int64(failures))
	f.reason = shorten(reason, maxReasonSize)
}

// ForgetRecent is for a reload, which may have fixed the conditions. The total stays.
func (c *ConditionFailures) ForgetRecent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byText = nil
}

// Status returns the total, and the conditions that have lately failed, the worst first.
func (c *ConditionFailures) Status() (total int64, failing []FailingCondition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for text, f := range c.byText {
		if recent := f.epoch.recent(&f.history).failures; recent > 0 {
			failing = append(failing, FailingCondition{text, recent, f.reason})
		}
	}
	slices.SortFunc(failing, func(a, b FailingCondition) int {
		return cmp.Or(cmp.Compare(b.RecentFailures, a.RecentFailures), cmp.Compare(a.Text, b.Text))
	})
	return c.total, failing
}

// CountConditionsIn says where the failures of the chain's conditions are counted. Call it before the chain is used.
func (c *Chain) CountConditionsIn(counts *ConditionFailures) { c.conditionFailures = counts }

// conditionTally is what a condition has failed on in a group. Like a [tally], it waits for the commit.
type conditionTally struct {
	counts    *ConditionFailures
	condition config.Condition
	failures  int
	reason    string
}

// tallyCondition notes a condition's failures since [event.Group.WatchFailures]. unmatched are the events that
// did not meet it.
func (r *run) tallyCondition(condition config.Condition, unmatched []*event.Event) {
	g, counts := r.group, r.chain.conditionFailures
	failures, explained := g.Failures()
	if failures == 0 || counts == nil {
		return
	}
	gate, isGate := condition.(*gate)
	if !isGate {
		g.conditionTallies = append(g.conditionTallies, conditionTally{counts, condition, failures, explained[0].Reason})
		return
	}
	// The events that pass a gate meet its conditions again behind it, and are counted there.
	for _, inner := range gate.all {
		g.WatchFailures(1)
		for _, e := range unmatched {
			matchesQuietly(inner, e)
		}
		r.tallyCondition(inner, nil)
	}
}
