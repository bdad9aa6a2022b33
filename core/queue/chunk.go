package queue

import (
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// chunk is consecutive events of one entry, or those of them that the output selects, in a queue's memory.
type chunk struct {
	span   event.Span
	block  *block
	entry  interval // the positions in the WAL of the entry that it is from
	sparse bool     // its offsets may have gaps
	since  time.Time
}

// offsetsOf lists the offsets of the events in chunks.
func offsetsOf(chunks []chunk) intervalList {
	var offsets intervalBuilder
	for i := range chunks {
		c := &chunks[i]
		if !c.sparse {
			offsets.add(interval{c.span.First, c.span.First + uint64(c.span.Count)})
			continue
		}
		for e := range event.Events(c.span) {
			offsets.addOne(e.Offset())
		}
	}
	return offsets.finish()
}

// chunkList is the events that wait for a delivery, oldest first.
type chunkList struct {
	memory        *memory
	chunks        []chunk
	events, bytes int
	maxCharge     int // bounds the bytes and chunks of a delivery of several events
}

func (l *chunkList) empty() bool { return len(l.chunks) == 0 }

func (l *chunkList) oldest() *chunk { return &l.chunks[0] }

func (l *chunkList) hasWaited(d time.Duration) bool {
	return !l.empty() && time.Since(l.oldest().since) >= d
}

// fills reports whether the list has enough for a full delivery.
func (l *chunkList) fills(maxEvents, maxBytes int) bool {
	return l.events >= maxEvents || l.bytes >= maxBytes || l.events > 0 && l.bytes+len(l.chunks)*chunkCost >= l.maxCharge
}

func (l *chunkList) push(c chunk) {
	c.since = time.Now()
	l.chunks = append(l.chunks, l.memory.hold(c))
	l.events += c.span.Count
	l.bytes += len(c.span.Records)
}

func (l *chunkList) clear() {
	l.memory.release(l.chunks)
	*l = chunkList{memory: l.memory, maxCharge: l.maxCharge}
}

// takeBatch removes a delivery's worth of chunks, splitting the last if need be. The caller releases them.
func (l *chunkList) takeBatch(maxEvents, maxBytes int) []chunk {
	left := struct{ events, bytes, charge int }{maxEvents, maxBytes, l.maxCharge}
	whole := 0
	for ; whole < len(l.chunks); whole++ {
		span := &l.chunks[whole].span
		left.charge -= chunkCost + len(span.Context)
		left.bytes = min(left.bytes, left.charge)
		if span.Count > left.events || len(span.Records) > left.bytes {
			break
		}
		left.events -= span.Count
		left.bytes -= len(span.Records)
		left.charge -= len(span.Records)
	}
	batch := append(make([]chunk, 0, whole+1), l.chunks[:whole]...)
	if whole < len(l.chunks) && left.events > 0 && worthToppingUp(batch) {
		next := &l.chunks[whole]
		switch head, rest := next.span.Cut(left.events, left.bytes); {
		case whole > 0 && len(head.Records) > left.bytes: // not even its first event fits
		case rest.Count == 0: // a single event above the limit goes alone
			batch = append(batch, *next)
			whole++
		default:
			batch = append(batch, l.split(next, head, rest))
		}
	}
	clear(l.chunks[:whole])
	l.chunks = l.chunks[whole:]
	if l.empty() {
		l.chunks = nil
	}
	for i := range batch {
		l.events -= batch[i].span.Count
		l.bytes -= len(batch[i].span.Records)
	}
	return batch
}

// split leaves rest in a chunk, and returns a new one for head.
func (l *chunkList) split(c *chunk, head, rest event.Span) chunk {
	first := *c
	first.span = head
	c.span = rest
	if c.sparse {
		c.span = anchored(rest)
	}
	l.memory.addEvents(-head.Count) // hold counts them again
	return l.memory.hold(first)
}

// worthToppingUp is false for a batch so large that more events would save less than it costs to walk
// through a chunk for the place to split it.
func worthToppingUp(batch []chunk) bool {
	const large = 384 << 10
	size := 0
	for i := range batch {
		size += len(batch[i].span.Records)
	}
	return size < large
}
