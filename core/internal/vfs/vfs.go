// Package vfs is the filesystem that durable data goes through: [OS] in the daemon, and in tests
// [Mem], which can lose power, fail any operation and fill up.
//
// Callers may rely on this much after a power cut, and on nothing more:
//
//   - A file's bytes and size are kept once [File.Sync] has succeeded. Until then each 512-byte
//     block is either old or new, whatever the order of the writes.
//   - A create, rename or removal is kept once [FS.SyncDir] has succeeded. Until then each is
//     either done or not, whatever their order.
//   - After a failed Sync the blocks it covered may never reach the disk, although reads still show
//     them and the next Sync succeeds. Only writing them again helps.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

// FS is a filesystem. It is safe for concurrent use, as are its files.
type FS interface {
	// Create makes a file, or empties it, and opens it for reading and writing.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	// OpenWrite opens an existing file for reading and writing.
	OpenWrite(name string) (File, error)
	// Remove deletes a file or an empty directory.
	Remove(name string) error
	// Rename moves a file within its directory, replacing any file of the new name.
	Rename(from, to string) error
	// MkdirAll makes a directory and its parents, durably.
	MkdirAll(dir string) error
	// SyncDir makes the directory's entries durable.
	SyncDir(dir string) error
	// List returns the sorted names in a directory.
	List(dir string) ([]string, error)
	// Stat describes a file.
	Stat(name string) (Info, error)
	// Lock creates a file and locks it until Close or the process's end, or returns [ErrLocked].
	Lock(name string) (io.Closer, error)
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// WritePairAt writes head and then body at offset, without joining them in memory.
	WritePairAt(head, body []byte, offset int64) error
	// Allocate reserves disk space for a range, growing the file with zeros to hold it. It returns
	// [errors.ErrUnsupported] where the filesystem cannot.
	Allocate(offset, length int64) error
	// Truncate sets the file's size.
	Truncate(size int64) error
	// Sync makes the file's bytes and size durable, but not its name.
	Sync() error
}

// Info describes a file.
type Info struct {
	Size     int64
	Modified time.Time
}

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// IsFull reports whether err means that the disk, a quota or the file size limit has no room.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// ReadFile returns a whole file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	info, err := fsys.Stat(name)
	if err != nil {
		return nil, err
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

// WriteFile replaces a file durably. A power cut leaves the old content or the new.
func WriteFile(fsys FS, name string, data []byte) error {
	temporary := name + ".tmp"
	file, err := fsys.Create(temporary)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = fsys.Rename(temporary, name)
	}
	if err != nil {
		_ = fsys.Remove(temporary) // only to give back its space
		return err
	}
	return fsys.SyncDir(filepath.Dir(name))
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
