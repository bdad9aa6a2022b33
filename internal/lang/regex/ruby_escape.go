package regex

import (
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// nextRune passes a character, or fails with the given message at the end.
func (p *rubyParser) nextRune(atEnd string) rune {
	if p.rest == "" {
		p.fail("%s", atEnd)
	}
	r, width := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[width:]
	return r
}

// escape reads what follows a backslash outside brackets.
func (p *rubyParser) escape() *node {
	if set := p.escapedSet(); set != nil {
		return p.setNode(set)
	}
	switch {
	case p.eat("A"):
		return p.newNode(syntax.OpBeginText)
	case p.eat("z"):
		return p.newNode(syntax.OpEndText)
	case p.eat("Z"):
		lastNewline := p.repeatNode(p.literal('\n'), 0, 1)
		return p.newNode(opLookahead, p.newNode(syntax.OpConcat, lastNewline, p.newNode(syntax.OpEndText)))
	case p.eat("b"):
		return p.boundary(syntax.OpWordBoundary, opNegativeLookahead, opLookahead)
	case p.eat("B"):
		return p.boundary(syntax.OpNoWordBoundary, opLookahead, opNegativeLookahead)
	case p.eat("G"):
		return p.newNode(opSearchStart)
	case p.eat("K"):
		return p.newNode(opKeep)
	case p.eat("X"):
		return p.newNode(opGrapheme)
	case p.eat("R"):
		loneReturn := p.newNode(syntax.OpConcat, p.literal('\r'), p.newNode(opNegativeLookahead, p.literal('\n')))
		return p.newNode(syntax.OpAlternate, p.literal('\r', '\n'), loneReturn, p.setNode(charset("\n\f\u0085\u0085\u2028\u2029")))
	case p.eat("k<"):
		return p.reference(opBackreference, p.until(">"))
	case p.eat("k'"):
		return p.reference(opBackreference, p.until("'"))
	case p.eat("g<"):
		return p.reference(opCall, p.until(">"))
	case p.eat("g'"):
		return p.reference(opCall, p.until("'"))
	}
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789"))]
	if number, _ := strconv.Atoi(digits); number > 0 && digits[0] != '0' && number <= max(9, len(p.groups)) {
		p.eat(digits)
		return p.reference(opBackreference, digits)
	}
	return p.literal(p.escapedRunes()...)
}

// boundary returns \b or \B. After (?a) that is what must follow an ASCII word character, or any other.
func (p *rubyParser) boundary(op, afterWord, afterOther syntax.Op) *node {
	if p.characters != 'a' {
		return p.newNode(op)
	}
	word := p.setNode(shorthand('w'))
	return p.newNode(syntax.OpAlternate,
		p.newNode(syntax.OpConcat, p.newNode(opLookbehind, word), p.newNode(afterWord, word)),
		p.newNode(syntax.OpConcat, p.newNode(opNegativeLookbehind, word), p.newNode(afterOther, word)))
}

// escapedSet reads an escape such as \d or \p{L}. It returns nil if the escape is of another kind.
func (p *rubyParser) escapedSet() charset {
	if p.rest == "" {
		return nil
	}
	letter := p.rest[0]
	if set := shorthand(letter); set != nil {
		p.rest = p.rest[1:]
		if p.characters != 'u' || letter|0x20 == 'h' {
			return set
		}
		names := map[byte]string{'d': "digit", 's': "space", 'w': "word"}
		return p.named(names[letter|0x20], letter < 'a')
	}
	if letter|0x20 == 'p' && len(p.rest) > 1 && strings.IndexByte("CLMNPSZ", p.rest[1]) >= 0 { // Go's \pL
		name := p.rest[1:2]
		p.rest = p.rest[2:]
		return p.named(name, letter == 'P')
	}
	if !p.eat("p{") && !p.eat("P{") {
		return nil
	}
	negated := p.eat("^") != (letter == 'P')
	return p.named(p.until("}"), negated)
}

func (p *rubyParser) named(name string, negated bool) charset {
	set := namedSet(name)
	if set == nil {
		p.fail("no class of characters is named %.40q", name)
		return charset{}
	}
	if p.IgnoreCase {
		set = set.folded()
	}
	if negated {
		return set.negated()
	}
	return set
}

// escapedRunes reads an escape that stands for a character, or as in \u{61 62} for several.
func (p *rubyParser) escapedRunes() []rune {
	if !p.eat("u{") && !p.eat("x{") {
		return []rune{p.escapedRune()}
	}
	var runes []rune
	for digits := range strings.FieldsSeq(p.until("}")) {
		code, err := strconv.ParseUint(digits, 16, 32)
		if err != nil || code > unicode.MaxRune {
			p.fail("%.20q is not the code of a character", digits)
		}
		runes = append(runes, rune(code))
	}
	if len(runes) == 0 {
		p.fail(`\u{} needs the code of a character`)
		return []rune{0}
	}
	return runes
}

func (p *rubyParser) escapedRune() rune {
	const unfinished = "it ends in a backslash"
	switch {
	case p.eat("u"):
		return p.number(16, 4, 4)
	case p.eat("x"):
		return p.encoded(p.number(16, 1, 2))
	case p.rest != "" && '0' <= p.rest[0] && p.rest[0] <= '7':
		return p.number(8, 1, 3)
	case p.eat("c"), p.eat("C-"):
		return p.nextRune(unfinished) & 0x1f
	}
	r := p.nextRune(unfinished)
	if i := strings.IndexRune("aefnrtv", r); i >= 0 {
		return rune("\a\x1b\f\n\r\t\v"[i])
	}
	return r
}

func (p *rubyParser) number(base, fewestDigits, mostDigits int) rune {
	for n := min(mostDigits, len(p.rest)); n >= fewestDigits; n-- {
		if code, err := strconv.ParseUint(p.rest[:n], base, 32); err == nil {
			p.rest = p.rest[n:]
			return rune(code)
		}
	}
	p.fail(`\x or \u is not followed by the code of a character`)
	return 0
}

// encoded returns the character whose UTF-8 is this byte and the \x escapes that follow. If they spell
// none, the byte is taken for a character's code.
func (p *rubyParser) encoded(first rune) rune {
	encoding, rest := []byte{byte(first)}, p.rest
	for !utf8.FullRune(encoding) && len(rest) >= 4 && rest[:2] == `\x` {
		next, _ := strconv.ParseUint(rest[2:4], 16, 8)
		encoding = append(encoding, byte(next))
		rest = rest[4:]
	}
	r, width := utf8.DecodeRune(encoding)
	if width == 1 {
		return first
	}
	p.rest = rest
	return r
}
