package queue

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
)

// bothKinds runs a test of the contract on memory queues and on a WAL.
func bothKinds(t *testing.T, budget int64, test func(t *testing.T, f *fixture)) {
	t.Run("memory", func(t *testing.T) { test(t, newFixture(t, memoryQueues(), budget)) })
	t.Run("wal", func(t *testing.T) { test(t, newFixture(t, walQueues(), budget)) })
}

func TestEventsArriveInOrderWithinTheBudget(t *testing.T) {
	for name, shape := range map[string][3]int{"tiny": {600, 1, 10}, "shared": {60, 100, 100}, "split": {3, 3000, 100}} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, 128<<10, func(t *testing.T, f *fixture) {
				q := f.only(Subscription{MaxEvents: 333, MaxBytes: 20 << 10})
				done := f.flood(shape[0], shape[1], shape[2])
				var numbers []int
				for len(numbers) < f.numbered {
					got := f.take(q)
					if usage := q.memory.account.Usage(); len(got.numbers) > 333 || usage.Used > usage.Max {
						t.Fatalf("a delivery of %d events, with %+v", len(got.numbers), usage)
					}
					numbers = append(numbers, got.numbers...)
					f.answer(q, got, accept)
				}
				f.await(done)
				same(t, numbers, count(0, f.numbered, 1))
				equal(t, "idle memory", q.memory.account.Usage().Used, 0)
				equal(t, "lag", q.Status().Lag, 0)
			})
		})
	}
}

func TestAWellFilledBufferIsSharedRatherThanCopied(t *testing.T) {
	bothKinds(t, 4<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{})
		batch := f.batch(1000, 100)
		first := &batch.Span().Records[0]
		f.await(f.send(Entry{Batch: batch}))
		d, _ := q.Next(t.Context())
		defer q.Written(d)
		equal(t, "the first byte", &d.Spans[0].Records[0], first)
	})
}

func TestAQueueHoldsOnlyWhatItsConditionAndFieldsLeave(t *testing.T) {
	bothKinds(t, 4<<20, func(t *testing.T, f *fixture) {
		evens := f.subscribe(Subscription{Name: "evens", When: even})
		none := f.subscribe(Subscription{Name: "none", When: func(*event.Event) bool { return false }})
		times := f.subscribe(Subscription{Name: "times", Fields: []event.Path{event.PathOf("@timestamp")}})
		f.add(200, 2000)
		if used := times.memory.account.Usage().Used; used > 40<<10 {
			t.Errorf("200 timestamps are charged %d bytes", used)
		}
		equal(t, "memory for nothing", none.memory.account.Usage().Used, 0)
		equal(t, "committed by skipping", none.Status().Committed, 200)
		f.expect(evens, count(0, 200, 2))
		equal(t, "committed past the last skipped event", evens.Status().Committed, 200)
		if got := f.take(times); len(got.offsets) != 200 || strings.Contains(got.json, "message") {
			t.Errorf("got %d events like %.80s", len(got.offsets), got.json)
		}
	})
}

func TestTheCommitIsTheEndOfTheAcknowledgedPrefix(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{MaxEvents: 10, MaxInFlight: 3})
		f.add(40, 10)
		a, b, c := f.take(q), f.take(q), f.take(q)
		f.expectNothing(q)
		f.answer(q, c, accept)
		equal(t, "after the third", q.Status().Committed, 0)
		f.answer(q, a, accept)
		equal(t, "after the first", q.Status().Committed, 10)
		f.answer(q, b, accept)
		f.answer(q, b, accept)
		equal(t, "after all", q.Status().Committed, 30)
		equal(t, "accepted", q.Status().Accepted, 30)
	})
}

func TestOnlyTheEventsAskedForAreRedeliveredAndAheadOfNewOnes(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{When: even, MaxEvents: 10, MaxInFlight: 4})
		for range 8 {
			f.add(5, 10)
		}
		first := f.take(q)
		var results delivery.Results
		for _, offset := range []uint64{18, 4, 6, 7, 99} {
			results.Retry(offset, "busy")
		}
		results.Reject(8, "bad")
		results.Reject(10, "worse")
		f.answer(q, first, results.Answer(nil))
		equal(t, "failures", q.Failures(), 1)
		equal(t, "last failure", q.Status().LastFailure, "busy")
		again := f.take(q)
		same(t, again.numbers, []int{4, 6, 18})
		equal(t, "attempt", again.id.Attempt, 2)
		f.answer(q, again, accept)
		equal(t, "failures", q.Failures(), 0)
		f.expect(q, count(20, 40, 2))
		f.drain()
		numbers, reasons := f.deadLetters("")
		same(t, numbers, []int{8, 10})
		same(t, reasons, []string{"bad", "worse"})
	})
}

