package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/wal"
)

// Options describes a pipeline's log.
type Options struct {
	Pipeline string
	// DataDir holds the WAL, dead letters, spilled queues and writer state. Nothing is created in
	// it until it is needed.
	DataDir string
	// WAL is nil for memory queues.
	WAL *WALOptions
	// MaxDeadLetterSize caps the pipeline's dead letters, unless it is 0.
	MaxDeadLetterSize int64
	Log               *slog.Logger
	// LocalFrontier returns a time up to which every local entry has been through Append. It is
	// never called with a lock held.
	LocalFrontier func() int64
	// OnSync, if not nil, is told how long each sync of the WAL took.
	OnSync func(time.Duration)
}

// WALOptions bounds a WAL.
type WALOptions struct {
	MaxSize int64
	// Retain is how long delivered events are kept for seeking, while there is room.
	Retain time.Duration
}

// Log is one pipeline's stream of entries. It is safe for concurrent use.
type Log struct {
	logger        *slog.Logger
	localFrontier func() int64
	fs            vfs.FS
	spillDir      string
	wal           *wal.Log // nil for memory queues
	letters       *letters
	writers       *writers
	saved         *savedReader
	unfiltered    *unfilteredWriter
	appending     chan struct{} // held by whoever appends to memory queues: the pipeline or a replay

	mu        sync.Mutex
	queues    []*Queue // replaced, never changed, so that it can be walked while mu is dropped
	next      uint64   // the offset of the next event
	localTime int64    // of the latest local entry
	declared  int64    // the latest frontier given out; no local entry may follow at or before it
	changed   signal
	dropped   map[string]int64

	end        wal.Mark // of the WAL's entries that have been offered
	unsynced   int      // entries between Append and their offer
	syncedTime int64    // of the latest local entry that was offered
	maxSize    int64
	room       signal // fires when a full WAL may take an entry that it has refused
	importing  bool   // a spill is on its way into the WAL

	spills map[string]summary // by output: those of the last run that no queue has claimed

	awaited    []awaited
	unsaved    bool // a spill has failed
	confirming bool

	hurried, spilling, closed bool
}

// Open returns a pipeline's log, recovering whatever the last run left.
func Open(o Options) (*Log, error) { return open(o, vfs.OS{}) }

func open(o Options, fsys vfs.FS) (_ *Log, err error) {
	path := func(kind string) string { return filepath.Join(o.DataDir, kind, fileName(o.Pipeline)) }
	l := &Log{logger: o.Log, localFrontier: o.LocalFrontier, fs: fsys, spillDir: path("spill"),
		appending: make(chan struct{}, 1)}
	if l.logger == nil {
		l.logger = slog.New(slog.DiscardHandler)
	}
	if l.localFrontier == nil {
		l.localFrontier = func() int64 { return 0 }
	}
	if l.letters, err = openLetters(fsys, path("dead-letters"), o.MaxDeadLetterSize, l.logger); err != nil {
		return nil, fmt.Errorf("opening the dead letters: %w", err)
	}
	if l.writers, err = openWriters(fsys, path("writers")+".state", l.logger); err != nil {
		return nil, fmt.Errorf("reading the writers' sequences: %w", err)
	}
	if o.WAL == nil {
		l.inspectOldWAL(path("wal"))
	} else if err := l.openWAL(path("wal"), o); err != nil {
		return nil, err
	}
	err = l.findSpills()
	if err == nil {
		err = l.openUnfiltered(path("unfiltered"))
	}
	if err != nil {
		if l.durable() {
			err = errors.Join(err, l.wal.Close())
		}
		return nil, fmt.Errorf("opening the events saved at the last shutdown: %w", err)
	}
	return l, nil
}

func (l *Log) openUnfiltered(dir string) error {
	var inWAL []event.Stamp
	if l.durable() {
		inWAL = stampsIn(l.wal)
	}
	saved, err := openSaved(l.fs, dir, inWAL, l.logger)
	if err != nil {
		return err
	}
	l.saved = saved
	l.unfiltered = &unfilteredWriter{fs: l.fs, path: saved.nextPath(), flushQueues: l.flushQueues}
	frontier := l.localFrontier
	l.localFrontier = func() int64 { return saved.limitFrontier(frontier()) }
	return nil
}

