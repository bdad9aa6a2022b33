package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/pipeline/pipeline/internal/lang/guard"
)

// Guards implements guard.Guarded.
func (x Expression) Guards() []guard.Guard { return x.guards }

// guards returns what a node needs of fields in order to hold.
func (f fields) guards(node ast.Node) []guard.Guard {
	n, ok := node.(*ast.BinaryNode)
	if !ok {
		return nil
	}
	switch n.Operator {
	case "and", "&&":
		return guard.Both(f.guards(n.Left), f.guards(n.Right))
	case "or", "||":
		return guard.Either(f.guards(n.Left), f.guards(n.Right))
	case "==":
		return guard.Both(f.guard(n.Left, false, n.Right), f.guard(n.Right, false, n.Left))
	case "in":
		if list, ok := n.Right.(*ast.ArrayNode); ok {
			return f.guard(n.Left, false, list.Nodes...)
		}
		return f.guard(n.Right, true, n.Left)
	}
	return nil
}

// guard returns the guard that a field has one of some texts, if that is what the nodes are.
func (f fields) guard(subject ast.Node, inList bool, texts ...ast.Node) []guard.Guard {
	path, isField := f[subject]
	if !isField {
		return nil
	}
	g := guard.Guard{Field: path, InList: inList}
	for _, node := range texts {
		text, ok := node.(*ast.StringNode)
		if !ok {
			return nil
		}
		g.Texts = append(g.Texts, text.Value)
	}
	return []guard.Guard{g}
}
