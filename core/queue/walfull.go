package queue

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/wal"
)

// This file decides whether the WAL is full, who may write to it all the same, and who loses events.

// minOverrun is the least by which the writer that a merge waits for may take the WAL past its size.
const minOverrun = 8 << 20

func isWALFull(refusal *accounting.Refusal) bool {
	return refusal != nil && refusal.Reason == accounting.WALFull
}

// Refusal says why the WAL takes no entries, or is nil.
func (l *Log) Refusal() *accounting.Refusal {
	if !l.durable() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusalLocked()
}

// refusalLocked is the one test of whether the WAL is full. The WAL's own refusal is not enough: that
// is lifted at each deletion, although overruns may have left it past its size.
func (l *Log) refusalLocked() *accounting.Refusal {
	if refusal := l.wal.Refusal(); refusal != nil {
		return refusal
	}
	disk := l.wal.Status()
	if l.maxSize == 0 || disk.Size <= l.maxSize || !l.neededLocked(disk.Written-min(disk.Written, wal.Position(l.maxSize))) {
		return nil
	}
	if l.overrun == nil || hasFired(l.overrun.Retry) {
		l.overrun = &accounting.Refusal{Reason: accounting.WALFull, Retry: after(diskRetry), Detail: fmt.Sprintf(
			"the WAL is past its max_size of %d bytes; input waits until the outputs catch up or max_size is raised", l.maxSize)}
	}
	return l.overrun
}

// neededLocked reports whether an output that may lose nothing needs entries before a position.
func (l *Log) neededLocked(before wal.Position) bool {
	return slices.ContainsFunc(l.queues, func(q *Queue) bool {
		return !q.closed && !q.config.DropWhenFull && q.cursorLocked().Position < before
	})
}

// mayOverrunLocked reports whether an entry goes into a WAL that is full. An upstream's does, since it
// was admitted already and the writer that a merge waits for may be next in line behind it. So does
// what is on its way to or from a file of saved events, since no input is read meanwhile.
func (l *Log) mayOverrunLocked(e *wal.Entry) bool {
	if l.spilling || l.importing || l.HasSaved() {
		return true
	}
	var overrun int64
	if l.maxSize > 0 {
		overrun = l.wal.Status().Size - l.maxSize
	}
	limit := max(l.maxSize/8, minOverrun)
	awaited := l.awaitsLocked(e.Stamp.Writer)
	if e.Stamp.Frontier {
		return awaited || overrun < limit/2
	}
	if overrun >= limit {
		l.passOverLocked(e.Stamp.Writer)
	}
	return awaited || e.Stamp.Writer != ""
}

// dropOldestIfFullLocked is for when a queue has moved on, and may have left only dropping outputs behind.
func (l *Log) dropOldestIfFullLocked() {
	drops := func(q *Queue) bool { return q.config.DropWhenFull }
	if slices.ContainsFunc(l.queues, drops) && isWALFull(l.refusalLocked()) {
		l.dropOldestLocked()
	}
}

// dropOldestLocked moves the outputs with when_full = "drop" past the oldest segment, if only they keep
// it. It reports whether any has moved.
func (l *Log) dropOldestLocked() (moved bool) {
	to := l.wal.Status().Reclaim
	if l.neededLocked(to.Position) {
		return false
	}
	if to.Position > l.offered.Position {
		return false // its last entries are yet to be offered
	}
	for _, q := range l.queues {
		if !q.closed && q.config.DropWhenFull && q.cursorLocked().Position < to.Position {
			q.dropBeforeLocked(to)
			moved = true
		}
	}
	if moved {
		l.notifyLocked()
	}
	return moved
}

// dropBeforeLocked gives up the deliveries and the entries that start before a mark.
func (q *Queue) dropBeforeLocked(to wal.Mark) {
	var lost int64
	for !q.inFlight.empty() && q.inFlight.oldest().cursor.Position < to.Position {
		lost += q.inFlight.oldest().events()
		q.inFlight.remove(q.inFlight.oldest())
	}
	if at := q.order.checkpointLocked(); at.Position < to.Position {
		lost += at.skipTo(to)
		q.moveToLocked(at)
	}
	q.memory.updateCharge()
	q.wake.fire()
	q.commitLocked()
	q.countDroppedFromWALLocked(lost)
}

func (q *Queue) countDroppedFromWALLocked(events int64) {
	if events > 0 {
		q.countDroppedLocked(string(accounting.WALFull), events)
		q.log.logger.Warn(`dropping events, because the WAL is full and the output has when_full = "drop"`,
			"output", q.name, "reason", string(accounting.WALFull), "events", events)
	}
}
