package queue

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

const firstSavedFile = "/data/unfiltered/p/0000000001.batches"

func (f *fixture) saveUnfiltered(stamp event.Stamp, batch *event.Batch) {
	f.t.Helper()
	f.await(f.send(Entry{Stamp: stamp, Batch: batch, Unfiltered: &Unfiltered{}}))
}

func stampOf(writer string, sequence int) event.Stamp {
	return event.Stamp{Writer: writer, Epoch: 1, Sequence: uint64(sequence), Time: int64(1000 + sequence)}
}

// restore appends up to limit saved entries as the engine does, and returns their events' numbers.
func (f *fixture) restore(limit int, as *Unfiltered) (numbers []int) {
	f.t.Helper()
	for range limit {
		s, err := f.NextSaved(f.t.Context(), f.inputs)
		if errors.Is(err, io.EOF) {
			break
		}
		equal(f.t, "NextSaved", err, nil)
		if s.Safe != nil {
			equal(f.t, "Append", f.Append(f.t.Context(), Entry{Safe: s.Safe, AwaitDelivery: true}), nil)
			continue
		}
		for e := range event.Events(s.Batch.Span()) {
			numbers = append(numbers, numberOf(e))
		}
		f.await(f.send(Entry{Stamp: s.Stamp, Batch: s.Batch, Partial: s.Partial, Unfiltered: as}))
	}
	return numbers
}

func (f *fixture) restoreAll() []int {
	f.t.Helper()
	return f.restore(1<<30, nil)
}

func (f *fixture) savedFiles() int {
	names, _ := f.disk.List("/data/unfiltered/p")
	return len(names)
}

func TestUnfilteredEntriesComeBackInOrderBehindWhatWasQueued(t *testing.T) {
	bothKinds(t, 8<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		half := f.batch(2000, 100)
		f.numbered = 0
		f.add(500, 100) // the part of it that was filtered
		f.numbered = 2000
		f.await(f.send(Entry{Batch: half, Unfiltered: &Unfiltered{Skip: 500}}))
		f.add(10, 100) // filtered, but it must not overtake
		equal(t, "leftover", f.restart(), Leftover{Saved: 2010})

		q := f.only(Subscription{})
		equal(t, "unfiltered", f.Status().Unfiltered, 1510)
		same(t, f.restoreAll(), count(500, 2010, 1))
		equal(t, "unfiltered", f.Status().Unfiltered, 0)
		f.expect(q, count(0, 2010, 1))
		eventually(t, "the file is deleted", func() bool { return !f.HasSaved() })
		equal(t, "files", f.savedFiles(), 0)
	})
}

func TestASecondStopInMidRestoreRepeatsAndReordersNothing(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		for range 6 {
			f.saveUnfiltered(event.Stamp{}, f.batch(10, 10))
		}
		f.restart()
		f.only(Subscription{})
		f.restore(2, nil)
		f.restore(100, &Unfiltered{})
		f.saveUnfiltered(event.Stamp{}, f.batch(10, 10))
		equal(t, "leftover", f.restart(), Leftover{Saved: 70})
		equal(t, "files", f.savedFiles(), 1)
		q := f.only(Subscription{})
		same(t, f.restoreAll(), count(20, 70, 1))
		f.expect(q, count(0, 70, 1))
	})
}

func TestAPowerCutAtAnyMomentOfASaveOrARestoreLosesNothingAcknowledged(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		for sequence := range 4 {
			f.saveUnfiltered(stampOf("edge", sequence+1), f.batch(5, 300))
		}
		f.restartOn(f.disk.PowerCut(nil))

		cuts := make(chan *vfs.Mem, 1000)
		disk := f.disk
		disk.SetHook(func(vfs.Op, string) error {
			cuts <- disk.PowerCut(rand.New(rand.NewPCG(1, uint64(len(cuts)))))
			return nil
		})
		f.only(Subscription{})
		f.restore(2, nil)
		f.restore(100, &Unfiltered{})
		f.close()
		close(cuts)
		for cut := range cuts {
			f.restartOn(cut)
			q := f.only(Subscription{})
			f.restoreAll()
			var got []int
			for q.Status().Lag > 0 {
				next := f.take(q)
				got = append(got, next.numbers...)
				f.answer(q, next, accept)
			}
			if !f.durable() { // only a WAL knows which of a writer's entries it has
				slices.Sort(got)
				got = slices.Compact(got)
			}
			same(t, got, count(0, 20, 1))
		}
	})
}

