package ruby

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// assigner is the compiled left of an assignment.
type assigner func(m *machine, f *frame, v value)

func (f *frame) up(levels int) *frame {
	for range levels {
		f = f.outer
	}
	return f
}

func (c *compiler) local(n *syntax.Local) code {
	up, slot := n.Up, n.Slot
	if up == 0 {
		return func(_ *machine, f *frame) value { return f.locals[slot] }
	}
	return func(_ *machine, f *frame) value { return f.up(up).locals[slot] }
}

func isInstanceVariable(name string) bool { return name[0] == '@' && name[1] != '@' }

// specialVariable compiles a global variable that Ruby sets, and returns nil for any other name.
func specialVariable(name string) code {
	ofMatch := func(part func(*machine, *match) value) code {
		return func(m *machine, _ *frame) value {
			if m.lastMatch == nil {
				return nil
			}
			return part(m, m.lastMatch)
		}
	}
	group, err := strconv.Atoi(name[1:])
	switch {
	case name == "$&" || name[0] == '$' && err == nil && group > 0:
		return ofMatch(func(m *machine, found *match) value { return found.group(m, group) })
	case name == "$+":
		return ofMatch(func(m *machine, found *match) value { return found.lastGroup(m) })
	case name == "$~":
		return ofMatch(func(_ *machine, found *match) value { return found })
	case name == "$`":
		return ofMatch(func(m *machine, found *match) value { return found.before(m) })
	case name == "$'":
		return ofMatch(func(m *machine, found *match) value { return found.after(m) })
	case name == "$!":
		return func(m *machine, _ *frame) value {
			if m.lastError == nil {
				return nil
			}
			return m.lastError.exception
		}
	case name == "$/" || name == "$0":
		return func(m *machine, _ *frame) value {
			if name == "$0" {
				return m.str("pipeline")
			}
			return m.str("\n")
		}
	case name == "$stdout" || name == "$stderr":
		return func(m *machine, _ *frame) value { return m.lib.constants["STDOUT"] }
	}
	return nil
}

// ownerOf returns the object that holds a variable. A class variable outside any class is global, because
// all of Logstash's ruby filters share a class.
func (m *machine) ownerOf(f *frame, name string, assigning bool) value {
	if isInstanceVariable(name) {
		return f.self
	}
	if name[0] == '$' || f.scope.outer == nil {
		return m.globalsFor(name, assigning)
	}
	for _, ancestor := range f.scope.class.ancestors {
		if ancestor.index(name) >= 0 {
			return ancestor
		}
	}
	return f.scope.class
}

func (c *compiler) noteVariable(name string) {
	if !isInstanceVariable(name) {
		c.program.usesGlobals = true
	}
}

func (c *compiler) variable(n *syntax.Variable) code {
	if special := specialVariable(n.Name); special != nil {
		return special
	}
	c.noteVariable(n.Name)
	if n.Name == "@logger" {
		return func(m *machine, f *frame) value {
			if own := m.instanceVariable(f.self, n.Name); own != nil || f.self != m.program.main {
				return own
			}
			return m.lib.logger
		}
	}
	return func(m *machine, f *frame) value { return m.instanceVariable(m.ownerOf(f, n.Name, false), n.Name) }
}

func (c *compiler) variableExists(n *syntax.Variable) (description string, exists code) {
	description = "global-variable"
	if special := specialVariable(n.Name); special != nil {
		return description, special
	}
	c.noteVariable(n.Name)
	if isInstanceVariable(n.Name) {
		description = "instance-variable"
	} else if strings.HasPrefix(n.Name, "@@") {
		description = "class variable"
	}
	return description, func(m *machine, f *frame) value {
		_, all := variablesOf(m.ownerOf(f, n.Name, false))
		return all != nil && all.index(n.Name) >= 0
	}
}

func (m *machine) constant(s *scope, name string) value {
	v, found := m.findConstant(s, name)
	if !found {
		m.raise("NameError", "uninitialized constant %s", name)
	}
	return v
}

func (c *compiler) constant(n *syntax.Constant) code {
	at, top := c.place(n), c.program.top
	if n.Scope == nil {
		return func(m *machine, f *frame) value {
			m.at = at
			if n.Top {
				return m.constant(top, n.Name)
			}
			return m.constant(f.scope, n.Name)
		}
	}
	owner := c.constantOwner(n)
	return func(m *machine, f *frame) value {
		in := owner(m, f)
		v, found := in.constant(n.Name)
		if !found {
			m.at = at
			m.raise("NameError", "uninitialized constant %s::%s", in.name, n.Name)
		}
		return v
	}
}

// constantOwner compiles to the class that gets a constant when it is set.
func (c *compiler) constantOwner(n *syntax.Constant) func(*machine, *frame) *class {
	owner, top := c.value(n.Scope), c.program.top
	return func(m *machine, f *frame) *class {
		switch {
		case n.Top:
			return top.class
		case n.Scope == nil:
			return f.scope.class
		}
		return as[*class](m, owner(m, f), "Module")
	}
}

