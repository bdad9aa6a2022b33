package regex

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// reference runs a program in the plainest way, by backtracking, for what Go's regexp cannot
// express. It shares nothing with the steps or the alphabet.
type reference struct {
	*program
	text     string
	captures []int
	tried    map[[2]int]bool
}

func referenceFind(p *program, text string) []int {
	b := reference{p, text, slices.Repeat([]int{-1}, 2*len(p.names)), map[[2]int]bool{}}
	if !b.try(p.entries[anywhere], 0) {
		return nil
	}
	return b.captures
}

func (b *reference) try(pc uint16, pos int) bool {
	if b.tried[[2]int{int(pc), pos}] {
		return false
	}
	b.tried[[2]int{int(pc), pos}] = true
	before, next, width := rune(-1), rune(-1), 0
	if pos > 0 {
		before, _ = utf8.DecodeLastRuneInString(b.text[:pos])
	}
	if pos < len(b.text) {
		next, width = utf8.DecodeRuneInString(b.text[pos:])
	}
	inst := &b.instructions[pc]
	switch inst.op {
	case syntax.InstMatch, syntax.InstFail:
		return inst.op == syntax.InstMatch
	case syntax.InstAlt:
		return b.try(inst.out, pos) || b.try(inst.arg, pos)
	case syntax.InstEmptyWidth:
		return (&syntax.Inst{Arg: uint32(inst.arg)}).MatchEmptyWidth(before, next) && b.try(inst.out, pos)
	case syntax.InstCapture:
		if l := b.lookOf(inst); l != nil {
			if l.fact != 0 {
				next = before
			}
			return (next >= 0 && l.set.MatchRune(next)) != l.negated && b.try(inst.out, pos)
		}
		old := b.captures[inst.arg]
		b.captures[inst.arg] = pos
		if b.try(inst.out, pos) {
			return true
		}
		b.captures[inst.arg] = old
		return false
	default:
		return next >= 0 && b.sets[inst.arg].MatchRune(next) && b.try(inst.out, pos+width)
	}
}
