package queue

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

func walOf(maxSize int64, retain time.Duration) Options {
	return Options{WAL: &WALOptions{MaxSize: maxSize, Retain: retain}}
}

// onSegments has hook decide the fate of one kind of operation on the WAL's segments.
func (f *fixture) onSegments(op vfs.Op, hook func() error) {
	f.disk.SetHook(func(got vfs.Op, name string) error {
		if got == op && strings.HasSuffix(name, ".wal") {
			return hook()
		}
		return nil
	})
}

func (f *fixture) awaitRefusal(reason accounting.Reason) {
	f.t.Helper()
	eventually(f.t, string(reason), func() bool {
		refusal := f.Refusal()
		return refusal != nil && refusal.Reason == reason
	})
}

func TestAnEntryIsSeenAndSafeOnlyAfterASyncThatCoversMany(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{})
	var syncs, safe atomic.Int32
	proceed := make(chan struct{})
	f.onSegments(vfs.OpSync, func() error { <-proceed; syncs.Add(1); return nil })
	for range 50 {
		equal(t, "Append", f.Append(t.Context(), Entry{Batch: f.batch(2, 10), Safe: func(error) { safe.Add(1) }}), nil)
	}
	f.expectNothing(q)
	equal(t, "safe before the sync", safe.Load(), 0)
	close(proceed)
	f.expect(q, count(0, 100, 1))
	eventually(t, "all are safe", func() bool { return safe.Load() == 50 })
	if syncs.Load() > 2 {
		t.Errorf("50 entries took %d syncs", syncs.Load())
	}
}

func TestAQueueThatFallsBehindGivesItsReasonsAndCatchesUp(t *testing.T) {
	f := newFixture(t, walQueues(), 256<<10)
	hog, late := f.subscribe(Subscription{Name: "hog"}), f.subscribe(Subscription{Name: "late", When: func(e *event.Event) bool { return numberOf(e) >= 4000 }})
	f.await(f.flood(60, 100, 100))
	rejections := hog.Status().Rejections
	equal(t, "refusals for the quota", rejections[accounting.MemoryQuota], 1)
	if rejections[accounting.WriterBacklog] < 40 || len(rejections) != 2 {
		t.Errorf("the rejections are %v", rejections)
	}
	equal(t, "refusals for the budget", late.Status().Rejections[accounting.BudgetExhausted], 1)
	equal(t, "bytes read before any output asks", f.Status().WALReadBytes, 0)

	f.expect(late, count(4000, 6000, 1))
	done := f.flood(60, 100, 100)
	f.expect(hog, count(0, 12000, 1))
	f.await(done)
	read := f.Status().WALReadBytes
	f.add(10, 10)
	f.expect(hog, count(12000, 12010, 1))
	equal(t, "bytes read after catching up", f.Status().WALReadBytes, read)
}

func TestAnEntryLargerThanTheWindowAndTheQueueIsReadInParts(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	batch := event.NewBatch(nil)
	for i, size := range []int{10, 200 << 10, 300 << 10, 10, 10, 100 << 10, 400 << 10, 200 << 10, 200 << 10, 10} {
		if i%3 == 0 {
			batch.SetContext(time.Unix(int64(i), 0), nil)
		}
		batch.AppendLine(line(i, size), 0)
	}
	var want []byte
	for e := range event.Events(batch.Span()) {
		want = e.AppendJSON(want)
	}
	f.await(f.send(Entry{Batch: batch}))
	q, json := f.only(Subscription{}), ""
	for len(json) < len(want) {
		first := f.take(q)
		f.answer(q, first, retry)
		again := f.take(q)
		equal(t, "the redelivery is the same", again.json == first.json, true)
		f.answer(q, again, accept)
		json += first.json
	}
	equal(t, "the events are the same", json == string(want), true)
}

