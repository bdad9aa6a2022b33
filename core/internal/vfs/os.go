package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Events may be private, so other users get no access.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the real filesystem.
type OS struct{}

type osFile struct{ *os.File }

func openFile(name string, flag int) (File, error) {
	file, err := os.OpenFile(name, flag, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// Create implements [FS].
func (OS) Create(name string) (File, error) { return openFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// Open implements [FS].
func (OS) Open(name string) (File, error) { return openFile(name, os.O_RDONLY) }

// OpenWrite implements [FS].
func (OS) OpenWrite(name string) (File, error) { return openFile(name, os.O_RDWR) }

// Remove implements [FS].
func (OS) Remove(name string) error { return os.Remove(name) }

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// MkdirAll implements [FS].
func (o OS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := o.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	// Even if it existed: whoever made it may have died before this sync. A parent that we may not
	// read is one that an administrator set up.
	if err := o.SyncDir(parent); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	// Some network and FUSE filesystems have no directory sync to offer.
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// List implements [FS].
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Stat implements [FS].
func (OS) Stat(name string) (Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size(), Modified: info.ModTime()}, nil
}

// Lock implements [FS].
func (OS) Lock(name string) (io.Closer, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	err = osFile{file}.control("lock", func(fd int) error { return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) })
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = pathError("lock", name, ErrLocked)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// control runs a system call on the descriptor, which a concurrent Close cannot recycle meanwhile.
func (f osFile) control(op string, call func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := conn.Control(func(fd uintptr) {
		for err = call(int(fd)); errors.Is(err, syscall.EINTR); {
			err = call(int(fd))
		}
	})
	return pathError(op, f.Name(), errors.Join(closed, err))
}

// finishPair writes what is left of head and body after their first n bytes.
func (f osFile) finishPair(head, body []byte, offset int64, n int) error {
	if n < len(head) {
		if _, err := f.WriteAt(head[n:], offset+int64(n)); err != nil {
			return err
		}
		n = len(head)
	}
	_, err := f.WriteAt(body[n-len(head):], offset+int64(n))
	return err
}
