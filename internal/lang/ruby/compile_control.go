package ruby

import (
	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

func (c *compiler) control(n syntax.Node) code {
	switch n := n.(type) {
	case *syntax.Sequence:
		return c.sequence(n)
	case *syntax.Logical:
		left, right := c.value(n.Left), c.statement(n.Right)
		return func(m *machine, f *frame) value {
			if v := left(m, f); truthy(v) != n.And {
				return v
			}
			return right(m, f)
		}
	case *syntax.Not:
		operand := c.value(n.Value)
		return func(m *machine, f *frame) value { return !truthy(operand(m, f)) }
	case *syntax.If:
		condition := c.value(n.Condition)
		then := c.statement(n.Then)
		otherwise := c.statement(n.Else)
		return func(m *machine, f *frame) value {
			if truthy(condition(m, f)) {
				return then(m, f)
			}
			return otherwise(m, f)
		}
	case *syntax.While:
		return c.while(n)
	case *syntax.For:
		return c.forLoop(n)
	case *syntax.Case:
		return c.caseWhen(n)
	case *syntax.Begin:
		return c.begin(n)
	case *syntax.Jump:
		return c.jump(n)
	}
	c.fault(Invalid, n.Line(), "syntax error: this list needs = and a value")
	return constant(nil)
}

func (c *compiler) sequence(n *syntax.Sequence) code {
	if len(n.List) == 1 {
		return c.statement(n.List[0])
	}
	var statements []code
	for _, statement := range n.List {
		statements = append(statements, c.statement(statement))
	}
	return func(m *machine, f *frame) (result value) {
		m.step(len(statements) / 4)
		for _, statement := range statements {
			result = statement(m, f)
			if is[jump](result) {
				break
			}
		}
		return result
	}
}

func (c *compiler) jump(n *syntax.Jump) code {
	var kind jump
	switch n.Keyword {
	case "return":
		for u := c.unit; u.kind == blockBody; u = u.outer {
			u.outer.compiled.catchesReturn = true
		}
	case "next":
		kind = continuing
	case "break":
		kind = breaking
		c.compiled.breaks = c.compiled.breaks || c.loops == 0
	case "retry":
		kind = retrying
		if c.rescues == 0 {
			c.fault(Invalid, n.Line(), "syntax error: retry belongs in a rescue")
		}
	}
	result := c.value(n.Value)
	c.jumps++
	return func(m *machine, f *frame) value {
		m.jumpValue = result(m, f)
		return kind
	}
}

// loopBody compiles a round of a loop, whose code reports whether the loop has ended and with what.
func (c *compiler) loopBody(loop, body syntax.Node) func(*machine, *frame) (result value, ended bool) {
	c.loops++
	run, at := c.statement(body), c.place(loop)
	c.loops--
	return func(m *machine, f *frame) (value, bool) {
		m.at = at
		m.step(1)
		left, ok := run(m, f).(jump)
		switch {
		case !ok || left == continuing:
			return nil, false
		case left == breaking:
			return m.jumpValue, true
		}
		return left, true
	}
}

func (c *compiler) while(n *syntax.While) code {
	condition, round := c.value(n.Condition), c.loopBody(n, n.Body)
	return func(m *machine, f *frame) value {
		for first := n.BodyFirst; first || truthy(condition(m, f)); first = false {
			if result, ended := round(m, f); ended {
				return result
			}
		}
		return nil
	}
}

func (c *compiler) forLoop(n *syntax.For) code {
	source := c.value(n.Source)
	assign := c.assigner(n.Target)
	round := c.loopBody(n, n.Body)
	at := c.place(n)
	return func(m *machine, f *frame) value {
		collection := source(m, f)
		m.at = at
		for item := range m.items(collection) {
			assign(m, f, item)
			if result, ended := round(m, f); ended {
				return result
			}
		}
		return collection
	}
}

// matcher compiles the patterns of a when or a rescue to code that tries them in turn.
func (c *compiler) matcher(patterns []syntax.Node, hasSubject bool) func(m *machine, f *frame, subject value) bool {
	var pushers []func(*machine, *frame)
	for i := range patterns {
		pushers = append(pushers, c.pusher(patterns[i:i+1]))
	}
	return func(m *machine, f *frame, subject value) (found bool) {
		base := len(m.stack)
		for i := 0; i < len(pushers) && !found; i++ {
			pushers[i](m, f)
			for _, pattern := range m.stack[base:] {
				m.step(1)
				found = found || hasSubject && m.matches(pattern, subject) || !hasSubject && truthy(pattern)
			}
			m.stack = m.stack[:base]
		}
		return found
	}
}

// matches is pattern === v.
func (m *machine) matches(pattern, v value) bool {
	if coreClass(pattern) < coreClasses {
		return m.equal(pattern, v)
	}
	return truthy(m.send(pattern, "===", v))
}

type clause struct {
	matches func(*machine, *frame, value) bool
	assign  assigner
	body    code
}

func (c *compiler) caseWhen(n *syntax.Case) code {
	subject := c.value(n.Subject)
	var whens []clause
	for _, when := range n.Whens {
		whens = append(whens, clause{matches: c.matcher(when.Patterns, n.Subject != nil), body: c.statement(when.Body)})
	}
	otherwise := c.statement(n.Else)
	return func(m *machine, f *frame) value {
		v := subject(m, f)
		for _, when := range whens {
			if when.matches(m, f, v) {
				return when.body(m, f)
			}
		}
		return otherwise(m, f)
	}
}

func (c *compiler) begin(n *syntax.Begin) code {
	run := c.statement(n.Body)
	if n.Rescues != nil {
		run = c.rescue(n, run)
	}
	if n.Ensure == nil {
		return run
	}
	ensure := c.statement(n.Ensure)
	return func(m *machine, f *frame) value {
		result, thrown := m.try(func() value { return run(m, f) })
		if is[*fatal](thrown) {
			panic(thrown)
		}
		jumpValue := m.jumpValue
		if left := ensure(m, f); is[jump](left) {
			return left
		}
		m.jumpValue = jumpValue
		if thrown != nil {
			panic(thrown)
		}
		return result
	}
}

func (c *compiler) rescue(n *syntax.Begin, body code) code {
	var rescues []clause
	c.rescues++
	for _, written := range n.Rescues {
		rescue := clause{matches: c.matcher(written.Patterns, true), body: c.statement(written.Body)}
		if written.Patterns == nil {
			rescue.matches = func(m *machine, _ *frame, e value) bool { return m.isA(e, m.lib.classes["StandardError"]) }
		}
		if written.Target != nil {
			rescue.assign = c.assigner(written.Target)
		}
		rescues = append(rescues, rescue)
	}
	c.rescues--
	otherwise := c.statement(n.Else)
	return func(m *machine, f *frame) value {
		for {
			result, thrown := m.try(func() value { return body(m, f) })
			if thrown == nil && (n.Else == nil || is[jump](result)) {
				return result
			}
			if thrown == nil {
				return otherwise(m, f)
			}
			result = m.handle(f, rescues, thrown)
			if result != retrying {
				return result
			}
		}
	}
}

// handle runs the rescue that fits, or throws on.
func (m *machine) handle(f *frame, rescues []clause, thrown any) value {
	failure, ok := thrown.(*raised)
	for i := 0; ok && i < len(rescues); i++ {
		if rescue := rescues[i]; rescue.matches(m, f, failure.exception) {
			outer := m.lastError
			m.lastError = failure
			if rescue.assign != nil {
				rescue.assign(m, f, failure.exception)
			}
			result := rescue.body(m, f)
			m.lastError = outer
			return result
		}
	}
	panic(thrown)
}

// defined compiles defined?(n).
func (c *compiler) defined(n syntax.Node) code {
	description, exists := "expression", constant(true)
	succeeds := func(run code) code {
		return func(m *machine, f *frame) value {
			result, failed := m.rescued(func() value { return run(m, f) })
			return !failed && (result != false || !is[*syntax.Call](n))
		}
	}
	switch n := n.(type) {
	case *syntax.Sequence:
		if len(n.List) == 1 {
			return c.defined(n.List[0])
		}
	case *syntax.Local:
		description = "local-variable"
	case *syntax.Assign:
		description = "assignment"
	case *syntax.Self:
		description = "self"
	case *syntax.Yield:
		description, exists = "yield", func(_ *machine, f *frame) value { return f.home().block != nil }
	case *syntax.Constant:
		description, exists = "constant", succeeds(c.value(n))
	case *syntax.Variable:
		description, exists = c.variableExists(n)
	case *syntax.Call:
		receiver, p := c.value(n.Receiver), c.program
		description, exists = "method", succeeds(func(m *machine, f *frame) value {
			if n.Receiver == nil {
				return m.findFunction(p, f.self, n.Name) != nil
			}
			return m.respondsTo(receiver(m, f), n.Name)
		})
	}
	return func(m *machine, f *frame) value { return orNil(m.str(description), truthy(exists(m, f))) }
}
