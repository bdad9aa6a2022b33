package socket

import "time"

// At shutdown, a connection is read until it ends or falls silent. One that does neither is owed
// what the kernel held when the drain began, and is read for a grace period besides, since its
// sender may have finished writing with more still on the way. It is then cut between two frames.
const (
	drainSilence = 100 * time.Millisecond
	drainGrace   = time.Second
	// drainOvertime is how many further reads may go to finding the end of a frame.
	drainOvertime = 16
)

type drainState struct {
	started  bool
	owed     int64 // the count of bytes read at which all that the kernel held has been
	overtime int
}

func (c *Conn) startDraining() {
	if c.drain.started || c.state == closed {
		return
	}
	if c.state == greeting {
		c.After(drainGrace, func() {
			if c.state == greeting {
				c.Close()
			}
		})
		return
	}
	c.drain = drainState{started: true, owed: c.wire.received + int64(c.wire.unread())}
	c.idle.stop()
	c.markReady()
}

// feedDraining feeds the session, and ends the connection if its time is up.
func (c *Conn) feedDraining(data []byte) (taken int, done bool) {
	l, d := c.lane, &c.drain
	before := l.events()
	taken, done = c.session.Feed(data)
	if !done || len(data) == 0 || c.wire.consumed < d.owed || time.Since(l.run.drainStart) < drainGrace {
		return taken, done
	}
	d.overtime++
	// The read that settles the debt may end within a frame that is owed. An event from a later one
	// shows that frame to be delivered, and so whatever is unfinished now to be new.
	switch {
	case d.overtime > 1 && l.events() != before:
		c.ending = Cut
	case d.overtime > drainOvertime:
		c.ending = Interrupted
	default:
		return taken, done
	}
	c.Log().Warn("closed a connection whose sender was still sending at shutdown", "peer", c.peer)
	c.End()
	return taken, done
}
