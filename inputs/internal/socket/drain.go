package socket

import "time"

// At shutdown, a connection is read until it ends or falls silent. One that does neither is read
// through what the kernel held when the drain began, and for a grace period besides, since its
// sender may have finished writing with more still on the way. It is then cut between two frames.
const (
	drainSilence = 100 * time.Millisecond
	drainGrace   = time.Second
	// maxExtraReads is how many further reads may go to finding the end of a frame.
	maxExtraReads = 16
)

type drainState struct {
	started bool
	// target is the count of bytes received at which all that the kernel held has been read.
	target     int64
	extraReads int // since both the target and the grace period were passed
}

func (c *Conn) startDraining() {
	if c.drain.started || c.state == closed {
		return
	}
	c.idleTimer.stop()
	if c.state == handshaking {
		c.idleTimer.timer = c.After(drainGrace, func() {
			if c.state == handshaking {
				c.Close()
			}
		})
		return
	}
	c.drain = drainState{started: true, target: c.raw.received + int64(c.raw.unread())}
	c.markReady()
}

// feedDraining feeds the session, and ends the connection if its time is up.
func (c *Conn) feedDraining(data []byte) (taken int, done bool) {
	eventsBefore := c.shard.events()
	taken, done = c.session.Feed(data)
	overdue := c.raw.received >= c.drain.target && time.Since(c.shard.server.drainStart) >= drainGrace
	if !done || len(data) == 0 || !overdue {
		return taken, done
	}
	c.drain.extraReads++
	// The read that reaches the target may end within a frame that must still be delivered. An event
	// from a later read shows that it has been, so whatever is unfinished now came after the drain began.
	switch {
	case c.drain.extraReads > 1 && c.shard.events() != eventsBefore:
		c.ending = Cut
	case c.drain.extraReads > maxExtraReads:
		c.ending = Interrupted
	default:
		return taken, done
	}
	c.Logger().Warn("closed a connection whose sender was still sending at shutdown", "peer", c.peer)
	c.End()
	return taken, done
}
