package queue

import (
	"errors"
	"fmt"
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
	letterSuffix = ".dead"
	// letterFileSize is where a file is ended, so that a replay frees space as it goes.
	letterFileSize = 4 << 20
)

// letters stores a pipeline's dead letters, in files named NUMBER-OUTPUT.dead. A file is appended to
// only by the run that made it and only until a write fails, so no tail ever needs repair.
type letters struct {
	fs     vfs.FS
	dir    string
	logger *slog.Logger

	writing sync.Mutex // held across the disk by whoever adds or takes files
	number  int        // of the latest file

	mu      sync.Mutex
	files   []*letterFile // oldest first
	limit   int64
	written int64
	room    signal
}

// letterFile changes only with both mutexes held.
type letterFile struct {
	path, output string
	size, events int64
	open         bool // more may be appended
}

// lettersFull is the error at the cap.
type lettersFull struct {
	limit int64
	retry <-chan struct{}
}

func (e *lettersFull) Error() string {
	return fmt.Sprintf("the dead letters have reached their cap of %d bytes: "+
		"run `pipeline dlq replay` or `pipeline dlq purge`, or raise the cap", e.limit)
}

func openLetters(fsys vfs.FS, dir string, limit int64, logger *slog.Logger) (*letters, error) {
	s := &letters{fs: fsys, dir: dir, limit: limit, logger: logger}
	return s, listNamed(fsys, dir, letterSuffix, func(path, name string) error {
		digits, output, _ := strings.Cut(name, "-")
		number, _ := strconv.Atoi(digits)
		found, err := summarize(fsys, path, logger)
		s.number = max(s.number, number)
		s.files = append(s.files, &letterFile{path: path, output: output, size: found.size, events: found.events})
		return err
	})
}

func (s *letters) setLimit(limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = limit
	s.room.fire()
}

func (s *letters) status() (written, held, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held, size = s.totals()
	return s.written, held, size
}

func (s *letters) totals() (events, size int64) {
	for _, f := range s.files {
		events, size = events+f.events, size+f.size
	}
	return events, size
}

// add stores and syncs what fill writes, or none of it. Whatever is begun under the cap is finished.
func (s *letters) add(output string, fill func(write func(span event.Span, reason string) error) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	target, err := s.target(output)
	if err != nil {
		return err
	}
	file, err := s.openForAppend(target)
	if err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	out, now := eventFile{file: file, size: target.size}, time.Now().UnixNano()
	err = fill(func(span event.Span, reason string) error { return out.write(span, reason, now) })
	if err == nil {
		err = file.Sync()
	}
	if err == nil && target.size == 0 {
		err = s.fs.SyncDir(s.dir)
	}
	if err != nil {
		_ = file.Truncate(target.size) // or else the next start finds these letters twice
	}
	err = errors.Join(err, file.Close())
	if target.size == 0 && (err != nil || out.size == 0) {
		_ = s.fs.Remove(target.path)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	target.open = err == nil && out.size < letterFileSize
	if err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	if target.size == 0 && out.size > 0 {
		s.files = append(s.files, target)
	}
	target.size, target.events, s.written = out.size, target.events+out.events, s.written+out.events
	return nil
}

// target returns the file that an output's next letters go to, which is new if its size is 0.
func (s *letters) target(output string) (*letterFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, size := s.totals(); s.limit > 0 && size >= s.limit {
		return nil, &lettersFull{s.limit, s.room.wait()}
	}
	for _, f := range slices.Backward(s.files) {
		if f.open && f.output == output {
			return f, nil
		}
	}
	s.number++
	name := fmt.Sprintf("%010d-%s%s", s.number, fileName(output), letterSuffix)
	return &letterFile{path: filepath.Join(s.dir, name), output: output}, nil
}

func (s *letters) openForAppend(f *letterFile) (vfs.File, error) {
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

// list returns the files of an output, or of all if it is "". With seal, they get no more letters.
func (s *letters) list(output string, seal bool) []letterFile {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	var files []letterFile
	for _, f := range s.files {
		if output == "" || f.output == output {
			f.open = f.open && !seal
			files = append(files, *f)
		}
	}
	return files
}

// claim takes a sealed file out of the store, unless somebody else has. It stays on disk until it
// is removed, but no longer counts towards the cap: its letters may be about to come back.
func (s *letters) claim(f letterFile) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.files)
	s.files = slices.DeleteFunc(s.files, func(held *letterFile) bool { return held.path == f.path })
	s.room.fire()
	return len(s.files) < before
}

// restore undoes a claim.
func (s *letters) restore(f letterFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, &f)
	slices.SortFunc(s.files, func(a, b *letterFile) int { return strings.Compare(a.path, b.path) })
}

// remove deletes a claimed file.
func (s *letters) remove(f letterFile) error {
	if err := removeIfPresent(s.fs, f.path); err != nil {
		s.restore(f)
		return err
	}
	return s.fs.SyncDir(s.dir)
}
