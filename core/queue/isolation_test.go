package queue

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// sized returns the next events, of the given sizes.
func (f *fixture) sized(sizes ...int) *event.Batch {
	batch := event.NewBatch(nil)
	for _, size := range sizes {
		batch.AppendLine(line(f.numbered, size), 0)
		f.numbered++
	}
	return batch
}

func TestAnOversizedEventBecomesOneDeadLetterWithAWAL(t *testing.T) {
	for name, s := range map[string]Subscription{"arrival": {}, "time": {ByTime: true}, "projected": {Fields: []event.Path{event.PathOf("message")}}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, walQueues(), 64<<10)
			s.WhenOversized = OversizedDeadLetter
			q := f.only(s)
			f.await(f.send(Entry{Batch: f.sized(10, 300<<10, 64<<10, 10)}))
			f.await(f.send(Entry{Batch: f.sized(64 << 10)}))
			f.add(1, 10)
			equal(t, "Update", q.Update(s), nil) // it rewinds
			f.expect(q, []int{0, 3, 5})
			f.drain()
			f.restart()
			f.expectNothing(f.only(s))
			numbers, _ := f.deadLetters("out")
			same(t, numbers, []int{1, 2, 4})
		})
	}
}

func TestAQueueThatStopsAtAnOversizedEventNamesTheWayOut(t *testing.T) {
	bothKinds(t, 64<<10, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{WhenOversized: OversizedStop})
		safe := f.send(Entry{Batch: f.sized(10, 64<<10, 10)})
		f.expect(q, []int{0})
		eventually(t, "the queue stops", func() bool {
			f.expectNothing(q)
			return q.Status().Stopped != nil
		})
		detail := q.Status().Stopped.Detail
		equal(t, detail, strings.Count(detail, `when_oversized = "dead_letter"`), 1)
		equal(t, "advice to seek", strings.Contains(detail, "seek"), f.durable())

		equal(t, "Update", q.Update(Subscription{WhenOversized: OversizedDeadLetter}), nil)
		f.expect(q, []int{2})
		f.await(safe)
		equal(t, "dead letters", f.Status().DeadLetters, 1)
	})
}

func TestADeadDroppingOutputHoldsUpNoAcknowledgement(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	healthy := f.subscribe(Subscription{Name: "healthy"})
	dead := f.subscribe(Subscription{Name: "dead"})
	safe := f.send(Entry{Batch: f.batch(10, 10), AwaitDelivery: true})
	f.expect(healthy, count(0, 10, 1))
	f.answer(dead, f.take(dead), retry)
	equal(t, "acknowledgements while it may lose nothing", len(safe), 0)
	equal(t, "Update", dead.Update(Subscription{DropWhenFull: true}), nil)
	f.await(safe)

	safe = f.send(Entry{Batch: f.batch(10, 10), AwaitDelivery: true})
	got := f.take(healthy)
	equal(t, "acknowledgements before the healthy output's answer", len(safe), 0)
	f.answer(healthy, got, accept)
	f.await(safe)
}

func TestAReplayToAFullDroppingOutputLosesNothingAndHoldsNobodyUp(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	s := Subscription{DropWhenFull: true}
	q := f.only(s)
	f.add(100, 10)
	f.answer(q, f.take(q), reject)
	f.drain()
	s.MaxQueuedEvents = 30
	equal(t, "Update", q.Update(s), nil)

	replayed := make(chan error, 1)
	go func() {
		_, err := f.Replay(t.Context(), "")
		replayed <- err
	}()
	eventually(t, "the queue is full", func() bool { return q.Status().LatestReason == accounting.QueueCapacity })
	f.await(f.send(Entry{Batch: f.batch(1, 10), AwaitDelivery: true}))
	f.expect(q, count(0, 90, 1))
	f.await(replayed)
	f.await(f.send(Entry{AwaitDelivery: true}))
	files := func() int {
		names, _ := f.disk.List("/data/dead-letters/p")
		return len(names)
	}
	equal(t, "files before the last delivery", files(), 1)
	f.expect(q, count(90, 100, 1))
	eventually(t, "the file is deleted", func() bool { return files() == 0 })
}

// crowd has a stuck neighbour borrow the whole budget, as it may before a reload adds a queue.
func (f *fixture) crowd(budget, standby int) (free func()) {
	f.budget.SetStandby(int64(standby))
	stuck := f.budget.Open("stuck")
	equal(f.t, "Reserve", stuck.Reserve(budget, accounting.Plain), nil)
	return func() { stuck.Release(budget, accounting.Plain) }
}

func TestAQueueOnTheStandbyDeliversEntriesAndEventsLargerThanThat(t *testing.T) {
	const budget, standby = 16 << 20, 128 << 10
	bothKinds(t, budget, func(t *testing.T, f *fixture) {
		f.crowd(budget, standby)
		q := f.only(Subscription{})
		safe := f.send(Entry{Batch: f.batch(1000, 230)})
		f.expect(q, count(0, 1000, 1))
		f.await(safe)

		safe = f.send(Entry{Batch: f.sized(10, 1<<20, 1<<20, 10)})
		for number := 1000; number < 1004; number++ {
			f.answer(q, f.take(q), retry)
			if used := q.memory.account.Usage().Used; used > 1<<20+standby {
				t.Fatalf("the queue holds %d bytes", used)
			}
			f.expect(q, []int{number})
		}
		f.await(safe)
		equal(t, "loans", loans.Load(), 0)
	})
}

