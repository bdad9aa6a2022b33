package wal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// promise is what a log has told its caller, in sequences of the test's entries.
type promise struct {
	id        uint64
	acked     uint64 // entries up to here are safe
	committed uint64 // and those up to here may be deleted
	flushed   uint64 // the cursor is never found before this
}

// moment is the disk just before one operation, with all that was unsynced still undecided.
type moment struct {
	name string
	disk *vfs.Mem
	promise
}

// recorder keeps a moment for each operation that changes a disk.
type recorder struct {
	disk      *vfs.Mem
	failSyncs atomic.Int32 // how many of the next syncs of a segment fail

	mu      sync.Mutex
	promise promise
	moments []moment
}

func record(disk *vfs.Mem, p promise) *recorder {
	r := &recorder{disk: disk, promise: p}
	disk.SetHook(func(op vfs.Op, path string) error {
		if op == vfs.OpRead || op == vfs.OpOpen {
			return nil // a cut here leaves what a cut before the next change does
		}
		r.mark(fmt.Sprintf("before %s %s", op, path))
		if op == vfs.OpSync && isSegment(path) && r.failSyncs.Load() > 0 {
			r.failSyncs.Add(-1)
			return syscall.EIO
		}
		return nil
	})
	return r
}

func (r *recorder) mark(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moments = append(r.moments, moment{name, r.disk.Kill(), r.promise})
}

func (r *recorder) update(change func(*promise)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.promise)
}

// burst appends entries without waiting between them, so that they share syncs.
func (r *recorder) burst(t testing.TB, l *Log, first, last uint64) {
	for n := first; n <= last; n++ {
		for {
			err := l.Append(entryOf(n), payloadOf(n), Normal, func(_ Entry, err error) {
				if err == nil {
					r.update(func(p *promise) { p.id, p.acked = l.ID(), n })
				}
			})
			if err == nil {
				break
			}
			await(t, "the end of a refusal", refusalOf(t, err).Retry)
		}
	}
	done := make(chan error, 1)
	l.Barrier(func(err error) { done <- err })
	must(t, await(t, "a burst", done))
}

// commit moves the cursor past entry n.
func (r *recorder) commit(t testing.TB, l *Log, n uint64) {
	at, err := l.FindOffset(2 * n)
	must(t, err)
	r.update(func(p *promise) { p.committed = n })
	l.Commit("out", Cursor{Position: at.Position, Offset: at.Offset})
}

// omission names the syncs that a filesystem only pretends to make.
type omission struct {
	file func(path string) bool
	dir  func(lastCreated string) bool
}

type omittingFS struct {
	vfs.FS
	omission
	lastCreated atomic.Value
}

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error { return nil }

func (f *omittingFS) wrap(path string, file vfs.File, err error) (vfs.File, error) {
	if err == nil && f.file != nil && f.file(path) {
		return unsyncedFile{file}, nil
	}
	return file, err
}

func (f *omittingFS) Create(path string) (vfs.File, error) {
	f.lastCreated.Store(path)
	file, err := f.FS.Create(path)
	return f.wrap(path, file, err)
}

func (f *omittingFS) OpenWrite(path string) (vfs.File, error) {
	file, err := f.FS.OpenWrite(path)
	return f.wrap(path, file, err)
}

func (f *omittingFS) SyncDir(dir string) error {
	if created, _ := f.lastCreated.Load().(string); f.dir != nil && f.dir(created) {
		return nil
	}
	return f.FS.SyncDir(dir)
}

// powerCuts is the suite. It can leave syncs out of the log's first life, or out of its recoveries.
type powerCuts struct {
	t                 testing.TB
	random            *rand.Rand
	running, recovery omission
	cuts              int
}

const powerCutMaxSize = 24 << 10 // three or four entries a segment

// live takes a log through all that it does: group commit, new segments, failed syncs, commits,
// deletion down to the last segment, and restarts.
func (s *powerCuts) live() []moment {
	r, last := record(vfs.NewMem(), promise{}), uint64(0)
	for life := range 3 {
		l, err := Open(Options{Dir: testDir, FS: &omittingFS{FS: r.disk, omission: s.running}, MaxSize: powerCutMaxSize})
		must(s.t, err)
		r.commit(s.t, l, last)
		l.Start()
		eventually(s.t, "the last life's segments are deleted", func() bool { return l.Status().Segments == 0 })
		for step := range 4 {
			if step == life+1 {
				r.failSyncs.Store(1)
			}
			first := last + 1
			last += 1 + s.random.Uint64N(5)
			r.burst(s.t, l, first, last)
			r.mark("after an acknowledgement")
			r.commit(s.t, l, first-1)
			if step%2 == 1 {
				must(s.t, l.Flush())
				r.update(func(p *promise) { p.flushed = first - 1 })
			}
		}
		must(s.t, l.Close())
		r.mark("after a clean stop")
	}
	return r.moments
}

