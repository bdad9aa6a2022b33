// Package sharedfile keeps one loaded copy of a file for all the filters that name it, on both sides of a
// reload, and loads it again when it changes.
package sharedfile

import (
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"weak"
)

// Registry has the files of one format. Its zero value is ready. It forgets a file that no filter uses.
type Registry[T any] struct {
	mu    sync.Mutex
	files map[[2]string]weak.Pointer[File[T]]
}

// File is the latest good contents of a file. It is safe for concurrent use.
type File[T any] struct {
	path    string
	load    func(path string) (*T, error)
	current atomic.Pointer[T]
	checked atomic.Int64 // when the file was last looked at, in Unix nanoseconds

	mu   sync.Mutex
	info os.FileInfo // of the current contents
}

// Open returns a file as it now is. Those who give the same path and variant must give the same load.
func (r *Registry[T]) Open(path, variant string, load func(path string) (*T, error)) (*File[T], error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{path, variant}
	f := r.files[key].Value()
	if f == nil {
		if r.files == nil {
			r.files = map[[2]string]weak.Pointer[File[T]]{}
		}
		maps.DeleteFunc(r.files, func(_ [2]string, f weak.Pointer[File[T]]) bool { return f.Value() == nil })
		f = &File[T]{path: path, load: load}
		r.files[key] = weak.Make(f)
	}
	if err := f.Reload(); err != nil {
		return nil, err
	}
	return f, nil
}

// Contents returns what was last loaded.
func (f *File[T]) Contents() *T { return f.current.Load() }

// Reload loads the file if it has changed. After an error the old contents stay.
func (f *File[T]) Reload() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checked.Store(time.Now().UnixNano())
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if f.info != nil && os.SameFile(info, f.info) && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime()) {
		return nil
	}
	contents, err := f.load(f.path)
	if err != nil {
		return err
	}
	f.info = info
	f.current.Store(contents)
	return nil
}

// Refresh is [File.Reload] for a filter at work: one caller does it once the interval has passed, and the
// others do not wait. With an interval of 0 it does nothing. log may be nil.
func (f *File[T]) Refresh(interval time.Duration, logger *slog.Logger) {
	now := time.Now().UnixNano()
	checked := f.checked.Load()
	if interval <= 0 || time.Duration(now-checked).Abs() < interval || !f.checked.CompareAndSwap(checked, now) {
		return
	}
	if err := f.Reload(); err != nil && logger != nil {
		logger.Warn("a file could not be read again, so its old contents stay in use", "error", err)
	}
}
