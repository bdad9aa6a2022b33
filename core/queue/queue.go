package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue/internal/merge"
)

// ErrClosed is returned by a log that was closed, and by a queue that was removed.
var ErrClosed = errors.New("the queue is closed")

// Subscription describes one output's queue.
type Subscription struct {
	// Name is the output's. It keys the queue's position and its dead letters.
	Name string
	// Account is charged for all that the queue holds. The caller opens and closes it.
	Account *accounting.Account
	// When selects events, or all if nil. It is called concurrently, and maybe twice for an event.
	When func(*event.Event) bool
	// Fields are those to keep, or all if nil.
	Fields []event.Path

	// MaxEvents and MaxBytes bound a delivery, and Linger is how long it may wait to fill.
	MaxEvents, MaxBytes int
	Linger              time.Duration
	// MaxInFlight bounds the deliveries that await an answer.
	MaxInFlight int
	// MaxQueuedEvents bounds the events in memory, unless it is 0.
	MaxQueuedEvents int
	// AckTimeout, unless 0, is how long after it was written a delivery counts as refused.
	AckTimeout time.Duration
	// DropWhenFull makes the output lose events rather than hold the pipeline back.
	DropWhenFull bool
	// WhenOversized says what becomes of an event that is larger than the queue may ever hold.
	WhenOversized OversizedPolicy
	// RetryDelay, if not nil, returns how long the cause of a retry asks the output to wait. It is
	// called with the log locked. See [Queue.RetryAt].
	RetryDelay func(cause error) time.Duration

	// ByTime delivers by (time, writer, sequence) rather than by arrival. It needs a WAL.
	ByTime bool
	// Writers are waited for even before they have spoken. The local writer is "".
	Writers []string
	// MaxWait, unless 0, is how long a silent writer is waited for.
	MaxWait time.Duration
}

// OversizedPolicy is what a queue does at an event that is larger than it may ever hold.
type OversizedPolicy uint8

// The policies.
const (
	// OversizedDefault is OversizedStop with a WAL, and OversizedDeadLetter without.
	OversizedDefault OversizedPolicy = iota
	// OversizedStop stops the output until the event fits, or a seek passes it.
	OversizedStop
	// OversizedDeadLetter makes the event a dead letter, and goes on.
	OversizedDeadLetter
)

func (s Subscription) withDefaults() Subscription {
	s.MaxEvents, s.MaxBytes = cmp.Or(s.MaxEvents, math.MaxInt), cmp.Or(s.MaxBytes, math.MaxInt)
	s.MaxInFlight = max(s.MaxInFlight, 1)
	return s
}

// Queue is one output's view of a [Log]. It is safe for concurrent use.
type Queue struct {
	log     *Log
	name    string
	account *accounting.Account
	wake    chan struct{} // for the caller of Next

	mu     *sync.Mutex // the log's
	config Subscription
	closed bool
	run    uint64 // fences answers
	epoch  uint64
	turn   uint64 // rises when work begun before it must be abandoned

	next      uint64         // the offset up to which it has been fed
	nextTime  int64          // of the entry that it was last fed from
	backlog   backlog        // nil if everything comes from memory
	order     order          // the backlog, if that is a WAL
	silences  merge.Silences // outlives each time order
	seeking   bool
	readError error               // why the WAL cannot be read
	stalled   *accounting.Refusal // why the next redelivery has no memory
	refusal   *accounting.Refusal // why feeding last stopped short
	restored  *restored           // until the spill of the last run is committed
	spill     *spill              // once the log is spilling
	holding   bool                // an Append waits for this queue

	pieces                      []piece
	waitingEvents, waitingBytes int // in pieces
	batchLimit                  int // on the charge for a delivery of several events
	tail                        *block
	heldEvents                  int // in any piece, those of records too
	overhead, charged           int // heap bytes: as they are, and as the account knows them
	released                    signal

	records     []*record // by serial
	serial      uint64    // of the latest record
	recordBytes int
	due         int // records that await redelivery
	leases      []lease
	timeout     *time.Timer
	burying     bool
	interrupt   chan struct{} // ends a wait of the burial
	burialError error         // why dead letters cannot be written

	accepted, redeliveries, late int64
	failures                     int
	lastFailure                  string
	retryAt                      time.Time
	rejections                   map[accounting.Reason]int64
	latestReason                 accounting.Reason
	latestAt                     time.Time
}

