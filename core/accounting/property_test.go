package accounting

import (
	"testing"

	"pgregory.net/rapid"
)

type holding struct {
	account *Account
	buffer  *Buffer // nil for heap bytes
	size    int
	use     Use
}

func (h holding) free() {
	if h.buffer != nil {
		h.buffer.Free()
	} else {
		h.account.Release(h.size, h.use)
	}
}

// model keeps the balances the slow way, and works the budget's rule out from them.
type model struct {
	pool     *Pool
	budget   *Budget
	size     int64
	accounts []*Account
	holdings []holding
	refused  []pending
}

type pending struct {
	account *Account
	size    int64
	retry   <-chan struct{}
}

func (m *model) held(a *Account) (used, pinned int64) {
	for _, h := range m.holdings {
		if h.account == a {
			used += int64(h.size)
			if h.use&Pinned != 0 {
				pinned += int64(h.size)
			}
		}
	}
	return used, pinned
}

func (m *model) limits(a *Account) (floor, most, room int64) {
	n := int64(len(m.accounts))
	floor = m.size / n / 2
	room, free := m.size, m.size
	for _, other := range m.accounts {
		if used, _ := m.held(other); other != a {
			room, free = room-max(floor, used), free-used
		}
	}
	return floor, m.size - floor*(n-1), max(room, min(floor, free))
}

func (m *model) take(t *rapid.T) {
	h := holding{
		account: rapid.SampledFrom(m.accounts).Draw(t, "account"),
		size:    rapid.IntRange(1, int(m.size)/rapid.SampledFrom([]int{1, 4, 16}).Draw(t, "scale")).Draw(t, "size"),
		use:     rapid.SampledFrom([]Use{Plain, Intake, Pinned}).Draw(t, "use"),
	}
	var refusal *Refusal
	if rapid.Bool().Draw(t, "slab") {
		h.buffer, refusal = h.account.Alloc(h.size, h.use)
		h.size = SlabSize(h.size)
	} else {
		refusal = h.account.Reserve(h.size, h.use)
	}
	used, pinned := m.held(h.account)
	_, most, room := m.limits(h.account)
	size := int64(h.size)

	var want Reason
	switch {
	case size > most:
		want = OversizedEntry
	case h.use != Plain && (refusal != nil || used+size > room):
		want = InputPressure
	case used+size > most:
		want = MemoryQuota
	case used+size > room:
		want = BudgetExhausted
	}
	if refusal == nil {
		drainable := used - pinned
		switch {
		case want != "":
			t.Fatalf("granted, want %s", want)
		case h.use == Intake && drainable > 0 && float64(drainable+size) > 0.8*float64(room-pinned):
			t.Fatalf("intake was granted past the high watermark")
		case h.use == Pinned && pinned > 0 && pinned+size > room/2:
			t.Fatalf("pinned bytes were granted past half the room")
		}
		m.holdings = append(m.holdings, h)
		return
	}
	if refusal.Reason != want || refusal.Requested != size || refusal.Held != used {
		t.Fatalf("refused with %v, want reason %q", refusal, want)
	}
	if h.use == Intake && used == pinned && used+size <= room {
		t.Fatalf("an account with nothing to drain was refused what fits")
	}
	if want != OversizedEntry {
		m.refused = append(m.refused, pending{h.account, size, refusal.Retry})
	}
}

func (m *model) give(t *rapid.T) {
	if len(m.holdings) > 0 {
		i := rapid.IntRange(0, len(m.holdings)-1).Draw(t, "holding")
		m.holdings[i].free()
		m.holdings = append(m.holdings[:i], m.holdings[i+1:]...)
	}
}

func (m *model) join(*rapid.T) {
	if len(m.accounts) < 6 {
		m.accounts = append(m.accounts, m.budget.Open("late"))
	}
}

func (m *model) leave(t *rapid.T) {
	last := len(m.accounts) - 1
	if used, _ := m.held(m.accounts[last]); last > 0 && used == 0 {
		if err := m.accounts[last].Close(); err != nil {
			t.Fatal(err)
		}
		m.accounts = m.accounts[:last]
	}
}

func (m *model) check(t *rapid.T) {
	var total int64
	for _, a := range m.accounts {
		used, pinned := m.held(a)
		floor, most, room := m.limits(a)
		got := a.Usage()
		if got.Used != used || got.Pinned != pinned || got.Floor != floor || got.Max != most || got.Room != room {
			t.Fatalf("usage is %+v, want used %d, pinned %d, floor %d, max %d, room %d", got, used, pinned, floor, most, room)
		}
		if got.Paused && used == pinned {
			t.Fatalf("an account is paused with nothing to drain")
		}
		total += used
	}
	if used, _ := m.budget.Usage(); used != total || total > m.size {
		t.Fatalf("the budget of %d counts %d, and its accounts hold %d", m.size, used, total)
	}
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	if p := m.pool; p.live+p.heap != total || p.live+p.heap+p.cached > m.size {
		t.Fatalf("the pool holds %d live, %d heap and %d cached of %d", p.live, p.heap, p.cached, m.size)
	}
}

func TestBudgetKeepsItsInvariantsAfterEveryStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{pool: NewPool(nil), size: rapid.Int64Range(64<<10, 1<<20).Draw(t, "budget")}
		m.budget = m.pool.NewBudget(m.size, Watermarks{High: 0.8, Low: 0.6})
		m.accounts = []*Account{m.budget.Open("first")}
		t.Repeat(map[string]func(*rapid.T){
			"take": m.take, "take more": m.take, "give": m.give, "join": m.join, "leave": m.leave, "": m.check,
		})

		for _, h := range m.holdings {
			h.free()
		}
		m.holdings = nil
		m.check(t)
		for _, p := range m.refused {
			if _, open := m.budget.accounts[p.account]; open && !fired(p.retry) {
				t.Fatalf("a request of %d still waits in an empty budget", p.size)
			}
		}
	})
}

func fired(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
