package merge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/wal"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type testLog struct {
	*wal.Log
	t    testing.TB
	disk *vfs.Mem
	said *bytes.Buffer
}

func open(t testing.TB, disk *vfs.Mem, maxSize int64) testLog {
	said := &bytes.Buffer{}
	l, err := wal.Open(wal.Options{Dir: "wal", FS: disk, MaxSize: maxSize, Log: slog.New(slog.NewTextHandler(said, nil))})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return testLog{l, t, disk, said}
}

func name(s event.Stamp) string { return fmt.Sprintf("%s#%d@%d", s.Writer, s.Sequence, s.Time) }

func (l testLog) append(s event.Stamp) {
	e, payload := wal.Entry{Stamp: s}, ""
	if !s.Frontier {
		e.Count, payload = 1, "<"+name(s)+">"
	}
	must(l.t, l.Append(e, []byte(payload), wal.Unlimited, nil))
}

func (l testLog) entry(writer string, sequence uint64, time int64) {
	l.append(event.Stamp{Writer: writer, Sequence: sequence, Time: time})
}

func (l testLog) frontier(writer string, sequence uint64, time int64) {
	l.append(event.Stamp{Writer: writer, Sequence: sequence, Time: time, Frontier: true})
}

func (l testLog) sync() {
	done := make(chan error)
	l.Barrier(func(err error) { done <- err })
	must(l.t, <-done)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// drain returns all that the merge releases before it has to wait.
func drain(t testing.TB, m *Merge) (heads []Head, _ *Wait) {
	for {
		head, wait, err := m.Next()
		must(t, err)
		if wait == nil {
			heads = append(heads, head)
		} else if !closed(wait.Grown) {
			return heads, wait
		}
	}
}

func names(heads []Head) (all []string) {
	for _, h := range heads {
		text := name(h.Stamp)
		if h.Late {
			text += " late"
		}
		all = append(all, text)
	}
	return all
}

func (l testLog) releases(m *Merge, want ...string) *Wait {
	l.t.Helper()
	l.sync()
	heads, wait := drain(l.t, m)
	if got := names(heads); !slices.Equal(got, want) {
		l.t.Fatalf("released %q, want %q", got, want)
	}
	return wait
}

func TestAnEarlierEntryFarDownTheLogComesOutFirst(t *testing.T) {
	l := open(t, vfs.NewMem(), 64<<10)
	want := []string{"8#1@1000"}
	for n := uint64(1); n <= 1024; n++ {
		l.entry("7", n, 2000)
		want = append(want, fmt.Sprintf("7#%d@2000", n))
	}
	l.entry("8", 1, 1000)
	l.frontier("7", 1024, 3000)
	l.frontier("8", 1, 3000)
	l.sync()
	if l.Status().Segments < 10 {
		t.Fatalf("only %d segments", l.Status().Segments)
	}
	for _, l := range []testLog{l, open(t, l.disk.PowerCut(nil), 0)} {
		m := New(l.Log, At(0), Options{})
		if _, wait, _ := m.Next(); wait == nil || wait.Blocked || !closed(wait.Grown) {
			t.Fatalf("a scan past the budget must pause without sleeping: %+v", wait)
		}
		l.releases(m, want...)
	}
}

func TestAFrontierAheadOfItsSequenceReleasesNothingUntilThatEntryIsRead(t *testing.T) {
	l := open(t, vfs.NewMem(), 0)
	m := New(l.Log, At(0), Options{})
	l.entry("a", 1, 200)
	l.frontier("a", 1, 900)
	l.frontier("b", 2, 900)
	if wait := l.releases(m); !wait.Blocked || wait.Writer != "b" {
		t.Fatalf("%+v", wait)
	}
	l.entry("b", 1, 100)
	l.releases(m, "b#1@100")
	l.entry("b", 2, 150)
	l.releases(m, "b#2@150", "a#1@200")
}

func TestABlockedMergeSetsNoTimerAndWakesWhenTheFrontierMoves(t *testing.T) {
	l := open(t, vfs.NewMem(), 0)
	m := New(l.Log, At(0), Options{Writers: []string{"idle"}})
	l.entry("busy", 1, 100)
	wait, read := l.releases(m), l.Status().ReadBytes
	if !wait.Blocked || wait.Writer != "idle" || wait.After != 0 || wait.Since.IsZero() {
		t.Fatalf("%+v", wait)
	}
	l.frontier("idle", 0, 99)
	if again := l.releases(m); again.Since != wait.Since || !closed(wait.Grown) || l.Status().ReadBytes != read {
		t.Fatalf("%+v, then %+v and %d bytes read", wait, again, l.Status().ReadBytes-read)
	}
	l.frontier("idle", 0, 100)
	if l.releases(m, "busy#1@100").Blocked || m.Floor() != l.Status().End.Position {
		t.Errorf("an idle writer keeps the log from %d", m.Floor())
	}
}

func TestSilentWritersArePassedOverTogetherUntilTheySpeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, vfs.NewMem(), 0)
		m := New(l.Log, At(0), Options{Writers: []string{"b", "c"}, MaxWait: time.Minute})
		l.entry("a", 1, 100)
		time.Sleep(l.releases(m).After - time.Second)
		l.frontier("c", 0, 10)
		time.Sleep(l.releases(m).After)
		if wait := l.releases(m); wait.Writer != "c" || wait.After != 59*time.Second {
			t.Fatalf("a writer that spoke gets a full wait: %+v", wait)
		}
		time.Sleep(59 * time.Second)
		l.entry("a", 2, 200)
		l.releases(m, "a#1@100", "a#2@200")
		l.entry("b", 1, 50)
		l.entry("a", 3, 300)
		if wait := l.releases(m, "b#1@50 late"); wait.Writer != "b" {
			t.Fatalf("%+v", wait)
		}
		m.PassOver()
		l.releases(m, "a#3@300")
	})
}

