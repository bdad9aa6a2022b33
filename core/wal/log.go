package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// Options says where a log is and how much it keeps.
type Options struct {
	// Dir holds the log. The caller makes sure that no other process writes to it.
	Dir string
	// MaxSize bounds the bytes in segments. Zero means no bound.
	MaxSize int64
	// Retain is how long a segment that every cursor has passed is kept after its last write.
	Retain time.Duration
	// ReadOnly opens the log as recovery would leave it, but changes nothing on disk.
	ReadOnly bool
	// Log, if set, is told of every fault and of what was done about it.
	Log *slog.Logger
	// OnSync, if set, is told how long each sync of entries took.
	OnSync func(time.Duration)
	// FS replaces the real filesystem in this module's tests.
	FS vfs.FS
}

// Position is a place in the log, in bytes since its creation.
type Position uint64

// Mark is a boundary between entries.
type Mark struct {
	Position Position
	// Offset is that of the next event.
	Offset uint64
}

// Entry describes a payload in the log.
type Entry struct {
	Stamp event.Stamp
	// Output names the only output that the entry is for, or is empty.
	Output string
	// Count is the number of events.
	Count int
	// Partial says that more entries with this stamp follow. It leaves [Writer.Last] as it is.
	Partial bool

	// The log sets the rest.

	// Size is the length of the payload.
	Size int
	// Offset is that of the first event.
	Offset uint64
	// Position is where the entry starts, and Next is where the following one does.
	Position, Next Position

	checksum uint32 // of the payload
}

func (e *Entry) start() Mark { return Mark{e.Position, e.Offset} }
func (e *Entry) end() Mark   { return Mark{e.Next, e.Offset + uint64(e.Count)} }

// Log is a write-ahead log. It is safe for concurrent use.
type Log struct {
	dir       string
	fs        vfs.FS
	readOnly  bool
	logger    *slog.Logger
	onSync    func(time.Duration)
	files     fileCache
	readBytes atomic.Int64
	closing   chan struct{}

	// Locks are taken in the order of their fields. Only mu is never held across I/O. A method that
	// ends in Locked needs mu, unless its comment or its file names another.

	appendMu sync.Mutex  // held to write, start or seal a segment
	local    event.Stamp // of the last local entry written
	header   []byte      // scratch

	filesMu sync.Mutex // held to save the state, or to add or delete a segment
	store   stateStore

	damageMu sync.Mutex // held to record damage, so that one reader does

	mu        sync.Mutex
	progress  sync.Cond // signals changes to pending, notifying and failure
	state               // as of end, the synced end of the log
	dirty     bool      // the state has changed since it was saved
	maxSize   int64
	retain    time.Duration
	segments  []*segment
	active    *activeSegment // the last segment while it takes frames; changed under appendMu too
	written   Mark
	pending   []waiter        // written, and waiting for a sync; a goroutine syncs while there are any
	settled   []waiter        // synced or failed, and waiting for their callbacks
	notifying bool            // a goroutine is running those callbacks
	grown     chan struct{}   // see Grown; nil while nobody waits
	shortage  *refusal        // why the last append was refused
	failure   *refusal        // set from a failed sync until its entries are safe
	claimed   map[string]bool // the cursors committed since Open; nil once started
	expired   map[string]bool // the writers to drop when their entries are deleted
	timer     *time.Timer
	due       time.Time // when timer fires; zero if it is not set
	lost      int64     // events found corrupt or missing
	closed    bool
}

// Open recovers the log in a directory. It creates nothing until the first append. Damage never
// makes it fail, only an unreadable directory or a newer format does.
func Open(options Options) (*Log, error) {
	l := &Log{
		dir:      options.Dir,
		fs:       options.FS,
		readOnly: options.ReadOnly,
		logger:   options.Log,
		onSync:   options.OnSync,
		closing:  make(chan struct{}),
		claimed:  map[string]bool{},
	}
	if l.fs == nil {
		l.fs = vfs.OS{}
	}
	if l.logger == nil {
		l.logger = slog.New(slog.DiscardHandler)
	}
	l.progress.L = &l.mu
	l.files.open = l.openSegment
	l.store = stateStore{fs: l.fs, dir: l.dir}
	if err := l.recover(); err != nil {
		l.files.close()
		return nil, fmt.Errorf("open the WAL in %s: %w", l.dir, err)
	}
	l.SetLimits(options.MaxSize, options.Retain)
	return l, nil
}

// ID identifies this log's numbering. It is never zero, and changes whenever an offset could come
// to mean another event, as when the directory is wiped.
func (l *Log) ID() uint64 { return l.id }

// SetLimits changes [Options.MaxSize] and [Options.Retain].
func (l *Log) SetLimits(maxSize int64, retain time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if maxSize <= 0 {
		maxSize = math.MaxInt64
	}
	l.maxSize = maxSize
	l.retain = retain
	l.shortage = l.shortage.lift()
	if l.oldestPassedLocked() {
		l.scheduleLocked(0)
	}
}

// Status is a log's extent and counters at one moment.
type Status struct {
	// First and End bound what can be read. End moves just before the entries' callbacks run.
	First, End Mark
	// Reclaim is how far every cursor must be for the oldest segment to be deleted.
	Reclaim Mark
	// Written is where End will be once all that was appended is synced.
	Written Position
	// Segments is the number of segment files, and Size the bytes in use in them.
	Segments int
	Size     int64
	// ReadBytes counts the bytes read since recovery, and Lost the events found corrupt.
	ReadBytes, Lost int64
}

// Status returns the log's extent and counters. It takes constant time.
func (l *Log) Status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Status{
		First: l.firstLocked(), End: l.end, Reclaim: l.endOfLocked(0), Written: l.written.Position,
		Segments: len(l.segments), Size: l.sizeLocked(), ReadBytes: l.readBytes.Load(), Lost: l.lost,
	}
}

// Refusal says why the log takes no entries at present, or returns nil.
func (l *Log) Refusal() *accounting.Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.failure != nil:
		return &l.failure.Refusal
	case l.shortage != nil:
		return &l.shortage.Refusal
	}
	return nil
}

// Grown returns a channel that is closed once the log's end is past a position, or sooner.
func (l *Log) Grown(past Position) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	grown := l.grown
	if l.end.Position > past {
		l.wakeReadersLocked()
	}
	return grown
}

func (l *Log) wakeReadersLocked() {
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

func (l *Log) isClosing() bool {
	select {
	case <-l.closing:
		return true
	default:
		return false
	}
}

// Close syncs what was appended, waits for every callback, and saves the cursors.
func (l *Log) Close() error {
	l.appendMu.Lock()
	l.mu.Lock()
	wasClosed := l.closed
	l.closed = true
	l.appendMu.Unlock()
	if wasClosed {
		l.mu.Unlock()
		return fs.ErrClosed
	}
	close(l.closing)
	if l.timer != nil {
		l.timer.Stop()
	}
	for len(l.pending) > 0 || l.notifying {
		l.progress.Wait()
	}
	var failure error
	if l.failure != nil {
		failure = &l.failure.Refusal
	}
	l.shortage = l.shortage.lift()
	l.failure = l.failure.lift()
	l.wakeReadersLocked()
	l.mu.Unlock()

	defer l.files.close()
	if l.readOnly {
		return nil
	}
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.sealLocked()
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	return errors.Join(failure, l.saveLocked(bothCopies))
}
