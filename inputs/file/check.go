package file

import (
	"log/slog"
	"slices"

	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/inputs/internal/codec"
)

// checker finds out what has happened at a source's path, and gives the source a record for each file that has been
// there, oldest first. Only the newest can be at the path.
type checker struct {
	config    *config
	framing   *codec.Format
	format    *lines.Format
	logger    *slog.Logger
	clock     *clock
	metrics   *metrics
	problems  *problems
	openFiles *openFiles
	listings  *listings
	inspector *inspector
	watch     *folderWatch
	catalog   *catalog
	scheduler *scheduler
	locator   *locator

	imported imported // empty after the first search
}

// check finds out what has happened at a source's path, and queues the source if there is something to read.
// thorough has it look at the rotated files that have settled too.
func (ch *checker) check(s *source, thorough bool) {
	if s.awaitsFolder {
		if ch.keepsWaiting(s) {
			return
		}
		ch.catalog.indexRestored(s)
		thorough = true
	}
	current := s.current()
	info, err := statPath(s.path)
	switch {
	case err != nil && !isAbsent(err):
		ch.problems.unreadable(s.path, err)
	case err == nil && current != nil && current.is(info):
		if current.failed { // a link may have followed it to another name
			ch.catalog.setTarget(s, targetOf(s.path))
			current.location = s.target
		}
		if !ch.locator.refresh(current, info) {
			ch.truncated(current)
		}
	case err == nil || current != nil || thorough && slices.ContainsFunc(s.files, isRestored):
		ch.replaced(s, false)
	}
	ch.locator.checkRotated(s, thorough)
	ch.scheduler.maintain(s)
}

func isRestored(f *file) bool { return f.restored }
