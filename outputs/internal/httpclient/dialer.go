package httpclient

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	connectTimeout = 10 * time.Second
	// connectionCharge covers a connection's two goroutines, its buffers and its TLS state.
	connectionCharge = 64 << 10
)

// dialer makes connections that are charged for as long as they are open.
type dialer struct {
	memory *accounting.Account

	mu   sync.Mutex
	open map[*connection]int // their charges; nil once closed
}

type connection struct {
	net.Conn
	dialer *dialer
}

func newDialer(memory *accounting.Account) *dialer {
	return &dialer{memory: memory, open: map[*connection]int{}}
}

// charge and maxIdle keep idle connections within a quarter of the floor, so that they can never
// deny a request its buffer.
func (d *dialer) charge() int { return min(connectionCharge, d.memory.BufferSize()) }

func (d *dialer) maxIdle() int { return max(1, int(d.memory.Usage().Floor/4)/d.charge()) }

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil { // the transport lets a dial outlive its request
		_ = socket.Close()
		return nil, net.ErrClosed
	}
	c := &connection{Conn: socket, dialer: d}
	d.open[c] = d.charge()
	_ = d.memory.Reserve(d.open[c], accounting.Pinned|accounting.Overdraft)
	return c, nil
}

func (d *dialer) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range slices.Collect(maps.Keys(d.open)) {
		_ = c.Conn.Close()
		d.release(c)
	}
	d.open = nil
}

func (d *dialer) release(c *connection) {
	if charge, ok := d.open[c]; ok {
		delete(d.open, c)
		d.memory.Release(charge, accounting.Pinned)
	}
}

func (c *connection) Close() error {
	c.dialer.mu.Lock()
	c.dialer.release(c)
	c.dialer.mu.Unlock()
	return c.Conn.Close()
}
