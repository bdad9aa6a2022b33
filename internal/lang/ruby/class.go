package ruby

import (
	"slices"
	"strings"
)

// class is a class or a module.
type class struct {
	header
	name   string
	module bool
	parent *class
	// ancestors begins with the class itself, and has its modules, its parent's and so on in the order
	// in which they are searched.
	ancestors []*class
	methods   map[string]*method
	meta      *class // has the methods of the class itself; nil if this is such a class
	constants variables
	variables          // instance and class variables
	members   []string // of a struct
	// extensible says that its objects are instances, so that a script's class can descend from it.
	extensible bool
}

const classSize = 600

func (c *class) className() string {
	if c.module {
		return "Module"
	}
	return "Class"
}

func (c *class) builtin() bool { return c.mark == permanent }

func newClass(name string, parent *class) *class {
	c := newMetaClass(name, parent)
	c.meta = newMetaClass(name, nil)
	if parent != nil {
		c.meta = newMetaClass(name, parent.meta)
		c.extensible = parent.extensible
		c.members = parent.members
	}
	return c
}

func newMetaClass(name string, parent *class) *class {
	c := &class{name: name, parent: parent}
	c.ancestors = []*class{c}
	if parent != nil {
		c.ancestors = append(c.ancestors, parent.ancestors...)
	}
	return c
}

func (c *class) include(module *class) {
	for _, ancestor := range slices.Backward(module.ancestors) {
		if !c.descendsFrom(ancestor) {
			c.ancestors = slices.Insert(c.ancestors, 1, ancestor)
		}
	}
}

func (c *class) descendsFrom(other *class) bool { return slices.Contains(c.ancestors, other) }

func (c *class) setMethod(name string, defined *method) {
	if c.methods == nil {
		c.methods = map[string]*method{}
	}
	c.methods[name] = defined
}

// constant finds one of the class or of its ancestors.
func (c *class) constant(name string) (value, bool) {
	for _, ancestor := range c.ancestors {
		if i := ancestor.constants.index(name); i >= 0 {
			return ancestor.constants.values[i], true
		}
	}
	return nil, false
}

// scope is the classes whose bodies are around some code. The outermost stands for the program.
type scope struct {
	class *class
	outer *scope
	// singleton says that a def goes to the class itself, as in class << self.
	singleton bool
	// moduleFunctions says that a def goes there as well.
	moduleFunctions bool
}

func (m *machine) findConstant(s *scope, name string) (value, bool) {
	for around := s; around != nil; around = around.outer {
		m.scan(len(around.class.constants.names) * slotSize)
		if i := around.class.constants.index(name); i >= 0 {
			return around.class.constants.values[i], true
		}
	}
	if v, ok := s.class.constant(name); ok {
		return v, true
	}
	v, ok := m.lib.constants[name]
	return v, ok
}

func (m *machine) setConstant(owner *class, name string, v value) {
	m.setVariable(&owner.header, &owner.constants, name, v)
	if c, ok := v.(*class); ok && c.name == "" {
		c.name = name
		if owner != m.program.top.class {
			c.name = owner.name + "::" + name
		}
	}
}

// subclass makes a class of a script's.
func (m *machine) subclass(v value) *class {
	const mostAncestors = 32
	parent := as[*class](m, v, "Class")
	if !parent.extensible || len(parent.ancestors) > mostAncestors {
		m.raise("TypeError", "a script's class cannot descend from %s", parent.name)
	}
	m.charge(2 * classSize)
	return newClass("", parent)
}

func (m *machine) include(c *class, modules []value) {
	const mostAncestors = 64
	m.changing(&c.header, changes)
	for _, v := range modules {
		module, ok := v.(*class)
		if !ok || !module.module || len(c.ancestors) > mostAncestors {
			m.raise("TypeError", "cannot include %s", m.inspect(v))
		}
		m.charge(len(module.ancestors) * slotSize)
		c.include(module)
	}
}

// define is a def without an owner.
func (m *machine) define(s *scope, name string, code *function) {
	defined := &method{name: name, code: code, scope: s}
	switch {
	case s.outer == nil:
		m.addMethod(m.program.top.class, defined)
	case s.singleton:
		m.addMethod(s.class.meta, defined)
	default:
		m.addMethod(s.class, defined)
		if s.moduleFunctions {
			m.addMethod(s.class.meta, defined)
		}
	}
}

func (m *machine) addMethod(owner *class, original *method) {
	p := m.program
	added := *original
	added.owner = owner
	if old := m.ownMethod(owner, added.name); old != nil && old.code != nil && old.code == added.code {
		return
	}
	m.charge(3*objectSize + len(added.name))
	if !owner.builtin() {
		m.changing(&owner.header, changes)
		if owner == p.top.class {
			p.functions[added.name] = &added
		}
		owner.setMethod(added.name, &added)
		return
	}
	m.changing(&p.main.header, changes)
	if p.extensions == nil {
		p.extensions = map[*class]map[string]*method{}
	}
	if p.extensions[owner] == nil {
		p.extensions[owner] = map[string]*method{}
	}
	p.extensions[owner][added.name] = &added
	if s := p.selectors[added.name]; s != nil {
		s.forget()
	}
}

func (m *machine) addAccessors(owner *class, c call, reader, writer bool) value {
	for _, arg := range c.args {
		name := m.name(arg)
		m.addAccessor(owner, name, "@"+name, reader, writer)
	}
	return nil
}

func (m *machine) addAccessor(owner *class, name, variable string, reader, writer bool) {
	if reader {
		m.addMethod(owner, &method{name: name, run: func(m *machine, self value, _ call) value {
			return m.instanceVariable(self, variable)
		}})
	}
	if writer {
		m.addMethod(owner, &method{name: name + "=", least: 1, most: 1, run: func(m *machine, self value, c call) value {
			return m.setInstanceVariable(self, variable, c.args[0])
		}})
	}
}

