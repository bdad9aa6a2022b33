package socket

import (
	"time"

	"golang.org/x/sys/unix"
)

// A client that waits too long for an acknowledgement closes its connection, opens another and sends
// the same events again. The kernel keeps what came on each of those connections, in the backlog or
// during a pause, so reading them all would deliver the events once for each attempt.
//
// A connection whose first bytes have waited is therefore sent [Server.Probe] before it is read. The
// kernel of a client that has gone answers with a reset, and that of any other acknowledges. Looking
// for the end of the stream would not do: it can be stuck behind unsent data, and a client may close
// its own half and still wait for answers.
const (
	probeAfter    = 100 * time.Millisecond
	probeInterval = 10 * time.Millisecond
	// probeTimeout gives up on an answer, and the connection is read after all.
	probeTimeout = time.Second
)

type probeState struct {
	done    bool      // the connection has been probed or read
	overdue bool      // it may have waited in the backlog for longer than probeAfter
	since   time.Time // when it became ready, and later when the probe was sent
}

func (p *probeState) noteReady() {
	if !p.done && p.since.IsZero() {
		p.since = time.Now()
	}
}

// reset forgets the wait so far, because no bytes were waiting.
func (p *probeState) reset() { *p = probeState{done: p.done} }

func (c *Conn) needsProbe() bool {
	if c.probe.done || c.shard.server.Probe == nil {
		return false
	}
	waited := c.probe.overdue || time.Since(c.probe.since) > probeAfter
	return waited && c.raw.unread() > 0
}

func (c *Conn) startProbe() {
	if err := c.Write(c.shard.server.Probe); err != nil {
		c.closeUnread()
		return
	}
	c.state = probing
	c.probe = probeState{done: true, since: time.Now()}
	c.checkProbe()
}

func (c *Conn) checkProbe() {
	inFlight, _ := unacknowledged(c.raw.fd) // if the kernel will not say, the connection is read
	failure, _ := unix.GetsockoptInt(c.raw.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	switch {
	case failure != 0:
		c.closeUnread()
	case inFlight > 0 && time.Since(c.probe.since) < probeTimeout:
		c.retryTimer.set(c, probeInterval)
	default:
		c.state = open
		c.shard.enqueue(c)
	}
}

func (c *Conn) closeUnread() {
	c.Logger().Warn("a client gave up before it was read; nothing that it sent was acknowledged, so it is left to send that again", "peer", c.peer)
	c.Close()
}
