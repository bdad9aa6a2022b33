package socket

// connQueue is a first-in, first-out list that allocates nothing, and that a connection can leave from
// anywhere.
type connQueue struct{ first, last *Conn }

// queueLinks is a connection's place in its shard's queue.
type queueLinks struct {
	queued         bool
	previous, next *Conn
}

// push adds a connection at the end, unless it is in the queue already.
func (q *connQueue) push(c *Conn) {
	if c.links.queued {
		return
	}
	c.links = queueLinks{queued: true, previous: q.last}
	if q.last == nil {
		q.first = c
	} else {
		q.last.links.next = c
	}
	q.last = c
}

func (q *connQueue) remove(c *Conn) {
	links := c.links
	if !links.queued {
		return
	}
	if links.previous == nil {
		q.first = links.next
	} else {
		links.previous.links.next = links.next
	}
	if links.next == nil {
		q.last = links.previous
	} else {
		links.next.links.previous = links.previous
	}
	c.links = queueLinks{}
}
