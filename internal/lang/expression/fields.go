package expression

import (
	"fmt"
	"strconv"

	"github.com/expr-lang/expr/ast"

	"github.com/pipeline/pipeline/core/event"
)

// fields are the nodes of a tree that read a field, with the path that each reads.
type fields map[ast.Node]event.Path

// bindFields replaces each name, with the constant members that follow it, by a read of that field.
func bindFields(root *ast.Node) (fields, error) {
	b := &binder{fields: fields{}, variables: variablesIn(*root), paths: map[string]*event.Path{}}
	ast.Walk(root, b)
	return b.fields, b.err
}

// variablesIn returns the names that a tree declares with let.
func variablesIn(root ast.Node) map[string]bool {
	variables := map[string]bool{}
	ast.Find(root, func(node ast.Node) bool {
		if let, ok := node.(*ast.VariableDeclaratorNode); ok {
			variables[let.Name] = true
		}
		return false
	})
	return variables
}

type binder struct {
	fields    fields
	variables map[string]bool
	paths     map[string]*event.Path // one for each field, however often it is named
	err       error
}

// Visit sees a node after its children.
func (b *binder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "$env" {
			b.bind(node, event.Path{})
		} else if !b.variables[n.Value] {
			b.bind(node, event.PathOf(n.Value))
		}
	case *ast.ChainNode:
		if _, ok := b.fields[n.Node]; ok {
			*node = n.Node
		}
	case *ast.MemberNode:
		parent, ofField := b.fields[n.Node]
		if key, constant := constantKey(n.Property); ofField && constant {
			b.bind(node, parent.Child(key))
		} else if !n.Method {
			n.Optional = true
			*node = &ast.ChainNode{Node: n}
		}
	case *ast.CallNode:
		if path, ok := b.fields[n.Callee]; ok {
			b.err = fmt.Errorf("%s is not a function", path)
		}
	}
}

func (b *binder) bind(node *ast.Node, path event.Path) {
	name := fmt.Sprintf("%q", path.Keys())
	if b.paths[name] == nil {
		b.paths[name] = &path
	}
	ast.Patch(node, call("$field", environment(), &ast.ConstantNode{Value: b.paths[name]}))
	b.fields[*node] = path
}

func constantKey(node ast.Node) (string, bool) {
	v := constant(node)
	if n, ok := v.Int(); ok {
		return strconv.FormatInt(n, 10), true
	}
	return v.String(), v.Kind() == event.String
}

// constant returns the value of a scalar literal, or Missing.
func constant(node ast.Node) event.Value {
	switch n := node.(type) {
	case *ast.NilNode:
		return event.Nil()
	case *ast.BoolNode:
		return event.Boolean(n.Value)
	case *ast.StringNode:
		return event.Text(n.Value)
	case *ast.IntegerNode:
		return event.Int(int64(n.Value))
	case *ast.FloatNode:
		return event.Float(n.Value)
	case *ast.UnaryNode:
		if integer, ok := n.Node.(*ast.IntegerNode); ok && n.Operator == "-" {
			return event.Int(-int64(integer.Value))
		}
	}
	return event.Value{}
}

// environment is the node that gives the [evaluation].
func environment() ast.Node { return &ast.IdentifierNode{Value: "$env"} }

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}
