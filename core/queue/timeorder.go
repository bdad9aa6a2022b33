package queue

import (
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue/internal/merge"
	"github.com/pipeline/pipeline/core/wal"
)

const (
	// headCost is the charge for a head, from its release until its events are in records.
	headCost = 192
	// longBlock is how long a writer may hold the merge back before that is worth a warning.
	longBlock = 5 * time.Second
)

// timeOrder feeds a queue with the entries that a merge releases.
type timeOrder struct {
	queue   *Queue
	merge   *merge.Merge // used without the mutex, by the caller of Next alone
	at      place
	kept    kept
	heads   []head // released, and not wholly in records
	feeding bool   // the last head is not wholly fed: the queue's next offset lies in it

	wait     *merge.Wait // the merge's last word, unless that was a head
	awaiting bool        // the merge is blocked, and that writer has not spoken since
	unheard  []string    // writers to pass over for as long as the WAL is full
	warned   time.Time
}

type head struct {
	merge.Head
	from uint64 // its first offset that is not passed
}

func newTimeOrder(q *Queue, from place) *timeOrder {
	if !from.byTime {
		from.byTime, from.progress, from.partial = true, merge.At(from.Position), []uint64{from.Offset}
	}
	if q.silences == nil {
		q.silences = merge.Silences{}
	}
	options := merge.Options{Writers: q.config.Writers, MaxWait: q.config.MaxWait, Silences: q.silences,
		LocalFrontier: q.log.localFrontier}
	return &timeOrder{queue: q, at: from, merge: merge.New(q.log.wal, from.progress, options)}
}

func (*timeOrder) behind() bool { return true }

func (t *timeOrder) close() {
	t.kept.clear(t.queue)
	t.queue.overhead -= len(t.heads) * headCost
	t.heads, t.wait, t.awaiting = nil, nil, false
}

func (t *timeOrder) offer(o *offer, writer string) accounting.Reason {
	t.awaiting = t.awaiting && t.wait.Writer != writer
	switch q := t.queue; {
	case o.span.Count == 0, o.output != "" && o.output != q.name:
		return ""
	case q.stopped() != nil:
		return accounting.OversizedEntry
	case q.refusal != nil:
		return q.refusal.Reason
	}
	return t.kept.add(t.queue, *o)
}

func (t *timeOrder) passed() uint64 { return t.place().Offset }

// place first passes the events that have gone into records, or were skipped, since the last call.
func (t *timeOrder) place() place {
	q := t.queue
	for len(t.heads) > 0 {
		h := &t.heads[0]
		end, unfed := endOf(&h.Entry), t.feeding && len(t.heads) == 1
		next := end
		if len(q.pieces) > 0 && q.pieces[0].entry == extentOf(&h.Entry) {
			next = q.pieces[0].span.First
		} else if unfed {
			next = q.next
		}
		t.pass(h, next)
		if next < end || unfed {
			break
		}
		t.at.progress.Advance(h.Head)
		q.overhead -= headCost
		t.heads = t.heads[1:]
		if len(t.heads) == 0 {
			t.heads = nil
		}
	}
	t.at.Position = t.at.progress.Floor()
	return t.at
}

// pass counts a head's events before next, and notes where to go on if others remain.
func (t *timeOrder) pass(h *head, next uint64) {
	t.at.Offset += next - h.from
	if h.Late {
		t.queue.late += int64(next - h.from)
	}
	h.from = next
	t.at.partial = slices.DeleteFunc(t.at.partial, h.holds)
	if h.holds(next) && next > h.Offset {
		t.at.partial = append(t.at.partial, next)
	}
}

func (h *head) holds(offset uint64) bool { return h.Offset <= offset && offset < endOf(&h.Entry) }

func (t *timeOrder) load() pause {
	q := t.queue
	defer q.balance()
	if !q.mayFeed() {
		t.giveWay()
		return pause{on: q.refusal.Retry}
	}
	if !t.feeding {
		if p, released := t.release(); !released {
			return p
		}
	}
	entry := t.heads[len(t.heads)-1].Entry
	if entry.Position >= q.log.end.Position {
		return pause{} // it is about to be offered
	}
	fed, err := t.feed(&entry)
	if err != nil {
		return q.unreadable(err)
	}
	t.feeding = !fed
	t.place()
	q.advanceIfEmpty()
	return pause{none: true}
}

// feed is [Queue.feedFromLog], unless the entry was kept.
func (t *timeOrder) feed(e *wal.Entry) (fed bool, err error) {
	q, turn := t.queue, t.queue.turn
	if o := t.kept.take(q, e.Position); o != nil {
		q.nextTime = o.span.Time
		fed = q.feed(o) == nil && q.turn == turn
		q.discard(o)
		return fed, nil // a refusal may be owed to the copy, so the next try is from the log
	}
	fed, err = q.feedFromLog(e)
	t.giveWay()
	return fed, err
}