func (c *compiler) assigner(target syntax.Node) assigner {
	at := c.place(target)
	switch n := target.(type) {
	case *syntax.Local:
		up, slot := n.Up, n.Slot
		if up == 0 {
			return func(_ *machine, f *frame, v value) { f.locals[slot] = v }
		}
		return func(m *machine, f *frame, v value) {
			f = f.up(up)
			if f.kept {
				m.replacing(&f.header, f.locals[slot], v)
			}
			f.locals[slot] = v
		}
	case *syntax.Variable:
		c.noteVariable(n.Name)
		return func(m *machine, f *frame, v value) {
			m.at = at
			m.setInstanceVariable(m.ownerOf(f, n.Name, true), n.Name, v)
		}
	case *syntax.Constant:
		owner := c.constantOwner(n)
		return func(m *machine, f *frame, v value) {
			m.at = at
			m.setConstant(owner(m, f), n.Name, v)
		}
	case *syntax.Call:
		receiver := c.value(n.Receiver)
		push := c.pusher(n.Args)
		setter := c.program.selector(n.Name + "=")
		return func(m *machine, f *frame, v value) {
			self, base := receiver(m, f), len(m.stack)
			if self == nil && n.Safe {
				return
			}
			push(m, f)
			m.push(v)
			m.at = at
			m.dispatch(setter, self, call{args: m.stack[base:]})
			m.stack = m.stack[:base]
		}
	case *syntax.Targets:
		return c.targets(n)
	}
	c.fault(Invalid, target.Line(), "syntax error: this cannot be assigned to")
	return func(*machine, *frame, value) {}
}

func (c *compiler) targets(n *syntax.Targets) assigner {
	splat := slices.IndexFunc(n.List, func(target syntax.Node) bool { return is[*syntax.Splat](target) })
	assigners := make([]assigner, len(n.List))
	for i, target := range n.List {
		if i == splat {
			target = target.(*syntax.Splat).Value
		}
		assigners[i] = func(*machine, *frame, value) {}
		if target != nil {
			assigners[i] = c.assigner(target)
		}
	}
	return func(m *machine, f *frame, v value) {
		items := []value{v}
		if list, ok := v.(*array); ok {
			items = list.items
		}
		m.step(len(assigners) / 4)
		for i, assign := range assigners {
			switch {
			case i == splat:
				taken := max(len(items)-(len(assigners)-i-1), 0)
				assign(m, f, m.copyOf(items[:taken]))
				items = items[taken:]
			case len(items) == 0:
				assign(m, f, nil)
			default:
				assign(m, f, items[0])
				items = items[1:]
			}
		}
	}
}

func (c *compiler) assign(n *syntax.Assign) code {
	if target, ok := n.Target.(*syntax.Call); ok && n.Operator != "" {
		return c.updateThroughCall(n, target)
	}
	assign := c.assigner(n.Target)
	if n.Operator == "" {
		right := c.value(n.Value)
		return func(m *machine, f *frame) value {
			v := right(m, f)
			assign(m, f, v)
			return v
		}
	}
	old, update := c.value(n.Target), c.update(n)
	if is[*syntax.Constant](n.Target) && n.Operator == "||" {
		read := old
		old = func(m *machine, f *frame) value {
			v, _ := m.rescued(func() value { return read(m, f) })
			return v
		}
	}
	return func(m *machine, f *frame) value {
		v, changed := update(m, f, old(m, f))
		if changed {
			assign(m, f, v)
		}
		return v
	}
}

// update compiles the operator and the right of a += b.
func (c *compiler) update(n *syntax.Assign) func(m *machine, f *frame, old value) (v value, changed bool) {
	right := c.value(n.Value)
	if n.Operator == "||" || n.Operator == "&&" {
		and := n.Operator == "&&"
		return func(m *machine, f *frame, old value) (value, bool) {
			if truthy(old) != and {
				return old, false
			}
			return right(m, f), true
		}
	}
	operate := c.operator(n.Operator, c.place(n))
	return func(m *machine, f *frame, old value) (value, bool) { return operate(m, old, right(m, f)), true }
}

// updateThroughCall compiles a[i] += b, in which a and i are evaluated once.
func (c *compiler) updateThroughCall(n *syntax.Assign, target *syntax.Call) code {
	receiver := c.value(target.Receiver)
	push := c.pusher(target.Args)
	update := c.update(n)
	at := c.place(n)
	getter, setter := c.program.selector(target.Name), c.program.selector(target.Name+"=")
	return func(m *machine, f *frame) value {
		self, base := receiver(m, f), len(m.stack)
		if self == nil && target.Safe {
			return nil
		}
		push(m, f)
		m.at = at
		v, changed := update(m, f, m.dispatch(getter, self, call{args: m.stack[base:]}))
		if changed {
			m.push(v)
			m.at = at
			m.dispatch(setter, self, call{args: m.stack[base:]})
		}
		m.stack = m.stack[:base]
		return v
	}
}
