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

	"github.com/pipeline/pipeline/core/accounting"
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
	appending     chan struct{} // held by whoever appends to memory queues: the pipeline or a replay

	// Each of these guards itself.
	wal         *wal.Log // nil for memory queues
	deadLetters *deadLetterStore
	stamps      *stampStore
	saved       *savedReader
	unfiltered  *unfilteredWriter

	mu       sync.Mutex
	queues   []*Queue // replaced, never changed, so that it can be walked while mu is dropped
	next     uint64   // the offset of the next event
	clock    localClock
	changed  signal             // fires for all that a waiter on the log may care about
	dropped  map[string]int64   // events, by reason
	spills   map[string]summary // by output: those of the last run that no queue has claimed
	acks     acknowledger       // for memory queues
	stopping bool               // since Hurry
	spilling bool               // since Spill
	closed   bool

	// With a WAL.
	offered   wal.Mark // the end of the entries that the queues have been offered, and may read
	unsynced  int      // entries between Append and their offer
	maxSize   int64
	overrun   *accounting.Refusal // the latest given for a WAL that is past maxSize
	walRoom   signal              // fires when a full WAL may take an entry that it has refused
	importing bool                // a spill is on its way into the WAL
}

// Open returns a pipeline's log, recovering whatever the last run left.
func Open(o Options) (*Log, error) { return open(o, vfs.OS{}) }

func open(o Options, fsys vfs.FS) (_ *Log, err error) {
	path := func(kind string) string { return filepath.Join(o.DataDir, kind, fileName(o.Pipeline)) }
	l := &Log{logger: o.Log, localFrontier: o.LocalFrontier, fs: fsys, spillDir: path("spill"),
		appending: make(chan struct{}, 1)}
	l.acks.log = l
	if l.logger == nil {
		l.logger = slog.New(slog.DiscardHandler)
	}
	if l.localFrontier == nil {
		l.localFrontier = func() int64 { return 0 }
	}
	l.deadLetters, err = openDeadLetterStore(fsys, path("dead-letters"), o.MaxDeadLetterSize, l.logger)
	if err != nil {
		return nil, fmt.Errorf("opening the dead letters: %w", err)
	}
	l.stamps, err = openStampStore(fsys, path("writers")+".state", l.logger)
	if err != nil {
		return nil, fmt.Errorf("reading the writers' sequence numbers: %w", err)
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

func (l *Log) durable() bool { return l.wal != nil }

func (l *Log) openWAL(dir string, o Options) (err error) {
	l.wal, err = wal.Open(wal.Options{Dir: dir, MaxSize: o.WAL.MaxSize, Retain: o.WAL.Retain,
		Log: l.logger, OnSync: o.OnSync, FS: l.fs})
	if err != nil {
		return err
	}
	l.maxSize = o.WAL.MaxSize
	l.offered = l.wal.Status().End
	l.next = l.offered.Offset
	return nil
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
		l.stamps.learn(stampsIn(l.wal))
	}
	return l.stamps.allWith(l.saved.latest)
}

// ForgetWriter drops the last stamp of an upstream writer that has gone, so that writers do not pile up.
// A WAL remembers the writer for as long as it has entries of it. It also does if a queue in time order has
// no MaxWait, and so must wait for every writer.
func (l *Log) ForgetWriter(name string) {
	l.stamps.forget(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	waitsForEver := func(q *Queue) bool { return q.config.ByTime && q.config.MaxWait == 0 }
	if l.durable() && !slices.ContainsFunc(l.queues, waitsForEver) {
		l.wal.ForgetWriter(name)
	}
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
		l.startWALLocked()
	}
}

// Update applies new limits. The kind of log never changes.
func (l *Log) Update(limits *WALOptions, maxDeadLetterSize int64) {
	l.deadLetters.setLimit(maxDeadLetterSize)
	if l.durable() && limits != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.maxSize = limits.MaxSize
		l.wal.SetLimits(limits.MaxSize, limits.Retain)
	}
}

// queueLocked returns an output's queue, or nil.
func (l *Log) queueLocked(output string) *Queue {
	if i := slices.IndexFunc(l.queues, func(q *Queue) bool { return q.name == output }); i >= 0 {
		return l.queues[i]
	}
	return nil
}

// notifyLocked wakes whoever waits for a queue to commit, senders included.
func (l *Log) notifyLocked() {
	l.changed.fire()
	l.acks.startIfDueLocked()
}

// waitUntilLocked drops the mutex until a condition on the log's state holds.
func (l *Log) waitUntilLocked(ctx context.Context, done func() bool) error {
	for {
		switch {
		case l.closed:
			return ErrClosed
		case done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		l.sleepLocked(ctx)
	}
}

// sleepLocked drops the mutex until something has changed.
func (l *Log) sleepLocked(ctx context.Context) {
	changed := l.changed.wait()
	l.mu.Unlock()
	pause{}.sleep(ctx, changed)
	l.mu.Lock()
}
