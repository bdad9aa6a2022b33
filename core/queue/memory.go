package queue

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

const (
	// chunkCost is the charge for a chunk, and for the span that a delivery makes of it.
	chunkCost = 224
	// headroom is left free by each allocation, for the chunk and the delivery that follow from it.
	headroom = 640

	// maxLoans bounds [loans], and loanRetry is how often a queue asks again for one.
	maxLoans  = 4 << 20
	loanRetry = time.Second
)

// loans is the bytes that all the queues of the process have overdrawn through [memory.borrow]. They
// come out of the process's reserve, so their bound cannot grow with the number of queues.
var loans atomic.Int64

// block is charged memory that chunks and deliveries point into.
type block struct {
	buffer   *accounting.Buffer // nil if the bytes are on the heap
	bytes    []byte             // those written so far
	refs     int
	borrowed bool // it counts towards loans
}

func (b *block) free() int { return cap(b.bytes) - len(b.bytes) }

// put copies a span that fits.
func (b *block) put(span event.Span) event.Span {
	span.Context = b.copy(span.Context)
	span.Records = b.copy(span.Records)
	return span
}

func (b *block) copy(data []byte) []byte {
	if data == nil {
		return nil
	}
	start := len(b.bytes)
	b.bytes = append(b.bytes, data...)
	return b.bytes[start:len(b.bytes):len(b.bytes)]
}

// memory is all that one queue holds, and its charge. Slabs charge the account themselves. Heap bytes
// are added up here, and reach the account at the next updateCharge.
type memory struct {
	account *accounting.Account
	output  string // for messages

	tail     *block // the one that events are copied to
	events   int    // in any chunk or cached entry
	heap     int
	charged  int // the heap bytes that the account knows of
	released signal
}

// assured returns the bytes that the queue gets whatever the other queues do. That is its floor,
// unless it joined while they had borrowed that.
func (m *memory) assured() int {
	usage := m.account.Usage()
	return int(min(usage.Floor, usage.Room))
}

func (m *memory) addHeap(n int) { m.heap += n }

func (m *memory) addEvents(n int) { m.events += n }

// updateCharge brings the account up to date with the heap bytes. Their growth was admitted or
// borrowed beforehand, or else is the bookkeeping of deliveries, which gets half of what is assured.
func (m *memory) updateCharge() {
	switch change := m.heap - m.charged; {
	case change > 0:
		_ = m.account.Reserve(change, accounting.Overdraft) // never refused
	case change < 0:
		m.account.Release(-change, accounting.Plain)
	}
	m.charged = m.heap
}

// admit reports why n more bytes, and headroom, do not fit. It takes nothing.
func (m *memory) admit(n int) *accounting.Refusal {
	m.updateCharge()
	n += headroom
	if usage := m.account.Usage(); usage.Used+int64(n) <= usage.Room {
		return nil
	}
	refusal := m.account.Reserve(n, accounting.Plain)
	if refusal == nil {
		m.account.Release(n, accounting.Plain)
	}
	return refusal
}

// hold counts a new chunk, and keeps its block alive until [memory.release].
func (m *memory) hold(c chunk) chunk {
	c.block.refs++
	m.events += c.span.Count
	m.heap += chunkCost
	return c
}

func (m *memory) release(chunks []chunk) {
	for i := range chunks {
		m.unref(chunks[i].block)
		m.events -= chunks[i].span.Count
	}
	m.heap -= len(chunks) * chunkCost
	clear(chunks)
	m.released.fire()
}

// pin keeps the blocks of chunks alive until [memory.unpin], even if the chunks are released.
func (*memory) pin(chunks []chunk) []*block {
	var blocks []*block
	for i := range chunks {
		if b := chunks[i].block; i == 0 || b != chunks[i-1].block {
			b.refs++
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func (m *memory) unpin(blocks []*block) {
	for _, b := range blocks {
		m.unref(b)
	}
}

func (m *memory) unref(b *block) {
	b.refs--
	if b.refs > 0 {
		return
	}
	if b == m.tail {
		m.tail = nil
	}
	if b.buffer == nil {
		m.heap -= cap(b.bytes)
	}
	if b.borrowed {
		loans.Add(-int64(cap(b.bytes)))
	}
	b.buffer.Free()
}

// tailFor returns a block with at least need bytes free, and up to want if it has to make one. New
// blocks grow with the queue, so that a trickle is charged little and a flood allocates rarely.
func (m *memory) tailFor(need, want int) (*block, *accounting.Refusal) {
	if m.tail != nil && m.tail.free() >= need {
		return m.tail, m.admit(0)
	}
	usage := m.account.Usage()
	size := min(max(want, int(usage.Used/4)), m.account.BufferSize())
	for size > need && usage.Used+int64(accounting.SlabSize(size)+headroom) > usage.Room {
		size /= 2
	}
	size = max(size, need)
	refusal := m.admit(m.chargeFor(size))
	if refusal != nil && refusal.Reason == accounting.OversizedEntry {
		refusal.Detail = fmt.Sprintf("an event needs %d bytes, but the queue of output %q may hold %d at most: "+
			"raise memory.queues or memory.limit, run fewer outputs, or narrow the output's fields or when",
			refusal.Requested, m.output, refusal.Allowed)
		return nil, refusal
	}
	if refusal != nil {
		return m.borrow(need, refusal)
	}
	tail, refusal := m.newBlock(size)
	if refusal == nil {
		m.tail = tail
	}
	return tail, refusal
}

// borrow is the way on for a queue that a reload added, whose floor a stuck neighbour still holds.
// If n bytes were refused although they are within the floor, it overdraws for them, one block at a
// time. Otherwise it returns the refusal.
func (m *memory) borrow(n int, refusal *accounting.Refusal) (*block, *accounting.Refusal) {
	usage := m.account.Usage()
	switch {
	case usage.Room >= usage.Floor, int64(n+headroom) > usage.Floor, n > maxLoans:
		return nil, refusal
	case m.events > 0:
		refusal.Retry = m.released.wait() // the account's would not fire when the queue is merely empty
		return nil, refusal
	case loans.Add(int64(n)) > maxLoans:
		loans.Add(-int64(n))
		refusal.Retry = after(loanRetry)
		return nil, refusal
	}
	b := m.newHeapBlock(n)
	b.borrowed = true
	return b, nil
}

// chargeFor returns what a block of n bytes costs. It is a slab, unless rounding up to one would
// pass the queue's max: then it is exactly n bytes of heap.
func (m *memory) chargeFor(n int) int {
	if size := accounting.SlabSize(n); int64(size+headroom) <= m.account.Usage().Max {
		return size
	}
	return n
}

// newBlock returns a block whose charge has been admitted.
func (m *memory) newBlock(n int) (*block, *accounting.Refusal) {
	if m.chargeFor(n) < accounting.SlabSize(n) {
		return m.newHeapBlock(n), nil
	}
	buffer, refusal := m.account.Alloc(n, accounting.Plain)
	if refusal != nil {
		return nil, refusal
	}
	return &block{buffer: buffer, bytes: buffer.Bytes()[:0]}, nil
}

func (m *memory) newHeapBlock(n int) *block {
	m.heap += n
	return &block{bytes: make([]byte, 0, n)}
}
