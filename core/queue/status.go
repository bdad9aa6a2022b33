package queue

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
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
	s.DeadLetters, s.DeadLettersHeld, s.DeadLetterBytes = l.deadLetters.status()
	l.mu.Lock()
	defer l.mu.Unlock()
	s.First = l.next
	s.Next = l.next
	s.Dropped = maps.Clone(l.dropped)
	corrupt := l.saved.corrupt.Load()
	if l.durable() {
		disk := l.wal.Status()
		s.First = min(s.First, disk.First.Offset)
		s.WALSize = disk.Size
		s.WALReadBytes = disk.ReadBytes
		corrupt += disk.Lost
	} else {
		for _, q := range l.queues {
			s.First = min(s.First, q.committedLocked())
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

// droppedCorrupt is the reason for which events that fail their checksum are counted as dropped.
const droppedCorrupt = "CORRUPT"

func (l *Log) countDroppedLocked(reason string, events int64) {
	if l.dropped == nil {
		l.dropped = map[string]int64{}
	}
	l.dropped[reason] += events
}

// counters are a queue's statistics.
type counters struct {
	accepted, late int64 // events
	redeliveries   int64
	refusedOffers  map[accounting.Reason]int64
	latestReason   accounting.Reason // of the latest refused offer
	latestAt       time.Time
	acceptedAt     time.Time

	dropped   int64 // events, by DropWhenFull
	droppedAt time.Time

	deadLetters      int64
	deadLetterReason string // of the latest
	deadLetterAt     time.Time
}

func (c *counters) accept(events int) {
	if events > 0 {
		c.accepted += int64(events)
		c.acceptedAt = time.Now()
	}
}

func (c *counters) addDeadLetters(events int64, reason string) {
	c.deadLetters += events
	c.deadLetterReason = reason
	c.deadLetterAt = time.Now()
}

// countDroppedLocked counts events that the queue has lost because of DropWhenFull.
func (q *Queue) countDroppedLocked(reason string, events int64) {
	q.log.countDroppedLocked(reason, events)
	if events > 0 {
		q.counters.dropped += events
		q.counters.droppedAt = time.Now()
	}
}

func (c *counters) refuseOffer(reason accounting.Reason) {
	if c.refusedOffers == nil {
		c.refusedOffers = map[accounting.Reason]int64{}
	}
	c.refusedOffers[reason]++
	c.latestReason = reason
	c.latestAt = time.Now()
}

func (c *counters) status() Status {
	return Status{Accepted: c.accepted, Redeliveries: c.redeliveries, Late: c.late,
		Rejections: maps.Clone(c.refusedOffers), LatestReason: c.latestReason, LatestAt: c.latestAt,
		AcceptedAt: c.acceptedAt, Dropped: c.dropped, DroppedAt: c.droppedAt,
		DeadLetters: c.deadLetters, DeadLetterReason: c.deadLetterReason, DeadLetterAt: c.deadLetterAt}
}

// Status is a snapshot of a [Queue].
type Status struct {
	// Committed is the offset before which every event is settled, and Lag how many follow it.
	// In time order Lag counts the unsettled events, and Committed is that far from the end.
	Committed uint64
	Lag       int64
	// Waiting counts the events that are still to be settled. Unlike Lag, it leaves out those that were
	// dropped or skipped after the committed position. InFlight is how many of them the output has been given.
	Waiting, InFlight int64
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
	// AcceptedAt is when the output last accepted an event, or zero.
	AcceptedAt time.Time

	// Dropped counts the events lost to DropWhenFull.
	Dropped int64
	// DroppedAt is when the latest of them was lost, or zero.
	DroppedAt time.Time
	// DeadLetters counts the output's dead letters since the start, and DeadLettersHeld those on disk.
	DeadLetters, DeadLettersHeld int64
	// DeadLetterReason is why the latest dead letter since the start was rejected, or empty.
	DeadLetterReason string
	// DeadLetterAt is when that happened, or zero.
	DeadLetterAt time.Time

	// Full is set while this queue holds its pipeline back, and Stopped while it cannot go on.
	Full, Stopped *accounting.Refusal
	// Starved is set while the queue has nothing to deliver, because other queues hold the memory that
	// its next event or redelivery needs.
	Starved *accounting.Refusal
	// LastFailure is the cause of the latest retry, until an acceptance. While StorageError is set, it
	// is that.
	LastFailure string
	// StorageError says why the queue cannot read its backlog or write dead letters. The destination
	// is not at fault then.
	StorageError error
	// RetryAt is the time before which the destination has asked not to be sent anything: see [Queue.RetryAt].
	RetryAt time.Time
	// BlockedOn is the writer that time order waits for, unless BlockedSince is zero.
	BlockedOn    string
	BlockedSince time.Time
}

// Status returns the queue's position and counters.
func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.counters.status()
	s.Committed = q.committedLocked()
	s.Lag = int64(q.log.next - s.Committed)
	s.InFlight = q.inFlight.events()
	s.Waiting = s.Lag
	if !q.config.ByTime {
		unfed := q.log.next - min(q.feeder.next, q.log.next)
		s.Waiting = min(s.Lag, s.InFlight+int64(q.waiting.events)+int64(unfed))
	}
	s.DeadLettersHeld = q.log.deadLetters.heldFor(q.name)
	s.Unacked = q.inFlight.len()
	s.Stopped = q.stoppedLocked()
	s.Starved = q.starvedLocked()
	s.LastFailure = q.retries.lastCause
	s.RetryAt = q.retries.notBefore
	if wait := blockedLocked(q.order); wait != nil {
		s.BlockedOn = wait.Writer
		s.BlockedSince = wait.Since
	}
	switch {
	case !q.inFlight.empty():
		s.Oldest = time.Unix(0, q.inFlight.oldest().time)
	case !q.waiting.empty():
		s.Oldest = time.Unix(0, q.waiting.oldest().span.Time)
	case !s.BlockedSince.IsZero():
		s.Oldest = s.BlockedSince
	case s.Lag > 0 && q.feeder.nextTime != 0:
		s.Oldest = time.Unix(0, q.feeder.nextTime)
	}
	if q.feeder.blocksAppend {
		s.Full = q.feeder.refusal
	}
	s.StorageError = cmp.Or(q.feeder.readError, q.deadLetters.err)
	if s.StorageError != nil {
		s.LastFailure = s.StorageError.Error()
	}
	return s
}

// Stopped returns the *[accounting.Refusal] for which the queue has stopped, or nil.
func (q *Queue) Stopped() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if refusal := q.stoppedLocked(); refusal != nil {
		return refusal
	}
	return nil
}

// stoppedLocked returns the refusal of an oversized event once everything before it has been delivered.
func (q *Queue) stoppedLocked() *accounting.Refusal {
	switch due := q.inFlight.due > 0; {
	case due && isOversized(q.rebuilder.refusal):
		return q.rebuilder.refusal
	case !due && isOversized(q.feeder.refusal) && q.waiting.empty():
		return q.feeder.refusal
	}
	return nil
}

// starvedLocked returns a refusal that only the draining of other queues can lift, or nil.
func (q *Queue) starvedLocked() *accounting.Refusal {
	refusal := q.feeder.refusal
	if q.inFlight.due > 0 {
		refusal = q.rebuilder.refusal
	} else if !q.emptyLocked() {
		return nil
	}
	if refusal == nil || refusal.Reason != accounting.BudgetExhausted || len(q.inFlight.leases) > 0 {
		return nil
	}
	starved := *refusal
	starved.Detail = fmt.Sprintf("output %q needs %d bytes to continue, and other queues have borrowed all but %d; "+
		"fix the outputs of those queues, or raise memory.queues or memory.limit", q.name, refusal.Requested, refusal.Allowed)
	return &starved
}
