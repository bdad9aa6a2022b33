package regex

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// alphabet sorts characters into classes that a program cannot tell apart.
type alphabet struct {
	ofByte  [utf8.RuneSelf]uint32
	bounds  []rune   // ascending; each begins a range of characters beyond ASCII
	ofRange []uint32 // the class of each such range
	ofWords []uint32 // the class of the word characters in each range, if \b tells them apart
	classes []class
}

type class struct {
	example rune
	facts   facts
}

const (
	// Class 0 is that of bytes beyond ASCII. It has no edges, which halts a scan to decode.
	_ = iota
	// outside is the class of what lies before and after the text.
	outside
	firstClass
)

func anyRune() []rune { return []rune{0, unicode.MaxRune} }

func newAlphabet(p *program) alphabet {
	sets := p.distinctSets()
	starts := rangeStarts(sets)
	a := alphabet{classes: []class{outside: {example: -1, facts: atStart}}, bounds: slices.Clone(starts[utf8.RuneSelf:])}
	type signature struct {
		part int
		word bool
	}
	known := map[signature]uint32{}
	classify := func(r rune, s signature) uint32 {
		if known[s] == 0 {
			c := class{example: r, facts: p.factsOf(r)}
			if s.word {
				c.facts |= afterWord
			}
			known[s] = uint32(len(a.classes))
			a.classes = append(a.classes, c)
		}
		return known[s]
	}
	splitWords := p.unicodeWords && slices.ContainsFunc(p.needs, func(f facts) bool { return f&afterWord != 0 })
	for i, part := range partition(starts, sets) {
		r := starts[i]
		if r < utf8.RuneSelf {
			a.ofByte[r] = classify(r, signature{part, syntax.IsWordChar(r)})
			continue
		}
		a.ofRange = append(a.ofRange, classify(r, signature{part, false}))
		if splitWords {
			a.ofWords = append(a.ofWords, classify(r, signature{part, true}))
		}
	}
	return a
}

// distinctSets returns the sets of characters that the program tells apart.
func (p *program) distinctSets() []charset {
	sets := []charset{charset("\n\n")}
	for i := range p.sets {
		sets = append(sets, accepted(&p.sets[i]))
	}
	for i := range p.looks {
		sets = append(sets, accepted(&p.looks[i].set))
	}
	return sets
}

func accepted(inst *syntax.Inst) charset {
	if len(inst.Rune) != 1 {
		return inst.Rune
	}
	literal := charset{inst.Rune[0], inst.Rune[0]}
	if syntax.Flags(inst.Arg)&syntax.FoldCase != 0 {
		return literal.folded()
	}
	return literal
}

// rangeStarts returns every ASCII character, and then those beyond at which some set begins or ends.
func rangeStarts(sets []charset) []rune {
	var starts []rune
	for r := range rune(utf8.RuneSelf + 1) {
		starts = append(starts, r)
	}
	for _, set := range sets {
		for i, r := range set {
			r += rune(i % 2) // past the last of a range
			if r > utf8.RuneSelf && r <= unicode.MaxRune {
				starts = append(starts, r)
			}
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// partition numbers the ranges, so that two have the same number if they are in the same sets.
func partition(starts []rune, sets []charset) []int {
	parts := make([]int, len(starts))
	// Each set splits off what it has of each part. successors has the number that this was last given.
	successors := []int{0}
	for _, set := range sets {
		firstNew := len(successors)
		for r := range slices.Chunk(set, 2) {
			i, _ := slices.BinarySearch(starts, r[0])
			for ; i < len(starts) && starts[i] <= r[1]; i++ {
				if successors[parts[i]] < firstNew {
					successors[parts[i]] = len(successors)
					successors = append(successors, 0)
				}
				parts[i] = successors[parts[i]]
			}
		}
	}
	return parts
}

func (p *program) factsOf(r rune) (f facts) {
	if syntax.IsWordChar(r) {
		f |= afterWord
	}
	if r == '\n' {
		f |= afterNewline
	}
	for i := range p.looks {
		if p.looks[i].set.MatchRune(r) {
			f |= p.looks[i].fact
		}
	}
	return f
}

// classAt returns the class and the width of the character at pos. A byte that is not valid UTF-8
// counts as U+FFFD.
func (a *alphabet) classAt(text []byte, pos int) (class uint32, width int) {
	if pos == len(text) {
		return outside, 0
	}
	if c := text[pos]; c < utf8.RuneSelf {
		return a.ofByte[c], 1
	}
	r, width := utf8.DecodeRune(text[pos:])
	return a.classOf(r), width
}

func (a *alphabet) classBefore(text []byte, pos int) uint32 {
	if pos == 0 {
		return outside
	}
	r, _ := utf8.DecodeLastRune(text[:pos])
	return a.classOf(r)
}

func (a *alphabet) classOf(r rune) uint32 {
	if r < utf8.RuneSelf {
		return a.ofByte[r]
	}
	i, found := slices.BinarySearch(a.bounds, r)
	if !found {
		i--
	}
	if a.ofWords != nil && isWord(r) {
		return a.ofWords[i]
	}
	return a.ofRange[i]
}