func TestAnOversizedEventStopsOnlyItsQueueUntilItFits(t *testing.T) {
	remedies := map[string]func(*fixture, *Queue){
		"a larger budget": func(f *fixture, _ *Queue) { f.budget.Resize(2<<20, marks) },
		"narrower fields": func(f *fixture, q *Queue) {
			equal(f.t, "Update", q.Update(Subscription{Fields: []event.Path{event.PathOf("@timestamp")}}), nil)
		},
	}
	for name, remedy := range remedies {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, walQueues(), 400<<10)
			q := f.subscribe(Subscription{})
			other := f.subscribe(Subscription{Name: "other", When: func(e *event.Event) bool { return e.Offset() != 3 }})
			f.add(3, 10)
			f.add(1, 301<<10)
			f.add(2, 10)
			f.expect(q, count(0, 3, 1))
			f.expectNothing(q)
			f.expect(other, []int{0, 1, 2, 4, 5})
			status := q.Status()
			equal(t, "committed", status.Committed, 3)
			equal(t, "the reason", status.Stopped.Reason, accounting.OversizedEntry)
			equal(t, "memory", q.memory.account.Usage().Used, 0)
			for _, part := range []string{"307200", "memory.queues", "fields", "seek --to 4"} {
				if !strings.Contains(q.Stopped().Error(), part) {
					t.Errorf("%q is not in %q", part, q.Stopped())
				}
			}
			f.Hurry()
			f.drain()
			remedy(f, q)
			same(t, f.take(q).offsets[:1], []uint64{3})
			equal(t, "stopped", q.Stopped(), nil)
		})
	}
}

func TestAFullWALHoldsLocalEntriesBackUntilItDrains(t *testing.T) {
	f := newFixture(t, walOf(128<<10, time.Hour), 1<<20)
	q := f.only(Subscription{})
	done := f.flood(200, 30, 100)
	f.awaitRefusal(accounting.WALFull)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	big := event.NewBatch(nil)
	big.AppendLine(line(0, 100<<10), 0)
	equal(t, "Append", f.Append(ctx, Entry{Batch: big}), context.DeadlineExceeded)
	for first := 0; first < 6000; {
		got := f.take(q)
		same(t, got.numbers, count(first, first+len(got.numbers), 1))
		first += len(got.numbers)
		if f.Status().WALSize > 128<<10 {
			t.Fatalf("the WAL has %d bytes", f.Status().WALSize)
		}
		f.answer(q, got, accept)
	}
	f.await(done)
}

func TestTheEntryThatFillsTheWALIsStillTaken(t *testing.T) {
	f := newFixture(t, walOf(128<<10, 0), 1<<20)
	f.only(Subscription{})
	for f.Refusal() == nil {
		f.add(30, 100)
	}
	equal(t, "the reason", f.Refusal().Reason, accounting.WALFull)
}

func TestUpstreamEntriesOverrunAFullWALWhichThenStaysRefused(t *testing.T) {
	f := newFixture(t, walOf(64<<10, 0), 1<<20)
	q := f.only(Subscription{MaxEvents: 30})
	for i := range 60 {
		f.from("edge", i+1, int64(i+1), f.batch(30, 100))
	}
	f.expect(q, count(0, 300, 1))
	eventually(t, "segments are deleted", func() bool { return f.Status().First > 0 })
	equal(t, "the reason", f.Refusal().Reason, accounting.WALFull)
	f.expect(q, count(300, 1800, 1))
	eventually(t, "the refusal ends", func() bool { return f.Refusal() == nil })
}

func TestADroppingOutputHoldsNobodyBackAndCountsWhatItLoses(t *testing.T) {
	for name, byTime := range map[string]bool{"arrival": false, "time": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, walOf(128<<10, 0), 128<<10)
			lossy := f.subscribe(Subscription{Name: "lossy", DropWhenFull: true, ByTime: byTime})
			healthy := f.only(Subscription{Name: "healthy"})
			f.add(30, 100)
			inFlight := f.take(lossy)
			done := f.flood(199, 30, 100)
			f.expect(healthy, count(0, 6000, 1))
			f.await(done)
			f.answer(lossy, inFlight, accept)
			first := f.take(lossy)
			f.answer(lossy, first, accept)
			f.expect(lossy, count(first.numbers[0]+len(first.numbers), 6000, 1))
			equal(t, "dropped", f.Status().Dropped["WAL_FULL"], int64(first.numbers[0]))
		})
	}
}

func TestALoneDroppingOutputNeverFillsTheWAL(t *testing.T) {
	f := newFixture(t, walOf(64<<10, 0), 1<<20)
	q := f.only(Subscription{DropWhenFull: true})
	f.await(f.flood(100, 30, 100))
	f.expect(q, count(int(f.Status().Dropped["WAL_FULL"]), 3000, 1))
}

func TestAFailedSyncRefusesInputAndLosesNothing(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{})
	f.onSegments(vfs.OpSync, func() error { return syscall.EIO })
	done := f.flood(5, 10, 10)
	f.awaitRefusal(accounting.WALFailed)
	f.expectNothing(q)
	f.disk.SetHook(nil)
	f.await(done)
	f.expect(q, count(0, 50, 1))
}

