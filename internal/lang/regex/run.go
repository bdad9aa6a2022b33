package regex

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// run describes the bytes that may leave a state's loop. All others take one and the same edge.
type run struct {
	below byte    // any byte below this
	stops [2]byte // these
	high  byte    // 0x80 if any byte beyond ASCII may
}

// studyLoop gives a state a run, if nearly every character takes the edge that was just stepped.
func (d *dfa) studyLoop(p *program, m *Matcher, t *table, id, edge uint32) {
	d.states[id].studied = true
	s := &m.stepper
	for _, l := range s.links {
		// A run notes only its last step, which is right if each one overwrites the one before.
		if int(l.from) >= len(s.links) || s.links[l.from].from != l.from || len(s.links[l.from].marks) > 0 {
			return
		}
	}
	links := linksKey(s.links)
	loops := make([]bool, len(p.classes))
	for class := firstClass; class < len(loops); class++ {
		d.step(p, m, id, uint32(class))
		loops[class] = stateKey(s) == d.states[id].key && linksKey(s.links) == links
	}
	var r run
	stops := 0
	for b := range byte(utf8.RuneSelf) {
		switch {
		case loops[p.ofByte[b]]:
		case b <= ' ':
			r.below = b + 1
		case stops == len(r.stops):
			return
		default:
			r.stops[stops] = b
			stops++
		}
	}
	for _, class := range slices.Concat(p.ofRange, p.ofWords) {
		if !loops[class] {
			r.high = 0x80
		}
	}
	t.runs[id], d.states[id].run = r, edge
}

// endByWords is [run.end] for any processor.
func (r run) endByWords(text []byte, pos int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	below, high := ones*uint64(r.below), ones*uint64(r.high)
	a, b := ones*uint64(r.stops[0]), ones*uint64(r.stops[1])
	for ; pos+8 <= len(text); pos += 8 {
		word := binary.LittleEndian.Uint64(text[pos:])
		// A subtraction borrows only past a byte that is found, so the lowest bit is exact.
		if found := ((word-below)|(word^a-ones)|(word^b-ones))&^word&highs | word&high; found != 0 {
			return pos + bits.TrailingZeros64(found)>>3
		}
	}
	for ; pos < len(text); pos++ {
		if c := text[pos]; c < r.below || c == r.stops[0] || c == r.stops[1] || c&r.high != 0 {
			break
		}
	}
	return pos
}
