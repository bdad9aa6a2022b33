package ruby

import "slices"

// staging is what the programs of a reload have done to a shared store while the old config still runs.
// They are all committed or all closed, so the first to be either decides for the rest.
type staging struct {
	// globals are those that they have assigned, which running programs do not see yet.
	globals instance
	// An object that they change in place has to stay the same object, so it is put back instead.
	undo  []func()
	saved map[*header]bool
}

// Commit says that the program's config is in force, and gives the other programs of its pipeline the
// global variables that it has set. Closing a program that was never committed leaves them as they were.
func (p *Program) Commit() {
	s := p.store
	if s == nil || !s.shared {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.committed = true
	s.live = true
	if s.staging == nil {
		return
	}
	staged := &s.staging.globals
	for i, name := range staged.names {
		if at := s.globals.index(name); at >= 0 {
			s.globals.values[at] = staged.values[i]
		} else {
			s.globals.names = append(s.globals.names, name)
			s.globals.values = append(s.globals.values, staged.values[i])
		}
	}
	s.staging = nil
	s.measure()
}

// stageLocked comes before a program initialises.
func (s *store) stageLocked() {
	if s.live && s.staging == nil {
		s.measure() // which marks all that running programs can reach
		s.staging = &staging{saved: map[*header]bool{}}
	}
}

func (s *store) rollBackLocked() {
	if s.staging == nil {
		return
	}
	for _, undo := range s.staging.undo {
		undo()
	}
	s.staging = nil
}

// globalsFor returns the object in which to read or to assign a global variable.
func (m *machine) globalsFor(name string, assigning bool) *instance {
	s := m.program.store
	if m.initialising && s.staging != nil && (assigning || s.staging.globals.index(name) >= 0) {
		return &s.staging.globals
	}
	return &s.globals
}

// measureGlobals leaves out the values that a reload is about to replace, so that a script can load again
// what takes more than half of its limit.
func (s *store) measureGlobals(t *meter) {
	if s.staging == nil {
		t.add(&s.globals)
		return
	}
	t.add(&s.staging.globals)
	for i, name := range s.globals.names {
		if s.staging.globals.index(name) < 0 {
			t.add(s.globals.values[i])
		}
	}
}

// saveForRollBack comes before a change to an object that running programs may be using.
func (m *machine) saveForRollBack(object mutable) {
	if !m.initialising {
		return
	}
	staged, h := m.program.store.staging, object.head()
	if staged == nil || !h.kept || staged.saved[h] {
		return
	}
	staged.saved[h] = true
	switch object := object.(type) {
	case *str:
		old := *object
		old.buffer = nil
		staged.undo = append(staged.undo, func() { *object = old })
	case *array:
		m.charge(len(object.items) * slotSize)
		old := array{header: *h, items: slices.Clone(object.items)}
		staged.undo = append(staged.undo, func() { *object = old })
	case *hash:
		m.charge(len(object.entries) * entrySize)
		old := *object
		old.entries = slices.Clone(old.entries)
		old.index = slices.Clone(old.index)
		staged.undo = append(staged.undo, func() { *object = old })
	case *set:
		m.saveForRollBack(object.members)
		old := *object
		staged.undo = append(staged.undo, func() { *object = old })
	case *instance:
		m.charge(2 * len(object.names) * slotSize)
		old := *object
		old.variables = variables{slices.Clone(old.names), slices.Clone(old.values)}
		staged.undo = append(staged.undo, func() { *object = old })
	}
}
