package queue

import (
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue/internal/merge"
	"github.com/pipeline/pipeline/core/wal"
)

const (
	// headCost is the charge for a head, from its release until its events are in flight.
	headCost = 192
	// longBlock is how long a writer may hold the merge back before that is worth a warning.
	longBlock = 5 * time.Second
)

// timeOrder feeds a queue with the entries that a merge releases.
type timeOrder struct {
	queue   *Queue
	merge   *merge.Merge // used without the mutex, by the caller of Next alone
	at      checkpoint
	cache   entryCache
	heads   []head // oldest first
	feeding bool   // the last head is not wholly fed: the feeder's next offset lies in it

	wait       *merge.Wait // what the merge last returned, unless that was a head
	awaiting   bool        // the merge is blocked, and that writer has sent nothing since
	passedOver []string    // writers not to wait for while the WAL is full
	warned     time.Time
}

// head is an entry that the merge has released, and whose events are not all in flight or skipped.
type head struct {
	merge.Head
	from uint64 // its first offset that the checkpoint has not passed
}

func (h *head) holds(offset uint64) bool { return h.Offset <= offset && offset < endOf(&h.Entry) }

func newTimeOrderLocked(q *Queue, from checkpoint) *timeOrder {
	if !from.byTime {
		from.byTime = true
		from.progress = merge.At(from.Position)
		from.partial = []uint64{from.Offset}
	}
	if q.silences == nil {
		q.silences = merge.Silences{}
	}
	options := merge.Options{Writers: q.config.Writers, MaxWait: q.config.MaxWait, Silences: q.silences,
		LocalFrontier: q.log.localFrontier}
	return &timeOrder{queue: q, at: from, cache: entryCache{memory: &q.memory}, merge: merge.New(q.log.wal, from.progress, options)}
}

func (*timeOrder) behindLocked() bool { return true }

func (t *timeOrder) cachesEntriesLocked() bool { return t.cache.charge > 0 }

func (t *timeOrder) closeLocked() {
	t.cache.clear()
	t.queue.memory.addHeap(-len(t.heads) * headCost)
	t.heads = nil
	t.wait = nil
	t.awaiting = false
}

func (t *timeOrder) offerLocked(o *offer, writer string) accounting.Reason {
	t.awaiting = t.awaiting && t.wait.Writer != writer
	switch q := t.queue; {
	case o.span.Count == 0, !o.isFor(q.name):
		return ""
	case q.stoppedLocked() != nil:
		return accounting.OversizedEntry
	case q.feeder.refusal != nil:
		return q.feeder.refusal.Reason
	case o.span.Count > q.eventsFreeLocked():
		return accounting.QueueCapacity
	}
	return t.cache.add(*o)
}

func (t *timeOrder) checkpointLocked() checkpoint {
	t.passSentLocked()
	return t.at
}

// passSentLocked moves the checkpoint past the events that have gone in flight, or were skipped.
func (t *timeOrder) passSentLocked() {
	q := t.queue
	for len(t.heads) > 0 {
		h := &t.heads[0]
		end := endOf(&h.Entry)
		unfed := t.feeding && len(t.heads) == 1
		next := end
		if !q.waiting.empty() && q.waiting.oldest().entry == positionsOf(&h.Entry) {
			next = q.waiting.oldest().span.First
		} else if unfed {
			next = q.feeder.next
		}
		t.passLocked(h, next)
		if next < end || unfed {
			break
		}
		t.at.progress.Advance(h.Head)
		q.memory.addHeap(-headCost)
		t.heads = t.heads[1:]
		if len(t.heads) == 0 {
			t.heads = nil
		}
	}
	t.at.Position = t.at.progress.Floor()
}

// passLocked counts a head's events before next, and notes where to go on if others remain.
func (t *timeOrder) passLocked(h *head, next uint64) {
	t.at.Offset += next - h.from
	if h.Late {
		t.queue.counters.late += int64(next - h.from)
	}
	h.from = next
	t.at.partial = slices.DeleteFunc(t.at.partial, h.holds)
	if h.holds(next) && next > h.Offset {
		t.at.partial = append(t.at.partial, next)
	}
}

func (t *timeOrder) loadLocked() pause {
	q := t.queue
	defer q.memory.updateCharge()
	if !q.feeder.readyLocked() {
		t.evictIfStuckLocked()
		return pause{on: q.feeder.refusal.Retry}
	}
	if !t.feeding {
		if wait, released := t.nextHeadLocked(); !released {
			return wait
		}
	}
	entry := t.heads[len(t.heads)-1].Entry
	if entry.Position >= q.log.offered.Position {
		return pause{} // it is about to be offered
	}
	fed, err := t.feedLocked(&entry)
	if err != nil {
		return q.feeder.readFailedLocked(err)
	}
	t.feeding = !fed
	t.passSentLocked()
	q.advanceIfEmptyLocked()
	return pause{none: true}
}

// feedLocked feeds an entry from the cache, or else from the WAL. It may drop the mutex.
func (t *timeOrder) feedLocked(e *wal.Entry) (fed bool, err error) {
	q := t.queue
	if o := t.cache.take(e.Position); o != nil {
		generation := q.generation
		q.feeder.nextTime = o.span.Time
		fed = q.feeder.feedLocked(o) == nil && q.generation == generation
		t.cache.free(o)
		return fed, nil // the cached copy itself may have caused a refusal, so try the WAL before waiting
	}
	fed, err = q.feeder.feedFromWALLocked(e)
	t.evictIfStuckLocked()
	return fed, err
}