func TestAnEventThatOnlyANeighboursMemoryCanHoldIsReportedUntilItFits(t *testing.T) {
	const budget = 1 << 20
	bothKinds(t, budget, func(t *testing.T, f *fixture) {
		free := f.crowd(budget, 64<<10)
		q := f.only(Subscription{})
		safe := f.send(Entry{Batch: f.sized(400 << 10)})
		eventually(t, "the queue is starved", func() bool {
			f.expectNothing(q)
			return q.Status().Starved != nil
		})
		equal(t, "the cause is named", strings.Contains(q.Status().Starved.Detail, "other queues have borrowed"), true)
		free()
		f.expect(q, []int{0})
		f.await(safe)
		equal(t, "starved", q.Status().Starved, nil)
	})
}

func TestADroppingOutputGoesOnAfterAnEventThatItHadNoRoomFor(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	f.crowd(1<<20, 64<<10)
	q := f.only(Subscription{DropWhenFull: true})
	f.await(f.send(Entry{Batch: f.sized(400 << 10)}))
	f.add(1, 10)
	f.expect(q, []int{1})
}

func TestAFullDeadLetterStoreNoticesFilesThatWereDeletedOrEmptied(t *testing.T) {
	const path = "/data/dead-letters/p/0000000001-out.dead"
	for name, clean := range map[string]func(*vfs.Mem) error{
		"deleted": func(disk *vfs.Mem) error { return disk.Remove(path) },
		"emptied": func(disk *vfs.Mem) error { return vfs.WriteFile(disk, path, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, Options{MaxDeadLetterSize: 100}, 1<<20)
				q := f.only(Subscription{})
				for range 2 {
					f.add(10, 20)
					f.answer(q, f.take(q), reject)
				}
				time.Sleep(time.Minute)
				if _, full := errors.AsType[*deadLettersFull](q.Status().StorageError); !full {
					t.Fatalf("status: %+v", q.Status())
				}
				equal(t, "cleaning", clean(f.disk), nil)
				f.drain()
				equal(t, "held", f.Status().DeadLettersHeld, 10)
				numbers, _ := f.deadLetters("")
				same(t, numbers, count(10, 20, 1))
			})
		})
	}
}

func TestTheReasonsOfRejectedEventsStayWithinTheQueuesMemory(t *testing.T) {
	const budget = 256 << 10
	f := newFixture(t, memoryQueues(), budget)
	q := f.only(Subscription{})
	f.add(1000, 10)
	got := f.take(q)
	var results delivery.Results
	for _, offset := range got.offsets {
		results.Reject(offset, fmt.Sprintf("%01000d", offset))
	}
	f.failing(vfs.OpCreate, "dead-letters")
	f.answer(q, got, results.Answer(nil))
	if used := q.memory.account.Usage().Used; used > budget/2 {
		t.Errorf("the queue holds %d bytes", used)
	}
	f.disk.SetHook(nil)
	f.drain()
	numbers, reasons := f.deadLetters("")
	same(t, numbers, count(0, 1000, 1))
	same(t, []string{reasons[1], reasons[999]}, []string{fmt.Sprintf("%01000d", 1), reasonNotKept})
}

func TestARequestedDelayOutlastsOtherAnswersButNotTheConsumer(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	q := f.only(Subscription{MaxEvents: 1, MaxInFlight: 2, RetryDelay: func(cause error) time.Duration {
		equal(t, "the cause", cause, retry.Cause)
		return time.Hour
	}})
	f.add(2, 10)
	first, second := f.take(q), f.take(q)
	f.answer(q, first, retry)
	f.answer(q, second, accept)
	equal(t, "the delay stands", time.Until(q.RetryAt()) > 59*time.Minute, true)
	q.Recall()
	equal(t, "the delay after a recall", q.RetryAt(), time.Time{})
}

func TestAForgottenWriterStaysUntilTimeOrderNoLongerNeedsIt(t *testing.T) {
	for _, maxWait := range []time.Duration{0, time.Millisecond} {
		f := newFixture(t, walOf(64<<10, 0), 1<<20)
		s := Subscription{ByTime: true, MaxWait: maxWait}
		q := f.only(s)
		f.from("gone", 1, 100, f.batch(1, 5000))
		f.declare("gone", 1, 900)
		f.from("live", 1, 200, f.batch(1, 5000))
		f.ForgetWriter("gone")
		equal(t, "writers while its entry is undelivered", len(f.wal.Writers()), 2)
		f.expect(q, []int{0, 1})
		eventually(t, "its entry is deleted", func() bool { return f.Status().First > 0 })
		f.from("live", 2, 1000, f.batch(1, 10))
		if maxWait == 0 {
			f.expectBlockedOn(q, "gone")
			continue
		}
		f.expect(q, []int{2})
		f.restart()
		same(t, f.Writers(), []event.Stamp{{Writer: "live", Sequence: 2, Time: 1000}})
	}
}
