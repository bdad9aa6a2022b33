package queue

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

const (
	deadLetterSuffix = ".dead"
	// deadLetterFileSize is where a file is ended, so that a replay frees space as it goes.
	deadLetterFileSize = 4 << 20
	// recheckEvery is how often the store looks for files that were deleted by hand, while it is full
	// or is being watched.
	recheckEvery = time.Second
)

// deadLetterStore holds a pipeline's dead letters, in files named NUMBER-OUTPUT.dead. A file is appended to
// only by the run that made it and only until a write fails, so no tail ever needs repair.
type deadLetterStore struct {
	fs     vfs.FS
	dir    string
	logger *slog.Logger

	writing sync.Mutex // held across the disk by whoever adds or takes files
	number  int        // of the latest file
	checked time.Time  // when the files were last compared with the disk

	mu      sync.Mutex
	files   []*deadLetterFile // oldest first
	limit   int64
	written int64
	room    signal
	recheck *time.Timer // fires room, so that whoever waits at the cap looks at the disk again
}

// deadLetterFile changes only with both mutexes held.
type deadLetterFile struct {
	path, output string
	size, events int64
	open         bool // more may be appended
}

// deadLettersFull is the error at the cap.
type deadLettersFull struct {
	limit int64
	retry <-chan struct{}
}

func (e *deadLettersFull) Error() string {
	return fmt.Sprintf("the dead letters have reached their limit of %d bytes: "+
		"run `pipeline dlq replay` or `pipeline dlq purge`, or raise dead_letters.max_size", e.limit)
}

// retryOf returns a channel that is closed when adding dead letters is worth another try.
func retryOf(err error) <-chan struct{} {
	if full, ok := errors.AsType[*deadLettersFull](err); ok {
		return full.retry
	}
	return after(diskRetry)
}

func openDeadLetterStore(fsys vfs.FS, dir string, limit int64, logger *slog.Logger) (*deadLetterStore, error) {
	s := &deadLetterStore{fs: fsys, dir: dir, limit: limit, logger: logger}
	return s, listNamed(fsys, dir, deadLetterSuffix, func(path, name string) error {
		digits, output, _ := strings.Cut(name, "-")
		number, _ := strconv.Atoi(digits)
		found, err := summarize(fsys, path, logger)
		s.number = max(s.number, number)
		s.files = append(s.files, &deadLetterFile{path: path, output: output, size: found.size, events: found.events})
		return err
	})
}

func (s *deadLetterStore) setLimit(limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = limit
	s.room.fire()
}

func (s *deadLetterStore) status() (written, held, size int64) {
	if s.writing.TryLock() { // a status never waits for a sync
		if time.Since(s.checked) >= recheckEvery {
			s.compareWithDiskLocked()
		}
		s.writing.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	held, size = s.totalsLocked()
	return s.written, held, size
}

// heldFor returns how many of an output's dead letters are on disk.
func (s *deadLetterStore) heldFor(output string) (events int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.output == output {
			events += f.events
		}
	}
	return events
}

func (s *deadLetterStore) totalsLocked() (events, size int64) {
	for _, f := range s.files {
		events += f.events
		size += f.size
	}
	return events, size
}

// compareWithDiskLocked forgets the files that somebody has deleted, and counts again those that have
// been cut short. The caller holds writing.
func (s *deadLetterStore) compareWithDiskLocked() {
	s.checked = time.Now()
	s.mu.Lock()
	files := slices.Clone(s.files)
	s.mu.Unlock()
	for _, f := range files {
		info, err := s.fs.Stat(f.path)
		var left summary
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil, info.Size >= f.size:
			continue
		default:
			left, err = summarize(s.fs, f.path, s.logger)
			if err != nil {
				continue
			}
		}
		s.mu.Lock()
		f.size = left.size
		f.events = left.events
		f.open = false
		if left.size == 0 {
			s.files = slices.DeleteFunc(s.files, func(held *deadLetterFile) bool { return held == f })
		}
		s.room.fire()
		s.mu.Unlock()
	}
}

