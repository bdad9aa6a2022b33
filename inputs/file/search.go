package file

import (
	"os"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/glob"
)

// clockSlack covers the clock that stamps files, which is some milliseconds behind.
const clockSlack = 20 * time.Millisecond

// search finds the paths that match and have no source. isNew says which patterns are searched for the first
// time, or is nil.
func (t *tracker) search(isNew func(glob.Pattern) bool) {
	began := time.Now().Add(-clockSlack).UnixNano()
	t.watch.searchDue = false
	t.watch.polling = false
	t.searchedNames = 0
	unmatched := 0
	// The new patterns come last, so that what an older one matches too is read from its beginning.
	for _, first := range []bool{false, true} {
		for _, pattern := range t.config.paths {
			if first == (isNew != nil && isNew(pattern)) && !t.searchPattern(pattern, first) {
				unmatched++
				t.problems.warn(pattern.String(), "no file matches a pattern", "pattern", pattern.String())
			}
		}
	}
	watched := map[string]bool{}
	for target := range t.catalog.byTarget {
		if folder := filepath.Dir(target); !watched[folder] {
			watched[folder] = true
			t.watch.add(folder)
		}
	}
	t.watch.watcher.Prune()
	t.catalog.searched = began
	t.lastSearch = t.clock.now
	t.metrics.unmatched.Store(int64(unmatched))
}

func (t *tracker) searchPattern(pattern glob.Pattern, first bool) (found bool) {
	t.searchedNames += pattern.Walk(glob.Visitor{
		Folder: t.watch.add,
		Error:  func(err error) { t.problems.unreadable(err.Error(), err) },
		File: func(path string) {
			if t.catalog.sources[path] == nil && !t.config.isExcluded(path) {
				found = t.discover(path, first) || found
			} else if t.catalog.sources[path] != nil {
				found = true
			}
		},
	})
	return found
}

// discover starts a source for a path, unless it has nothing to read. It reports whether there is a file.
func (t *tracker) discover(path string, first bool) bool {
	info, err := statPath(path)
	if isAbsent(err) { // as for a link whose file is yet to be made
		if target, err := os.Readlink(path); err == nil {
			t.watch.addFolderOf(resolveLink(path, target))
		}
		return false
	}
	if t.catalog.known(info) == nil {
		cost := fileCost + len(path)
		if refusal := t.env.Memory.Reserve(cost, accounting.Pinned); refusal != nil {
			t.problems.unreadable(path, errTooMany)
			return true
		}
		t.env.Memory.Release(cost, accounting.Pinned)
	}
	s := &source{path: path, target: path, seen: t.catalog.searched}
	t.catalog.sources[path] = s
	if err != nil {
		t.problems.unreadable(path, err)
	} else {
		t.checker.replaced(s, first)
	}
	t.locator.checkRotated(s, false)
	t.scheduler.maintain(s)
	return true
}

func resolveLink(path, target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(path), target)
}

// targetOf returns the file that a link leads to, or the path itself if it is no link.
func targetOf(path string) string {
	if _, err := os.Readlink(path); err != nil {
		return path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
