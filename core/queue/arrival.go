package queue

import (
	"errors"
	"io"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/wal"
)

// order is the backlog of a WAL-backed queue. A seek or a rewind replaces it.
type order interface {
	backlog
	// offerLocked tells of an entry that has just been synced. It returns why the queue has not taken
	// it from memory, or "". It may drop the mutex.
	offerLocked(o *offer, writer string) accounting.Reason
	// behindLocked reports whether loadLocked has something to look at.
	behindLocked() bool
	// checkpointLocked returns where the events start that are not yet in flight.
	checkpointLocked() checkpoint
	// cachesEntriesLocked reports whether closeLocked would free any events.
	cachesEntriesLocked() bool
	// closeLocked gives back the memory that it holds.
	closeLocked()
}

// arrivalOrder feeds a queue in the order of the log.
type arrivalOrder struct {
	queue    *Queue
	position wal.Position // of the entry that holds the feeder's next offset
}

func newArrivalOrderLocked(q *Queue, from checkpoint) *arrivalOrder {
	q.feeder.next = from.Offset
	if from.byTime {
		// Entries past the position that time order has delivered come again.
		q.feeder.next = q.log.wal.Status().First.Offset
		if end := q.log.offered; from.Position == end.Position {
			q.feeder.next = end.Offset
		}
	}
	return &arrivalOrder{queue: q, position: from.Position}
}

func (a *arrivalOrder) behindLocked() bool { return a.position < a.queue.log.offered.Position }

func (a *arrivalOrder) checkpointLocked() checkpoint {
	q := a.queue
	at := wal.Mark{Position: a.position, Offset: q.feeder.next}
	if !q.waiting.empty() {
		oldest := q.waiting.oldest()
		at = wal.Mark{Position: wal.Position(oldest.entry.first), Offset: oldest.span.First}
	}
	return checkpoint{Mark: at, epoch: q.epoch}
}

func (*arrivalOrder) cachesEntriesLocked() bool { return false }

func (*arrivalOrder) closeLocked() {}

func (a *arrivalOrder) offerLocked(o *offer, _ string) accounting.Reason {
	q := a.queue
	f := &q.feeder
	switch {
	case uint64(a.position) > o.entry.first:
		return ""
	case q.stoppedLocked() != nil:
		return accounting.OversizedEntry
	case uint64(a.position) < o.entry.first:
		return accounting.WriterBacklog
	}
	generation := q.generation
	f.next = max(f.next, o.span.First)
	f.nextTime = o.span.Time
	if o.span.Count > 0 {
		refusal := f.feedLocked(o)
		if q.generation != generation {
			return ""
		}
		f.setRefusalLocked(refusal)
		if refusal != nil {
			return refusal.Reason
		}
	}
	a.position = wal.Position(o.entry.end)
	q.advanceIfEmptyLocked()
	return ""
}

func (a *arrivalOrder) loadLocked() pause {
	q := a.queue
	f := &q.feeder
	switch {
	case !a.behindLocked():
		return pause{}
	case !f.readyLocked():
		return pause{on: f.refusal.Retry}
	}
	generation := q.generation
	at := a.position
	q.mu.Unlock()
	e, err := q.log.wal.Read(at)
	q.mu.Lock()
	switch end := q.log.offered; {
	case q.generation != generation:
		return pause{none: true}
	case err != nil && !errors.Is(err, io.EOF):
		return f.readFailedLocked(err)
	case e.Position >= end.Position: // all that was left to read is corrupt
		a.position = end.Position
		f.next = end.Offset
		f.readError = nil
	default:
		a.position = e.Position
		f.next = max(f.next, e.Offset)
		fed, err := f.feedFromWALLocked(&e)
		if err != nil {
			return f.readFailedLocked(err)
		}
		if fed {
			a.position = e.Next
		}
	}
	q.advanceIfEmptyLocked()
	return pause{none: true}
}
