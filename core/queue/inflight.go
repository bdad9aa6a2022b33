package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// inFlightCost and rejectionCost are the charges for an inFlight and a rejection, less their lists.
const (
	inFlightCost  = 320
	rejectionCost = 48
)

// inFlight is a delivery that is not settled yet.
type inFlight struct {
	serial     uint64
	attempt    int
	unanswered intervalList // offsets
	rejections []rejection  // the events still to become dead letters
	first      uint64       // the lowest offset among both; in time order, the cursor's
	time       int64        // of the first entry

	payload []chunk // nil once it was released
	partial bool    // the payload holds more than the unanswered events
	fields  []event.Path

	// With a WAL, these rebuild the payload and keep the WAL from deleting it.
	entries intervalList // the positions that its entries take up, in delivery order
	size    int          // the payload's bytes
	chunks  int          // the payload's length
	cursor  wal.Cursor
	byTime  bool

	due      bool      // it awaits redelivery
	deadline time.Time // of its ack timeout
	cost     int       // the charge for all of this but the payload
}

// rejection is events that an output refused for good, for one reason.
type rejection struct {
	offsets intervalList
	reason  string
	last    bool // of its answer. Only within one answer are rejections in delivery order.
}

// awaitsAnswer reports whether the latest attempt has yet to be answered.
func (f *inFlight) awaitsAnswer() bool { return !f.due && len(f.unanswered) > 0 }

func (f *inFlight) lowest() uint64 {
	lowest := f.unanswered.lowest()
	for _, r := range f.rejections {
		lowest = min(lowest, r.offsets.lowest())
	}
	return lowest
}

// events counts those that are unanswered or still to become dead letters.
func (f *inFlight) events() int64 {
	n := f.unanswered.count()
	for _, r := range f.rejections {
		n += r.offsets.count()
	}
	return int64(n)
}

// unsettled returns the offsets that events counts, in rising order.
func (f *inFlight) unsettled() intervalList {
	all := slices.Collect(f.unanswered.all())
	for _, r := range f.rejections {
		all = slices.AppendSeq(all, r.offsets.all())
	}
	slices.SortFunc(all, byFirst)
	var sorted intervalBuilder
	for _, offsets := range all {
		sorted.add(offsets)
	}
	return sorted.finish()
}

// startAt notes where in the WAL the delivery starts.
func (f *inFlight) startAt(start checkpoint) {
	f.cursor = start.cursor()
	f.first = start.Offset
	f.byTime = start.byTime
}

// measurePayload notes what it takes to rebuild the payload.
func (f *inFlight) measurePayload() {
	var entries intervalBuilder
	for i := range f.payload {
		if c := &f.payload[i]; i == 0 || c.entry != f.payload[i-1].entry {
			entries.add(c.entry)
		}
		f.size += sizeOf(f.payload[i].span)
	}
	f.entries = entries.finish()
	f.chunks = len(f.payload)
}

// spans returns the unanswered events of the payload.
func (f *inFlight) spans() []event.Span {
	spans := make([]event.Span, 0, len(f.payload))
	picker := offsetPicker{rest: f.unanswered}
	for i := range f.payload {
		if f.partial {
			spans = picker.pick(spans, f.payload[i].span)
		} else {
			spans = append(spans, f.payload[i].span)
		}
	}
	return spans
}

// lease is an attempt's hold on its payload, from Next to Written.
type lease struct {
	delivery *delivery.Delivery
	blocks   []*block
}

// inFlightSet is a queue's deliveries that are not settled yet.
type inFlightSet struct {
	memory    *memory
	wake      wakeup // fires when one becomes due
	onTimeout func() // called without the mutex, when an ack timeout may have passed

	runID      uint64      // see [delivery.ID]
	serial     uint64      // of the latest
	deliveries []*inFlight // by serial
	cost       int         // the sum of theirs
	due        int         // how many await redelivery
	leases     []lease
	timer      *time.Timer
}

func (s *inFlightSet) len() int { return len(s.deliveries) }

func (s *inFlightSet) empty() bool { return len(s.deliveries) == 0 }

func (s *inFlightSet) oldest() *inFlight { return s.deliveries[0] }

// oldestDue returns the next one to redeliver, or nil.
func (s *inFlightSet) oldestDue() *inFlight {
	if s.due == 0 {
		return nil
	}
	return s.oldestWhere(func(f *inFlight) bool { return f.due })
}

func (s *inFlightSet) oldestWhere(match func(*inFlight) bool) *inFlight {
	if i := slices.IndexFunc(s.deliveries, match); i >= 0 {
		return s.deliveries[i]
	}
	return nil
}

func (s *inFlightSet) events() (n int64) {
	for _, f := range s.deliveries {
		n += f.events()
	}
	return n
}

