package regex

import (
	"regexp/syntax"
	"slices"
)

// thread is a place in the program. One that has matched stays at the match instruction.
type thread struct{ pc, lineage uint16 }

// link says where a lineage comes from, and which capture marks it has passed in this step.
type link struct {
	from  uint16
	marks []uint16
}

// stepper is the scratch of one step. Its results last until the next.
type stepper struct {
	threads []thread
	links   []link
	facts   facts

	program *program
	before  facts
	holds   syntax.EmptyOp
	next    rune
	matched bool
	marks   []uint16 // passed on the way to the instruction being visited
	kept    []uint16 // backs the marks of links
	// An instruction has been visited, or has been given a thread, if its entry equals serial.
	visited, taken []uint64
	serial         uint64
}

// step moves threads over a character of the given class. They must not be the stepper's own.
func (s *stepper) step(p *program, threads []thread, before facts, class uint32) {
	if len(s.visited) < len(p.instructions) {
		s.visited, s.taken = make([]uint64, len(p.instructions)), make([]uint64, len(p.instructions))
	}
	s.serial++
	s.threads = s.threads[:0]
	s.links = s.links[:0]
	s.kept = s.kept[:0]
	s.facts = 0
	s.matched = false
	s.program = p
	s.before = before
	s.next = p.classes[class].example
	s.holds = syntax.EmptyOpContext(before.example(), p.classes[class].facts.example())
	for _, t := range threads {
		s.visit(t.pc, t.lineage)
	}
	s.facts &= p.classes[class].facts
	s.program = nil
}

// example returns a character of which the built-in facts are true.
func (f facts) example() rune {
	switch {
	case f&atStart != 0:
		return -1
	case f&afterNewline != 0:
		return '\n'
	case f&afterWord != 0:
		return 'a'
	}
	return ' '
}

// visit follows a thread, in order of preference, to the instructions that consume a character.
// Whatever comes after a match is less preferred, and can never win.
func (s *stepper) visit(pc, lineage uint16) {
	if s.matched || s.visited[pc] == s.serial {
		return
	}
	s.visited[pc] = s.serial
	switch inst := &s.program.instructions[pc]; inst.op {
	case syntax.InstFail:
	case syntax.InstAlt:
		s.visit(inst.out, lineage)
		s.visit(inst.arg, lineage)
	case syntax.InstEmptyWidth:
		if syntax.EmptyOp(inst.arg)&^s.holds == 0 {
			s.visit(inst.out, lineage)
		}
	case syntax.InstCapture:
		if l := s.program.lookOf(inst); l == nil {
			s.marks = append(s.marks, inst.arg)
			s.visit(inst.out, lineage)
			s.marks = s.marks[:len(s.marks)-1]
		} else if s.sees(l) != l.negated {
			s.visit(inst.out, lineage)
		}
	case syntax.InstMatch:
		s.keep(pc, lineage)
		s.matched = true
	default:
		if s.next >= 0 && s.program.sets[inst.arg].MatchRune(s.next) {
			s.keep(inst.out, lineage)
		}
	}
}

func (s *stepper) sees(l *look) bool {
	if l.fact != 0 {
		return s.before&l.fact != 0
	}
	return s.next >= 0 && l.set.MatchRune(s.next)
}

func (s *stepper) keep(pc, from uint16) {
	if s.taken[pc] == s.serial {
		return
	}
	s.taken[pc] = s.serial
	// Threads of one lineage are neighbours, or nearly, so looking at the last link alone costs few
	// states and keeps a step linear in its threads.
	if n := len(s.links); n == 0 || s.links[n-1].from != from || !slices.Equal(s.links[n-1].marks, s.marks) {
		s.kept = append(s.kept, s.marks...)
		s.links = append(s.links, link{from: from, marks: s.kept[len(s.kept)-len(s.marks):]})
	}
	s.threads = append(s.threads, thread{pc: pc, lineage: uint16(len(s.links) - 1)})
	s.facts |= s.program.needsAt(pc)
}

// decided reports whether the last step settled the search: no thread is left, or the best one has
// matched.
func (s *stepper) decided(p *program) bool {
	return len(s.threads) == 0 || p.instructions[s.threads[0].pc].op == syntax.InstMatch
}

// simulate searches by stepping, and carries the captures of every lineage along.
func (m *Matcher) simulate(p *program, text []byte, pos int) bool {
	slots, s := len(m.captures), &m.stepper
	m.threads = append(m.threads[:0], thread{pc: p.entries[anywhere]})
	current, next := append(m.lineages[0][:0], m.captures...), m.lineages[1]
	for before := p.classes[p.classBefore(text, pos)].facts; ; before = s.facts {
		class, width := p.classAt(text, pos)
		s.step(p, m.threads, before, class)
		if matters(s.links) {
			next = next[:0]
			for _, l := range s.links {
				next = append(next, current[int(l.from)*slots:][:slots]...)
				for _, mark := range l.marks {
					next[len(next)-slots+int(mark)] = pos
				}
			}
			current, next = next, current
		}
		if s.decided(p) {
			m.lineages = [2][]int{current, next}
			copy(m.captures, current)
			return len(s.threads) > 0
		}
		m.threads, s.threads = s.threads, m.threads
		pos, m.Read = pos+width, m.Read+width
	}
}

// matters reports whether links do more than carry lineages on as they are.
func matters(links []link) bool {
	for i, l := range links {
		if int(l.from) != i || len(l.marks) > 0 {
			return true
		}
	}
	return false
}