func TestTheLocalFrontierCountsOnceTheEntriesItCoversAreSynced(t *testing.T) {
	l := open(t, vfs.NewMem(), 0)
	var now int64
	m := New(l.Log, At(0), Options{Writers: []string{"", "a"}, LocalFrontier: func() int64 { return now }})
	l.entry("a", 1, 100)
	if wait := l.releases(m); !wait.Blocked || wait.Writer != "" || wait.After <= 0 || wait.After > maxLocalPoll {
		t.Fatalf("%+v", wait)
	}
	release := make(chan struct{})
	l.disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpSync {
			<-release
		}
		return nil
	})
	l.entry("", 0, 50)
	now = 500
	heads, _ := drain(t, m)
	close(release)
	if len(heads) > 0 {
		t.Fatalf("released %q ahead of an unsynced entry", names(heads))
	}
	l.releases(m, "#1@50", "a#1@100")

	must(t, l.Append(wal.Entry{Output: "out", Count: 1}, []byte("replayed"), wal.Normal, nil))
	l.releases(m, "#2@50")
}

// spoil damages the header of an entry in the first segment.
func (l testLog) spoil(writer string, sequence int) {
	files, _ := l.disk.List("wal")
	data, err := vfs.ReadFile(l.disk, "wal/"+files[0])
	must(l.t, err)
	file, err := l.disk.OpenWrite("wal/" + files[0])
	must(l.t, err)
	_, err = file.WriteAt([]byte("?"), int64(bytes.Index(data, fmt.Appendf(nil, "%s<%[1]s#%d", writer, sequence))))
	must(l.t, errors.Join(err, file.Close()))
}

