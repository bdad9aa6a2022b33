package useragent

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// grams is a hashed set of the runs of one, two and three symbols in a text. Of a thousand rules it leaves
// a few that can match, for a few nanoseconds each.
type grams [1 << gramBits / 64]uint64

const gramBits = 15

// run is up to three symbols, the latest in the lowest byte.
type run uint32

// textStart is the symbol ahead of a text.
const textStart = 1

// symbol ignores ASCII case, and makes all digits one, so that \d is as good as a literal. It is never 0.
func symbol(c byte) run {
	switch {
	case c >= 'A' && c <= 'Z':
		return run(c | 0x20)
	case c >= '0' && c <= '9':
		return '0'
	}
	return run(max(c, textStart+1))
}

func (r run) then(symbol run) run { return r&0xFFFF<<8 | symbol }

func (r run) hash() uint16 { return uint16(r * 0x9E3779B1 >> (32 - gramBits)) }

func (g *grams) add(text []byte) {
	r := run(textStart)
	for _, c := range text {
		r = r.then(symbol(c))
		for _, hash := range [...]uint16{(r & 0xFF).hash(), (r & 0xFFFF).hash(), r.hash()} {
			g[hash/64] |= 1 << (hash % 64)
		}
	}
}

func (g *grams) has(hash uint16) bool { return g[hash/64]&(1<<(hash%64)) != 0 }

// requirement is what a text must hold for an expression to match. Any text meets the zero value.
type requirement struct {
	all     []uint16
	oneOf   [][]uint16      // a gram of each
	choices [][]requirement // a branch of each
}

func (g *grams) meets(r *requirement) bool {
	for _, hash := range r.all {
		if !g.has(hash) {
			return false
		}
	}
	for _, hashes := range r.oneOf {
		if !slices.ContainsFunc(hashes, g.has) {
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

// endings are the ways in which the text matched so far can end, in two symbols at most. The empty run
// stands for any.
type endings []run

const maxEndings = 8

func anyEnding() endings { return endings{0} }

// tidy drops repeats, and if too many are left, what is known of the earlier symbols.
func (e endings) tidy() endings {
	for _, mask := range [...]run{0xFFFF, 0xFF} {
		for i := range e {
			e[i] &= mask
		}
		slices.Sort(e)
		e = slices.Compact(e)
		if len(e) <= maxEndings && e[0] != 0 {
			return e
		}
	}
	return anyEnding()
}

// add makes r also require what re does when it follows one of some endings, and returns the endings after it.
func (r *requirement) add(re *syntax.Regexp, before endings) endings {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return before
	case syntax.OpBeginText:
		return endings{textStart}
	case syntax.OpLiteral:
		for _, c := range re.Rune {
			before = r.addCharacter([]rune{c, c}, before)
		}
		return before
	case syntax.OpCharClass:
		return r.addCharacter(re.Rune, before)
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range re.Sub {
			before = r.add(part, before)
		}
		return before
	case syntax.OpAlternate:
		return r.addChoice(re.Sub, before)
	case syntax.OpQuest:
		return r.addRepeat(re.Sub[0], 0, 1, before)
	case syntax.OpStar:
		return r.addRepeat(re.Sub[0], 0, -1, before)
	case syntax.OpPlus:
		return r.addRepeat(re.Sub[0], 1, -1, before)
	case syntax.OpRepeat:
		return r.addRepeat(re.Sub[0], re.Min, re.Max, before)
	}
	return anyEnding()
}

// addCharacter adds one that is in some ranges, each given by its first and its last.
func (r *requirement) addCharacter(ranges []rune, before endings) endings {
	var after endings
	for pair := range slices.Chunk(ranges, 2) {
		if pair[1] >= utf8.RuneSelf {
			return anyEnding()
		}
		for c := pair[0]; c <= pair[1]; c++ {
			for _, ending := range before {
				after = append(after, ending.then(symbol(byte(c))))
			}
		}
	}
	slices.Sort(after)
	after = slices.Compact(after)
	switch {
	case len(after) == 0:
		return anyEnding()
	case len(after) == 1:
		r.all = append(r.all, after[0].hash())
	case len(after) <= 2*maxEndings:
		hashes := make([]uint16, len(after))
		for i := range after {
			hashes[i] = after[i].hash()
		}
		r.oneOf = append(r.oneOf, hashes)
	}
	return after.tidy()
}

func (r *requirement) addChoice(branches []*syntax.Regexp, before endings) endings {
	var after endings
	choice := make([]requirement, len(branches))
	for i, branch := range branches {
		after = append(after, choice[i].add(branch, before)...)
	}
	isFree := func(r requirement) bool { return r.all == nil && r.oneOf == nil && r.choices == nil }
	if !slices.ContainsFunc(choice, isFree) {
		r.choices = append(r.choices, choice)
	}
	return after.tidy()
}

// addRepeat adds from least to most rounds of re, or any number from least on if most is negative.
func (r *requirement) addRepeat(re *syntax.Regexp, least, most int, before endings) endings {
	// Only a single character is followed through several rounds, lest nested repeats multiply the work.
	const rounds = 3 // after which a character's endings no longer change
	if re.Op != syntax.OpCharClass && re.Op != syntax.OpLiteral && most != 1 {
		if least > 0 {
			r.add(re, before)
		}
		return anyEnding()
	}
	for range min(least, rounds) {
		before = r.add(re, before)
	}
	after := slices.Clone(before)
	for n := 0; n < rounds && (most < 0 || least+n < most); n++ {
		before = new(requirement).add(re, before)
		after = append(after, before...)
	}
	return after.tidy()
}

// size returns about how much memory r takes.
func (r *requirement) size() int {
	const sliceSize = 24
	size := 3*sliceSize + 2*cap(r.all)
	for _, hashes := range r.oneOf {
		size += 2*sliceSize + 2*len(hashes)
	}
	for _, choice := range r.choices {
		for i := range choice {
			size += sliceSize + choice[i].size()
		}
	}
	return size
}