// run returns the first broken promise.
func (s *powerCuts) run() error {
	for _, m := range s.live() {
		for i, disk := range []*vfs.Mem{m.disk.PowerCut(s.random), m.disk.Kill(), m.disk.PowerCut(nil), m.disk.PowerCut(s.random)} {
			// The process alone dies in the second, so its recovery starts from unsynced data.
			during, err := s.recover(disk, m.promise, i < 2)
			if err != nil {
				return fmt.Errorf("a cut %s: %w", m.name, err)
			}
			for _, again := range during {
				if _, err := s.recover(again.disk.PowerCut(s.random), again.promise, false); err != nil {
					return fmt.Errorf("a cut %s, and in recovery %s: %w", m.name, again.name, err)
				}
			}
		}
	}
	return nil
}

// recover opens a disk and checks it. With goOn it appends too, and returns the moments of it all.
func (s *powerCuts) recover(disk *vfs.Mem, p promise, goOn bool) ([]moment, error) {
	s.cuts++
	r := &recorder{}
	if goOn {
		r = record(disk, p)
	}
	l, err := Open(Options{Dir: testDir, FS: &omittingFS{FS: disk, omission: s.recovery}, MaxSize: powerCutMaxSize})
	if err != nil {
		return nil, err
	}
	last, err := p.check(l)
	if err == nil && goOn {
		// Outputs see, and repeats are acknowledged on the strength of, all that recovery kept.
		r.update(func(p *promise) { p.acked = last })
		r.mark("after opening")
		r.burst(s.t, l, last+1, last+1)
	}
	err = errors.Join(err, l.Close())
	return r.moments, err
}

// check returns the last sequence in a recovered log, or the promise that it breaks.
func (p promise) check(l *Log) (last uint64, err error) {
	found, err := sequences(l, 0)
	if err != nil {
		return 0, err
	}
	status := l.Status()
	first, last := status.First.Offset/2+1, status.End.Offset/2
	cursor, _ := l.Cursor("out")
	writers := l.Writers()
	switch {
	case last < p.acked || first > p.committed+1 || !slices.Equal(found, span(first, last)):
		return 0, fmt.Errorf("lost entries: %d to %d were owed, and it has %v", p.committed+1, p.acked, found)
	case status.Lost > 0:
		return 0, errors.New("a torn write was taken for corruption")
	case cursor.Offset > 2*p.committed || cursor.Offset < 2*p.flushed:
		return 0, fmt.Errorf("lost the cursor: it is at offset %d, outside %d to %d", cursor.Offset, 2*p.flushed, 2*p.committed)
	case p.id != 0 && l.ID() != p.id:
		return 0, errors.New("lost its identity")
	case last > 0 && (len(writers) != 1 || writers[0].Last != entryOf(last).Stamp):
		return 0, fmt.Errorf("lost the writer's sequence %d: %+v", last, writers)
	}
	return last, nil
}

func TestAPowerCutAtAnyOperationLosesAndAltersNothingAcknowledged(t *testing.T) {
	for seed := range scale[uint64](1, 50) {
		s := powerCuts{t: t, random: rand.New(rand.NewPCG(seed, 0))}
		if err := s.run(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		t.Logf("seed %d: %d cuts", seed, s.cuts)
	}
}

func TestThePowerCutSuiteFailsWhenASyncIsTakenOut(t *testing.T) {
	isState := func(path string) bool { return !isSegment(path) }
	for name, c := range map[string]struct {
		running, recovery omission
		want              string
	}{
		"of segments":             {running: omission{file: isSegment}, want: "lost entries"},
		"of the directory":        {running: omission{dir: isSegment}, want: "lost entries"},
		"of the cursors":          {running: omission{file: isState}, want: "lost"},
		"of segments in recovery": {recovery: omission{file: isSegment}, want: "in recovery"},
	} {
		t.Run(name, func(t *testing.T) {
			s := powerCuts{t: t, random: rand.New(rand.NewPCG(0, 0)), running: c.running, recovery: c.recovery}
			err := s.run()
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("the suite found %v, want %q", err, c.want)
			}
			t.Log(err)
		})
	}
}
