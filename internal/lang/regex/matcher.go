package regex

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"sync/atomic"
	"unicode/utf8"
)

// maxNotes is how many edges with links a scan can note. It is a power of two.
const maxNotes = 2048

// Matcher is the scratch of searches, for any expression and one goroutine. Its zero value is ready.
type Matcher struct {
	// Read counts the bytes that searches have read. One search is linear, but a caller that finds
	// every match in a text may read it once for each, and needs a limit of its own.
	Read int

	captures []int
	stepper  stepper
	threads  []thread
	lineages [2][]int
	decoded  decodedText
	// marked and candidates are the result of an Index, as bits and as a list.
	marked     []uint64
	candidates []int
	notes      [maxNotes]note
}

type note struct{ edge, pos uint32 }

type outcome uint8

const (
	failed outcome = iota
	matched
	gaveUp
)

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
	m.captures = slices.Grow(m.captures[:0], 2*groups)[:2*groups]
	for i := range m.captures {
		m.captures[i] = -1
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

// scan runs the DFA from one of the program's entries, and says how far it read.
func (m *Matcher) scan(re *Regexp, text []byte, pos int, entry uint32) (outcome, int) {
	d := re.automaton()
	t := d.table.Load()
	state, class, width, noted := entry, re.classBefore(text, pos), 0, 0
	for {
		var edge uint32
		if i := int(class)*len(t.runs) + int(state); len(t.runs) > 0 {
			edge = atomic.LoadUint32(&t.edges[i])
		}
		if edge == 0 {
			t = re.extend(d, m, state, class)
			if t == nil {
				return gaveUp, pos
			}
			continue
		}
		last := pos
		pos += width
		if edge&kindMask == runEdge {
			if end := t.runs[state].end(text, pos); end > pos {
				_, width = utf8.DecodeLastRune(text[:end])
				last, pos = end-width, end
			}
		}
		m.notes[noted%maxNotes] = note{edge, uint32(last)}
		if edge>>linkShift != 0 {
			noted++
		}
		state = edge & stateMask
		if edge&kindMask == finalEdge {
			if state == 0 {
				return failed, pos
			}
			return m.recall(t, noted), pos
		}
		state, pos, noted = m.follow(t, &re.ofByte, text, state, pos, noted)
		class, width = re.classAt(text, pos)
	}
}

// follow is the hot loop: it takes plain edges for as long as there are any. It notes every edge
// and counts only those with links, which spares it a branch that could not be predicted.
func (m *Matcher) follow(t *table, classes *[256]uint32, text []byte, state uint32, pos, noted int) (uint32, int, int) {
	edges, states := t.edges, uint32(len(t.runs))
	for ; uint(pos) < uint(len(text)); pos++ {
		edge := atomic.LoadUint32(&edges[classes[text[pos]]*states+state])
		if edge&kindMask != plainEdge {
			break
		}
		m.notes[uint(noted)%maxNotes] = note{edge, uint32(pos)}
		noted += int((edge>>linkShift + maxLinks - 1) / maxLinks)
		state = edge & stateMask
	}
	return state, pos, noted
}

// recall walks the notes backwards along the winner's lineage. Of a mark that was passed several
// times, the last counts.
func (m *Matcher) recall(t *table, noted int) outcome {
	if noted >= maxNotes {
		return gaveUp
	}
	links, captures, lineage := t.links, m.captures, uint32(0)
	for i := noted - 1; i >= 0; i-- {
		n := m.notes[i]
		l := &links[n.edge>>linkShift+lineage]
		for _, mark := range l.marks {
			captures[mark] = max(captures[mark], int(n.pos))
		}
		lineage = uint32(l.from)
	}
	return matched
}
