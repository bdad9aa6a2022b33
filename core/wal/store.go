package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// A state file is a header, the state, and room for it to grow.
//
//	0  magic "PIPELCUR"   8  u32 version   12  u32 checksum   16  u32 size in use   20  u64 generation
const (
	stateMagic   = "PIPELCUR"
	stateHeader  = 28
	minStateFile = 4 << 10
)

// stateStore keeps the state in two files. It overwrites the older one, which needs no free space,
// and a torn write leaves the other.
type stateStore struct {
	fs  vfs.FS
	dir string

	generation uint64  // of the newest good copy, which is in file generation%2; 0 if none
	copies     int     // how many of the files hold that copy's content
	named      [2]bool // the file's name is known to be durable
}

func (s *stateStore) path(generation uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf("cursors.%d", generation%2))
}

// load returns the newest good copy, if any, and the paths of those that are damaged or missing.
func (s *stateStore) load() (newest state, bad []string, err error) {
	for file := range uint64(2) {
		b, err := vfs.ReadFile(s.fs, s.path(file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EIO) { // a bad sector is damage
			return state{}, nil, err
		}
		if len(b) >= stateHeader {
			b = b[:min(uint64(len(b)), uint64(le.Uint32(b[16:])))]
		}
		ok, err := checkPreamble(b, stateMagic, s.path(file))
		if err != nil {
			return state{}, nil, err
		}
		var decoded state
		ok = ok && len(b) >= stateHeader
		if ok {
			decoded, ok = decodeState(b[stateHeader:])
		}
		if !ok {
			bad = append(bad, s.path(file))
		} else if generation := le.Uint64(b[20:]); generation > s.generation {
			newest = decoded
			s.generation = generation
		}
	}
	if s.generation > 0 {
		s.copies = 1
	}
	return newest, bad, nil
}

// write stores an encoded state, which starts with room for the header. After a failure the next
// write goes to the same file, and replaces all of it.
func (s *stateStore) write(b []byte) error {
	generation := s.generation + 1
	copy(b, stateMagic)
	le.PutUint32(b[8:], formatVersion)
	le.PutUint32(b[16:], uint32(len(b)))
	le.PutUint64(b[20:], generation)
	le.PutUint32(b[12:], preambleChecksum(b))

	path := s.path(generation)
	named := &s.named[generation%2]
	info, err := s.fs.Stat(path)
	open := s.fs.OpenWrite
	if errors.Is(err, fs.ErrNotExist) {
		open = s.fs.Create
		*named = false
	}
	file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt(b, 0); err != nil {
		return err
	}
	if used := int64(len(b)); info.Size < max(2*used, minStateFile) {
		// Take room to grow while the disk has some. If it has none, this save is good without.
		_, _ = file.WriteAt(make([]byte, max(3*used, minStateFile-used)), used)
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if !*named {
		if err := s.fs.SyncDir(s.dir); err != nil {
			return err
		}
	}
	s.generation = generation
	*named = true
	return nil
}

// remove gives up both copies.
func (s *stateStore) remove() error {
	for file := range uint64(2) {
		if err := s.fs.Remove(s.path(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	*s = stateStore{fs: s.fs, dir: s.dir}
	return s.fs.SyncDir(s.dir)
}

// The methods below need filesMu.

// bothCopies is for a state that the loss of either file must not undo.
const bothCopies = 2

// saveLocked makes sure that a number of the files hold the state as it was at the call, or a later one.
func (l *Log) saveLocked(copies int) error {
	l.mu.Lock()
	if l.dirty {
		l.dirty = false
		l.store.copies = 0
	}
	needless := l.readOnly || l.written.Position == 0
	l.mu.Unlock()
	if needless {
		return nil
	}
	return l.writeCopiesLocked(copies)
}

func (l *Log) writeCopiesLocked(copies int) error {
	for ; l.store.copies < copies; l.store.copies++ {
		l.mu.Lock()
		b := l.encode(make([]byte, stateHeader, 256))
		l.mu.Unlock()
		if err := l.store.write(b); err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.markDirtyLocked()
			return fmt.Errorf("save the WAL's cursors: %w", err)
		}
	}
	return nil
}

// createStateLocked makes the directory and both files ahead of the first entry, so that the log's identity
// is durable and commits have their space.
func (l *Log) createStateLocked() error {
	if l.store.generation >= bothCopies {
		return nil
	}
	if err := l.fs.MkdirAll(l.dir); err != nil {
		return err
	}
	return l.writeCopiesLocked(bothCopies)
}
