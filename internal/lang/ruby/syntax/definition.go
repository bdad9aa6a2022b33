package syntax

func (p *parser) parameters(f *Function, closer string) {
	for !p.is(closer) {
		f.Params = append(f.Params, p.parameter(closer))
		if closer == ")" {
			p.skipNewlines()
		}
		if !p.accept(",") {
			return
		}
		if p.is("|") { // |a, | takes its argument apart
			f.Params = append(f.Params, Param{Kind: Rest, Slot: p.scope.declare(p.token.line, "").Slot})
		}
	}
}

func (p *parser) parameter(closer string) Param {
	line := p.token.line
	var param Param
	switch {
	case p.is("("):
		return Param{Slot: p.scope.declare(line, "").Slot, Pattern: p.parameterPattern()}
	case p.accept("*"):
		param.Kind = Rest
	case p.accept("**"):
		param.Kind = KeywordRest
	case p.accept("&"):
		param.Kind = Block
	case p.token.kind == label:
		param.Kind = Keyword
	case p.token.kind != identifier:
		p.unexpected("a parameter")
	}
	named := p.token.kind == identifier || p.token.kind == label
	if named {
		param.Name = p.token.text
	}
	param.Slot = p.scope.declare(line, param.Name).Slot
	if named {
		p.advance()
	}
	if param.Kind == Required && p.accept("=") {
		param.Kind = Optional
	}
	if param.Kind == Optional || param.Kind == Keyword && !p.isAny(",", closer) {
		if closer == "|" {
			param.Default = p.unary() // or the bar would be read as an operator
		} else {
			param.Default = p.expression()
		}
	}
	return param
}

func (p *parser) parameterPattern() *Targets {
	defer p.nest()()
	pattern := &Targets{At: p.advance().line}
	variable := func() Node {
		if p.token.kind != identifier {
			p.unexpected("a parameter")
		}
		return p.scope.declare(p.token.line, p.advance().text)
	}
	for more := true; more; more = p.accept(",") {
		switch {
		case p.is("("):
			pattern.List = append(pattern.List, p.parameterPattern())
		case p.accept("*"):
			pattern.List = append(pattern.List, &Splat{pattern.At, variable()})
		default:
			pattern.List = append(pattern.List, variable())
		}
	}
	p.require(")")
	return pattern
}

func (p *parser) def() Node {
	n := &Def{At: p.advance().line}
	if p.peek(0) == '.' {
		owner := p.advance()
		switch {
		case owner.text == "self":
			n.Owner = &Self{n.At}
		case owner.kind == constantName:
			n.Owner = &Constant{At: n.At, Name: owner.text}
		default:
			p.failAt(n.At, "a method can be defined only on self, a class or a module")
		}
		p.advance()
	}
	if p.token.kind != identifier && p.token.kind != constantName {
		p.unexpected("a method's name")
	}
	n.Name = p.token.text
	if p.peek(0) == '=' && (p.peek(1) == '(' || p.peek(1) == ' ' && isLetter(p.peek(2))) {
		n.Name += "="
		p.pos++
	}
	n.Function = p.openScope(n.At, false)
	p.advance()
	if p.accept("(") {
		p.parameters(n.Function, ")")
		p.expect = expectValue
		p.require(")")
	} else if p.token.kind != newline && !p.is("=") {
		p.parameters(n.Function, "")
	}
	if p.accept("=") {
		n.Function.Body = p.expression()
		p.scope = p.scope.previous
		return n
	}
	n.Function.Body = p.body()
	p.closeScope("end")
	return n
}

func (p *parser) class() Node {
	word := p.advance()
	n := &Class{At: word.line, Module: word.text == "module"}
	if !n.Module && p.accept("<<") {
		p.require("self")
	} else {
		top := p.accept("::")
		n.Name = &Constant{At: n.At, Name: p.constantName(), Top: top}
		for p.accept("::") {
			n.Name = &Constant{At: n.At, Scope: n.Name, Name: p.constantName()}
		}
		if !n.Module && p.accept("<") {
			n.Parent = p.expression()
		}
	}
	n.Function = p.openScope(n.At, false)
	n.Function.Body = p.body()
	p.closeScope("end")
	return n
}
