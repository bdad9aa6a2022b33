package syntax

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// quoting describes the text of a literal.
type quoting struct {
	open, close  byte // open is 0 unless the pair nests; close is 0 for text that runs to the end
	interpolates bool
	regexp       bool // escapes stay as they are
	word         bool // a space ends it too, and the delimiter is left unread
}

// quoted reads a literal from behind its opening delimiter.
func (p *parser) quoted(q quoting) Node {
	line := p.here()
	var parts []Node
	var text []byte
	for depth := 0; ; {
		c := p.peek(0)
		if p.pos == len(p.text) {
			if q.close != 0 {
				p.failAt(line, "this string or regular expression has no closing %c", q.close)
			}
			break
		}
		if q.close != 0 && c == q.close && depth == 0 || q.word && isSpace(c) {
			if !q.word {
				p.pos++
			}
			break
		}
		switch {
		case c == '\\' && p.pos+1 < len(p.text):
			text = p.appendEscaped(text, q)
		case c == '#' && q.interpolates && p.interpolationFollows():
			parts = append(parts, &Text{line, string(text)}, p.interpolated())
			text = nil
		default:
			if q.open != 0 && c == q.open {
				depth++
			} else if q.open != 0 && c == q.close {
				depth--
			}
			text = append(text, c)
			p.pos++
		}
	}
	last := &Text{line, string(text)}
	if parts == nil {
		return last
	}
	return &Interpolation{line, append(parts, last)}
}

func (l *lexer) interpolationFollows() bool {
	sigil, first := l.peek(1), l.peek(2)
	return sigil == '{' || sigil == '@' && isLetter(first) || sigil == '$' && isWord(first)
}

func (p *parser) interpolated() Node {
	p.pos++
	if p.peek(0) != '{' {
		return p.variable()
	}
	p.pos++
	defer p.nest()()
	outer := p.token
	p.token = token{}
	p.expect = expectValue
	defer p.allowDo(true)()
	p.advance()
	body := p.statements()
	if !p.is("}") {
		p.unexpected("}")
	}
	p.token = outer
	return body
}

func (p *parser) appendEscaped(text []byte, q quoting) []byte {
	c := p.peek(1)
	delimiter := c == q.close || c == q.open || q.word && isSpace(c)
	switch {
	case q.regexp && c == '\n':
	case q.regexp && c == '/' || !q.regexp && (delimiter || c == '\\'):
		text = append(text, c)
	case q.regexp || !q.interpolates:
		text = append(text, '\\', c)
	default:
		p.pos++
		return p.appendEscape(text)
	}
	p.pos += 2
	return text
}

// appendEscape reads what follows a backslash in a string with double quotes.
func (p *parser) appendEscape(text []byte) []byte {
	const letters, meanings = "abefnrstv", "\a\b\x1b\f\n\r \t\v"
	c := p.peek(0)
	if '0' <= c && c <= '7' {
		return append(text, byte(p.digits(8, 3)))
	}
	p.pos++
	switch i := strings.IndexByte(letters, c); {
	case i >= 0:
		return append(text, meanings[i])
	case c == '\n':
		return text
	case c == 'x':
		return append(text, byte(p.digits(16, 2)))
	case c == 'c' && p.peek(0) != 0:
		p.pos++
		return append(text, p.text[p.pos-1]&0x1f)
	case c == 'u' && p.peek(0) == '{':
		p.pos++
		for p.take(isSpace); p.peek(0) != '}'; p.take(isSpace) {
			text = utf8.AppendRune(text, rune(p.digits(16, 6)))
		}
		p.pos++
		return text
	case c == 'u':
		return utf8.AppendRune(text, rune(p.digits(16, 4)))
	}
	return append(text, c)
}

func (p *parser) digits(base, most int) int {
	n, start := 0, p.pos
	for ; p.pos-start < most; p.pos++ {
		digit, err := strconv.ParseUint(string(rune(p.peek(0))), base, 8)
		if err != nil {
			break
		}
		n = n*base + int(digit)
	}
	if p.pos == start {
		p.failAt(p.here(), "this escape needs hexadecimal digits")
	}
	return n
}

func (p *parser) regexp(open, close byte) Node {
	line := p.here()
	source := p.quoted(quoting{open: open, close: close, interpolates: true, regexp: true})
	flags := p.take(func(c byte) bool { return strings.IndexByte("imxounes", c) >= 0 })
	return &Regexp{line, source, flags}
}

