package engine

import (
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// job is an emitted batch on its way to the log.
//
// At any moment its events are, in order: results, full, filling, held or overflow, resumed and input.
// Each moves forward as the work goes on.
type job struct {
	source        *input // nil for a job that the engine made
	stamp         event.Stamp
	partial       bool // more events follow under the same stamp
	safe          func(error)
	awaitDelivery bool

	// Set when it joins its lane.
	lane      *lane
	received  int64 // Unix nanoseconds, rising within the lane
	eventless bool

	// Guarded by the scheduler's mutex.
	results   []*event.Batch // filtered, and ready for the log
	first     [1]*event.Batch
	done      bool // no more results will come
	readAhead readAhead

	// mu is held by the task that has the job, except while it is in a filter. So a stop can take the
	// job away from a filter that hangs. It is locked before the scheduler's mutex.
	mu       sync.Mutex
	taken    bool           // by a stop, to be saved
	full     []*event.Batch // filtered, and not yet given to the lane
	filling  *event.Batch
	held     *parkedGroup // filtered, with no memory to pack it into
	overflow *overflow    // the same, of a group too large to hold
	resumed  []*segment   // events that start in the middle of the chain
	input    segment
	largest  int  // about the size of the largest event packed lately
	inPieces bool // a writer's entry has grown too large to be logged as one
}

// segment is a batch that is being read into the filters.
type segment struct {
	batch *event.Batch
	from  chain.Position
	below uint64 // events with a lower offset are repeats
	next  cursor // the filters have finished with the events before it
	// retryUntil is the cursor.events up to which each event gets a group of its own.
	retryUntil int
}

// cursor is a place in a segment.
type cursor struct {
	reader        event.Reader
	events, bytes int // read so far
	undecodable   int // how many of the events were not valid JSON
	ended         bool
}

func newSegment(batch *event.Batch, from chain.Position) segment {
	if batch == nil {
		return segment{next: cursor{ended: true}}
	}
	return segment{batch: batch, from: from, next: cursor{reader: batch.Span().Reader()}}
}

// read adds events to g from a cursor on, and returns the cursor after them.
func (s *segment) read(g *chain.Group, at cursor, maxEvents, maxBytes int) cursor {
	endEvents, endBytes := at.events+maxEvents, at.bytes+maxBytes
	for at.events < endEvents && at.bytes < endBytes {
		e := at.reader.Next(&g.Group)
		if e == nil {
			at.ended = true
			break
		}
		at.events++
		at.bytes += event.RecordOverhead + e.Size()
		if e.Offset() >= s.below {
			g.Events = append(g.Events, e)
			if e.Undecodable() {
				at.undecodable++
			}
		}
	}
	return at
}

func (s *segment) unreadBytes() int { return max(s.batch.Size()-s.next.bytes, 0) }

// fromWriter reports whether the job is an entry of an upstream writer.
func (j *job) fromWriter() bool { return j.stamp.Writer != "" }

// whole reports whether the job is to be logged as one entry. A crash then leaves all of it or none,
// so the writer's retry repeats no event.
func (j *job) whole() bool { return j.fromWriter() && !j.inPieces }

// takesEmissions reports whether emitted events may be put into the job now.
func (j *job) takesEmissions() bool { return !j.fromWriter() && len(j.resumed) == 0 }

// nextSegment returns the segment to read from, or nil if all have been read.
func (j *job) nextSegment() *segment {
	switch {
	case len(j.resumed) > 0:
		return j.resumed[0]
	case j.input.next.ended:
		return nil
	}
	return &j.input
}

// closeFilling adds the batch being filled to the full ones.
func (j *job) closeFilling() {
	if j.filling != nil && j.filling.Len() > 0 {
		j.full = append(j.full, j.filling)
	} else {
		j.filling.Free()
	}
	j.filling = nil
}

// freeInput is for when every event of the input has been packed.
func (j *job) freeInput() {
	if j.input.batch == nil {
		return
	}
	if j.source != nil { // an array of JSON objects was counted as one event
		j.source.counts.events.Add(int64(max(j.input.next.events-j.input.batch.Len(), 0)))
		j.source.CodecFailed(j.input.next.undecodable)
	}
	j.input.batch.Free()
	j.input.batch = nil
}
