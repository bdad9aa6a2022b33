package ruby

import (
	"slices"

	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// caller makes a call whose receiver and arguments have been evaluated.
type caller func(m *machine, f *frame, self value, c call) value

func (c *compiler) call(n *syntax.Call) code {
	if n.Receiver == nil {
		return c.functionCall(n)
	}
	if run := c.unreadField(n); run != nil {
		return run
	}
	if run := c.fieldQuery(n); run != nil {
		return run
	}
	receiver := c.value(n.Receiver)
	simple := isPlainCall(n) && !n.Safe
	if simple {
		if run := c.fieldCall(n, receiver); run != nil {
			return run
		}
	}
	if simple && len(n.Args) == 1 {
		argument, operate := c.value(n.Args[0]), c.operator(n.Name, c.place(n))
		return func(m *machine, f *frame) value { return operate(m, receiver(m, f), argument(m, f)) }
	}
	s := c.program.selector(n.Name)
	return c.withArguments(n, receiver, func(m *machine, _ *frame, self value, c call) value { return m.dispatch(s, self, c) })
}

func isSplat(n syntax.Node) bool { return is[*syntax.Splat](n) }

// operator compiles a call with one argument. Those on two integers need no search for a method.
func (c *compiler) operator(name string, at place) func(m *machine, a, b value) value {
	s, onIntegers := c.program.selector(name), integerOperator(name)
	return func(m *machine, a, b value) value {
		m.at = at
		if onIntegers != nil {
			x, xOK := a.(int)
			y, yOK := b.(int)
			if xOK && yOK {
				m.step(1)
				return onIntegers(m, x, y)
			}
		}
		base := len(m.stack)
		m.push(b)
		result := m.dispatch(s, a, call{args: m.stack[base:]})
		m.stack = m.stack[:base]
		return result
	}
}

// fieldCall compiles event.get("name") and its kind with the field reference parsed. It returns nil for
// any other call.
func (c *compiler) fieldCall(n *syntax.Call, receiver code) code {
	operation, arguments := fieldOperation(n.Name)
	if operation == nil || len(n.Args) != arguments {
		return nil
	}
	name, ok := n.Args[0].(*syntax.Text)
	if !ok {
		return nil
	}
	ref, err := field.Parse(name.Value)
	if err != nil {
		return nil
	}
	target := newFieldName(name.Value, ref)
	args := c.values(n.Args)
	s := c.program.selector(n.Name)
	at := c.place(n)
	return func(m *machine, f *frame) value {
		self := receiver(m, f)
		var second value
		if len(args) > 1 {
			second = args[1](m, f)
		}
		m.at = at
		if e, ok := self.(*eventObject); ok {
			m.step(1)
			return operation(m, e, target, second)
		}
		base := len(m.stack)
		m.push(args[0](m, f))
		m.push(second)
		result := m.dispatch(s, self, call{args: m.stack[base : base+len(args)]})
		m.stack = m.stack[:base]
		return result
	}
}

func self(_ *machine, f *frame) value { return f.self }

func (c *compiler) functionCall(n *syntax.Call) code {
	if run := c.frameFunction(n); run != nil {
		return run
	}
	p := c.program
	return c.withArguments(n, self, func(m *machine, _ *frame, self value, c call) value {
		if found := m.findFunction(p, self, n.Name); found != nil {
			return m.invoke(found, self, c)
		}
		return m.missing(self, n.Name, c, n.Bare)
	})
}

// frameFunction compiles the functions that need the caller's frame, and returns nil for any other.
func (c *compiler) frameFunction(n *syntax.Call) code {
	if len(n.Args) > 0 {
		return nil
	}
	switch n.Name {
	case "block_given?":
		return func(_ *machine, f *frame) value { return f.home().block != nil }
	case "__FILE__":
		file := c.source.File
		return func(m *machine, _ *frame) value { return m.str(file) }
	case "__dir__":
		file := c.source.File
		return func(m *machine, _ *frame) value { return m.str(dirname(file)) }
	case "__method__":
		return func(_ *machine, f *frame) value {
			if method := f.home().method; method != nil {
				return symbol(method.name)
			}
			return nil
		}
	case "module_function":
		return func(_ *machine, f *frame) value {
			if f.scope.outer != nil && f.home().method == nil {
				f.scope.moduleFunctions = true
			}
			return nil
		}
	}
	return nil
}

// withArguments compiles the arguments and the block of a call.
func (c *compiler) withArguments(n *syntax.Call, receiver code, target caller) code {
	push := c.pusher(n.Args)
	blockArg := c.blockArgument(n.BlockArg)
	at := c.place(n)
	var block *function
	if n.Block != nil {
		block = c.function(n.Block, blockBody)
	}
	return func(m *machine, f *frame) (result value) {
		self, base := receiver(m, f), len(m.stack)
		if self == nil && n.Safe {
			return nil
		}
		push(m, f)
		var given *proc
		if block != nil {
			given = &proc{code: block, outer: f, self: f.self, scope: f.scope}
		} else if blockArg != nil {
			given = blockArg(m, f)
		}
		m.at = at
		args := call{m.stack[base:], given}
		if block != nil && block.breaks {
			result = m.catch(given, func() value { return target(m, f, self, args) })
		} else {
			result = target(m, f, self, args)
		}
		m.stack = m.stack[:base]
		return result
	}
}

func (c *compiler) blockArgument(n syntax.Node) func(*machine, *frame) *proc {
	if n == nil {
		return nil
	}
	if name, ok := syntax.Name(n); ok && is[*syntax.Symbol](n) {
		block := symbolProc(c.program.selector(name))
		block.header = header{frozen: true, mark: permanent}
		return func(*machine, *frame) *proc { return block }
	}
	run := c.value(n)
	return func(m *machine, f *frame) *proc { return m.toBlock(run(m, f)) }
}

func symbolProc(s *selector) *proc {
	return &proc{lambda: true, native: func(m *machine, args []value) value {
		m.checkArity(len(args), 1, many)
		return m.dispatch(s, args[0], call{args: args[1:]})
	}}
}

func (c *compiler) yield(n *syntax.Yield) code {
	return c.withArguments(&syntax.Call{At: n.At, Args: n.Args}, self, func(m *machine, f *frame, _ value, c call) value {
		block := f.home().block
		if block == nil {
			m.raise("LocalJumpError", "no block given (yield)")
		}
		return m.callBlock(block, c)
	})
}

func (c *compiler) super(n *syntax.Super) code {
	written := *n.Call
	if n.Bare {
		written.Args = c.ownArguments(n.At)
	}
	return c.withArguments(&written, self, func(m *machine, f *frame, self value, c call) value {
		home := f.home()
		if home.method == nil {
			m.raise("RuntimeError", "super called outside of method")
		}
		ancestors := m.classOf(self).ancestors
		if owner, ok := self.(*class); ok {
			ancestors = slices.Concat(owner.meta.ancestors, ancestors)
		}
		overridden := m.search(ancestors[slices.Index(ancestors, home.method.owner)+1:], home.method.name)
		if overridden == nil {
			m.raise("NoMethodError", "super: no superclass method `%s'", home.method.name)
		}
		if c.block == nil {
			c.block = home.block
		}
		return m.invoke(overridden, self, c)
	})
}

// ownArguments returns what passes the parameters of the method being compiled on.
func (c *compiler) ownArguments(line syntax.At) (args []syntax.Node) {
	u, up := c.unit, 0
	for ; u.kind == blockBody; u = u.outer {
		up++
	}
	keywords := &syntax.Hash{At: line}
	for _, p := range u.compiled.tree.Params {
		local := &syntax.Local{At: line, Up: up, Slot: p.Slot}
		switch p.Kind {
		case syntax.Required, syntax.Optional:
			args = append(args, local)
		case syntax.Rest:
			args = append(args, &syntax.Splat{At: line, Value: local})
		case syntax.Keyword:
			keywords.Pairs = append(keywords.Pairs, &syntax.Symbol{At: line, Name: &syntax.Text{At: line, Value: p.Name}}, local)
		case syntax.KeywordRest:
			keywords.Pairs = append(keywords.Pairs, nil, local)
		}
	}
	if keywords.Pairs != nil {
		args = append(args, keywords)
	}
	return args
}

func (c *compiler) namedMatch(n *syntax.NamedMatch) code {
	run := c.value(n.Call)
	var assigners []assigner
	for _, local := range n.Locals {
		assigners = append(assigners, c.assigner(local))
	}
	return func(m *machine, f *frame) value {
		result := run(m, f)
		for i, assign := range assigners {
			var captured value
			if m.lastMatch != nil {
				captured, _ = m.lastMatch.named(m, n.Locals[i].Name)
			}
			assign(m, f, captured)
		}
		return result
	}
}
