package engine

import (
	"cmp"
	"slices"
	"time"
)

// lane keeps the order of batches between the inputs and the log.
//
// Order needs no sorting, because a batch never leaves its place. It joins the end of jobs when it is
// emitted. Workers filter several jobs at once and finish them in any order, but each leaves its
// results in the job itself. One publisher appends results to the log, from the head alone:
//
//	jobs:  [ head: 2 results, running ] [ done ] [ running ] [ waiting ] [ waiting ]
//	           └─► log
//
// So a job that is done early waits, with its memory, for those ahead of it. If that memory is what
// the head lacks, nothing could move. That is why the head, and only the head, may overdraw the
// account when it has nothing to publish.
//
// The scheduler's mutex guards every field.
type lane struct {
	scheduler *scheduler

	jobs      []*job // each stays until the log has taken all of it
	waiting   []*job // those that need a worker, in the same order
	eventless int    // jobs with no batch, which no account bounds
	latest    int64  // no later job is received at or before this time
	busySince int64  // when a job last joined an empty lane
	// starved means that a job was refused memory. Only the head may run until something is published.
	starved    bool
	publishing bool // the publisher's goroutine exists
	appending  bool // it is giving the log a result of the head
	emptied    chan struct{}
	// failure is why events were lost, as only a stop can do. Later jobs fail with it too, since a
	// sender may take their acknowledgement to cover the lost ones.
	failure error
	lost    int64
}

// add appends a job.
func (l *lane) add(j *job) {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	l.addLocked(j)
}

func (l *lane) addLocked(j *job) {
	s, batch := l.scheduler, j.input.batch
	switch {
	case j.done:
	case batch == nil:
		j.done = true
		j.eventless = true
		l.eventless++
	case s.chain.Empty() && batch.Plain() && j.input.below == 0:
		s.pipeline.taps.offerUnfiltered(batch)
		j.results = append(j.first[:0], batch)
		j.input = segment{}
		j.done = true
	}
	l.enqueueLocked(j)
}

// enqueueLocked appends a job as it is. One that is not done goes to a worker, even with no input.
func (l *lane) enqueueLocked(j *job) {
	l.latest = max(l.latest+1, time.Now().UnixNano())
	j.lane = l
	j.received = l.latest
	if !j.fromWriter() && !j.eventless && j.stamp.Time == 0 {
		j.stamp.Time = j.received
	}
	if len(l.jobs) == 0 {
		l.busySince = j.received
	}
	l.jobs = append(l.jobs, j)
	if !j.done {
		j.results = j.first[:0]
		j.readAhead.next = j.input.next
		l.waiting = append(l.waiting, j)
	}
	l.scheduler.advanceLocked()
}

// nextLocked returns the first waiting job, if it may run.
func (l *lane) nextLocked() *job {
	if len(l.waiting) == 0 || l.starved && !l.mayOverdrawLocked(l.waiting[0]) {
		return nil
	}
	return l.waiting[0]
}

// mayOverdrawLocked reports whether nothing but this job can free the lane's memory.
func (l *lane) mayOverdrawLocked(j *job) bool {
	return len(l.jobs) > 0 && j == l.jobs[0] && len(j.results) == 0 && !l.appending
}

func (l *lane) putBackLocked(j *job) {
	at, _ := slices.BinarySearchFunc(l.waiting, j, func(a, b *job) int { return cmp.Compare(a.received, b.received) })
	l.waiting = slices.Insert(l.waiting, at, j)
}

// advanceLocked starts the publisher if it has work, and wakes those who wait for an empty lane.
func (l *lane) advanceLocked() {
	if len(l.jobs) == 0 {
		l.jobs = nil
		l.waiting = nil
		if l.emptied != nil {
			close(l.emptied)
			l.emptied = nil
		}
	} else if !l.publishing && l.publishableLocked() {
		l.publishing = true
		go l.publish()
	}
}

// frontier returns a time up to which every job has been appended.
func (l *lane) frontier() int64 {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	if len(l.jobs) > 0 {
		return l.jobs[0].received - 1
	}
	l.latest = max(l.latest, time.Now().UnixNano())
	return l.latest
}

// empty returns a channel that is closed once the lane has no jobs.
func (l *lane) empty() <-chan struct{} {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	if l.emptied == nil {
		l.emptied = make(chan struct{})
	}
	emptied := l.emptied
	l.advanceLocked()
	return emptied
}

// oldest returns when the first job that the log has not taken was received, or zero.
func (l *lane) oldest() time.Time {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	if len(l.jobs) == 0 {
		return time.Time{}
	}
	return time.Unix(0, l.jobs[0].received)
}

// losses returns how many events the log did not take, and why.
func (l *lane) losses() (int64, error) {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	return l.lost, l.failure
}
