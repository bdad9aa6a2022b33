package queue

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

func (f *fixture) seek(q *Queue, to Target) uint64 {
	f.t.Helper()
	offset, err := q.Seek(to)
	if err != nil {
		f.t.Fatal(err)
	}
	return offset
}

func bothOrders(t *testing.T, test func(t *testing.T, byTime bool)) {
	t.Run("arrival", func(t *testing.T) { test(t, false) })
	t.Run("time", func(t *testing.T) { test(t, true) })
}

func TestSeekGoesToEachKindOfTargetAndFencesEarlierAnswers(t *testing.T) {
	bothOrders(t, func(t *testing.T, byTime bool) {
		f := newFixture(t, walOf(1<<20, time.Hour), 1<<20)
		q := f.only(Subscription{ByTime: byTime})
		for i := range 100 {
			f.await(f.send(Entry{Stamp: event.Stamp{Time: int64(i+1) * 10}, Batch: f.batch(20, 100)}))
		}
		for _, c := range []struct {
			to   Target
			want int
		}{
			{Target{Offset: 1234}, 1234}, {Target{Earliest: true}, 0}, {Target{Time: time.Unix(0, 505)}, 1000},
			{Target{Latest: true}, 2000}, {Target{Time: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, 2000},
			{Target{Time: time.Date(1000, 1, 1, 0, 0, 0, 0, time.UTC)}, 0}, {Target{Offset: 2000}, 2000},
		} {
			f.seek(q, Target{Offset: 1990})
			before := f.take(q)
			equal(t, "the offset", f.seek(q, c.to), uint64(c.want))
			equal(t, "an earlier answer", q.Answer(before.id, accept), delivery.ErrStale)
			equal(t, "committed", q.Status().Committed, uint64(c.want))
			f.expect(q, count(c.want, 2000, 1))
			f.expectNothing(q)
			equal(t, "memory", q.memory.account.Usage().Used, 0)
		}
	})
}

func TestSeekSaysWhyItCannot(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{})
		f.add(10, 1)
		want := map[bool]string{false: `queue = "wal"`, true: "from 0 to 10"}[f.durable()]
		if _, err := q.Seek(Target{Offset: 11}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Seek: %v", err)
		}
		f.expect(q, count(0, 10, 1))
	})
}

func TestAnOfferDuringASeekIsRejectedAndReadLater(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{})
	f.add(10, 1)
	searching, proceed := make(chan struct{}), make(chan struct{})
	block := sync.OnceFunc(func() { close(searching); <-proceed })
	f.onSegments(vfs.OpRead, func() error { block(); return nil })
	sought := make(chan error)
	go func() { _, err := q.Seek(Target{Offset: 5}); sought <- err }()
	<-searching
	f.add(10, 1)
	equal(t, "the reason", q.Status().LatestReason, accounting.SeekInProgress)
	close(proceed)
	f.await(sought)
	f.expect(q, count(5, 20, 1))
}

func TestSeeksUnderLoadLeaveEachRunContiguous(t *testing.T) {
	bothOrders(t, func(t *testing.T, byTime bool) {
		f := newFixture(t, walOf(64<<20, time.Hour), 128<<10)
		q := f.only(Subscription{ByTime: byTime, When: even, MaxEvents: 64})
		done, sought := f.flood(200, 50, 100), make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 200 && err == nil; i++ {
				_, err = q.Seek([]Target{{Earliest: true}, {Latest: true}, {Offset: f.Status().Next / 2}, {Earliest: true}}[i%4])
			}
			sought <- err
		}()
		next := map[uint64]int{} // by run
		for finished := false; !finished || q.Status().Committed < 10000; finished = finished || len(sought) > 0 {
			got, ok := f.takeWithin(q, 10*time.Millisecond)
			if !ok {
				continue
			}
			first, begun := next[got.id.Run]
			if !begun {
				first = got.numbers[0]
			}
			same(t, got.numbers, count(first, first+2*len(got.numbers), 2))
			if got.id.Attempt == 1 && got.id.Serial%3 == 0 {
				_ = q.Answer(got.id, retry) // a seek may have made it stale
				continue
			}
			next[got.id.Run] = first + 2*len(got.numbers)
			_ = q.Answer(got.id, accept)
		}
		f.await(done)
		f.await(sought)
	})
}
