package wal

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// started returns a log that deletes what the cursor "out" has passed.
func started(t testing.TB, disk *vfs.Mem, options Options) testLog {
	l := open(t, disk, options)
	c, _ := l.Cursor("out")
	l.Commit("out", c)
	l.Start()
	return l
}

// insist appends an entry, waiting out every refusal.
func (l testLog) insist(n uint64) {
	l.t.Helper()
	for {
		_, err := l.put(entryOf(n), payloadOf(n), Normal)
		if err == nil {
			return
		}
		await(l.t, "the end of a refusal", refusalOf(l.t, err).Retry)
	}
}

func (l testLog) lastIs(n uint64) {
	l.t.Helper()
	found, err := sequences(l.Log, 0)
	if err != nil || len(found) == 0 || found[len(found)-1] != n {
		l.t.Fatalf("the log holds %v (%v), want it to end with %d", found, err, n)
	}
}

func TestAFailedSyncIsNeverRetriedOnItsFileAndInputIsRefusedUntilAFreshSegmentWorks(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	l.add(1, 3)
	var broken atomic.Bool
	broken.Store(true)
	failed := map[string]bool{}
	l.disk.SetHook(func(op vfs.Op, path string) error {
		if op != vfs.OpSync || !isSegment(path) {
			return nil
		}
		if failed[path] {
			t.Errorf("%s was synced again", path)
		}
		failed[path] = broken.Load()
		if failed[path] {
			return syscall.EIO
		}
		return nil
	})
	done := make(chan error, 1)
	must(t, l.Append(entryOf(4), payloadOf(4), Normal, func(_ Entry, err error) { done <- err }))
	eventually(t, "a fresh segment has failed too", func() bool { return strings.Contains(l.said.String(), "failed too") })
	refusal := refusalOf(t, l.Append(entryOf(5), payloadOf(5), Normal, nil))
	if refusal.Reason != accounting.WALFailed || strings.Contains(refusal.Detail, testDir) || len(done) > 0 {
		t.Errorf("refusal %+v, with %d entries acknowledged", refusal, len(done))
	}
	l.holds(span(1, 3))

	broken.Store(false)
	must(t, await(t, "the entry", done))
	await(t, "the end of the refusal", refusal.Retry)
	l.add(5, 5)
	l.says(1, "a WAL sync failed")
	l.says(1, "works again")
	open(t, l.disk.PowerCut(nil), Options{}).holds(span(1, 5))
}

func TestClosingWhileSyncsFailFailsTheirEntries(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	l.add(1, 3)
	l.disk.SetHook(func(op vfs.Op, path string) error {
		if op == vfs.OpSync && isSegment(path) {
			return syscall.EIO
		}
		return nil
	})
	done := make(chan error, 1)
	must(t, l.Append(entryOf(4), payloadOf(4), Normal, func(_ Entry, err error) { done <- err }))
	if refusalOf(t, l.Close()).Reason != accounting.WALFailed || refusalOf(t, <-done).Reason != accounting.WALFailed {
		t.Error("the reason is not WAL_FAILED")
	}
	open(t, l.disk.Kill(), Options{}).goesOn(4, span(1, 3))
}

func TestAnErrorFromAnyOneOperationLosesNothing(t *testing.T) {
	t.Parallel()
	for fail, ops := int32(1), int32(1); fail <= ops; fail++ {
		l := started(t, vfs.NewMem(), Options{MaxSize: 16 << 10})
		var count atomic.Int32
		l.disk.SetHook(func(op vfs.Op, _ string) error {
			if op != vfs.OpRead && count.Add(1) == fail {
				return syscall.EIO
			}
			return nil
		})
		for n := uint64(1); n <= 4; n++ {
			eventually(t, "the entry is taken", func() bool {
				_, err := l.put(entryOf(n), payloadOf(n), Normal)
				return err == nil
			})
		}
		ops = count.Load()
		again := open(t, l.disk.PowerCut(nil), Options{})
		again.holds(span(1, 4))
		again.says(0, "corrupt")
	}
}