func TestAStaleRetryIsFencedButALateAcceptanceCounts(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{AckTimeout: time.Millisecond})
		f.add(5, 10)
		first, second := f.take(q), f.take(q)
		equal(t, "the redelivery", second.json, first.json)
		for _, id := range []delivery.ID{first.id, {Run: first.id.Run + 1, Serial: 1, Attempt: 1},
			{Run: first.id.Run, Serial: 2, Attempt: 1}, {Run: first.id.Run, Serial: 1, Attempt: 9}} {
			equal(t, "a stale retry", q.Answer(id, retry), delivery.ErrStale)
		}
		f.answer(q, first, accept)
		equal(t, "committed", q.Status().Committed, 5)
		f.expectNothing(q)
	})
}

func TestRecallRedeliversInOrderWithTheOldProjection(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		s := Subscription{MaxEvents: 5, MaxInFlight: 4, Fields: []event.Path{event.PathOf("message")}}
		q := f.only(s)
		f.add(10, 10)
		a, b := f.take(q), f.take(q)
		s.Fields = nil
		equal(t, "Update", q.Update(s), nil)
		q.Recall()
		f.add(1, 10)
		equal(t, "first", f.take(q).json, a.json)
		equal(t, "second", f.take(q).json, b.json)
		if got := f.take(q); !strings.Contains(got.json, "@timestamp") {
			t.Errorf("a new event has the old projection: %s", got.json)
		}
	})
}

func TestSpansOutliveAnAnswerAndAClose(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{})
		f.add(100, 100)
		d, _ := q.Next(t.Context())
		equal(t, "Answer", q.Answer(d.ID, accept), nil)
		if _, err := f.Close(); err != nil {
			t.Fatal(err)
		}
		var numbers []int
		for e := range d.Events() {
			numbers = append(numbers, numberOf(e))
		}
		q.Written(d)
		same(t, numbers, count(0, 100, 1))
		_, err := q.Next(t.Context())
		equal(t, "Next", err, ErrClosed)
	})
}

func TestLingerEndsWithAFullBatchAFullQueueOrAShutdown(t *testing.T) {
	bothKinds(t, 64<<10, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{MaxEvents: 100, Linger: time.Hour})
		f.add(60, 10)
		f.expectNothing(q)
		f.add(40, 10)
		f.expect(q, count(0, 100, 1))

		done := f.flood(1, 20, 4000)
		first := f.take(q)
		f.answer(q, first, accept)
		f.Hurry()
		f.expect(q, count(100+len(first.numbers), 120, 1))
		f.await(done)
	})
}

func TestMaxQueuedEventsBoundsAQueue(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{MaxQueuedEvents: 7, Linger: time.Hour})
		done := f.flood(1, 21, 10)
		eventually(t, "a rejection", func() bool { return q.Status().LatestReason == accounting.QueueCapacity })
		for first := 0; first < 21; first += 7 {
			got := f.take(q)
			same(t, got.numbers, count(first, first+7, 1))
			f.answer(q, got, accept)
		}
		f.await(done)
	})
}

func TestAFullQueueDoesNotKeepAnEntryFromItsSiblings(t *testing.T) {
	bothKinds(t, 256<<10, func(t *testing.T, f *fixture) {
		stuck, healthy := f.subscribe(Subscription{Name: "stuck"}), f.subscribe(Subscription{Name: "healthy"})
		done := f.flood(1, 4000, 100)
		f.expect(healthy, count(0, 4000, 1))
		if status := stuck.Status(); len(status.Rejections) != 1 || (status.Full == nil) != f.durable() {
			t.Errorf("the stuck queue's status is %+v", status)
		}
		f.expect(stuck, count(0, 4000, 1))
		f.await(done)
	})
}

func TestAnEventJustUnderTheMaxIsDeliveredAndRedelivered(t *testing.T) {
	bothKinds(t, 400<<10, func(t *testing.T, f *fixture) {
		q := f.subscribe(Subscription{})
		f.subscribe(Subscription{Name: "idle", When: func(*event.Event) bool { return false }})
		f.add(1, 298<<10)
		first := f.take(q)
		f.answer(q, first, retry)
		equal(t, "the redelivery is the same", f.take(q).json == first.json, true)
	})
}

