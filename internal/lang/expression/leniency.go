package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/pipeline/pipeline/core/event"
)

// leniency rewrites the operators that would fail on a missing field. A failure makes the whole
// condition false, so without it `status >= 500 or failed` would miss events that have no status.
type leniency struct{}

func (leniency) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			asCondition(&n.Node)
		}
	case *ast.ConditionalNode:
		asCondition(&n.Cond)
	case *ast.BinaryNode:
		switch n.Operator {
		case "and", "&&", "or", "||":
			asCondition(&n.Left)
			asCondition(&n.Right)
		case "<", "<=", ">", ">=", "in":
			ast.Patch(node, call("$"+n.Operator, n.Left, n.Right))
		case "contains":
			ast.Patch(node, call("$in", n.Right, n.Left))
		}
	}
}

func asCondition(node *ast.Node) { *node = call("$holds", *node) }

func truthy(value any) bool { return value != nil && value != false }

// newConfig returns expr's defaults, with the functions that the rewritten tree calls.
func newConfig() *conf.Config {
	config := conf.CreateNew()
	config.Optimize = false // it turns lists into sets, in which nil equals ""
	define := func(name string, f func(a, b any) any) {
		config.Functions[name] = &builtin.Function{Name: name, Func: func(arguments ...any) (any, error) {
			return f(arguments[0], arguments[1]), nil
		}}
	}
	config.Functions["$holds"] = &builtin.Function{Name: "$holds", Func: func(arguments ...any) (any, error) {
		return truthy(arguments[0]), nil
	}}
	config.Functions["$field"] = &builtin.Function{Name: "$field", Func: func(arguments ...any) (any, error) {
		return arguments[0].(*evaluation).field(arguments[1].(*event.Path))
	}}
	config.Functions["$spent"] = &builtin.Function{Name: "$spent", Func: func(arguments ...any) (any, error) {
		return arguments[0].(*evaluation).spent, nil
	}}
	define("$<", func(a, b any) any { return ordered(a, b) && runtime.Less(a, b) })
	define("$<=", func(a, b any) any { return ordered(a, b) && runtime.LessOrEqual(a, b) })
	define("$>", func(a, b any) any { return ordered(a, b) && runtime.More(a, b) })
	define("$>=", func(a, b any) any { return ordered(a, b) && runtime.MoreOrEqual(a, b) })
	define("$in", func(needle, haystack any) any {
		text, isText := needle.(string)
		switch haystack := haystack.(type) {
		case string:
			return isText && strings.Contains(haystack, text)
		case map[string]any:
			_, found := haystack[text]
			return isText && found
		}
		return runtime.In(needle, haystack)
	})
	return config
}

func ordered(a, b any) bool {
	_, aIsText := a.(string)
	_, bIsText := b.(string)
	return a != nil && b != nil && aIsText == bIsText
}
