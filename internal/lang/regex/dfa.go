package regex

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
)

// An edge is a remembered step, in 32 bits: the next state, a kind, the index of its first link, and a
// bit that says whether its links matter. An edge that is 0 has not been built.
const (
	// The state is kept as its offset in a column, which leaves a scan the least to do between loads.
	edgeSize   = 4
	stateMask  = 1<<16 - 1
	maxStates  = stateMask / edgeSize
	kindMask   = 3 << 16
	finalEdge  = 0 << 16 // decides the search, and has an outcome in place of a state
	plainEdge  = 1 << 16
	runEdge    = 2 << 16 // loops, and its state has a run
	linkShift  = 18
	maxLinks   = 1 << (31 - linkShift)
	linkedEdge = 1 << 31
)

// table is what a scan reads, without a lock. An edge is stored atomically, after whatever it
// refers to, and only in the newest table. An older table may lack it, or share it and lack its links.
type table struct {
	// edges has a column of len(runs) states for each class. States 0 and 1 are not real: their
	// edges lead, by the class of the previous character, to the start of each entry.
	edges []uint32
	runs  []run // by state
	links []packedLink
	// columns has the offset in edges, in bytes, of the column of each ASCII character. Other bytes get
	// that of class 0.
	columns [256]uint32
}

// packedLink is a link that can be followed without a loop, since few have more than two marks. Marks
// count from 1 here, and 0 is none.
type packedLink struct {
	from, first, second uint16
	more                *[]uint16
}

func packLink(l link) packedLink {
	marks := make([]uint16, max(len(l.marks), 2))
	for i, mark := range l.marks {
		marks[i] = mark + 1
	}
	packed := packedLink{from: l.from, first: marks[0], second: marks[1]}
	if len(marks) > 2 {
		packed.more = new(marks[2:])
	}
	return packed
}

// dfa builds a program's table.
type dfa struct {
	table   atomic.Pointer[table]
	used    atomic.Bool // by a search, since the cache last looked
	charged int         // bytes, guarded by the cache's lock

	mu        sync.Mutex
	states    []state
	stateIDs  map[string]uint32
	linkIDs   map[string]uint32
	linkCount int
}

type state struct {
	key     string // the facts, then the threads
	studied bool   // for a run
	run     uint32 // the edge that its run takes, if it has one
}

func newDFA() *dfa {
	d := &dfa{states: make([]state, 2), stateIDs: map[string]uint32{}, linkIDs: map[string]uint32{}, linkCount: 1}
	d.table.Store(&table{})
	return d
}

// extend builds the edge from a state by a class, and returns the table that has it and the bytes
// that this took. The table is nil if the DFA can hold no more.
func (d *dfa) extend(p *program, m *Matcher, from, class uint32) (t *table, cost int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := &m.stepper
	if from <= anywhere {
		entry := p.entries[from]
		s.threads = append(s.threads[:0], thread{pc: entry})
		s.links = nil
		s.facts = p.classes[class].facts & p.needsAt(entry)
	} else {
		d.step(p, m, from, class)
	}
	if len(d.states) > maxStates || d.linkCount+len(s.links) > maxLinks {
		return nil, 0
	}
	t, cost = d.grow(&p.alphabet, len(s.links))
	edge := d.internLinks(t, s.links, &cost) << linkShift
	if edge != 0 {
		edge |= linkedEdge
	}
	switch {
	case len(s.threads) == 0:
		edge |= finalEdge | uint32(failed)
	case s.decided(p):
		edge |= finalEdge | uint32(matched)
	default:
		edge |= plainEdge | edgeSize*d.internState(s, &cost)
	}
	if edge&(kindMask|stateMask) == plainEdge|edgeSize*from && !d.states[from].studied {
		d.studyLoop(p, m, t, from, edge)
	}
	if edge == d.states[from].run {
		edge += runEdge - plainEdge
	}
	atomic.StoreUint32(&t.edges[int(class)*len(t.runs)+int(from)], edge)
	return t, cost
}

func (d *dfa) step(p *program, m *Matcher, from, class uint32) {
	key := []byte(d.states[from].key)
	m.threads = m.threads[:0]
	for rest := key[8:]; len(rest) > 0; rest = rest[4:] {
		m.threads = append(m.threads, thread{binary.LittleEndian.Uint16(rest), binary.LittleEndian.Uint16(rest[2:])})
	}
	m.stepper.step(p, m.threads, facts(binary.LittleEndian.Uint64(key)), class)
}

// grow makes room for one more state and some more links.
func (d *dfa) grow(a *alphabet, links int) (t *table, cost int) {
	const runSize, linkSize = 4, 16
	const emptySize = 2 << 10 // of a DFA with its table and maps
	classes := len(a.classes)
	old := d.table.Load()
	if len(d.states) < len(old.runs) && d.linkCount+links <= len(old.links) {
		return old, 0
	}
	t = new(*old)
	if len(old.runs) == 0 {
		cost += emptySize
	}
	if len(d.states) >= len(old.runs) {
		// An odd number of cache lines to a column keeps the columns from evicting one another.
		size := (len(old.runs)*3/2/16 + 1 | 1) * 16
		t.runs, t.edges = make([]run, size), make([]uint32, size*classes)
		copy(t.runs, old.runs)
		for class := range classes {
			copy(t.edges[class*size:], old.edges[class*len(old.runs):][:len(old.runs)])
		}
		for b, class := range a.ofByte {
			t.columns[b] = edgeSize * class * uint32(size)
		}
		cost += (size - len(old.runs)) * (runSize + 4*classes)
	}
	if d.linkCount+links > len(old.links) {
		t.links = make([]packedLink, 2*(d.linkCount+links))
		copy(t.links, old.links)
		cost += (len(t.links) - len(old.links)) * linkSize
	}
	d.table.Store(t)
	return t, cost
}

// entryCost is roughly what a key costs beyond its bytes, in a map and a list.
const entryCost = 72

func (d *dfa) internState(s *stepper, cost *int) uint32 {
	key := stateKey(s)
	if d.stateIDs[key] == 0 {
		d.stateIDs[key], d.states = uint32(len(d.states)), append(d.states, state{key: key})
		*cost += len(key) + entryCost
	}
	return d.stateIDs[key]
}

func (d *dfa) internLinks(t *table, links []link, cost *int) uint32 {
	key := linksKey(links)
	if key != "" && d.linkIDs[key] == 0 {
		d.linkIDs[key] = uint32(d.linkCount)
		for _, l := range links {
			t.links[d.linkCount] = packLink(l)
			d.linkCount++
		}
		*cost += 2*len(key) + entryCost
	}
	return d.linkIDs[key]
}

func stateKey(s *stepper) string {
	key := binary.LittleEndian.AppendUint64(make([]byte, 0, 128), uint64(s.facts))
	for _, t := range s.threads {
		key = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(key, t.pc), t.lineage)
	}
	return string(key)
}

// linksKey is empty for links that do not matter.
func linksKey(links []link) string {
	if !matters(links) {
		return ""
	}
	key := make([]byte, 0, 128)
	for _, l := range links {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(l.from)), uint64(len(l.marks)))
		for _, mark := range l.marks {
			key = binary.AppendUvarint(key, uint64(mark))
		}
	}
	return string(key)
}