// giveWay drops the kept entries if nothing else is going to free the memory that feeding waits for.
func (t *timeOrder) giveWay() {
	if q := t.queue; q.refusal != nil && len(q.pieces) == 0 {
		t.kept.clear(q)
	}
}

// release asks the merge for a head. It drops the mutex.
func (t *timeOrder) release() (_ pause, released bool) {
	q := t.queue
	// Heads that the output skips take no other memory while they wait behind a lingering piece.
	q.noteFeed(q.admit(0))
	if q.refusal != nil {
		t.giveWay()
		return pause{on: q.refusal.Retry}, false
	}
	turn := q.turn
	q.mu.Unlock()
	next, wait, err := t.merge.Next()
	q.mu.Lock()
	switch {
	case q.turn != turn:
		return pause{none: true}, false
	case err != nil:
		return q.unreadable(err), false
	}
	if t.unheard != nil && q.log.wal.Refusal() == nil {
		t.unheard = nil
	}
	if wait != nil && wait.Blocked && slices.Contains(t.unheard, wait.Writer) {
		t.merge.PassOver()
		return pause{none: true}, false
	}
	t.wait = wait
	t.awaiting = wait != nil && wait.Blocked
	q.readError = nil
	if wait != nil {
		t.raise(t.merge.Floor())
		return t.pause(), false
	}
	h := head{next, next.Offset}
	if i := slices.IndexFunc(t.at.partial, h.holds); i >= 0 {
		h.from = t.at.partial[i]
	}
	t.heads, t.feeding, q.next = append(t.heads, h), true, h.from
	q.overhead += headCost
	return pause{}, true
}

// raise passes what the merge has walked over without releasing it: frontiers, and entries that are
// corrupt, dropped or before the time of a seek.
func (t *timeOrder) raise(floor wal.Position) {
	q := t.queue
	t.place()
	if len(t.heads) > 0 {
		return
	}
	t.at.progress.Raise(floor)
	if floor == q.log.end.Position {
		if t.at.shed {
			q.countShed(int64(q.log.end.Offset - t.at.Offset))
		}
		t.kept.clear(q)
		t.at.Offset, t.at.partial, t.at.shed = q.log.end.Offset, nil, false
	}
	q.advanceIfEmpty()
}

// pause returns how long the merge has nothing to say.
func (t *timeOrder) pause() pause {
	q, wait := t.queue, t.wait
	p := pause{on: wait.Grown}
	if wait.After > 0 {
		p.until = time.Now().Add(wait.After)
	}
	if !wait.Blocked {
		p.none = hasFired(wait.Grown)
		return p
	}
	q.log.room.fire()
	q.log.changed.fire()
	if t.warned.Before(wait.Since) {
		t.warned = wait.Since
	}
	if time.Since(t.warned) >= longBlock {
		t.warned = time.Now()
		q.log.logger.Warn("time order waits for a writer: bring it back, or set max_wait", "output", q.name,
			"writer", wait.Writer, "waited", time.Since(wait.Since).Round(time.Second))
	}
	return p.atMostUntil(t.warned.Add(longBlock))
}

// blocker returns the wait of a merge that a writer holds back, or nil.
func (q *Queue) blocker() *merge.Wait {
	if t, ok := q.order.(*timeOrder); ok && t.wait != nil && t.wait.Blocked {
		return t.wait
	}
	return nil
}

// awaiting returns the queue's order if it waits to hear from a writer.
func (q *Queue) awaiting(writer string) *timeOrder {
	if t, ok := q.order.(*timeOrder); ok && t.awaiting && t.wait.Writer == writer {
		return t
	}
	return nil
}

// Awaits reports whether a time merge waits for a writer, whose entries a full WAL then still takes.
func (l *Log) Awaits(writer string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.awaits(writer)
}

func (l *Log) awaits(writer string) bool {
	return slices.ContainsFunc(l.queues, func(q *Queue) bool { return q.awaiting(writer) != nil })
}

// passOver ends every wait for a writer whose entries the WAL has no more room for. Nothing would
// ever drain otherwise.
func (l *Log) passOver(writer string) {
	for _, q := range l.queues {
		if t := q.awaiting(writer); t != nil && !slices.Contains(t.unheard, writer) {
			t.unheard = append(t.unheard, writer)
			q.wakeUp()
			l.logger.Warn("the WAL is too full to wait for a writer to catch up, so its events will be late: raise max_size",
				"output", q.name, "writer", writer)
		}
	}
}