// backlog is where a queue finds entries that it did not take from memory.
type backlog interface {
	// load feeds the queue with some of them. It is called with the mutex, and may drop it.
	load() pause
	// close gives back the memory that it holds.
	close()
}

// Subscribe adds an output's queue.
func (l *Log) Subscribe(s Subscription) (*Queue, error) {
	if s.ByTime && !l.durable() {
		return nil, fmt.Errorf(`output %q: order = "time" needs queue = "wal"`, s.Name)
	}
	q := &Queue{log: l, mu: &l.mu, name: s.Name, account: s.Account, config: s.withDefaults(),
		wake: make(chan struct{}, 1), run: newIdentity(), epoch: newIdentity(), batchLimit: math.MaxInt}
	if l.durable() {
		l.importSpill(s.Name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.spilling {
		return nil, ErrClosed
	}
	if slices.ContainsFunc(l.queues, func(other *Queue) bool { return other.name == s.Name }) {
		return nil, fmt.Errorf("output %q has a queue already", s.Name)
	}
	q.next = l.next
	if l.durable() {
		cursor, _ := l.wal.Cursor(q.name)
		q.follow(placeOf(cursor, l.wal.ID()))
		q.commit()
	} else if found, ok := l.spills[q.name]; ok {
		delete(l.spills, q.name)
		q.restore(found)
	}
	l.queues = append(slices.Clip(l.queues), q)
	return q, nil
}

// newIdentity returns a number that is not 0 and that no other start or seek will have.
func newIdentity() uint64 { return rand.Uint64N(math.MaxInt64) + 1 }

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
	q.config, q.refusal = s.withDefaults(), nil
	if q.order != nil {
		q.rewind() // a record has one projection, so all of its pieces must have it
		q.advance()
	}
	q.wakeUp()
	q.log.changed.fire()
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
	lost = q.undelivered()
	q.close()
	l.queues = slices.DeleteFunc(slices.Clone(l.queues), func(other *Queue) bool { return other == q })
	if l.durable() {
		l.wal.Forget(q.name)
		l.shedIfFull()
	} else if q.restored != nil {
		l.spills[q.name] = q.restored.found // or the next queue of this name would overwrite the file
	}
	l.progress()
	for q.burying {
		l.sleep(context.Background())
	}
	return lost
}

func (q *Queue) close() {
	q.closed = true
	q.clear()
}

// clear forgets every piece and record.
func (q *Queue) clear() {
	q.turn++
	q.dropPieces()
	for len(q.records) > 0 {
		q.forget(q.records[len(q.records)-1])
	}
	if q.backlog != nil {
		q.backlog.close()
	}
	select {
	case q.interrupt <- struct{}{}:
	default:
	}
	q.refusal, q.stalled = nil, nil
	q.balance()
	q.wakeUp()
}

func (q *Queue) wakeUp() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// committed returns the offset before which the output needs nothing. In time order, where no one
// offset says that, it is as far from the log's end as there are events still to settle.
func (q *Queue) committed() uint64 {
	switch {
	case len(q.records) > 0:
		return min(q.records[0].first, q.log.next)
	case q.order != nil:
		return min(q.order.passed(), q.log.next)
	case len(q.pieces) > 0:
		return q.pieces[0].span.First
	}
	return q.next
}

// undelivered counts the events that the output is still owed. Those not yet fed count even if its
// condition would skip them.
func (q *Queue) undelivered() int64 {
	n := int64(q.waitingEvents) + int64(q.log.next-q.next)
	if q.config.ByTime {
		n = max(int64(q.log.next-q.order.passed()), 0)
	}
	for _, r := range q.records {
		n += int64(r.members.count() + r.rejectedCount())
	}
	return n
}
