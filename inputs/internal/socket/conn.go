package socket

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
)

// Session is the protocol of one connection. Its methods are called on an event loop, one at a time,
// and must not block. Those that report false, because [Conn.Room] had none or to give other
// pipelines a turn, are called again before any other connection of the lane is served.
type Session interface {
	// Feed takes the next bytes. Unless it is done, it is called again with what it did not take,
	// even if that is nothing.
	Feed(data []byte) (taken int, done bool)
	// Flush delivers what is held back, at the time set by [Conn.FlushAfter].
	Flush() (done bool)
	// Finish delivers what is left when no more will be read.
	Finish(Ending) (done bool)
	// Close gives back what the session holds. It is the last call.
	Close()
}

// Ending is why a connection is read no more, which says what an unfinished frame is.
type Ending uint8

const (
	// Ended by its sender, or for being idle: the frame is the last.
	Ended Ending = iota
	// Interrupted by a shutdown, while silent: the frame was received, and may not be whole.
	Interrupted
	// Cut by a shutdown, while sending: the frame is merely where reading stopped.
	Cut
)

type state uint8

const (
	greeting state = iota // a goroutine is reading its PROXY header and TLS handshake
	open
	ending   // no more is read, and the session is to finish
	finished // it stays open only to acknowledge
	closed
)

// Conn is an accepted connection. Its methods are for its [Session], on its event loop.
type Conn struct {
	lane        *lane
	wire        wire
	tls         *tls.Conn
	session     Session
	peer        netip.AddrPort
	metadata    []byte
	charge      int
	largeBuffer bool

	state          state
	ending         Ending
	queued         bool
	previous, next *Conn
	unsafe         int // calls of WhenSafe still to be answered

	heard      time.Duration // by the run's clock
	idle       alarm
	flush      alarm
	flushAfter time.Duration
	flushing   bool
	drain      drainState
}

// Room returns a batch with this connection's context and room for an event of n bytes. If it
// returns nil, the lane has paused.
func (c *Conn) Room(n int) *event.Batch { return c.lane.room(c, n) }

// WhenSafe calls safe on the loop once the events so far may be acknowledged, as sdk.Sink's Emit
// does, unless the connection is closed first. Room must have just succeeded.
func (c *Conn) WhenSafe(safe func(error)) {
	c.unsafe++
	c.lane.safe = append(c.lane.safe, func(err error) {
		c.unsafe--
		if c.state != closed {
			c.heard = c.lane.run.clock.now()
			safe(err)
		}
		if c.unsafe == 0 && c.state == finished {
			c.Close()
		}
	})
}

// FlushAfter asks for a call of the session's Flush whenever the sender falls silent for that long.
func (c *Conn) FlushAfter(silence time.Duration) { c.flushAfter = silence }

