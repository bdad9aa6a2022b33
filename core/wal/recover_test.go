package wal

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

const smallSegments = 64 << 10 // as a max_size: about nine entries a segment

// stopped returns a log of entries 1 to n that was closed with its cursor after entry 5.
func stopped(t testing.TB, n uint64) (testLog, []Entry) {
	l := open(t, vfs.NewMem(), Options{MaxSize: smallSegments})
	entries := l.add(1, n)
	l.Commit("out", Cursor{Position: entries[4].Next, Offset: 10})
	must(t, l.Close())
	return l, entries
}

// goesOn checks that a recovered log takes entry n, and still holds it after a clean restart.
func (l testLog) goesOn(n uint64, before ...[]uint64) testLog {
	l.t.Helper()
	l.add(n, n)
	must(l.t, l.Close())
	again := open(l.t, l.disk.PowerCut(nil), Options{})
	again.holds(append(before, span(n, n))...)
	again.says(0, "corrupt")
	again.says(0, "incomplete write")
	return again
}

func TestALastFrameCutAtAnyByteIsDroppedAndTheLogGoesOn(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{MaxSize: smallSegments})
	l.add(1, 2)
	var unsynced *vfs.Mem
	l.disk.SetHook(func(op vfs.Op, path string) error {
		if op == vfs.OpSync && isSegment(path) {
			unsynced = l.disk.Kill()
		}
		return nil
	})
	last, err := l.put(entryOf(3), payloadOf(3)[:24], Normal)
	must(t, err)
	path, start := l.locate(last.Position)

	for kept := 1; kept < int(last.Next-last.Position); kept++ {
		for _, cut := range []func([]byte) []byte{
			func(b []byte) []byte { return b[:start+kept] },
			func(b []byte) []byte { clear(b[start+kept:]); return b }, // in preallocated space
		} {
			disk := unsynced.Kill()
			edit(t, disk, path, cut)
			again := open(t, disk, Options{})
			again.holds(span(1, 2))
			again.says(1, "ends in an incomplete write")
			again.says(1, "next_offset=4")
			again.goesOn(3, span(1, 2))
		}
	}
}

func TestASyncedLastFrameCutAtAnyByteIsReportedLostAndItsOffsetsAreNotUsedAgain(t *testing.T) {
	l, entries := stopped(t, 6)
	path, start := l.locate(entries[5].Position)
	for kept := range int(entries[5].Next - entries[5].Position) {
		disk := l.disk.Kill()
		edit(t, disk, path, func(b []byte) []byte { return b[:start+kept] })
		again := open(t, disk, Options{})
		again.says(1, "shorter than what was synced")
		again.holds(span(1, 5))
		again.says(1, "events_lost=2 first_offset=10 next_offset=12")
		if end := again.goesOn(7, span(1, 5)).Status().End.Offset; end != 14 {
			t.Fatalf("with %d bytes kept, the log ends at offset %d", kept, end)
		}
	}
}

func TestAFlippedBitCostsOneEntryWhichIsKeptAsideAndReportedOnce(t *testing.T) {
	l, entries := stopped(t, 20)
	victim := entries[11]
	path, start := l.locate(victim.Position)
	size := int(victim.Next - victim.Position)
	for _, at := range append(span(0, uint64(victim.headerSize())), uint64(size/2), uint64(size-1)) {
		disk := l.disk.Kill()
		var damaged []byte
		edit(t, disk, path, func(b []byte) []byte {
			b[start+int(at)] ^= 1 << (at % 8)
			damaged = b[start : start+size]
			return b
		})
		again := open(t, disk, Options{})
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(func() { _, _ = sequences(again.Log, 0) })
		}
		readers.Wait()
		again.holds(span(1, 11), span(13, 20))
		again.says(1, "is corrupt")
		again.says(1, "events_lost=2 first_offset=22 next_offset=24")
		aside := files(t, disk, "*.corrupt")
		if len(aside) != 1 || again.Status().Lost != 2 {
			t.Fatalf("byte %d: kept in %q, %+v", at, aside, again.Status())
		}
		again.says(1, "kept_in="+aside[0])
		if kept, _ := vfs.ReadFile(disk, aside[0]); !bytes.Equal(kept, damaged) {
			t.Fatalf("byte %d: kept %d bytes that are not the %d damaged", at, len(kept), size)
		}
		again.goesOn(21, span(1, 11), span(13, 20))
	}
}

func TestDamageIsNotTakenForATornTailWhenOnlyLaterFramesShowItWasSynced(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	entries := l.add(1, 6)
	path, start := l.locate(entries[2].Position)
	for _, at := range []int{start + 9, start + 100} {
		disk := l.disk.Kill()
		for _, state := range files(t, disk, "cursors.*") {
			must(t, disk.Remove(state))
		}
		edit(t, disk, path, func(b []byte) []byte { b[at] ^= 4; return b })
		again := open(t, disk, Options{})
		again.holds(span(1, 2), span(4, 6))
		again.says(1, "is corrupt")
		again.says(0, "incomplete write")
	}
}

