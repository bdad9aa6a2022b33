package syntax

import (
	"math/big"
	"strings"
)

// condition reads expressions that are joined by the words and and or.
func (p *parser) condition() Node {
	n := p.expression()
	for p.isAny("and", "or") {
		word := p.advance()
		n = &Logical{word.line, word.text == "and", n, p.expression()}
	}
	return n
}

// expression reads what can be an argument.
func (p *parser) expression() Node {
	n := p.binary(rangeLevel)
	line := p.token.line
	if !p.accept("?") {
		return n
	}
	defer p.nest()()
	then := p.expression()
	p.skipNewlines()
	p.require(":")
	return &If{line, n, then, p.expression()}
}

const (
	rangeLevel = 1
	powerLevel = 11
)

// level says how tightly the token binds as a binary operator, and is 0 if it is none.
func (t token) level() int {
	if t.kind != operator {
		return 0
	}
	switch t.text {
	case "..", "...":
		return rangeLevel
	case "||":
		return 2
	case "&&":
		return 3
	case "<=>", "==", "===", "!=", "=~", "!~":
		return 4
	case "<", "<=", ">", ">=":
		return 5
	case "|", "^":
		return 6
	case "&":
		return 7
	case "<<", ">>":
		return 8
	case "+", "-":
		return 9
	case "*", "/", "%":
		return 10
	case "**":
		return powerLevel
	}
	return 0
}

// binary reads operators that bind at least as tightly as least.
func (p *parser) binary(least int) Node {
	defer p.nest()()
	var left Node
	if least > rangeLevel || p.token.level() != rangeLevel {
		left = p.unary()
	}
	for p.token.level() >= least {
		op := p.advance()
		switch op.text {
		case "..", "...":
			n := &Range{At: op.line, From: left, Exclusive: op.text == "..."}
			if p.startsValue() || p.isAny("-", "+") {
				n.To = p.binary(rangeLevel + 1)
			}
			left = n
		case "&&", "||":
			left = &Logical{op.line, op.text == "&&", left, p.binary(op.level() + 1)}
		case "**":
			left = operation(op, left, p.binary(powerLevel))
		case "=~":
			left = p.match(operation(op, left, p.binary(op.level()+1)))
		default:
			left = operation(op, left, p.binary(op.level()+1))
		}
	}
	return left
}

func operation(op token, receiver Node, args ...Node) *Call {
	return &Call{At: op.line, Receiver: receiver, Name: op.text, Args: args}
}

// match declares a variable for each named group of a literal on the left of =~.
func (p *parser) match(call *Call) Node {
	literal, ok := call.Receiver.(*Regexp)
	if !ok {
		return call
	}
	source, _ := Name(literal.Source)
	n := &NamedMatch{Call: call}
	for _, group := range strings.Split(source, "(?<")[1:] {
		name := (&lexer{text: group}).take(isWord)
		if name != "" && !isUpper(name[0]) && strings.HasPrefix(group[len(name):], ">") {
			n.Locals = append(n.Locals, p.scope.assigned(call.At, name))
		}
	}
	if n.Locals == nil {
		return call
	}
	return n
}

func (p *parser) unary() Node {
	if !p.isAny("!", "~", "+", "-") {
		return p.assignment(p.postfix())
	}
	defer p.nest()()
	op := p.advance()
	switch op.text {
	case "!":
		return &Not{op.line, p.unary()}
	case "~":
		return operation(op, p.unary())
	case "+":
		op.text = "+@"
		return operation(op, p.unary())
	}
	// The sign is part of a number, as in -1.abs, unless a power follows: -2 ** 2 is -4.
	literal, isNumber := p.token.node.(*Literal)
	if isNumber && !op.spaceAfter && !strings.HasPrefix(strings.TrimLeft(p.rest(), " "), "**") {
		literal.Value = negated(literal.Value)
		return p.postfix()
	}
	op.text = "-@"
	return operation(op, p.binary(powerLevel))
}

func negated(number any) any {
	switch n := number.(type) {
	case int:
		return -n
	case *big.Int:
		if n.Neg(n).IsInt64() {
			return int(n.Int64())
		}
		return n
	}
	return -number.(float64)
}

// assignment reads what is assigned to left, if anything is.
func (p *parser) assignment(left Node) Node {
	op, assigns := strings.CutSuffix(p.token.text, "=")
	if p.token.kind != operator || !assigns || p.token.level() != 0 {
		return left
	}
	n := &Assign{At: p.token.line, Target: p.target(left), Operator: op}
	p.advance()
	if p.is("*") {
		n.Value = p.restOfList(p.listItem())
	} else {
		n.Value = p.expression()
	}
	if line := p.token.line; p.accept("rescue") {
		n.Value = &Begin{At: line, Body: n.Value, Rescues: []Clause{{Body: p.expression()}}}
	}
	return n
}

