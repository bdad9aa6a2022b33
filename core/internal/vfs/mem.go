package vfs

import (
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Op names an operation to the hook of a [Mem].
type Op string

// The operations.
const (
	OpCreate   Op = "create"
	OpOpen     Op = "open"
	OpRemove   Op = "remove"
	OpRename   Op = "rename"
	OpMkdir    Op = "mkdir"
	OpSyncDir  Op = "syncdir"
	OpRead     Op = "read"
	OpWrite    Op = "write"
	OpAllocate Op = "allocate"
	OpTruncate Op = "truncate"
	OpSync     Op = "sync"
)

// Mem is a filesystem in memory that keeps only the promises in the package comment.
type Mem struct {
	mu       sync.Mutex
	hook     func(Op, string) error
	capacity int64
	open     int
	dirs     map[string]bool
	locks    map[string]bool
	files    map[string]*inode
	durable  map[string]*inode // the names as of each directory's last sync
	changes  []nameChange      // what has happened to them since
}

// nameChange is a create (to), a removal (from) or a rename (both).
type nameChange struct {
	dir, from, to string
	node          *inode
}

func (c nameChange) apply(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.node
	}
}

// NewMem returns an empty filesystem of unlimited size.
func NewMem() *Mem {
	return &Mem{
		capacity: math.MaxInt64,
		dirs:     map[string]bool{".": true, "/": true},
		locks:    map[string]bool{},
		files:    map[string]*inode{},
		durable:  map[string]*inode{},
	}
}

// SetHook has hook called before every operation, which fails with any error that it returns. The
// hook may block, and may call [Mem.PowerCut]. Nil removes it.
func (m *Mem) SetHook(hook func(op Op, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetCapacity limits the sum of the files' sizes. Growing past it fails with ENOSPC.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the sum of the files' sizes.
func (m *Mem) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used()
}

// OpenFiles returns the number of files that are open.
func (m *Mem) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

func (m *Mem) used() (sum int64) {
	for _, node := range m.files {
		sum += int64(len(node.data))
	}
	return sum
}

// do runs the hook and then, if it allows, the operation under the lock.
func (m *Mem) do(op Op, name string, operation func(name string) error) error {
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	if hook != nil {
		if err := hook(op, name); err != nil {
			return pathError(string(op), name, err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError(string(op), name, operation(filepath.Clean(name)))
}

func (m *Mem) change(c nameChange) {
	c.apply(m.files)
	m.changes = append(m.changes, c)
}

// Create implements [FS].
func (m *Mem) Create(name string) (file File, err error) {
	err = m.do(OpCreate, name, func(name string) error {
		dir := filepath.Dir(name)
		if !m.dirs[dir] {
			return syscall.ENOENT
		}
		if m.files[name] == nil {
			m.change(nameChange{dir: dir, to: name, node: &inode{dirty: map[int]bool{}}})
		}
		m.files[name].resize(0)
		file = m.handle(name, true)
		return nil
	})
	return file, err
}

// Open implements [FS].
func (m *Mem) Open(name string) (File, error) { return m.openExisting(name, false) }

// OpenWrite implements [FS].
func (m *Mem) OpenWrite(name string) (File, error) { return m.openExisting(name, true) }

func (m *Mem) openExisting(name string, writable bool) (file File, err error) {
	err = m.do(OpOpen, name, func(name string) error {
		if m.files[name] == nil {
			return syscall.ENOENT
		}
		file = m.handle(name, writable)
		return nil
	})
	return file, err
}

func (m *Mem) handle(name string, writable bool) File {
	m.open++
	return &memFile{fs: m, name: name, node: m.files[name], writable: writable}
}

// Remove implements [FS].
func (m *Mem) Remove(name string) error {
	return m.do(OpRemove, name, func(name string) error {
		switch {
		case m.files[name] != nil:
			m.change(nameChange{dir: filepath.Dir(name), from: name})
		case !m.dirs[name]:
			return syscall.ENOENT
		case len(m.list(name)) > 0:
			return syscall.ENOTEMPTY
		}
		delete(m.dirs, name)
		return nil
	})
}

// Rename implements [FS].
func (m *Mem) Rename(from, to string) error {
	return m.do(OpRename, from, func(from string) error {
		switch {
		case m.files[from] == nil:
			return syscall.ENOENT
		case filepath.Dir(from) != filepath.Dir(to):
			return syscall.EXDEV
		}
		m.change(nameChange{dir: filepath.Dir(from), from: from, to: filepath.Clean(to), node: m.files[from]})
		return nil
	})
}

// MkdirAll implements [FS].
func (m *Mem) MkdirAll(dir string) error {
	return m.do(OpMkdir, dir, func(dir string) error {
		for ; !m.dirs[dir]; dir = filepath.Dir(dir) {
			m.dirs[dir] = true
		}
		return nil
	})
}

// SyncDir implements [FS].
func (m *Mem) SyncDir(dir string) error {
	return m.do(OpSyncDir, dir, func(dir string) error {
		if !m.dirs[dir] {
			return syscall.ENOENT
		}
		m.changes = slices.DeleteFunc(m.changes, func(c nameChange) bool {
			if c.dir == dir {
				c.apply(m.durable)
			}
			return c.dir == dir
		})
		return nil
	})
}

// List implements [FS].
func (m *Mem) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir = filepath.Clean(dir)
	if !m.dirs[dir] {
		return nil, pathError("list", dir, syscall.ENOENT)
	}
	return m.list(dir), nil
}

func (m *Mem) list(dir string) (names []string) {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(m.files)), maps.Keys(m.dirs)) {
		if filepath.Dir(name) == dir && name != dir {
			names = append(names, filepath.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

// Stat implements [FS].
func (m *Mem) Stat(name string) (Info, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name = filepath.Clean(name)
	if node := m.files[name]; node != nil {
		return Info{Size: int64(len(node.data)), Modified: node.modified}, nil
	}
	if m.dirs[name] {
		return Info{Modified: time.Now()}, nil
	}
	return Info{}, pathError("stat", name, syscall.ENOENT)
}

// Lock implements [FS].
func (m *Mem) Lock(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name = filepath.Clean(name)
	if m.locks[name] {
		return nil, pathError("lock", name, ErrLocked)
	}
	m.locks[name] = true
	return memLock{m, name}, nil
}

type memLock struct {
	fs   *Mem
	name string
}

func (l memLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	if !l.fs.locks[l.name] {
		return fs.ErrClosed
	}
	delete(l.fs.locks, l.name)
	return nil
}
