package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm/runtime"
)

// meter rewrites whatever can make a large value to account for it first. expr's own budget counts
// elements and not bytes, knows nothing of the memory limit, and is mostly checked after the fact.
//
// Each function that it defines takes the evaluation, what had been spent before the other arguments
// were worked out, and then those.
type meter struct {
	config   *conf.Config
	patterns int // the memory of the constant regular expressions
}

const meteredPrefix = "$metered "

// meteredFunc is the part of a metered function that is particular to it.
type meteredFunc func(ev *evaluation, mark int, arguments []any) (any, error)

// Visit sees a node after its children.
func (m *meter) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BuiltinNode:
		if cost := costOf(n.Name); cost != nil {
			m.replace(node, n.Name, withCost(cost, callerOf(n.Name)), n.Arguments...)
		} else if len(n.Arguments) > 1 {
			m.visitLoop(n.Name, n.Arguments[1])
		}
	case *ast.BinaryNode:
		m.visitOperator(node, n)
	case *ast.ArrayNode:
		m.replace(node, "list", literal(0, elementSize), n)
	case *ast.MapNode:
		m.replace(node, "map", literal(mapSize, memberSize), n)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && callee.Value == "$holds" && spends(n) {
			m.replace(node, "step", step(0), n)
		}
	}
}

func (m *meter) visitOperator(node *ast.Node, n *ast.BinaryNode) {
	switch n.Operator {
	case "+":
		m.replace(node, "+", withCost(costOf("+"), func(a ...any) (any, error) { return runtime.Add(a[0], a[1]), nil }), n.Left, n.Right)
	case "..":
		m.replace(node, "..", withCost(costOf(".."), makeRange), n.Left, n.Right)
	case "matches":
		if pattern, ok := n.Right.(*ast.StringNode); ok {
			m.patterns += patternSize(pattern.Value, mostMemory)
		} else {
			m.replace(&n.Right, "pattern", spendOnPattern, n.Right)
		}
	}
}

// visitLoop accounts for each round of a function that takes a predicate.
func (m *meter) visitLoop(name string, argument ast.Node) {
	predicate, ok := argument.(*ast.PredicateNode)
	switch {
	case !ok:
	case name == "map", name == "sortBy", name == "groupBy":
		m.replace(&predicate.Node, "element", step(elementSize), predicate.Node)
	case name == "filter":
		m.replace(&predicate.Node, "choice", choice, predicate.Node)
	case name == "reduce":
		m.replace(&predicate.Node, "reduction", reduction, predicate.Node)
	case spends(predicate):
		m.replace(&predicate.Node, "step", step(0), predicate.Node)
	}
}

func (m *meter) replace(node *ast.Node, name string, f meteredFunc, arguments ...ast.Node) {
	name = meteredPrefix + name
	m.config.Functions[name] = &builtin.Function{Name: name, Func: func(arguments ...any) (any, error) {
		return f(arguments[0].(*evaluation), arguments[1].(int), arguments[2:])
	}}
	ast.Patch(node, call(name, append([]ast.Node{environment(), call("$spent", environment())}, arguments...)...))
}

// spends reports whether a node has a metered call in it.
func spends(node ast.Node) bool {
	return ast.Find(node, func(node ast.Node) bool {
		identifier, ok := node.(*ast.IdentifierNode)
		return ok && strings.HasPrefix(identifier.Value, meteredPrefix)
	}) != nil
}

func withCost(cost cost, call func(...any) (any, error)) meteredFunc {
	return func(ev *evaluation, mark int, arguments []any) (any, error) {
		if err := ev.spend(cost(arguments, ev.room())); err != nil {
			return nil, err
		}
		result, err := call(arguments...)
		ev.settle(mark, result)
		return result, err
	}
}

// callerOf returns one of expr's functions, without its budget.
func callerOf(name string) func(...any) (any, error) {
	f := builtin.Builtins[builtin.Index[name]]
	return func(arguments ...any) (any, error) {
		if name == "toJSON" {
			value, err := withTextKeys(arguments[0])
			if err != nil {
				return nil, err
			}
			arguments[0] = value
		}
		switch {
		case f.Fast != nil:
			return f.Fast(arguments[0]), nil
		case f.Safe != nil:
			result, _, err := f.Safe(2*mostMemory, arguments...)
			return result, err
		}
		return f.Func(arguments...)
	}
}

func makeRange(arguments ...any) (any, error) {
	return runtime.MakeRange(runtime.ToInt(arguments[0]), runtime.ToInt(arguments[1])), nil
}

// literal accounts for a list or a map that is written out. One is small, but a loop makes many.
func literal(size, sizeOfEach int) meteredFunc {
	return func(ev *evaluation, _ int, arguments []any) (any, error) {
		return arguments[0], ev.spend(size + sizeOfEach*lengthOf(arguments[0]))
	}
}

// step settles the working out of a value, and then accounts for size bytes that keep it.
func step(size int) meteredFunc {
	return func(ev *evaluation, mark int, arguments []any) (any, error) {
		ev.settle(mark, arguments[0])
		return arguments[0], ev.spend(size)
	}
}

// choice is a step that keeps an element only if it is true.
func choice(ev *evaluation, mark int, arguments []any) (any, error) {
	ev.settle(mark, arguments[0])
	if arguments[0] == true {
		return true, ev.spend(elementSize)
	}
	return arguments[0], nil
}

// reduction is a step whose result replaces the last, so that text which grows is not counted anew in
// every round.
func reduction(ev *evaluation, mark int, arguments []any) (any, error) {
	ev.settle(mark, arguments[0])
	if _, isText := arguments[0].(string); isText {
		ev.spent = mark
	}
	return arguments[0], nil
}

// spendOnPattern accounts for a regular expression that is not a constant.
func spendOnPattern(ev *evaluation, _ int, arguments []any) (any, error) {
	return arguments[0], ev.spend(patternSize(textOf(arguments, 0), ev.room()))
}