func TestAtTheCapOfDeadLettersTheOutputWaitsUntilAPurge(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.Update(f.options.WAL, 100)
		q := f.only(Subscription{MaxEvents: 10})
		f.add(30, 20)
		f.answer(q, f.take(q), reject)
		f.answer(q, f.take(q), reject)
		eventually(t, "the status names the cap", func() bool { return strings.Contains(q.Status().LastFailure, "dlq purge") })
		f.expectNothing(q)
		equal(t, "committed", q.Status().Committed, 10)
		purged, err := f.Purge("")
		equal(t, "Purge", err, nil)
		equal(t, "purged", purged, 10)
		f.expect(q, count(20, 30, 1))
		numbers, _ := f.deadLetters("out")
		same(t, numbers, count(10, 20, 1))
	})
}

func TestReplayedLettersGoToTheirOwnOutputAlone(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{When: even})
		f.add(10, 20)
		f.answer(q, f.take(q), reject)
		f.drain()
		f.restart()
		equal(t, "held", f.Status().DeadLettersHeld, 5)
		if _, err := f.Replay(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "not in the config") {
			t.Fatalf("replaying to no output: %v", err)
		}
		q = f.subscribe(Subscription{When: func(*event.Event) bool { return false }})
		other := f.subscribe(Subscription{Name: "other", When: func(e *event.Event) bool { return e.Offset() >= 10 || !f.durable() }})
		replayed, err := f.Replay(t.Context(), "")
		equal(t, "Replay", err, nil)
		equal(t, "replayed", replayed, 5)
		f.expect(q, count(0, 10, 2))
		f.expectNothing(other)
		eventually(t, "the file is deleted", func() bool {
			files, _ := f.disk.List("/data/dead-letters/p")
			return len(files) == 0
		})
	})
}

func TestAnOrderlyStopKeepsWhatIsUndelivered(t *testing.T) {
	bothKinds(t, 128<<10, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{MaxEvents: 50})
		done := f.flood(10, 300, 100)
		f.take(q)
		q.Recall()
		first := f.take(q)
		f.answer(q, first, accept)
		f.take(q)
		f.Spill()
		f.await(done)
		equal(t, "leftover", f.restart(), Leftover{Saved: int64(3000 - len(first.numbers))})

		q = f.only(Subscription{MaxEvents: 50})
		f.expect(q, count(len(first.numbers), len(first.numbers)+100, 1))
		f.restart()

		q = f.only(Subscription{})
		done = f.flood(1, 10, 100)
		f.expect(q, count(len(first.numbers)+100, 3010, 1))
		f.await(done)
		equal(t, "leftover", f.restart(), Leftover{})
		f.expectNothing(f.only(Subscription{}))
	})
}

func TestWritersSurviveTheDeathOfTheProcess(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		last := event.Stamp{Writer: "edge", Epoch: 3, Sequence: 8, Time: 200}
		f.await(f.send(Entry{Stamp: event.Stamp{Writer: "edge", Epoch: 3, Sequence: 7, Time: 100}, Batch: f.batch(1, 1)}))
		f.await(f.send(Entry{Stamp: last}))
		f.restartOn(f.disk.Kill())
		same(t, f.Writers(), []event.Stamp{last})
	})
}

// The time is the least that the writer's next entry gets.
func TestOnlyAFrontierWhoseSequenceHasArrivedRaisesAWritersTime(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		f.from("edge", 1, 100, f.batch(1, 1))
		f.declare("edge", 1, 200)
		f.declare("edge", 2, 3000)
		f.restart()
		same(t, f.Writers(), []event.Stamp{{Writer: "edge", Sequence: 1, Time: 200}})
	})
}

func TestAFrontierIsDeclaredOnlyOnceEverythingIsAccepted(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{})
		f.await(f.send(Entry{Stamp: event.Stamp{Time: 400}, Batch: f.batch(3, 1)}))
		f.frontier.Store(500)
		got := f.take(q)
		if frontier, ok := q.Frontier(); ok && frontier.Time >= 400 {
			t.Fatalf("%+v covers an unanswered event", frontier)
		}
		f.answer(q, got, accept)
		frontier, _ := q.Frontier()
		equal(t, "frontier", frontier, event.Stamp{Epoch: got.epoch, Sequence: 3, Time: 500, Frontier: true})
	})
}

func TestRemovingAQueueFreesItAndThePipeline(t *testing.T) {
	bothKinds(t, 64<<10, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{})
		done := f.flood(1, 2000, 100)
		eventually(t, "a rejection", func() bool { return q.Status().LatestReason != "" })
		equal(t, "lost", q.Remove(), 2000)
		equal(t, "memory", q.memory.account.Usage().Used, 0)
		f.await(done)
		if _, err := q.Next(context.Background()); !errors.Is(err, ErrClosed) {
			t.Errorf("Next: %v", err)
		}
	})
}