func TestACorruptFrameIsReportedOnceThoughEveryReaderPassesIt(t *testing.T) {
	l := open(t, vfs.NewMem(), 0)
	for n := range uint64(3) {
		for _, writer := range []string{"a", "b", "c"} {
			l.entry(writer, n+1, 100)
		}
	}
	for _, writer := range []string{"a", "b", "c"} {
		l.frontier(writer, 3, 100)
	}
	l.sync()
	l.spoil("b", 2)

	for range 2 {
		l.releases(New(l.Log, At(0), Options{}), "a#1@100", "a#2@100", "a#3@100", "b#1@100", "b#3@100", "c#1@100", "c#2@100", "c#3@100")
	}
	must(t, l.Close())
	if strings.Count(l.said.String(), "corrupt;") != 1 || l.Status().Lost != 1 || l.disk.OpenFiles() != 0 {
		t.Errorf("%d lost, %d files open, and it said:\n%s", l.Status().Lost, l.disk.OpenFiles(), l.said)
	}
}

func TestAnUnreadableLogLosesNothing(t *testing.T) {
	l := open(t, vfs.NewMem(), 0)
	m := New(l.Log, At(0), Options{})
	l.entry("a", 1, 100)
	l.sync()
	l.disk.SetHook(func(vfs.Op, string) error { return io.ErrNoProgress })
	if _, _, err := m.Next(); !errors.Is(err, io.ErrNoProgress) || m.Floor() != 0 {
		t.Errorf("error %v, floor %d", err, m.Floor())
	}
	l.disk.SetHook(nil)
	l.releases(m, "a#1@100")
}

// interleave has the writers take turns, each with times that lag behind those of the one before.
func interleave(l testLog, writers, entries, lag int, payload []byte) {
	for n := range entries {
		w := n % writers
		stamp := event.Stamp{Writer: fmt.Sprint("writer-", w), Sequence: uint64(n + 1), Time: int64(entries + n - w*lag)}
		must(l.t, l.Append(wal.Entry{Stamp: stamp, Count: 1}, payload, wal.Normal, nil))
	}
	for w := range writers {
		l.frontier(fmt.Sprint("writer-", w), 0, int64(2*entries))
	}
	l.sync()
}

func TestReadsDoNotGrowWithTheNumberOfWriters(t *testing.T) {
	read := func(writers, lag int) int64 {
		l := open(t, vfs.NewMem(), 0)
		interleave(l, writers, 2000, lag, nil)
		if heads, _ := drain(t, New(l.Log, At(0), Options{})); len(heads) != 2000 {
			t.Fatalf("released %d", len(heads))
		}
		return l.Status().ReadBytes
	}
	one := read(1, 0)
	if level, lagging := read(64, 0), read(64, 30); level > one*11/10 || lagging > 2*one {
		t.Errorf("read %d bytes for one writer, %d for 64, and %d for 64 that lag", one, level, lagging)
	}
}

func TestAnEntryThatGoesBadAfterTheScanPassedItCostsNoOther(t *testing.T) {
	l := open(t, vfs.NewMem(), 0)
	for n := range uint64(3) {
		l.entry("a", n+1, 10+int64(n))
	}
	l.entry("b", 1, 1)
	l.frontier("b", 1, 99)
	l.sync()
	m := New(l.Log, At(0), Options{})
	if head, _, err := m.Next(); err != nil || head.Stamp.Writer != "b" {
		t.Fatalf("released %+v, %v", head, err)
	}
	l.spoil("a", 2)
	l.releases(m, "a#1@10", "a#3@12")
}

func FuzzDecode(f *testing.F) {
	p := Since(1, 90, 5)
	p.Advance(Head{Entry: wal.Entry{Stamp: event.Stamp{Writer: "a", Time: 7}, Next: 50}, Floor: 10})
	f.Add(p.Encode())
	f.Fuzz(func(t *testing.T, state []byte) {
		p := Decode(wal.Cursor{Position: 10, State: state})
		again := Decode(wal.Cursor{Position: 10, State: p.Encode()})
		if p.Floor() != 10 || !bytes.Equal(again.Encode(), p.Encode()) {
			t.Errorf("%+v became %+v", p, again)
		}
	})
}
