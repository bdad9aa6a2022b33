package file

import (
	"os"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/glob"
)

// A search follows the appearance of a file, after a gap that grows with the number of names.
const searchGap, searchGapPerName = 25 * time.Millisecond, 10 * time.Microsecond

// clockSlack covers the clock that stamps files, which is some milliseconds behind.
const clockSlack = 20 * time.Millisecond

// searcher walks the patterns, and starts a source for each path that matches, while there is memory for it.
type searcher struct {
	config    *config
	memory    *accounting.Account
	clock     *clock
	metrics   *metrics
	problems  *problems
	watch     *folderWatch
	catalog   *catalog
	scheduler *scheduler
	locator   *locator
	checker   *checker

	last  time.Duration // when the last search was
	names int           // how many names it looked at
}

// search finds the paths that match and have no source. isNew says which patterns are searched for the first
// time, or is nil.
func (se *searcher) search(isNew func(glob.Pattern) bool) {
	began := time.Now().Add(-clockSlack).UnixNano()
	se.watch.searchDue = false
	se.watch.polling = false
	se.names = 0
	unmatched := 0
	// The new patterns come last, so that what an older one matches too is read from its beginning.
	for _, first := range []bool{false, true} {
		for _, pattern := range se.config.paths {
			if first == (isNew != nil && isNew(pattern)) && !se.searchPattern(pattern, first) {
				unmatched++
				se.problems.warn(pattern.String(), "no file matches a pattern", "pattern", pattern.String())
			}
		}
	}
	watched := map[string]bool{}
	for target := range se.catalog.byTarget {
		if folder := filepath.Dir(target); !watched[folder] {
			watched[folder] = true
			se.watch.add(folder)
		}
	}
	se.watch.watcher.Prune()
	se.catalog.searched = began
	se.last = se.clock.now
	se.metrics.unmatched.Store(int64(unmatched))
}

func (se *searcher) next() time.Duration {
	if !se.watch.searchDue || !se.config.endless() {
		return never
	}
	return se.last + max(searchGap, time.Duration(se.names)*searchGapPerName)
}

func (se *searcher) searchPattern(pattern glob.Pattern, first bool) (found bool) {
	se.names += pattern.Walk(glob.Visitor{
		Folder: se.watch.add,
		Error:  func(err error) { se.problems.unreadable(err.Error(), err) },
		File: func(path string) {
			if se.catalog.sources[path] == nil && !se.config.isExcluded(path) {
				found = se.discover(path, first) || found
			} else if se.catalog.sources[path] != nil {
				found = true
			}
		},
	})
	return found
}

// discover starts a source for a path, unless it has nothing to read. It reports whether there is a file.
func (se *searcher) discover(path string, first bool) bool {
	info, err := statPath(path)
	if isAbsent(err) { // as for a link whose file is yet to be made
		if target, err := os.Readlink(path); err == nil {
			se.watch.addFolderOf(resolveLink(path, target))
		}
		return false
	}
	if se.catalog.known(info) == nil {
		cost := fileCost + len(path)
		if refusal := se.memory.Reserve(cost, accounting.Pinned); refusal != nil {
			se.problems.unreadable(path, errTooMany)
			return true
		}
		se.memory.Release(cost, accounting.Pinned)
	}
	s := &source{path: path, target: path, seen: se.catalog.searched}
	se.catalog.sources[path] = s
	if err != nil {
		se.problems.unreadable(path, err)
	} else {
		se.checker.replaced(s, first && !se.checker.imported.isNew(info))
	}
	se.locator.checkRotated(s, false)
	se.scheduler.maintain(s)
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
