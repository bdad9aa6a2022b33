package ruby

import (
	"fmt"
	"strings"
	"sync/atomic"
)

// call is the arguments of a call. Keywords are a hash at the end.
type call struct {
	args  []value
	block *proc
}

func (c call) has(i int) bool { return i < len(c.args) }

// arg returns nil for an argument that was not given.
func (c call) arg(i int) value { return c.or(i, nil) }

func (c call) or(i int, fallback value) value {
	if i < len(c.args) {
		return c.args[i]
	}
	return fallback
}

// options are the keyword arguments of a built-in method. They may be nil.
type options struct{ *hash }

// options takes the keywords off the arguments.
func (c call) options() (call, options) {
	if last := len(c.args) - 1; last >= 0 {
		if h, ok := c.args[last].(*hash); ok {
			return call{c.args[:last], c.block}, options{h}
		}
	}
	return c, options{}
}

func (o options) get(m *machine, name symbol) value {
	if o.hash == nil {
		return nil
	}
	v, _ := o.lookup(m, name)
	return v
}

func (o options) text(m *machine, name symbol, fallback string) string {
	if v := o.get(m, name); v != nil {
		return m.name(v)
	}
	return fallback
}

// method has one of run, code and body.
type method struct {
	name  string
	owner *class

	run         func(m *machine, self value, c call) value
	least, most int // arguments
	traits      traits

	code  *function // from def
	scope *scope

	body *proc // from define_method
}

// many stands for any number of arguments.
const many = 1 << 30

// traits say what a built-in method does with its receiver.
type traits uint16

const (
	reads   traits = 0
	changes traits = 1 << iota
	// shrinks is for a change that adds nothing, and so is allowed to state that is full.
	shrinks
	// stores is for a method that changes its receiver, but calls changing or replacing itself.
	stores
	// yields is for a method that gives an enumerator if it has no block.
	yields
	needsBlock
	// deep is for a method that changes what its receiver holds too.
	deep
	// reflects is for a method that can reach or change anything, so that a script that calls it is serial.
	reflects
	// readsFiles is for a function that works only while a script initialises.
	readsFiles
)

// def is an entry in a table of built-in methods.
type def[T any] struct {
	names       string // with spaces between them
	least, most int    // arguments
	traits      traits
	run         func(m *machine, self T, c call) value
}

func define[T any](l *library, owner *class, defs []def[T]) {
	for _, d := range defs {
		for name := range strings.FieldsSeq(d.names) {
			owner.setMethod(name, &method{name: name, owner: owner, least: d.least, most: d.most, traits: d.traits, run: d.adapt(name)})
			l.traits[name] |= d.traits
		}
	}
}

func (d def[T]) adapt(name string) func(*machine, value, call) value {
	run, traits := d.run, d.traits
	return func(m *machine, self value, c call) value {
		typed, ok := self.(T)
		switch {
		case !ok && self != nil:
			m.raise("TypeError", "%s does not apply to a %s", name, m.typeName(self))
		case traits == reads:
		case c.block == nil && traits&yields != 0:
			return m.enumerator(self, name, c.args)
		case c.block == nil && traits&needsBlock != 0:
			m.raise("LocalJumpError", "no block given (yield)")
		case traits&(changes|shrinks) != 0:
			m.changingValue(self, traits)
		}
		return run(m, typed, c)
	}
}

func (m *machine) changingValue(v value, how traits) {
	h := v.(mutable).head()
	if h.frozen {
		m.raise("FrozenError", "can't modify frozen %s", m.typeName(v))
	}
	m.saveForRollBack(v.(mutable))
	m.changing(h, how)
}

// selector remembers which method a name stands for in each core class.
type selector struct {
	name  string
	known [coreClasses]atomic.Pointer[method]
}

func (p *Program) selector(name string) *selector {
	if p.selectors[name] == nil {
		p.selectors[name] = &selector{name: name}
	}
	return p.selectors[name]
}

func (s *selector) forget() {
	for i := range s.known {
		s.known[i].Store(nil)
	}
}

