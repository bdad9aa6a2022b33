package queue

import "github.com/pipeline/pipeline/core/event"

// localClock gives the entries of the pipeline's own inputs their times.
type localClock struct {
	latest   int64 // of the latest entry
	synced   int64 // of the latest entry that the WAL has synced
	declared int64 // the latest frontier given out
}

// stamp returns the time of an entry that was received at the given one. It never falls, and is after
// every frontier, even if the system's clock steps back.
func (c *localClock) stamp(received int64) int64 {
	c.latest = max(c.latest, received, c.declared+1)
	return c.latest
}

func (c *localClock) declare(frontier int64) { c.declared = max(c.declared, frontier) }

// Frontier declares, if ok, that the output has accepted every event received up to its Time.
// A queue in time order declares none.
func (q *Queue) Frontier() (frontier event.Stamp, ok bool) {
	l := q.log
	through := l.localFrontier()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.seeking || q.config.ByTime || !q.inFlight.empty() || q.committedLocked() < l.next {
		return event.Stamp{}, false
	}
	if l.unsynced > 0 {
		through = min(through, l.clock.synced-1) // those on their way are no earlier than that
	}
	if through <= 0 {
		return event.Stamp{}, false
	}
	l.clock.declare(through)
	return event.Stamp{Epoch: q.epoch, Sequence: l.next, Time: through, Frontier: true}, true
}
