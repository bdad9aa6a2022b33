package socket

import (
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
)

type state uint8

const (
	handshaking state = iota // a goroutine is reading its PROXY header and TLS handshake
	open
	probing  // it is not read until its client is known to be there
	ending   // no more is read, and the session is to finish
	finished // it stays open only to acknowledge
	closed
)

// Conn is an accepted connection. Its methods are for its [Session], on its event loop.
type Conn struct {
	shard       *shard
	links       queueLinks
	raw         rawConn
	tls         *tlsConn // nil without TLS
	sender      *spool.Sender
	session     Session
	peer        netip.AddrPort
	metadata    []byte
	recorded    int // the length of the part of metadata that all the connection's events have
	charge      int // of memory
	largeBuffer bool

	state       state
	ending      Ending
	unconfirmed int // calls of WhenSafe still to be answered
	probe       probeState
	drain       drainState
	sent        periodBytes

	lastActive time.Duration // by the server's clock
	flushAfter time.Duration
	flushDue   bool

	idleTimer, flushTimer, retryTimer readyTimer
}

// Room returns a batch with this connection's context and room for an event of n bytes. If it
// returns nil, the shard has paused.
func (c *Conn) Room(n int) *event.Batch { return c.shard.batchFor(c, n) }

// SetMetadata gives the events that follow more "@metadata", beside the input and the peer. members is
// compact JSON, such as `"tag":"app"`, and replaces any before. The session's charge must cover it.
func (c *Conn) SetMetadata(members []byte) {
	c.metadata = append(c.metadata[:c.recorded], ',')
	c.metadata = append(append(c.metadata, members...), '}')
	c.shard.contextOf = nil
}

// WhenSafe calls safe on the loop once the events so far may be acknowledged, as sdk.Sink's Emit
// does, unless the connection is closed first. Room must have just succeeded.
func (c *Conn) WhenSafe(safe func(error)) {
	c.unconfirmed++
	c.shard.callbacks = append(c.shard.callbacks, func(err error) {
		c.unconfirmed--
		if c.state != closed {
			c.noteActivity()
			safe(err)
		}
		if c.unconfirmed == 0 && c.state == finished {
			c.Close()
		}
	})
}

// FlushAfter asks for a call of the session's Flush whenever the sender falls silent for that long.
func (c *Conn) FlushAfter(silence time.Duration) { c.flushAfter = silence }

// After calls task on the loop after a delay, even while the shard is paused, unless the connection
// is closed or the timer stopped by then.
func (c *Conn) After(delay time.Duration, task func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		c.shard.loop.post(func() {
			if c.state != closed {
				task()
			}
		})
	})
}

// Write sends a short answer without waiting. It fails if the peer is gone, or has left so many
// answers unread that the kernel takes no more.
func (c *Conn) Write(answer []byte) (err error) {
	if c.tls != nil {
		_, err = c.tls.conn.Write(answer)
	} else {
		_, err = c.raw.Write(answer)
	}
	return err
}

// HasUnread reports whether the sender has sent something that the session is yet to take.
func (c *Conn) HasUnread() bool {
	return c.shard.current == c || c.raw.unread() > 0 || c.tls != nil && c.tls.partial.Len() > 0
}

// HasEnded reports whether the sender has closed its half, and left nothing unread in the kernel.
func (c *Conn) HasEnded() bool {
	var next [1]byte
	n, _, err := unix.Recvfrom(c.raw.fd, next[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n == 0 && err == nil
}

// End reads no more. The connection closes once the session has finished and its events are safe.
func (c *Conn) End() {
	if c.state == open {
		c.state = ending
		c.shard.enqueue(c)
	}
}

// Close closes the connection at once, and discards what it has not delivered. A session may call
// it only from a callback of After or WhenSafe.
func (c *Conn) Close() {
	switch c.state {
	case closed:
		return
	case handshaking:
		c.raw.interrupt() // the goroutine still uses the descriptor, and will end with an error
		return
	}
	c.state = closed
	c.idleTimer.stop()
	c.flushTimer.stop()
	c.retryTimer.stop()
	if c.session != nil {
		c.session.Close()
		if c.tls != nil {
			c.tls.close()
		}
	}
	c.sender.Close()
	// Callbacks may keep the Conn alive for as long as a pause lasts, and its charge is given back now.
	c.session = nil
	c.tls = nil

	s := c.shard
	s.ready.remove(c)
	delete(s.conns, c)
	delete(s.loop.conns, c.raw.fd)
	if !s.server.feedsWAL() {
		s.loop.coalescer.withoutWAL--
	}
	_ = unix.Close(c.raw.fd)
	if c.largeBuffer {
		largeInUse.Add(-1)
	}
	s.server.release(c.charge)
}

// Peer returns the sender's address: the one in its PROXY header, if it gave one.
func (c *Conn) Peer() netip.AddrPort { return c.peer }

// Logger returns the input's logger.
func (c *Conn) Logger() *slog.Logger { return c.shard.server.env.Log }

// Sink returns the input's sink, for counting losses.
func (c *Conn) Sink() intake.Sink { return c.shard.server.sink }

// Store returns where the session keeps unfinished frames.
func (c *Conn) Store() *spool.Store { return c.sender.Store() }

// start takes a new connection onto its loop.
func (c *Conn) start() {
	server, loop := c.shard.server, c.shard.loop
	c.shard.conns[c] = struct{}{}
	if !server.feedsWAL() {
		loop.coalescer.withoutWAL++
	}
	c.state = open
	c.sender = server.store.NewSender(func() { loop.post(c.markReady) })
	if err := loop.watch(c); err != nil {
		c.Logger().Error("cannot watch a new connection, so it is closed", "peer", c.peer, "error", err)
		c.Close()
		return
	}
	if server.settings.ProxyProtocol || server.certificates != nil {
		c.startHandshake()
	} else {
		c.startSession()
	}
	if server.draining.Load() {
		c.startDraining()
	}
}

func (c *Conn) startSession() {
	server := c.shard.server
	c.metadata = AppendMetadata(nil, server.env.Name, c.peer, c.tls.clientSubject())
	c.recorded = len(c.metadata) - 1
	c.noteActivity()
	c.session = server.newSession(c)
	// A first read sets the idle timer, and finds what the poller announced during the handshake.
	if server.settings.IdleTimeout > 0 || c.raw.received > 0 {
		c.markReady()
	}
}

func (c *Conn) noteActivity() { c.lastActive = c.shard.server.clock.now() }

// markReady says that the connection may have something to do.
func (c *Conn) markReady() {
	switch c.state {
	case handshaking:
		c.raw.signal()
	case probing:
		c.checkProbe()
	case open:
		c.raw.emptied = false
		c.probe.noteReady()
		c.shard.enqueue(c)
	}
}

// readyTimer marks a connection ready after a delay. Once set it is left to run, however much is read
// meanwhile, so that a busy connection does not pay for moving it.
type readyTimer struct{ timer *time.Timer }

func (t *readyTimer) set(c *Conn, delay time.Duration) {
	if t.timer == nil {
		t.timer = c.After(delay, func() {
			t.timer = nil
			c.markReady()
		})
	}
}

func (t *readyTimer) stop() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
}
