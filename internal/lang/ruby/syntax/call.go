package syntax

func (p *parser) atOpeningBracket() bool { return p.is("(") && !p.token.spaceBefore }

// startsValue reports whether the token can only begin a value.
func (p *parser) startsValue() bool {
	switch p.token.kind {
	case operand, label, identifier, constantName:
		return true
	}
	return p.isAny("(", "[", "->", "!", "~", "nil", "true", "false", "self", "not", "defined?", "case", "yield", "super",
		"def", "begin", "__LINE__")
}

// startsBareArgument reports whether a method's name is followed by arguments without brackets. As in
// Ruby, `size -1` has one and `size - 1` has none.
func (p *parser) startsBareArgument() bool {
	if !p.token.spaceBefore {
		return p.token.kind == operand && isString(p.token.node) || p.token.kind == constantName // is_a?String
	}
	return p.startsValue() || p.isAny("-", "*", "**", "&", "::") && !p.token.spaceAfter
}

// arguments reads what follows a method's name.
func (p *parser) arguments(call *Call) *Call {
	switch {
	case p.atOpeningBracket():
		call.Bare = false
		p.bracketedArguments(call, ")")
	case p.startsBareArgument():
		call.Bare = false
		restore := p.allowDo(false)
		p.argumentList(call, "")
		restore()
	}
	if p.is("{") || p.is("do") && !p.noDo {
		call.Bare = call.Bare && call.Name == "super"
		call.Block = p.block()
	}
	return call
}

func (p *parser) bracketedArguments(call *Call, closer string) {
	defer p.allowDo(true)()
	p.advance()
	p.skipNewlines()
	p.argumentList(call, closer)
	p.require(closer)
}

// argumentList gathers keys and values in a hash, which becomes the last argument.
func (p *parser) argumentList(call *Call, closer string) {
	var hash *Hash
	addPair := func(line At, key, value Node) {
		if hash == nil {
			hash = &Hash{At: line}
			call.Args = append(call.Args, hash)
		}
		hash.Pairs = append(hash.Pairs, key, value)
	}
	for !p.is(closer) {
		switch line := p.token.line; {
		case p.token.kind == label:
			key := p.advance()
			addPair(line, key.node, p.labelledValue(key))
		case p.accept("**"):
			addPair(line, nil, p.expression())
		case p.accept("&"):
			call.BlockArg = p.expression()
		default:
			value := p.listItem()
			if p.accept("=>") {
				addPair(line, value, p.expression())
			} else {
				call.Args = append(call.Args, value)
			}
		}
		if closer != "" {
			p.skipNewlines()
		}
		if !p.accept(",") {
			return
		}
	}
}

// labelledValue reads the value after key:, which is the variable of that name if it is left out.
func (p *parser) labelledValue(key token) Node {
	if local := p.scope.find(key.line, key.text); local != nil && p.isAny(",", ")", "}") {
		return local
	}
	return p.expression()
}

func (p *parser) block() *Function {
	f := p.openScope(p.token.line, true)
	opener := p.advance()
	p.skipNewlines()
	if !p.accept("||") && p.accept("|") {
		p.parameters(f, "|")
		p.require("|")
	}
	p.blockBody(f, opener)
	return f
}

func (p *parser) blockBody(f *Function, opener token) {
	if opener.text == "{" {
		f.Body = p.statements()
		p.closeScope("}")
		return
	}
	f.Body = p.body()
	p.closeScope("end")
}

func (p *parser) lambda() Node {
	f := p.openScope(p.token.line, true)
	p.advance()
	if p.accept("(") {
		p.parameters(f, ")")
		p.require(")")
	} else if !p.isAny("{", "do") {
		p.parameters(f, "")
	}
	if !p.isAny("{", "do") {
		p.unexpected("{")
	}
	p.blockBody(f, p.advance())
	return &Lambda{f.At, f}
}
