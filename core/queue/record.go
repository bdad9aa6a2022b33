package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

const (
	// recordCost and rejectionCost are the charges for a record and a rejection, less their lists.
	recordCost    = 320
	rejectionCost = 48
)

// record is a delivery that is not settled yet.
type record struct {
	serial  uint64
	attempt int
	members members     // the events still unanswered
	rejects []rejection // the events still to become dead letters
	first   uint64      // the lowest offset among both; in time order, the cursor's
	time    int64       // of the first entry

	pieces  []piece // the payload, unless it was released
	partial bool    // the payload holds more than the members
	size    int     // of the payload
	fields  []event.Path

	// With a WAL, these rebuild the payload and keep the log for it.
	entries members // the positions that its entries take up, in delivery order
	spans   int
	cursor  wal.Cursor
	byTime  bool

	due      bool      // it awaits redelivery
	deadline time.Time // of its ack timeout
	cost     int
}

// rejection is events that an output refused for good, for one reason.
type rejection struct {
	members members
	reason  string
	last    bool // of its answer, within which rejections are in delivery order
}

// awaited reports whether the latest attempt has yet to be answered.
func (r *record) awaited() bool { return !r.due && len(r.members) > 0 }

func (r *record) lowest() uint64 {
	lowest := r.members.lowest()
	for _, rejected := range r.rejects {
		lowest = min(lowest, rejected.members.lowest())
	}
	return lowest
}

func (r *record) rejectedCount() int {
	n := 0
	for _, rejected := range r.rejects {
		n += rejected.members.count()
	}
	return n
}

func (q *Queue) indexOf(serial uint64) (int, bool) {
	return slices.BinarySearchFunc(q.records, serial, func(r *record, serial uint64) int {
		return cmp.Compare(r.serial, serial)
	})
}

// find returns the record of a delivery, or nil if it is settled or from another run.
func (q *Queue) find(id delivery.ID) *record {
	if i, found := q.indexOf(id.Serial); found && id.Run == q.run {
		return q.records[i]
	}
	return nil
}

// has reports whether a record is still in the queue.
func (q *Queue) has(r *record) bool {
	_, found := q.indexOf(r.serial)
	return found
}

func (q *Queue) setDue(r *record, due bool) {
	switch {
	case due && !r.due:
		q.due++
		q.wakeUp()
	case r.due && !due:
		q.due--
	}
	r.due, r.deadline = due, time.Time{}
}

func (q *Queue) recharge(r *record) {
	cost := recordCost + cap(r.members) + cap(r.entries) + cap(r.cursor.State)
	for _, rejected := range r.rejects {
		cost += rejectionCost + cap(rejected.members) + len(rejected.reason)
	}
	q.setCost(r, cost)
}

func (q *Queue) setCost(r *record, cost int) {
	q.overhead += cost - r.cost
	q.recordBytes += cost - r.cost
	r.cost = cost
}

// review takes account of a change in what a record waits for, and settles it if that is nothing.
func (q *Queue) review(r *record) {
	if len(r.members) == 0 && len(r.rejects) == 0 {
		q.forget(r)
	} else {
		r.partial = true
		if !r.byTime {
			r.first = r.lowest()
		}
		q.recharge(r)
	}
	q.balance()
	q.wakeUp()
	q.advance()
}

func (q *Queue) forget(r *record) {
	i, _ := q.indexOf(r.serial)
	q.records = slices.Delete(q.records, i, i+1)
	q.setDue(r, false)
	q.setCost(r, 0)
	q.dropPayload(r)
	if len(q.records) == 0 && q.timeout != nil {
		q.timeout.Stop()
		q.timeout = nil
	}
}

func (q *Queue) dropPayload(r *record) {
	q.release(r.pieces)
	r.pieces = nil
}

// advance tells whoever waits for commits that the position may have moved.
func (q *Queue) advance() {
	if old := q.restored; old != nil && !old.unread && q.committed() >= old.found.end {
		q.dropRestored()
	}
	if q.order != nil {
		q.commit()
		q.balance()
		q.log.shedIfFull()
	}
	q.log.progress()
}
