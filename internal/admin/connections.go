package admin

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxConnections = 64
	// silenceGrace is how long a connection may go without a request before it gives way to another.
	silenceGrace = 250 * time.Millisecond
)

// connections bounds the open connections. At the bound the longest silent one is closed, so that
// those which send nothing cannot keep a health probe out.
type connections struct {
	ctx   context.Context
	slots chan struct{}

	mu sync.Mutex
	// silent has each connection that holds a slot, with the zero time while it is being answered.
	silent map[net.Conn]time.Time
}

func newConnections(ctx context.Context) *connections {
	return &connections{ctx: ctx, slots: make(chan struct{}, maxConnections), silent: map[net.Conn]time.Time{}}
}

// track is an http.Server's ConnState. StateNew comes from the accepting goroutine, so waiting in
// it leaves further connections in the kernel's backlog.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	admitted := state == http.StateNew && c.admit()
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.silent[conn]; !known && !admitted {
		return
	}
	switch state {
	case http.StateNew, http.StateIdle:
		c.silent[conn] = time.Now()
	case http.StateActive:
		c.silent[conn] = time.Time{}
	case http.StateClosed, http.StateHijacked:
		delete(c.silent, conn)
		<-c.slots
	}
}

// admit takes a slot, unless the server is closed first.
func (c *connections) admit() bool {
	for {
		if len(c.slots) == cap(c.slots) {
			c.closeLongestSilent()
		}
		select {
		case c.slots <- struct{}{}:
			return true
		case <-time.After(silenceGrace / 5):
		case <-c.ctx.Done():
			return false
		}
	}
}

func (c *connections) closeLongestSilent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var longest net.Conn
	before := time.Now().Add(-silenceGrace)
	for conn, since := range c.silent {
		if !since.IsZero() && since.Before(before) {
			longest, before = conn, since
		}
	}
	if longest != nil {
		_ = longest.Close()
	}
}
