package queue

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// corrupt flips a bit of an event in the WAL.
func (f *fixture) corrupt(number, size int) {
	f.t.Helper()
	names, _ := f.disk.List("/data/wal/p")
	for _, name := range names {
		data, _ := vfs.ReadFile(f.disk, "/data/wal/p/"+name)
		if at := bytes.Index(data, line(number, size)); at >= 0 {
			file, _ := f.disk.OpenWrite("/data/wal/p/" + name)
			defer file.Close()
			_, _ = file.WriteAt([]byte{data[at] ^ 1}, int64(at))
			return
		}
	}
	f.t.Fatalf("event %d is not in the WAL", number)
}

func TestAConsumerHoldsTenBudgetsAndGetsTheSameBatchesAgain(t *testing.T) {
	const budget = 256 << 10
	for name, s := range map[string]Subscription{"whole": {}, "sparse": {When: even, Fields: []event.Path{event.PathOf("message")}}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, walQueues(), budget)
			s.MaxInFlight = 1024
			q := f.only(s)
			var held []taken
			for size := 0; size < 10*budget; size += len(held[len(held)-1].json) {
				f.add(40, 1000)
				f.add(40, 1000)
				held = append(held, f.take(q))
			}
			equal(t, "bytes read", f.Status().WALReadBytes, 0)
			equal(t, "committed", q.Status().Committed, 0)
			equal(t, "memory beside the records", q.memory.account.Usage().Used, int64(q.inFlight.cost))

			newer := f.numbered
			f.await(f.flood(40, 40, 1000))
			q.Recall()
			for _, first := range held {
				again := f.take(q)
				same(t, again.offsets, first.offsets)
				equal(t, "the redelivery is the same", again.json == first.json, true)
			}
			for _, first := range held {
				f.answer(q, first, accept)
			}
			step := 1
			if s.When != nil {
				step = 2
			}
			f.expect(q, count(newer, f.numbered, step))
		})
	}
}

func TestNewDeliveriesWaitWhenRecordsFillHalfTheFloor(t *testing.T) {
	f := newFixture(t, walQueues(), 32<<10)
	q := f.only(Subscription{MaxEvents: 1, MaxInFlight: 1024})
	f.add(100, 1)
	first := f.take(q)
	for q.inFlight.cost < 8<<10 {
		f.take(q)
	}
	f.expectNothing(q)
	f.answer(q, first, accept)
	f.take(q)
}

func TestARedeliveryDoesNotWaitForNewerRecords(t *testing.T) {
	f := newFixture(t, walQueues(), 64<<10)
	q := f.only(Subscription{MaxEvents: 1, MaxInFlight: 1024})
	f.add(1, 62<<10)
	first := f.take(q)
	f.add(20, 1)
	for range 20 {
		f.take(q)
	}
	q.Recall()
	equal(t, "the redelivery is the same", f.take(q).json == first.json, true)
}

func TestARedeliveryDoesNotWaitForAStuckSibling(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.subscribe(Subscription{})
	f.subscribe(Subscription{Name: "stuck", When: func(e *event.Event) bool { return e.Offset() >= 600 }})
	f.add(600, 1000)
	first := f.take(q)
	f.answer(q, first, retry)
	equal(t, "Update", q.Update(Subscription{When: func(*event.Event) bool { return false }}), nil)
	f.await(f.flood(30, 50, 1000))
	same(t, f.take(q).numbers, first.numbers)
}

func TestAnUnreadableWALKeepsTheRecordAndReturnsTheMemory(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{})
	f.add(100, 100)
	first := f.take(q)
	f.onSegments(vfs.OpRead, func() error { return syscall.EIO })
	f.answer(q, first, retry)
	eventually(t, "the status names the fault", func() bool {
		f.expectNothing(q)
		return strings.Contains(q.Status().LastFailure, syscall.EIO.Error())
	})
	status := q.Status()
	equal(t, "unacknowledged", status.Unacked, 1)
	equal(t, "committed", status.Committed, 0)
	equal(t, "memory beside the record", q.memory.account.Usage().Used, int64(q.inFlight.cost))
	f.disk.SetHook(nil)
	equal(t, "the redelivery", f.take(q).json, first.json)
}

func TestCorruptionIsOneCountedLossForAllWhoMeetIt(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	whole, single := f.subscribe(Subscription{Name: "whole"}), f.subscribe(Subscription{Name: "single", MaxEvents: 10})
	for range 3 {
		f.add(10, 20)
	}
	f.answer(whole, f.take(whole), retry)
	f.expect(single, count(0, 10, 1))
	f.answer(single, f.take(single), retry)
	f.corrupt(15, 20)
	survivors := append(count(0, 10, 1), count(20, 30, 1)...)
	f.expect(whole, survivors)
	f.expect(single, count(20, 30, 1))
	f.expect(f.subscribe(Subscription{Name: "reader"}), survivors)
	merged := f.subscribe(Subscription{Name: "merged", ByTime: true})
	f.expect(merged, survivors)
	f.expectNothing(merged)
	f.drain()
	equal(t, "lost", f.Status().Dropped[droppedCorrupt], 10)
	equal(t, "reports", f.warnings.count("is corrupt"), 1)
}
