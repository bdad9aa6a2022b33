package queue

import (
	"context"
	"fmt"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// lines is what the tests of cost append, without the allocations of the fixture's batches.
func (f *fixture) lines(events int, text []byte) *event.Batch {
	buffer, _ := f.inputs.Alloc(events*(len(text)+event.RecordOverhead)+32, accounting.Overdraft)
	b := event.NewBatch(buffer)
	for range events {
		b.AppendLine(text, 0)
	}
	return b
}

// consume accepts a number of events, each after a number of retries.
func consume(q *Queue, events, retries int) {
	for events > 0 {
		d, _ := q.Next(context.Background())
		answer := retry
		if d.ID.Attempt > retries {
			answer, events = accept, events-d.Len()
		}
		q.Written(d)
		_ = q.Answer(d.ID, answer)
	}
}

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	const events = 4000
	odd := func(e *event.Event) bool { return e.Offset()%2 == 1 }
	for name, c := range map[string]struct {
		options      Options
		subscription Subscription
	}{
		"memory":           {memoryQueues(), Subscription{}},
		"memory, selected": {memoryQueues(), Subscription{When: odd}},
		"wal":              {walQueues(), Subscription{}},
		"wal, selected":    {walQueues(), Subscription{When: odd}},
		"wal, read back":   {walQueues(), Subscription{MaxQueuedEvents: events / 2}},
		"wal, merged":      {walQueues(), Subscription{ByTime: true}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.options, 4<<20)
			q, text, selected := f.only(c.subscription), line(0, 20), events
			if c.subscription.When != nil {
				selected /= 2
			}
			perEntry := testing.AllocsPerRun(10, func() {
				f.await(f.send(Entry{Batch: f.lines(events, text)}))
				consume(q, selected, 1)
			})
			// The disk in memory has its share of these, and the race detector empties pools.
			t.Logf("%.0f allocations for %d events, each delivered twice", perEntry, events)
			if perEntry > events/10 {
				t.Error("that is too many")
			}
		})
	}
}

// BenchmarkBacklog reads entries of 100 events from a real WAL, whose writers take turns.
func BenchmarkBacklog(b *testing.B) {
	const entries, events = 1024, 100
	for _, writers := range []int{0, 1, 8, 64} {
		name := fmt.Sprintf("time/writers=%d", writers)
		if writers == 0 {
			name = "arrival"
		}
		b.Run(name, func(b *testing.B) {
			dir, f := b.TempDir(), newFixture(b, memoryQueues(), 16<<20)
			f.close()
			var err error
			if f.Log, err = Open(Options{Pipeline: "p", DataDir: dir, WAL: &WALOptions{MaxSize: 1 << 30}}); err != nil {
				b.Fatal(err)
			}
			n, text := max(writers, 1), line(0, 200)
			for i := range entries + n {
				e := Entry{Stamp: event.Stamp{Writer: fmt.Sprint("w", i%n), Sequence: uint64(i/n + 1), Time: int64(i + 1)}}
				if i < entries {
					e.Batch = f.lines(events, text)
				}
				_ = f.Append(b.Context(), e)
			}
			f.await(f.send(Entry{}))
			q := f.subscribe(Subscription{ByTime: writers > 0, MaxEvents: 4096, MaxBytes: 1 << 20})
			b.SetBytes(entries * events * int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				f.seek(q, Target{Earliest: true})
				consume(q, entries*events, 0)
			}
		})
	}
}
