// Package sorter sorts a delivery's events into one pile for each key, such as a file's path, so that
// interleaved events still cost each destination one write. It remembers positions, and copies no event.
package sorter

import (
	"iter"
	"sync"
	"unsafe"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// A round ends at either limit, which bounds a sorter's memory to about 1 MiB.
const (
	MaxRuns     = 4096
	maxKeyBytes = 128 << 10
)

// pileCharge covers a pile, its place in the index, and what the caller keeps for it.
const pileCharge = 192

// Sorter sorts events a round at a time. An event's position is its index in the delivery.
type Sorter struct {
	// Piles are those of the current round, in the order of their first events.
	Piles []Pile
	// From and To are the position of the round's first event, and the one after its last.
	From, To int

	key      func(dst []byte, e *event.Event) []byte
	constant bool
	spans    []event.Span // those not yet begun
	reader   event.Reader
	left     int // the events that reader has yet to give

	runs     []run
	byKey    map[string]int // indexes into Piles
	keyBytes int
	group    event.Group
	scratch  []byte

	memory  *accounting.Account
	charged int
}

// Pile is the events of a round that have one key.
type Pile struct {
	Key   string
	Count int

	first, last int // indexes into runs
}

// run is neighbouring events of one span and one pile.
type run struct {
	start     event.Reader
	at, count int
	next      int // the pile's next run, or 0
}

var idle = sync.Pool{New: func() any { return &Sorter{byKey: map[string]int{}} }}

// New returns a sorter, which must be freed. key appends an event's key, and constant says that this is
// the same for all events.
func New(spans []event.Span, key func(dst []byte, e *event.Event) []byte, constant bool) *Sorter {
	s := idle.Get().(*Sorter)
	s.spans = spans
	s.key = key
	s.constant = constant
	s.left = 0
	s.To = 0
	return s
}

// Free ends the use of the sorter.
func (s *Sorter) Free() {
	s.forgetRound()
	s.group.Reset()
	s.spans = nil
	s.reader = event.Reader{}
	s.key = nil
	idle.Put(s)
}

func (s *Sorter) forgetRound() {
	clear(s.Piles)
	clear(s.runs)
	clear(s.byKey)
	s.Piles = s.Piles[:0]
	s.runs = s.runs[:0]
	s.keyBytes = 0
	if s.memory != nil {
		s.memory.Release(s.charged, accounting.Plain)
		s.memory = nil
	}
}

// size returns about how many bytes the round holds.
func (s *Sorter) size() int {
	return len(s.runs)*int(unsafe.Sizeof(run{})) + len(s.Piles)*pileCharge + 2*s.keyBytes
}

// NextRound sorts more events, in about limit bytes at most, and reports whether there were any. Those
// bytes are charged, by overdraft if need be, until the next round or Free.
func (s *Sorter) NextRound(memory *accounting.Account, limit int) bool {
	s.forgetRound()
	s.From = s.To
	for previous := -1; len(s.runs) < MaxRuns && s.keyBytes < maxKeyBytes && s.size() <= limit; {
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
		if s.constant {
			count = s.left
		}
		s.group.Reset()
		s.scratch = s.key(s.scratch[:0], s.reader.Next(&s.group))
		index := s.pileOf(s.scratch)
		p := &s.Piles[index]
		if index != previous {
			if p.Count > 0 {
				s.runs[p.last].next = len(s.runs)
			}
			p.last = len(s.runs)
			s.runs = append(s.runs, run{start: start, at: s.To})
			previous = index
		}
		s.runs[p.last].count += count
		p.Count += count
		s.To += count
		s.left -= count
	}
	s.memory = memory
	s.charged = s.size()
	_ = memory.Reserve(s.charged, accounting.Overdraft)
	return len(s.Piles) > 0
}

func (s *Sorter) pileOf(key []byte) int {
	index, known := s.byKey[string(key)]
	if !known {
		p := Pile{Key: string(key), first: len(s.runs)}
		index = len(s.Piles)
		s.keyBytes += len(key)
		s.byKey[p.Key] = index
		s.Piles = append(s.Piles, p)
	}
	return index
}

// Events yields a pile's events in order, with their positions. Each is valid until the next is yielded.
func (s *Sorter) Events(p Pile) iter.Seq2[int, *event.Event] {
	return func(yield func(int, *event.Event) bool) {
		for r := s.runs[p.first]; ; r = s.runs[r.next] {
			for i := range r.count {
				s.group.Reset()
				if !yield(r.at+i, r.start.Next(&s.group)) {
					return
				}
			}
			if r.next == 0 {
				return
			}
		}
	}
}
