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
	none  bool // try again at once
	on    <-chan struct{}
	until time.Time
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
