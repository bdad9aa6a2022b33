package file

import (
	"context"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/inputs/file/internal/watch"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// How often the tracker looks. With many files it looks less often, so that the cost stays about the same.
const (
	// lookGap is the least time between two looks at what has changed, so that a look finds many lines.
	lookGap = 10 * time.Millisecond
	// tick is for sources that wait for time to pass.
	tick = 100 * time.Millisecond
	// retryGap is for asking for memory again unprompted, since no signal says that only pinned bytes are left.
	retryGap = time.Second
	// A sweep searches and checks everything. Where changes are reported, it only finds what a report missed.
	sweepGap, sweepGapPerName = 2 * time.Second, time.Millisecond
	pollGap, pollGapPerName   = 200 * time.Millisecond, 400 * time.Microsecond
)

// tracker is the loop of one input: it decides when to look, when to read and when to wait. Only the goroutine that
// opens, runs or closes the input uses it and its parts, but for the metrics.
type tracker struct {
	config  *config
	env     sdk.Env
	framing *codec.Format
	format  *lines.Format

	// The parts, which doc.go describes. Each calls only those above it.
	clock     *clock
	metrics   *metrics
	problems  *problems
	out       *output
	saver     *saver
	openFiles *openFiles
	listings  *listings
	inspector *inspector
	losses    *losses
	completer *completer
	watch     *folderWatch
	catalog   *catalog
	scheduler *scheduler
	reader    *reader
	locator   *locator
	checker   *checker
	searcher  *searcher

	lookDue                       bool // something has happened since the last look
	lastLook, lastTick, lastSweep time.Duration
	lastTry                       time.Duration   // to read
	lastRetry                     <-chan struct{} // of the refusal that was last counted
}

func newTracker(c *config, env sdk.Env) *tracker {
	t := &tracker{config: c, env: env, framing: c.framing.Within(env)}
	t.format = lines.NewFormat(t.framing, c.Format)
	t.clock = &clock{began: time.Now()}
	t.metrics = &metrics{}
	t.out = newOutput(c, env, t.framing)
	t.saver = newSaver(c, env)
	t.problems = &problems{logger: env.Log, count: &t.metrics.unreadable}
	t.openFiles = &openFiles{config: c, descriptors: env.Descriptors, metrics: t.metrics}
	t.openFiles.updateLimit()
	t.listings = &listings{byFolder: map[string]*listing{}}
	t.inspector = &inspector{config: c, clock: t.clock, openFiles: t.openFiles}
	t.losses = &losses{config: c, logger: env.Log, metrics: t.metrics, out: t.out}
	t.completer = &completer{config: c, logger: env.Log, problems: t.problems}
	t.watch = &folderWatch{config: c, problems: t.problems, watcher: watch.New()}
	t.catalog = &catalog{
		memory: env.Memory, clock: t.clock, metrics: t.metrics, saver: t.saver, openFiles: t.openFiles,
		watch: t.watch, sources: map[string]*source{}, byTarget: map[string]*source{}, byInode: map[inode]*file{},
	}
	t.scheduler = &scheduler{
		config: c, framing: t.framing, clock: t.clock, problems: t.problems, openFiles: t.openFiles,
		losses: t.losses, completer: t.completer, watch: t.watch, catalog: t.catalog,
		changed: map[*source]struct{}{}, scheduled: map[*source]struct{}{},
	}
	t.reader = &reader{
		config: c, framing: t.framing, format: t.format, logger: env.Log, memory: env.Memory, clock: t.clock,
		metrics: t.metrics, out: t.out, openFiles: t.openFiles, inspector: t.inspector, losses: t.losses,
		catalog: t.catalog, scheduler: t.scheduler,
		windowSize: max(env.Memory.BufferSize()/2-sampleSize, sampleSize), emit: t.out.add,
	}
	t.locator = &locator{
		config: c, logger: env.Log, clock: t.clock, problems: t.problems, out: t.out, openFiles: t.openFiles,
		listings: t.listings, inspector: t.inspector, losses: t.losses, watch: t.watch, catalog: t.catalog,
		scheduler: t.scheduler,
	}
	t.checker = &checker{
		config: c, framing: t.framing, format: t.format, logger: env.Log, clock: t.clock, metrics: t.metrics,
		problems: t.problems, openFiles: t.openFiles, listings: t.listings, inspector: t.inspector, watch: t.watch,
		catalog: t.catalog, scheduler: t.scheduler, locator: t.locator,
	}
	t.searcher = &searcher{
		config: c, memory: env.Memory, clock: t.clock, metrics: t.metrics, problems: t.problems, watch: t.watch,
		catalog: t.catalog, scheduler: t.scheduler, locator: t.locator, checker: t.checker,
	}
	return t
}

func (t *tracker) run(ctx context.Context, sink intake.Sink) error {
	t.out.sink = sink
	t.scheduler.running = true
	progress := t.newProgress()
	defer progress.end()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		t.clock.advance()
		t.look()
		progress.show(t.clock.now)
		switch {
		case len(t.scheduler.queue) > 0 && t.out.refusal == nil:
			t.lastTry = t.clock.now
			t.lookDue = true
			t.turn()
		case len(t.scheduler.queue) == 0 && len(t.scheduler.changed) == 0 && !t.config.endless():
			return t.finish()
		default:
			t.wait(ctx, timer)
		}
	}
	return t.stop(timer)
}

