package socket

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
)

// What a connection is charged.
const (
	// baseCharge covers a connection, its session and one short unfinished frame.
	baseCharge = 2 << 10
	// frameCharge covers each further short frame.
	frameCharge = spool.Inline + 128
	// These two are added for as long as a goroutine does the handshake.
	proxyHandshakeCharge = 16 << 10
	tlsHandshakeCharge   = 96 << 10
)

const (
	// retryInterval is how often to look again for what frees itself without a signal: descriptors that
	// are closed elsewhere in the process, and disk space.
	retryInterval = 250 * time.Millisecond
	// reportInterval is how often a wait is reported while it lasts, which keeps it in the status.
	reportInterval = time.Second
)

// acceptUntil accepts each connection as soon as there is room for it, until ctx ends. It returns when
// the backlog was last empty, which bounds how long any connection in it has waited.
func (s *Server) acceptUntil(ctx context.Context) (backlogSince time.Time) {
	defer context.AfterFunc(ctx, s.listener.interrupt)()
	backlogSince = time.Now()
	counted := 0 // how many of the connections in the backlog have been counted as refused
	admit := func() *accounting.Refusal {
		refusal := s.admit()
		if refusal != nil {
			for waiting := s.listener.backlog(); counted < waiting; counted++ {
				s.sink.SenderRefused(refusal.Reason, refusal.Detail)
			}
		}
		return refusal
	}
	for {
		already, ok := s.listener.await()
		if ok && !already {
			backlogSince = time.Now()
			counted = 0
		}
		if !ok || !s.waitFor(ctx, admit) {
			return backlogSince
		}
		conn, err := s.listener.accept()
		if err == nil {
			counted = max(counted-1, 0)
			s.serve(conn, backlogSince)
			continue
		}
		s.release(s.firstCharge())
		if !errors.Is(err, unix.EAGAIN) {
			s.reportAcceptError(err)
			s.sleep(ctx, nil)
		}
	}
}

func (s *Server) reportAcceptError(err error) {
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		s.acceptWaits.report(s.sink, descriptorRefusal(err.Error(), nil))
	} else {
		s.env.Log.Warn("cannot accept a connection; trying again", "error", err)
	}
}

func descriptorRefusal(cause string, retry <-chan struct{}) *accounting.Refusal {
	return &accounting.Refusal{Reason: accounting.DescriptorLimit, Retry: retry, Detail: fmt.Sprintf(
		"new connections are waiting (%s), because the process is running out of file descriptors; raise its limit (ulimit -n, LimitNOFILE)", cause)}
}

// lastingCharge is what a connection is charged after its handshake, TLS aside.
func (s *Server) lastingCharge() int { return baseCharge + s.ExtraFrames*frameCharge }

// firstCharge is what a connection is charged when it is accepted.
func (s *Server) firstCharge() int {
	switch {
	case s.certificates != nil:
		return s.lastingCharge() + tlsHandshakeCharge
	case s.settings.ProxyProtocol:
		return s.lastingCharge() + proxyHandshakeCharge
	}
	return s.lastingCharge()
}

// admit takes all that one more connection needs, or nothing.
func (s *Server) admit() *accounting.Refusal {
	if refusal := s.takeDescriptor(); refusal != nil {
		return refusal
	}
	refusal := s.takeSlot()
	if refusal != nil {
		s.env.Descriptors.Release(1)
	}
	return refusal
}

// takeDescriptor never refuses a server's only connection, for which the engine sets one aside. So
// another input of the pipeline cannot shut this one out.
func (s *Server) takeDescriptor() *accounting.Refusal {
	use := accounting.Plain
	if s.connections.Load() == 0 {
		use = accounting.Overdraft
	}
	if refusal := s.env.Descriptors.Take(1, use); refusal != nil {
		return descriptorRefusal(fmt.Sprintf("the pipeline has %d open, and may have %d", refusal.Held, refusal.Allowed), refusal.Retry)
	}
	return nil
}

// takeSlot counts one more connection, and charges its memory.
func (s *Server) takeSlot() *accounting.Refusal {
	open := s.connections.Load()
	if most := s.settings.MaxConnections; most > 0 && open >= int64(most) {
		return &accounting.Refusal{Reason: accounting.ConnectionLimit, Detail: fmt.Sprintf(
			"new connections are waiting, because max_connections (%d) is reached; raise it, or set idle_timeout", most)}
	}
	for {
		refusal := s.env.Memory.Reserve(s.firstCharge(), accounting.Pinned)
		if refusal == nil {
			s.connections.Add(1)
			return nil
		}
		if !s.store.Evict() {
			refusal.Detail = fmt.Sprintf("new connections are waiting for memory, with %d open; raise memory.limit or memory.inputs if this lasts", open)
			return refusal
		}
	}
}

// release undoes admit, for a connection that is now charged so much.
func (s *Server) release(charge int) {
	s.env.Descriptors.Release(1)
	s.env.Memory.Release(charge, accounting.Pinned)
	s.connections.Add(-1)
	select {
	case s.connClosed <- struct{}{}:
	default:
	}
}

// waitFor repeats try until it is not refused, and reports false if ctx ends first.
func (s *Server) waitFor(ctx context.Context, try func() *accounting.Refusal) bool {
	for {
		refusal := try()
		if refusal == nil {
			return true
		}
		s.acceptWaits.report(s.sink, refusal)
		s.sleep(ctx, refusal.Retry)
		if ctx.Err() != nil {
			return false
		}
	}
}

// sleep waits for retryInterval, or until a connection closes, retry does, or ctx ends.
func (s *Server) sleep(ctx context.Context, retry <-chan struct{}) {
	select {
	case <-s.connClosed:
	case <-retry:
	case <-time.After(retryInterval):
	case <-ctx.Done():
	}
}

// serve hands an admitted connection to a loop. It may have been waiting since the given time.
func (s *Server) serve(a accepted, since time.Time) {
	shard := s.shards[a.fd%len(s.shards)] // which spreads the connections of all inputs together
	c := &Conn{shard: shard, raw: rawConn{fd: a.fd}, peer: a.peer, charge: s.firstCharge()}
	c.probe.overdue = time.Since(since) > probeAfter
	if s.settings.ReceiveBuffer == nil {
		c.largeBuffer = chooseBuffer(a.fd)
	}
	shard.loop.post(c.start)
}

// waitReporter passes on at most one refusal in each reportInterval. It is safe for concurrent use.
type waitReporter struct{ last atomic.Pointer[time.Time] }

func (w *waitReporter) report(sink intake.Sink, refusal *accounting.Refusal) {
	last := w.last.Load()
	if last != nil && time.Since(*last) < reportInterval {
		return
	}
	w.last.Store(new(time.Now()))
	sink.Refused(refusal)
}
