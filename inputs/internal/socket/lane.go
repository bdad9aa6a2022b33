package socket

import (
	"context"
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
	// scratchRetry is how often a full disk is tried again.
	scratchRetry = time.Second
)

// lane is the connections that one server has on one loop. Only that loop touches it.
type lane struct {
	run  *run
	loop *loop

	conns       map[*Conn]struct{}
	first, last *Conn // the queue of those that may have something to do
	due, paused bool

	current *Conn              // its session has work left, and goes on before any other
	unread  []byte             // what that session has yet to take
	kept    *accounting.Buffer // holds unread between turns

	batch  *event.Batch
	owner  *Conn // whose context is in force in the batch
	safe   []func(error)
	filled bool // a batch was emitted in this turn
	count  int  // of the events emitted
}

func (l *lane) enqueue(c *Conn) {
	if c.queued {
		return
	}
	if l.last == nil {
		l.first = c
	} else {
		l.last.next = c
	}
	c.previous, c.queued, l.last = l.last, true, c
	l.loop.schedule(l)
}

func (l *lane) dequeue() *Conn {
	c := l.first
	l.unqueue(c)
	return c
}

func (l *lane) unqueue(c *Conn) {
	if !c.queued {
		return
	}
	if c.previous == nil {
		l.first = c.next
	} else {
		c.previous.next = c.next
	}
	if c.next == nil {
		l.last = c.previous
	} else {
		c.next.previous = c.previous
	}
	c.previous, c.next, c.queued = nil, nil, false
}

// turn serves connections until a batch is full, and reports whether there is more to do. The batch
// is emitted as soon as nothing more is ready: no event waits for company.
func (l *lane) turn() bool {
	l.filled = false
	for reads := 0; reads < readsPerTurn && !l.filled; reads++ {
		if l.current == nil && (l.first == nil || !l.serveNext()) {
			break
		}
		if l.current != nil && !l.resume() {
			break
		}
	}
	more := !l.paused && (l.current != nil || l.first != nil)
	if !more || !l.filled && l.current == nil {
		l.emit()
	}
	return more
}

// serveNext reads from the first connection in the queue, if there is room for what it may send.
func (l *lane) serveNext() bool {
	if l.first.state != open {
		l.current = l.dequeue()
		return true
	}
	if l.run.store.Stuck() {
		l.pauseForDisk()
		return false
	}
	if l.batch != nil && l.free() < len(l.batch.Buffer().Bytes())/8 {
		l.emit()
		return false
	}
	if l.batch == nil && !l.newBatch(0) {
		return false
	}
	// Leave a margin for the records' headers, so that a read seldom spills into a second batch.
	size := min(max(l.free()/16*15-len(l.first.metadata), 256), readSize)
	l.current, l.owner = l.dequeue(), nil
	l.unread = l.current.read(l.loop.buffer[:size])
	return true
}

// resume lets the current connection work, and reports whether it has finished.
func (l *lane) resume() bool {
	taken, done := l.current.work(l.unread)
	l.unread = l.unread[taken:]
	if done {
		l.dropCurrent()
	} else if l.kept == nil && len(l.unread) > 0 {
		// The loop's buffer is the next lane's now. These bytes wait for room, so they are pinned.
		l.kept, _ = l.run.memory.Alloc(len(l.unread), accounting.Pinned|accounting.Overdraft)
		l.unread = append(l.kept.Bytes()[:0], l.unread...)
	}
	return done
}

func (l *lane) dropCurrent() {
	l.kept.Free()
	l.current, l.unread, l.kept = nil, nil, nil
}

// events returns how many the lane has produced.
func (l *lane) events() int {
	if l.batch == nil {
		return l.count
	}
	return l.count + l.batch.Len()
}

func (l *lane) free() int { return len(l.batch.Buffer().Bytes()) - l.batch.Size() }

func (l *lane) room(c *Conn, n int) *event.Batch {
	if len(l.safe) >= maxCallbacks {
		l.emit()
	}
	if l.owner == c && l.batch.Fits(n) {
		return l.batch
	}
	n += contextSize + len(c.metadata)
	if l.batch == nil || !l.batch.Fits(n) {
		l.emit()
		if !l.newBatch(n + event.RecordOverhead) {
			return nil
		}
	}
	l.batch.SetContext(time.Now(), c.metadata)
	l.owner = c
	return l.batch
}

// newBatch starts a batch of at least size bytes, or pauses the lane.
func (l *lane) newBatch(size int) bool {
	if l.paused {
		return false
	}
	r := l.run
	usual := r.memory.BufferSize()
	refusal := r.sink.Refusal()
	if refusal == nil || refusal.Retry == nil {
		var buffer *accounting.Buffer
		buffer, refusal = r.memory.Alloc(max(size, usual), accounting.Intake)
		if refusal == nil {
			l.batch = event.NewBatch(buffer)
			return true
		}
	}
	for evicting := size > usual; evicting; {
		evicting = r.store.Evict() // a large event may need what unfinished frames have pinned
	}
	size = max(size, usual)
	if refusal.Reason == accounting.OversizedEntry || intake.PinnedOut(r.memory, size, refusal) {
		buffer, _ := r.memory.Alloc(size, accounting.Overdraft)
		l.batch = event.NewBatch(buffer)
		return true
	}
	r.sink.Refused(refusal)
	l.pause(refusal.Retry, func() {})
	return false
}

func (l *lane) pauseForDisk() {
	ctx, cancel := context.WithTimeout(context.Background(), scratchRetry)
	l.pause(ctx.Done(), cancel)
}

func (l *lane) pause(until <-chan struct{}, cleanUp func()) {
	l.paused, l.loop.pausedAt = true, time.Now()
	l.run.clock.pause()
	go func() {
		defer cleanUp()
		select {
		case <-until:
		case <-l.run.ended:
			return
		}
		l.loop.post(func() {
			l.paused = false
			l.run.clock.resume()
			l.loop.schedule(l)
		})
	}()
}

func (l *lane) emit() {
	batch, callbacks, memory := l.batch, l.safe, l.run.memory
	l.batch, l.owner, l.safe = nil, nil, nil
	if batch != nil {
		l.count += batch.Len()
	}
	switch {
	case len(callbacks) > 0:
		// With ack = "delivered" these outlive the batch, so they must slow the senders themselves.
		charge := len(callbacks) * callbackCharge
		_ = memory.Reserve(charge, accounting.Overdraft)
		l.run.sink.Emit(batch, func(err error) {
			memory.Release(charge, accounting.Plain)
			if err == nil {
				// Past the deadline, an earlier batch of the same window may have been given up on.
				err = l.run.sink.Draining().Err()
			}
			l.loop.post(func() {
				for _, callback := range callbacks {
					callback(err)
				}
			})
		})
	case batch != nil && batch.Len() > 0:
		l.run.sink.Emit(batch, nil)
	default:
		batch.Free()
		return
	}
	l.filled = true
}

// abandon closes every connection at the shutdown deadline.
func (l *lane) abandon() {
	l.run.abandoned.Add(int64(len(l.unread)))
	l.dropCurrent()
	l.emit()
	for c := range l.conns {
		l.run.abandoned.Add(int64(c.wire.unread()))
		c.Close()
	}
}