// look does all that is due, but for reading.
func (t *tracker) look() {
	if t.clock.now-t.lastLook < lookGap {
		return
	}
	t.lastLook = t.clock.now
	t.lookDue = false
	t.applySafe()
	unknown := t.readChanges()
	if unknown || t.clock.now >= t.nextSweep() {
		t.sweep()
	}
	t.checkChanged()
	if t.watch.searchDue && t.clock.now >= t.searcher.next() {
		t.searcher.search(nil)
	}
	if t.clock.now-t.lastTick >= tick {
		t.lastTick = t.clock.now
		t.maintainScheduled()
	}
	t.listings.forget()
	t.losses.report()
	t.saver.saveIfDue(t.catalog, t.clock.now)
}

// applySafe moves the safe positions.
func (t *tracker) applySafe() {
	for _, m := range t.out.takeSafe() {
		f := m.file
		f.safe = m.position
		if f.safe != f.Position {
			f.safe.Finished = false // the file has grown since that was its end
		}
		t.catalog.touch(f)
		if t.config.readMode() && f.source != nil && f.unread() == 0 && f.safe == f.Position {
			t.completer.log(f)
			t.completer.delete(f)
		}
	}
}

// readChanges notes the sources that have changed. It reports whether others may have too.
func (t *tracker) readChanges() (unknown bool) {
	changes := t.watch.watcher.Read(func(path []byte) {
		if s := t.catalog.sources[string(path)]; s != nil {
			t.scheduler.changed[s] = struct{}{}
		}
		if s := t.catalog.byTarget[string(path)]; s != nil {
			t.scheduler.changed[s] = struct{}{}
		}
	})
	t.watch.searchDue = t.watch.searchDue || changes.Appeared
	return changes.Unknown
}

func (t *tracker) checkChanged() {
	if len(t.scheduler.changed) == 0 {
		return
	}
	changed := t.scheduler.changed
	t.scheduler.changed = map[*source]struct{}{}
	for s := range changed {
		if t.catalog.sources[s.path] == s {
			t.checker.check(s, false)
		}
	}
}

func (t *tracker) maintainScheduled() {
	for s := range t.scheduler.scheduled {
		t.locator.checkRotated(s, false)
		t.scheduler.maintain(s)
	}
}

func (t *tracker) sweep() {
	t.lastSweep = t.clock.now
	t.openFiles.updateLimit()
	t.problems.begin()
	for _, s := range t.catalog.sources {
		t.checker.check(s, true)
	}
	t.searcher.search(nil)
	t.problems.end()
}

