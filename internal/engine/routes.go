package engine

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// route is what it takes to tell, outside its queue, whether an output wants an event.
type route struct {
	output    string
	condition func(*event.Event) bool // nil for every event
	trims     bool                    // it has `fields`, so its dead letters lack the others
}

// routes are those of a pipeline's outputs under one config.
type routes []route

func (p *pipeline) routes() routes {
	var all routes
	for _, o := range p.parts.Load().outputs {
		c := o.runner.Load().config.Load()
		r := route{output: o.name, trims: len(c.Fields) > 0}
		if c.Condition != nil {
			r.condition = o.selects(c.Condition, new(chain.ConditionFailures)) // a trace or a dry run counts nothing
		}
		all = append(all, r)
	}
	return all
}

func (r route) matches(e *event.Event) bool { return r.condition == nil || r.condition(e) }

// matching returns the outputs whose condition an event meets.
func (rs routes) matching(e *event.Event) (outputs []string) {
	for _, r := range rs {
		if r.matches(e) {
			outputs = append(outputs, r.output)
		}
	}
	return outputs
}

// trimming returns the route of the output that rejected a dead letter, if that output has `fields`.
func (rs routes) trimming(deadLetter queue.DeadLetter) (route, bool) {
	i := slices.IndexFunc(rs, func(r route) bool { return r.output == deadLetter.Output && r.trims })
	if i < 0 {
		return route{}, false
	}
	return rs[i], true
}

// forDeadLetter returns the function that chooses outputs for what the filters make of a dead letter. Nothing
// records which outputs have had the event, and a duplicate is better than a loss, so these are all that match.
//
// The dead letter of an output with `fields` is only a part of an event, so it goes to no other output.
func (rs routes) forDeadLetter(deadLetter queue.DeadLetter) func(*event.Event) []string {
	own, trimmed := rs.trimming(deadLetter)
	if !trimmed {
		return rs.matching
	}
	if !own.matches(deadLetter.Event) { // its condition needs a field that was not kept
		own.condition = nil
	}
	return routes{own}.matching
}