func TestAFrameInsideAPayloadIsNotFoundAfterDamage(t *testing.T) {
	l := open(t, vfs.NewMem(), Options{})
	outer := entryOf(2)
	outer.Position = l.add(1, 1)[0].Next
	inner := frame{Entry: entryOf(99)}
	inner.Position = outer.Position + Position(outer.headerSize())
	_, err := l.put(outer, inner.appendHeader(nil, 0), Normal)
	must(t, err)
	l.add(3, 3)
	path, start := l.locate(outer.Position)
	edit(t, l.disk, path, func(b []byte) []byte { b[start] = 0; return b })
	l.holds(span(1, 1), span(3, 3))
}

func TestAnEmptyLastSegmentIsReplaced(t *testing.T) {
	l, entries := stopped(t, 12)
	empty := newSegment(testDir, entries[11].end(), 7).path
	must(t, vfs.WriteFile(l.disk, empty, nil))
	again := open(t, l.disk, Options{})
	again.says(1, "the last WAL segment is empty")
	again.goesOn(13, span(1, 12)).says(0, "empty")
	if slices.Contains(files(t, l.disk, "*.wal"), empty) {
		t.Error("the empty segment is still there")
	}
}

func TestAnEmptiedOrMissingSegmentCostsItsOwnEntriesAlone(t *testing.T) {
	l, _ := stopped(t, 30)
	for i := 1; i < len(l.segments); i++ {
		path, from, to := l.segments[i].path, l.segments[i].start.Offset, l.endOfLocked(i).Offset
		for _, spoil := range []func(*vfs.Mem){
			func(disk *vfs.Mem) { edit(t, disk, path, func([]byte) []byte { return nil }) },
			func(disk *vfs.Mem) { must(t, disk.Remove(path)) },
		} {
			disk := l.disk.Kill()
			spoil(disk)
			again := open(t, disk, Options{})
			again.holds(span(1, from/2), span(to/2+1, 30))
			again.says(1, fmt.Sprintf("events_lost=%d first_offset=%d next_offset=%d", to-from, from, to))
			again.goesOn(31, span(1, from/2), span(to/2+1, 30))
		}
	}
}

func TestMissingOldestSegmentsAreReportedOnceAsFarAsTheyWereUndelivered(t *testing.T) {
	l, _ := stopped(t, 30)
	disk := l.disk.Kill()
	for i, s := range l.segments {
		must(t, disk.Remove(s.path))
		next := l.endOfLocked(i)
		for _, readOnly := range []bool{true, false} {
			again := open(t, disk.Kill(), Options{ReadOnly: readOnly})
			again.holds(span(next.Offset/2+1, 30))
			again.says(1, fmt.Sprintf("events_lost=%d first_offset=10 next_offset=%d", next.Offset-10, next.Offset))
			if lost := again.Status().Lost; lost != int64(next.Offset-10) {
				t.Errorf("%d events are counted as lost before offset %d", lost, next.Offset)
			}
			if !readOnly {
				again.goesOn(31, span(next.Offset/2+1, 30)).says(0, "missing")
			}
		}
	}
}

func TestSegmentsDeletedWhileAReadOnlyLogOpensAreNotReportedMissing(t *testing.T) {
	l := started(t, vfs.NewMem(), Options{MaxSize: smallSegments})
	l.add(1, 30)
	must(t, l.Flush())
	said := &transcript{}
	reader, err := Open(Options{Dir: testDir, ReadOnly: true, Log: slog.New(slog.NewTextHandler(said, nil)),
		FS: beforeList{l.disk, func() {
			l.commitAll("out")
			eventually(t, "the segments are deleted", func() bool { return len(files(t, l.disk, "*.wal")) == 1 })
		}}})
	must(t, err)
	if reader.Status().Lost > 0 || said.String() != "" {
		t.Errorf("it found %+v, and said:\n%s", reader.Status(), said)
	}
	must(t, reader.Close())
}

type beforeList struct {
	vfs.FS
	do func()
}

func (f beforeList) List(dir string) ([]string, error) {
	f.do()
	return f.FS.List(dir)
}

func TestAZeroedSegmentHeaderLosesNothing(t *testing.T) {
	l, _ := stopped(t, 30)
	for _, path := range files(t, l.disk, "*.wal") {
		disk := l.disk.Kill()
		edit(t, disk, path, func(b []byte) []byte { clear(b[:segmentHeader]); return b })
		again := open(t, disk, Options{})
		again.holds(span(1, 30))
		again.holds(span(1, 30))
		again.says(1, "header is damaged")
		again.goesOn(31, span(1, 30))
	}
}

func TestAZeroedFirstBlockCostsOnlyTheEntriesInIt(t *testing.T) {
	l, entries := stopped(t, 30)
	edit(t, l.disk, l.segments[0].path, func(b []byte) []byte { clear(b[:512]); return b })
	survivor := slices.IndexFunc(entries, func(e Entry) bool { return segmentHeader+e.Position >= 512 })
	again := open(t, l.disk, Options{})
	again.holds(span(uint64(survivor)+1, 30))
	again.says(1, fmt.Sprintf("events_lost=%d first_offset=0", 2*survivor))
}

