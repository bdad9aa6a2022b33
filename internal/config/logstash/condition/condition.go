// Package condition evaluates Logstash's conditions, with its rules for truth and comparison.
package condition

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/lang/guard"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// FailureTag marks an event for which a condition has no answer, as when it orders a number and a
// missing field. Logstash would discard the event. Here the whole condition is false.
const FailureTag = "_conditionfailure"

// result is what a condition, or a part of one, makes of an event.
type result uint8

const (
	no result = iota
	yes
	failed
)

func resultOf(b bool) result {
	if b {
		return yes
	}
	return no
}

type test func(e *event.Event) result

// Condition is the condition of one branch. It implements config.Condition.
type Condition struct {
	source  string
	test    test
	assets  []sdk.Asset
	guards  []guard.Guard
	canFail bool
}

// Compile compiles a branch's condition, and records its faults in the context.
func Compile(context *plugin.Context, branch syntax.Branch) *Condition {
	c := compiler{Context: context}
	compiled := c.compile(branch.Condition)
	quiet := compiler{Context: new(plugin.Context)}
	return &Condition{source: branch.Source, test: compiled, assets: c.assets, guards: quiet.guards(branch.Condition), canFail: c.canFail}
}

// Match reports whether an event meets the condition, and tags it if there is no answer.
func (c *Condition) Match(e *event.Event) bool {
	r := c.test(e)
	if r == failed {
		e.Fail(whyNoAnswer, FailureTag)
	}
	return r == yes
}

func whyNoAnswer() string {
	return "it compares a missing field or values of different types, or a regular expression took too long"
}

// String returns the condition as it was written.
func (c *Condition) String() string { return c.source }

// Assets returns the condition's regular expressions.
func (c *Condition) Assets() []sdk.Asset { return c.assets }

// Guards implements guard.Guarded.
func (c *Condition) Guards() []guard.Guard { return c.guards }

// Route is the way through ifs and elses to an output. It implements config.Condition, and changes no
// event. The nil Route is that of an output outside any if.
type Route struct {
	before    *Route
	condition *Condition
	taken     bool
}

// Then returns the route that goes on into a branch.
func (r *Route) Then(c *Condition) *Route { return &Route{before: r, condition: c, taken: true} }

// Else returns the route that goes on past a branch.
func (r *Route) Else(c *Condition) *Route { return &Route{before: r, condition: c} }

// Match reports whether an event takes the route.
func (r *Route) Match(e *event.Event) bool {
	for ; r != nil; r = r.before {
		if (r.condition.test(e) == yes) != r.taken {
			return false
		}
	}
	return true
}

// String returns the route as one condition.
func (r *Route) String() string {
	if r.before == nil && r.taken {
		return r.condition.source
	}
	var terms []string
	for ; r != nil; r = r.before {
		term := "(" + r.condition.source + ")"
		if !r.taken {
			term = "!" + term
		}
		terms = append(terms, term)
	}
	slices.Reverse(terms)
	return strings.Join(terms, " and ")
}

// Assets returns the regular expressions on the route.
func (r *Route) Assets() []sdk.Asset {
	var assets []sdk.Asset
	for ; r != nil; r = r.before {
		assets = append(assets, r.condition.assets...)
	}
	return assets
}

// Tagger returns a condition for the last of a pipeline's filters. It tags the events that reach a
// branch after this route and that have no answer to it, which the route itself cannot. It is nil if
// every event has an answer.
func (r *Route) Tagger(branch *Condition) config.Condition {
	if !branch.canFail {
		return nil
	}
	return tagger{r, branch}
}

type tagger struct {
	route *Route
	*Condition
}

func (t tagger) Match(e *event.Event) bool { return t.route.Match(e) && t.Condition.Match(e) }
