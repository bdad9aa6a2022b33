package accounting

import "sync"

// Watermarks are the fractions of an account's room at which intake pauses and resumes.
type Watermarks struct{ High, Low float64 }

// Budget is an amount of memory shared among accounts. It is safe for concurrent use.
type Budget struct {
	pool *Pool

	mu        sync.Mutex // also guards the balances of every account
	size      int64
	marks     Watermarks
	accounts  map[*Account]struct{}
	waiting   map[*Account]struct{}
	used      int64
	overdrawn int64 // the part of used that accounts took beyond their room
	standby   int64
	stale     bool // floor and claimed await settle, so that opening N accounts costs O(N)
	floor     int64
	claimed   int64 // the sum over accounts of max(floor, used)
}

// NewBudget adds a budget of size bytes to the pool.
func (p *Pool) NewBudget(size int64, marks Watermarks) *Budget {
	b := &Budget{pool: p, accounts: map[*Account]struct{}{}, waiting: map[*Account]struct{}{}}
	b.Resize(size, marks)
	return b
}

// Resize changes the budget. Accounts that hold more than it now allows keep it until they drain.
func (b *Budget) Resize(size int64, marks Watermarks) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pool.grow(size - b.size)
	b.size, b.marks = size, marks
	b.reshare()
}

// SetStandby gives the budget n bytes beyond its size, for accounts that are opened while it is full.
// Borrowed bytes are never taken back, so such an account may find that others hold its floor. It then
// uses the standby until its floor is free. No other account can use it.
func (b *Budget) SetStandby(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.standby = n
	b.reshare()
}

// Open adds an account, which lowers every floor. The name appears in error messages.
func (b *Budget) Open(name string) *Account {
	a := &Account{budget: b, name: name}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	b.reshare()
	return a
}

// Usage returns the bytes that all accounts hold, and the budget's size.
func (b *Budget) Usage() (used, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, b.size
}

// Shares returns what the rule gives each of n accounts in a budget of size bytes.
func Shares(size int64, n int) (share, floor, most int64) {
	n = max(n, 1)
	share = size / int64(n)
	floor = share / 2
	return share, floor, size - floor*int64(n-1)
}

func (b *Budget) reshare() {
	b.stale = true
	if len(b.waiting) > 0 {
		b.settle()
		for a := range b.waiting {
			// A request that no longer can fit must be made again, to learn that it is oversized.
			for _, list := range [...]*waiters{&a.plain, &a.pins} {
				if list.retry != nil && list.want > b.max() {
					list.wake()
				}
			}
			a.wake()
		}
	}
}

// lock takes the mutex and brings the floor up to date.
func (b *Budget) lock() {
	b.mu.Lock()
	if b.stale {
		b.settle()
	}
}

func (b *Budget) settle() {
	_, b.floor, _ = Shares(b.size, len(b.accounts))
	b.claimed = 0
	for a := range b.accounts {
		b.claimed += max(b.floor, a.used)
	}
	b.stale = false
}

func (b *Budget) max() int64 { return b.size - b.floor*int64(max(len(b.accounts), 1)-1) }

func (b *Budget) wakeAll() {
	for a := range b.waiting {
		a.wake()
	}
}
