package kafkaclient

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// connectionCharge covers a connection's goroutines and its TLS state.
	connectionCharge = 32 << 10
	// ownConnections is how many use the descriptors that the daemon sets aside for each component.
	// That is enough for a group, metadata and records at once.
	ownConnections = 4
	// quietTime is how long a connection must have gone unused before it gives way to another.
	quietTime = 50 * time.Millisecond
)

// connections admits a client's connections. The first few can always be had. Each further one must fit
// in the account and in the pipeline's descriptors, or else it takes the place of one that is not in
// use, which the client dials again when it needs it.
type connections struct {
	env sdk.Env

	mu   sync.Mutex
	open map[*connection]struct{} // nil once closed
	own  int
}

// connection is admitted before it is dialled.
type connection struct {
	net.Conn
	all    *connections
	charge int
	own    bool

	// usedAt is when a response was last read, in Unix nanoseconds. It is 0 while one is awaited.
	usedAt atomic.Int64
}

func (all *connections) admit(ctx context.Context) (*connection, error) {
	for {
		c, refusal := all.tryAdmit()
		if refusal == nil {
			return c, nil
		}
		if quiet := all.quietest(); quiet != nil {
			_ = quiet.Close()
			continue
		}
		select {
		case <-time.After(quietTime):
		case <-ctx.Done():
			return nil, fmt.Errorf("every connection to Kafka is in use, and no more can be opened: %w (%w)", refusal, context.Cause(ctx))
		}
	}
}

func (all *connections) tryAdmit() (*connection, *accounting.Refusal) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open == nil {
		return &connection{all: all}, nil // the client is closed, and so is its dial's context
	}
	memory := all.env.Memory
	// However small the floor, connections must leave room for records.
	c := &connection{all: all, charge: min(connectionCharge, memory.BufferSize()/8), own: all.own < ownConnections}
	if c.own {
		_ = memory.Reserve(c.charge, accounting.Pinned|accounting.Overdraft)
		all.own++
		all.open[c] = struct{}{}
		return c, nil
	}
	if refusal := memory.Reserve(c.charge, accounting.Pinned); refusal != nil {
		return nil, refusal
	}
	if refusal := all.env.Descriptors.Take(1, accounting.Plain); refusal != nil {
		memory.Release(c.charge, accounting.Pinned)
		return nil, refusal
	}
	all.open[c] = struct{}{}
	return c, nil
}

// quietest returns the connection that has gone unused for longest, or nil if all are in use.
func (all *connections) quietest() (quietest *connection) {
	all.mu.Lock()
	defer all.mu.Unlock()
	before := time.Now().Add(-quietTime).UnixNano()
	for c := range all.open {
		if at := c.usedAt.Load(); at != 0 && at < before {
			quietest = c
			before = at
		}
	}
	return quietest
}

func (all *connections) release(c *connection) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.releaseLocked(c)
}

func (all *connections) releaseLocked(c *connection) {
	if _, open := all.open[c]; !open {
		return
	}
	delete(all.open, c)
	all.env.Memory.Release(c.charge, accounting.Pinned)
	if c.own {
		all.own--
	} else {
		all.env.Descriptors.Release(1)
	}
}

func (all *connections) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for c := range all.open {
		all.releaseLocked(c)
	}
	all.open = nil
}

func (c *connection) Write(p []byte) (int, error) {
	c.usedAt.Store(0)
	return c.Conn.Write(p)
}

func (c *connection) Read(p []byte) (int, error) {
	c.usedAt.Store(0)
	n, err := c.Conn.Read(p)
	c.usedAt.Store(time.Now().UnixNano())
	return n, err
}

func (c *connection) Close() error {
	defer c.all.release(c)
	return c.Conn.Close()
}
