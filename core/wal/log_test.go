package wal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

func TestEntriesCursorsAndIdentitySurviveARestartInSilence(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{MaxSize: 64 << 10})
	entries := l.add(1, 50)
	want := Cursor{Position: entries[20].Position, Offset: 41, State: []byte("mine")}
	l.Commit("out", want)
	must(t, l.Close())
	if n := l.disk.OpenFiles(); n != 0 {
		t.Errorf("%d files are left open", n)
	}

	again := open(t, l.disk.PowerCut(nil), Options{})
	again.add(51, 52)
	again.holds(span(1, 52))
	got, ok := again.Cursor("out")
	if !ok || got.Position != want.Position || got.Offset != 41 || string(got.State) != "mine" {
		t.Errorf("cursor %+v", got)
	}
	if again.ID() != l.ID() || again.Status().End.Offset != 104 || again.said.String() != "" {
		t.Errorf("identity %x, was %x; %+v; said %s", again.ID(), l.ID(), again.Status(), again.said)
	}
}

func TestALogWithNoEntriesCreatesNothingAndSetsNoTimer(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{Retain: time.Hour})
	l.commitAll("out")
	l.Start()
	must(t, errors.Join(l.Flush(), l.Close()))
	if names, _ := l.disk.List("."); len(names) > 0 || l.timer != nil {
		t.Errorf("files %q, timer %v", names, l.timer)
	}
}

func TestOneSyncCoversAllThatWasAppendedDuringTheLast(t *testing.T) {
	var syncs atomic.Int32
	l := open(t, vfs.NewMem(), Options{OnSync: func(time.Duration) { syncs.Add(1) }})
	entered, release := make(chan struct{}, 2), make(chan struct{})
	l.disk.SetHook(func(op vfs.Op, path string) error {
		if op == vfs.OpSync && isSegment(path) {
			entered <- struct{}{}
			<-release
		}
		return nil
	})
	told := make(chan uint64, 101)
	for n := uint64(1); n <= 100; n++ {
		must(t, l.Append(entryOf(n), payloadOf(n), Normal, func(e Entry, _ error) { told <- e.Stamp.Sequence }))
		if n == 1 {
			await(t, "the first sync", entered)
		}
	}
	l.Barrier(func(error) { told <- 101 })
	grown := l.Grown(0)
	if _, err := l.Read(0); !errors.Is(err, io.EOF) || len(told) > 0 || len(l.Writers()) > 0 {
		t.Errorf("before any sync: read %v, %d told, writers %v", err, len(told), l.Writers())
	}
	close(release)
	await(t, "growth", grown)
	for want := uint64(1); want <= 101; want++ {
		if got := await(t, "a callback", told); got != want {
			t.Fatalf("told of %d, want %d", got, want)
		}
	}
	if syncs.Load() != 2 || l.Status().ReadBytes != 0 {
		t.Errorf("%d syncs, %+v", syncs.Load(), l.Status())
	}
}

func TestAnEntryKeepsLongNamesAndIsReadInPiecesOfAnySize(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	payload := bytes.Repeat(payloadOf(1), 20)
	stored, err := l.put(Entry{Stamp: event.Stamp{Writer: strings.Repeat("w", 300)}, Output: "only\xff", Count: 7}, payload, Normal)
	must(t, err)
	e, err := l.Read(0)
	if err != nil || e != stored || e.Output != "only\xff" {
		t.Fatalf("read %+v, %v; stored %+v", e, err, stored)
	}
	before := l.Status().ReadBytes
	must(t, iotest.TestReader(l.Payload(e), payload))
	if read := l.Status().ReadBytes - before; read != int64(len(payload)) {
		t.Errorf("counted %d bytes of %d", read, len(payload))
	}
	if _, err := l.put(Entry{Output: strings.Repeat("o", 1<<16)}, nil, Normal); err == nil {
		t.Error("a name of 64 KiB was taken")
	}
}

func TestTheLocalWriterIsNumberedAndItsTimeNeverFallsAcrossRestarts(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	_, err := l.put(Entry{Stamp: event.Stamp{Time: 500}, Count: 1}, []byte("a"), Normal)
	must(t, err)
	e, err := open(t, l.disk.PowerCut(nil), Options{}).put(Entry{Stamp: event.Stamp{Time: 400}, Count: 1}, []byte("b"), Normal)
	if want := (event.Stamp{Sequence: 2, Time: 500}); err != nil || e.Stamp != want {
		t.Errorf("stamp %+v, %v", e.Stamp, err)
	}
}

