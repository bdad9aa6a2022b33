package engine

import (
	"context"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// emitBatchSize is the room that an emitter is given at each call.
const emitBatchSize = 32 << 10

// emission is a call for an emitter's events that is due. The ordered task makes it between two groups
// of the job that it has, and puts the events into that job. So they are in order with the others, and
// wait behind no backlog. It takes one batch at a time, so an emitter is slowed like an input.
type emission struct {
	filter *chain.Filter
	from   chain.Position
	last   bool
	done   chan struct{}
}

func newEmission(c *chain.Chain, f *chain.Filter, last bool) *emission {
	return &emission{filter: f, from: c.Behind(f), last: last, done: make(chan struct{})}
}

// addEmissionsLocked also adds an empty job, in case the pipeline has no other to carry the events.
func (s *scheduler) addEmissionsLocked(due []*emission) {
	if len(due) == 0 {
		return
	}
	s.emissions = append(s.emissions, due...)
	s.hasEmissions.Store(true)
	s.local.enqueueLocked(&job{input: newSegment(nil, chain.Position{})})
}

// emitEvery asks for a filter's events at each interval, until ctx ends. That must be before the filter
// leaves the chain, and before its last emission.
func (s *scheduler) emitEvery(ctx context.Context, f *chain.Filter, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		if ctx.Err() == nil && !slices.ContainsFunc(s.emissions, func(e *emission) bool { return e.filter == f }) {
			s.addEmissionsLocked([]*emission{newEmission(s.chain, f, false)})
		}
		s.mu.Unlock()
	}
}

// nextEmission returns the first emission that is due, or nil.
func (s *scheduler) nextEmission() *emission {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.emissions) == 0 {
		return nil
	}
	return s.emissions[0]
}

// collect makes one call of an emission, and ends it if the emitter has no more.
func (s *scheduler) collect(ctx context.Context, e *emission, out *event.Batch) {
	s.mu.Lock()
	timeout := s.emitTimeout
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if !e.filter.Emit(ctx, out, e.last) {
		s.endEmission(e)
	}
}

func (s *scheduler) endEmission(e *emission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.emissions, e); i >= 0 {
		s.emissions = slices.Delete(s.emissions, i, i+1)
		s.hasEmissions.Store(len(s.emissions) > 0)
		close(e.done)
	}
}

// emit puts a batch of the first due emission at the front of the job.
func (t *task) emit() outcome {
	s, j := t.scheduler, t.job
	e := s.nextEmission()
	if e == nil {
		return proceed
	}
	out := t.newBatch(min(emitBatchSize, t.bufferSize))
	if out == nil {
		return refused
	}
	j.mu.Unlock()
	t.Calling(e.filter)
	if e.filter.Blocking() {
		s.pipeline.daemon.workers.block(func() { s.collect(s.filtering, e, out) })
	} else {
		s.collect(s.filtering, e, out)
	}
	t.Calling(nil)
	j.mu.Lock()
	t.now = time.Now()
	if j.taken || out.Len() == 0 {
		out.Free()
		return proceed
	}
	j.resumed = append(j.resumed, new(newSegment(out, e.from)))
	return proceed
}