func TestAFullDiskDrainsAndThenTakesMore(t *testing.T) {
	f := newFixture(t, walOf(1<<20, 0), 1<<20)
	f.disk.SetCapacity(200 << 10)
	q := f.only(Subscription{})
	done := f.flood(200, 30, 100)
	f.awaitRefusal(accounting.WALFull)
	f.expect(q, count(0, 6000, 1))
	f.await(done)
}

func TestSpillEndsTheWaitForAFullWAL(t *testing.T) {
	f := newFixture(t, walOf(64<<10, 0), 1<<20)
	f.only(Subscription{})
	done := f.flood(100, 30, 100)
	f.awaitRefusal(accounting.WALFull)
	f.Spill()
	f.await(done)
	equal(t, "leftover", f.restart(), Leftover{Saved: 3000})
	f.expect(f.only(Subscription{}), count(0, 3000, 1))
}

func TestCloseFailsAnAppendThatWaits(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	f.onSegments(vfs.OpSync, func() error { return syscall.EIO })
	written := f.send(Entry{Batch: f.batch(1, 1)})
	f.awaitRefusal(accounting.WALFailed)
	waiting := f.send(Entry{Batch: f.batch(1, 1)})
	if _, err := f.Close(); !errors.As(err, new(*accounting.Refusal)) || <-written == nil || <-waiting == nil {
		t.Errorf("an entry that was never synced passed for safe; Close said %v", err)
	}
}

func TestANewOutputStartsAtTheEarliestEntryAndARemovedOnePinsNothing(t *testing.T) {
	f := newFixture(t, walOf(1<<20, 0), 1<<20)
	f.only(Subscription{Name: "old"})
	f.await(f.flood(100, 30, 100))
	f.restart()
	q := f.only(Subscription{Name: "new"})
	equal(t, "warnings", f.warnings.count("output=old events=3000"), 1)
	f.expect(q, count(0, 3000, 1))
	eventually(t, "space is reclaimed", func() bool { return f.Status().WALSize < 100<<10 })
}

func TestTheEpochOutlivesARestartButNotASeek(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{})
	f.add(1, 1)
	first := f.take(q)
	f.restartOn(f.disk.PowerCut(nil))
	q = f.only(Subscription{})
	equal(t, "after a crash", f.take(q).epoch, first.epoch)
	f.seek(q, Target{Earliest: true})
	moved := f.take(q)
	equal(t, "the same after a seek", moved.epoch == first.epoch, false)
	f.restartOn(f.disk.PowerCut(nil))
	equal(t, "after a seek and a crash", f.take(f.only(Subscription{})).epoch, moved.epoch)
}

func TestASpillMovesIntoANewWALForItsOwnOutput(t *testing.T) {
	f := newFixture(t, memoryQueues(), 4<<20)
	f.subscribe(Subscription{Name: "evens", When: even})
	f.subscribe(Subscription{Name: "all"})
	f.from("edge", 7, 100, f.batch(3000, 100))
	f.options.WAL = &WALOptions{MaxSize: 64 << 10}
	equal(t, "leftover", f.restart(), Leftover{Saved: 4500})
	evens, all := f.subscribe(Subscription{Name: "evens", When: even}), f.only(Subscription{Name: "all"})
	equal(t, "the sequence", f.Writers()[1].Sequence, 7)
	f.from("edge", 8, 200, f.batch(2, 1))
	f.expect(evens, count(0, 3002, 2))
	f.expect(all, count(0, 3002, 1))
	files, _ := f.disk.List("/data/spill/p")
	equal(t, "spills", len(files), 0)
}

func TestAWALThatMemoryQueuesLeaveBehindIsNamedAndKept(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{MaxEvents: 4})
	f.from("edge", 7, 100, f.batch(10, 10))
	f.expect(q, count(0, 4, 1))
	f.options.WAL = nil
	f.restart()
	f.only(Subscription{})
	equal(t, "warnings", f.warnings.count("output=out events=6 dir=/data/wal/p"), 1)
	equal(t, "the sequence", f.Writers()[0].Sequence, 7)
	f.options.WAL = walQueues().WAL
	f.restart()
	f.expect(f.only(Subscription{}), count(4, 10, 1))
}

func TestARestartRepeatsNothingBeforeTheCommitInADeliveryOfSeveralEntries(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{})
	f.add(3, 1)
	f.add(3, 1)
	got := f.take(q)
	same(t, got.numbers, count(0, 6, 1))
	f.answer(q, got, delivery.Answer{Except: []delivery.Result{{Offset: 5, Verdict: delivery.Retry}}})
	equal(t, "leftover", f.restart(), Leftover{Saved: 1})
	f.expect(f.only(Subscription{}), []int{5})
}