// evictIfStuckLocked empties the cache if nothing else is going to free the memory that feeding waits for.
func (t *timeOrder) evictIfStuckLocked() {
	if q := t.queue; q.feeder.refusal != nil && q.waiting.empty() {
		t.cache.clear()
	}
}

// nextHeadLocked asks the merge for a head. It drops the mutex.
func (t *timeOrder) nextHeadLocked() (_ pause, released bool) {
	q := t.queue
	f := &q.feeder
	// Heads that the output skips pile up behind a lingering chunk, and only this check bounds them.
	f.setRefusalLocked(q.memory.admit(0))
	if f.refusal != nil {
		t.evictIfStuckLocked()
		return pause{on: f.refusal.Retry}, false
	}
	generation := q.generation
	q.mu.Unlock()
	next, wait, err := t.merge.Next()
	q.mu.Lock()
	switch {
	case q.generation != generation:
		return pause{none: true}, false
	case err != nil:
		return f.readFailedLocked(err), false
	}
	if t.passedOver != nil && q.log.refusalLocked() == nil {
		t.passedOver = nil
	}
	if wait != nil && wait.Blocked && slices.Contains(t.passedOver, wait.Writer) {
		t.merge.PassOver()
		return pause{none: true}, false
	}
	t.wait = wait
	t.awaiting = wait != nil && wait.Blocked
	f.readError = nil
	if wait != nil {
		t.raiseLocked(t.merge.Floor())
		return t.pauseLocked(), false
	}
	h := head{Head: next, from: next.Offset}
	if i := slices.IndexFunc(t.at.partial, h.holds); i >= 0 {
		h.from = t.at.partial[i]
	}
	t.heads = append(t.heads, h)
	t.feeding = true
	f.next = h.from
	q.memory.addHeap(headCost)
	return pause{}, true
}

// raiseLocked passes what the merge has walked over without releasing it: frontiers, and entries that
// are corrupt, dropped or before the time of a seek.
func (t *timeOrder) raiseLocked(floor wal.Position) {
	q := t.queue
	t.passSentLocked()
	if len(t.heads) > 0 {
		return
	}
	t.at.progress.Raise(floor)
	if end := q.log.offered; floor == end.Position {
		if t.at.dropped {
			q.countDroppedFromWALLocked(int64(end.Offset - t.at.Offset))
		}
		t.cache.clear()
		t.at.Offset = end.Offset
		t.at.partial = nil
		t.at.dropped = false
	}
	q.advanceIfEmptyLocked()
}

// pauseLocked returns when to ask the merge again, and warns of a writer that has blocked it for long.
func (t *timeOrder) pauseLocked() pause {
	q := t.queue
	wait := t.wait
	p := pause{on: wait.Grown}
	if wait.After > 0 {
		p.until = time.Now().Add(wait.After)
	}
	if !wait.Blocked {
		p.none = hasFired(wait.Grown)
		return p
	}
	q.log.walRoom.fire() // a full WAL now takes that writer's entries
	q.log.changed.fire()
	if t.warned.Before(wait.Since) {
		t.warned = wait.Since
	}
	if time.Since(t.warned) >= longBlock {
		t.warned = time.Now()
		q.log.logger.Warn("an output with order = \"time\" is waiting for a silent writer: start that writer again, or set max_wait", "output", q.name,
			"writer", wait.Writer, "waited", time.Since(wait.Since).Round(time.Second))
	}
	return p.atMostUntil(t.warned.Add(longBlock))
}

// blockedLocked returns the wait of an order whose merge a writer holds back, or nil.
func blockedLocked(o order) *merge.Wait {
	if t, ok := o.(*timeOrder); ok && t.wait != nil && t.wait.Blocked {
		return t.wait
	}
	return nil
}

// awaitingLocked returns an order if it waits to hear from a writer, or else nil.
func awaitingLocked(o order, writer string) *timeOrder {
	if t, ok := o.(*timeOrder); ok && t.awaiting && t.wait.Writer == writer {
		return t
	}
	return nil
}

// Awaits reports whether a time merge waits for a writer, whose entries a full WAL then still takes.
func (l *Log) Awaits(writer string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.awaitsLocked(writer)
}

func (l *Log) awaitsLocked(writer string) bool {
	return slices.ContainsFunc(l.queues, func(q *Queue) bool { return awaitingLocked(q.order, writer) != nil })
}

// passOverLocked ends every wait for a writer whose entries the WAL has no more room for. Nothing would
// ever drain otherwise.
func (l *Log) passOverLocked(writer string) {
	for _, q := range l.queues {
		if t := awaitingLocked(q.order, writer); t != nil && !slices.Contains(t.passedOver, writer) {
			t.passedOver = append(t.passedOver, writer)
			q.wake.fire()
			l.logger.Warn("the WAL is too full to wait for a writer to catch up, so its events will be out of time order: raise wal.max_size",
				"output", q.name, "writer", writer)
		}
	}
}
