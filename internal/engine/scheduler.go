package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// scheduler decides which of a pipeline's jobs the workers filter next.
//
// With stateless filters, any number of tasks run at once, each on a job of its own. A chain with an
// ordered part has one task at a time, for both lanes together, which always takes the first
// unfinished job of a lane. Other workers help it by reading ahead: see [readAhead].
//
// The tasks under way all have the same chain. After a reload, none starts until those of the old
// chain have ended, so a filter that both chains have is never called out of order.
type scheduler struct {
	pipeline *pipeline
	// With a WAL, upstream writers have a lane of their own: a time merge may need their entries
	// before a full WAL can take the local ones. Without one, these are the same lane.
	local, upstream *lane
	sizes           groupSizes
	hasEmissions    atomic.Bool // emissions is not empty; tasks look at it for every group

	// filtering ends when a stop gives up on the filters.
	filtering    context.Context
	endFiltering context.CancelFunc

	mu       sync.Mutex
	lanes    []*lane
	chain    *chain.Chain
	maxTasks int
	tasks    []*task   // under way
	ordered  *task     // the one of them that has the ordered part
	queuedAt time.Time // when it asked for a worker; zero if it is not asking
	// quiet is not nil while the tasks are those of a retired chain, and is closed when they have ended.
	quiet       chan struct{}
	emissions   []*emission
	groupsAhead int
	noRoomAhead bool // a group that was read ahead was refused memory, and nothing was published since

	stopped     bool           // no task starts any more
	saving      bool           // the publishers save the jobs that are not done
	emitTimeout time.Duration  // of a last emission's calls
	inUse       []*event.Batch // saved, but still read by a filter that hangs
	afterTasks  func()         // called when the last task ends
}

func newScheduler(p *pipeline) *scheduler {
	s := &scheduler{pipeline: p, chain: chain.New(nil, nil, p.logger), emitTimeout: handoverTimeout}
	s.filtering, s.endFiltering = context.WithCancel(p.draining)
	s.local = &lane{scheduler: s}
	s.upstream = s.local
	s.lanes = []*lane{s.local}
	if p.durable {
		s.upstream = &lane{scheduler: s}
		s.lanes = append(s.lanes, s.upstream)
	}
	return s
}

// setChain puts a chain into force, behind the last emissions of the filters that leave. The channel
// that it returns is closed once no group is in the old chain.
func (s *scheduler) setChain(next *chain.Chain, maxTasks int, last []*emission) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	quiet := s.retireChainLocked()
	s.chain = next
	s.maxTasks = maxTasks
	s.sizes.reset(next.HasBlocking())
	s.addEmissionsLocked(last)
	s.advanceLocked()
	return quiet
}

func (s *scheduler) retireChainLocked() <-chan struct{} {
	s.chain.Retire()
	if s.quiet == nil {
		s.quiet = make(chan struct{})
	}
	return s.quiet
}

// advanceLocked starts whatever the state of the lanes allows.
func (s *scheduler) advanceLocked() {
	if s.quiet != nil && len(s.tasks) == 0 {
		s.dropGroupsAheadLocked()
		close(s.quiet)
		s.quiet = nil
	}
	for _, l := range s.lanes {
		l.advanceLocked()
	}
	if s.queuedAt.IsZero() && (s.nextJobLocked() != nil || s.nextToReadAheadLocked() != nil) {
		s.queuedAt = time.Now()
		s.pipeline.daemon.workers.request(s)
	}
}

func (s *scheduler) inOrderLocked() bool { return s.chain.HasOrdered() || len(s.emissions) > 0 }

// nextJobLocked returns the job that a new task would filter, or nil. That is the oldest that may run.
func (s *scheduler) nextJobLocked() *job {
	if s.stopped || s.quiet != nil || s.ordered != nil {
		return nil
	}
	var next *job
	for _, l := range s.lanes {
		j := l.nextLocked()
		// Tasks that wait for a failing filter count too, so that they cannot pile up.
		if j == nil || len(s.tasks) >= s.maxTasks && j != l.jobs[0] {
			continue
		}
		if next == nil || j.received < next.received {
			next = j
		}
	}
	if next != nil && next.readAhead.awaited {
		return nil
	}
	return next
}

// turn is a worker's turn at the pipeline.
func (s *scheduler) turn() {
	t := s.startTask()
	switch {
	case t == nil:
	case t.ahead != nil:
		t.runAhead()
	default:
		t.run()
	}
}

// startTask returns nil if the work that a worker was requested for is gone.
func (s *scheduler) startTask() *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.advanceLocked()
	s.queuedAt = time.Time{}
	t := &task{scheduler: s, chain: s.chain, began: time.Now(), job: s.nextJobLocked()}
	if t.job != nil {
		l := t.job.lane
		l.waiting[0] = nil
		l.waiting = l.waiting[1:]
		t.inOrder = s.inOrderLocked()
		t.helped = s.readsAheadLocked()
		if t.inOrder {
			s.ordered = t
		}
	} else if !t.claimAheadLocked() {
		return nil
	}
	s.tasks = append(s.tasks, t)
	return t
}

func (s *scheduler) endTaskLocked(t *task) {
	s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
	if s.ordered == t {
		s.ordered = nil
	}
	if len(s.tasks) == 0 {
		for _, batch := range s.inUse {
			batch.Free()
		}
		s.inUse = nil
		if s.afterTasks != nil {
			s.afterTasks()
			s.afterTasks = nil
		}
	}
	s.advanceLocked()
}

// whenNoTaskRuns calls fn with the mutex held: now, or when the last task ends. It does not wait for that.
func (s *scheduler) whenNoTaskRuns(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tasks) > 0 {
		s.afterTasks = fn
		return
	}
	fn()
}

// currentChain returns the chain in force.
func (s *scheduler) currentChain() *chain.Chain {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chain
}

// awaitEmpty waits until the log has taken every job.
func (s *scheduler) awaitEmpty() {
	<-s.local.empty()
	<-s.upstream.empty()
}

// oldest returns when the first job that the log has not taken was received, or zero.
func (s *scheduler) oldest() time.Time { return earliest(s.local.oldest(), s.upstream.oldest()) }

// earliest returns the earlier of two times, of which zero ones do not count.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
