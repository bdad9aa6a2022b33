package merge

import (
	"time"

	"github.com/pipeline/pipeline/core/wal"
)

// The local frontier moves with the clock and tells nobody, so it is polled, ever more slowly.
const (
	minLocalPoll = time.Millisecond
	maxLocalPoll = 50 * time.Millisecond
)

// Wait says when to call [Merge.Next] again: once Grown is closed or After has passed.
type Wait struct {
	// Grown is closed already if the merge has only paused in a long scan.
	Grown <-chan struct{}
	// After is zero if only the log's growth can help.
	After time.Duration

	// Blocked is set if an entry is held back. Writer has then held the merge back for the longest,
	// and Since says from when.
	Blocked bool
	Writer  string
	Since   time.Time
}

func goOn() *Wait {
	now := make(chan struct{})
	close(now)
	return &Wait{Grown: now}
}

func (w *Wait) within(d time.Duration) {
	if w.After == 0 || d < w.After {
		w.After = d
	}
}

// Silences is how long each writer has been waited for. Merges that replace one another share it, so
// that going back in the log does not start max_wait afresh. Only [Merge.Next] and [Merge.PassOver]
// touch it, so a merge can be made while the one before is still at work.
type Silences map[string]*silence

type silence struct {
	heard    wal.Writer // its state when it last spoke
	blocking time.Time  // since when it has held the merge back; zero if it does not
	silent   time.Time  // when it first did so after it last spoke
}

func (s Silences) of(writer string) *silence {
	if s[writer] == nil {
		s[writer] = new(silence)
	}
	return s[writer]
}

// PassOver stops waiting for the writers that block the merge now, as if max_wait had run out. It is
// the way out when the log is so full that they cannot be heard.
func (m *Merge) PassOver() {
	for _, r := range m.readers {
		if !r.blocking.IsZero() {
			r.passed = true
		}
	}
}

// blocked returns nil if no writer can still put an entry before head.
func (m *Merge) blocked(head key) (wait *Wait) {
	var now time.Time
	for _, r := range m.readers {
		if r.hasHead || r.passed || m.covers(r, head) {
			r.blocking = time.Time{}
			continue
		}
		if now.IsZero() {
			now = time.Now()
		}
		if r.blocking.IsZero() {
			r.blocking = now
		}
		if r.silent.IsZero() {
			r.silent = now
		}
		left := m.options.MaxWait - now.Sub(r.silent)
		if m.options.MaxWait > 0 && left <= 0 {
			r.passed = true
			r.blocking = time.Time{}
			continue
		}

		if wait == nil {
			wait = &Wait{Grown: m.log.Grown(m.end), Blocked: true, Writer: r.name, Since: r.blocking}
		} else if r.blocking.Before(wait.Since) {
			wait.Writer = r.name
			wait.Since = r.blocking
		}
		if m.options.MaxWait > 0 {
			wait.within(left)
		}
		if r.name == "" {
			wait.within(min(max(now.Sub(r.blocking), minLocalPoll), maxLocalPoll))
		}
	}
	return wait
}

// covers reports whether all that a writer with no head may yet send sorts after head.
func (m *Merge) covers(r *reader, head key) bool {
	if r.name == "" && (m.options.LocalFrontier == nil || m.local.safe >= head.time) {
		return true
	}
	return r.SafeTime >= head.time || head.before(key{r.Last.Time, r.name})
}

// localFrontier pairs the local writer's declarations with the position that makes them safe, as the
// log does with sequences for other writers.
type localFrontier struct {
	safe    int64
	pending int64 // safe once the snapshot reaches needs
	needs   wal.Position
}

// declare takes a new frontier, and reports whether the safe time moved. A pending one is never
// replaced, since under steady load the newest is always ahead of the sync.
func (f *localFrontier) declare(frontier int64, written, end wal.Position) bool {
	was := f.safe
	if f.needs <= end {
		f.safe = max(f.safe, f.pending)
		f.pending = frontier
		f.needs = written
	}
	if written <= end {
		f.safe = max(f.safe, frontier)
	}
	return f.safe > was
}
