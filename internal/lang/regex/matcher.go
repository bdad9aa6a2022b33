package regex

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// Matcher is the scratch of searches, for any expression and one goroutine. Its zero value is ready.
type Matcher struct {
	// Read counts the bytes that searches have read. One search is linear, but a caller that finds
	// every match in a text may read it once for each, and needs a limit of its own.
	Read int

	// marks is a spare place for what is not a mark, and then the captures.
	marks, captures []int
	stepper         stepper
	threads         []thread
	lineages        [2][]int
	decoded         decodedText
	// marked and candidates are the result of an Index, as bits and as a list.
	marked     []uint64
	candidates []int
	notes      [maxNotes]note
}

// Search returns the first match that begins at or after from: the start and the end of each group,
// or -1 for a group that took no part. The result is nil without a match, and lasts until the next
// search. The text must be shorter than 4 GiB. The only error is [ErrTimeout].
func (m *Matcher) Search(re *Regexp, text []byte, from int) ([]int, error) {
	m.decoded.valid = false
	return m.Next(re, text, from)
}

// Next is [Matcher.Search] in the same text as the previous search, which need not be decoded again.
func (m *Matcher) Next(re *Regexp, text []byte, from int) ([]int, error) {
	found := m.findLinear(re, text, from)
	if found == nil || re.backtracker == nil {
		return found, nil
	}
	return m.backtrack(re.backtracker, text, from)
}

// Find is [Matcher.Search] for an expression that does not backtrack. To it a timeout is no match.
func (m *Matcher) Find(re *Regexp, text []byte, from int) []int {
	found, _ := m.Search(re, text, from)
	return found
}

func (m *Matcher) resetCaptures(groups int) []int {
	m.marks = slices.Grow(m.marks[:0], 1+2*groups)[:1+2*groups]
	m.captures = m.marks[1:]
	captures := m.captures
	for i := 0; i+1 < len(captures); i += 2 {
		captures[i], captures[i+1] = -1, -1
	}
	return m.captures
}

func (m *Matcher) findLinear(re *Regexp, text []byte, from int) []int {
	m.resetCaptures(len(re.names))
	// Trying each start in turn needs far fewer states than trying all at once, but is quadratic at
	// worst, so it has a budget.
	entry, budget := uint32(here), 4*(len(text)-from)+256
	from = re.nextStart(text, from)
	for first := from; from >= 0; {
		result, end := m.scan(re, text, from, entry)
		m.Read += end - from
		switch {
		case result == matched, result == gaveUp && m.simulate(re.program, text, from):
			return m.captures
		case result == gaveUp, entry == anywhere, from == len(text):
			return nil
		}
		budget -= end - from
		if budget < 0 {
			entry = anywhere
		}
		_, width := utf8.DecodeRune(text[from:])
		next := re.nextStart(text, from+width)
		if next >= 0 && from == first && !re.MayMatch(text[from:]) {
			// Most patterns in a list are meant for other lines, and this is how they are passed over.
			return nil
		}
		from = next
	}
	return nil
}

// nextStart skips positions at which no match can begin. It returns -1 if there is no other.
func (p *program) nextStart(text []byte, pos int) int {
	skip := 0
	switch {
	case len(p.prefix) > 0:
		skip = bytes.Index(text[pos:], p.prefix)
	case pos == 0:
	case p.startCond&syntax.EmptyBeginText != 0:
		skip = -1
	case p.startCond&syntax.EmptyBeginLine != 0:
		skip = bytes.IndexByte(text[pos-1:], '\n')
	}
	if skip < 0 {
		return -1
	}
	return pos + skip
}
