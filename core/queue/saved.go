package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

// SavedEntry is an entry that an earlier run saved at shutdown instead of queueing it: see
// [Entry.Unfiltered]. The caller finishes filtering it, and gives it to [Log.Append].
type SavedEntry struct {
	// Stamp is the one that the entry was saved with.
	Stamp event.Stamp
	// Batch holds the events, and the caller must append or free it. It is plain (see
	// [event.Batch.Plain]). That of an upstream writer may be empty.
	Batch *event.Batch
	// Filtered is set if the events have been through all the filters.
	Filtered bool
	// Stage is the [Unfiltered.Stage] that the entry was saved with, unless Filtered is set.
	Stage string
	// Partial is the [Entry.Partial] that the entry was saved with.
	Partial bool
	// Safe is set only on the last entry, which has no batch. Append that one after all the others, with
	// this Safe and with AwaitDelivery. Calling Safe with nil deletes the files that they were saved in.
	Safe func(error)
}

// HasSaved reports whether an earlier run left entries that are not yet safe in the log. If so, read them
// with [Log.NextSaved] before appending new ones, to keep the order.
func (l *Log) HasSaved() bool { return l.saved.remain.Load() }

// NextSaved returns the next entry that an earlier run saved, with its batch charged to account. It waits
// while the account has no room, and while the disk fails. It returns [io.EOF] after the last entry, ctx's
// error if that ends, and [ErrClosed] if the log is closed. Calls must not overlap.
func (l *Log) NextSaved(ctx context.Context, account *accounting.Account) (SavedEntry, error) {
	for ctx.Err() == nil {
		l.mu.Lock()
		closed := l.closed
		l.mu.Unlock()
		if closed {
			return SavedEntry{}, ErrClosed
		}
		entry, err := l.saved.next(account)
		if err == nil || errors.Is(err, io.EOF) {
			return entry, err
		}
		wait := pause{until: time.Now().Add(diskRetry)}
		if refusal, refused := errors.AsType[*accounting.Refusal](err); refused {
			wait.on = refusal.Retry
		} else {
			l.logger.Warn("the pipeline waits, because the events saved at the last shutdown cannot be read", "error", err)
		}
		wait.sleep(ctx, nil)
	}
	return SavedEntry{}, ctx.Err()
}

// savedReader reads back the files of earlier runs' [unfilteredWriter]s, oldest first. There is more
// than one only if a run ended before it had deleted what it had read.
type savedReader struct {
	fs     vfs.FS
	dir    string
	logger *slog.Logger

	// Fixed once it is open.
	paths     []string
	number    int                    // of the newest file
	latest    map[string]event.Stamp // each upstream writer's last
	localTime int64                  // of the first local entry

	// Owned by the caller of next.
	at       savedPosition
	logged   map[string]savedPosition // each writer's entries up to here are in the WAL already
	returned map[string]event.Stamp   // each writer's last
	ended    bool

	remain  atomic.Bool  // the files are not deleted yet
	unread  atomic.Int64 // events
	corrupt atomic.Int64 // events
}

type savedPosition struct {
	file  int // an index of paths
	frame int64
}

func (p savedPosition) after(other savedPosition) bool {
	return p.file > other.file || p.file == other.file && p.frame > other.frame
}

// openSaved finds the saved entries. inWAL has each writer's last entry in the WAL: a crash may have
// come after some of the saved ones got there.
func openSaved(fsys vfs.FS, dir string, inWAL []event.Stamp, logger *slog.Logger) (*savedReader, error) {
	s := &savedReader{fs: fsys, dir: dir, logger: logger, localTime: math.MaxInt64,
		latest: map[string]event.Stamp{}, logged: map[string]savedPosition{}, returned: map[string]event.Stamp{}}
	known := map[string]event.Stamp{}
	for _, stamp := range inWAL {
		known[stamp.Writer] = stamp
	}
	err := listNamed(fsys, dir, unfilteredSuffix, func(path, name string) error {
		number, _ := strconv.Atoi(name)
		s.number = max(s.number, number)
		s.paths = append(s.paths, path)
		return s.scan(len(s.paths)-1, known)
	})
	s.remain.Store(len(s.paths) > 0)
	s.ended = len(s.paths) == 0
	return s, err
}

