package ruby

import (
	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// code is a compiled expression.
type code func(m *machine, f *frame) value

// compiler turns the tree of one script into code.
type compiler struct {
	*Script
	nodes  int
	unread map[*syntax.Call]bool // see findUnread
	*unit
}

type unitKind uint8

const (
	methodBody unitKind = iota
	blockBody
)

// unit is the function being compiled.
type unit struct {
	compiled       *function
	kind           unitKind
	outer          *unit
	depth, deepest int
	loops, rescues int // around the present node
	// jumps counts the jumps so far, and thrownJumps those that are thrown and not yet caught.
	jumps, thrownJumps int
}

func (c *compiler) place(n syntax.Node) place { return place{c.source, c.source.Line + n.Line() - 1} }

func (c *compiler) function(tree *syntax.Function, kind unitKind) *function {
	f := &function{tree: tree, plain: true}
	c.unit = &unit{compiled: f, kind: kind, outer: c.unit}
	for i, written := range tree.Params {
		p := param{Param: written, fallback: c.value(written.Default)}
		if p.Pattern != nil {
			p.pattern = c.assigner(p.Pattern)
		}
		switch p.Kind {
		case syntax.Required:
			f.required++
		case syntax.Optional:
			f.optional++
		case syntax.Rest:
			f.hasRest = true
		case syntax.Keyword, syntax.KeywordRest:
			f.hasKeywords = true
		}
		f.plain = f.plain && p.Kind == syntax.Required && p.Pattern == nil && p.Slot == i
		f.params = append(f.params, p)
	}
	f.body = c.statement(tree.Body)
	f.levels = 1 + c.deepest/8
	c.unit = c.outer
	return f
}

func constant(v value) code { return func(*machine, *frame) value { return v } }

// statement compiles a node whose code may give a jump, for the code around it to pass on.
func (c *compiler) statement(n syntax.Node) code {
	thrown := c.thrownJumps
	run := c.node(n)
	if c.thrownJumps == thrown {
		return run
	}
	c.thrownJumps = thrown
	return func(m *machine, f *frame) value {
		result, thrown := m.try(func() value { return run(m, f) })
		if is[jump](thrown) {
			return thrown
		}
		if thrown != nil {
			panic(thrown)
		}
		return result
	}
}

// value compiles a node whose result is used. A jump within it, as in `a = b || return`, is thrown to the
// nearest statement.
func (c *compiler) value(n syntax.Node) code {
	jumps := c.jumps
	run := c.node(n)
	if c.jumps == jumps {
		return run
	}
	c.thrownJumps++
	return func(m *machine, f *frame) value {
		result := run(m, f)
		if is[jump](result) {
			panic(result)
		}
		return result
	}
}

func (c *compiler) values(nodes []syntax.Node) []code {
	all := make([]code, len(nodes))
	for i, n := range nodes {
		all[i] = c.value(n)
	}
	return all
}

func (c *compiler) node(n syntax.Node) code {
	c.nodes++
	u := c.unit
	u.depth++
	u.deepest = max(u.deepest, u.depth)
	defer func() { u.depth-- }()
	switch n := n.(type) {
	case nil:
		return constant(nil)
	case *syntax.Literal:
		return constant(n.Value)
	case *syntax.Self:
		return func(_ *machine, f *frame) value { return f.self }
	case *syntax.Text:
		return c.text(n)
	case *syntax.Interpolation:
		return c.interpolation(n)
	case *syntax.Symbol:
		return c.symbol(n)
	case *syntax.Regexp:
		return c.regexp(n)
	case *syntax.Array:
		return c.array(n.Items)
	case *syntax.Hash:
		return c.hash(n)
	case *syntax.Range:
		return c.span(n)
	case *syntax.Local:
		return c.local(n)
	case *syntax.Variable:
		return c.variable(n)
	case *syntax.Constant:
		return c.constant(n)
	case *syntax.Assign:
		return c.assign(n)
	case *syntax.Call:
		return c.call(n)
	case *syntax.Super:
		return c.super(n)
	case *syntax.Yield:
		return c.yield(n)
	case *syntax.NamedMatch:
		return c.namedMatch(n)
	case *syntax.Lambda:
		return c.lambda(n)
	case *syntax.Def:
		return c.def(n)
	case *syntax.Class:
		return c.class(n)
	case *syntax.Defined:
		return c.defined(n.Value)
	}
	return c.control(n)
}

func (c *compiler) text(n *syntax.Text) code {
	literal := str{s: n.Value, content: examine(n.Value), ownsBytes: true}
	return func(m *machine, _ *frame) value {
		m.charge(objectSize)
		copied := literal
		return &copied
	}
}

// plainText compiles a string's node to code that makes no object of it.
func (c *compiler) plainText(n syntax.Node) func(*machine, *frame) string {
	if text, ok := n.(*syntax.Text); ok {
		return func(*machine, *frame) string { return text.Value }
	}
	run := c.value(n)
	return func(m *machine, f *frame) string { return m.toS(run(m, f)) }
}

func (c *compiler) interpolation(n *syntax.Interpolation) code {
	var parts []func(*machine, *frame) string
	for _, part := range n.Parts {
		parts = append(parts, c.plainText(part))
	}
	return func(m *machine, f *frame) value {
		m.step(len(parts))
		b := m.builder()
		for _, part := range parts {
			b.add(part(m, f))
		}
		return b.str()
	}
}

func (c *compiler) symbol(n *syntax.Symbol) code {
	if name, ok := syntax.Name(n); ok {
		return constant(symbol(name))
	}
	name := c.plainText(n.Name)
	return func(m *machine, f *frame) value { return m.symbol(name(m, f)) }
}

func (c *compiler) regexp(n *syntax.Regexp) code {
	flags := parseRegexpFlags(n.Flags)
	if source, ok := syntax.Name(n.Source); ok {
		re, err := compileRegexp(source, flags)
		if err != nil {
			c.fault(Invalid, n.Line(), "the regular expression /%s/ cannot be used: %v", source, err)
			return constant(nil)
		}
		c.program.assets = append(c.program.assets, re.Asset())
		return constant(re)
	}
	source, at := c.plainText(n.Source), c.place(n)
	return func(m *machine, f *frame) value {
		text := source(m, f)
		m.at = at
		return m.newRegexp(text, flags)
	}
}

// pusher compiles a list, which may have splats, to code that leaves its values on the stack.
func (c *compiler) pusher(nodes []syntax.Node) func(*machine, *frame) {
	items, splats := make([]code, len(nodes)), make([]bool, len(nodes))
	for i, n := range nodes {
		if splat, ok := n.(*syntax.Splat); ok {
			n = splat.Value
			splats[i] = true
		}
		items[i] = c.value(n)
	}
	return func(m *machine, f *frame) {
		m.step(len(items) / 4)
		for i, item := range items {
			v := item(m, f)
			if !splats[i] {
				m.push(v)
				continue
			}
			for _, spread := range m.toArray(v).items {
				m.push(spread)
			}
		}
	}
}

func (m *machine) push(v value) {
	if len(m.stack) == cap(m.stack) {
		m.charge(2 * len(m.stack) * slotSize)
	}
	m.stack = append(m.stack, v)
}

func (c *compiler) array(items []syntax.Node) code {
	push := c.pusher(items)
	return func(m *machine, f *frame) value {
		base := len(m.stack)
		push(m, f)
		list := m.copyOf(m.stack[base:])
		m.stack = m.stack[:base]
		return list
	}
}

func (c *compiler) hash(n *syntax.Hash) code {
	pairs := c.values(n.Pairs)
	return func(m *machine, f *frame) value {
		h := m.newHash()
		h.reserve(m, len(pairs)/2)
		for i := 0; i < len(pairs); i += 2 {
			if n.Pairs[i] == nil {
				h.merge(m, pairs[i+1](m, f), nil)
			} else {
				h.set(m, pairs[i](m, f), pairs[i+1](m, f))
			}
		}
		return h
	}
}

func (c *compiler) span(n *syntax.Range) code {
	from := c.value(n.From)
	to := c.value(n.To)
	at := c.place(n)
	return func(m *machine, f *frame) value {
		first, last := from(m, f), to(m, f)
		m.at = at
		return m.newSpan(first, last, n.Exclusive)
	}
}

func (c *compiler) lambda(n *syntax.Lambda) code {
	body := c.function(n.Function, blockBody)
	return func(m *machine, f *frame) value {
		return m.keep(&proc{code: body, outer: f, self: f.self, scope: f.scope, lambda: true})
	}
}

func (c *compiler) def(n *syntax.Def) code {
	const statementDepth = 2 // within a sequence at most
	body := c.function(n.Function, methodBody)
	owner := c.value(n.Owner)
	at := c.place(n)
	if n.Owner == nil && c.depth <= statementDepth {
		c.compiled.definitions = append(c.compiled.definitions, definition{n.Name, body})
	}
	return func(m *machine, f *frame) value {
		m.at = at
		m.step(1)
		if target, ok := owner(m, f).(*class); ok {
			m.addMethod(target.meta, &method{name: n.Name, code: body, scope: f.scope})
		} else {
			m.define(f.scope, n.Name, body)
		}
		return symbol(n.Name)
	}
}

func (c *compiler) class(n *syntax.Class) code {
	body := c.function(n.Function, methodBody)
	parent := c.value(n.Parent)
	at := c.place(n)
	if n.Name == nil {
		return func(m *machine, f *frame) value {
			m.at = at
			m.charge(objectSize)
			owner := as[*class](m, f.self, "Class")
			return m.runBody(body, owner, &scope{class: owner, outer: f.scope, singleton: true}, call{})
		}
	}
	owner := c.constantOwner(n.Name)
	return func(m *machine, f *frame) value {
		m.at = at
		m.charge(objectSize)
		opened := m.openClass(owner(m, f), n, parent(m, f))
		return m.runBody(body, opened, &scope{class: opened, outer: f.scope}, call{})
	}
}

// openClass finds the class that n names, or makes it.
func (m *machine) openClass(owner *class, n *syntax.Class, parent value) *class {
	existing := owner.constants.get(n.Name.Name)
	if builtin := m.lib.constants[n.Name.Name]; existing == nil && parent == nil && owner == m.program.top.class {
		existing = builtin
	}
	if existing != nil {
		return as[*class](m, existing, "Class")
	}
	if parent == nil {
		parent = m.lib.object
	}
	made := m.subclass(parent)
	if n.Module {
		made = newClass("", nil)
		made.module = true
	}
	m.setConstant(owner, n.Name.Name, made)
	return made
}
