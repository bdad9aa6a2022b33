package queue

import "github.com/pipeline/pipeline/core/wal"

// committedLocked returns the offset before which the output needs nothing. In time order, where no
// one offset says that, it is as far from the log's end as there are events still to settle.
func (q *Queue) committedLocked() uint64 {
	switch {
	case !q.inFlight.empty():
		return min(q.inFlight.oldest().first, q.log.next)
	case q.order != nil:
		return min(q.order.checkpointLocked().Offset, q.log.next)
	case !q.waiting.empty():
		return q.waiting.oldest().span.First
	}
	return q.feeder.next
}

// cursorLocked returns the committed position in the WAL.
func (q *Queue) cursorLocked() wal.Cursor {
	if q.inFlight.empty() {
		at := q.order.checkpointLocked()
		return at.cursor()
	}
	oldest := q.inFlight.oldest()
	cursor := oldest.cursor
	cursor.Offset = oldest.first
	return cursor
}

func (q *Queue) commitLocked() {
	if q.order != nil && !q.closed {
		q.log.wal.Commit(q.name, q.cursorLocked())
	}
}

// advanceLocked commits, and tells whoever waits for that.
func (q *Queue) advanceLocked() {
	if old := q.restored; old != nil && !old.hasMore() && q.committedLocked() >= old.found.end {
		old.remove()
		q.restored = nil
	}
	if q.order != nil {
		q.commitLocked()
		q.memory.updateCharge()
		q.log.dropOldestIfFullLocked()
	}
	q.log.notifyLocked()
}

// advanceIfEmptyLocked commits events that the output has skipped, unless others come before them.
func (q *Queue) advanceIfEmptyLocked() {
	if q.emptyLocked() {
		q.advanceLocked()
	}
}

// moveToLocked drops the waiting chunks, and goes on from a checkpoint in the order of the config.
func (q *Queue) moveToLocked(from checkpoint) {
	q.generation++
	q.waiting.clear()
	if q.order != nil {
		q.order.closeLocked()
	}
	if q.config.ByTime {
		q.order = newTimeOrderLocked(q, from)
	} else {
		q.order = newArrivalOrderLocked(q, from)
	}
	q.epoch = from.epoch
	q.feeder.refusal = nil
	q.feeder.readError = nil
	q.memory.updateCharge()
	q.wake.fire()
}

// rewindLocked gives back the memory of all that is not in flight, to be read again later.
func (q *Queue) rewindLocked() { q.moveToLocked(q.order.checkpointLocked()) }
