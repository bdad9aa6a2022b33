package engine

import (
	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// job is an emitted batch on its way to the log.
type job struct {
	source        *input
	stamp         event.Stamp
	below         uint64 // events with a lower offset are repeats
	safe          func(error)
	awaitDelivery bool
	serial        uint64
	received      int64
	eventless     bool

	// Guarded by the lane's mutex.
	results   []*event.Batch // ready for the log
	first     [1]*event.Batch
	done      bool // no more results will come
	appending bool
	failure   error

	// Owned by the worker that runs the job.
	input    *event.Batch
	reader   event.Reader
	unread   int // about how many bytes of the input
	read     int // events
	filling  *event.Batch
	largest  int      // the largest event packed so far
	held     *scratch // filtered events that there was no memory to pack
	heldCost int
}

// whole reports whether the job must be logged as one entry, as an upstream writer's is.
func (j *job) whole() bool { return j.stamp.Writer != "" }

// finish ends a job whose every event is packed. It is called with the lane's mutex.
func (j *job) finish() {
	// An array of JSON objects was counted as one event.
	j.source.counts.events.Add(int64(max(j.read-j.input.Len(), 0)))
	j.input.Free()
	if j.filling != nil {
		j.results = append(j.results, j.filling)
	}
	j.input, j.filling, j.done = nil, nil, true
}

// abandon ends a job that cannot be filtered before the shutdown deadline, and returns the number
// of events lost. It is called with the lane's mutex.
func (j *job) abandon() (lost int64) {
	if j.held != nil {
		lost = int64(len(j.release().events))
	}
	for g := new(event.Group); j.reader.Next(g) != nil; g.Reset() {
		lost++
	}
	if j.whole() && j.filling != nil {
		lost += int64(j.filling.Len())
		j.filling.Free()
		j.filling = nil
	}
	j.failure = errDeadline
	j.finish()
	return lost
}

var errDeadline = &accounting.Refusal{Reason: accounting.ShuttingDown, Detail: "the shutdown deadline has passed"}

func (j *job) hold(s *scratch) {
	j.held, j.heldCost = s, s.group.Footprint()
	_ = j.source.pipeline.account.Reserve(j.heldCost, accounting.Overdraft) // never refused
}

func (j *job) release() (s *scratch) {
	j.source.pipeline.account.Release(j.heldCost, accounting.Plain)
	s, j.held = j.held, nil
	return s
}
