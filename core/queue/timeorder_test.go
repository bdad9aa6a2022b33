package queue

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

func (f *fixture) from(writer string, sequence int, time int64, batch *event.Batch) {
	f.t.Helper()
	f.await(f.send(Entry{Stamp: event.Stamp{Writer: writer, Sequence: uint64(sequence), Time: time}, Batch: batch}))
}

func (f *fixture) declare(writer string, sequence int, time int64) {
	f.t.Helper()
	f.await(f.send(Entry{Stamp: event.Stamp{Writer: writer, Sequence: uint64(sequence), Time: time, Frontier: true}}))
}

func (f *fixture) expectBlockedOn(q *Queue, writer string) {
	f.t.Helper()
	eventually(f.t, "blocked on "+writer, func() bool {
		f.expectNothing(q)
		status := q.Status()
		return status.BlockedOn == writer && !status.BlockedSince.IsZero()
	})
}

// everyMerge runs a test live and after a restart, in one segment and in many, with memory that
// keeps every entry and with that for one of 2 KiB. It calls subscribe before it reads.
func everyMerge(t *testing.T, test func(t *testing.T, f *fixture, subscribe func() *Queue)) {
	for _, restart := range []bool{false, true} {
		for _, maxSize := range []int64{1 << 30, 4 << 20} {
			for _, budget := range []int64{32 << 20, 5 << 10} {
				t.Run(fmt.Sprintf("restart=%t,max_size=%d,budget=%d", restart, maxSize, budget), func(t *testing.T) {
					f := newFixture(t, walOf(maxSize, 0), budget)
					s := Subscription{ByTime: true, Writers: []string{"7", "8"}}
					q := f.only(s)
					test(t, f, func() *Queue {
						if restart {
							f.restart()
							q = f.only(s)
						}
						return q
					})
				})
			}
		}
	}
}

func TestAnEarlierEntryFarDownTheLogComesOutFirst(t *testing.T) {
	everyMerge(t, func(t *testing.T, f *fixture, subscribe func() *Queue) {
		for i := range uint64(1024) {
			equal(t, "Append", f.Append(t.Context(), Entry{Stamp: event.Stamp{Writer: "7", Sequence: i + 1, Time: 2000}, Batch: f.batch(1, 2<<10)}), nil)
		}
		f.from("8", 1, 1000, f.batch(1, 2<<10))
		f.declare("7", 1024, 3000)
		f.declare("8", 1, 3000)
		q := subscribe()
		f.expect(q, append([]int{1024}, count(0, 1024, 1)...))
		equal(t, "lag", q.Status().Lag, 0)
		equal(t, "late", q.Status().Late, 0)
	})
}

func TestAFrontierAheadOfItsSequenceReleasesNothing(t *testing.T) {
	everyMerge(t, func(t *testing.T, f *fixture, subscribe func() *Queue) {
		f.from("7", 1, 2000, f.batch(1, 2<<10))
		f.declare("7", 1, 3000)
		f.declare("8", 1, 3000)
		f.expectBlockedOn(subscribe(), "8")
		f.from("8", 1, 1000, f.batch(1, 2<<10))
		f.expect(subscribe(), []int{1, 0})
	})
}

func TestAMergeThatKeepsPaceReadsHeadersAlone(t *testing.T) {
	f := newFixture(t, walQueues(), 4<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{"a", "b"}})
	for i, size := range []int{1000, 3000, 30000} { // on the heap, copied to a slab, and shared
		for j, writer := range []string{"b", "a"} {
			buffer, _ := f.inputs.Alloc(32<<10, accounting.Plain)
			batch := event.NewBatch(buffer)
			batch.AppendLine(line(2*i+1-j, size), 0)
			f.from(writer, i+1, int64(i+1), batch)
		}
	}
	f.declare("a", 3, 10)
	f.expect(q, count(0, 6, 1))
	if read := f.Status().WALReadBytes; read > 7*2*160 {
		t.Errorf("%d bytes were read for 7 headers", read)
	}
	equal(t, "idle memory", q.memory.account.Usage().Used, 0)
}

