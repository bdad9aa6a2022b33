package queue

import (
	"context"
	"time"
)

// signal wakes everybody who waits for it, and costs nothing while nobody does. Its owner's mutex
// guards it.
type signal struct{ fired chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	return s.fired
}

func (s *signal) fire() {
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}

// wakeup wakes one goroutine, now or at its next wait. A nil one does nothing.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) fire() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// diskRetry is how long to wait before trying a disk that has failed again.
const diskRetry = 250 * time.Millisecond

// after returns a channel that is closed once d has passed.
func after(d time.Duration) <-chan struct{} {
	elapsed := make(chan struct{})
	time.AfterFunc(d, func() { close(elapsed) })
	return elapsed
}

func hasFired(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pause says when work that cannot go on is worth trying again. The zero pause lasts until the
// queue is woken.
type pause struct {
	none  bool            // try again at once
	on    <-chan struct{} // or when this is closed
	until time.Time       // or at this time, unless it is zero
}

func (p pause) atMostUntil(t time.Time) pause {
	if p.until.IsZero() || t.Before(p.until) {
		p.until = t
	}
	return p
}

func (p pause) sleep(ctx context.Context, wake <-chan struct{}) {
	var timeout <-chan time.Time
	if !p.until.IsZero() {
		timer := time.NewTimer(time.Until(p.until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-p.on:
	case <-timeout:
	}
}
