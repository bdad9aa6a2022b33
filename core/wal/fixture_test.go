package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testDir  = "data/wal/p"
	patience = time.Minute
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scale returns full if the tests are to run at full size.
func scale[T any](small, full T) T {
	if os.Getenv("PIPELINE_TEST_FULL") == "1" {
		return full
	}
	return small
}

func refusalOf(t testing.TB, err error) *accounting.Refusal {
	t.Helper()
	refusal, ok := errors.AsType[*accounting.Refusal](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return refusal
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("timed out waiting for %s", what)
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// transcript collects what a log says.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// testLog is a log whose entry n has sequence n, time 10n, two events and payloadOf(n).
type testLog struct {
	*Log
	t    testing.TB
	disk *vfs.Mem
	said *transcript
}

func open(t testing.TB, disk *vfs.Mem, options Options) testLog {
	t.Helper()
	said := &transcript{}
	options.Dir, options.FS, options.Log = testDir, disk, slog.New(slog.NewTextHandler(said, nil))
	l, err := Open(options)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return testLog{l, t, disk, said}
}

func entryOf(n uint64) Entry {
	return Entry{Stamp: event.Stamp{Writer: "w", Epoch: 1, Sequence: n, Time: 10 * int64(n)}, Count: 2}
}

func payloadOf(n uint64) []byte {
	random := rand.New(rand.NewPCG(n, 0))
	b := make([]byte, 8*(3+random.IntN(87)))
	for i := 0; i < len(b); i += 8 {
		le.PutUint64(b[i:], random.Uint64()|0x0101010101010101) // no zeros, which a lost block holds
	}
	return b
}

// put appends an entry and waits for its sync.
func (l testLog) put(e Entry, payload []byte, room Room) (Entry, error) {
	done := make(chan error, 1)
	if err := l.Append(e, payload, room, func(stored Entry, err error) { e = stored; done <- err }); err != nil {
		return e, err
	}
	err := await(l.t, "a sync", done)
	return e, err
}

// add appends the entries from first to last, each with a sync of its own.
func (l testLog) add(first, last uint64) (entries []Entry) {
	l.t.Helper()
	for n := first; n <= last; n++ {
		e, err := l.put(entryOf(n), payloadOf(n), Normal)
		must(l.t, err)
		entries = append(entries, e)
	}
	return entries
}

// fill appends from entry n on until it is refused, and returns the entry that was.
func (l testLog) fill(n uint64) (uint64, *accounting.Refusal) {
	l.t.Helper()
	for ; n < 10000; n++ {
		_, err := l.put(entryOf(n), payloadOf(n), Normal)
		if refusal, ok := errors.AsType[*accounting.Refusal](err); ok {
			return n, refusal
		}
		must(l.t, err)
	}
	l.t.Fatal("the log never filled")
	return 0, nil
}

func (l testLog) commitAll(name string) {
	end := l.Status().End
	l.Commit(name, Cursor{Position: end.Position, Offset: end.Offset})
}

// sequences reads every entry from a position on, and fails on one that is not as it was written.
func sequences(l *Log, at Position) (found []uint64, err error) {
	for {
		e, err := l.Read(at)
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return found, err
		}
		at = e.Next
		payload := make([]byte, e.Size)
		if _, err := io.ReadFull(l.Payload(e), payload); errors.Is(err, ErrCorrupt) || errors.Is(err, ErrDeleted) {
			continue
		} else if err != nil {
			return found, err
		}
		n := e.Stamp.Sequence
		if e.Stamp != entryOf(n).Stamp || e.Count != 2 || !bytes.Equal(payload, payloadOf(n)) {
			return found, fmt.Errorf("entry %d is altered", n)
		}
		found = append(found, n)
	}
}

func span(first, last uint64) (all []uint64) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

func (l testLog) holds(want ...[]uint64) {
	l.t.Helper()
	got, err := sequences(l.Log, 0)
	must(l.t, err)
	if !slices.Equal(got, slices.Concat(want...)) {
		l.t.Fatalf("the log holds %v, want %v; it said:\n%s", got, want, l.said)
	}
}

func (l testLog) says(times int, text string) {
	l.t.Helper()
	if got := strings.Count(l.said.String(), text); got != times {
		l.t.Fatalf("the log said %q %d times, want %d:\n%s", text, got, times, l.said)
	}
}

// locate returns the file and the byte where a position is.
func (l testLog) locate(p Position) (string, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	x := l.extentAtLocked(p)
	return x.path, int(x.byteAt(p))
}

func files(t testing.TB, disk *vfs.Mem, pattern string) (paths []string) {
	names, err := disk.List(testDir)
	must(t, err)
	for _, name := range names {
		if ok, _ := filepath.Match(pattern, name); ok {
			paths = append(paths, filepath.Join(testDir, name))
		}
	}
	return paths
}

// edit changes a file in place.
func edit(t testing.TB, disk *vfs.Mem, path string, change func([]byte) []byte) {
	b, err := vfs.ReadFile(disk, path)
	must(t, err)
	file, err := disk.Create(path)
	must(t, err)
	must(t, errors.Join(file.WritePairAt(change(b), nil, 0), file.Sync(), file.Close()))
}

func isSegment(path string) bool { return strings.HasSuffix(path, ".wal") }
