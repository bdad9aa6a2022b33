package regex

import (
	"sync/atomic"
	"unicode/utf8"
	"unsafe"
)

// maxNotes is how many edges with links a scan can note.
const maxNotes = 2048

type note struct{ edge, pos uint32 }

type outcome uint8

const (
	failed outcome = iota + 1
	matched
	gaveUp
)

// scan runs the DFA from one of the program's entries, and says how far it read. It takes the edges that
// follow leaves to it: the first and the last, those not yet built, and those of characters beyond ASCII.
func (m *Matcher) scan(re *Regexp, text []byte, pos int, entry uint32) (outcome, int) {
	d := re.automaton()
	t := d.table.Load()
	state, class, width, noted := entry, re.classBefore(text, pos), 0, 0
	overflowed := false // the captures are lost, but the scan may yet show that there is no match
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
		if edge&runEdge != 0 {
			pos = t.runs[state].end(text, pos)
			last = pos - lastWidth(text[:pos])
		}
		if noted == maxNotes {
			noted = 0
			overflowed = true
		}
		m.notes[noted] = note{edge, uint32(last)}
		noted += int(edge / linkedEdge)
		if edge&kindMask == finalEdge {
			switch {
			case outcome(edge&stateMask) == failed:
				return failed, pos
			case overflowed:
				return gaveUp, pos
			}
			m.recall(d.table.Load(), m.notes[:noted]) // t may have edges whose links only a newer table has
			return matched, pos
		}
		state, pos, noted = m.follow(t, text[:min(len(text), pos+maxNotes-noted)], edge, pos, noted)
		class, width = re.classAt(text, pos)
	}
}

func lastWidth(text []byte) int {
	if text[len(text)-1] < utf8.RuneSelf {
		return 1
	}
	_, width := utf8.DecodeLastRune(text)
	return width
}

// follow is the hot loop: it goes on from an edge for as long as there are plain ones. It notes every edge
// and counts only those with links, which spares it a branch that could not be predicted.
//
// It checks no bounds, which would double its instructions. An edge leads only to a state that its table
// has room for, and the caller cuts the text to the room that is left for notes.
func (m *Matcher) follow(t *table, text []byte, edge uint32, pos, noted int) (state uint32, _, _ int) {
	edges, notes := unsafe.Pointer(&t.edges[0]), unsafe.Pointer(&m.notes)
	columns := &t.columns
	offset := uintptr(edge & stateMask)
	for ; uint(pos) < uint(len(text)); pos++ {
		column := unsafe.Add(edges, columns[text[pos]])
		edge := atomic.LoadUint32((*uint32)(unsafe.Add(column, offset)))
		if edge&plainEdge == 0 {
			break
		}
		*(*note)(unsafe.Add(notes, noted*int(unsafe.Sizeof(note{})))) = note{edge, uint32(pos)}
		noted += int(edge / linkedEdge)
		offset = uintptr(edge & stateMask)
	}
	return uint32(offset / edgeSize), pos, noted
}

// recall finds the winner's link in each note, going backwards along its lineage. Then it sets the marks
// going forwards, so that of one that was passed several times the last counts.
func (m *Matcher) recall(t *table, notes []note) {
	links, marks, lineage := t.links, m.marks, uint32(0)
	for i := len(notes) - 1; i >= 0; i-- {
		winner := notes[i].edge>>linkShift%maxLinks + lineage
		notes[i].edge = winner
		lineage = uint32(links[winner].from)
	}
	for _, n := range notes {
		l := &links[n.edge]
		marks[l.first] = int(n.pos)
		marks[l.second] = int(n.pos)
		if l.more != nil {
			for _, mark := range *l.more {
				marks[mark] = int(n.pos)
			}
		}
	}
}
