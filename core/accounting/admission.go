package accounting

import "time"

// waiters is the channel that refused callers share, and the request that decides when it closes.
type waiters struct {
	retry chan struct{}
	want  int64
}

func (w *waiters) wake() {
	close(w.retry)
	*w = waiters{}
}

func (a *Account) paused() bool { return a.intake.retry != nil }

func (a *Account) fits(n int64) bool { return a.used+n <= a.room() }

// fitsPinned lets a first connection exceed half the room, or a small floor could never serve one.
func (a *Account) fitsPinned(n int64) bool {
	return a.fits(n) && (a.pinned == 0 || a.pinned+n <= a.room()/2)
}

// under reports whether n more drainable bytes stay within the given watermark.
func (a *Account) under(mark float64, n int64) bool {
	drainable := a.used - a.pinned
	return drainable == 0 || float64(drainable+n) <= mark*float64(a.room()-a.pinned)
}

// refuse returns why n bytes cannot be granted, or nil if they can.
func (a *Account) refuse(n int64, use Use) *Refusal {
	b := a.budget
	reason, allowed, list := InputPressure, a.room(), &a.plain
	switch {
	case n > b.max():
		reason, allowed = OversizedEntry, b.max()
	case use&Pinned != 0:
		if a.fitsPinned(n) {
			return nil
		}
		list = &a.pins
	case use&Intake != 0 && (a.paused() || !a.under(b.marks.High, n)):
		list = &a.intake
	case a.fits(n):
		return nil
	case use&Intake != 0:
		// Nothing here can drain, so this request waits for other accounts without pausing ours.
	case a.used+n > b.max():
		reason, allowed = MemoryQuota, b.max()
	default:
		reason = BudgetExhausted
	}
	return &Refusal{Reason: reason, Requested: n, Held: a.used, Allowed: allowed, Retry: a.enlist(list, n)}
}

func (a *Account) enlist(list *waiters, n int64) <-chan struct{} {
	switch {
	case list.retry == nil:
		*list = waiters{retry: make(chan struct{}), want: n}
		a.budget.waiting[a] = struct{}{}
		if list == &a.intake {
			a.pausedAt = time.Now()
		}
	case list == &a.intake:
		list.want = max(list.want, n) // so that a stream of small batches cannot starve a large one
	default:
		list.want = min(list.want, n)
	}
	return list.retry
}

func (a *Account) wake() {
	if !a.paused() && a.plain.retry == nil && a.pins.retry == nil {
		return
	}
	marks := a.budget.marks
	if a.paused() && a.under(marks.Low, 0) && a.under(marks.High, a.intake.want) {
		a.pausedFor += time.Since(a.pausedAt)
		a.intake.wake()
	}
	if a.plain.retry != nil && a.fits(a.plain.want) {
		a.plain.wake()
	}
	if a.pins.retry != nil && a.fitsPinned(a.pins.want) {
		a.pins.wake()
	}
	if !a.paused() && a.plain.retry == nil && a.pins.retry == nil {
		delete(a.budget.waiting, a)
	}
}
