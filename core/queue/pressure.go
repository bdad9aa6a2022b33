package queue

import "github.com/pipeline/pipeline/core/wal"

// NeedsAnswers reports whether the deliveries in flight hold the pipeline back, or soon will. It is for an
// output that defers its answers for minutes, such as one that gathers events into large files: when this
// is true, it should finish early and answer. For most limits it turns true halfway, so that events go on
// arriving meanwhile.
func (q *Queue) NeedsAnswers() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed, q.inFlight.empty():
		return false
	case !q.maySendLocked():
		return true
	case q.log.durable():
		return q.holdsWALLocked()
	}
	usage := q.config.Account.Usage()
	halfFull := usage.Used >= usage.Room/2 || q.memory.events > q.eventsFreeLocked()
	return halfFull || q.feeder.refusal != nil || len(q.log.acks.senders) >= maxPendingAcks/2
}

// holdsWALLocked reports whether the deliveries in flight span half of the WAL, or keep a full one from
// taking the queue's next events.
func (q *Queue) holdsWALLocked() bool {
	oldest := q.inFlight.oldest().cursor.Position
	newest := q.inFlight.deliveries[q.inFlight.len()-1].cursor.Position
	if q.log.maxSize > 0 && newest >= oldest+wal.Position(q.log.maxSize/2) {
		return true
	}
	idle := q.waiting.empty() && len(q.inFlight.leases) == 0
	return idle && q.log.refusalLocked() != nil
}
