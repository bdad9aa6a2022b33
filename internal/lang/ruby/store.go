package ruby

import (
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// stateGranule is the unit in which state is charged, and how much may be allocated before it is
	// measured again.
	stateGranule = 16 << 10
	// stateSlack is how far one event can take state past its limit.
	stateSlack = 1 << 20
)

// store accounts for what programs keep between events. Each program has its own, except that those of
// a pipeline that use global or class variables share one.
//
// Measuring takes time in proportion to the state. So everything that a run allocates is counted as kept,
// until that comes to a quarter of the last measurement and a new one is made.
type store struct {
	// mu guards a shared store and all that can be reached from it. A serial program holds it for writing
	// and the others for reading. Nobody holds it while using an event, because that can wait for another
	// worker's scratch memory.
	mu      sync.RWMutex
	shared  bool
	globals instance
	live    bool     // one of its programs has been committed
	staging *staging // nil except during a reload

	programs          []*Program
	account           *accounting.Account // nil for no bound but the limit
	measured, pending int
	charged           int
	full              bool
}

// sharedStores has the store of each pipeline, by its account, for as long as a program uses it.
var sharedStores struct {
	sync.Mutex
	byAccount map[*accounting.Account]*store
}

func joinStore(p *Program, account *accounting.Account) *store {
	if !p.usesGlobals || account == nil {
		return &store{account: account, programs: []*Program{p}}
	}
	sharedStores.Lock()
	defer sharedStores.Unlock()
	s := sharedStores.byAccount[account]
	if s == nil {
		s = &store{shared: true, account: account}
		if sharedStores.byAccount == nil {
			sharedStores.byAccount = map[*accounting.Account]*store{}
		}
		sharedStores.byAccount[account] = s
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.programs = append(s.programs, p)
	return s
}

func (s *store) leave(p *Program) {
	sharedStores.Lock()
	defer sharedStores.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.programs = slices.DeleteFunc(s.programs, func(other *Program) bool { return other == p })
	if !p.committed {
		s.rollBackLocked()
	}
	if len(s.programs) > 0 {
		s.measure()
		return
	}
	s.setCharge(0)
	if s.shared {
		delete(sharedStores.byAccount, s.account)
	}
}

func (m *machine) lock() {
	switch s := m.program.store; {
	case !s.shared:
	case m.mayChangeState:
		s.mu.Lock()
	default:
		s.mu.RLock()
	}
}

func (m *machine) unlock() {
	switch s := m.program.store; {
	case !s.shared:
	case m.mayChangeState:
		s.mu.Unlock()
	default:
		s.mu.RUnlock()
	}
}

// unlocked runs an operation on an event.
func (m *machine) unlocked(operation func()) {
	if m.program.store.shared {
		m.unlock()
		defer m.lock()
	}
	operation()
}

// readsSharedState reports whether other machines may be reading objects that are not marked as kept.
func (m *machine) readsSharedState() bool { return m.program.store.shared && !m.mayChangeState }

// capacity returns how large the state may be, and the setting that decides it. State leaves some of the
// account's pinned half to connections.
func (s *store) capacity() (bytes int, setting string) {
	for _, p := range s.programs {
		bytes = max(bytes, p.limits.State)
	}
	if s.account != nil {
		usage := s.account.Usage()
		if available := int(usage.Room*3/8-usage.Pinned) + s.charged; available < bytes {
			return max(available, s.charged), "memory.limit"
		}
	}
	return bytes, "max_state"
}

// room returns how much more may be kept, and the setting that decides it.
func (s *store) room() (bytes int, setting string) {
	bytes, setting = s.capacity()
	return max(bytes-s.measured, 0), setting
}

// settle accounts for a run that may have changed the state.
func (s *store) settle(allocated int, changed bool) {
	switch {
	case s.full && changed:
		s.measure()
	case s.full:
		s.full = !s.cover(s.measured) // the account may have room by now
	default:
		s.pending += allocated
		if s.pending > max(s.measured/4, stateGranule) {
			s.measure()
		} else if !s.cover(s.measured+s.pending) && s.pending > s.measured/32 {
			s.measure()
		}
	}
}

// measure finds the size of the state and marks it as kept. It returns the blocks in it.
func (s *store) measure() []*function {
	meter := newMeter()
	for _, p := range s.programs {
		meter.add(p.main)
		meter.add(p.top.class)
		for _, methods := range p.extensions {
			meter.addMethods(methods)
		}
		meter.addMethods(p.functions)
	}
	s.measureGlobals(meter)
	s.measured = meter.total()
	s.pending = 0
	s.full = !s.cover(s.measured)
	if !s.full {
		s.setCharge(min(s.charged, roundUp(s.measured+s.measured/4)))
	}
	return meter.blocks
}

// roundUp charges nothing for the little that every program keeps, which counts among its assets.
func roundUp(size int) int {
	if size <= baseState {
		return 0
	}
	return (size + stateGranule - 1) / stateGranule * stateGranule
}

// cover charges the account for size bytes, or for as many as it can.
func (s *store) cover(size int) bool {
	if size <= max(s.charged, baseState) {
		return true
	}
	capacity, _ := s.capacity()
	s.setCharge(min(roundUp(size), capacity))
	return size <= capacity
}

func (s *store) setCharge(size int) {
	switch more := size - s.charged; {
	case s.account == nil:
	case more > 0:
		// capacity has found room among the pinned bytes. Batches that are in the way will drain.
		_ = s.account.Reserve(more, accounting.Pinned|accounting.Overdraft)
	case more < 0:
		s.account.Release(-more, accounting.Pinned)
	}
	s.charged = size
}

func (s *store) describeFull() string {
	capacity, setting := s.capacity()
	return "the script keeps " + sdk.Size(s.measured).String() + ", and has room for " + sdk.Size(capacity).String() +
		": make it keep less, or raise " + setting
}