func TestKeptEntriesGiveWayToAnEarlierOneThatNeedsTheirMemory(t *testing.T) {
	f := newFixture(t, walQueues(), 64<<10)
	q := f.only(Subscription{ByTime: true, Writers: []string{"a", "b"}, MaxInFlight: 2})
	f.from("b", 1, 20, f.batch(1, 8<<10))
	f.from("a", 1, 10, f.batch(1, 58<<10))
	first := f.take(q)
	f.from("b", 2, 20, f.batch(1, 8<<10))
	f.answer(q, first, retry)
	f.declare("a", 1, 20)
	f.expect(q, []int{1, 0, 2})
}

func TestLingerFlushesWhileTheMergeIsBlocked(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{ByTime: true, Linger: 5 * time.Millisecond, MaxEvents: 100})
	f.from("a", 1, 10, f.batch(2, 1))
	f.from("b", 1, 20, f.batch(2, 1))
	f.expect(q, []int{0, 1})
	f.expectBlockedOn(q, "a")
	equal(t, "lag", q.Status().Lag, 2)
	f.Hurry()
	f.drain()
	equal(t, "leftover", f.close(), Leftover{Saved: 2})
}

func TestAfterMaxWaitASilentWritersEventsAreLateAndCounted(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{"slow"}, MaxWait: 5 * time.Millisecond})
	f.from("fast", 1, 20, f.batch(2, 1))
	f.expect(q, []int{0, 1})
	f.from("slow", 1, 10, f.batch(3, 1))
	f.expect(q, []int{2, 3, 4})
	equal(t, "late", q.Status().Late, 3)
}

func TestTheLocalWriterIsWaitedForUntilItsFrontierMoves(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{""}})
	f.from("edge", 1, 20, f.batch(1, 1))
	f.expectBlockedOn(q, "")
	f.from("", 0, 10, f.batch(1, 1))
	f.expect(q, []int{1})
	f.frontier.Store(20)
	f.expect(q, []int{0})
}

func TestARestartRepeatsNothingOfAnyWriterOrOfAnEntryDeliveredInPart(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	s := Subscription{ByTime: true, MaxEvents: 4}
	f.from("b", 1, 30, f.batch(6, 1))
	f.from("a", 1, 10, f.batch(6, 1))
	f.from("a", 2, 20, f.batch(4, 1))
	f.declare("a", 2, 30)
	for i, want := range [][]int{{6, 7, 8, 9}, {10, 11, 12, 13}, {14, 15, 0, 1}, {2, 3, 4, 5}} {
		q := f.only(s)
		equal(t, "lag", q.Status().Lag, int64(16-4*i))
		f.expect(q, want)
		f.restart()
	}
	f.expectNothing(f.only(s))
}

func TestAChangeOfOrderSkipsNothing(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{MaxEvents: 2})
	f.from("b", 1, 30, f.batch(4, 1))
	f.from("a", 1, 10, f.batch(4, 1))
	f.expect(q, []int{0, 1})
	equal(t, "Update", q.Update(Subscription{MaxEvents: 2, ByTime: true}), nil)
	f.expect(q, []int{4, 5})
	equal(t, "Update", q.Update(Subscription{}), nil)
	f.expect(q, count(0, 8, 1))
	f.drain()
}

func TestAFullWALStillTakesTheWriterThatIsAwaited(t *testing.T) {
	f := newFixture(t, walOf(64<<10, 0), 1<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{""}})
	for i := range 30 {
		f.from("edge", i+1, 100, f.batch(30, 100))
	}
	equal(t, "the reason", f.Refusal().Reason, accounting.WALFull)
	local := f.send(Entry{Stamp: event.Stamp{Time: 50}, Batch: f.batch(1, 1)})
	f.expect(q, []int{900})
	f.await(local)
	f.expectBlockedOn(q, "")
	equal(t, "the local writer is awaited", f.Awaits(""), true)
	equal(t, "the edge is awaited", f.Awaits("edge"), false)
	f.frontier.Store(100)
	f.expect(q, count(0, 900, 1))
	eventually(t, "the refusal ends", func() bool { return f.Refusal() == nil })
}

