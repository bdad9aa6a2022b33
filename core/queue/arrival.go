package queue

import (
	"errors"
	"io"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// order is the backlog of a WAL-backed queue. A seek or a rewind replaces it.
type order interface {
	backlog
	// offer tells of an entry that has just been synced. It returns why the queue has not taken it
	// from memory, or "". It may drop the mutex.
	offer(o *offer, writer string) accounting.Reason
	// behind reports whether load has something to look at.
	behind() bool
	// passed returns the Offset of place.
	passed() uint64
	// place returns where the events start that are in no record yet.
	place() place
}

// arrivalOrder feeds a queue in the order of the log.
type arrivalOrder struct {
	queue    *Queue
	position wal.Position // of the entry that holds the queue's next offset
}

func newArrivalOrder(q *Queue, from place) *arrivalOrder {
	q.next = from.Offset
	if from.byTime {
		// Entries past the position that time order has delivered come again.
		q.next = q.log.wal.Status().First.Offset
		if from.Position == q.log.end.Position {
			q.next = q.log.end.Offset
		}
	}
	return &arrivalOrder{queue: q, position: from.Position}
}

func (a *arrivalOrder) behind() bool { return a.position < a.queue.log.end.Position }

func (a *arrivalOrder) passed() uint64 { return a.place().Offset }

func (a *arrivalOrder) place() place {
	q := a.queue
	at := wal.Mark{Position: a.position, Offset: q.next}
	if len(q.pieces) > 0 {
		at = wal.Mark{Position: wal.Position(q.pieces[0].entry.first), Offset: q.pieces[0].span.First}
	}
	return place{Mark: at, epoch: q.epoch}
}

func (*arrivalOrder) close() {}

func (a *arrivalOrder) offer(o *offer, _ string) accounting.Reason {
	q := a.queue
	switch {
	case uint64(a.position) > o.entry.first:
		return ""
	case q.stopped() != nil:
		return accounting.OversizedEntry
	case uint64(a.position) < o.entry.first:
		return accounting.WriterBacklog
	}
	turn := q.turn
	q.next, q.nextTime = max(q.next, o.span.First), o.span.Time
	if o.span.Count > 0 {
		refusal := q.feed(o)
		if q.turn != turn {
			return ""
		}
		q.noteFeed(refusal)
		if refusal != nil {
			return refusal.Reason
		}
	}
	a.position = wal.Position(o.entry.end)
	q.advanceIfEmpty()
	return ""
}

func (a *arrivalOrder) load() pause {
	q := a.queue
	switch {
	case !a.behind():
		return pause{}
	case !q.mayFeed():
		return pause{on: q.refusal.Retry}
	}
	turn, at := q.turn, a.position
	q.mu.Unlock()
	e, err := q.log.wal.Read(at)
	q.mu.Lock()
	switch {
	case q.turn != turn:
		return pause{none: true}
	case err != nil && !errors.Is(err, io.EOF):
		return q.unreadable(err)
	case e.Position >= q.log.end.Position: // the rest is corrupt
		a.position, q.next, q.readError = q.log.end.Position, q.log.end.Offset, nil
	default:
		a.position, q.next = e.Position, max(q.next, e.Offset)
		fed, err := q.feedFromLog(&e)
		if err != nil {
			return q.unreadable(err)
		}
		if fed {
			a.position = e.Next
		}
	}
	q.advanceIfEmpty()
	return pause{none: true}
}

// feedFromLog takes in what fits of an entry, from the queue's next offset on, and reports whether
// that was all. It drops the mutex.
func (q *Queue) feedFromLog(e *wal.Entry) (fed bool, err error) {
	turn, wasStopped := q.turn, q.stopped() != nil
	var refusal *accounting.Refusal
	q.nextTime = e.Stamp.Time
	if q.next < endOf(e) && (e.Output == "" || e.Output == q.name) {
		q.mu.Unlock()
		err = q.log.readEntry(e, func(span event.Span) error {
			o := offer{span: span, end: span.First + uint64(span.Count), output: e.Output, entry: extentOf(e)}
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.turn == turn && q.next < o.end {
				refusal = q.feed(&o)
			}
			if q.turn != turn || refusal != nil {
				return errEnough
			}
			return nil
		})
		q.mu.Lock()
	}
	switch {
	case q.turn != turn:
		return false, nil
	case err != nil && refusal == nil:
		return false, err
	}
	q.readError = nil
	q.noteFeed(refusal)
	if refusal == nil {
		q.next = max(q.next, endOf(e)) // a commit may lie past the first entry of its delivery
	} else if refusal.Reason == accounting.OversizedEntry && !wasStopped {
		q.reject(refusal.Reason)
	}
	return refusal == nil, nil
}

// unreadable notes a fault that may pass, and returns when to try again.
func (q *Queue) unreadable(err error) pause {
	q.readError = err
	if !q.closed {
		q.log.logger.Warn("the output waits, because the WAL cannot be read", "output", q.name, "error", err)
	}
	return pause{until: time.Now().Add(diskRetry)}
}

// advanceIfEmpty commits events that the output has skipped, unless others come before them.
func (q *Queue) advanceIfEmpty() {
	if len(q.records) == 0 && len(q.pieces) == 0 {
		q.advance()
	}
}
