package queue

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// LockDataDir creates the data directory, and keeps other daemons out of it until Close.
func LockDataDir(dir string) (io.Closer, error) {
	fsys := vfs.OS{}
	if err := fsys.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("creating the data directory: %w; set data_dir to a writable folder", err)
	}
	lock, err := fsys.Lock(filepath.Join(dir, "lock"))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("another daemon uses the data directory %s: stop it, or set data_dir to another folder", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the data directory: %w; set data_dir to a writable folder", err)
	}
	return lock, nil
}