func variablesOf(self value) (*header, *variables) {
	switch self := self.(type) {
	case *instance:
		return &self.header, &self.variables
	case *class:
		return &self.header, &self.variables
	}
	return nil, nil
}

func (m *machine) instanceVariable(self value, name string) value {
	if _, all := variablesOf(self); all != nil {
		m.scan(len(all.names) * slotSize)
		return all.get(name)
	}
	return nil
}

func (m *machine) setInstanceVariable(self value, name string, to value) value {
	h, all := variablesOf(self)
	if all == nil {
		m.raise("FrozenError", "a %s cannot have instance variables", m.typeName(self))
	}
	m.saveForRollBack(self.(mutable))
	m.setVariable(h, all, name, to)
	return to
}

// evaluateIn runs a block as the body of a class.
func (m *machine) evaluateIn(c *class, block *proc) value {
	if block == nil {
		return nil
	}
	body := *m.keep(block)
	body.self = c
	body.scope = &scope{class: c, outer: m.program.top}
	return m.yield(&body, c)
}

func (m *machine) instantiate(c *class, args call) value {
	if !c.extensible {
		m.failMissing(c, "new", false)
	}
	object := m.newInstance(c)
	m.call(object, "initialize", args)
	return object
}

func (l *library) addClasses() {
	define(l, l.classes["Module"], []def[*class]{
		{"name to_s inspect", 0, 0, reads, func(m *machine, c *class, _ call) value { return m.str(c.name) }},
		{"===", 1, 1, reads, func(m *machine, c *class, a call) value { return m.isA(a.args[0], c) }},
		{"<=", 1, 1, reads, func(m *machine, c *class, a call) value { return c.descendsFrom(as[*class](m, a.args[0], "Class")) }},
		{"<", 1, 1, reads, func(m *machine, c *class, a call) value {
			return c != a.args[0] && c.descendsFrom(as[*class](m, a.args[0], "Class"))
		}},
		{"ancestors", 0, 0, reads, func(m *machine, c *class, _ call) value {
			return mapped(m, c.ancestors, func(ancestor *class) value { return ancestor })
		}},
		{"method_defined?", 1, 1, reads, func(m *machine, c *class, a call) value {
			return m.search(c.ancestors, m.name(a.args[0])) != nil
		}},
		{"const_defined?", 1, 1, reads, func(m *machine, c *class, a call) value {
			_, found := m.findConstant(&scope{class: c, outer: m.program.top}, m.name(a.args[0]))
			return found
		}},
		{"const_get", 1, 1, reflects, func(m *machine, c *class, a call) value {
			return m.constant(&scope{class: c, outer: m.program.top}, m.name(a.args[0]))
		}},
		{"attr_reader", 0, many, reflects, func(m *machine, c *class, a call) value { return m.addAccessors(c, a, true, false) }},
		{"attr_writer", 0, many, reflects, func(m *machine, c *class, a call) value { return m.addAccessors(c, a, false, true) }},
		{"attr_accessor", 0, many, reflects, func(m *machine, c *class, a call) value { return m.addAccessors(c, a, true, true) }},
		{"include", 1, many, reflects, func(m *machine, c *class, a call) value {
			m.include(c, a.args)
			return c
		}},
		{"extend", 1, many, reflects, func(m *machine, c *class, a call) value {
			m.include(c.meta, a.args)
			return c
		}},
		{"alias_method", 2, 2, reflects, func(m *machine, c *class, a call) value { return m.alias(c, c.ancestors, a) }},
		{"module_function", 0, many, reflects, func(m *machine, c *class, a call) value {
			for _, name := range a.args {
				m.alias(c.meta, c.ancestors, call{args: []value{name, name}})
			}
			return nil
		}},
		{"define_method", 1, 1, reflects | needsBlock, func(m *machine, c *class, a call) value {
			m.addMethod(c, &method{name: m.name(a.args[0]), body: m.keep(a.block)})
			return a.args[0]
		}},
		{"class_eval module_eval", 0, 0, reflects | needsBlock, func(m *machine, c *class, a call) value { return m.evaluateIn(c, a.block) }},
	})
	define(l, l.classes["Class"], []def[*class]{
		{"new", 0, many, reads, func(m *machine, c *class, a call) value { return m.instantiate(c, a) }},
		{"superclass", 0, 0, reads, func(_ *machine, c *class, _ call) value { return orNil(c.parent, c.parent != nil) }},
	})
	define(l, l.classes["Class"].meta, []def[value]{
		{"new", 0, 1, reads, func(m *machine, _ value, a call) value {
			c := m.subclass(a.or(0, m.lib.object))
			m.evaluateIn(c, a.block)
			return c
		}},
	})
}

// alias gives owner a copy of a method. The arguments are the new name and the old one.
func (m *machine) alias(owner *class, from []*class, c call) value {
	original := m.search(from, m.name(c.args[1]))
	if original == nil {
		m.raise("NameError", "undefined method `%s' for class `%s'", m.name(c.args[1]), owner.name)
	}
	if original.run != nil && owner.builtin() && !owner.descendsFrom(original.owner) {
		m.raise("TypeError", "cannot copy a built-in method to %s", owner.name)
	}
	copied := *original
	copied.name = strings.Clone(m.name(c.args[0]))
	m.addMethod(owner, &copied)
	return c.args[0]
}

func (m *machine) isA(v value, c *class) bool {
	if s, ok := v.(*str); ok && s.stamp && c.name == timestampClass {
		return true
	}
	return m.classOf(v).descendsFrom(c)
}