// Writers returns the last safe entry of each writer that the log knows, from earlier runs too.
func (l *Log) Writers() []event.Stamp {
	if l.durable() {
		l.writers.learn(stampsIn(l.wal))
	}
	return l.writers.allWith(l.saved.latest)
}

// ForgetWriter drops what the log knows of a writer that has gone, so that writers do not pile up.
// A WAL keeps it while it has that writer's entries, and while time order would wait for it without
// limit.
func (l *Log) ForgetWriter(name string) {
	l.writers.forget(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	waitsForEver := func(q *Queue) bool { return q.config.ByTime && q.config.MaxWait == 0 }
	if l.durable() && !slices.ContainsFunc(l.queues, waitsForEver) {
		l.wal.ForgetWriter(name)
	}
}

// Drained waits until every queue has committed all that was appended. After [Log.Hurry] it does not
// wait for a WAL-backed queue that cannot go on without a change of config or more input.
func (l *Log) Drained(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waitUntil(ctx, func() bool {
		return !l.confirming && l.unsynced == 0 && !slices.ContainsFunc(l.queues, func(q *Queue) bool {
			return q.committed() < l.next && (!l.hurried || !q.stuck())
		})
	})
}

// stuck reports whether the queue has settled all that it can.
func (q *Queue) stuck() bool {
	if len(q.records) > 0 || len(q.pieces) > 0 {
		return false
	}
	wait := q.blocker()
	return q.stopped() != nil || wait != nil && wait.After == 0 && !hasFired(wait.Grown)
}

// Hurry stops all lingering, because the daemon is shutting down.
func (l *Log) Hurry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurried = true
	l.changed.fire()
	for _, q := range l.queues {
		q.wakeUp()
	}
}

// Leftover counts the events that were undelivered at the close, once for each output.
// Those that were not yet filtered count once.
type Leftover struct {
	// Saved events are on disk for the next start. Lost ones are not.
	Saved, Lost int64
}

func (l *Leftover) add(more Leftover) {
	l.Saved += more.Saved
	l.Lost += more.Lost
}

// Close saves what is undelivered and frees all memory, but for deliveries not yet written.
func (l *Log) Close() (Leftover, error) {
	unfiltered, unfilteredErr := l.unfiltered.close()
	left, err := l.closeQueues()
	left.add(unfiltered)
	return left, errors.Join(err, unfilteredErr)
}

func (l *Log) closeQueues() (left Leftover, err error) {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return Leftover{}, nil
	}
	l.spillAll()
	l.syncSpills()
	for l.confirming || slices.ContainsFunc(l.queues, func(q *Queue) bool { return q.burying && (!l.durable() || q.burialError == nil) }) {
		l.sleep(context.Background())
	}
	l.closed = true
	if l.durable() {
		defer l.mu.Unlock()
		l.changed.fire()
		return l.closeWAL()
	}
	for _, q := range l.queues {
		spilled, spillErr := q.closeSpill()
		left.Saved, left.Lost, err = left.Saved+spilled.Saved, left.Lost+spilled.Lost, errors.Join(err, spillErr)
		q.close()
	}
	l.changed.fire()
	unconfirmed := l.awaited
	l.awaited = nil
	l.mu.Unlock()
	l.confirm(unconfirmed, ErrClosed)
	return left, errors.Join(err, l.writers.close())
}

// Start declares that every configured output has subscribed.
func (l *Log) Start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for output, found := range l.spills {
		l.logger.Warn("events saved at the last shutdown wait for an output that is not in the config: add it again, or delete the file",
			"output", output, "events", found.events, "file", l.spillPath(output))
	}
	if l.durable() {
		l.startWAL()
	}
}

// Update applies new limits. The kind of log never changes.
func (l *Log) Update(limits *WALOptions, maxDeadLetterSize int64) {
	l.letters.setLimit(maxDeadLetterSize)
	if l.durable() && limits != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.maxSize = limits.MaxSize
		l.wal.SetLimits(limits.MaxSize, limits.Retain)
	}
}
