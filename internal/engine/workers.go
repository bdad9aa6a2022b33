package engine

import (
	"runtime"
	"sync"
)

// workers gives lanes turns of one job each. Its goroutines exist only while there is work.
type workers struct {
	blocking bool // it serves one pipeline, whose filters may wait

	mu             sync.Mutex
	limit, running int
	ready          []*lane
	idle           []*scratch
}

func (w *workers) setLimit(limit int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = limit
}

func (w *workers) schedule(l *lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ready = append(w.ready, l)
	if w.running < w.limit {
		w.running++
		go w.work()
	}
}

func (w *workers) work() {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := new(scratch)
	if last := len(w.idle) - 1; last >= 0 {
		s, w.idle = w.idle[last], w.idle[:last]
	}
	for len(w.ready) > 0 {
		l := w.ready[0]
		w.ready[0], w.ready = nil, w.ready[1:]
		w.mu.Unlock()
		s = l.turn(w, s)
		// Busy workers can hold every core. Outputs and sockets should not wait to preempt one.
		runtime.Gosched()
		w.mu.Lock()
	}
	w.running--
	w.idle = append(w.idle, s)
}
