package engine

import (
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// turnTime is how long a worker stays with one pipeline before it serves the next.
const turnTime = 5 * time.Millisecond

// turnWait is how much of its waiting for filters does not count against a turn, which has no worker then.
const turnWait = 100 * time.Millisecond

// outcome is how a step of a task ended.
type outcome int

const (
	proceed  outcome = iota
	finished         // the job is filtered
	yielded          // the job goes back to its lane, to go on in a later turn
	refused          // likewise, once there is memory
)

// task is a worker's turn at a job. It reads a group of events, filters it and packs the result, over
// and over, until the job is finished or the turn's time is up.
type task struct {
	scheduler *scheduler
	chain     *chain.Chain
	job       *job
	began     time.Time
	inOrder   bool        // no other task filters a job of the pipeline
	helped    bool        // other tasks read ahead for it
	ahead     *groupAhead // not nil if it is one of those

	calling    atomic.Pointer[chain.Filter] // for the status
	bufferSize int
	now        time.Time     // when its last step ended
	waited     time.Duration // for blocking filters, and for a worker after them
}

func (t *task) run() {
	s, j := t.scheduler, t.job
	t.bufferSize = s.pipeline.account.BufferSize()
	t.now = t.began
	j.mu.Lock()
	defer j.mu.Unlock()
	result := proceed
	for result == proceed {
		result = t.step()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case j.taken:
	case result == finished:
		j.results = append(j.results, j.full...)
		j.full = nil
		j.done = true
	default:
		j.lane.starved = j.lane.starved || result == refused
		j.lane.putBackLocked(j)
	}
	s.endTaskLocked(t)
}

// step does the next thing that the job needs.
func (t *task) step() outcome {
	j := t.job
	if j.taken {
		return yielded
	}
	if j.held != nil {
		return t.packHeld()
	}
	if j.overflow != nil {
		return t.readOverflow()
	}
	if len(j.resumed) > 0 && j.resumed[0].next.ended {
		t.endResumed()
		return proceed
	}
	emit := t.inOrder && t.scheduler.hasEmissions.Load() && j.takesEmissions()
	segment := j.nextSegment()
	switch {
	case segment == nil && !emit:
		return t.finish()
	case t.now.Sub(t.began)-min(t.waited, turnWait) >= turnTime, t.chain.Retired():
		return yielded
	case emit:
		return t.emit()
	}
	return t.filterGroup(segment)
}

// endResumed drops a segment that has been read, and sends its events on without waiting for a full
// batch: the rest of the job may take long.
func (t *task) endResumed() {
	j := t.job
	j.resumed[0].batch.Free()
	j.resumed = j.resumed[1:]
	if !j.whole() && !j.input.next.ended {
		j.closeFilling()
		t.handOver()
	}
}

// filterGroup takes the next group of a segment through the chain.
func (t *task) filterGroup(s *segment) outcome {
	p, j, sizes := t.scheduler.pipeline, t.job, &t.scheduler.sizes
	g, end, cpu := t.nextGroup(s)
	if g == nil {
		return yielded
	}
	cost := groupCost{events: end.events - s.next.events, bytes: end.bytes - s.next.bytes}
	if cost.events == 0 {
		g.Free()
		s.next = end
		return proceed
	}
	// Make room first: it is cheaper to read a group again than to hold it filtered.
	hasRoom := t.makeRoom(min(sizes.estimate(cost.bytes), max(t.bufferSize, 2*cost.bytes)))
	t.handOver()
	if !hasRoom {
		g.Free()
		return refused
	}

	from := s.from
	j.mu.Unlock()
	result := t.chain.Run(g, from, t)
	t.Calling(nil)
	j.mu.Lock()
	switch {
	case j.taken:
		g.Free()
		return yielded
	case result == chain.Split:
		g.Free()
		s.retryUntil = end.events
		return proceed
	case result == chain.Interrupted:
		if !g.Repeatable() {
			s.next = end
			g.Commit()
			t.keepRemainders(g)
		}
		g.Free()
		return yielded
	}

	p.taps.offer(StageFiltered, g.Events)
	cost.scratch = g.Footprint()
	waited, before := g.Waited, j.packedBytes()
	packed := t.packGroup(g, s, end)
	cost.packed = j.packedBytes() - before
	t.handOver()
	now := time.Now()
	cost.cpu = cpu + now.Sub(t.now) - waited
	t.now = now
	t.waited += waited
	if !packed {
		sizes.shrinkTo(cost.events / 2)
		return refused
	}
	sizes.learn(cost, t.bufferSize)
	return proceed
}

// read returns a new group with at most maxEvents events from a cursor on, and the cursor after them.
func (t *task) read(s *segment, at cursor, maxEvents int, retry bool) (*chain.Group, cursor) {
	p, sizes := t.scheduler.pipeline, &t.scheduler.sizes
	events, bytes := sizes.limits(t.bufferSize)
	g := chain.NewGroup()
	g.Bound(p.daemon.scratch)
	g.Retry = retry
	g.Timed = sizes.reduced()
	end := s.read(g, at, min(events, maxEvents), bytes)
	if s.from.IsStart() && !retry {
		p.taps.offer(StageInput, g.Events)
	}
	return g, end
}

// readNext reads a segment's next group, up to the given cursor.events at most.
func (t *task) readNext(s *segment, until int) (*chain.Group, cursor) {
	if s.next.events < s.retryUntil {
		return t.read(s, s.next, 1, true)
	}
	return t.read(s, s.next, until-s.next.events, false)
}

// keepRemainders puts the events of an interrupted group at the front of the job, for the next chain.
// The overdraft is one group, once for each reload: only the ordered task has such a group.
func (t *task) keepRemainders(g *chain.Group) {
	var kept []*segment
	for _, remainder := range g.Remainders() {
		size := 0
		for _, e := range remainder.Events {
			size += e.PackedSize()
		}
		batch := t.scheduler.pipeline.overdraftBatch(size)
		for _, e := range remainder.Events {
			batch.Append(e)
		}
		kept = append(kept, new(newSegment(batch, remainder.From)))
	}
	t.job.resumed = append(kept, t.job.resumed...)
}

// Calling implements [chain.Worker].
func (t *task) Calling(f *chain.Filter) { t.calling.Store(f) }

// Block implements [chain.Worker]. The group is charged to the pipeline while it has no worker, and
// grows by the pipeline's own allowance, so that a filter that hangs holds nothing that is shared.
func (t *task) Block(g *chain.Group, fn func()) {
	p := t.scheduler.pipeline
	parked := p.park(g, accounting.Overdraft)
	g.Bound(p.blockedScratch)
	p.daemon.workers.block(func() {
		fn()
		g.Park()
	})
	parked.resume()
}

// parkedGroup is a group that no worker has. Its scratch memory is charged to its pipeline.
type parkedGroup struct {
	pipeline *pipeline
	group    *chain.Group
	charged  int
}

// park returns nil if the memory is refused.
func (p *pipeline) park(g *chain.Group, use accounting.Use) *parkedGroup {
	g.Park()
	size := g.Footprint()
	if p.account.Reserve(size, use) != nil {
		return nil
	}
	return &parkedGroup{pipeline: p, group: g, charged: size}
}

// resume gives the group to a worker again.
func (parked *parkedGroup) resume() *chain.Group {
	p := parked.pipeline
	p.account.Release(parked.charged, accounting.Plain)
	parked.group.Bound(p.daemon.scratch)
	return parked.group
}
