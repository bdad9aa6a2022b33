package queue

import "testing"

func TestDroppedEventsAreCountedAsLostAndNotAsWaiting(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	q := f.only(Subscription{DropWhenFull: true, MaxQueuedEvents: 3})
	f.add(110, 10)
	d := f.take(q)
	s := q.Status()
	equal(t, "lag, waiting, in flight and dropped", [4]int64{s.Lag, s.Waiting, s.InFlight, s.Dropped}, [4]int64{110, 3, 3, 107})

	f.answer(q, d, reject)
	f.drain()
	s = q.Status()
	equal(t, "waiting, dead letters and those held", [3]int64{s.Waiting, s.DeadLetters, s.DeadLettersHeld}, [3]int64{0, 3, 3})
	equal(t, "the reason", s.DeadLetterReason, "never")
}
