package syntax

import "strings"

// condition reads terms joined by and, or, xor and nand.
//
// Logstash binds only the last "and" ahead of an "or" more tightly than it, so that `a and b and c or d`
// is `a and ((b and c) or d)`. Configs rely on what it does, and so this does the same.
func (p *parser) condition() *Expression {
	terms := []*Expression{p.term()}
	var operators []string
	join := func() {
		last := len(operators) - 1
		terms[last] = &Expression{Operator: operators[last], Terms: []*Expression{terms[last], terms[last+1]}}
		terms = terms[:last+1]
		operators = operators[:last]
	}
	for {
		operator := p.acceptAny("and", "or", "xor", "nand")
		if operator == "" {
			break
		}
		if len(operators) > 0 {
			previous := operators[len(operators)-1]
			if !hasPrecedence(previous) || !hasPrecedence(operator) {
				p.failAt(p.position(), "%s and %s have no order between them: add brackets", previous, operator)
			}
			if previous == "and" && operator == "or" {
				join()
			}
		}
		operators = append(operators, operator)
		terms = append(terms, p.term())
	}
	for len(operators) > 0 {
		join()
	}
	return terms[0]
}

func hasPrecedence(operator string) bool { return operator == "and" || operator == "or" }

func (p *parser) term() *Expression {
	p.enter()
	defer p.leave()
	p.operands++
	p.limitParts(p.operands, "terms in one condition")
	switch {
	case p.accept("("):
		inner := p.condition()
		if !p.accept(")") {
			p.expected("an operator or )")
		}
		return inner
	case p.accept("!"):
		if p.peek() == '(' {
			return &Expression{Operator: "!", Terms: []*Expression{p.term()}}
		}
		if p.selector() == "" {
			p.expected("a field or ( after !")
		}
		return &Expression{Operator: "!", Terms: []*Expression{{Left: p.operand()}}}
	}
	e := &Expression{Left: p.operand()}
	e.Operator = p.acceptAny("==", "!=", "<=", ">=", "<", ">", "=~", "!~", "in", "not")
	if e.Operator == "not" {
		p.expect("in")
		e.Operator = "not in"
	}
	if e.Operator != "" {
		e.Right = p.operand()
	}
	return e
}

func (p *parser) operand() Value {
	next := p.peek()
	v := Value{Position: p.position()}
	switch selector := p.selector(); {
	case selector != "":
		p.at += len(selector)
		v.Kind = Field
		v.Text = selector
	case next == '[':
		return p.list()
	case next == '"' || next == '\'':
		v.Text = p.quoted()
	case next == '/':
		v.Kind = Regexp
		v.Text = p.delimited()
	case next == '-' || isDigit(next):
		v.Kind = Number
		v.Text = p.number()
	default:
		p.expected("a [field], quoted text, a number or a list")
	}
	return v
}

// selector returns the field reference that comes next, if one does, without taking it. Whatever has
// no comma between its brackets is one, even ["warn"].
func (p *parser) selector() string {
	rest := p.rest()
	end := 0
	for strings.HasPrefix(rest[end:], "[") {
		length := strings.IndexAny(rest[end+1:], "[],")
		if length <= 0 || rest[end+1+length] != ']' {
			break
		}
		end += length + 2
	}
	return rest[:end]
}
