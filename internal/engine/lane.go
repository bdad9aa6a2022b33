package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/queue"
)

// lane keeps the order of batches between the inputs and the log.
type lane struct {
	pipeline *pipeline
	growth   atomic.Int64 // how large filtering lately made events, in 256ths of what they were

	mu         sync.Mutex
	jobs       []*job // each stays until the log has taken all of it
	waiting    []*job // those that need a worker, in the same order
	added      uint64
	eventless  int   // jobs with no batch, which no account bounds
	latest     int64 // no later job is received at or before this time
	scheduled  bool
	starved    bool // a job was refused memory, so only the head may run until something is published
	publishing bool
	emptied    chan struct{}
	failure    error // events were lost, as only a shutdown can do; an acknowledgement of later ones would cover them
	lost       int64
}

// add appends a job. It is called with the mutex.
func (l *lane) add(j *job) {
	l.added++
	l.latest = max(l.latest+1, time.Now().UnixNano())
	j.serial, j.received = l.added, l.latest
	if j.stamp.Writer == "" && j.input != nil {
		j.stamp.Time = j.received
	}
	l.jobs = append(l.jobs, j)
	p := l.pipeline
	switch {
	case j.input == nil:
		j.done, j.eventless = true, true
		l.eventless++
	case j.input.Plain() && j.below == 0 && len(p.chain.Load().filters) == 0:
		p.taps.offerUnfiltered(j.input)
		j.done, j.results, j.input = true, append(j.first[:0], j.input), nil
	default:
		j.results, j.reader, j.unread = j.first[:0], j.input.Span().Reader(), j.input.Size()
		l.waiting = append(l.waiting, j)
	}
	l.advance()
}

// advance starts whatever the lane's state allows. It is called with the mutex.
func (l *lane) advance() {
	if len(l.jobs) == 0 {
		l.jobs = nil
		l.waiting = nil
		if l.emptied != nil {
			close(l.emptied)
			l.emptied = nil
		}
		return
	}
	if !l.publishing && l.publishable() {
		l.publishing = true
		go l.publish()
	}
	if !l.scheduled && l.runnable() {
		l.scheduled = true
		l.pipeline.chain.Load().workers.schedule(l)
	}
}

func (l *lane) publishable() bool {
	return len(l.jobs) > 0 && (l.jobs[0].done || len(l.jobs[0].results) > 0)
}

func (l *lane) runnable() bool {
	return len(l.waiting) > 0 && (!l.starved || l.mayOverdraw(l.waiting[0]))
}

// mayOverdraw reports whether nothing but this job can free the lane's memory.
func (l *lane) mayOverdraw(j *job) bool {
	return j == l.jobs[0] && len(j.results) == 0 && !j.appending
}

// turn works on the first waiting job. It returns the worker's scratch, or another if the job kept it.
func (l *lane) turn(w *workers, s *scratch) *scratch {
	chain := l.pipeline.chain.Load()
	l.mu.Lock()
	var j *job
	l.scheduled = false
	if chain.workers == w && l.runnable() {
		j = l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
	}
	l.advance()
	l.mu.Unlock()
	if j == nil {
		return s
	}

	task := task{job: j, lane: l, chain: chain, scratch: s}
	outcome := task.run()

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case outcome == finished:
		j.finish()
	case l.pipeline.draining.Err() != nil:
		l.lost += j.abandon()
	default:
		l.starved = outcome == refused
		l.putBack(j)
	}
	l.advance()
	return task.scratch
}

func (l *lane) putBack(j *job) {
	l.waiting = append(l.waiting, j)
	for i := len(l.waiting) - 1; i > 0 && l.waiting[i-1].serial > j.serial; i-- {
		l.waiting[i-1], l.waiting[i] = j, l.waiting[i-1]
	}
}

// publish appends the head's results to the log for as long as there are any.
func (l *lane) publish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.publishable() {
		j := l.jobs[0]
		entry := queue.Entry{Stamp: j.stamp}
		if len(j.results) > 0 {
			entry.Batch, j.results = j.results[0], j.results[1:]
		}
		l.failure = cmp.Or(l.failure, j.failure)
		last, failure := j.done && len(j.results) == 0, l.failure
		if last && failure == nil {
			entry.Safe, entry.AwaitDelivery = j.safe, j.awaitDelivery
		}
		events := 0
		if entry.Batch != nil {
			events = entry.Batch.Len()
		}
		if failure != nil && (events == 0 || j.whole()) {
			// A writer must be able to send again what was lost, and a later sequence in the log would
			// make that a repeat.
			entry.Batch.Free()
			entry, events, l.lost = queue.Entry{}, 0, l.lost+int64(events)
		}
		j.appending = true
		l.mu.Unlock()

		// The log itself ends the wait at a shutdown, by spilling.
		err := l.pipeline.log.Append(context.Background(), entry)
		if err != nil {
			failure = err
		}
		if last && failure != nil && j.safe != nil {
			j.safe(failure)
		}

		l.mu.Lock()
		j.appending = false
		l.starved = false
		if err != nil && events > 0 {
			l.failure = err
			l.lost += int64(events)
		}
		if last {
			l.jobs[0] = nil
			l.jobs = l.jobs[1:]
			if j.eventless {
				l.eventless--
			}
		}
		l.advance()
	}
	l.publishing = false
}

// frontier returns a time up to which every job has been appended.
func (l *lane) frontier() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.jobs) > 0 {
		return l.jobs[0].received - 1
	}
	l.latest = max(l.latest, time.Now().UnixNano())
	return l.latest
}

// empty returns a channel that is closed once the lane has no jobs.
func (l *lane) empty() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.emptied == nil {
		l.emptied = make(chan struct{})
	}
	emptied := l.emptied
	l.advance()
	return emptied
}

// oldest returns when the first job that the log has not taken was received, or zero.
func (l *lane) oldest() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.jobs) == 0 {
		return time.Time{}
	}
	return time.Unix(0, l.jobs[0].received)
}
