// Package state holds what filters remember between events, charged to their pipeline's memory.
package state

import (
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
)

// step is how much is reserved at a time, so that the budget's lock is seldom taken.
const step = 16 << 10

// Charge is the memory of one filter's state. It is not safe for concurrent use.
//
// Connections are pinned too, and half of an account's floor is all that is sure to be there for both. So
// the filters of one account together keep to a third of the floor, but for the first step of each.
type Charge struct {
	account        *accounting.Account
	used, reserved int
}

// totals has what the charges to each account have reserved together.
var totals struct {
	sync.Mutex
	byAccount map[*accounting.Account]int
}

// NewCharge returns a charge of no bytes. With a nil account it has no limit.
func NewCharge(account *accounting.Account) *Charge { return &Charge{account: account} }

// Used returns the bytes that are charged.
func (c *Charge) Used() int { return c.used }

// Grow charges n more bytes, or reports false and changes nothing.
func (c *Charge) Grow(n int) bool {
	if lacking := c.used + n - c.reserved; lacking > 0 && !c.reserve((lacking+step-1)/step*step) {
		return false
	}
	c.used += n
	return true
}

// Shrink gives back n bytes.
func (c *Charge) Shrink(n int) {
	c.used -= n
	if spare := c.reserved - c.used; spare >= 2*step {
		c.release(spare - step)
	}
}

// Close gives back everything.
func (c *Charge) Close() {
	c.used = 0
	c.release(c.reserved)
}

func (c *Charge) reserve(n int) bool {
	if c.account == nil {
		return true
	}
	totals.Lock()
	defer totals.Unlock()
	total := totals.byAccount[c.account] + n
	first := c.reserved+n <= step
	if !first && total > int(c.account.Usage().Floor/3) || c.account.Reserve(n, accounting.Pinned) != nil {
		return false
	}
	if totals.byAccount == nil {
		totals.byAccount = map[*accounting.Account]int{}
	}
	totals.byAccount[c.account] = total
	c.reserved += n
	return true
}

func (c *Charge) release(n int) {
	if n == 0 {
		return
	}
	totals.Lock()
	defer totals.Unlock()
	c.account.Release(n, accounting.Pinned)
	c.reserved -= n
	totals.byAccount[c.account] -= n
	if totals.byAccount[c.account] == 0 {
		delete(totals.byAccount, c.account)
	}
}
