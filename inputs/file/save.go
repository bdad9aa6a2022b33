package file

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/glob"
	"github.com/pipeline/pipeline/inputs/file/internal/positions"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// saveGap is the least time between two saves. A crash repeats what became safe within about that long.
const saveGap = 200 * time.Millisecond

// saver knows which records have changed. A goroutine of its own writes them, so that no sync delays reading.
type saver struct {
	store    *positions.Store // nil if no positions are kept
	patterns []glob.Pattern
	logger   *slog.Logger

	changed map[*file]struct{}
	removed []uint64
	last    time.Duration // when the last save began
	done    chan error    // of the save that is under way, or nil
	failed  bool          // the last one has, so the next is whole
}

func newSaver(c *config, env sdk.Env) *saver {
	s := &saver{patterns: c.paths, logger: env.Log, changed: map[*file]struct{}{}}
	if !c.logstash.Forget {
		s.store = positions.NewStore(env.Dir)
	}
	return s
}

func (s *saver) change(f *file) {
	if s.store != nil {
		s.changed[f] = struct{}{}
	}
}

func (s *saver) remove(f *file) {
	if s.store != nil {
		delete(s.changed, f)
		s.removed = append(s.removed, f.Serial)
	}
}

func (s *saver) nextSave() time.Duration {
	switch {
	case s.done != nil:
		return never
	case s.failed:
		return s.last + 10*saveGap
	case len(s.changed)+len(s.removed) > 0:
		return s.last + saveGap
	}
	return never
}

func (s *saver) finished(err error) {
	s.done = nil
	s.failed = err != nil
	if err != nil {
		s.logger.Error("positions cannot be saved, so a restart would repeat events; free space on the disk under data_dir", "error", err)
	}
}

func (s *saver) close() {
	if s.store != nil {
		s.store.Close()
	}
}

// saveIfDue starts a save, unless one is under way, nothing has changed, or the last was too recent.
func (s *saver) saveIfDue(c *catalog, now time.Duration) {
	select {
	case err := <-s.done:
		s.finished(err)
	default:
	}
	if now < s.nextSave() {
		return
	}
	save, done := s.prepareSave(c), make(chan error, 1)
	s.last = now
	s.done = done
	go func() { done <- save() }()
}

// saveLast saves what has changed, and waits for that.
func (s *saver) saveLast(c *catalog) error {
	if s.done != nil {
		s.finished(<-s.done)
	}
	if s.nextSave() == never {
		return nil
	}
	if err := s.prepareSave(c)(); err != nil {
		return fmt.Errorf("positions were not saved, so the next start repeats events: %w", err)
	}
	return nil
}

// prepareSave copies the records that a save needs, and returns the function that writes them.
func (s *saver) prepareSave(c *catalog) func() error {
	state := positions.State{Searched: c.searched}
	defer func() {
		s.changed = map[*file]struct{}{}
		s.removed = nil
	}()
	records := int(c.metrics.followed.Load())
	if !s.store.NeedsWhole(records) {
		state.Removed = s.removed
		state.Records = make([]positions.Record, 0, len(s.changed))
		for f := range s.changed {
			state.Records = append(state.Records, f.record())
		}
		return func() error { return s.store.Append(state) }
	}
	for _, pattern := range s.patterns {
		state.Patterns = append(state.Patterns, pattern.String())
	}
	state.Records = make([]positions.Record, 0, records)
	for _, source := range c.sources {
		for _, f := range source.files {
			state.Records = append(state.Records, f.record())
		}
	}
	return func() error { return s.store.Replace(state) }
}

func (f *file) record() positions.Record {
	r := positions.Record{File: f.File, Path: f.source.path, Location: f.location}
	r.Position = f.safe
	r.Seen = f.source.seen
	return r
}
