package engine

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// stallTime is how long pipelines wait for workers that end no turn, before a spare one starts.
	stallTime = 20 * time.Millisecond
	// maxSpareWorkers bounds the scratch memory that those take.
	maxSpareWorkers = 4
)

// workers gives pipelines turns at filtering, first come first served. A worker is a right to use a
// processor: its goroutine exists only while there is work, and gives the right up while it waits.
//
// A turn ends by itself after [turnTime], but only between groups. One event can take far longer, so
// a spare worker serves the queue whenever all the others are stalled.
type workers struct {
	mu             sync.Mutex
	limit, running int
	queue          []claim
	served         uint64 // claims taken from the queue
	watching       bool   // a timer is looking for a stall
}

// claim is a pipeline that wants a turn, or else a turn that wants to go on after a wait.
type claim struct {
	scheduler *scheduler
	resume    chan struct{}
}

func (w *workers) setLimit(limit int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = limit
}

// request asks for one call of the scheduler's turn.
func (w *workers) request(s *scheduler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, claim{scheduler: s})
	w.dispatchLocked()
}

// block calls fn from within a turn, and lets another goroutine be the worker meanwhile.
func (w *workers) block(fn func()) {
	w.mu.Lock()
	w.running--
	w.dispatchLocked()
	w.mu.Unlock()

	fn()

	w.mu.Lock()
	if w.running < w.limit {
		w.running++
		w.mu.Unlock()
		return
	}
	resume := make(chan struct{})
	w.queue = slices.Insert(w.queue, 0, claim{resume: resume}) // it has queued for this turn once already
	w.dispatchLocked()
	w.mu.Unlock()
	<-resume
}

func (w *workers) dispatchLocked() {
	switch {
	case len(w.queue) == 0:
	case w.running < w.limit:
		w.running++
		go w.work()
	case !w.watching:
		w.watchLocked()
	}
}

// watchLocked starts a spare worker if the queue does not move for stallTime.
func (w *workers) watchLocked() {
	w.watching = true
	served := w.served
	time.AfterFunc(stallTime, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.watching = false
		if len(w.queue) == 0 {
			return
		}
		if w.served == served && w.running < w.limit+maxSpareWorkers {
			w.running++
			go w.work()
		}
		w.watchLocked()
	})
}

func (w *workers) work() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) > 0 {
		next := w.queue[0]
		w.queue[0] = claim{}
		w.queue = w.queue[1:]
		w.served++
		if next.resume != nil {
			close(next.resume) // that goroutine is this worker from now on
			return
		}
		w.mu.Unlock()
		next.scheduler.turn()
		// Busy workers can hold every core. Outputs and sockets should not wait to preempt one.
		runtime.Gosched()
		w.mu.Lock()
		if w.running > w.limit {
			break
		}
	}
	w.running--
	w.dispatchLocked()
}