func (m *machine) dispatch(s *selector, self value, c call) value {
	core := coreClass(self)
	if core == coreClasses {
		return m.call(self, s.name, c)
	}
	found := s.known[core].Load()
	if found == nil {
		found = m.findMethod(self, s.name)
		if found == nil {
			return m.missing(self, s.name, c, false)
		}
		s.known[core].Store(found)
	}
	return m.invoke(found, self, c)
}

func (m *machine) ownMethod(c *class, name string) *method {
	if added := m.program.extensions[c][name]; added != nil {
		return added
	}
	return c.methods[name]
}

func (m *machine) search(ancestors []*class, name string) *method {
	for _, c := range ancestors {
		if found := m.ownMethod(c, name); found != nil {
			return found
		}
	}
	return nil
}

func (m *machine) findMethod(self value, name string) *method {
	if c, ok := self.(*class); ok {
		if found := m.search(c.meta.ancestors, name); found != nil {
			return found
		}
	}
	return m.search(m.classOf(self).ancestors, name)
}

// respondsTo allows for the methods of a timestamp, which [machine.missing] gives to text that spells one.
func (m *machine) respondsTo(self value, name string) bool {
	if s, ok := self.(*str); ok && s.stamp && m.findMethod(m.asTimestamp(s), name) != nil {
		return true
	}
	return m.findMethod(self, name) != nil
}

// findFunction is findMethod for a call without a receiver.
func (m *machine) findFunction(p *Program, self value, name string) *method {
	found := m.findMethod(self, name)
	if found != nil && found.owner != m.lib.object {
		return found
	}
	if function := p.functions[name]; function != nil {
		return function
	}
	if found != nil {
		return found
	}
	return m.lib.kernel.meta.methods[name]
}

func (m *machine) call(self value, name string, c call) value {
	if found := m.findMethod(self, name); found != nil {
		return m.invoke(found, self, c)
	}
	return m.missing(self, name, c, false)
}

// send is call for Go code, whose recursion it bounds.
func (m *machine) send(self value, name string, args ...value) value {
	m.enter()
	base := len(m.stack)
	m.stack = append(m.stack, args...)
	result := m.call(self, name, call{args: m.stack[base:]})
	m.stack = m.stack[:base]
	m.leave()
	return result
}

func (m *machine) invoke(target *method, self value, c call) value {
	switch {
	case target.run != nil:
		m.checkArity(len(c.args), target.least, target.most)
		m.enter()
		result := target.run(m, self, c)
		m.leave()
		return result
	case target.body != nil:
		body := *target.body
		body.self = self
		body.lambda = true
		return m.callBlock(&body, c)
	}
	f := m.newFrame(target.code, self, target.scope)
	f.method = target
	return m.runFrame(target.code, f, c)
}

func (m *machine) checkArity(given, least, most int) {
	if given >= least && given <= most {
		return
	}
	expected := fmt.Sprint(least)
	if most == many {
		expected += "+"
	} else if most > least {
		expected += fmt.Sprint("..", most)
	}
	m.raise("ArgumentError", "wrong number of arguments (given %d, expected %s)", given, expected)
}

// missing handles a call for which the receiver has no method.
func (m *machine) missing(self value, name string, c call, bare bool) value {
	if s, ok := self.(*str); ok && s.stamp {
		if t := m.asTimestamp(s); m.findMethod(t, name) != nil {
			return m.call(t, name, c)
		}
	}
	if handler := m.findMethod(self, "method_missing"); handler != nil {
		m.charge(len(c.args) * slotSize)
		return m.invoke(handler, self, call{append([]value{symbol(name)}, c.args...), c.block})
	}
	m.failMissing(self, name, bare)
	return nil
}

func (m *machine) failMissing(self value, name string, bare bool) {
	const longest = 65
	receiver := "#<" + m.classOf(self).name + ">"
	s, isString := self.(*str)
	if self == nil || is[bool](self) || isNumber(self) || is[symbol](self) || is[*class](self) || isString && len(s.s) < longest {
		receiver = m.inspect(self) + ":" + m.classOf(self).name
	}
	if bare {
		m.raise("NameError", "undefined local variable or method `%s' for %s", name, receiver)
	}
	m.raise("NoMethodError", "undefined method `%s' for %s", name, receiver)
}