func (p *parser) symbol() Node {
	line, start := p.here(), p.pos
	p.pos++
	switch c := p.peek(0); {
	case c == '"' || c == '\'':
		p.pos++
		return &Symbol{line, p.quoted(quoting{close: c, interpolates: c == '"'})}
	case c == '@' || c == '$':
		p.variable()
	case isLetter(c):
		p.methodName()
		if p.peek(0) == '=' && strings.IndexByte("=~>", p.peek(1)) < 0 {
			p.pos++
		}
	case p.takeOneOf(operatorMethods) == "":
		p.pos = start
		return nil
	}
	return &Symbol{line, &Text{line, p.text[start+1 : p.pos]}}
}

// character reads ?a.
func (p *parser) character() Node {
	line := p.here()
	_, width := utf8.DecodeRuneInString(p.text[p.pos+1:])
	switch c := p.peek(1); {
	case c == '\\' && p.peek(2) != 0:
		p.pos += 2
		return &Text{line, string(p.appendEscape(nil))}
	case width == 0 || isSpace(c) || isWord(c) && isWord(p.peek(1+width)):
		return nil
	}
	p.pos += 1 + width
	return &Text{line, p.text[p.pos-width : p.pos]}
}

// percentLiteral reads %w[a b] and its kind.
func (p *parser) percentLiteral() Node {
	line := p.here()
	kind, length := byte('Q'), 2
	if isLetter(p.peek(1)) {
		kind, length = p.peek(1), 3
	}
	q := quoting{close: p.peek(length - 1), interpolates: isUpper(kind)}
	if q.close == 0 || isWord(q.close) || isSpace(q.close) || strings.IndexByte("qQwWiIrsx", kind) < 0 {
		return nil
	}
	if i := strings.IndexByte("([{<", q.close); i >= 0 {
		q.open = q.close
		q.close = ")]}>"[i]
	}
	p.pos += length
	switch kind {
	case 'q', 'Q':
		return p.quoted(q)
	case 'r':
		return p.regexp(q.open, q.close)
	case 's':
		return &Symbol{line, p.quoted(q)}
	case 'x':
		p.failAt(line, "scripts cannot start processes")
	}
	q.word = true
	words := &Array{At: line}
	for p.take(isSpace); p.peek(0) != q.close; p.take(isSpace) {
		word := p.quoted(q)
		if kind == 'i' || kind == 'I' {
			word = &Symbol{line, word}
		}
		words.Items = append(words.Items, word)
	}
	p.pos++
	return words
}

// heredoc reads <<NAME and the lines that it stands for, which begin after the present one.
func (p *parser) heredoc() Node {
	line, start := p.here(), p.pos
	p.pos += 2
	style := p.takeOneOf("~ -")
	quote := p.takeOneOf(`' "`)
	name := p.take(func(c byte) bool { return isWord(c) || quote != "" && c != quote[0] && c != '\n' })
	if name == "" || quote != "" && p.takeOneOf(quote) == "" || style+quote == "" && !isUpper(name[0]) {
		p.pos = start
		return nil
	}
	first := max(p.pos+strings.IndexByte(p.rest(), '\n')+1, p.afterHeredoc)
	end := first
	for text := range strings.Lines(p.text[first:]) {
		if strings.TrimSuffix(text, "\n") != name && (style == "" || strings.TrimSpace(text) != name) {
			end += len(text)
			continue
		}
		p.afterHeredoc = end + len(text)
		body := p.text[first:end]
		if style == "~" {
			body = dedent(body)
		}
		if quote == "'" {
			return &Text{line, body}
		}
		outer := p.lexer
		defer func() { p.lexer = outer }()
		p.lexer = lexer{text: body, line: int(line) + strings.Count(p.text[p.pos:first], "\n")}
		return p.quoted(quoting{interpolates: true})
	}
	p.failAt(line, "this heredoc has no closing %s", name)
	return nil
}

func dedent(body string) string {
	indentOf := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	least := len(body)
	for line := range strings.Lines(body) {
		if strings.TrimSpace(line) != "" {
			least = min(least, indentOf(line))
		}
	}
	var text strings.Builder
	for line := range strings.Lines(body) {
		text.WriteString(line[min(least, indentOf(line)):])
	}
	return text.String()
}