func (s *savedReader) scan(file int, inWAL map[string]event.Stamp) error {
	r, err := journal.Open(s.fs, s.paths[file])
	if err != nil {
		return err
	}
	defer r.Close()
	err = r.Each(0, func(f journal.Frame) error {
		s.unread.Add(int64(f.Count))
		header, _, err := readSaved(r, f)
		stamp := header.stamp
		switch {
		case errors.Is(err, journal.ErrDamaged): // next reports it
		case err != nil:
			return err
		case stamp.Writer == "":
			s.localTime = min(s.localTime, stamp.Time)
		default:
			if !header.partial {
				s.latest[stamp.Writer] = stamp
			}
			if Repeats(stamp, inWAL[stamp.Writer]) {
				s.logged[stamp.Writer] = savedPosition{file, f.Position}
			}
		}
		return nil
	})
	if r.Skipped > 0 {
		s.logger.Warn("skipping bytes that are damaged, or were being written at a crash", "file", s.paths[file], "bytes", r.Skipped)
	}
	return err
}

// nextPath returns the name of the file that this run saves to.
func (s *savedReader) nextPath() string {
	return filepath.Join(s.dir, fmt.Sprintf("%010d%s", s.number+1, unfilteredSuffix))
}

// limitFrontier keeps a local frontier before the saved local entries, until they are in the log.
func (s *savedReader) limitFrontier(frontier int64) int64 {
	if s.remain.Load() {
		return min(frontier, s.localTime-1)
	}
	return frontier
}

// next returns an *accounting.Refusal while the account has no room.
func (s *savedReader) next(account *accounting.Account) (SavedEntry, error) {
	for s.at.file < len(s.paths) {
		entry, err := s.readFrame(account)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
			s.at = savedPosition{file: s.at.file + 1}
		case err != nil || entry.Batch != nil:
			return entry, err
		}
	}
	if s.ended {
		return SavedEntry{}, io.EOF
	}
	s.ended = true
	s.unread.Store(0)
	return SavedEntry{Safe: s.remove}, nil
}

// readFrame steps over one frame. It returns no batch for one that is damaged or a repeat.
func (s *savedReader) readFrame(account *accounting.Account) (SavedEntry, error) {
	path := s.paths[s.at.file]
	r, err := journal.Open(s.fs, path)
	if err != nil {
		return SavedEntry{}, err
	}
	defer r.Close()
	f, err := r.Find(s.at.frame)
	if err != nil {
		return SavedEntry{}, err
	}
	buffer, refusal := allocSaved(account, int(f.Next-f.Position))
	if refusal != nil {
		return SavedEntry{}, refusal
	}
	header, payload, err := readSaved(r, f)
	if err != nil && !errors.Is(err, journal.ErrDamaged) {
		buffer.Free()
		return SavedEntry{}, fmt.Errorf("reading %s: %w", path, err)
	}
	var span event.Span
	if err == nil {
		span, err = event.Unpack(payload)
	}
	s.at.frame = f.Next
	s.unread.Add(-int64(f.Count))
	if err != nil {
		s.corrupt.Add(int64(f.Count))
		s.logger.Warn("skipping damaged events", "file", path, "byte", f.Position, "events", f.Count, "error", err)
	}
	if err != nil || !s.admit(header, savedPosition{s.at.file, f.Position}) {
		buffer.Free()
		return SavedEntry{}, nil
	}
	batch := event.NewBatch(buffer)
	for e := range event.Events(span) {
		batch.Append(e)
	}
	return SavedEntry{Stamp: header.stamp, Batch: batch, Filtered: header.filtered, Stage: header.stage, Partial: header.partial}, nil
}

// allocSaved takes memory as an input does. An entry may have been saved under a higher limit, so
// an account with nothing to drain overdraws by that one buffer.
func allocSaved(account *accounting.Account, size int) (*accounting.Buffer, *accounting.Refusal) {
	if usage := account.Usage(); usage.Used == usage.Pinned {
		return account.Alloc(size, accounting.Overdraft)
	}
	return account.Alloc(size, accounting.Intake)
}

// admit reports whether an entry is new: neither in the WAL, nor a copy of one in an older file.
func (s *savedReader) admit(header savedHeader, at savedPosition) bool {
	stamp := header.stamp
	if stamp.Writer == "" {
		return true
	}
	if !at.after(s.logged[stamp.Writer]) || Repeats(stamp, s.returned[stamp.Writer]) {
		return false
	}
	if !header.partial {
		s.returned[stamp.Writer] = stamp
	}
	return true
}

// remove deletes the files, unless their entries could not be made safe.
func (s *savedReader) remove(failure error) {
	if failure != nil {
		return
	}
	var err error
	for _, path := range s.paths {
		err = errors.Join(err, removeIfPresent(s.fs, path))
	}
	if err := errors.Join(err, s.fs.SyncDir(s.dir)); err != nil {
		s.logger.Warn("cannot delete the events saved at the last shutdown, so the next start repeats them", "error", err)
	}
	s.remain.Store(false)
}