// checkCap returns a *deadLettersFull while the store is at its cap.
func (s *deadLetterStore) checkCap() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, size := s.totalsLocked(); s.limit == 0 || size < s.limit {
		return nil
	}
	if s.recheck == nil {
		s.recheck = time.AfterFunc(recheckEvery, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.recheck = nil
			s.room.fire()
		})
	}
	return &deadLettersFull{s.limit, s.room.wait()}
}

// add stores and syncs what fill writes, or none of it. Whatever is begun under the cap is finished.
func (s *deadLetterStore) add(output string, fill func(write func(span event.Span, reason string) error) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.checkCap()
	if err != nil && time.Since(s.checked) >= recheckEvery/2 {
		s.compareWithDiskLocked()
		err = s.checkCap()
	}
	if err != nil {
		return err
	}
	return s.writeLocked(output, fill)
}

// addBack is add for dead letters from a file that is about to be deleted, which a full store takes too.
func (s *deadLetterStore) addBack(output string, fill func(write func(span event.Span, reason string) error) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.writeLocked(output, fill)
}

// writeLocked appends dead letters to an output's file, and syncs it. The caller holds writing.
func (s *deadLetterStore) writeLocked(output string, fill func(write func(span event.Span, reason string) error) error) error {
	target := s.targetLocked(output)
	file, err := s.openForAppendLocked(target)
	if err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	out := eventFile{file: file, size: target.size}
	now := time.Now().UnixNano()
	err = fill(func(span event.Span, reason string) error { return out.write(span, reason, now) })
	if err == nil {
		err = file.Sync()
	}
	if err == nil && target.size == 0 {
		err = s.fs.SyncDir(s.dir)
	}
	if err != nil {
		_ = file.Truncate(target.size) // or else the next start finds these dead letters twice
	}
	err = errors.Join(err, file.Close())
	if target.size == 0 && (err != nil || out.size == 0) {
		_ = s.fs.Remove(target.path)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	target.open = err == nil && out.size < deadLetterFileSize
	if err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	if target.size == 0 && out.size > 0 {
		s.files = append(s.files, target)
	}
	target.size = out.size
	target.events += out.events
	s.written += out.events
	return nil
}

// targetLocked returns the file that an output's next dead letters go to, which is new if its size is
// 0. The caller holds writing.
func (s *deadLetterStore) targetLocked(output string) *deadLetterFile {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range slices.Backward(s.files) {
		if f.open && f.output == output {
			return f
		}
	}
	s.number++
	name := fmt.Sprintf("%010d-%s%s", s.number, fileName(output), deadLetterSuffix)
	return &deadLetterFile{path: filepath.Join(s.dir, name), output: output}
}

// openForAppendLocked needs writing held.
func (s *deadLetterStore) openForAppendLocked(f *deadLetterFile) (vfs.File, error) {
	if f.size > 0 {
		file, err := s.fs.OpenWrite(f.path)
		if err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			f.open = false
		}
		return file, err
	}
	if err := s.fs.MkdirAll(s.dir); err != nil {
		return nil, err
	}
	return s.fs.Create(f.path)
}

// list returns the files of an output, or of all if it is "". With seal, they get no more dead letters.
func (s *deadLetterStore) list(output string, seal bool) []deadLetterFile {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.compareWithDiskLocked()
	s.mu.Lock()
	defer s.mu.Unlock()
	var files []deadLetterFile
	for _, f := range s.files {
		if output == "" || f.output == output {
			f.open = f.open && !seal
			files = append(files, *f)
		}
	}
	return files
}

// claim takes a sealed file out of the store, unless somebody else has. It stays on disk until it
// is removed, but no longer counts towards the cap: its dead letters may be about to come back.
func (s *deadLetterStore) claim(f deadLetterFile) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.files)
	s.files = slices.DeleteFunc(s.files, func(held *deadLetterFile) bool { return held.path == f.path })
	s.room.fire()
	return len(s.files) < before
}

// unclaim undoes a claim.
func (s *deadLetterStore) unclaim(f deadLetterFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, &f)
	slices.SortFunc(s.files, func(a, b *deadLetterFile) int { return strings.Compare(a.path, b.path) })
}

// remove deletes a claimed file.
func (s *deadLetterStore) remove(f deadLetterFile) error {
	if err := removeIfPresent(s.fs, f.path); err != nil {
		s.unclaim(f)
		return err
	}
	return s.fs.SyncDir(s.dir)
}