func (s *inFlightSet) index(serial uint64) (int, bool) {
	return slices.BinarySearchFunc(s.deliveries, serial, func(f *inFlight, serial uint64) int {
		return cmp.Compare(f.serial, serial)
	})
}

// issued reports whether an ID can be one of this run's.
func (s *inFlightSet) issued(id delivery.ID) bool {
	return id.Run == s.runID && id.Serial > 0 && id.Serial <= s.serial && id.Attempt > 0
}

// find returns nil for a delivery that is settled or from another run.
func (s *inFlightSet) find(id delivery.ID) *inFlight {
	if i, found := s.index(id.Serial); found && id.Run == s.runID {
		return s.deliveries[i]
	}
	return nil
}

func (s *inFlightSet) has(f *inFlight) bool {
	_, found := s.index(f.serial)
	return found
}

// startRun makes the answers to all earlier deliveries stale.
func (s *inFlightSet) startRun() { s.runID = randomID() }

func (s *inFlightSet) add(f *inFlight) {
	s.serial++
	f.serial = s.serial
	s.deliveries = append(s.deliveries, f)
	s.recharge(f)
}

// update takes account of a change in what a delivery waits for, and removes it if that is nothing.
func (s *inFlightSet) update(f *inFlight) {
	if len(f.unanswered) == 0 && len(f.rejections) == 0 {
		s.remove(f)
		return
	}
	f.partial = true
	if !f.byTime {
		f.first = f.lowest()
	}
	s.recharge(f)
}

func (s *inFlightSet) remove(f *inFlight) {
	i, _ := s.index(f.serial)
	s.deliveries = slices.Delete(s.deliveries, i, i+1)
	s.setDue(f, false)
	s.setCost(f, 0)
	s.releasePayload(f)
	if s.empty() {
		s.stopTimer()
	}
}

func (s *inFlightSet) clear() {
	for !s.empty() {
		s.remove(s.deliveries[s.len()-1])
	}
}

func (s *inFlightSet) releasePayload(f *inFlight) {
	s.memory.release(f.payload)
	f.payload = nil
}

func (s *inFlightSet) recharge(f *inFlight) {
	cost := inFlightCost + cap(f.unanswered) + cap(f.entries) + cap(f.cursor.State)
	for _, r := range f.rejections {
		cost += rejectionCost + cap(r.offsets) + len(r.reason)
	}
	s.setCost(f, cost)
}

func (s *inFlightSet) setCost(f *inFlight, cost int) {
	s.memory.addHeap(cost - f.cost)
	s.cost += cost - f.cost
	f.cost = cost
}

// setDue also ends the delivery's ack timeout.
func (s *inFlightSet) setDue(f *inFlight, due bool) {
	switch {
	case due && !f.due:
		s.due++
		s.wake.fire()
	case f.due && !due:
		s.due--
	}
	f.due = due
	f.deadline = time.Time{}
}

// recall makes every delivery that awaits an answer due.
func (s *inFlightSet) recall() {
	for _, f := range s.deliveries {
		if f.awaitsAnswer() {
			s.setDue(f, true)
		}
	}
}

// startAttempt returns the unanswered events of a delivery that has its payload, and leases that.
func (s *inFlightSet) startAttempt(f *inFlight) *delivery.Delivery {
	s.setDue(f, false)
	f.attempt++
	d := &delivery.Delivery{ID: delivery.ID{Run: s.runID, Serial: f.serial, Attempt: f.attempt}, Spans: f.spans()}
	s.leases = append(s.leases, lease{d, s.memory.pin(f.payload)})
	return d
}

// endLease reports whether the attempt had one.
func (s *inFlightSet) endLease(d *delivery.Delivery) bool {
	i := slices.IndexFunc(s.leases, func(l lease) bool { return l.delivery == d })
	if i < 0 {
		return false
	}
	s.memory.unpin(s.leases[i].blocks)
	s.leases = slices.Delete(s.leases, i, i+1)
	d.Spans = nil
	return true
}

func (s *inFlightSet) startTimeout(f *inFlight, timeout time.Duration) {
	f.deadline = time.Now().Add(timeout)
	if s.timer == nil {
		s.timer = time.AfterFunc(timeout, s.onTimeout)
	}
}

// expire makes the deliveries due whose ack timeout has passed, and returns how many. It sets the
// timer for the next.
func (s *inFlightSet) expire() (expired int) {
	s.stopTimer()
	now := time.Now()
	var next time.Time
	for _, f := range s.deliveries {
		switch {
		case f.deadline.IsZero():
		case !f.deadline.After(now):
			s.setDue(f, true)
			expired++
		case next.IsZero() || f.deadline.Before(next):
			next = f.deadline
		}
	}
	if !next.IsZero() {
		s.timer = time.AfterFunc(next.Sub(now), s.onTimeout)
	}
	return expired
}

func (s *inFlightSet) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}