func TestASavedEntryIsItsWritersLastUnlessItIsPartial(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		f.await(f.send(Entry{Stamp: stampOf("edge", 1), Batch: f.batch(1, 1)}))
		f.saveUnfiltered(stampOf("edge", 2), f.batch(1, 1))
		f.await(f.send(Entry{Stamp: stampOf("edge", 3), Batch: f.batch(1, 1), Partial: true}))
		f.restart()
		same(t, f.Writers(), []event.Stamp{stampOf("edge", 2)})
	})
}

func TestTheRetryOfAnEntryThatACrashCutShortIsNoRepeat(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		f.only(Subscription{})
		first := event.Stamp{Writer: "edge", Time: 5}
		repeats := func() bool {
			return slices.ContainsFunc(f.Writers(), func(last event.Stamp) bool { return Repeats(first, last) })
		}
		f.await(f.send(Entry{Stamp: first, Batch: f.batch(1, 1), Partial: true}))
		f.restartOn(f.disk.Kill())
		equal(t, "a repeat after one part", repeats(), false)
		f.await(f.send(Entry{Stamp: first}))
		f.restartOn(f.disk.Kill())
		equal(t, "a repeat after the last part", repeats(), true)
	})
}

func TestAFrontierWaitsForTheLastPartOfItsEntry(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	q := f.only(Subscription{ByTime: true, Writers: []string{"a", "b"}})
	stamp := event.Stamp{Writer: "a", Sequence: 1, Time: 100}
	early, late := f.batch(1, 1), f.batch(1, 1)
	f.declare("a", 1, 900)
	f.from("b", 1, 200, f.batch(1, 1))
	f.await(f.send(Entry{Stamp: stamp, Batch: early, Partial: true}))
	f.expect(q, []int{0})
	f.expectBlockedOn(q, "a")
	f.await(f.send(Entry{Stamp: stamp, Batch: late}))
	f.expect(q, []int{1, 2})
}

func TestNoLocalFrontierPassesASavedEntry(t *testing.T) {
	f := newFixture(t, walQueues(), 1<<20)
	f.saveUnfiltered(event.Stamp{Time: 500}, f.batch(1, 1))
	f.restart()
	q := f.only(Subscription{})
	f.frontier.Store(9000)
	frontier, _ := q.Frontier()
	equal(t, "the frontier before the restore", frontier.Time, 499)
	f.restoreAll()
	f.expect(q, []int{0})
	eventually(t, "the frontier moves on", func() bool {
		frontier, _ := q.Frontier()
		return frontier.Time == 9000
	})
}

func TestARestoreWaitsForRoomAndOverdrawsOnlyForOneLargeEntry(t *testing.T) {
	const budget = 256 << 10
	f := newFixture(t, memoryQueues(), 1<<20)
	f.saveUnfiltered(event.Stamp{}, f.batch(1000, 1000))
	f.saveUnfiltered(stampOf("edge", 1), f.batch(1000, 1000))
	f.restart()
	account := accounting.NewPool(nil).NewBudget(budget, marks).Open("small")
	var held []*event.Batch
	waits := 0
	for events := 0; events < 2000; {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		s, err := f.NextSaved(ctx, account)
		cancel()
		if err != nil {
			waits++
			for _, batch := range held {
				batch.Free()
			}
			held = nil
			continue
		}
		events += s.Batch.Len()
		held = append(held, s.Batch)
		if used := account.Usage().Used; used > budget && (s.Stamp.Writer == "" || len(held) > 1) {
			t.Fatalf("%d batches hold %d bytes", len(held), used)
		}
	}
	equal(t, "the writer's entry is whole", held[0].Len(), 1000)
	equal(t, "it had to wait", waits >= 4, true)
	held[0].Free()
}

