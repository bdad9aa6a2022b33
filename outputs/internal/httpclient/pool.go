package httpclient

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// connectionCharge covers a connection's two goroutines, its buffers and its TLS state.
	connectionCharge = 64 << 10
	// ownDescriptors is how many connections use those that the daemon sets aside for each output.
	// The rest of them are for looking up names.
	ownDescriptors = 2
	// maxAge is how long a connection is used. Its successor looks the name up again, and so follows a
	// change in DNS however busy the output is.
	maxAge  = time.Minute
	maxIdle = 30 * time.Second
)

// grant is what a connection holds.
type grant struct{ bytes, descriptors int }

// pool lends connections. The first can always be had, so an output never depends on its neighbours.
// Each further one must fit in the output's account and the pipeline's descriptors, or else its
// request waits for one that is in use.
type pool struct {
	env    sdk.Env
	tls    *tlsconfig.Source
	maxAge time.Duration
	grpc   bool
	// front is held by the request that is first in line, and freed tells it to look again.
	front, freed chan struct{}

	mu   sync.Mutex
	open map[*connection]bool // false for one that is to be closed after its request
	idle []*connection        // the latest last
}

func newPool(env sdk.Env, certificates *tlsconfig.Source) *pool {
	return &pool{
		env: env, tls: certificates, maxAge: maxAge,
		front: make(chan struct{}, 1), freed: make(chan struct{}, 1), open: map[*connection]bool{},
	}
}

// take waits for a connection to origin, which must be put back.
func (p *pool) take(ctx context.Context, origin string) (*connection, error) {
	select {
	case p.front <- struct{}{}:
		defer func() { <-p.front }()
	case <-ctx.Done():
		return nil, fmt.Errorf("every connection to %s is in use, and no more can be opened: %w", origin, context.Cause(ctx))
	}
	for {
		c, refusal := p.tryTake(origin)
		if refusal == nil {
			return c, nil
		}
		select {
		case <-p.freed:
		case <-refusal.Retry:
		case <-ctx.Done():
			return nil, fmt.Errorf("every connection to %s is in use, and no more can be opened: %w (%w)", origin, refusal, context.Cause(ctx))
		}
	}
}

func (p *pool) tryTake(origin string) (*connection, *accounting.Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.origin == origin {
			c.expires.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return c, nil
		}
	}
	granted, refusal := p.grantLocked()
	for refusal != nil && len(p.idle) > 0 { // to other servers
		p.closeLocked(p.idle[0])
		granted, refusal = p.grantLocked()
	}
	if refusal != nil {
		return nil, refusal
	}
	c := newConnection(origin, p.tls.Config(), p.maxAge)
	if p.grpc {
		useGRPC(c.Transport.(*http.Transport))
	}
	c.grant = granted
	p.open[c] = true
	return c, nil
}

func (p *pool) grantLocked() (grant, *accounting.Refusal) {
	memory := p.env.Memory
	if len(p.open) == 0 {
		// However small the floor, the connection must leave room for the buffer that feeds it.
		g := grant{bytes: min(connectionCharge, memory.BufferSize())}
		return g, memory.Reserve(g.bytes, accounting.Pinned|accounting.Overdraft)
	}
	g := grant{bytes: connectionCharge}
	own := 0
	for c := range p.open {
		own += 1 - c.grant.descriptors
	}
	if refusal := memory.Reserve(g.bytes, accounting.Pinned); refusal != nil {
		return g, refusal
	}
	if own < ownDescriptors {
		return g, nil
	}
	g.descriptors = 1
	refusal := p.env.Descriptors.Take(1, accounting.Plain)
	if refusal != nil {
		memory.Release(g.bytes, accounting.Pinned)
	}
	return g, refusal
}

// put takes a connection back. Idle ones stay within a quarter of the floor, so that they can never
// deny a request its buffer.
func (p *pool) put(c *connection, healthy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := min(time.Until(c.retires), maxIdle)
	if healthy && left > 0 && p.open[c] && len(p.idle) < max(1, int(p.env.Memory.Usage().Floor/4)/connectionCharge) {
		p.idle = append(p.idle, c)
		c.expires = time.AfterFunc(left, func() { p.expire(c) })
	} else {
		p.closeLocked(c)
	}
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

func (p *pool) expire(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.idle, c) {
		p.closeLocked(c)
	}
}

// retireAll closes the idle connections now, and the others after their requests.
func (p *pool) retireAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		p.closeLocked(p.idle[0])
	}
	for c := range p.open {
		p.open[c] = false
	}
}

func (p *pool) closeLocked(c *connection) {
	if i := slices.Index(p.idle, c); i >= 0 {
		c.expires.Stop()
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	delete(p.open, c)
	c.close()
	p.env.Memory.Release(c.grant.bytes, accounting.Pinned)
	p.env.Descriptors.Release(c.grant.descriptors)
}
