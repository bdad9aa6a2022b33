package socket

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// What a connection is charged. The first covers its session and a short unfinished frame.
const (
	plainCharge    = 2 << 10
	frameCharge    = spool.Inline + 128
	tlsCharge      = 64 << 10
	greetingCharge = 16 << 10 // while a goroutine reads a PROXY header without TLS
)

const (
	// descriptorRetry is how often to look for descriptors that others in the process have freed.
	descriptorRetry = 250 * time.Millisecond
	// maxBacklog ends the last round of accepting, should senders keep connecting.
	maxBacklog = 1 << 13
)

// run is a server from Run until it returns.
type run struct {
	*Server
	sink   intake.Sink
	memory *accounting.Account
	store  *spool.Store
	lanes  []*lane
	clock  clock

	left  chan struct{} // signalled when a connection closes
	ended chan struct{}

	drainStart time.Time // set before draining
	draining   atomic.Bool
	abandoned  atomic.Int64 // bytes that were received and not read
}

// Run accepts connections until ctx ends, and then drains them.
func (s *Server) Run(ctx context.Context, sink sdk.Sink) error {
	r := &run{
		Server: s, sink: sink.(intake.Sink), memory: s.env.Memory,
		store: spool.NewStore(s.env.Memory, s.env.Dir, s.env.Log),
		clock: clock{start: time.Now()},
		left:  make(chan struct{}, 1), ended: make(chan struct{}),
	}
	defer close(r.ended)
	for _, loop := range s.loops {
		r.lanes = append(r.lanes, &lane{run: r, loop: loop, conns: map[*Conn]struct{}{}})
	}
	defer context.AfterFunc(ctx, s.listener.interrupt)()
	for s.listener.await() && r.awaitDescriptor(ctx) && r.admit(ctx) {
		if a, err := s.listener.accept(); err == nil {
			r.serve(a)
		} else if r.release(r.charge()); !errors.Is(err, unix.EAGAIN) {
			s.env.Log.Warn("cannot accept a connection; trying again", "error", err)
			r.wait(ctx, nil, time.After(descriptorRetry))
		}
	}
	return r.drain()
}

func (r *run) needsGreeting() bool { return r.settings.ProxyProtocol || r.certificates != nil }

func (r *run) charge() int {
	frames := r.ExtraFrames * frameCharge
	switch {
	case r.certificates != nil:
		return frames + tlsCharge
	case r.settings.ProxyProtocol:
		return frames + plainCharge + greetingCharge
	}
	return frames + plainCharge
}

func (r *run) awaitDescriptor(ctx context.Context) bool {
	for {
		limit, short := r.listener.descriptorsShort()
		if !short {
			return true
		}
		r.env.Log.Warn("new connections are waiting, because the process is running out of file descriptors; raise its limit (ulimit -n, LimitNOFILE)",
			"limit", limit, "connections", r.connections.Load())
		if !r.wait(ctx, nil, time.After(descriptorRetry)) {
			return false
		}
	}
}

// admit waits until there is room for one more connection, and charges and counts it.
func (r *run) admit(ctx context.Context) bool {
	for {
		var retry <-chan struct{}
		if open, most := r.connections.Load(), r.settings.MaxConnections; most > 0 && open >= int64(most) {
			r.env.Log.Warn("new connections are waiting, because max_connections is reached", "max_connections", most)
		} else if refusal := r.memory.Reserve(r.charge(), accounting.Pinned); refusal == nil {
			r.connections.Add(1)
			return true
		} else if retry = refusal.Retry; r.store.Evict() {
			continue
		} else {
			r.env.Log.Warn("new connections are waiting for memory; raise memory.limit or memory.inputs if this lasts",
				"reason", refusal.Reason, "connections", open)
		}
		if !r.wait(ctx, retry, nil) {
			return false
		}
	}
}

// wait returns when a connection has closed or either channel is ready, or false when ctx ends.
func (r *run) wait(ctx context.Context, retry <-chan struct{}, timeout <-chan time.Time) bool {
	select {
	case <-r.left:
	case <-retry:
	case <-timeout:
	case <-ctx.Done():
		return false
	}
	return true
}

func (r *run) serve(a arrival) {
	lane := r.lanes[a.fd%len(r.lanes)] // which spreads the connections of all inputs together
	c := &Conn{lane: lane, wire: wire{fd: a.fd}, peer: a.peer, charge: r.charge()}
	c.largeBuffer = r.settings.ReceiveBuffer == nil && chooseBuffer(a.fd)
	lane.loop.post(c.start)
}

// release undoes admit.
func (r *run) release(charge int) {
	r.memory.Release(charge, accounting.Pinned)
	r.connections.Add(-1)
	select {
	case r.left <- struct{}{}:
	default:
	}
}

// drain emits what the kernel has received, on connections accepted or not.
func (r *run) drain() error {
	deadline := r.sink.Draining()
	r.drainStart = time.Now()
	r.draining.Store(true)
	r.onEachLane(func(l *lane) {
		for c := range l.conns {
			c.startDraining()
		}
	})
	r.drainBacklog(deadline)
	for r.connections.Load() > 0 {
		if !r.wait(deadline, nil, nil) {
			r.onEachLane((*lane).abandon)
			deadline = context.Background() // for handshakes, which end at once
		}
	}
	r.onEachLane((*lane).emit)
	if n := r.abandoned.Load(); n > 0 {
		return fmt.Errorf("the shutdown deadline passed with %s received and not yet read", sdk.Size(n))
	}
	return nil
}

// drainBacklog takes the pending connections and stops listening as soon as it can, so that senders
// are refused rather than taken on for a moment. It then serves them as memory allows.
func (r *run) drainBacklog(deadline context.Context) {
	var pending []arrival
	admitPending := func() {
		for _, a := range pending {
			if r.admit(deadline) {
				r.serve(a)
			} else {
				r.abandoned.Add(int64(Unread(a.fd)))
				_ = unix.Close(a.fd)
			}
		}
		pending = nil
	}
	for range maxBacklog {
		if _, short := r.listener.descriptorsShort(); short {
			admitPending()
			if r.connections.Load() > 0 && !r.awaitDescriptor(deadline) {
				break
			}
		}
		a, err := r.listener.accept()
		if err != nil {
			break
		}
		pending = append(pending, a)
	}
	r.listener.close()
	admitPending()
}

// onEachLane runs task for each lane, on its loop, and waits for them all.
func (r *run) onEachLane(task func(*lane)) {
	var done sync.WaitGroup
	for _, l := range r.lanes {
		done.Add(1)
		l.loop.post(func() {
			defer done.Done()
			task(l)
		})
	}
	done.Wait()
}

// clock measures time, and stands still while any lane is paused.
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
