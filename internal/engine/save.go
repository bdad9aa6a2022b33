package engine

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/wait"
)

// stopFiltering gives the groups that are in the filters the given time to finish, and then as much
// to heed an interruption. From then on the lanes save their jobs as they are, for the next start.
func (p *pipeline) stopFiltering(grace time.Duration) {
	s := p.scheduler
	s.mu.Lock()
	s.stopped = true
	quiet := s.retireChainLocked()
	s.advanceLocked()
	s.mu.Unlock()

	if !wait.Within(grace, quiet) {
		s.endFiltering()
		filters := p.filters.Load()
		filters.chain.Interrupt()
		for _, f := range filters.list {
			f.Retire()
		}
		wait.Within(grace, quiet)
	}
	p.emitLast()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.saving = true
	s.emitTimeout = grace
	s.advanceLocked()
}

// save takes the head from the workers, appends all that it holds in order, and leaves it done.
func (l *lane) save(j *job) {
	s := l.scheduler
	j.mu.Lock()
	s.mu.Lock()
	// A task that was packing may have finished the job, or added results, before it let go.
	taken := !j.done && len(j.results) == 0
	j.taken = taken
	if taken {
		l.waiting = slices.DeleteFunc(l.waiting, func(other *job) bool { return other == j })
		s.dropGroupsOfLocked(j)
	}
	s.mu.Unlock()
	j.mu.Unlock()
	if !taken {
		return
	}

	j.closeFilling()
	for _, batch := range j.full {
		l.appendPiece(j, queue.Entry{Batch: batch})
	}
	if j.held != nil {
		l.saveHeld(j)
	}
	if j.overflow != nil {
		l.saveOverflow(j)
	}
	for _, resumed := range j.resumed {
		l.saveSegment(j, resumed)
	}
	if !j.fromWriter() {
		l.saveEmissions(j)
	}
	l.saveSegment(j, &j.input)

	s.mu.Lock()
	defer s.mu.Unlock()
	j.done = true
}

func (l *lane) appendPiece(j *job, entry queue.Entry) {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	l.appendLocked(j, entry, false)
}

func (l *lane) saveHeld(j *job) {
	for events := j.held.group.Events; len(events) > 0; {
		var batch *event.Batch
		batch, events = l.scheduler.pipeline.packSome(events)
		l.appendPiece(j, queue.Entry{Batch: batch})
	}
	j.held.resume().Free()
}

func (l *lane) saveOverflow(j *job) {
	s, o := l.scheduler, j.overflow
	defer o.close()
	for len(o.pieces) > 0 {
		batch := s.pipeline.overdraftBatch(o.pieces[0].bytes)
		err := o.readInto(batch)
		if err == nil {
			l.appendPiece(j, queue.Entry{Batch: batch})
			continue
		}
		batch.Free()
		s.mu.Lock()
		l.failure = err
		l.lost += int64(o.pieces[0].events)
		s.mu.Unlock()
		o.pieces = o.pieces[1:]
	}
}

func (l *lane) saveEmissions(j *job) {
	s := l.scheduler
	for e := s.nextEmission(); e != nil; e = s.nextEmission() {
		if e.filter.InCall() {
			s.pipeline.cutOff.Store(true)
			s.endEmission(e)
			continue
		}
		out := s.pipeline.overdraftBatch(emitBatchSize)
		s.collect(s.pipeline.draining, e, out)
		l.saveSegment(j, new(newSegment(out, e.from)))
	}
}

// saveSegment saves the events of a segment that the filters have not finished, and frees its batch.
func (l *lane) saveSegment(j *job, rest *segment) {
	if rest.batch == nil {
		return
	}
	s, batch := l.scheduler, rest.batch
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.tasks, func(t *task) bool { return t.job == j }) {
		// A filter still reads the batch, so the log gets a copy to free.
		s.inUse = append(s.inUse, batch)
		batch = event.NewHeapBatch(batch.Size())
		for e := range event.Events(rest.batch.Span()) {
			batch.AppendNumbered(e)
		}
	}
	if rest.next.ended || batch.Len() == 0 {
		batch.Free()
		return
	}
	unfiltered := &queue.Unfiltered{Skip: rest.next.events, Below: rest.below, Stage: s.chain.FormatPosition(rest.from)}
	l.appendLocked(j, queue.Entry{Batch: batch, Unfiltered: unfiltered}, false)
}

// restore puts what the last stop saved back into the lanes. The inputs wait for it, to keep the order.
func (p *pipeline) restore() {
	s := p.scheduler
	for {
		saved, err := p.queues.NextSaved(p.draining, p.account)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				p.logger.Warn("the events saved at the last shutdown were not all read back; the rest stay on disk for the next start", "error", err)
			}
			return
		}
		if saved.Safe != nil {
			p.endRestore(saved.Safe)
			continue
		}
		j := &job{stamp: saved.Stamp, partial: saved.Partial}
		if saved.Filtered && saved.Batch != nil {
			j.results = append(j.first[:0], saved.Batch)
			j.done = true
		} else {
			j.input = newSegment(saved.Batch, s.currentChain().ParsePosition(saved.Stage))
		}
		if j.fromWriter() {
			s.upstream.add(j)
		} else {
			s.local.add(j)
		}
	}
}

// endRestore has the saved files deleted once the events of both lanes are safe again.
func (p *pipeline) endRestore(deleteFiles func(error)) {
	s := p.scheduler
	if s.upstream != s.local {
		if !wait.For(p.draining, s.upstream.empty()) {
			return
		}
		if _, err := s.upstream.losses(); err != nil {
			deleteFiles(err)
			return
		}
	}
	s.local.add(&job{safe: deleteFiles, awaitDelivery: true})
}
