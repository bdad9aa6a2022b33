package ruby

import "github.com/pipeline/pipeline/internal/lang/ruby/syntax"

// checkFiles finds the uses of files that can never work. It passes over a method that events call, other
// than filter, since that may read a file once for register and remember it.
func (c *checker) checkFiles(tree syntax.Node, forEvents bool) {
	syntax.Walk(tree, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Defined:
			return false
		case *syntax.Def:
			isFilter := c.role == scriptFile && n.Name == "filter" && c.isTopLevel(n)
			c.checkFiles(n.Function, forEvents || isFilter)
			return false
		case *syntax.Call:
			c.checkFileCall(n, forEvents)
		}
		return true
	})
}

func (c *checker) isTopLevel(n *syntax.Def) bool {
	for _, def := range c.code.definitions {
		if def.code.tree == n.Function {
			return true
		}
	}
	return false
}

func (c *checker) checkFileCall(n *syntax.Call, forEvents bool) {
	receiver, ok := n.Receiver.(*syntax.Constant)
	if !ok || c.defined[receiver.Name] {
		return
	}
	owner, builtin := c.program.builtinConstant(receiver)
	if !builtin {
		return
	}
	m := machine{lib: c.program.lib, run: run{program: c.program}}
	switch called := m.findMethod(owner, n.Name); {
	case called == nil || called.traits&readsFiles == 0:
	case (n.Name == "open" || n.Name == "new") && isWriteMode(literalMode(n.Args)):
		c.fault(Unsupported, n.Line(), cannotWrite)
	case forEvents:
		c.fault(Unsupported, n.Line(), "%s.%s cannot run for an event: read files in init or register, or %s", constantName(receiver), n.Name, wayOut)
	}
}

// literalMode returns the mode among the arguments of File.open, or "r" if none is written out.
func literalMode(args []syntax.Node) string {
	if len(args) < 2 {
		return "r"
	}
	mode := args[1]
	if keywords, ok := mode.(*syntax.Hash); ok {
		for i := 0; i < len(keywords.Pairs); i += 2 {
			if key, _ := syntax.Name(keywords.Pairs[i]); key == "mode" {
				mode = keywords.Pairs[i+1]
			}
		}
	}
	if text, ok := syntax.Name(mode); ok {
		return text
	}
	return "r"
}
