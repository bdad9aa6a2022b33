package accounting

import (
	"context"
	"fmt"
	"time"
)

// Use says what bytes are for, which decides when they are refused. Uses combine with |.
type Use uint8

const (
	// Plain bytes are granted while they fit in the account's room.
	Plain Use = 0
	// Intake bytes are new events. They are refused from the high watermark, which pauses the
	// account, until it has drained to the low one.
	Intake Use = 1 << iota
	// Pinned bytes are those that draining does not free: connections and unfinished frames.
	// They are refused beyond half the room.
	Pinned
	// Overdraft bytes are never refused. They are for finishing work that was admitted already,
	// and the caller must bound them: to about one buffer for each account. What they take beyond
	// the account's room is drawn from outside the budget, never from another account's floor.
	Overdraft
)

// Account is one pipeline's or one output's part of a budget. It is safe for concurrent use.
type Account struct {
	budget *Budget
	name   string

	// Guarded by budget.mu.
	used, pinned int64
	overdrawn    int64 // the part of used that was granted beyond the room
	closed       bool
	intake       waiters // the account is paused while this has a channel
	plain, pins  waiters
	pausedAt     time.Time
	pausedFor    time.Duration
}

// Usage is a snapshot of an account, in bytes.
type Usage struct {
	Used, Pinned            int64
	Share, Floor, Max, Room int64
	Paused                  bool
	PausedFor               time.Duration // in total, since the account was opened
}

// Usage returns the account's balances and limits.
func (a *Account) Usage() Usage {
	b := a.budget
	b.lock()
	defer b.mu.Unlock()
	u := Usage{Used: a.used, Pinned: a.pinned, Room: a.room(), Paused: a.paused(), PausedFor: a.pausedFor}
	u.Share, u.Floor, u.Max = Shares(b.size, len(b.accounts))
	if u.Paused {
		u.PausedFor += time.Since(a.pausedAt)
	}
	return u
}

// BufferSize returns a good size for a working buffer: large enough to make syscalls cheap, and
// small enough that several fit in the floor, or in the room while that is less.
func (a *Account) BufferSize() int {
	const largest = 256 << 10
	b := a.budget
	b.lock()
	defer b.mu.Unlock()
	size := largest
	for size > pageSize && int64(size) > min(b.floor, a.room())/4 {
		size /= 2
	}
	return size
}

// Reserve charges n bytes that live on the Go heap, such as a connection's state or a library's
// buffers. Give them back with [Account.Release].
func (a *Account) Reserve(n int, use Use) *Refusal {
	refusal := a.charge(int64(n), use)
	if refusal == nil {
		a.budget.pool.addHeap(int64(n))
	}
	return refusal
}

// Release gives back reserved bytes. The use must be Pinned if, and only if, theirs was.
// It panics if the account does not hold that many.
func (a *Account) Release(n int, use Use) {
	a.discharge(int64(n), use)
	a.budget.pool.addHeap(-int64(n))
}

// AwaitReserve is [Account.Reserve], waiting for room until ctx ends.
func (a *Account) AwaitReserve(ctx context.Context, n int, use Use) error {
	return await(ctx, func() *Refusal { return a.Reserve(n, use) })
}

// await repeats try until it succeeds. Its error wraps both ctx's and the last *Refusal. A request
// above the account's max fails at once, with the refusal alone.
func await(ctx context.Context, try func() *Refusal) error {
	for {
		refusal := try()
		if refusal == nil {
			return nil
		}
		if refusal.Reason == OversizedEntry {
			return refusal
		}
		select {
		case <-refusal.Retry:
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", refusal, context.Cause(ctx))
		}
	}
}

// Close takes the account out of its budget, which raises the others' floors. Closing with bytes
// held is a bug: it is reported, and the account counts until they are released.
func (a *Account) Close() error {
	b := a.budget
	b.lock()
	defer b.mu.Unlock()
	a.closed = true
	if a.used > 0 {
		return fmt.Errorf("account %s closed while holding %d bytes", a.name, a.used)
	}
	a.leave()
	return nil
}

func (a *Account) leave() {
	delete(a.budget.accounts, a)
	delete(a.budget.waiting, a)
	a.budget.reshare()
}

func (a *Account) room() int64 {
	b := a.budget
	protected := b.size - (b.claimed - max(b.floor, a.used))
	others := (b.used - b.overdrawn) - (a.used - a.overdrawn)
	free := b.size - others
	// Taking only half of what is left of the standby leaves some for the next newcomer.
	standby := (free + b.standby) / 2
	return max(protected, min(b.floor, max(free, standby)), 0)
}

func (a *Account) charge(n int64, use Use) *Refusal {
	b := a.budget
	b.lock()
	defer b.mu.Unlock()
	if use&Overdraft == 0 {
		if refusal := a.refuse(n, use); refusal != nil {
			return refusal
		}
	}
	if a.closed && a.used == 0 {
		b.accounts[a] = struct{}{} // a straggler: it counts for as long as it holds bytes
		b.settle()
	}
	if use&Overdraft != 0 {
		beyondRoom := a.used + n - a.room()
		a.overdraw(min(n, max(beyondRoom, 0)))
	}
	a.add(n, use)
	return nil
}

func (a *Account) discharge(n int64, use Use) {
	b := a.budget
	b.lock()
	defer b.mu.Unlock()
	held := a.used - a.pinned
	if use&Pinned != 0 {
		held = a.pinned
	}
	if n > held {
		panic(fmt.Sprintf("accounting: account %s released %d bytes but holds %d", a.name, n, held))
	}
	// Bytes within the floor were closed to others anyway, unless the floors are overcommitted.
	helpsOthers := a.used > b.floor || b.claimed > b.size
	a.overdraw(-min(n, a.overdrawn))
	a.add(-n, use)
	switch {
	case a.closed && a.used == 0:
		a.leave()
	case helpsOthers:
		b.wakeAll()
	default:
		a.wake()
	}
}

func (a *Account) overdraw(n int64) {
	a.overdrawn += n
	a.budget.overdrawn += n
}

func (a *Account) add(n int64, use Use) {
	b := a.budget
	b.claimed += max(b.floor, a.used+n) - max(b.floor, a.used)
	b.used += n
	a.used += n
	if use&Pinned != 0 {
		a.pinned += n
	}
}
