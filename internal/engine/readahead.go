package engine

import (
	"math"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// readAhead is the groups of a job's input that have been through the parallel part of the chain, or
// are in it, and that the ordered task has yet to reach.
//
// It only ever saves time. The job's own cursor stays where the ordered task is, and that task does
// for itself whatever it finds missing. So a group is simply dropped on any trouble: a filter fails or
// panics, memory is refused, or a reload changes the chain.
//
// The scheduler's mutex guards it.
type readAhead struct {
	groups  []*groupAhead
	next    cursor // where the next group starts
	reading bool   // a task is finding out where that group ends
	awaited bool   // the ordered task has yielded until the first group is ready
}

type groupAhead struct {
	start, end cursor
	ready      bool
	parked     *parkedGroup // nil if it was dropped
	cpu        time.Duration
}

func (s *scheduler) readsAheadLocked() bool {
	return s.maxTasks > 1 && s.chain.HasOrdered() && s.chain.HasParallel()
}

// nextToReadAheadLocked returns the job to read another group of, or nil.
func (s *scheduler) nextToReadAheadLocked() *job {
	maxGroups := 2 * s.maxTasks
	if !s.readsAheadLocked() || s.stopped || s.quiet != nil || s.noRoomAhead || s.groupsAhead >= maxGroups {
		return nil
	}
	helpers := len(s.tasks)
	if s.ordered != nil {
		helpers--
	}
	if helpers >= s.maxTasks {
		return nil
	}
	if s.ordered != nil && s.ordered.job.canReadAheadLocked() {
		return s.ordered.job
	}
	for _, l := range s.lanes {
		for _, j := range l.waiting[:min(len(l.waiting), maxGroups)] {
			if !l.starved && j.canReadAheadLocked() {
				return j
			}
		}
	}
	return nil
}

func (j *job) canReadAheadLocked() bool {
	return !j.readAhead.reading && !j.readAhead.next.ended && j.input.from.IsStart()
}

// claimAheadLocked gives the task a group to read ahead, if there is one.
func (t *task) claimAheadLocked() bool {
	s := t.scheduler
	t.job = s.nextToReadAheadLocked()
	if t.job == nil {
		return false
	}
	r := &t.job.readAhead
	t.ahead = &groupAhead{start: r.next}
	r.groups = append(r.groups, t.ahead)
	r.reading = true
	s.groupsAhead++
	return true
}

// runAhead takes groups through the parallel part, for as long as the turn lasts.
func (t *task) runAhead() {
	s := t.scheduler
	t.bufferSize = s.pipeline.account.BufferSize()
	t.now = t.began
	for {
		j, ahead := t.job, t.ahead
		g, end := t.read(&j.input, ahead.start, math.MaxInt32, false)
		s.endReading(j, end)
		var parked *parkedGroup
		filtered := t.chain.RunParallel(g, t)
		t.Calling(nil)
		if filtered {
			parked = s.pipeline.park(g, accounting.Plain)
		}
		if parked == nil {
			g.Free()
		}
		began := t.now
		t.now = time.Now()

		s.mu.Lock()
		if parked != nil && s.stopped { // the job may have been saved already
			parked.resume().Free()
			parked = nil
		}
		*ahead = groupAhead{start: ahead.start, end: end, ready: true, parked: parked, cpu: t.now.Sub(began)}
		s.noRoomAhead = s.noRoomAhead || filtered && parked == nil
		// With the ordered task waiting for a worker, this one is better spent on that.
		if j.readAhead.awaited && j.readAhead.groups[0] == ahead {
			j.readAhead.awaited = false
		} else if t.now.Sub(t.began) < turnTime && t.claimAheadLocked() {
			s.mu.Unlock()
			continue
		}
		s.endTaskLocked(t)
		s.mu.Unlock()
		return
	}
}

// endReading says where the group that was being read ends, so that another task can read the next.
func (s *scheduler) endReading(j *job, end cursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j.readAhead.next = end
	j.readAhead.reading = false
	s.advanceLocked()
}

// nextGroup returns a segment's next group, the cursor after it, and the time that another task has
// spent on it. The group is nil if that task has not finished.
func (t *task) nextGroup(input *segment) (g *chain.Group, end cursor, cpu time.Duration) {
	s, j := t.scheduler, t.job
	if !t.helped || input != &j.input || !input.from.IsStart() {
		g, end = t.readNext(input, math.MaxInt)
		return g, end, 0
	}
	r := &j.readAhead
	s.mu.Lock()
	for len(r.groups) > 0 && r.groups[0].start.events == input.next.events {
		ahead := r.groups[0]
		if !ahead.ready {
			r.awaited = true
			s.mu.Unlock()
			return nil, cursor{}, 0
		}
		r.groups = r.groups[1:]
		s.groupsAhead--
		if ahead.parked != nil {
			s.advanceLocked()
			s.mu.Unlock()
			return ahead.parked.resume(), ahead.end, ahead.cpu
		}
	}
	until := r.next.events
	if len(r.groups) > 0 {
		until = r.groups[0].start.events
	}
	caughtUp := until == input.next.events
	if caughtUp {
		until = math.MaxInt
		r.reading = true
	}
	s.mu.Unlock()

	g, end = t.readNext(input, until)
	if caughtUp {
		s.endReading(j, end)
	}
	return g, end, 0
}

// dropGroupsAheadLocked is for when a chain has been retired, and no task runs.
func (s *scheduler) dropGroupsAheadLocked() {
	for _, l := range s.lanes {
		for _, j := range l.waiting {
			s.dropGroupsOfLocked(j)
			j.readAhead.next = j.input.next
		}
	}
}

func (s *scheduler) dropGroupsOfLocked(j *job) {
	for _, ahead := range j.readAhead.groups {
		if ahead.parked != nil {
			ahead.parked.resume().Free()
		}
		s.groupsAhead--
	}
	j.readAhead.groups = nil
	j.readAhead.awaited = false
}