// After calls task on the loop after a delay, even while the lane is paused, unless the connection
// is closed or the timer stopped by then.
func (c *Conn) After(delay time.Duration, task func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		c.lane.loop.post(func() {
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
		_, err = c.tls.Write(answer)
	} else {
		_, err = c.wire.Write(answer)
	}
	return err
}

// Backlogged reports whether the sender has sent something that is yet to be read.
func (c *Conn) Backlogged() bool {
	return c.lane.current == c || c.wire.unread() > 0 || c.tls != nil && c.queued
}

// End reads no more. The connection closes once the session has finished and its events are safe.
func (c *Conn) End() {
	if c.state == open {
		c.state = ending
		c.lane.enqueue(c)
	}
}

// Close closes the connection at once, and discards what it has not delivered. A session may call
// it only from a callback of After or WhenSafe.
func (c *Conn) Close() {
	switch c.state {
	case closed:
		return
	case greeting:
		c.wire.interrupt() // the goroutine still uses the descriptor, and will end with an error
		return
	}
	l := c.lane
	c.state = closed
	c.idle.stop()
	c.flush.stop()
	if c.session != nil {
		c.session.Close()
	}
	if c.tls != nil && c.session != nil {
		_ = c.tls.CloseWrite() // a courtesy, which the peer may be gone for
	}
	// During a long pause senders come and go, and nothing uncharged may pile up behind them.
	c.session, c.tls = nil, nil
	l.unqueue(c)
	delete(l.conns, c)
	delete(l.loop.conns, c.wire.fd)
	_ = unix.Close(c.wire.fd)
	if c.largeBuffer {
		largeInUse.Add(-1)
	}
	l.run.release(c.charge)
}

// Peer returns the sender's address: the one in its PROXY header, if it gave one.
func (c *Conn) Peer() netip.AddrPort { return c.peer }

// Log returns the input's logger.
func (c *Conn) Log() *slog.Logger { return c.lane.run.env.Log }

// Sink returns the input's sink, for counting losses.
func (c *Conn) Sink() intake.Sink { return c.lane.run.sink }

// Store returns where the session keeps unfinished frames.
func (c *Conn) Store() *spool.Store { return c.lane.run.store }

// start takes a new connection onto its loop.
func (c *Conn) start() {
	l := c.lane
	l.conns[c] = struct{}{}
	c.state = open
	if err := l.loop.watch(c); err != nil {
		c.Log().Error("cannot watch a new connection, so it is closed", "peer", c.peer, "error", err)
		c.Close()
		return
	}
	if l.run.needsGreeting() {
		c.startGreeting()
	} else {
		c.begin()
	}
	if l.run.draining.Load() {
		c.startDraining()
	}
}

func (c *Conn) begin() {
	r := c.lane.run
	c.metadata = AppendMetadata(nil, r.env.Name, c.peer, clientSubject(c.tls))
	c.state, c.heard = open, r.clock.now()
	c.session = r.newSession(c)
	// A first read sets the idle timer, and finds what came with the handshake.
	if r.settings.IdleTimeout > 0 || r.needsGreeting() {
		c.lane.enqueue(c)
	}
}

func (c *Conn) markReady() {
	switch c.state {
	case greeting:
		c.wire.signal()
	case open:
		c.lane.enqueue(c)
	}
}

// read returns what the connection has to give. The poller says nothing more of it until a read has
// found it empty, so until then it goes back in the queue.
func (c *Conn) read(buffer []byte) []byte {
	var n int
	var err error
	if c.tls == nil {
		n, err = c.wire.Read(buffer)
		c.wire.consumed = c.wire.received
	}
	for c.tls != nil && err == nil && n < len(buffer) {
		var record int
		record, err = c.tls.Read(buffer[n:])
		n += record
	}
	switch {
	case n > 0: // an error that came with them will come again
		c.heard = c.lane.run.clock.now()
		c.lane.enqueue(c)
	case errors.Is(err, unix.EAGAIN):
		c.checkSilence()
	default:
		if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, unix.ECONNRESET) {
			c.Log().Warn("a connection failed", "peer", c.peer, "error", err)
		}
		c.state = ending
	}
	return buffer[:n]
}

// checkSilence acts on the timeouts of a connection that has nothing to read. Their timers only
// queue it to be read, so one that fires during a pause waits, like any data, for the pause to end.
func (c *Conn) checkSilence() {
	r := c.lane.run
	limit := r.settings.IdleTimeout
	if c.drain.started {
		limit = drainSilence
	}
	if limit == 0 && c.flushAfter == 0 {
		return
	}
	silence := r.clock.now() - c.heard
	if c.unsafe > 0 && !c.drain.started {
		silence = 0 // it is the sender who is kept waiting
	}
	if limit > 0 && silence >= limit {
		c.state = ending
		if c.drain.started {
			c.ending = Interrupted
		}
		return
	}
	if limit > 0 {
		c.idle.set(c, limit-silence)
	}
	c.flushing = c.flushAfter > 0 && silence >= c.flushAfter
	if c.flushAfter > silence {
		c.flush.set(c, c.flushAfter-silence)
	}
}

// work lets the session do whatever is due.
func (c *Conn) work(data []byte) (taken int, done bool) {
	switch {
	case c.state == ending:
		if !c.session.Finish(c.ending) {
			return 0, false
		}
		c.state = finished
		if c.unsafe == 0 {
			c.Close()
		}
	case c.state != open:
	case c.flushing:
		c.flushing = !c.session.Flush()
		return 0, !c.flushing
	case c.drain.started:
		return c.feedDraining(data)
	default:
		return c.session.Feed(data)
	}
	return len(data), true
}

// alarm is a timer that queues a connection. Once set it is left to run, however much is read
// meanwhile, so that a busy connection does not pay for moving it.
type alarm struct{ timer *time.Timer }

func (a *alarm) set(c *Conn, delay time.Duration) {
	if a.timer == nil {
		a.timer = c.After(delay, func() {
			a.timer = nil
			c.markReady()
		})
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
