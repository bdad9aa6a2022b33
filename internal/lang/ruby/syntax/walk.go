package syntax

// Children returns the nodes and functions directly within n, in the order written.
func Children(n Node) []Node {
	var all []Node
	add := func(nodes ...Node) {
		for _, child := range nodes {
			if child != nil {
				all = append(all, child)
			}
		}
	}
	addClauses := func(clauses []Clause) {
		for _, clause := range clauses {
			add(clause.Patterns...)
			add(clause.Target, clause.Body)
		}
	}
	switch n := n.(type) {
	case *Interpolation:
		add(n.Parts...)
	case *Symbol:
		add(n.Name)
	case *Regexp:
		add(n.Source)
	case *Array:
		add(n.Items...)
	case *Hash:
		add(n.Pairs...)
	case *Range:
		add(n.From, n.To)
	case *Splat:
		add(n.Value)
	case *Constant:
		add(n.Scope)
	case *Targets:
		add(n.List...)
	case *Assign:
		add(n.Target, n.Value)
	case *Call:
		add(n.Receiver)
		add(n.Args...)
		add(n.BlockArg)
		if n.Block != nil {
			add(n.Block)
		}
	case *Super:
		return Children(n.Call)
	case *Yield:
		add(n.Args...)
	case *NamedMatch:
		add(n.Call)
	case *Logical:
		add(n.Left, n.Right)
	case *Not:
		add(n.Value)
	case *Defined:
		add(n.Value)
	case *Sequence:
		add(n.List...)
	case *If:
		add(n.Condition, n.Then, n.Else)
	case *While:
		add(n.Condition, n.Body)
	case *For:
		add(n.Target, n.Source, n.Body)
	case *Case:
		add(n.Subject)
		addClauses(n.Whens)
		add(n.Else)
	case *Begin:
		add(n.Body)
		addClauses(n.Rescues)
		add(n.Else, n.Ensure)
	case *Jump:
		add(n.Value)
	case *Lambda:
		add(n.Function)
	case *Def:
		add(n.Owner, n.Function)
	case *Class:
		add(n.Parent, n.Function)
	case *Function:
		for _, param := range n.Params {
			add(param.Default)
			if param.Pattern != nil {
				add(param.Pattern)
			}
		}
		add(n.Body)
	}
	return all
}

// Walk calls visit for n and, where that returns true, for what is within it.
func Walk(n Node, visit func(Node) bool) {
	if n != nil && visit(n) {
		for _, child := range Children(n) {
			Walk(child, visit)
		}
	}
}

// Name returns the text of a string or a symbol that has no interpolation.
func Name(n Node) (string, bool) {
	switch n := n.(type) {
	case *Text:
		return n.Value, true
	case *Symbol:
		return Name(n.Name)
	}
	return "", false
}
