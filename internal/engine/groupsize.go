package engine

import (
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

const (
	// A group is small enough to stay in the processor's cache from one filter to the next.
	groupEvents = 64
	groupBytes  = 32 << 10
	// A filter that waits pays for each call, so it gets larger groups.
	blockingFactor = 8
	// groupTime is the processor time that a group should take at most.
	groupTime = 2 * time.Millisecond

	growthScale = 256
	// maxGrowth bounds what one odd batch can make the next ones allocate.
	maxGrowth = 16 * growthScale
)

// groupSizes learns what a pipeline's filters do to events, and so how many to filter at once and how
// much room to make for them. Workers update it without a lock: any recent value will do.
type groupSizes struct {
	factor atomic.Int64 // of groupEvents and groupBytes
	events atomic.Int64 // in the next group
	growth atomic.Int64 // how large filtering lately made events, in 256ths of what they were
}

// groupCost is what it took to filter and pack a group.
type groupCost struct {
	events, bytes   int // read
	packed, scratch int // bytes
	cpu             time.Duration
}

// reset starts with single events, since nothing is known of a new chain.
func (s *groupSizes) reset(blocking bool) {
	factor := int64(1)
	if blocking {
		factor = blockingFactor
	}
	s.factor.Store(factor)
	s.events.Store(1)
	s.growth.CompareAndSwap(0, growthScale)
}

// limits returns how much to read into the next group.
func (s *groupSizes) limits(bufferSize int) (events, bytes int) {
	return int(s.events.Load()), min(groupBytes*int(s.factor.Load()), bufferSize/2)
}

// reduced reports whether groups are kept below their usual size.
func (s *groupSizes) reduced() bool { return s.events.Load() < groupEvents*s.factor.Load() }

// shrinkTo makes the next group no larger than the given number of events.
func (s *groupSizes) shrinkTo(events int) {
	s.events.Store(min(s.events.Load(), int64(max(events, 1))))
}

// estimate returns what so many bytes of input are likely to become, with a margin.
func (s *groupSizes) estimate(bytes int) int {
	const contextRecord = 512
	grown := int(int64(bytes) * s.growth.Load() / growthScale)
	return grown + grown/16 + contextRecord
}

// learn sizes the next group so that it takes about groupTime, half the ordinary scratch memory and
// one buffer at most. Groups shrink at once, and grow by steps.
func (s *groupSizes) learn(c groupCost, bufferSize int) {
	if c.events == 0 {
		return
	}
	load := max(float64(c.cpu)/float64(groupTime), float64(c.scratch)/(event.OrdinaryScratch/2), float64(c.packed)/float64(bufferSize))
	known := s.events.Load()
	next := min(4*known, groupEvents*s.factor.Load())
	if load*float64(next) > float64(c.events) {
		next = max(int64(float64(c.events)/load), 1)
	}
	if next != known {
		s.events.Store(next)
	}

	growth := min(int64(c.packed)*growthScale/int64(c.bytes), maxGrowth)
	if known := s.growth.Load(); growth > known || growth < known-known/16 {
		s.growth.Store(max(growth, known-known/16))
	}
}
