package socket

import (
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
)

const (
	// readsPerTurn ends a turn that does not fill its batch, as when an endless line is skipped.
	readsPerTurn = 64
	// contextSize is what a context takes in a batch, beyond its metadata.
	contextSize = 2*event.RecordOverhead + 8
	// callbackCharge covers what is kept for one call of WhenSafe, here and in the engine.
	callbackCharge = 256
	// maxCallbacks ends a batch, since they are charged only when it is emitted.
	maxCallbacks = 256
)

// shard is the connections that one server has on one loop. Only that loop touches it.
type shard struct {
	server *Server
	loop   *loop

	conns     map[*Conn]struct{}
	ready     connQueue // those that may have something to do
	scheduled bool      // the loop gives it a turn in the next round
	paused    bool      // it was refused a batch

	current    *Conn              // its session has work left, and goes on before any other
	unread     []byte             // what that session has yet to take
	unreadCopy *accounting.Buffer // holds unread between turns

	batch         *event.Batch
	contextOf     *Conn         // whose context is in force in the batch
	callbacks     []func(error) // to call when the batch is safe
	emittedInTurn bool
	emittedEvents int
}

func (s *shard) enqueue(c *Conn) {
	s.ready.push(c)
	s.loop.schedule(s)
}

// turn serves connections until a batch is full, and reports whether there is more to do. The batch
// is emitted as soon as nothing more is ready, so that no event waits for it to fill.
func (s *shard) turn() bool {
	s.emittedInTurn = false
	for reads := 0; reads < readsPerTurn && !s.emittedInTurn; reads++ {
		if s.current == nil && !s.readNext() {
			break
		}
		if s.current != nil && !s.resumeCurrent() {
			break
		}
	}
	more := !s.paused && (s.current != nil || s.ready.first != nil)
	outOfReads := !s.emittedInTurn && s.current == nil
	if !more || outOfReads {
		s.emit()
	}
	return more
}

// readNext reads from the first ready connection, which becomes the current one unless it has to wait.
// It reports false if the turn is over: none is ready, or the batch has no room for what it may send.
func (s *shard) readNext() bool {
	c := s.ready.first
	switch {
	case c == nil:
		return false
	case c.state != open:
		s.ready.remove(c)
		s.current = c
		return true
	case s.batch != nil && s.batchRoom() < len(s.batch.Buffer().Bytes())/8:
		s.emit()
		return false
	case s.batch == nil && !s.newBatch(0):
		return false
	}
	s.ready.remove(c)
	// Leave a margin for the records' headers, so that a read seldom spills into a second batch.
	size := min(max(s.batchRoom()/16*15-len(c.metadata), 256), readSize)
	size = c.allowedRead(size)
	if size > 0 {
		s.current = c
		s.contextOf = nil // each read has its own time of receipt
		s.unread = c.read(size)
	}
	return true
}

// resumeCurrent lets the current connection's session work, and reports whether it has finished.
func (s *shard) resumeCurrent() bool {
	c := s.current
	taken, done := c.work(s.unread)
	s.unread = s.unread[taken:]
	if done {
		c.sender.Settle()
		s.dropCurrent()
	} else if s.unreadCopy == nil && len(s.unread) > 0 {
		// The next shard will overwrite the loop's buffer. These bytes wait for room, so they are pinned,
		// and the overdraft is one read, since nothing else is read until they are taken.
		s.unreadCopy, _ = s.server.env.Memory.Alloc(len(s.unread), accounting.Pinned|accounting.Overdraft)
		s.unread = append(s.unreadCopy.Bytes()[:0], s.unread...)
	}
	return done
}

func (s *shard) dropCurrent() {
	s.unreadCopy.Free()
	s.unreadCopy = nil
	s.unread = nil
	s.current = nil
}

// events returns how many the shard has produced.
func (s *shard) events() int {
	if s.batch == nil {
		return s.emittedEvents
	}
	return s.emittedEvents + s.batch.Len()
}

func (s *shard) batchRoom() int { return len(s.batch.Buffer().Bytes()) - s.batch.Size() }

