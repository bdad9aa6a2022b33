package ruby

import (
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Limits bound a program.
type Limits struct {
	// Steps is the work for one event. A call or a round of a loop is a step, and so is a stretch of text
	// that a method reads or writes.
	Steps int
	// Bytes is what one event's run may allocate. The event's scratch memory bounds it too.
	Bytes int
	// State is what the program may keep between events. Its account bounds it too.
	State int
}

// DefaultLimits returns the limits of a filter that sets none.
func DefaultLimits() Limits { return Limits{Steps: 2_000_000, Bytes: 32 << 20, State: 32 << 20} }

const (
	maxDepth = 1000
	// initialStepFactor is how many events' worth of steps a program has to initialise.
	initialStepFactor = 100

	bytesPerStep = 128
	unwindSteps  = 40

	// What things are charged. A slot is a value in a collection, with room for a boxed number.
	objectSize = 48
	slotSize   = 24

	// firstGrant is what a run may allocate without asking for room.
	firstGrant = 256 << 10
	// unborrowed is what initialising may allocate without asking the account.
	unborrowed = 4 << 20
)

func (m *machine) step(n int) {
	m.steps -= n
	if m.steps < 0 {
		m.exceedSteps()
	}
}

func (m *machine) exceedSteps() {
	m.exceed("the script took more than %d steps: look for an endless loop, or raise max_steps", m.stepLimit())
}

func (m *machine) stepLimit() int {
	if m.initialising {
		return initialStepFactor * m.program.limits.Steps
	}
	return m.program.limits.Steps
}

// scan pays for reading n bytes.
func (m *machine) scan(n int) { m.step(n / bytesPerStep) }

// scanRunes pays for working through n bytes a character at a time.
func (m *machine) scanRunes(n int) { m.step(n / 8) }

// charge pays for allocating n bytes.
func (m *machine) charge(n int) {
	m.bytes -= n
	if m.bytes < 0 {
		m.grant()
	}
	m.scan(n)
}

func (m *machine) allocated() int { return m.granted - m.bytes }

// grant finds room for what has been charged, and for as much again if there is any.
func (m *machine) grant() {
	needed := m.allocated()
	m.bytes = 0 // if there is no room, the last charge is never allocated
	var granted int
	if m.initialising {
		granted = m.borrow(needed)
	} else {
		granted = m.reserve(needed)
	}
	m.granted = granted
	m.bytes = granted - needed
}

// reserve counts a run's memory as its event's scratch, so that only one worker at a time takes much.
func (m *machine) reserve(needed int) int {
	allowed, remedy := m.program.limits.Bytes, "max_bytes"
	e := m.event.e
	if room := e.Room(); room < allowed {
		allowed, remedy = room, "memory.limit"
	}
	// A script with state might keep all that it allocates.
	if m.program.serial {
		if room, setting := m.program.store.room(); room+stateSlack < allowed {
			allowed, remedy = room+stateSlack, setting
		}
	}
	if needed > allowed {
		m.exceed("the script needs more than %v for one event: make it build less, or raise %s", sdk.Size(allowed), remedy)
	}
	granted := min(2*needed, allowed)
	m.unlocked(func() { e.Reserve(granted) })
	return granted
}

// borrow charges the account for what initialising takes, garbage included, until that is done.
func (m *machine) borrow(needed int) int {
	granted := max(needed+needed/8, unborrowed)
	account, more := m.program.store.account, granted-unborrowed-m.borrowed
	if most := 8 * m.program.limits.State; needed > most {
		m.exceed("the script needs more than %v to initialise: make it load less, or raise max_state", sdk.Size(most))
	}
	if account != nil && more > 0 {
		if refusal := account.Reserve(more, accounting.Plain); refusal != nil {
			m.exceed("the script needs %v or more to initialise: make it load less, or raise memory.limit", sdk.Size(needed))
		}
		m.borrowed += more
	}
	return granted
}

// enter begins a level of recursion in Go code.
func (m *machine) enter() { m.descend(1) }

func (m *machine) leave() { m.depth++ }

func (m *machine) descend(levels int) {
	m.step(1)
	m.depth -= levels
	if m.depth < 0 {
		m.exceed("stack level too deep: calls, or values within values, may nest at most %d levels", maxDepth)
	}
}

// changing comes before any change to an object. how is changes or shrinks.
func (m *machine) changing(h *header, how traits) {
	switch {
	case h.frozen:
		m.raise("FrozenError", "can't modify frozen object")
	case !h.kept:
		return
	case !m.mayChangeState:
		panic("a script that was taken to keep no state has changed its state")
	case m.stateIsFull && how&shrinks == 0:
		m.exceedState()
	}
	m.changedState = true
}

// replacing comes before one value takes another's place in an object. Full state can still count and
// be emptied.
func (m *machine) replacing(h *header, old, to value) {
	if !m.stateIsFull || !isTiny(to) {
		m.changing(h, changes)
		return
	}
	changed := m.changedState
	m.changing(h, shrinks)
	if !is[mutable](old) && !is[mutable](to) {
		m.changedState = changed
	}
}

func isTiny(v value) bool {
	switch v := v.(type) {
	case nil, bool, int, float64:
		return true
	case *str:
		return v.s == ""
	case *array:
		return len(v.items) == 0
	case *hash:
		return v.size == 0
	case *set:
		return v.members.size == 0
	}
	return false
}

func (m *machine) exceedState() {
	_, setting := m.program.store.room()
	m.exceed("what the script keeps between events has reached its limit: make it delete old entries, or raise %s", setting)
}

// builder is text under construction, charged as it grows.
type builder struct {
	m    *machine
	text strings.Builder
}

func (m *machine) builder() *builder { return &builder{m: m} }

func (b *builder) grow(n int) {
	if b.text.Cap()-b.text.Len() < n {
		b.m.charge(b.text.Cap() + n + 16)
		b.text.Grow(n + 16)
	}
}

func (b *builder) add(texts ...string) {
	for _, text := range texts {
		b.grow(len(text))
		b.text.WriteString(text)
	}
}

func (b *builder) addByte(c byte) {
	b.grow(1)
	b.text.WriteByte(c)
}

func (b *builder) addRune(r rune) {
	b.grow(4)
	b.text.WriteRune(r)
}

// repeat adds text n times, or not at all if n is negative.
func (b *builder) repeat(text string, n int) {
	if text == "" || n <= 0 {
		return
	}
	b.grow(len(text) * n)
	b.m.scanRunes(n)
	for range n {
		b.text.WriteString(text)
	}
}

func (b *builder) String() string { return b.text.String() }

func (b *builder) str() *str { return b.m.shared(b.text.String(), utf8Encoding) }
