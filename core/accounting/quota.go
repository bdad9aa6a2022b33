package accounting

import (
	"fmt"
	"sync"
)

// Quota shares a countable thing other than memory, such as file descriptors or bytes of disk, by the
// rule of a [Budget]: each [Share] is guaranteed a floor, and may borrow beyond it. It is safe for
// concurrent use.
type Quota struct {
	reason Reason
	unit   string
	limit  func(used int64) int64

	mu     sync.Mutex // held to resize the budget
	budget *Budget
}

// NewQuota returns a quota whose refusals carry reason, and count in unit, such as "descriptors".
// limit is given what is in use and returns the quota's size. It is asked at every request, because
// the system can change what is available at any time.
func NewQuota(reason Reason, unit string, limit func(used int64) int64) *Quota {
	return &Quota{reason: reason, unit: unit, limit: limit, budget: NewPool(nil).NewBudget(0, Watermarks{})}
}

// Open adds a share, which lowers every floor.
func (q *Quota) Open(name string) *Share { return &Share{quota: q, account: q.budget.Open(name)} }

func (q *Quota) refresh() {
	q.mu.Lock()
	defer q.mu.Unlock()
	used, size := q.budget.Usage()
	if limit := q.limit(used); limit != size {
		q.budget.Resize(limit, Watermarks{})
	}
}

// Share is one pipeline's part of a [Quota]. A nil Share has no limit. It is safe for concurrent use.
type Share struct {
	quota   *Quota
	account *Account
}

// Take asks for n units, and returns nil if they are granted. The use is [Plain] or [Overdraft]. A
// refusal's Retry closes when units are given back, but not when the system raises the limit.
func (s *Share) Take(n int, use Use) *Refusal {
	if s == nil {
		return nil
	}
	s.quota.refresh()
	refusal := s.account.charge(int64(n), use)
	if refusal != nil {
		refusal.Reason = s.quota.reason
		refusal.Detail = fmt.Sprintf("the pipeline uses %d %s, its limit is %d, and it needs %d more",
			refusal.Held, s.quota.unit, refusal.Allowed, n)
	}
	return refusal
}

// Release gives back n units. It panics if the share does not hold that many.
func (s *Share) Release(n int) {
	if s != nil {
		s.account.discharge(int64(n), Plain)
	}
}

// Usage returns the share's balance and limits, in the quota's unit.
func (s *Share) Usage() Usage {
	if s == nil {
		return Usage{}
	}
	s.quota.refresh()
	return s.account.Usage()
}

// Close takes the share out of its quota. It is for whoever opened the share, and not for a component
// that was given it. Units that are still held count until they are released.
func (s *Share) Close() {
	if s != nil {
		_ = s.account.Close() // its only error is that units are held
	}
}
