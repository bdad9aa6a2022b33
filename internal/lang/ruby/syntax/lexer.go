package syntax

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	newline tokenKind = iota // or a semicolon
	endOfText
	identifier
	constantName
	keyword
	operator // any punctuation
	label    // name: or "name":, with a Symbol for its node
	operand  // a literal or a variable with a sigil, already parsed
)

type token struct {
	kind                    tokenKind
	text                    string
	node                    Node
	line                    At
	spaceBefore, spaceAfter bool
}

// expectation decides what the ambiguous characters / % < ? and : begin.
type expectation uint8

const (
	expectValue    expectation = iota
	expectOperator             // after a value
	expectArgument             // after a method's name: the spaces around the character decide
	expectName                 // after def or a dot
)

// lexer is the parser's place in the text. Interpolation makes the two call each other.
type lexer struct {
	text   string
	pos    int
	token  token
	expect expectation
	// afterHeredoc is where the text goes on after this line, if heredocs began on it.
	afterHeredoc int
	// line is that of the byte at counted.
	line, counted int
}

func isKeyword(word string) bool {
	switch word {
	case "alias", "and", "begin", "break", "case", "class", "def", "defined?", "do", "else", "elsif", "end", "ensure",
		"false", "for", "if", "in", "module", "next", "nil", "not", "or", "redo", "rescue", "retry", "return", "self",
		"super", "then", "true", "undef", "unless", "until", "when", "while", "yield", "__LINE__", "BEGIN", "END":
		return true
	}
	return false
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || isUpper(c) || c == '_' || c >= 0x80 }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) }
func isSpace(c byte) bool  { return c == ' ' || '\t' <= c && c <= '\r' }

// peek returns the byte n places ahead, or 0 past the end.
func (l *lexer) peek(n int) byte {
	if l.pos+n < len(l.text) {
		return l.text[l.pos+n]
	}
	return 0
}

func (l *lexer) rest() string { return l.text[l.pos:] }

func (l *lexer) here() At {
	l.line += strings.Count(l.text[l.counted:l.pos], "\n")
	l.counted = l.pos
	return At(l.line)
}

func (l *lexer) take(accepts func(byte) bool) string {
	start := l.pos
	for l.pos < len(l.text) && accepts(l.text[l.pos]) {
		l.pos++
	}
	return l.text[start:l.pos]
}

// advance reads the next token, and returns the one before it.
func (p *parser) advance() token {
	previous := p.token
	start := p.pos
	p.skipSpace(previous)
	next := token{line: p.here(), spaceBefore: p.pos > start}
	p.scan(&next, previous)
	next.spaceAfter = isSpace(p.peek(0))
	p.token = next
	return previous
}

// skipSpace passes comments too, and the ends of lines on which the statement cannot end.
func (p *parser) skipSpace(previous token) {
	continues := previous.kind == newline || previous.kind == label ||
		previous.kind == operator && p.expect != expectOperator && p.expect != expectArgument ||
		previous.kind == keyword && (previous.text == "and" || previous.text == "or" || previous.text == "not")
	for {
		atLineStart := p.pos == 0 || p.text[p.pos-1] == '\n'
		switch c := p.peek(0); {
		case atLineStart && strings.HasPrefix(p.rest(), "=begin"):
			end := strings.Index(p.rest(), "\n=end")
			if end < 0 {
				p.failAt(p.here(), "this =begin has no =end")
			}
			p.pos += end + 1
			p.take(func(c byte) bool { return c != '\n' })
		case atLineStart && (p.rest() == "__END__" || strings.HasPrefix(p.rest(), "__END__\n")):
			p.pos = len(p.text)
		case c == '#':
			p.take(func(c byte) bool { return c != '\n' })
		case c == '\\' && p.peek(1) == '\n':
			p.pos++
			p.passNewline()
		case c == '\n':
			if !continues && !p.dotFollows() {
				return
			}
			continues = true
			p.passNewline()
		case isSpace(c):
			p.pos++
		default:
			return
		}
	}
}

