package chain

import (
	"context"
	"log/slog"
	"slices"
	"strconv"

	"github.com/pipeline/pipeline/internal/config"
)

// Chain is a pipeline's filters as one config has them. It is safe for concurrent use.
type Chain struct {
	config  []*config.Filter
	filters []*Filter // in the order of [Leaves]
	steps   []step
	cut     int // steps[:cut] are the parallel part
	logger  *slog.Logger

	conditionFailures *ConditionFailures // nil if they are not counted

	retired  context.Context // ends at Retire
	retire   context.CancelFunc
	calls    context.Context // of the calls to filters that are not serial; ends at Interrupt
	endCalls context.CancelFunc
}

// step is a filter, or a choice between two lists of steps.
type step struct {
	condition       config.Condition // nil selects every event
	filter          *Filter
	then, otherwise []step
	dispatcher      *dispatcher // if not nil, it knows which of the steps in then an event may enter
	// The step holds Chain.filters[first:end], of which those from middle on are in otherwise.
	first, middle, end int
}

// Leaves returns the filters of a config that are not groups, in the order in which they are written.
func Leaves(filters []*config.Filter) []*config.Filter {
	var leaves []*config.Filter
	for _, f := range filters {
		if f.Instance != nil {
			leaves = append(leaves, f)
		}
		leaves = append(leaves, Leaves(f.Then)...)
		leaves = append(leaves, Leaves(f.Else)...)
	}
	return leaves
}

// New returns the chain of a config's filters. opened has one filter for each of their [Leaves].
func New(filters []*config.Filter, opened []*Filter, logger *slog.Logger) *Chain {
	c := &Chain{config: filters, filters: opened, logger: logger}
	c.calls, c.endCalls = context.WithCancel(context.Background())
	c.retired, c.retire = context.WithCancel(c.calls)
	c.steps, _ = c.compile(filters, 0)
	c.cut = slices.IndexFunc(c.steps, func(s step) bool {
		return slices.ContainsFunc(opened[s.first:s.end], func(f *Filter) bool { return f.serial || f.blocking })
	})
	if c.cut < 0 {
		c.cut = len(c.steps)
	}
	parallel, ordered := withGates(c.steps[:c.cut]), withGates(c.steps[c.cut:])
	c.steps = slices.Concat(parallel, ordered)
	c.cut = len(parallel)
	return c
}

// compile returns the steps of filters whose first leaf is c.filters[first], and the index after their last.
func (c *Chain) compile(filters []*config.Filter, first int) (steps []step, end int) {
	end = first
	for _, f := range filters {
		s := step{condition: f.Condition, first: end}
		if f.Instance != nil {
			s.filter = c.filters[s.first]
			s.end = s.first + 1
		} else {
			s.then, s.middle = c.compile(f.Then, s.first)
			s.otherwise, s.end = c.compile(f.Else, s.middle)
		}
		steps = append(steps, s)
		end = s.end
	}
	return steps, end
}

// plainSteps returns the steps as the config has them, without gates.
func (c *Chain) plainSteps() []step {
	steps, _ := c.compile(c.config, 0)
	return steps
}

// Empty reports whether the chain leaves every event as it is.
func (c *Chain) Empty() bool { return len(c.steps) == 0 }

// HasParallel reports whether any filter comes before the cut.
func (c *Chain) HasParallel() bool { return c.cut > 0 }

// HasOrdered reports whether any filter is serial or blocking.
func (c *Chain) HasOrdered() bool { return c.cut < len(c.steps) }

// HasBlocking reports whether any filter waits for something other than the CPU.
func (c *Chain) HasBlocking() bool {
	return slices.ContainsFunc(c.filters, func(f *Filter) bool { return f.blocking })
}

// Retire marks the chain as replaced. Groups that are in it go on, but wait for no filter that fails.
func (c *Chain) Retire() { c.retire() }

// Retired reports whether [Chain.Retire] or [Chain.Interrupt] was called.
func (c *Chain) Retired() bool { return c.retired.Err() != nil }

// Interrupt stops the groups that are in the chain at their next filter, and cancels the calls under
// way. It spares those to serial filters, which could lose their state by it: see [Filter.Retire].
func (c *Chain) Interrupt() { c.endCalls() }

// Labels returns the filters' names, and tells equal ones apart: the second is "name#2", and so on.
func (c *Chain) Labels() []string {
	labels := make([]string, len(c.filters))
	seen := map[string]int{}
	for i, f := range c.filters {
		seen[f.name]++
		labels[i] = f.name
		if seen[f.name] > 1 {
			labels[i] += "#" + strconv.Itoa(seen[f.name])
		}
	}
	return labels
}
