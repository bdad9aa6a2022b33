package ruby

import (
	"slices"

	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// function is a compiled script, method, block or class body.
type function struct {
	tree   *syntax.Function
	params []param
	body   code
	// levels is what a call counts against the limit on depth. Deeply nested code takes more of Go's stack.
	levels int

	required, optional int // parameters by position
	hasRest            bool
	hasKeywords        bool
	plain              bool // all its parameters are required ones without a pattern
	// catchesReturn says that a block within it has a return, and breaks that it has a break itself.
	catchesReturn, breaks bool

	definitions []definition // the defs among its statements
}

type definition struct {
	name string
	code *function
}

type param struct {
	syntax.Param
	fallback code
	pattern  assigner
}

// frame is the local variables of a call.
type frame struct {
	header
	locals []value
	self   value
	scope  *scope
	outer  *frame // of the code around a block

	method *method // whose call this is
	block  *proc   // that the call was given
	// returns says that a return within it ends this call: it is that of a method or a lambda.
	returns bool
	// captured says that a proc holds it, so that it is never reused.
	captured bool
}

// home returns the frame of the method that a block is written in.
func (f *frame) home() *frame {
	for f.outer != nil {
		f = f.outer
	}
	return f
}

// proc is a block or a lambda. It has either code or native.
type proc struct {
	header
	code   *function
	outer  *frame
	self   value
	scope  *scope
	lambda bool

	native func(m *machine, args []value) value
	held   []value // what native refers to
}

func (*proc) className() string { return "Proc" }

// jump is what code gives in place of a value when it is left early. The value is in machine.jumpValue.
type jump uint8

const (
	returning jump = iota
	breaking
	continuing
	retrying
)

// leaving is thrown by a return or a break that must get out of a built-in method's loop.
type leaving struct {
	target any // the *frame to return from, or the *proc whose call is to end
	result value
}

func (m *machine) newFrame(code *function, self value, s *scope) *frame {
	var f *frame
	if last := len(m.frames) - 1; last >= 0 {
		f = m.frames[last]
		m.frames = m.frames[:last]
	} else {
		f = new(frame)
	}
	slots := code.tree.Slots
	if cap(f.locals) < slots {
		m.charge(slots * slotSize)
		f.locals = make([]value, max(slots, 4))
	}
	m.scan(slots * slotSize)
	f.locals = f.locals[:slots]
	f.self = self
	f.scope = s
	return f
}

func (m *machine) freeFrame(f *frame) {
	const mostSlots = 64
	if !f.captured && cap(f.locals) <= mostSlots {
		clear(f.locals)
		*f = frame{locals: f.locals}
		m.frames = append(m.frames, f)
	}
}

// keep lets a block outlive the call that it was given to.
func (m *machine) keep(block *proc) *proc {
	m.charge(2 * objectSize)
	m.enter()
	for f := block.outer; f != nil && !f.captured; f = f.outer {
		m.charge(2*objectSize + cap(f.locals)*slotSize)
		f.captured = true
		if f.block != nil {
			m.keep(f.block)
		}
	}
	m.leave()
	return block
}

func (m *machine) runBody(code *function, self value, s *scope, c call) value {
	return m.runFrame(code, m.newFrame(code, self, s), c)
}

// runFrame runs a method, which has a last match of its own.
func (m *machine) runFrame(code *function, f *frame, c call) value {
	f.block = c.block
	f.returns = true
	outerMatch := m.lastMatch
	m.lastMatch = nil
	result := m.execute(code, f, c)
	if is[jump](result) {
		result = m.jumpValue
	}
	m.lastMatch = outerMatch
	m.freeFrame(f)
	return result
}

func (m *machine) execute(code *function, f *frame, c call) (result value) {
	m.descend(code.levels)
	if code.plain && len(c.args) == code.required {
		copy(f.locals, c.args)
	} else {
		m.bind(code, f, c)
	}
	if code.catchesReturn && f.returns {
		result = m.catch(f, func() value { return code.body(m, f) })
	} else {
		result = code.body(m, f)
	}
	m.depth += code.levels
	return result
}

// catch runs body until it ends, or something leaves for target.
func (m *machine) catch(target any, body func() value) value {
	result, thrown := m.try(body)
	if left, ok := thrown.(*leaving); ok && left.target == target {
		return left.result
	}
	if thrown != nil {
		panic(thrown)
	}
	return result
}

func (m *machine) yield(block *proc, args ...value) value {
	base := len(m.stack)
	m.stack = append(m.stack, args...)
	result := m.callBlock(block, call{args: m.stack[base:]})
	m.stack = m.stack[:base]
	return result
}

// holds reports whether a block gives a true value.
func (m *machine) holds(block *proc, args ...value) bool { return truthy(m.yield(block, args...)) }

// through gives what the block makes of v, or v itself if there is no block.
func (m *machine) through(block *proc, v value) value {
	if block == nil {
		return v
	}
	return m.yield(block, v)
}

func (m *machine) callBlock(block *proc, c call) value {
	if block.native != nil {
		m.enter()
		result := block.native(m, c.args)
		m.leave()
		return result
	}
	code := block.code
	f := m.newFrame(code, block.self, block.scope)
	f.outer = block.outer
	f.returns = block.lambda
	if len(c.args) == 1 && code.spreads() && (!block.lambda || code.required > 1) {
		if list, ok := c.args[0].(*array); ok {
			c.args = list.items
		}
	}
	result := m.execute(code, f, c)
	m.freeFrame(f)
	left, ok := result.(jump)
	switch {
	case !ok:
		return result
	case left == continuing || block.lambda:
		return m.jumpValue
	case left == breaking:
		panic(&leaving{block, m.jumpValue})
	}
	target := block.outer
	for !target.returns && target.outer != nil {
		target = target.outer
	}
	panic(&leaving{target, m.jumpValue})
}

// spreads reports whether a block takes a single array apart.
func (f *function) spreads() bool {
	positions := f.required + f.optional
	return positions > 1 || positions == 1 && f.hasRest
}

// bind gives the parameters their values. A block that is not a lambda takes any number of arguments.
func (m *machine) bind(code *function, f *frame, c call) {
	args := c.args
	var keywords *hash
	if code.hasKeywords {
		keywords = m.newHash()
		if rest, given := c.options(); given.hash != nil && len(args) > code.required {
			args = rest.args
			keywords = given.clone(m)
		}
	}
	if f.returns {
		most := code.required + code.optional
		if code.hasRest {
			most = many
		}
		m.checkArity(len(args), code.required, most)
	}
	spare := max(len(args)-code.required, 0)
	for i := range code.params {
		p := &code.params[i]
		var v value
		switch {
		case p.Kind == syntax.Required && len(args) == 0:
		case p.Kind == syntax.Required:
			v, args = args[0], args[1:]
		case p.Kind == syntax.Optional && spare > 0:
			v, args = args[0], args[1:]
			spare--
		case p.Kind == syntax.Optional:
			v = p.fallback(m, f)
		case p.Kind == syntax.Rest:
			v, args = m.copyOf(args[:spare]), args[spare:]
			spare = 0
		case p.Kind == syntax.Keyword:
			v = m.takeKeyword(p, f, keywords)
		case p.Kind == syntax.KeywordRest:
			v = keywords
		case c.block != nil:
			v = m.keep(c.block)
		}
		f.locals[p.Slot] = v
		if p.pattern != nil {
			p.pattern(m, f, v)
		}
	}
	takesRest := func(p param) bool { return p.Kind == syntax.KeywordRest }
	if keywords != nil && keywords.size > 0 && !slices.ContainsFunc(code.params, takesRest) {
		m.raise("ArgumentError", "unknown keyword: %s", m.inspect(keywords.keys(m).items[0]))
	}
}

func (m *machine) takeKeyword(p *param, f *frame, keywords *hash) value {
	if v, given := keywords.remove(m, symbol(p.Name)); given {
		return v
	}
	if p.Default == nil {
		m.raise("ArgumentError", "missing keyword: :%s", p.Name)
	}
	return p.fallback(m, f)
}

// toBlock is what &v passes.
func (m *machine) toBlock(v value) *proc {
	switch v := v.(type) {
	case nil:
		return nil
	case *proc:
		return v
	}
	return as[*proc](m, m.send(v, "to_proc"), "Proc")
}

// nativeProc returns a lambda of Go code. held is the values that the code refers to.
func (m *machine) nativeProc(run func(m *machine, args []value) value, held ...value) *proc {
	m.charge(4 * objectSize)
	return &proc{lambda: true, native: run, held: held}
}

func (m *machine) composed(first, second value) value {
	return m.nativeProc(func(m *machine, args []value) value {
		return m.send(second, "call", m.send(first, "call", args...))
	}, first, second)
}

func (l *library) addProc() {
	procClass := l.class("Proc", l.object)
	define(l, procClass, []def[*proc]{
		{"call [] yield ===", 0, many, reads, func(m *machine, p *proc, c call) value { return m.callBlock(p, c) }},
		{"to_proc", 0, 0, reads, func(_ *machine, p *proc, _ call) value { return p }},
		{"lambda?", 0, 0, reads, func(_ *machine, p *proc, _ call) value { return p.lambda }},
		{"arity", 0, 0, reads, func(_ *machine, p *proc, _ call) value {
			switch {
			case p.code == nil:
				return -1
			case p.code.hasRest || p.lambda && p.code.optional > 0:
				return -p.code.required - 1
			}
			return p.code.required
		}},
		{">>", 1, 1, reads, func(m *machine, p *proc, c call) value { return m.composed(p, c.args[0]) }},
		{"<<", 1, 1, reads, func(m *machine, p *proc, c call) value { return m.composed(c.args[0], p) }},
	})
	l.functions("Proc", []def[value]{
		{"new", 0, 0, needsBlock, func(m *machine, _ value, c call) value { return m.keep(c.block) }},
	})
}
