package regex

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// alphabet sorts characters into classes that a program cannot tell apart.
type alphabet struct {
	ofByte  [256]uint32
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
	a := alphabet{classes: []class{outside: {example: -1, facts: atStart}}}
	known := map[string]uint32{}
	classify := func(r rune, more facts) uint32 {
		c := class{example: r, facts: p.factsOf(r) | more}
		signature := binary.AppendUvarint(nil, uint64(c.facts))
		for i, set := range sets {
			if set.MatchRune(r) {
				signature = binary.AppendUvarint(signature, uint64(i))
			}
		}
		if known[string(signature)] == 0 {
			known[string(signature)] = uint32(len(a.classes))
			a.classes = append(a.classes, c)
		}
		return known[string(signature)]
	}
	for r := range rune(utf8.RuneSelf) {
		a.ofByte[r] = classify(r, 0)
	}
	a.bounds = boundsOf(sets)
	splitWords := p.unicodeWords && slices.ContainsFunc(p.needs, func(f facts) bool { return f&afterWord != 0 })
	for _, r := range a.bounds {
		a.ofRange = append(a.ofRange, classify(r, 0))
		if splitWords {
			a.ofWords = append(a.ofWords, classify(r, afterWord))
		}
	}
	return a
}

func (p *program) distinctSets() []*syntax.Inst {
	var sets []*syntax.Inst
	for i := range p.sets {
		sets = append(sets, &p.sets[i])
	}
	for i := range p.looks {
		sets = append(sets, &p.looks[i].set)
	}
	return sets
}

// boundsOf returns the characters beyond ASCII at which some set begins or ends.
func boundsOf(sets []*syntax.Inst) []rune {
	bounds := []rune{utf8.RuneSelf}
	for _, set := range sets {
		for i, r := range set.Rune {
			bounds = append(bounds, r+rune(i%2))
		}
		if len(set.Rune) == 1 { // a literal, which may ignore case
			r := set.Rune[0]
			bounds = append(bounds, r+1)
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				bounds = append(bounds, other, other+1)
			}
		}
	}
	bounds = slices.DeleteFunc(bounds, func(r rune) bool { return r < utf8.RuneSelf || r > unicode.MaxRune })
	slices.Sort(bounds)
	return slices.Clone(slices.Compact(bounds))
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
