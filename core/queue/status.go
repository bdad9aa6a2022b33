package queue

import (
	"cmp"
	"maps"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// LogStatus is a snapshot of a [Log].
type LogStatus struct {
	WALSize, WALReadBytes int64
	// DeadLetters counts the events rejected since the start. DeadLettersHeld and DeadLetterBytes
	// are what is on disk.
	DeadLetters, DeadLettersHeld, DeadLetterBytes int64
	// First is the earliest offset still held, and Next the one that the next event will get.
	First, Next uint64
	// Dropped counts lost events by reason.
	Dropped map[string]int64
	// Unfiltered counts the events saved at the last shutdown that are still to be read back.
	Unfiltered int64
	// Refusal is that of [Log.Refusal].
	Refusal *accounting.Refusal
}

// Status returns the log's position and counters.
func (l *Log) Status() LogStatus {
	s := LogStatus{Refusal: l.Refusal(), Unfiltered: l.saved.unread.Load()}
	s.DeadLetters, s.DeadLettersHeld, s.DeadLetterBytes = l.letters.status()
	l.mu.Lock()
	defer l.mu.Unlock()
	s.First, s.Next, s.Dropped = l.next, l.next, maps.Clone(l.dropped)
	corrupt := l.saved.corrupt.Load()
	if l.durable() {
		disk := l.wal.Status()
		s.First = min(s.First, disk.First.Offset)
		s.WALSize = disk.Size
		s.WALReadBytes = disk.ReadBytes
		corrupt += disk.Lost
	} else {
		for _, q := range l.queues {
			s.First = min(s.First, q.committed())
		}
	}
	if corrupt > 0 {
		if s.Dropped == nil {
			s.Dropped = map[string]int64{}
		}
		s.Dropped[droppedCorrupt] += corrupt
	}
	return s
}

// Status is a snapshot of a [Queue].
type Status struct {
	// Committed is the offset before which every event is settled, and Lag how many follow it.
	// In time order Lag counts the unsettled events, and Committed is that far from the end.
	Committed uint64
	Lag       int64
	// Oldest is when the oldest unsettled event was received, or zero.
	Oldest time.Time
	// Unacked counts the deliveries in flight.
	Unacked int

	// Accepted counts events, Redeliveries deliveries, and Late events delivered out of time order.
	Accepted, Redeliveries, Late int64
	// Rejections counts the offers that the queue refused.
	Rejections   map[accounting.Reason]int64
	LatestReason accounting.Reason
	LatestAt     time.Time

	// Full is set while this queue holds its pipeline back, and Stopped while it cannot go on.
	Full, Stopped *accounting.Refusal
	// LastFailure is the cause of the latest retry, until an acceptance.
	LastFailure string
	// BlockedOn is the writer that time order waits for, unless BlockedSince is zero.
	BlockedOn    string
	BlockedSince time.Time
}

// Status returns the queue's position and counters.
func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := Status{Committed: q.committed(), Unacked: len(q.records),
		Accepted: q.accepted, Redeliveries: q.redeliveries, Late: q.late,
		Rejections: maps.Clone(q.rejections), LatestReason: q.latestReason, LatestAt: q.latestAt,
		Stopped: q.stopped(), LastFailure: q.lastFailure}
	s.Lag = int64(q.log.next - s.Committed)
	if wait := q.blocker(); wait != nil {
		s.BlockedOn, s.BlockedSince = wait.Writer, wait.Since
	}
	switch {
	case len(q.records) > 0:
		s.Oldest = time.Unix(0, q.records[0].time)
	case len(q.pieces) > 0:
		s.Oldest = time.Unix(0, q.pieces[0].span.Time)
	case !s.BlockedSince.IsZero():
		s.Oldest = s.BlockedSince
	case s.Lag > 0 && q.nextTime != 0:
		s.Oldest = time.Unix(0, q.nextTime)
	}
	if q.holding {
		s.Full = q.refusal
	}
	if err := cmp.Or(q.readError, q.burialError); err != nil {
		s.LastFailure = err.Error()
	}
	return s
}

// Stopped returns the *[accounting.Refusal] for which the queue has stopped, or nil.
func (q *Queue) Stopped() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if refusal := q.stopped(); refusal != nil {
		return refusal
	}
	return nil
}

// stopped returns the refusal of an oversized event once everything before it has been delivered.
func (q *Queue) stopped() *accounting.Refusal {
	switch {
	case q.due > 0 && isOversized(q.stalled):
		return q.stalled
	case q.log.durable() && isOversized(q.refusal) && len(q.pieces) == 0 && q.due == 0:
		return q.refusal
	}
	return nil
}

// Frontier declares, if ok, that the output has accepted every event received up to its Time.
// A queue in time order declares none.
func (q *Queue) Frontier() (frontier event.Stamp, ok bool) {
	l := q.log
	through := l.localFrontier()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.seeking || q.config.ByTime || len(q.records) > 0 || q.committed() < l.next {
		return event.Stamp{}, false
	}
	if l.unsynced > 0 {
		through = min(through, l.syncedTime-1) // those on their way are no earlier than that
	}
	if through <= 0 {
		return event.Stamp{}, false
	}
	l.declared = max(l.declared, through)
	return event.Stamp{Epoch: q.epoch, Sequence: l.next, Time: through, Frontier: true}, true
}