func TestASaveThatFailsAcknowledgesNothing(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpCreate, vfs.OpWrite, vfs.OpSync} {
		f := newFixture(t, walQueues(), 1<<20)
		f.failing(op, "unfiltered")
		if err := <-f.send(Entry{Batch: f.batch(10, 10), Unfiltered: &Unfiltered{}}); err == nil {
			t.Errorf("acknowledged after a failed %s", op)
		}
		if left, err := f.Close(); err == nil || left.Saved != 0 {
			t.Errorf("Close after a failed %s: %+v, %v", op, left, err)
		}
	}
}

func TestADamagedSavedEntryIsCountedAndTheRestComeBack(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	for range 3 {
		f.saveUnfiltered(event.Stamp{}, f.batch(2, 20))
	}
	f.close()
	data, _ := vfs.ReadFile(f.disk, firstSavedFile)
	data[bytes.Index(data, line(3, 20))]++
	equal(t, "WriteFile", vfs.WriteFile(f.disk, firstSavedFile, data), nil)
	f.open()
	same(t, f.restoreAll(), []int{0, 1, 4, 5})
	equal(t, "corrupt", f.Status().Dropped[droppedCorrupt], 2)
}

var saveFixture = flag.String("save-unfiltered", "", "write a new fixture of unfiltered batches to this path")

// saveOneOfEach saves JSON text, a filtered batch, and a writer's numbered entry in two parts.
func (f *fixture) saveOneOfEach() {
	batch := func() *event.Batch {
		b := event.NewBatch(nil)
		b.SetContext(time.Unix(1, 0), []byte(`{"input":"in"}`))
		return b
	}
	text := batch()
	text.AppendJSON([]byte(`[{"n":1},{"n":2}]`))
	text.AppendJSON([]byte(`{broken`))
	f.await(f.send(Entry{Stamp: event.Stamp{Time: 7}, Batch: text, Unfiltered: &Unfiltered{Skip: 1, Stage: "grok"}}))
	filtered := batch()
	filtered.AppendLine([]byte("done"), 0)
	f.await(f.send(Entry{Stamp: event.Stamp{Time: 8}, Batch: filtered}))

	lines := batch()
	lines.AppendLine([]byte("repeat"), 0)
	lines.AppendLine([]byte("new"), 0)
	span := lines.Span()
	span.First = 40
	numbered := event.NewBatch(nil)
	for e := range event.Events(span) {
		numbered.AppendNumbered(e)
	}
	f.await(f.send(Entry{Stamp: stampOf("edge", 42), Batch: numbered, Partial: true, Unfiltered: &Unfiltered{Below: 41}}))
	f.await(f.send(Entry{Stamp: stampOf("edge", 42)}))
}

func TestTheFirstVersionOfUnfilteredBatchesOpensWhole(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	f.saveOneOfEach()
	f.close()
	current, _ := vfs.ReadFile(f.disk, firstSavedFile)
	if *saveFixture != "" {
		equal(t, "WriteFile", os.WriteFile(*saveFixture, current, 0o644), nil)
	}
	first, err := os.ReadFile("testdata/unfiltered-v1.batches")
	equal(t, "ReadFile", err, nil)

	for _, data := range [][]byte{first, current} {
		equal(t, "WriteFile", vfs.WriteFile(f.disk, firstSavedFile, data), nil)
		f.open()
		var got []string
		for {
			s, err := f.NextSaved(t.Context(), f.inputs)
			equal(t, "NextSaved", err, nil)
			if s.Safe != nil {
				break
			}
			got = append(got, fmt.Sprintf("%v filtered=%t partial=%t stage=%s", s.Stamp, s.Filtered, s.Partial, s.Stage))
			for e := range event.Events(s.Batch.Span()) {
				got = append(got, string(e.AppendJSON(nil))+e.Get(event.PathOf("@metadata", "input")).String())
			}
			s.Batch.Free()
		}
		const start = `{"@timestamp":"1970-01-01T00:00:01.000Z",`
		same(t, got, []string{
			"{ 0 0 7 false} filtered=false partial=false stage=grok",
			start + `"n":2}in`,
			start + `"message":"{broken","tags":["_jsonparsefailure"]}in`,
			"{ 0 0 8 false} filtered=true partial=false stage=",
			start + `"message":"done"}in`,
			"{edge 1 42 1042 false} filtered=false partial=true stage=",
			start + `"message":"new"}in`,
			"{edge 1 42 1042 false} filtered=true partial=false stage=",
		})
		f.close()
	}
}
