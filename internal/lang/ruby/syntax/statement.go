package syntax

func (p *parser) atEndOfStatements() bool {
	return p.token.kind == endOfText || p.isAny("end", "}", ")", "else", "elsif", "when", "in", "rescue", "ensure")
}

func (p *parser) statements() Node {
	defer p.allowDo(true)()
	sequence := &Sequence{At: p.token.line}
	for p.skipNewlines(); !p.atEndOfStatements(); p.skipNewlines() {
		sequence.List = append(sequence.List, p.statement())
		if p.token.kind != newline && !p.atEndOfStatements() {
			p.unexpected("")
		}
	}
	if len(sequence.List) == 1 {
		return sequence.List[0]
	}
	return sequence
}

func (p *parser) statement() Node {
	startsWithBegin := p.is("begin")
	n := p.listAssignment()
	for {
		line := p.token.line
		switch {
		case p.accept("if"):
			n = &If{line, p.condition(), n, nil}
		case p.accept("unless"):
			n = &If{line, p.condition(), nil, n}
		case p.isAny("while", "until"):
			_, isBegin := n.(*Begin)
			n = &While{line, p.loopCondition(), n, startsWithBegin && isBegin}
		case p.accept("rescue"):
			n = &Begin{At: line, Body: n, Rescues: []Clause{{Body: p.condition()}}}
		default:
			return n
		}
	}
}

// listAssignment reads a statement without its modifiers. Only here can a comma follow an expression:
// in a, b = list and in a = 1, 2.
func (p *parser) listAssignment() Node {
	line := p.token.line
	if p.is("*") {
		return p.multipleAssignment(line, p.targetItem())
	}
	n := p.condition()
	if !p.is(",") {
		return n
	}
	if assign, ok := n.(*Assign); ok && assign.Operator == "" {
		assign.Value = p.restOfList(assign.Value)
		return assign
	}
	return p.multipleAssignment(line, p.target(n))
}

func (p *parser) multipleAssignment(line At, first Node) Node {
	targets := p.restOfTargets(line, first)
	if p.is(")") {
		return targets // (a, b), c = list
	}
	p.require("=")
	return &Assign{line, targets, "", p.restOfList(p.listItem())}
}

func (p *parser) restOfTargets(line At, first Node) *Targets {
	targets := &Targets{line, []Node{first}}
	for p.accept(",") && !p.is("=") {
		targets.List = append(targets.List, p.targetItem())
	}
	return targets
}

func (p *parser) targetItem() Node {
	line := p.token.line
	if !p.accept("*") {
		return p.target(p.postfix())
	}
	if p.isAny(",", "=", ")") {
		return &Splat{line, nil}
	}
	return &Splat{line, p.target(p.postfix())}
}

// target turns what was read as a value into the left of an assignment.
func (p *parser) target(n Node) Node {
	switch n := n.(type) {
	case *Local, *Variable, *Constant, *Targets:
		return n
	case *Call:
		if n.Bare {
			return p.scope.assigned(n.At, n.Name)
		}
		isAttribute := len(n.Args) == 0 && isWord(n.Name[len(n.Name)-1])
		if n.Receiver != nil && n.Block == nil && (n.Name == "[]" || isAttribute) {
			return n
		}
	}
	p.unexpected("")
	return nil
}

// restOfList reads the values after the first of a, b or *a, and returns them as an array. A plain value
// alone stays as it is.
func (p *parser) restOfList(first Node) Node {
	if _, splat := first.(*Splat); !splat && !p.is(",") {
		return first
	}
	list := &Array{At(first.Line()), []Node{first}}
	for p.accept(",") {
		list.Items = append(list.Items, p.listItem())
	}
	return list
}

func (p *parser) listItem() Node {
	line := p.token.line
	if p.accept("*") {
		return &Splat{line, p.expression()}
	}
	return p.expression()
}

// body reads statements that may be followed by rescue, else and ensure.
func (p *parser) body() Node {
	begin := &Begin{At: p.token.line, Body: p.statements()}
	for p.accept("rescue") {
		var clause Clause
		if p.token.kind != newline && !p.isAny("then", "=>") {
			clause.Patterns = p.patterns()
		}
		if p.accept("=>") {
			clause.Target = p.target(p.postfix())
		}
		clause.Body = p.then()
		begin.Rescues = append(begin.Rescues, clause)
	}
	if begin.Rescues != nil && p.accept("else") {
		begin.Else = p.statements()
	}
	if p.accept("ensure") {
		begin.Ensure = p.statements()
	}
	if begin.Rescues == nil && begin.Ensure == nil {
		return begin.Body
	}
	return begin
}

