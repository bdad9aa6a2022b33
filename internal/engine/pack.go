package engine

import (
	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// Packing is where filtered events need memory, and it cannot wait for any. What a lane may overdraw:
//
//   - one buffer, for the head when it has nothing to publish, or [task.wholeLimit] for a writer's entry;
//   - one group that is filtered and not packed, for the head or the ordered task, if it is no larger
//     than a buffer. A larger one is filtered again in smaller groups, or else goes to an [overflow].
//
// Any other job that is refused takes back its last group, and filters it again later.

// maxWholeEntry is the size up to which a writer's entry stays whole however much it has grown, if the
// pipeline's floor has room for two.
const maxWholeEntry = 4 << 20

// packGroup packs a filtered group that ends at the given cursor, and takes it over. It reports false if
// memory was refused. The job then holds the rest of the group, or is as it was before the group.
func (t *task) packGroup(g *chain.Group, s *segment, end cursor) bool {
	p, j := t.scheduler.pipeline, t.job
	start := j.mark()
	if t.pack(g) {
		g.Commit()
		g.Free()
		s.next = end
		return true
	}
	j.held = p.park(g, accounting.Plain)
	if j.held == nil {
		large := g.Footprint() > t.bufferSize
		wouldShrink := large && end.events-s.next.events > 1
		if g.Repeatable() && (wouldShrink || !t.inOrder && !t.isHead()) && j.rewind(start) {
			g.Free()
			return false
		}
		g.Commit()
		t.holdBeyondAccount(g, large)
	} else {
		g.Commit()
	}
	s.next = end
	return false
}

func (t *task) holdBeyondAccount(g *chain.Group, large bool) {
	p, j := t.scheduler.pipeline, t.job
	if large {
		j.overflow = p.newOverflow(g.Events)
	}
	if j.overflow == nil {
		j.held = p.park(g, accounting.Overdraft)
		return
	}
	j.inPieces = true
	g.Free()
}

// packSome packs a buffer's worth of events by overdraft, and returns the rest. The batch must be freed
// without a wait for anything but the disk.
func (p *pipeline) packSome(events []*event.Event) (*event.Batch, []*event.Event) {
	batch := p.overdraftBatch(max(p.account.BufferSize(), events[0].PackedSize()+event.RecordOverhead))
	for len(events) > 0 && batch.Fits(events[0].PackedSize()) {
		batch.Append(events[0])
		events = events[1:]
	}
	return batch, events
}

func (p *pipeline) overdraftBatch(size int) *event.Batch {
	buffer, _ := p.account.Alloc(size, accounting.Overdraft) // never refused
	return event.NewBatch(buffer)
}

// packHeld goes on with the group that the job holds.
func (t *task) packHeld() outcome {
	j := t.job
	packed := t.pack(j.held.group)
	t.handOver()
	if !packed {
		j.held.group.Park()
		return refused
	}
	j.held.resume().Free()
	j.held = nil
	return proceed
}

// pack moves a group's events to batches. If memory is refused, the rest stay in the group.
func (t *task) pack(g *chain.Group) bool {
	j := t.job
	// To measure an event costs about as much as to pack it. Small ones are taken to be like the last,
	// and the rare one that is larger makes the batch grow.
	measure := g.MaxPackedSize() > t.bufferSize
	for i, e := range g.Events {
		need := j.largest
		if measure {
			need = e.PackedSize()
		}
		if (j.filling == nil || !j.filling.Fits(need)) && !t.makeRoom(need) {
			g.Events = g.Events[i:]
			return false
		}
		before := j.filling.Size()
		j.filling.Append(e)
		j.largest = max(j.largest, j.filling.Size()-before)
	}
	j.largest /= 2 // so that one large event does not size every later buffer
	return true
}

// makeRoom sees to it that the batch being filled has room for need bytes.
func (t *task) makeRoom(need int) bool {
	j := t.job
	if j.filling != nil && j.filling.Fits(need) {
		return true
	}
	j.closeFilling()
	size := j.largest
	if s := j.nextSegment(); s != nil {
		size += t.scheduler.sizes.estimate(s.unreadBytes())
	}
	if j.whole() && j.packedBytes()+need > t.wholeLimit() {
		j.inPieces = true
	}
	if j.whole() {
		size = min(size, t.wholeLimit()-j.packedBytes())
	} else {
		size = min(size, t.bufferSize)
	}
	j.filling = t.newBatch(max(size, need+event.RecordOverhead))
	return j.filling != nil
}

// newBatch returns nil if the memory is refused.
func (t *task) newBatch(size int) *event.Batch {
	j, account := t.job, t.scheduler.pipeline.account
	buffer, refusal := account.Alloc(size, accounting.Plain)
	if refusal != nil && (len(j.full) == 0 || j.whole()) && t.mayOverdraw() {
		buffer, refusal = account.Alloc(size, accounting.Overdraft)
	}
	if refusal != nil {
		return nil
	}
	return event.NewBatch(buffer)
}

func (t *task) mayOverdraw() bool {
	t.scheduler.mu.Lock()
	defer t.scheduler.mu.Unlock()
	return t.job.lane.mayOverdrawLocked(t.job)
}

func (t *task) isHead() bool {
	t.scheduler.mu.Lock()
	defer t.scheduler.mu.Unlock()
	return t.job.lane.jobs[0] == t.job
}

// wholeLimit is the size beyond which a writer's entry goes to the log in pieces.
func (t *task) wholeLimit() int {
	asReceived := t.job.input.batch.Size()*5/4 + t.bufferSize
	return max(asReceived, min(int(t.scheduler.pipeline.account.Usage().Floor/2), maxWholeEntry))
}

// handOver gives the job's full batches to the publisher, unless they are to become one entry.
func (t *task) handOver() {
	s, j := t.scheduler, t.job
	if len(j.full) == 0 || j.whole() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	j.results = append(j.results, j.full...)
	j.full = j.full[:0]
	s.advanceLocked()
}

// finish leaves all of the job's events in its full batches: in one, if it is to be whole.
func (t *task) finish() outcome {
	j := t.job
	j.freeInput()
	j.closeFilling()
	if !j.whole() || len(j.full) <= 1 {
		return finished
	}
	joined := t.newBatch(j.packedBytes())
	if joined == nil {
		return refused
	}
	for _, piece := range j.full {
		for e := range event.Events(piece.Span()) {
			joined.Append(e)
		}
		piece.Free()
	}
	j.full = append(j.full[:0], joined)
	return finished
}

// packedBytes returns the size of the batches that the lane does not have yet.
func (j *job) packedBytes() int {
	size := 0
	for _, batch := range j.full {
		size += batch.Size()
	}
	if j.filling != nil {
		size += j.filling.Size()
	}
	return size
}

// packMark is how far a job had packed at some moment since its last hand-over.
type packMark struct {
	full     int
	filling  *event.Batch // nil if it held nothing
	contents event.Batch
}

func (j *job) mark() packMark {
	m := packMark{full: len(j.full)}
	if j.filling != nil && j.filling.Len() > 0 {
		m.filling = j.filling
		m.contents = *j.filling
	}
	return m
}

// rewind drops what was packed since a mark. It cannot if the batch has moved to another buffer.
func (j *job) rewind(m packMark) bool {
	if m.filling != nil && m.filling.Buffer() != m.contents.Buffer() {
		return false
	}
	j.closeFilling()
	for _, batch := range j.full[m.full:] {
		if batch != m.filling {
			batch.Free()
		}
	}
	j.full = j.full[:m.full]
	j.filling = m.filling
	if m.filling != nil {
		*j.filling = m.contents
	}
	return true
}
