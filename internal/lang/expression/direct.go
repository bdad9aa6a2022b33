package expression

import (
	"bytes"
	"cmp"
	"regexp"

	"github.com/expr-lang/expr/ast"

	"github.com/pipeline/pipeline/core/event"
)

// operand evaluates part of an expression straight on an event's bytes. It returns Missing, never
// a guess, for operands of kinds that it does not handle; the virtual machine then decides. item is
// the element that # stands for.
type operand func(e *event.Event, item event.Value) event.Value

// operand compiles a node, or returns nil if it is not of a common form.
func (f fields) operand(node ast.Node) operand {
	if path, ok := f[node]; ok {
		return func(e *event.Event, item event.Value) event.Value {
			if v := e.Get(path); v.Exists() {
				return v
			}
			return event.Nil()
		}
	}
	if v := constant(node); v.Exists() {
		return func(*event.Event, event.Value) event.Value { return v }
	}
	switch n := node.(type) {
	case *ast.UnaryNode:
		if inner := f.condition(n.Node); inner != nil && (n.Operator == "not" || n.Operator == "!") {
			return func(e *event.Event, item event.Value) event.Value { return negate(inner(e, item)) }
		}
	case *ast.BinaryNode:
		return f.binary(n)
	case *ast.BuiltinNode:
		return f.function(n)
	case *ast.ChainNode:
		return f.member(n)
	case *ast.PointerNode:
		if n.Name == "" {
			return func(_ *event.Event, item event.Value) event.Value { return item }
		}
	}
	return nil
}

// condition compiles a node to whether it holds.
func (f fields) condition(node ast.Node) operand {
	inner := f.operand(node)
	if inner == nil {
		return nil
	}
	return func(e *event.Event, item event.Value) event.Value {
		v := inner(e, item)
		if !v.Exists() {
			return v
		}
		return event.Boolean(holds(v))
	}
}

// holds is [truthy] for a value of an event.
func holds(v event.Value) bool { return v.Bool() || v.Kind() != event.Bool && v.Kind() != event.Null }

func (f fields) binary(n *ast.BinaryNode) operand {
	switch n.Operator {
	case "and", "&&":
		return shortCircuit(f.condition(n.Left), f.condition(n.Right), false)
	case "or", "||":
		return shortCircuit(f.condition(n.Left), f.condition(n.Right), true)
	}
	left := f.operand(n.Left)
	right := f.operand(n.Right)
	apply := operator(n.Operator)
	if list, ok := n.Right.(*ast.ArrayNode); ok && n.Operator == "in" {
		right, apply = left, inList(list)
	} else if pattern, ok := n.Right.(*ast.StringNode); ok && n.Operator == "matches" {
		if re, err := regexp.Compile(pattern.Value); err == nil {
			apply = onText(func(text, _ []byte) bool { return re.Match(text) })
		}
	}
	if left == nil || right == nil || apply == nil {
		return nil
	}
	return func(e *event.Event, item event.Value) event.Value {
		if a, b := left(e, item), right(e, item); a.Exists() && b.Exists() {
			return apply(a, b)
		}
		return event.Value{}
	}
}

func shortCircuit(left, right operand, decisive bool) operand {
	if left == nil || right == nil {
		return nil
	}
	return func(e *event.Event, item event.Value) event.Value {
		if v := left(e, item); !v.Exists() || v.Bool() == decisive {
			return v
		}
		return right(e, item)
	}
}

// operation is a binary operator. Like an operand, it returns Missing when unsure.
type operation func(a, b event.Value) event.Value

func operator(name string) operation {
	switch name {
	case "==":
		return equal
	case "!=":
		return func(a, b event.Value) event.Value { return negate(equal(a, b)) }
	case "<":
		return byOrder(-1, -1)
	case "<=":
		return byOrder(-1, 0)
	case ">":
		return byOrder(1, 1)
	case ">=":
		return byOrder(0, 1)
	case "startsWith":
		return onText(bytes.HasPrefix)
	case "endsWith":
		return onText(bytes.HasSuffix)
	case "contains":
		return func(a, b event.Value) event.Value { return within(b, a) }
	case "in":
		return within
	case "??":
		return func(a, b event.Value) event.Value {
			if a.Kind() == event.Null {
				return b
			}
			return a
		}
	}
	return nil
}

func negate(v event.Value) event.Value {
	if !v.Exists() {
		return v
	}
	return event.Boolean(!v.Bool())
}

func equal(a, b event.Value) event.Value {
	switch {
	case a.Kind() != b.Kind():
		return event.Boolean(false)
	case a.Kind() == event.Number:
		return event.Boolean(compareNumbers(a, b) == 0)
	case a.Kind() >= event.Array:
		return event.Value{}
	}
	return event.Boolean(bytes.Equal(a.Bytes(), b.Bytes()))
}

func compareNumbers(a, b event.Value) int {
	if i, ok := a.Int(); ok {
		if j, ok := b.Int(); ok {
			return cmp.Compare(i, j)
		}
	}
	x, _ := a.Float()
	y, _ := b.Float()
	return cmp.Compare(x, y)
}

// byOrder is true where comparing its operands gives from low to high.
func byOrder(low, high int) operation {
	return func(a, b event.Value) event.Value {
		var order int
		switch {
		case a.Kind() == event.Null, b.Kind() == event.Null, (a.Kind() == event.String) != (b.Kind() == event.String):
			return event.Boolean(false)
		case a.Kind() == event.String:
			order = bytes.Compare(a.Bytes(), b.Bytes())
		case a.Kind() == event.Number && b.Kind() == event.Number:
			order = compareNumbers(a, b)
		default:
			return event.Value{}
		}
		return event.Boolean(low <= order && order <= high)
	}
}

func onText(test func(a, b []byte) bool) operation {
	return func(a, b event.Value) event.Value {
		switch {
		case a.Kind() == event.Null || b.Kind() == event.Null:
			return event.Boolean(false)
		case a.Kind() == event.String && b.Kind() == event.String:
			return event.Boolean(test(a.Bytes(), b.Bytes()))
		}
		return event.Value{}
	}
}

func within(needle, haystack event.Value) event.Value {
	switch kind := haystack.Kind(); {
	case kind == event.String:
		return event.Boolean(needle.Kind() == event.String && bytes.Contains(haystack.Bytes(), needle.Bytes()))
	case kind == event.Null, kind == event.Array && needle.Kind() < event.Array:
		for element := range haystack.Elements() {
			if equal(needle, element).Bool() {
				return event.Boolean(true)
			}
		}
		return event.Boolean(false)
	}
	return event.Value{}
}

// inList looks for its first operand in a list of literals. It is nil for any other list.
func inList(list *ast.ArrayNode) operation {
	values := make([]event.Value, len(list.Nodes))
	for i, node := range list.Nodes {
		values[i] = constant(node)
		if !values[i].Exists() {
			return nil
		}
	}
	return func(needle, _ event.Value) event.Value {
		for _, v := range values {
			if equal(needle, v).Bool() {
				return event.Boolean(true)
			}
		}
		return event.Boolean(false)
	}
}
