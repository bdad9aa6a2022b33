package file

import (
	"iter"
	"sync"
	"unsafe"

	"github.com/pipeline/pipeline/core/event"
)

// A round ends at either limit, which bounds a sorter's memory to about 1 MiB.
const (
	maxRuns      = 4096
	maxPathBytes = 128 << 10
)

// sorter sorts a delivery's events into one pile for each file, so that interleaved events still
// cost each file one write and one sync. It remembers positions, and copies no event.
type sorter struct {
	paths  paths
	spans  []event.Span // those not yet begun
	reader event.Reader
	left   int // the events that reader has yet to give

	sorted    int             // events in this round and those before
	unwritten map[uint64]bool // the offsets of those among them that failed

	piles     []pile
	runs      []run
	byPath    map[string]int // indexes into piles, by the template's text
	pathBytes int
	group     event.Group
	name      []byte
}

// pile is the events of a round that go to one file.
type pile struct {
	path        string
	first, last int // indexes into runs
	count       int

	safe int // how many are synced
	err  error
}

// run is neighbouring events of one span and one pile.
type run struct {
	start event.Reader
	count int
	next  int // the pile's next run, or 0
}

var idleSorters = sync.Pool{New: func() any {
	return &sorter{byPath: map[string]int{}, unwritten: map[uint64]bool{}}
}}

func newSorter(p paths, spans []event.Span) *sorter {
	s := idleSorters.Get().(*sorter)
	s.paths = p
	s.spans = spans
	s.left = 0
	s.sorted = 0
	return s
}

func (s *sorter) free() {
	s.forgetRound()
	s.group.Reset()
	s.spans, s.reader = nil, event.Reader{}
	clear(s.unwritten)
	idleSorters.Put(s)
}

func (s *sorter) forgetRound() {
	clear(s.piles)
	clear(s.runs)
	clear(s.byPath)
	s.piles, s.runs, s.pathBytes = s.piles[:0], s.runs[:0], 0
}

// size returns about how many bytes the round holds.
func (s *sorter) size() int {
	return len(s.runs)*int(unsafe.Sizeof(run{})) + len(s.piles)*int(unsafe.Sizeof(pile{})) + 2*s.pathBytes
}

// nextRound sorts more events, in about so many bytes at most, and reports whether there were any.
func (s *sorter) nextRound(limit int) bool {
	s.forgetRound()
	literal := s.paths.template.IsLiteral()
	for previous := -1; len(s.runs) < maxRuns && s.pathBytes < maxPathBytes && s.size() <= limit; {
		if s.left == 0 {
			if len(s.spans) == 0 {
				break
			}
			s.reader = s.spans[0].Reader()
			s.left = s.spans[0].Count
			s.spans = s.spans[1:]
			previous = -1
			continue
		}
		start, count := s.reader, 1
		if literal {
			count = s.left
		}
		s.group.Reset()
		s.name = s.paths.append(s.name[:0], s.reader.Next(&s.group))
		index := s.pileOf(s.name)
		p := &s.piles[index]
		if index != previous {
			if p.count > 0 {
				s.runs[p.last].next = len(s.runs)
			}
			p.last = len(s.runs)
			s.runs = append(s.runs, run{start: start})
			previous = index
		}
		s.runs[p.last].count += count
		p.count += count
		s.sorted += count
		s.left -= count
	}
	return len(s.piles) > 0
}

func (s *sorter) pileOf(name []byte) int {
	index, known := s.byPath[string(name)]
	if !known {
		key := string(name)
		index = len(s.piles)
		s.pathBytes += len(key)
		s.byPath[key] = index
		s.piles = append(s.piles, pile{path: s.paths.resolve(key), first: len(s.runs)})
	}
	return index
}

// events yields a pile's events in order. Each is valid until the next is yielded.
func (s *sorter) events(p *pile) iter.Seq[*event.Event] {
	return func(yield func(*event.Event) bool) {
		for r := s.runs[p.first]; ; r = s.runs[r.next] {
			for range r.count {
				s.group.Reset()
				if !yield(r.start.Next(&s.group)) {
					return
				}
			}
			if r.next == 0 {
				return
			}
		}
	}
}
