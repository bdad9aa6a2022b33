package useragent

import (
	"regexp/syntax"
	"unicode/utf8"
)

// grams is a hashed set of the runs of one, two and three bytes in a text, without regard to ASCII case.
// Of a thousand rules it leaves a few that can match, for a few nanoseconds each.
type grams [1 << gramBits / 64]uint64

const gramBits = 14

func (g *grams) add(text []byte) {
	var run uint32
	for _, c := range text {
		run = run<<8 | uint32(lower(c))
		for _, hash := range [...]uint16{hashRun(run & 0xFF), hashRun(run & 0xFFFF), hashRun(run & 0xFFFFFF)} {
			g[hash/64] |= 1 << (hash % 64)
		}
	}
}

func hashRun(run uint32) uint16 { return uint16(run * 0x9E3779B1 >> (32 - gramBits)) }

func lower(c byte) byte {
	if c >= 'A' && c <= 'Z' {
		return c | 0x20
	}
	return c
}

// requirement is what a text must hold for an expression to match: all of some grams, and one branch of
// each of some choices. Any text meets the zero value.
type requirement struct {
	grams   []uint16
	choices [][]requirement
}

func (g *grams) meets(r *requirement) bool {
	for _, hash := range r.grams {
		if g[hash/64]&(1<<(hash%64)) == 0 {
			return false
		}
	}
	for _, choice := range r.choices {
		i := 0
		for i < len(choice) && !g.meets(&choice[i]) {
			i++
		}
		if i == len(choice) {
			return false
		}
	}
	return true
}

// add makes r require what re does as well.
func (r *requirement) add(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		r.addLiteral(re.Rune)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range re.Sub {
			r.add(part)
		}
	case syntax.OpRepeat:
		if re.Min > 0 {
			r.add(re.Sub[0])
		}
	case syntax.OpAlternate:
		choice := make([]requirement, len(re.Sub))
		for i, branch := range re.Sub {
			choice[i].add(branch)
			if choice[i].grams == nil && choice[i].choices == nil {
				return
			}
		}
		r.choices = append(r.choices, choice)
	}
}

func (r *requirement) addLiteral(literal []rune) {
	var run uint32
	for i, c := range literal {
		if c >= utf8.RuneSelf {
			return
		}
		run = run<<8 | uint32(lower(byte(c)))
		if i >= 2 || i == len(literal)-1 {
			r.grams = append(r.grams, hashRun(run&0xFFFFFF))
		}
	}
}
