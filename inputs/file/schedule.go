package file

import (
	"slices"
	"time"

	"github.com/pipeline/pipeline/inputs/internal/codec"
)

const (
	// rotationWait is how long a rotated file must stay quiet before it is closed, and its last line is taken
	// to be whole.
	rotationWait = 5 * time.Second
	// handoverWait replaces that for the last line once a newer file has something to read.
	handoverWait = time.Second
	// rotatedLife is how long a quiet rotated file is still looked at, for a writer that has not reopened its log.
	rotatedLife = time.Hour
	// partialWait is how long a container's unfinished line holds up the other stream, without a multiline rule.
	partialWait = 5 * time.Second
)

// scheduler decides what each source needs next: a turn of reading, a check, or only time. It also ends the records
// that are done with. A source is in the queue at most once, and reads a file only when its older ones have nothing more.
type scheduler struct {
	config    *config
	framing   *codec.Format
	clock     *clock
	problems  *problems
	openFiles *openFiles
	losses    *losses
	completer *completer
	watch     *folderWatch
	catalog   *catalog

	queue     []*source            // those with something to read, in turn
	changed   map[*source]struct{} // those to check
	scheduled map[*source]struct{} // those to maintain at each tick
	running   bool                 // the input has a sink, which can be told of losses
	stopping  bool
}

// maintain does what time has made due for a source's files, and queues the source if it has something to read.
func (sc *scheduler) maintain(s *source) {
	waiting := false
	for _, f := range slices.Clone(s.files) {
		if f.Rotated {
			waiting = sc.maintainRotated(f) || waiting
		} else if f.unread() == 0 && f.safe == f.Position {
			sc.completer.delete(f)
		}
		waiting = waiting || f.heldTo > 0 && !f.missing || sc.config.isArriving(f)
	}
	switch {
	case len(s.files) == 0:
		sc.catalog.removeSource(s)
		delete(sc.scheduled, s)
		return
	case waiting:
		sc.schedule(s)
	default:
		delete(sc.scheduled, s)
	}
	if !s.queued && sc.next(s) != nil {
		s.queued = true
		sc.queue = append(sc.queue, s)
	}
}

// schedule has a source maintained again shortly.
func (sc *scheduler) schedule(s *source) { sc.scheduled[s] = struct{}{} }

// maintainRotated closes a rotated file that is done with, and in the end drops it. It reports whether it must be
// called again soon.
func (sc *scheduler) maintainRotated(f *file) bool {
	quiet, safe := sc.clock.now-f.changed, f.safe == f.Position
	switch {
	case f.missing && f.HeadSize == 0 && f.Size == 0 && !f.restored:
		sc.catalog.drop(f)
		return false
	case f.missing:
		// A search may yet find it under another name that matches.
		if !safe || sc.watch.searchDue && !sc.stopping && sc.config.endless() || !sc.running {
			return true
		}
		sc.losses.addMissing(f)
		sc.catalog.drop(f)
		return false
	case f.settled:
		if quiet > rotatedLife && safe && !f.matched {
			sc.catalog.drop(f)
		}
		return false
	case f.unread() > 0 || quiet < rotationWait || !safe:
		return true
	}
	f.settled = true
	if path := currentPath(int(f.fd)); path != "" && !f.deleted && path != f.location {
		f.location = path
		sc.catalog.touch(f)
	}
	sc.openFiles.close(f)
	return f.missing
}

// fail notes that a file cannot be read for now. One that has just been renamed is found by the next check.
func (sc *scheduler) fail(f *file, err error) {
	f.failed = true
	if isAbsent(err) && sc.config.endless() {
		sc.changed[f.source] = struct{}{}
		return
	}
	sc.problems.unreadable(f.location, err)
}

// endTurn takes the first source off the queue. It goes to the back if it has more to read.
func (sc *scheduler) endTurn() {
	s := sc.queue[0]
	sc.queue[0] = nil
	sc.queue = sc.queue[1:]
	s.queued = false
	sc.maintain(s)
}

// next returns the file that a source is to read now, or nil.
func (sc *scheduler) next(s *source) *file {
	if sc.stopping && !slices.ContainsFunc(s.files, sc.cannotWait) {
		return nil
	}
	for _, f := range s.files {
		switch {
		case f.missing || f.unread() == 0 || sc.config.isArriving(f):
		case f.failed:
			if _, soon := sc.changed[s]; soon {
				return nil // it has moved, and keeps its turn
			}
		case f.examined < f.Size || f.Compressed || sc.isFinal(f) || sc.isHeldLongEnough(f):
			return f
		case f.Rotated:
			return nil // its last line comes before the newer files
		}
	}
	return nil
}

// awaitsTurn reports whether a file is the one that its source will read in its next turn.
func (sc *scheduler) awaitsTurn(f *file) bool {
	return f.source != nil && f.source.queued && sc.next(f.source) == f
}

// cannotWait reports whether a file has lines that the next start would not deliver.
func (sc *scheduler) cannotWait(f *file) bool {
	if f.missing || f.failed || f.unread() == 0 {
		return false
	}
	holdsLastEvent := f.heldTo > 0 && f.examined == f.Size
	needsFlush := holdsLastEvent && sc.flushesAtStop()
	return f.deleted || needsFlush
}

func (sc *scheduler) flushesAtStop() bool { return sc.framing.Verbatim() != nil }

// isFinal reports whether a file is taken not to grow any more.
func (sc *scheduler) isFinal(f *file) bool {
	quiet := sc.clock.now - f.changed
	switch {
	case sc.config.readMode() || f.Compressed:
		return true
	case !f.Rotated:
		return false
	case quiet >= rotationWait || sc.stopping:
		return true
	}
	newer := f.source.files[slices.Index(f.source.files, f)+1:]
	return quiet >= handoverWait && slices.ContainsFunc(newer, func(f *file) bool { return f.unread() > 0 })
}

func (sc *scheduler) isHeldLongEnough(f *file) bool {
	wait := sc.framing.FlushAfter()
	if wait == 0 {
		wait = partialWait
	}
	return f.heldTo > 0 && (sc.clock.now-f.heldAt >= wait || sc.stopping && sc.flushesAtStop())
}