func TestAFullDiskRefusesEntriesAndDrainsWithNoFreeSpace(t *testing.T) {
	for name, options := range map[string]Options{
		"many segments": {MaxSize: smallSegments},
		"one segment":   {},
		"retained":      {MaxSize: smallSegments, Retain: time.Hour},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				disk := vfs.NewMem()
				disk.SetCapacity(30 << 10)
				l := started(t, disk, options)
				next, refusal := l.fill(1)
				if refusal.Reason != accounting.WALFull || !strings.Contains(refusal.Detail, "disk is full") {
					t.Fatalf("refusal %+v", refusal)
				}
				l.says(1, "cannot be written")
				disk.SetCapacity(0) // whatever is freed, someone else takes
				if restart {
					disk = disk.Kill()
					l = started(t, disk, options)
				}
				l.holds(span(1, next-1))
				l.commitAll("out")
				must(t, l.Flush())
				if c, _ := open(t, disk.PowerCut(nil), Options{}).Cursor("out"); c.Offset != 2*(next-1) {
					t.Errorf("the cursor was saved as %+v", c)
				}
				_, err := l.put(entryOf(next), payloadOf(next), Normal)
				_ = refusalOf(t, err)
				eventually(t, "the entries are deleted", func() bool { return l.Status().First.Offset == 2*(next-1) })

				disk.SetCapacity(30 << 10)
				l.insist(next)
				open(t, disk.PowerCut(nil), Options{}).holds(span(next, next))
			})
		}
	}
}

func TestALogFilledToTheByteDrainsWithNoFurtherAppend(t *testing.T) {
	const maxSize = 32 << 10
	l := started(t, vfs.NewMem(), Options{MaxSize: maxSize})
	next, refusal := l.fill(1)
	last := entryOf(next)
	room := maxSize - int(l.Status().Size) - segmentHeader - last.headerSize()
	_, err := l.put(last, make([]byte, room), Slack)
	must(t, err)
	if _, err := l.put(last, nil, Slack); l.Status().Size != maxSize || refusalOf(t, err).Reason != accounting.WALFull {
		t.Fatalf("%+v, %v", l.Status(), err)
	}
	if e, err := l.Read(l.Status().End.Position - Position(room+last.headerSize())); err != nil || e.Size != room {
		t.Fatalf("read %+v, %v", e, err)
	}
	l.commitAll("out")
	await(t, "the end of the refusal", refusal.Retry)
	eventually(t, "only the last segment is left", func() bool { return len(files(t, l.disk, "*.wal")) <= 1 })
	l.insist(next + 1)
}

func TestASingleEntryAndItsCommitReachTheDiskInSilence(t *testing.T) {
	t.Parallel()
	l := started(t, vfs.NewMem(), Options{})
	grown := l.Grown(0)
	must(t, l.Append(entryOf(1), payloadOf(1), Normal, nil))
	await(t, "the entry", grown)
	l.holds(span(1, 1))
	l.commitAll("out")
	eventually(t, "the commit is saved", func() bool {
		c, _ := open(t, l.disk.PowerCut(nil), Options{ReadOnly: true}).Cursor("out")
		return c.Offset == 2
	})
}

func TestTheSlowestCursorHoldsSegmentsUntilItIsForgotten(t *testing.T) {
	l := started(t, vfs.NewMem(), Options{MaxSize: smallSegments})
	l.Commit("slow", Cursor{})
	next, refusal := l.fill(1)
	l.commitAll("out")
	if _, err := l.put(entryOf(next), payloadOf(next), Normal); !errors.Is(err, refusal) {
		t.Fatalf("appending gave %v", err)
	}
	l.holds(span(1, next-1))
	if used := l.disk.Used() - 2*minStateFile; used > smallSegments {
		t.Errorf("segments take %d bytes", used)
	}
	must(t, l.Close())

	again := started(t, l.disk, Options{MaxSize: smallSegments})
	eventually(t, "the segments are deleted", func() bool { return len(files(t, l.disk, "*.wal")) == 0 })
	after := open(t, l.disk.PowerCut(nil), Options{})
	if after.ID() != l.ID() || after.Status().End != l.Status().End || after.Writers()[0].Last != entryOf(next-1).Stamp {
		t.Errorf("with no segment left: %+v, writers %+v", after.Status(), after.Writers())
	}
	again.add(next, next)
}

