package condition

import (
	"slices"

	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/lang/guard"
)

// guards returns what an expression needs of fields in order to be true. The compiler's faults must go
// nowhere, since it has reported them once.
func (c *compiler) guards(x *syntax.Expression) []guard.Guard {
	switch x.Operator {
	case "and":
		first := c.guards(x.Terms[0])
		// A term that is skipped must not be one that would have tagged the event.
		if canFail(x.Terms[0]) {
			return first
		}
		return guard.Both(first, c.guards(x.Terms[1]))
	case "or":
		return guard.Either(c.guards(x.Terms[0]), c.guards(x.Terms[1]))
	case "==":
		return guard.Both(c.guard(x.Left, false, x.Right), c.guard(x.Right, false, x.Left))
	case "in":
		if x.Right.Kind == syntax.List {
			return c.guard(x.Left, false, x.Right.Items...)
		}
		return c.guard(x.Right, true, x.Left)
	}
	return nil
}

// guard returns the guard that a field has one of some constants, if that is what the operands are.
func (c *compiler) guard(subject syntax.Value, inList bool, constants ...syntax.Value) []guard.Guard {
	if subject.Kind != syntax.Field {
		return nil
	}
	g := guard.Guard{Field: c.operand(subject).field.Path(), InList: inList}
	for _, v := range constants {
		constant := c.operand(v).constant
		// A float has many spellings.
		if _, whole := constant.Int(); v.Kind != syntax.String && !whole {
			return nil
		}
		g.Texts = append(g.Texts, constant.String())
	}
	return []guard.Guard{g}
}

// canFail reports whether an expression may have no answer for an event.
func canFail(x *syntax.Expression) bool {
	switch x.Operator {
	case "<", "<=", ">", ">=", "=~", "!~":
		return true
	}
	return slices.ContainsFunc(x.Terms, canFail)
}
