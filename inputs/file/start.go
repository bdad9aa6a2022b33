package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/inputs/file/internal/glob"
	"github.com/pipeline/pipeline/inputs/file/internal/positions"
)

// start restores the saved positions, makes the first search, and saves the result.
func (t *tracker) start() error {
	saved, err := positions.State{}, fs.ErrNotExist
	if t.saver.store != nil {
		saved, err = t.saver.store.Load()
	}
	isNew := func(p glob.Pattern) bool { return !slices.Contains(saved.Patterns, p.String()) }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		t.checker.imported, err = t.importSincedb()
		saved.Records = t.checker.imported.records
		saved.Searched = t.checker.imported.searched
	case errors.Is(err, positions.ErrDamaged):
		t.env.Log.Error("every file is read from its beginning, so that nothing is lost", "error", err)
		saved.Searched = time.Now().UnixNano()
		isNew = nil
		err = nil
	}
	if err != nil {
		return err
	}
	t.catalog.searched = saved.Searched
	t.problems.begin()
	t.restore(saved.Records)
	t.searcher.search(isNew)
	t.problems.end()
	t.checker.imported = imported{}
	t.listings.forget()
	if t.config.readMode() {
		slices.SortStableFunc(t.scheduler.queue, func(a, b *source) int {
			return cmp.Or(cmp.Compare(a.modified(), b.modified()), cmp.Compare(a.path, b.path))
		})
	}
	if t.saver.store == nil {
		return nil
	}
	err = t.saver.prepareSave(t.catalog)()
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) { // which may pass
		t.saver.finished(err)
	} else if err != nil {
		return fmt.Errorf("positions cannot be saved; set data_dir to a folder that can be written: %w", err)
	}
	return nil
}

func (s *source) modified() int64 {
	if f := s.newest(); f != nil {
		return f.Modified
	}
	return 0
}

// restore makes sources of the saved records, and finds out what has happened to them since.
func (t *tracker) restore(records []positions.Record) {
	for _, r := range records {
		t.catalog.serial = max(t.catalog.serial, r.Serial)
		if !t.config.isWanted(r.Path) {
			continue
		}
		s := t.catalog.sources[r.Path]
		if s == nil {
			s = &source{path: r.Path, target: r.Path}
			t.catalog.sources[r.Path] = s
		}
		f := &file{File: r.File, safe: r.Position, location: r.Location, fd: closed, restored: true}
		if !f.Compressed {
			f.examined = f.Offset
		}
		f.settled = f.Rotated && f.unread() == 0 && time.Since(time.Unix(0, f.Modified)) > rotationWait
		s.seen = max(s.seen, r.Seen)
		t.catalog.link(s, f)
		t.catalog.touch(f)
		if f.Rotated {
			t.catalog.setTarget(s, targetOf(s.path))
		} else {
			t.catalog.setTarget(s, f.location)
		}
	}
	for _, s := range t.catalog.sources {
		if t.checker.isFolderAbsent(s) {
			t.checker.awaitFolder(s)
		} else {
			t.catalog.indexRestored(s)
		}
	}
	for _, s := range t.catalog.sources {
		t.checker.check(s, true)
	}
}