func TestRetentionKeepsDeliveredEntriesUntilTheirSpaceIsNeeded(t *testing.T) {
	l := started(t, vfs.NewMem(), Options{MaxSize: smallSegments, Retain: time.Hour})
	for n := uint64(1); n <= 400; n++ {
		l.add(n, n)
		l.commitAll("out")
		if size := l.Status().Size; size > smallSegments || n > 200 && size < smallSegments*3/4 {
			t.Fatalf("after %d entries it holds %d bytes", n, size)
		}
	}
	l.SetLimits(smallSegments, 20*time.Millisecond)
	eventually(t, "retention has passed", func() bool { return l.Status().Segments == 1 })
	l.lastIs(400)
}

func TestAFullDiskThatRefusesOverwritesTooStillDrains(t *testing.T) {
	l := started(t, vfs.NewMem(), Options{MaxSize: smallSegments})
	l.add(1, 30)
	must(t, l.Flush())
	l.disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpWrite {
			return syscall.ENOSPC
		}
		return nil
	})
	l.commitAll("out")
	eventually(t, "the entries are deleted", func() bool {
		_ = refusalOf(t, l.Append(entryOf(31), payloadOf(31), Normal, nil))
		return l.Status().First.Offset == 60
	})
	// Its end could not be saved, so a restart must not number new events under the same identity.
	if again := open(t, l.disk.PowerCut(nil), Options{}); again.Status().End.Offset != 60 && again.ID() == l.ID() {
		t.Errorf("the log would use the offsets from %d again", again.Status().End.Offset)
	}
	l.disk.SetHook(nil)
	l.insist(31)
	again := open(t, l.disk.PowerCut(nil), Options{})
	again.holds(span(31, 31))
	if again.ID() != l.ID() {
		t.Error("the identity was not saved again")
	}
}

func TestASegmentThatCannotBeDeletedIsTriedAgain(t *testing.T) {
	t.Parallel()
	l := started(t, vfs.NewMem(), Options{MaxSize: smallSegments})
	l.add(1, 30)
	var refused atomic.Bool
	l.disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpRemove && !refused.Swap(true) {
			return syscall.EIO
		}
		return nil
	})
	l.commitAll("out")
	eventually(t, "one segment is left", func() bool { return len(files(t, l.disk, "*.wal")) == 1 })
	l.says(1, "cannot be deleted")
}

func TestCorruptionOnAFullDiskIsSkippedThoughItCannotBeKept(t *testing.T) {
	l, entries := stopped(t, 8)
	path, start := l.locate(entries[2].Position)
	edit(t, l.disk, path, func(b []byte) []byte { b[start] = 0; return b })
	l.disk.SetCapacity(0)
	again := open(t, l.disk, Options{})
	again.holds(span(1, 2), span(4, 8))
	again.says(1, `kept_in="nowhere: `)
}

func TestAFullDiskIsRefusedWithoutAGapAndOnlyWhileSomeoneTries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, vfs.NewMem(), Options{})
		l.disk.SetCapacity(20 << 10)
		next, refusal := l.fill(1)
		for range 5 {
			<-refusal.Retry
			if l.Refusal() == nil {
				t.Fatal("inputs would be let in while the disk is still full")
			}
			refusal = refusalOf(t, l.Append(entryOf(next), payloadOf(next), Normal, nil))
		}
		l.says(1, "cannot be written")
		for ; refusal != nil; refusal = l.Refusal() {
			<-refusal.Retry
		}
	})
}

// No later deletion would lift that refusal, so inputs would wait for good.
func TestAnAppendIsNotRefusedForASegmentThatWasDeletedMeanwhile(t *testing.T) {
	for range 10 {
		l, large := started(t, vfs.NewMem(), Options{MaxSize: 16 << 10}), make([]byte, 10<<10)
		_, err := l.put(entryOf(1), large, Normal)
		must(t, err)
		l.commitAll("out")

		l.filesMu.Lock()
		result := make(chan error, 1)
		go func() { result <- l.Append(entryOf(2), large, Normal, nil) }()
		eventually(t, "the full segment is sealed", func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.active == nil
		})
		l.filesMu.Unlock()
		l.deleteOldest(false) // as a rule before the append, which has to be woken
		must(t, await(t, "the append", result))
		if refusal := l.Refusal(); refusal != nil {
			t.Fatal(refusal)
		}
	}
}
