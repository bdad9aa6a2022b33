package queue

import (
	"bytes"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/wal"
)

const (
	// cachedEntryCost is the charge for a cached entry, less its events.
	cachedEntryCost = 208
	// smallEntry is the size below which a slab of its own would mostly be waste.
	smallEntry = 2 << 10
)

// entryCache is the entries that were offered to a queue in time order, and wait in memory for the
// merge to release them. They are in the WAL too, so any may be dropped. They get at most half of
// what the queue is assured, which leaves room to feed it with the entries before them.
type entryCache struct {
	memory  *memory
	entries map[wal.Position]*offer
	charge  int
}

func chargeOf(o *offer) (heap, total int) {
	if o.buffer == nil {
		heap = cachedEntryCost + len(o.span.Records)
		return heap, heap
	}
	return cachedEntryCost, cachedEntryCost + len(o.buffer.Bytes())
}

// add keeps an entry, or returns why not.
func (c *entryCache) add(o offer) accounting.Reason {
	m := c.memory
	records := o.span.Records
	size := len(records)
	shared := o.buffer != nil && size >= len(o.buffer.Bytes())/2
	switch {
	case shared:
		size = len(o.buffer.Bytes())
	case size >= smallEntry:
		size = accounting.SlabSize(size)
	}
	if c.charge+size+cachedEntryCost > m.assured()/2 {
		return accounting.WriterBacklog
	}
	refusal := m.admit(size)
	switch {
	case refusal != nil:
	case shared:
		o.buffer, refusal = o.buffer.Share(m.account, accounting.Plain)
	case size >= smallEntry:
		o.buffer, refusal = m.account.Alloc(size, accounting.Plain)
		if refusal == nil {
			o.span.Records = append(o.buffer.Bytes()[:0], records...)
		}
	default:
		o.buffer = nil
		o.span.Records = bytes.Clone(records)
	}
	if refusal != nil {
		return refusal.Reason
	}
	if c.entries == nil {
		c.entries = map[wal.Position]*offer{}
	}
	c.entries[wal.Position(o.entry.first)] = &o
	heap, total := chargeOf(&o)
	c.charge += total
	m.addHeap(heap)
	m.addEvents(o.span.Count)
	m.updateCharge()
	return ""
}

// take returns the entry at a position, or nil. The caller passes it to [entryCache.free].
func (c *entryCache) take(at wal.Position) *offer {
	o := c.entries[at]
	if o != nil {
		delete(c.entries, at)
		_, total := chargeOf(o)
		c.charge -= total
		c.memory.addEvents(-o.span.Count)
	}
	return o
}

func (c *entryCache) free(o *offer) {
	heap, _ := chargeOf(o)
	c.memory.addHeap(-heap)
	o.buffer.Free()
}

func (c *entryCache) clear() {
	for at := range c.entries {
		c.free(c.take(at))
		c.memory.released.fire()
	}
	c.entries = nil
}
