package toml

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/expression"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// hasElseFilters reports whether a section's `else` is filters, as a group may have, and not a flag.
func (s section) hasElseFilters() bool {
	switch s.values["else"].(type) {
	case map[string]any, []map[string]any, []any:
		return true
	}
	return false
}

// isElse reports whether a filter or an output has else = true.
func (r *reader) isElse(s section) bool {
	value, given := s.values["else"]
	if !given || s.isGroup() && s.hasElseFilters() {
		return false
	}
	var keys struct {
		Else bool `toml:"else"`
	}
	if settings.Decode(map[string]any{"else": value}, &keys, settings.Options{}) != nil {
		message := "must be true or false; for an else-if, put the condition in `when`"
		if s.kind == "filter" && s.hasElseFilters() {
			message = "only a group, which has `then`, takes filters here: write them after this one, the first with else = true"
		}
		r.fail(s, "else", message)
	}
	return keys.Else
}

// filters reads a list of filters. One with else = true becomes the else of the one before it.
func (r *reader) filters(parent section, name string) []config.Node {
	var nodes []config.Node
	sections := r.sections(parent, name, "filter")
	// From the last to the first, so that a filter has its own else by the time it becomes one.
	var otherwise *config.Node
	for i, s := range slices.Backward(sections) {
		node := r.filter(s)
		if otherwise != nil {
			node = withElse(node, *otherwise)
			otherwise = nil
		}
		if r.isElse(s) && r.followsCondition(s, sections[:i]) {
			otherwise = &node
		} else {
			nodes = append(nodes, node)
		}
	}
	slices.Reverse(nodes)
	return nodes
}

// followsCondition reports whether a filter can be the else of the last one before it.
func (r *reader) followsCondition(s section, before []section) bool {
	switch last := len(before) - 1; {
	case last < 0 || before[last].values["when"] == nil:
		r.fail(s, "else", "the filter just before this one must have a `when`")
	case before[last].hasElseFilters():
		r.fail(s, "else", "the group just before this one has its own `else`, which leaves no events for this one")
	default:
		return true
	}
	return false
}

// withElse returns a group that runs node if its condition holds, and otherwise the other.
func withElse(node, otherwise config.Node) config.Node {
	if node.Type != config.GroupType {
		inner := node
		inner.Condition = nil
		node = config.Node{
			Type:      config.GroupType,
			Settings:  config.Table{Locate: inner.Settings.Locate},
			Condition: node.Condition,
			Then:      []config.Node{inner},
		}
	}
	node.Else = []config.Node{otherwise}
	return node
}

// outputs reads a pipeline's outputs. One with else = true gets the events that meet no `when` above it,
// back to the last output that took all that was left.
func (r *reader) outputs(parent section) []config.Node {
	var nodes []config.Node
	var above []expression.Expression
	for _, s := range r.sections(parent, "output", "output") {
		node := r.conditional(s)
		own, _ := node.Condition.(expression.Expression)
		isElse := r.isElse(s)
		if isElse {
			node.Condition = remainder{others: slices.Clone(above), own: own}
			if len(above) == 0 {
				r.fail(s, "else", "needs an output with a `when` above it, and no other else in between")
			}
		}
		if s.values["when"] != nil {
			above = append(above, own)
		} else if isElse {
			above = nil
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// remainder is the condition of an output with else = true. It tests each expression by itself: joined
// into one, an expression that failed would lose the event for this output as well as for its own.
type remainder struct {
	others []expression.Expression
	own    expression.Expression // zero without a `when`
}

func (c remainder) Match(e *event.Event) bool {
	matches, _ := c.TryMatch(e)
	return matches
}

// TryMatch leaves the failures of the other expressions to their own outputs, unless memory is lacking.
func (c remainder) TryMatch(e *event.Event) (bool, error) {
	for _, other := range c.others {
		taken, err := other.TryMatch(e)
		if taken {
			return false, nil
		}
		if expression.LacksMemory(err) {
			return false, err
		}
	}
	return c.own.TryMatch(e)
}

// LimitMemory and Assets leave the other expressions to their own outputs.
func (c remainder) LimitMemory(bytes int) { c.own.LimitMemory(bytes) }

func (c remainder) Assets() []sdk.Asset { return c.own.Assets() }

func (c remainder) String() string {
	var terms []string
	for _, other := range c.others {
		terms = append(terms, "not ("+other.String()+")")
	}
	if !c.own.IsZero() {
		terms = append(terms, "("+c.own.String()+")")
	}
	return strings.Join(terms, " and ")
}