func (p *parser) patterns() []Node {
	patterns := []Node{p.listItem()}
	for p.accept(",") {
		patterns = append(patterns, p.listItem())
	}
	return patterns
}

func (p *parser) then() Node {
	if p.token.kind != newline && !p.is("then") {
		p.unexpected("then")
	}
	p.skipNewlines()
	p.accept("then")
	return p.statements()
}

// keywordExpression reads what begins with a keyword.
func (p *parser) keywordExpression() Node {
	line := p.token.line
	switch p.token.text {
	case "while", "until":
		condition := p.loopCondition()
		return &While{At: line, Condition: condition, Body: p.loopBody()}
	case "def":
		return p.def()
	case "class", "module":
		return p.class()
	case "undef", "redo", "BEGIN", "END":
		p.failAt(line, "%s is not supported", p.token.text)
	case "and", "or", "do", "then", "end", "else", "elsif", "when", "in", "rescue", "ensure":
		p.unexpected("")
	}
	switch word := p.advance().text; word {
	case "nil":
		return &Literal{line, nil}
	case "true", "false":
		return &Literal{line, word == "true"}
	case "__LINE__":
		return &Literal{line, int(line)}
	case "self":
		return &Self{line}
	case "if", "unless":
		n := p.conditional(line)
		p.require("end")
		if word == "unless" {
			n.Then, n.Else = n.Else, n.Then
		}
		return n
	case "case":
		return p.caseWhen(line)
	case "for":
		return p.forLoop(line)
	case "begin":
		n := &Begin{At: line, Body: p.body()}
		p.require("end")
		return n
	case "yield":
		return &Yield{line, p.arguments(&Call{At: line}).Args}
	case "super":
		return &Super{p.arguments(&Call{At: line, Name: word, Bare: true})}
	case "not":
		return &Not{line, p.expression()}
	case "defined?":
		if p.is("(") {
			return &Defined{line, p.primary()}
		}
		return &Defined{line, p.unary()}
	case "alias":
		return &Call{At: line, Name: "alias_method", Args: []Node{p.aliasName(), p.aliasName()}}
	default:
		return p.jump(line, word)
	}
}

func (p *parser) aliasName() Node {
	p.expect = expectValue
	name := p.advance()
	if _, ok := name.node.(*Symbol); ok {
		return name.node
	}
	if name.kind != identifier {
		p.failAt(name.line, "alias needs the names of two methods")
	}
	return &Symbol{name.line, &Text{name.line, name.text}}
}

func (p *parser) jump(line At, word string) Node {
	n := &Jump{At: line, Keyword: word}
	if p.startsValue() || p.isAny("-", "+", "*", "{", "::") {
		n.Value = p.restOfList(p.listItem())
	}
	return n
}

func (p *parser) conditional(line At) *If {
	defer p.nest()()
	p.skipNewlines()
	n := &If{At: line, Condition: p.condition(), Then: p.then()}
	switch next := p.token.line; {
	case p.accept("elsif"):
		n.Else = p.conditional(next)
	case p.accept("else"):
		n.Else = p.statements()
	}
	return n
}

func (p *parser) caseWhen(line At) Node {
	n := &Case{At: line}
	if p.token.kind != newline && !p.is("when") {
		n.Subject = p.condition()
	}
	p.skipNewlines()
	if p.is("in") {
		p.failAt(p.token.line, "pattern matching with `in` is not supported: use `when`")
	}
	for p.accept("when") {
		n.Whens = append(n.Whens, Clause{Patterns: p.patterns(), Body: p.then()})
	}
	if p.accept("else") {
		n.Else = p.statements()
	}
	p.require("end")
	return n
}

// loopCondition reads from while or until.
func (p *parser) loopCondition() Node {
	defer p.allowDo(false)()
	word := p.advance()
	if word.text == "until" {
		return &Not{word.line, p.condition()}
	}
	return p.condition()
}

func (p *parser) loopBody() Node {
	p.accept("do")
	body := p.statements()
	p.require("end")
	return body
}

func (p *parser) forLoop(line At) Node {
	n := &For{At: line, Target: p.targetItem()}
	if _, splat := n.Target.(*Splat); splat || p.is(",") {
		n.Target = p.restOfTargets(line, n.Target)
	}
	p.require("in")
	restore := p.allowDo(false)
	n.Source = p.condition()
	restore()
	n.Body = p.loopBody()
	return n
}