func (l *lexer) passNewline() {
	l.pos = max(l.pos+1, l.afterHeredoc)
	l.afterHeredoc = 0
}

// dotFollows reports whether the next line of code goes on with a method call.
func (l *lexer) dotFollows() bool {
	for line := range strings.Lines(l.text[max(l.pos+1, l.afterHeredoc):]) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "#") {
			return strings.HasPrefix(line, "&.") || strings.HasPrefix(line, ".") && !strings.HasPrefix(line, "..")
		}
	}
	return false
}

func (p *parser) scan(t *token, previous token) {
	expected := p.expect
	p.expect = expectOperator
	switch c := p.peek(0); {
	case p.pos == len(p.text):
		t.kind = endOfText
	case c == '\n' || c == ';':
		t.kind = newline
		p.expect = expectValue
		if c == ';' {
			p.pos++
		} else {
			p.passNewline()
		}
	case isLetter(c):
		p.scanWord(t, previous, expected)
	default:
		t.kind = operand
		t.node = p.scanOperand(t, expected)
		if t.node == nil {
			p.scanOperator(t, expected)
			return
		}
		p.expect = expectOperator
		if (c == '"' || c == '\'') && p.takeLabelColon(previous) {
			t.kind = label
			t.node = &Symbol{t.line, t.node}
		}
	}
}

// takeLabelColon passes the colon of a label. Where no key can stand, a colon belongs to a ? b : c.
func (p *parser) takeLabelColon(previous token) bool {
	if p.peek(0) != ':' || p.peek(1) == ':' {
		return false
	}
	if previous.kind == operator && !slices.Contains([]string{"{", "(", "[", ",", "|", "->"}, previous.text) {
		return false
	}
	p.pos++
	p.expect = expectValue
	return true
}

// methodName reads a word with the ? or ! that may end it.
func (l *lexer) methodName() string {
	start := l.pos
	l.take(isWord)
	if c := l.peek(0); (c == '?' || c == '!') && (l.peek(1) != '=' || strings.IndexByte("=~>", l.peek(2)) >= 0) {
		l.pos++
	}
	return l.text[start:l.pos]
}

func (p *parser) scanWord(t *token, previous token, expected expectation) {
	t.text = p.methodName()
	t.kind = identifier
	p.expect = expectArgument
	switch {
	case expected != expectName && p.takeLabelColon(previous):
		t.kind = label
		t.node = &Symbol{t.line, &Text{t.line, t.text}}
	case expected != expectName && isKeyword(t.text):
		t.kind = keyword
		switch t.text {
		case "end", "self", "nil", "true", "false", "__LINE__":
			p.expect = expectOperator
		case "def":
			p.expect = expectName
		case "yield", "super":
		default:
			p.expect = expectValue
		}
	case isUpper(t.text[0]) && isWord(t.text[len(t.text)-1]):
		t.kind = constantName
	case expected != expectName && p.scope.find(t.line, t.text) != nil:
		p.expect = expectOperator
	}
}

// scanOperand reads a literal or a variable. It returns nil if punctuation comes next.
func (p *parser) scanOperand(t *token, expected expectation) Node {
	c, next := p.peek(0), p.peek(1)
	beginsValue := expected == expectValue || expected == expectArgument && t.spaceBefore && !isSpace(next) && next != '='
	switch {
	case isDigit(c):
		return p.numberLiteral(t.line)
	case c == '@' || c == '$':
		return p.variable()
	case c == '"' || c == '\'':
		p.pos++
		return p.quoted(quoting{close: c, interpolates: c == '"'})
	case c == '`':
		p.failAt(t.line, "scripts cannot start processes")
	case c == ':' && expected != expectOperator && next != ':':
		return p.symbol()
	case !beginsValue:
	case c == '/':
		p.pos++
		return p.regexp(0, '/')
	case c == '%':
		return p.percentLiteral()
	case c == '<' && next == '<':
		return p.heredoc()
	case c == '?':
		return p.character()
	}
	return nil
}

