package engine

import (
	"cmp"
	"context"

	"github.com/pipeline/pipeline/core/queue"
)

func (l *lane) publishableLocked() bool {
	return len(l.jobs) > 0 && (l.jobs[0].done || len(l.jobs[0].results) > 0 || l.scheduler.saving)
}

// publish appends the head's results to the log for as long as there are any.
func (l *lane) publish() {
	s := l.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	for l.publishableLocked() {
		j := l.jobs[0]
		if !j.done && len(j.results) == 0 {
			s.mu.Unlock()
			l.save(j)
			s.mu.Lock()
			continue
		}
		var entry queue.Entry
		if len(j.results) > 0 {
			entry.Batch = j.results[0]
			j.results = j.results[1:]
		}
		last := j.done && len(j.results) == 0
		l.appendLocked(j, entry, last)
		if last {
			l.jobs[0] = nil
			l.jobs = l.jobs[1:]
			if j.eventless {
				l.eventless--
			}
		}
		s.advanceLocked()
	}
	l.publishing = false
}

// appendLocked gives the log a piece of the head. With the last one goes the sender's acknowledgement.
// It drops the mutex.
func (l *lane) appendLocked(j *job, entry queue.Entry, last bool) {
	s, failure := l.scheduler, l.failure
	entry.Stamp = j.stamp
	entry.Partial = j.fromWriter() && (j.partial || !last)
	if last && failure == nil {
		entry.Safe = j.safe
		entry.AwaitDelivery = j.awaitDelivery
	}
	events := 0
	if entry.Batch != nil {
		events = entry.Batch.Len()
	}
	if entry.Unfiltered != nil {
		events = max(events-entry.Unfiltered.Skip, 1) // JSON text counts as one, however many it holds
	}
	l.appending = true
	s.mu.Unlock()

	err := failure
	if failure != nil && (events == 0 || j.fromWriter()) {
		// A writer must be able to send again what was lost, and a later sequence in the log would
		// make that a repeat.
		entry.Batch.Free()
	} else {
		// The log itself ends the wait at a stop, by spilling.
		err = s.pipeline.queues.Append(context.Background(), entry)
	}
	if cause := cmp.Or(err, failure); cause != nil && last && j.safe != nil {
		j.safe(cause)
	}

	s.mu.Lock()
	l.appending = false
	l.starved = false
	s.noRoomAhead = false
	if err != nil && events > 0 {
		l.failure = err
		l.lost += int64(events)
	}
}