func TestAFrontierIsSafeOnlyOnceItsSequenceIsInTheLog(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	l.add(1, 1)
	for _, step := range []struct {
		stamp event.Stamp
		safe  int64
	}{
		{event.Stamp{Epoch: 1, Sequence: 1, Time: 15, Frontier: true}, 15},
		{event.Stamp{Epoch: 1, Sequence: 2, Time: 99, Frontier: true}, 15},
		{event.Stamp{Epoch: 1, Sequence: 2, Time: 20}, 99},
		{event.Stamp{Epoch: 2, Sequence: 1, Time: 200, Frontier: true}, 99},
		{event.Stamp{Epoch: 2, Sequence: 1, Time: 100}, 200},
	} {
		step.stamp.Writer = "w"
		_, err := l.put(Entry{Stamp: step.stamp}, nil, Normal)
		must(t, errors.Join(err, l.Flush()))
		writers := open(t, l.disk.PowerCut(nil), Options{}).Writers()
		if !slices.Equal(writers, l.Writers()) || writers[0].SafeTime != step.safe {
			t.Errorf("after %+v: %+v, want the safe time %d", step.stamp, writers, step.safe)
		}
	}
}

func TestLookupsFindTheEntryAcrossSegments(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{MaxSize: 64 << 10})
	entries := l.add(1, 60)
	_, err := l.put(entryOf(3), payloadOf(3), Normal) // times need not rise through the log
	must(t, err)
	edit(t, l.disk, files(t, l.disk, "*.wal")[3], func(b []byte) []byte { clear(b[:segmentHeader]); return b })
	check := func(what string, got Mark, err error, want Mark) {
		if err != nil || got != want {
			t.Errorf("%s: %+v, %v; want %+v", what, got, err, want)
		}
	}
	for _, e := range entries {
		got, err := l.FindOffset(e.Offset + 1)
		check("by offset", got, err, e.start())
		got, err = l.FindTime(e.Stamp.Time - 9)
		check("by time", got, err, e.start())
		inside, err := l.Read(e.Position + 1)
		check("from inside an entry", inside.start(), err, e.end())
	}
	got, err := l.FindOffset(1 << 40)
	check("an offset to come", got, err, l.Status().End)
	got, err = l.FindTime(1 << 40)
	check("a time to come", got, err, l.Status().End)
	l.says(0, "corrupt")
}

func TestAReadErrorIsNotTakenForCorruption(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	e := l.add(1, 3)[0]
	l.disk.SetHook(func(vfs.Op, string) error { return syscall.EIO })
	_, headerErr := l.Read(0)
	_, payloadErr := io.ReadAll(l.Payload(e))
	if !errors.Is(headerErr, syscall.EIO) || !errors.Is(payloadErr, syscall.EIO) {
		t.Errorf("errors %v and %v", headerErr, payloadErr)
	}
	l.disk.SetHook(nil)
	l.holds(span(1, 3))
}

func TestReadersThatChaseSeveralAppendersThroughAFullLogSeeEachEntryOnce(t *testing.T) {
	const appenders, each = 3, 200
	l, readers := open(t, vfs.NewMem(), Options{MaxSize: 16 << 10}), []string{"a", "b"}
	for _, name := range readers {
		l.Commit(name, Cursor{})
	}
	l.Start()
	var all sync.WaitGroup
	for a := range uint64(appenders) {
		all.Go(func() {
			for n := range uint64(each) {
				l.insist(a*each + n + 1)
			}
		})
	}
	for _, name := range readers {
		all.Go(func() {
			var seen []uint64
			for at := Position(0); len(seen) < appenders*each; {
				await(t, "an entry", l.Grown(at))
				e, err := l.Read(at)
				if errors.Is(err, io.EOF) {
					continue
				}
				if payload, _ := io.ReadAll(l.Payload(e)); e.Position != at || !bytes.Equal(payload, payloadOf(e.Stamp.Sequence)) {
					t.Errorf("%s read %+v at %d: %v", name, e, at, err)
					l.Forget(name)
					return
				}
				seen, at = append(seen, e.Stamp.Sequence), e.Next
				l.Commit(name, Cursor{Position: at})
			}
			slices.Sort(seen)
			if !slices.Equal(seen, span(1, appenders*each)) {
				t.Errorf("%s saw %v", name, seen)
			}
		})
	}
	all.Wait()
	if l.said.String() != "" {
		t.Error(l.said)
	}
}