// operators has the longer of two that begin alike first.
const operators = "**= <=> === ... <<= >>= &&= ||= &. ** == != >= <= && || << >> += -= *= /= %= |= &= ^= =~ !~ .. :: -> => " +
	"+ - * / % = < > ! & | ^ ~ ? : , . ( ) [ ] { }"

// operatorMethods are those that can be defined, or named in a symbol.
const operatorMethods = "[]= [] <=> === == =~ != !~ ** +@ -@ << >> <= >= + - * / % < > ! & | ^ ~"

func (l *lexer) takeOneOf(choices string) string {
	for choice := range strings.SplitSeq(choices, " ") {
		if strings.HasPrefix(l.rest(), choice) {
			l.pos += len(choice)
			return choice
		}
	}
	return ""
}

func (p *parser) scanOperator(t *token, expected expectation) {
	if expected == expectName {
		t.text = p.takeOneOf(operatorMethods)
		if t.text != "" {
			t.kind = identifier
			p.expect = expectArgument
			return
		}
	}
	t.kind = operator
	t.text = p.takeOneOf(operators)
	switch t.text {
	case "":
		p.failAt(t.line, "unexpected character %q", p.peek(0))
	case ")", "]", "}":
	case ".", "&.", "::":
		p.expect = expectName
	default:
		p.expect = expectValue
	}
}

func (p *parser) variable() Node {
	line, start := p.here(), p.pos
	p.takeOneOf("@@ @ $")
	if p.take(isWord) == "" && (p.text[start] != '$' || p.takeOneOf("~ & ` ' + ! @ / \\ ; , : $ * ?") == "") {
		p.failAt(line, "%s must be followed by a variable's name", p.text[start:p.pos])
	}
	return &Variable{line, p.text[start:p.pos]}
}

// numberLiteral reads a number, and makes 3r a call of Rational.
func (p *parser) numberLiteral(line At) Node {
	start := p.pos
	number := p.number()
	if p.peek(0) == 'i' && !isWord(p.peek(1)) {
		p.failAt(line, "complex numbers are not supported")
	}
	if p.peek(0) != 'r' || isWord(p.peek(1)) {
		return &Literal{line, number}
	}
	var exact Node = &Literal{line, number}
	if _, isFloat := number.(float64); isFloat {
		exact = &Text{line, strings.ReplaceAll(p.text[start:p.pos], "_", "")}
	}
	p.pos++
	return &Sequence{line, []Node{&Call{At: line, Name: "Rational", Args: []Node{exact}}}}
}

func (p *parser) number() any {
	const longest = 1000
	start := p.pos
	digits := func(c byte) bool { return isDigit(c) || c == '_' }
	p.take(digits)
	integer := p.pos
	if p.peek(0) == '.' && isDigit(p.peek(1)) {
		p.pos++
		p.take(digits)
	}
	if p.peek(0)|0x20 == 'e' && (isDigit(p.peek(1)) || (p.peek(1) == '-' || p.peek(1) == '+') && isDigit(p.peek(2))) {
		p.pos += 2
		p.take(digits)
	}
	if p.pos > integer {
		f, _ := strconv.ParseFloat(strings.ReplaceAll(p.text[start:p.pos], "_", ""), 64)
		return f
	}
	if p.text[start:p.pos] == "0" && strings.IndexByte("xXbBoO", p.peek(0)) >= 0 {
		p.take(func(c byte) bool { return isWord(c) && c != 'r' })
	}
	text := p.text[start:p.pos]
	if len(text) > longest {
		p.failAt(p.here(), "a number may have at most %d digits", longest)
	}
	n, ok := new(big.Int).SetString(text, 0)
	if !ok {
		p.failAt(p.here(), "%s is not a number", text)
	}
	if n.IsInt64() {
		return int(n.Int64())
	}
	return n
}