// postfix reads a value with the calls and indexes that follow it.
func (p *parser) postfix() Node {
	n := p.primary()
	for {
		switch line := p.token.line; {
		case p.isAny(".", "&.", "::"):
			n = p.member(n)
		case p.is("["):
			call := &Call{At: line, Receiver: n, Name: "[]"}
			p.bracketedArguments(call, "]")
			n = call
		default:
			return n
		}
	}
}

// member reads from the dot or the :: after a receiver.
func (p *parser) member(receiver Node) Node {
	dot := p.advance()
	call := &Call{At: p.token.line, Receiver: receiver, Name: "call", Safe: dot.text == "&."}
	if p.is("(") {
		return p.arguments(call)
	}
	if p.token.kind != identifier && p.token.kind != constantName {
		p.unexpected("")
	}
	name := p.advance()
	if name.kind == constantName && dot.text == "::" && !p.atOpeningBracket() {
		return &Constant{At: name.line, Scope: receiver, Name: name.text}
	}
	call.Name = name.text
	return p.arguments(call)
}

func (p *parser) primary() Node {
	defer p.nest()()
	line := p.token.line
	switch {
	case p.token.kind == operand:
		return p.adjacentStrings(p.advance().node)
	case p.token.kind == keyword:
		return p.keywordExpression()
	case p.token.kind == identifier:
		return p.name()
	case p.token.kind == constantName:
		name := p.advance().text
		if p.atOpeningBracket() || p.token.kind == operand && p.token.spaceBefore {
			return p.arguments(&Call{At: line, Name: name})
		}
		return &Constant{At: line, Name: name}
	case p.accept("::"):
		return &Constant{At: line, Name: p.constantName(), Top: true}
	case p.accept("("):
		n := p.statements()
		p.require(")")
		if _, ok := n.(*Targets); ok {
			return n
		}
		return &Sequence{line, []Node{n}}
	case p.is("["):
		var list Call
		p.bracketedArguments(&list, "]")
		return &Array{line, list.Args}
	case p.is("{"):
		return p.hash()
	case p.is("->"):
		return p.lambda()
	}
	p.unexpected("")
	return nil
}

func (p *parser) constantName() string {
	if p.token.kind != constantName {
		p.unexpected("a constant")
	}
	return p.advance().text
}

func isString(n Node) bool {
	switch n.(type) {
	case *Text, *Interpolation:
		return true
	}
	return false
}

// adjacentStrings joins "a" "b".
func (p *parser) adjacentStrings(first Node) Node {
	parts := []Node{first}
	for isString(first) && p.token.kind == operand && isString(p.token.node) {
		parts = append(parts, p.advance().node)
	}
	if len(parts) == 1 {
		return first
	}
	return &Interpolation{At(first.Line()), parts}
}

// name reads a local variable, or a call without a receiver.
func (p *parser) name() Node {
	name := p.advance()
	if p.atOpeningBracket() {
		return p.arguments(&Call{At: name.line, Name: name.text})
	}
	if local := p.local(name); local != nil {
		return local
	}
	return p.arguments(&Call{At: name.line, Name: name.text, Bare: isWord(name.text[len(name.text)-1])})
}

// local finds a variable. In a block without parameters, _1 to _9 stand for its arguments.
func (p *parser) local(name token) *Local {
	numbered := len(name.text) == 2 && name.text[0] == '_' && '1' <= name.text[1] && name.text[1] <= '9'
	if f := p.scope.function; numbered && p.scope.outer != nil && (len(f.Params) == 0 || f.Params[0].Name == "_1") {
		for next := byte('1' + len(f.Params)); next <= name.text[1]; next++ {
			local := p.scope.declare(name.line, "_"+string(next))
			f.Params = append(f.Params, Param{Name: local.Name, Slot: local.Slot})
		}
	}
	return p.scope.find(name.line, name.text)
}

func (p *parser) hash() Node {
	var list Call
	line := p.token.line
	p.bracketedArguments(&list, "}")
	if len(list.Args) == 0 {
		return &Hash{At: line}
	}
	hash, ok := list.Args[0].(*Hash)
	if !ok || len(list.Args) > 1 {
		p.failAt(line, "syntax error: each key in this hash needs => and a value")
	}
	return hash
}
