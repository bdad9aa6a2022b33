package httpserver

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	// The memory that a connection holds: net/http's buffers, two goroutines, an ordinary header, and a
	// read buffer for the handler. It also covers the longest header until the handler is called.
	plainCost = 40 << 10
	tlsCost   = 84 << 10

	// idleGrace is how long a connection may wait for a request before it gives way to another. A
	// busy client is never idle that long, so its next request does not cross with the close.
	idleGrace = 500 * time.Millisecond
	// firstGrace is the same for a new connection. It allows for a TLS handshake over a long
	// distance, and clients do not retry a first request by themselves.
	firstGrace = 2 * time.Second

	// assuredConnections may open although the pipeline's descriptors are all taken, since each component
	// has a few set aside. Without them, senders could shut out the consumers that they are waiting for.
	assuredConnections = 2
)

func (s *Server) connectionCost() int {
	cost := plainCost
	if s.tls != nil {
		cost = tlsCost
	}
	if s.HTTP2 {
		cost += http2Cost + s.window()
	}
	return cost
}

// gate is a listener that yields only connections that it has charged.
type gate struct {
	net.Listener
	server  *Server
	handler Handler
	ctx     context.Context

	reported time.Time // when Refused was last called
}

// Accept takes a connection first and charges it second, so that an idle listener holds nothing.
func (g *gate) Accept() (net.Conn, error) {
	s := g.server
	for {
		raw, err := g.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			s.logger.Warn("cannot accept connections; if descriptors have run out, raise `ulimit -n`", "error", err)
			if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
				g.report(&accounting.Refusal{Reason: accounting.DescriptorLimit, Detail: err.Error()})
			}
			s.crowded.Store(true)
			s.closeOldest(&s.idle, &s.fresh)
			g.pause(nil, 20*time.Millisecond)
			continue
		}
		if !g.charge() {
			_ = raw.Close()
			return nil, net.ErrClosed
		}
		c := &Conn{Conn: raw, raw: raw, server: s}
		c.limitBuffer()
		if s.DirectUploads && !s.HTTP2 {
			c.direct = &directConn{conn: c, handler: g.handler, peer: raw.RemoteAddr().String()}
		}
		if config := s.tls.Config(); config != nil {
			if s.HTTP2 {
				config = config.Clone()
				config.NextProtos = []string{"h2", "http/1.1"}
			}
			c.handshake = tls.Server(raw, config)
			c.Conn = c.handshake
		}
		return c, nil
	}
}

// charge waits for the descriptor and the memory of one connection. It returns false if the server stops first.
func (g *gate) charge() bool {
	s := g.server
	defer s.crowded.Store(false)
	counted := false
	for began := time.Now(); g.ctx.Err() == nil; {
		refusal := s.chargeConnection()
		if refusal == nil {
			return true
		}
		if refusal.Reason != accounting.DescriptorLimit && s.Reclaim != nil && s.Reclaim() {
			continue
		}
		s.crowded.Store(true)
		// Connections that are being answered now close, so a kept one, whose client may be about to
		// use it, gives way only if none of those does.
		candidates := []*list.List{&s.fresh}
		if time.Since(began) >= idleGrace {
			candidates = append(candidates, &s.idle)
		}
		wait, closed := s.closeOldest(candidates...)
		if !closed {
			g.explain(refusal)
		}
		if !closed && !counted {
			counted = true
			s.countRefusal(refusal.Reason, "a new connection had to wait until another closed")
		}
		g.pause(refusal.Retry, wait)
	}
	return false
}

func (s *Server) chargeConnection() *accounting.Refusal {
	refusal := s.descriptors.Take(1, accounting.Plain)
	if refusal != nil && s.Connections() < assuredConnections {
		refusal = s.descriptors.Take(1, accounting.Overdraft)
	}
	if refusal != nil {
		return refusal
	}
	// Connections leave a little of the pinned half free, or their requests could pin nothing.
	margin := int(s.memory.Usage().Room / 32)
	refusal = s.memory.Reserve(s.connectionCost()+margin, accounting.Pinned)
	if refusal != nil {
		s.descriptors.Release(1)
		return refusal
	}
	s.memory.Release(margin, accounting.Pinned)
	return nil
}

// explain says why accepting waits.
func (g *gate) explain(refusal *accounting.Refusal) {
	s := g.server
	if refusal.Reason == accounting.DescriptorLimit {
		s.logger.Warn("new connections are waiting until another one closes; for more connections, raise `ulimit -n`",
			"reason", refusal.Reason, "connections", s.Connections())
		g.report(refusal)
		return
	}
	s.logger.Warn("new connections are waiting until another one closes; for more connections, raise memory.limit",
		"reason", accounting.InputPressure, "connections", s.Connections())
	g.report(&accounting.Refusal{Reason: accounting.InputPressure, Detail: "open connections have reached their memory limit; raise memory.limit"})
}

func (g *gate) report(refusal *accounting.Refusal) {
	if g.server.Refused != nil && time.Since(g.reported) >= idleGrace {
		g.reported = time.Now()
		g.server.Refused(refusal)
	}
}

func (g *gate) pause(until <-chan struct{}, atMost time.Duration) {
	select {
	case <-until:
	case <-time.After(atMost):
	case <-g.ctx.Done():
	}
}

// Crowded reports whether a connection is waiting to be accepted.
func (s *Server) Crowded() bool { return s.crowded.Load() }

// canKeepAlive reports whether a connection may stay open after its answer. The last quarter of what
// may be pinned is left to connections that come and go, so that kept ones seldom have to be closed.
func (s *Server) canKeepAlive() bool {
	usage := s.memory.Usage()
	return usage.Pinned <= usage.Room/8*3 && !s.Crowded() && s.cutOff.Load() == nil
}

// LeaveRoom reports whether so many connections, and a few others, leave room to pin size bytes.
func (s *Server) LeaveRoom(connections, size int) bool {
	room := s.memory.Usage().Room
	return int64(connections*s.connectionCost()+size) <= room/2-room/64
}

// CloseIdle makes room for pinned bytes, by closing the connections whose grace is over.
func (s *Server) CloseIdle() {
	for closed := true; closed; {
		_, closed = s.closeOldest(&s.idle, &s.fresh)
	}
}

// closeOldest closes a listed connection whose grace is over, if any, and says when to look again.
func (s *Server) closeOldest(lists ...*list.List) (again time.Duration, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	again = idleGrace
	for _, waiting := range lists {
		oldest := waiting.Front()
		if oldest == nil {
			continue
		}
		c := oldest.Value.(*Conn)
		if left := time.Until(c.graceEnds); left > 0 {
			again = min(again, left)
			continue
		}
		s.unlistLocked(c)
		c.drop()
		return idleGrace / 10, true
	}
	return again, false
}

// unlistLocked notes that a connection no longer waits for a request.
func (s *Server) unlistLocked(c *Conn) {
	if c.waiting != nil {
		s.idle.Remove(c.waiting) // which does nothing to an element of the other list
		s.fresh.Remove(c.waiting)
		c.waiting = nil
	}
}