func TestAWriterTooFarBehindForTheWALIsPassedOver(t *testing.T) {
	f := newFixture(t, walOf(64<<10, 0), 4<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{"behind"}})
	f.from("ahead", 1, 1000, f.batch(1, 1))
	for i := 1; f.Status().WALSize < 64<<10+minOverrun; i++ {
		f.from("behind", i, int64(i), f.batch(1, 1<<20))
		f.expect(q, []int{i})
	}
	f.expectBlockedOn(q, "behind")
	frontier := Entry{Stamp: event.Stamp{Writer: "ahead", Sequence: 1, Time: 2000, Frontier: true}}
	if err := f.Append(t.Context(), frontier); !errors.As(err, new(*accounting.Refusal)) {
		t.Errorf("a frontier that nobody awaits got %v", err)
	}
	f.from("behind", 99, 99, f.batch(1, 1))
	f.expect(q, []int{f.numbered - 1, 0})
	eventually(t, "the refusal ends", func() bool { f.expectNothing(q); return f.Refusal() == nil })
}

func TestAQueueInTimeOrderDeclaresNoFrontier(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{"a"}})
	f.frontier.Store(1000)
	_, ok := q.Frontier()
	equal(t, "a frontier, although a writer may yet send anything", ok, false)
}

func TestAReloadDoesNotRestartMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, walQueues(), 1<<20)
		s := Subscription{ByTime: true, MaxWait: time.Minute}
		q, start := f.only(s), time.Now()
		f.from("silent", 1, 10, f.batch(1, 1))
		f.from("busy", 1, 20, f.batch(1, 1))
		f.expect(q, []int{0})
		_, delivered := f.takeWithin(q, 40*time.Second)
		equal(t, "delivered before max_wait", delivered, false)

		equal(t, "Update", q.Update(s), nil)
		f.expectBlockedOn(q, "silent")
		equal(t, "blocked since", q.Status().BlockedSince, start)
		f.expect(q, []int{1})
		equal(t, "the wait", time.Since(start), time.Minute)

		equal(t, "Update", q.Update(s), nil)
		f.from("busy", 2, 30, f.batch(1, 1))
		f.expect(q, []int{2})
		equal(t, "the wait, once it is passed over", time.Since(start), time.Minute)

		equal(t, "Update", q.Update(s), nil)
		f.declare("silent", 1, 35)
		f.from("busy", 3, 40, f.batch(1, 1))
		f.expectBlockedOn(q, "silent")
	})
}

func TestEntriesThatASilentWriterCoversDoNotRestartMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, walQueues(), 1<<20)
		q, start := f.only(Subscription{ByTime: true, MaxWait: time.Minute}), time.Now()
		f.declare("silent", 0, 15)
		f.from("busy", 1, 20, f.batch(1, 1))
		_, delivered := f.takeWithin(q, 40*time.Second)
		equal(t, "delivered before max_wait", delivered, false)
		f.from("behind", 1, 10, f.batch(1, 1))
		f.declare("behind", 1, 20)
		f.expect(q, []int{1, 0})
		equal(t, "the wait", time.Since(start), time.Minute)
	})
}

// A seek to the next offset would also skip the later entries that lie before it in the log.
func TestTheSeekAdvisedForAnOversizedEventSkipsNoOtherWritersLaterEvents(t *testing.T) {
	f := newFixture(t, walQueues(), 16<<10)
	q := f.only(Subscription{ByTime: true, Writers: []string{"a", "b"}})
	f.from("b", 1, 20, f.batch(1, 1))
	f.from("a", 1, 10, f.batch(1, 32<<10))
	f.declare("a", 1, 30)
	eventually(t, "the queue stops", func() bool { f.expectNothing(q); return q.Stopped() != nil })
	_, advice, _ := strings.Cut(q.Status().Stopped.Detail, "--to ")
	to, err := time.Parse(time.RFC3339, strings.TrimSuffix(advice, "`"))
	equal(t, "the advice", err, nil)
	f.seek(q, Target{Time: to})
	f.expect(q, []int{0})
}