// batchFor returns a batch with c's context and room for an event of n bytes, or nil after pausing.
func (s *shard) batchFor(c *Conn, n int) *event.Batch {
	if len(s.callbacks) >= maxCallbacks {
		s.emit()
	}
	if s.contextOf == c && s.batch.Fits(n) {
		return s.batch
	}
	n += contextSize + len(c.metadata)
	if s.batch == nil || !s.batch.Fits(n) {
		s.emit()
		if !s.newBatch(n + event.RecordOverhead) {
			return nil
		}
	}
	s.batch.SetContext(time.Now(), c.metadata)
	s.contextOf = c
	return s.batch
}

// newBatch starts a batch of at least size bytes, or pauses the shard.
func (s *shard) newBatch(size int) bool {
	if s.paused {
		return false
	}
	memory := s.server.env.Memory
	usual := memory.BufferSize()
	size = max(size, usual)
	var buffer *accounting.Buffer
	refusal := s.server.sink.Refusal()
	if refusal == nil || refusal.Retry == nil {
		buffer, refusal = memory.Alloc(size, accounting.Intake)
	}
	if refusal != nil && size > usual {
		for s.server.store.Evict() { // a large event may need what unfinished frames have pinned
		}
	}
	if refusal != nil && mustOverdraw(memory, size, refusal) {
		buffer, refusal = memory.Alloc(size, accounting.Overdraft)
	}
	if refusal != nil {
		s.pause(refusal)
		return false
	}
	s.batch = event.NewBatch(buffer)
	return true
}

// mustOverdraw reports whether a refused batch would wait for good. It is false while anything can
// drain, which bounds the overdraft to one batch.
func mustOverdraw(memory *accounting.Account, size int, refusal *accounting.Refusal) bool {
	if refusal.Reason == accounting.OversizedEntry { // a reload has shrunk the account below max_event_size
		usage := memory.Usage()
		return usage.Used == usage.Pinned
	}
	return intake.PinnedOut(memory, size, refusal)
}

// pause stops reading until asking again may succeed.
func (s *shard) pause(refusal *accounting.Refusal) {
	server := s.server
	server.sink.Refused(refusal)
	server.clock.pause()
	s.paused = true
	s.loop.pausedAt = time.Now()
	var timeout <-chan time.Time
	if refusal.Reason == accounting.OversizedEntry { // its Retry does not close when the account has drained
		timeout = time.After(retryInterval)
	}
	server.pauses.Go(func() {
		select {
		case <-refusal.Retry:
		case <-timeout:
		case <-server.stopped:
			return
		}
		s.loop.post(func() {
			s.paused = false
			server.clock.resume()
			s.loop.schedule(s)
		})
	})
}

// emit passes on the batch, if it has events or anybody waits for it to be safe.
func (s *shard) emit() {
	batch := s.batch
	callbacks := s.callbacks
	s.loop.coalescer.events += s.events() - s.emittedEvents
	s.emittedEvents = s.events()
	s.batch = nil
	s.contextOf = nil
	s.callbacks = nil
	switch {
	case len(callbacks) > 0:
		s.emitWithCallbacks(batch, callbacks)
	case batch != nil && batch.Len() > 0:
		s.server.sink.Emit(batch, nil)
	default:
		batch.Free()
		return
	}
	s.emittedInTurn = true
}

func (s *shard) emitWithCallbacks(batch *event.Batch, callbacks []func(error)) {
	memory, sink := s.server.env.Memory, s.server.sink
	// With ack = "delivered" callbacks outlive their batch, so they must slow the senders themselves.
	// The overdraft is one batch's, since the next batch is refused while the account is overdrawn.
	charge := len(callbacks) * callbackCharge
	_ = memory.Reserve(charge, accounting.Overdraft)
	sink.Emit(batch, func(err error) {
		memory.Release(charge, accounting.Plain)
		if err == nil {
			// Past the deadline, an earlier batch of the same window may have been given up on.
			err = sink.Draining().Err()
		}
		s.loop.post(func() {
			for _, callback := range callbacks {
				callback(err)
			}
		})
	})
}
