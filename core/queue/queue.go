package queue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/queue/internal/merge"
)

// ErrClosed is returned by a log that was closed, and by a queue that was removed.
var ErrClosed = errors.New("the queue is closed")

// Queue is one output's view of a [Log]. It is safe for concurrent use.
type Queue struct {
	log  *Log
	name string
	wake wakeup // for the caller of Next

	mu         *sync.Mutex // the log's
	config     Subscription
	closed     bool
	seeking    bool
	epoch      uint64 // see [delivery.Delivery]
	generation uint64 // rises when work that has dropped the mutex must be abandoned

	memory      memory
	feeder      feeder
	waiting     chunkList
	inFlight    inFlightSet
	retries     retryState
	rebuilder   rebuilder
	deadLetters deadLetterWriter
	counters    counters

	// With a WAL.
	order    order
	silences merge.Silences // outlives each time order

	// Without.
	restored *spillReader // until the spill of the last run is committed
	spill    *spill       // once the log is spilling
}

// backlog is where a queue finds entries that it did not take from memory.
type backlog interface {
	// loadLocked feeds the queue with some of them. It may drop the mutex.
	loadLocked() pause
}

func newQueue(l *Log, s Subscription) *Queue {
	q := &Queue{log: l, name: s.Name, wake: newWakeup(), mu: &l.mu, config: s.withDefaults(l.durable()), epoch: randomID()}
	q.memory = memory{account: s.Account, output: s.Name}
	q.feeder = feeder{queue: q}
	q.waiting = chunkList{memory: &q.memory, maxCharge: math.MaxInt}
	q.inFlight = inFlightSet{memory: &q.memory, wake: q.wake, onTimeout: q.failOverdue, runID: randomID()}
	q.rebuilder = rebuilder{queue: q}
	q.deadLetters = deadLetterWriter{queue: q}
	return q
}

// randomID returns a number that is not 0 and that no other start or seek will have.
func randomID() uint64 { return rand.Uint64N(math.MaxInt64) + 1 }

// Subscribe adds an output's queue.
func (l *Log) Subscribe(s Subscription) (*Queue, error) {
	if s.ByTime && !l.durable() {
		return nil, fmt.Errorf(`output %q: order = "time" needs queue = "wal"`, s.Name)
	}
	q := newQueue(l, s)
	if l.durable() {
		l.importSpill(s.Name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.spilling {
		return nil, ErrClosed
	}
	if l.queueLocked(s.Name) != nil {
		return nil, fmt.Errorf("output %q has a queue already", s.Name)
	}
	q.feeder.next = l.next
	if l.durable() {
		cursor, _ := l.wal.Cursor(q.name)
		q.moveToLocked(checkpointOf(cursor, l.wal.ID()))
		q.commitLocked()
	} else if found, ok := l.spills[q.name]; ok {
		delete(l.spills, q.name)
		q.restored = &spillReader{queue: q, path: l.spillPath(q.name), found: found, resume: l.next}
		q.feeder.next = found.first
	}
	l.queues = append(slices.Clip(l.queues), q)
	return q, nil
}

// Update changes the subscription, but for its name and account. The queue keeps its position, and
// deliveries already made keep their projection.
func (q *Queue) Update(s Subscription) error {
	if s.ByTime && !q.log.durable() {
		return fmt.Errorf(`output %q: order = "time" needs queue = "wal"`, q.name)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return ErrClosed
	}
	q.config = s.withDefaults(q.log.durable())
	q.feeder.refusal = nil
	if q.order != nil {
		q.rewindLocked() // a delivery has one projection, so all of its chunks must have it
	}
	q.advanceLocked()
	q.wake.fire()
	return nil
}

// Remove unsubscribes the queue and frees its memory. It returns the events left undelivered.
func (q *Queue) Remove() (lost int64) {
	l := q.log
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return 0
	}
	lost = q.undeliveredLocked()
	q.closeLocked()
	l.queues = slices.DeleteFunc(slices.Clone(l.queues), func(other *Queue) bool { return other == q })
	if l.durable() {
		l.wal.Forget(q.name)
		l.dropOldestIfFullLocked()
	} else if q.restored != nil {
		l.spills[q.name] = q.restored.found // or the next queue of this name would overwrite the file
	}
	l.notifyLocked()
	for q.deadLetters.running {
		l.sleepLocked(context.Background())
	}
	return lost
}

func (q *Queue) closeLocked() {
	q.closed = true
	q.clearLocked()
}

// clearLocked forgets all that waits or is in flight.
func (q *Queue) clearLocked() {
	q.generation++
	q.waiting.clear()
	q.inFlight.clear()
	if q.order != nil {
		q.order.closeLocked()
	}
	q.deadLetters.interrupt.fire()
	q.feeder.refusal = nil
	q.rebuilder.refusal = nil
	q.memory.updateCharge()
	q.wake.fire()
}

// backlogLocked returns nil if all that the queue is owed comes from memory.
func (q *Queue) backlogLocked() backlog {
	switch {
	case q.order != nil:
		return q.order
	case q.restored.hasMore():
		return q.restored
	}
	return nil
}

// emptyLocked reports whether nothing waits and nothing is in flight.
func (q *Queue) emptyLocked() bool { return q.waiting.empty() && q.inFlight.empty() }

// undeliveredLocked counts the events that the output is still owed. Those not yet fed count even if
// its condition would skip them.
func (q *Queue) undeliveredLocked() int64 {
	unsent := int64(q.waiting.events) + int64(q.log.next-q.feeder.next)
	if q.config.ByTime {
		unsent = max(int64(q.log.next-q.order.checkpointLocked().Offset), 0)
	}
	return unsent + q.inFlight.events()
}
