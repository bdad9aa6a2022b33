package expression

import (
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/pipeline/pipeline/core/event"
)

// function compiles the functions that ask about a list, which the machine would first have to turn
// into values many times its size.
func (f fields) function(n *ast.BuiltinNode) operand {
	if len(n.Arguments) == 0 {
		return nil
	}
	list := f.operand(n.Arguments[0])
	if list == nil {
		return nil
	}
	if n.Name == "len" {
		return func(e *event.Event, item event.Value) event.Value { return length(list(e, item)) }
	}
	predicate, ok := n.Arguments[len(n.Arguments)-1].(*ast.PredicateNode)
	if !ok {
		return nil
	}
	test := f.operand(predicate.Node)
	switch {
	case test == nil:
		return nil
	case n.Name == "any":
		return search(list, test, true, true)
	case n.Name == "none":
		return search(list, test, true, false)
	case n.Name == "all":
		return search(list, test, false, false)
	}
	return nil
}

func length(v event.Value) event.Value {
	var n int64
	switch v.Kind() {
	case event.String:
		n = int64(utf8.RuneCount(v.Bytes()))
	case event.Array:
		for range v.Elements() {
			n++
		}
	default:
		return event.Value{}
	}
	return event.Int(n)
}

// search gives answer if the test gives sought for some element of a list, and otherwise its opposite.
func search(list, test operand, sought, answer bool) operand {
	return func(e *event.Event, item event.Value) event.Value {
		v := list(e, item)
		if v.Kind() != event.Array {
			return event.Value{}
		}
		for element := range v.Elements() {
			result := test(e, element)
			if result.Kind() != event.Bool {
				return event.Value{}
			}
			if result.Bool() == sought {
				return event.Boolean(answer)
			}
		}
		return event.Boolean(!answer)
	}
}

// member compiles a constant key of something other than a field, as in `.level`.
func (f fields) member(n *ast.ChainNode) operand {
	m, ok := n.Node.(*ast.MemberNode)
	if !ok {
		return nil
	}
	object := f.operand(m.Node)
	key, ok := m.Property.(*ast.StringNode)
	if !ok || object == nil {
		return nil
	}
	return func(e *event.Event, item event.Value) event.Value {
		v := object(e, item)
		if v.Kind() != event.Object && v.Kind() != event.Null {
			return event.Value{}
		}
		found := event.Nil()
		for name, member := range v.Members() {
			if string(name) == key.Value {
				found = member
			}
		}
		return found
	}
}
