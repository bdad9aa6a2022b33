package socket

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/inputs/internal/spool"
)

// reserveTimeout is how long a sender may be silent in mid-frame while others wait for the spool's
// reserve. With memory and disk both full, ending its frame is the only way to let them go on.
const reserveTimeout = 30 * time.Second

// allowedRead returns how many of so many bytes may be read now. If that is none, the connection will
// be marked ready again, or has been closed.
func (c *Conn) allowedRead(size int) int {
	if c.needsProbe() {
		c.startProbe()
		return 0
	}
	if !c.sender.Rationed() {
		return size
	}
	// A read that can only find silence or the end needs no permission.
	if c.raw.unread() > 0 {
		if refusal := c.sender.Admit(); refusal != nil {
			c.shard.server.scratchWaits.report(c.Sink(), refusal)
			c.retryTimer.set(c, reportInterval)
			return 0
		}
	}
	return min(size, spool.RationedRead)
}

// read returns about size bytes at most, in the loop's buffer. The poller says nothing more of a
// connection until a read has found it empty, so until then it goes back in the queue.
func (c *Conn) read(size int) (data []byte) {
	loop := c.shard.loop
	var err error
	if c.tls != nil {
		data, err = c.tls.read(loop, size)
	} else {
		var n int
		n, err = c.raw.Read(loop.buffer[:size])
		data = loop.buffer[:n]
	}
	switch {
	case err == nil:
		c.probe.done = true
		c.noteActivity()
		loop.coalescer.noteRead(&c.sent, len(data), c.shard.server.fastBytes())
		c.shard.enqueue(c)
	case errors.Is(err, unix.EAGAIN):
		c.probe.reset()
		c.checkSilence()
	default:
		if !isHangUp(err) {
			c.Logger().Warn("a connection failed", "peer", c.peer, "error", err)
		}
		c.state = ending
	}
	return data
}

// isHangUp reports whether an error says only that the peer has gone.
func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET)
}

// checkSilence acts on the timeouts of a connection that has nothing to read. Their timers only
// queue it to be read, so one that fires during a pause waits, like any data, for the pause to end.
func (c *Conn) checkSilence() {
	server := c.shard.server
	limit := server.settings.IdleTimeout
	if c.drain.started {
		limit = drainSilence
	}
	usesReserve, reserveAwaited := c.sender.Reserve()
	if limit == 0 && c.flushAfter == 0 && !usesReserve {
		return
	}
	silence := server.clock.now() - c.lastActive
	if c.unconfirmed > 0 && !c.drain.started {
		silence = 0 // it is the sender who is kept waiting
	}
	switch {
	case limit > 0 && silence >= limit:
		c.state = ending
		if c.drain.started {
			c.ending = Interrupted
		}
		return
	case reserveAwaited && silence >= server.reserveTimeout:
		c.Logger().Warn("closed a connection that fell silent in the middle of an event while memory and scratch disk were full; "+
			"free space on the disk under data_dir, or raise memory.limit", "peer", c.peer)
		c.state = ending
		c.ending = Interrupted
		return
	}
	if limit > 0 {
		c.idleTimer.set(c, limit-silence)
	}
	if usesReserve {
		c.retryTimer.set(c, retryInterval)
	}
	c.flushDue = c.flushAfter > 0 && silence >= c.flushAfter
	if c.flushAfter > silence {
		c.flushTimer.set(c, c.flushAfter-silence)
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
		if c.unconfirmed == 0 {
			c.Close()
		}
	case c.state != open:
	case c.flushDue:
		flushed := c.session.Flush()
		c.flushDue = !flushed
		return 0, flushed
	case c.drain.started:
		return c.feedDraining(data)
	default:
		return c.session.Feed(data)
	}
	return len(data), true
}
