package lookup

import (
	"context"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

// callsAhead times the concurrency is how many calls may be open, so that a slow one does not idle the rest.
const callsAhead = 8

// Call is a question on its way.
type Call struct {
	Question string

	memory  *accounting.Account
	charged int
	oldest  chan struct{} // closed when all calls before it are over, and their memory given back
	done    chan struct{}
	answer  Answer
	settled bool
}

// AwaitTurn waits until the call may take n more bytes. Only the oldest call may, and it is never refused.
func (c *Call) AwaitTurn(ctx context.Context, n int) error {
	select {
	case <-c.oldest:
		_ = c.memory.Reserve(n, accounting.Overdraft) // never refused
		c.charged += n
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// batch is the questions of one call of [Filter.Filter]. Calls start in the order in which they were
// asked, so the oldest never waits for a worker behind those that wait for their turn.
type batch struct {
	*Filter
	ctx    context.Context
	cancel context.CancelFunc
	now    time.Time

	slots  []slot // one for each question
	taken  int    // how many of their answers have been taken
	open   int    // calls that are not settled
	shared map[string]*Call
	// overdrawn says that memory was refused. No more events are asked until the open calls are settled.
	overdrawn bool

	queue   chan *Call
	workers int // each has a descriptor
	running sync.WaitGroup
}

// slot has a call, or else the answer.
type slot struct {
	call   *Call
	answer Answer
}

func newBatch(ctx context.Context, f *Filter) *batch {
	b := &batch{Filter: f, now: time.Now(), shared: map[string]*Call{}}
	b.ctx, b.cancel = context.WithCancel(ctx)
	return b
}

// hasRoom reports whether to ask for a later event too. With no call open there is nothing to gain by it.
func (b *batch) hasRoom() bool {
	return b.open > 0 && b.open < callsAhead*b.Concurrency && !b.overdrawn
}

func (b *batch) add(question []byte) {
	var s slot
	switch known := b.cache.Get(question); {
	case question == nil:
	case known != nil && b.now.Before(known.expires):
		b.hits.Add(1)
		s.answer = known.Answer
	case b.shared[string(question)] != nil:
		b.hits.Add(1)
		s.call = b.shared[string(question)]
	default:
		s.call = b.start(string(question))
	}
	b.slots = append(b.slots, s)
}

func (b *batch) start(question string) *Call {
	c := &Call{Question: question, memory: b.env.Memory, charged: b.CallSize + 2*len(question)}
	c.oldest = make(chan struct{})
	c.done = make(chan struct{})
	// The batch itself is charged, and only this work can free it, so the first calls may overdraw.
	if c.memory.Reserve(c.charged, accounting.Plain) != nil {
		_ = c.memory.Reserve(c.charged, accounting.Overdraft) // never refused
		b.overdrawn = true
	}
	if b.CacheSize > 0 {
		b.shared[question] = c
	}
	b.open++
	b.calls.Add(1)
	if b.workers < min(b.open, b.Concurrency) {
		b.addWorker()
	}
	b.queue <- c
	return c
}

func (b *batch) addWorker() {
	use := accounting.Plain
	if b.workers == 0 {
		use = accounting.Overdraft
		b.queue = make(chan *Call, callsAhead*b.Concurrency+b.Questions)
	}
	if b.env.Descriptors.Take(1, use) != nil {
		return
	}
	b.workers++
	b.running.Go(func() {
		for c := range b.queue {
			b.fetch(c)
		}
	})
}

func (b *batch) fetch(c *Call) {
	defer close(c.done)
	defer func() {
		if value := recover(); value != nil {
			b.env.Log.Error("a lookup panicked", "panic", value)
		}
	}()
	c.answer = Answer{Outcome: Failed}
	if b.ctx.Err() == nil {
		c.answer = b.Fetch(b.ctx, c)
	}
}

// next waits for the answer to the oldest question.
func (b *batch) next() Answer {
	s := b.slots[b.taken]
	b.slots[b.taken] = slot{}
	b.taken++
	if b.taken == len(b.slots) {
		b.slots = b.slots[:0]
		b.taken = 0
	}
	if s.call == nil {
		return s.answer
	}
	if !s.call.settled {
		b.settle(s.call)
	}
	return s.call.answer
}

// settle waits for a call, and moves its answer to the cache.
func (b *batch) settle(c *Call) {
	close(c.oldest)
	<-c.done
	c.settled = true
	c.memory.Release(c.charged, accounting.Plain)
	delete(b.shared, c.Question)
	b.open--
	b.overdrawn = b.overdrawn && b.open > 0
	if b.ctx.Err() != nil {
		return
	}
	b.now = time.Now()
	if c.answer.Outcome == Failed {
		b.failures.Add(1)
	}
	if b.CacheSize > 0 && c.answer.TTL > 0 {
		const cachedSize = 96
		b.cache.Put([]byte(c.Question), cached{c.answer, b.now.Add(c.answer.TTL)}, cachedSize+cap(c.answer.Data)+cap(c.answer.Meta))
	}
}

// close ends the calls that are still open.
func (b *batch) close() {
	b.cancel()
	for len(b.slots) > 0 {
		b.next()
	}
	if b.workers > 0 {
		close(b.queue)
		b.running.Wait()
		b.env.Descriptors.Release(b.workers)
	}
}
