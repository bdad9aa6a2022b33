package engine

import (
	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

const (
	// A group is small enough to stay in the processor's cache from one filter to the next.
	groupEvents = 64
	groupBytes  = 32 << 10
	// A filter that waits pays for each call, so it gets larger groups.
	blockingFactor = 8

	growthScale = 256
	// mostGrowth bounds what one odd batch can make the next ones allocate.
	mostGrowth = 16 * growthScale
)

type outcome int

const (
	finished    outcome = iota
	refused             // memory
	interrupted         // by the chain's retirement
)

// task is a worker's turn at a job: it reads a group of events, filters it and packs the result.
type task struct {
	*job
	lane    *lane
	chain   *chain
	scratch *scratch

	bufferSize int
}

func (t *task) run() outcome {
	p := t.lane.pipeline
	if p.draining.Err() != nil {
		return interrupted
	}
	t.bufferSize = p.account.BufferSize()
	if t.held != nil {
		t.scratch = t.release()
		if !t.pack() {
			return t.park()
		}
	}
	for {
		start, read := t.reader, t.read
		size := t.readGroup()
		if t.read == read {
			return finished
		}
		// Make room first: it is cheaper to read a group again than to hold it filtered.
		if !t.makeRoom(t.estimate(size)) {
			t.reader, t.read = start, read
			return refused
		}
		p.taps.offer(StageInput, t.scratch.events)
		if !t.chain.filter(t.scratch) {
			t.reader, t.read = start, read
			return interrupted
		}
		p.taps.offer(StageFiltered, t.scratch.events)
		batch, before := t.filling, t.filling.Size()
		t.unread -= size
		if !t.pack() {
			return t.park()
		}
		if batch == t.filling {
			t.learn(size, batch.Size()-before)
		}
	}
}

// park leaves the worker's scratch, with the events that it still holds, to the job.
func (t *task) park() outcome {
	t.hold(t.scratch)
	t.scratch = new(scratch)
	return refused
}

// readGroup fills the scratch with the next events, and returns their packed size.
func (t *task) readGroup() (size int) {
	s, events, bytes := t.scratch, groupEvents, groupBytes
	if t.chain.workers.blocking {
		events, bytes = events*blockingFactor, bytes*blockingFactor
	}
	bytes = min(bytes, t.bufferSize/2)
	s.reset()
	for ; events > 0 && size < bytes; events-- {
		e := t.reader.Next(&s.group)
		if e == nil {
			break
		}
		t.read++
		size += event.RecordOverhead + e.Size()
		if e.Offset() >= t.below {
			s.events = append(s.events, e)
		}
	}
	return size
}

// estimate returns what so many bytes of input are likely to become, with a margin.
func (t *task) estimate(size int) int {
	const context = 512
	grown := int(int64(size) * t.lane.growth.Load() / growthScale)
	return grown + grown/16 + context
}

func (t *task) learn(before, after int) {
	growth := min(int64(after)*growthScale/int64(before), mostGrowth)
	if known := t.lane.growth.Load(); growth > known || growth < known-known/16 {
		t.lane.growth.Store(max(growth, known-known/16))
	}
}

// pack moves the scratch's events to batches. If memory is refused, the rest stay in the scratch.
func (t *task) pack() bool {
	s := t.scratch
	for i, e := range s.events {
		if (t.filling == nil || !t.filling.Fits(t.largest)) && !t.makeRoom(t.largest) {
			s.events = s.events[i:]
			return false
		}
		before := t.filling.Size()
		t.filling.Append(e)
		t.largest = max(t.largest, t.filling.Size()-before)
	}
	t.largest /= 2 // so that one large event does not size every later buffer
	return true
}

// makeRoom sees to it that the batch being filled has room for need bytes. A batch that must stay
// whole is left to grow by itself.
func (t *task) makeRoom(need int) bool {
	if t.filling != nil && (t.whole() || t.filling.Fits(need)) {
		return true
	}
	size := t.estimate(max(t.unread, 0)) + t.largest
	if !t.whole() {
		size = min(size, t.bufferSize)
	}
	size = max(size, need+event.RecordOverhead)

	l := t.lane
	l.mu.Lock()
	if t.filling != nil && t.filling.Len() > 0 {
		t.results = append(t.results, t.filling)
		l.advance()
	} else {
		t.filling.Free()
	}
	t.filling = nil
	use := accounting.Plain
	if l.mayOverdraw(t.job) {
		use = accounting.Overdraft
	}
	l.mu.Unlock()

	buffer, refusal := l.pipeline.account.Alloc(size, use)
	if refusal != nil {
		return false
	}
	t.filling = event.NewBatch(buffer)
	return true
}