func TestEmptyMissingOrDamagedCursorsMeanReplay(t *testing.T) {
	l, entries := stopped(t, 30)
	var both *vfs.Mem
	for name, spoil := range map[string]func(*vfs.Mem, string){
		"empty":   func(disk *vfs.Mem, path string) { edit(t, disk, path, func([]byte) []byte { return nil }) },
		"zeroed":  func(disk *vfs.Mem, path string) { edit(t, disk, path, func(b []byte) []byte { clear(b); return b }) },
		"flipped": func(disk *vfs.Mem, path string) { edit(t, disk, path, func(b []byte) []byte { b[40] ^= 1; return b }) },
		"unreadable": func(disk *vfs.Mem, path string) {
			disk.SetHook(func(op vfs.Op, read string) error {
				if op == vfs.OpRead && (read == path || disk == both && !isSegment(read)) {
					return syscall.EIO
				}
				return nil
			})
		},
		"missing": func(disk *vfs.Mem, path string) { must(t, disk.Remove(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			both = l.disk.Kill()
			for _, path := range files(t, l.disk, "cursors.*") {
				one := l.disk.Kill()
				spoil(one, path)
				spoil(both, path)
				again := open(t, one, Options{})
				again.says(1, "one copy of the WAL's cursors")
				if c, _ := again.Cursor("out"); c.Position != entries[4].Next || again.ID() != l.ID() {
					t.Errorf("without %s: cursor %+v, identity %x", path, c, again.ID())
				}
				again.goesOn(31, span(1, 30)).says(0, "cursors")
			}
			again := open(t, both, Options{})
			again.says(1, "every output starts again from the earliest entry")
			if c, ok := again.Cursor("out"); ok || c.Position != 0 || again.Writers()[0].Last != entryOf(30).Stamp {
				t.Errorf("cursor %+v, writers %+v", c, again.Writers())
			}
			again.goesOn(31, span(1, 30)).says(0, "cursors")
		})
	}
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	l, _ := stopped(t, 6)
	edit(t, l.disk, files(t, l.disk, "cursors.*")[0], func(b []byte) []byte {
		b[8]++
		le.PutUint32(b[12:], preambleChecksum(b[:le.Uint32(b[16:])]))
		return b
	})
	forbidChanges(t, l.disk)
	if _, err := Open(Options{Dir: testDir, FS: l.disk}); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("opening gave %v", err)
	}
}

func forbidChanges(t testing.TB, disk *vfs.Mem) {
	disk.SetHook(func(op vfs.Op, path string) error {
		if op != vfs.OpOpen && op != vfs.OpRead {
			t.Errorf("%s %s", op, path)
		}
		return nil
	})
}

func TestAReadOnlyLogChangesNothingWhateverItFinds(t *testing.T) {
	l, _ := stopped(t, 30)
	segments := files(t, l.disk, "*.wal")
	edit(t, l.disk, segments[0], func(b []byte) []byte { b[segmentHeader] = 0; return b })
	edit(t, l.disk, segments[len(segments)-1], func(b []byte) []byte { return append(b, "torn"...) })
	forbidChanges(t, l.disk)
	again := open(t, l.disk, Options{ReadOnly: true})
	again.holds(span(2, 30))
	again.says(1, "is corrupt")
	again.says(1, "incomplete write")
	again.commitAll("out")
	again.Start()
	if _, err := again.put(entryOf(31), nil, Normal); err == nil {
		t.Error("an entry was taken")
	}
	must(t, again.Close())
}

func TestAReadOnlyLogSkipsWhatItsOwnerDeletes(t *testing.T) {
	l, _ := stopped(t, 30)
	reader := open(t, l.disk, Options{ReadOnly: true})
	must(t, l.disk.Remove(l.segments[0].path))
	reader.holds(span(l.endOfLocked(0).Offset/2+1, 30))
	reader.says(0, "corrupt")
	if first := reader.Status().First; first != l.endOfLocked(0) {
		t.Errorf("it starts at %+v", first)
	}
}

func TestStartUpReadsNoMoreForALongerBacklog(t *testing.T) {
	readsToOpen := func(entries uint64) int32 {
		l := open(t, vfs.NewMem(), Options{MaxSize: 1 << 20})
		l.add(1, entries)
		must(t, l.Flush())
		l.add(entries+1, entries+2)
		disk := l.disk.Kill()
		var reads atomic.Int32
		disk.SetHook(func(op vfs.Op, _ string) error {
			if op == vfs.OpRead || op == vfs.OpOpen {
				reads.Add(1)
			}
			return nil
		})
		again := open(t, disk, Options{ReadOnly: true})
		if end := again.Status().End; end != l.Status().End {
			t.Errorf("recovered to %+v", end)
		}
		return reads.Load()
	}
	// It varies with the preallocated space, and with when the state was last saved.
	const most = 24
	if short, long := readsToOpen(10), readsToOpen(1500); short > most || long > most {
		t.Errorf("%d reads for 10 entries and %d for 1500", short, long)
	}
}
