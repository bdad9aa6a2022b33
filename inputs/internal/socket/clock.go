package socket

import (
	"sync"
	"time"
)

// clock measures time, and stands still while any shard is paused.
type clock struct {
	mu     sync.Mutex
	start  time.Time // moved forward by each pause
	pauses int
	frozen time.Duration
}

func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses > 0 {
		return c.frozen
	}
	return time.Since(c.start)
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses++
	if c.pauses == 1 {
		c.frozen = time.Since(c.start)
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses--
	if c.pauses == 0 {
		c.start = time.Now().Add(-c.frozen)
	}
}