func (t *tracker) nextSweep() time.Duration {
	names := time.Duration(max(t.searcher.names, len(t.catalog.byInode)))
	switch {
	case !t.config.endless():
		return never
	case t.watch.polling:
		return t.lastSweep + max(pollGap, names*pollGapPerName)
	}
	return t.lastSweep + max(sweepGap, names*sweepGapPerName)
}

// wait returns when there may be something to do.
func (t *tracker) wait(ctx context.Context, timer *time.Timer) {
	t.out.flush()
	var retry <-chan struct{}
	due := min(t.nextSweep(), t.searcher.next(), t.saver.nextSave())
	if len(t.scheduler.scheduled) > 0 {
		due = min(due, t.lastTick+tick)
	}
	if refusal := t.out.refusal; refusal != nil {
		if refusal.Retry != t.lastRetry { // one pause is counted once
			t.lastRetry = refusal.Retry
			t.out.sink.Refused(refusal)
		}
		retry = refusal.Retry
		due = min(due, t.lastTry+retryGap)
	} else {
		t.reader.freeBuffers()
	}
	changes, safe := t.watch.watcher.Ready(), (<-chan struct{})(t.out.wake)
	nextLook := t.lastLook + lookGap
	if t.lookDue || len(t.scheduler.changed) > 0 {
		// Whatever comes meanwhile would have to wait until then.
		changes, safe = nil, nil
		due = nextLook
	}
	timer.Reset(max(due, nextLook) - t.clock.elapsed())
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-changes:
		t.lookDue = true
	case <-safe:
		t.lookDue = true
	case err := <-t.saver.done:
		t.saver.finished(err)
	case <-retry:
		t.out.refusal = nil
	}
	if t.clock.now >= t.lastTry+retryGap {
		t.out.refusal = nil
	}
}

// turn reads one window of the first source in the queue.
func (t *tracker) turn() {
	s := t.scheduler.queue[0]
	t.locator.checkRotated(s, false)
	f := t.scheduler.next(s)
	if f != nil && t.reader.mayInflate(f) {
		switch intact := t.reader.read(f); {
		case intact:
		case f.Rotated:
			t.locator.overwritten(f)
		default:
			t.checker.truncated(f)
		}
	}
	if f != nil && (t.out.refusal != nil || t.config.readMode()) && t.scheduler.next(s) != nil {
		return // it keeps its turn
	}
	t.scheduler.endTurn()
}

// finish ends read mode.
func (t *tracker) finish() error {
	t.out.flush()
	t.losses.report()
	if n := t.metrics.unreadable.Load(); n > 0 {
		return fmt.Errorf("%w: %d of its files could not be read to the end, as the warnings above say", intake.ErrUnreadable, n)
	}
	return nil
}

// stop reads what a later start could not, which is above all the files that are deleted and still open.
func (t *tracker) stop(timer *time.Timer) error {
	t.clock.advance()
	if t.readChanges() || t.watch.polling {
		t.sweep()
	}
	t.checkChanged()
	t.scheduler.stopping = true
	t.maintainScheduled()
	defer t.losses.report()
	defer t.out.flush()
	for draining := t.out.sink.Draining(); len(t.scheduler.queue) > 0; {
		t.out.refusal = nil
		t.turn()
		if t.out.refusal == nil {
			continue
		}
		t.out.flush()
		timer.Reset(retryGap)
		select {
		case <-t.out.refusal.Retry:
		case <-timer.C:
		case <-draining.Done():
			return fmt.Errorf("there was no memory for the rest of %s: %w", t.scheduler.queue[0].path, t.out.refusal)
		}
	}
	return nil
}

// close gives back all that the tracker holds.
func (t *tracker) close() {
	t.catalog.dropAll()
	t.reader.closeInflater()
	t.reader.freeBuffers()
	t.watch.watcher.Close()
	t.saver.close()
}
