package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	appeared = unix.IN_CREATE | unix.IN_MOVED_TO
	lost     = unix.IN_Q_OVERFLOW | unix.IN_MOVE_SELF | unix.IN_UNMOUNT
	wanted   = appeared | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVE_SELF | unix.IN_ONLYDIR
)

// Watcher watches folders. It is for one goroutine.
type Watcher struct {
	fd      int
	file    *os.File // of fd, so that Go's poller can wait for it
	err     error    // why there is none
	folders map[int32]*folder
	buffer  []byte
	path    []byte

	ready   chan struct{}
	closing chan struct{}
	waiter  sync.WaitGroup
}

type folder struct {
	paths  []string // links can give a folder several
	remote bool
	added  bool // since the last Prune
}

// New returns a watcher. If the system refuses one, each Add says so.
func New() *Watcher {
	w := &Watcher{folders: map[int32]*folder{}, ready: make(chan struct{}), closing: make(chan struct{})}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		w.err = fmt.Errorf("%w; raise the sysctl fs.inotify.max_user_instances", err)
		return w
	}
	w.fd = fd
	w.file = os.NewFile(uintptr(fd), "inotify")
	w.buffer = make([]byte, 16<<10)
	w.waiter.Go(w.signalChanges)
	return w
}

func (w *Watcher) signalChanges() {
	conn, _ := w.file.SyscallConn() // it fails only for a nil file
	pending := func(fd uintptr) bool {
		n, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		return n > 0
	}
	for conn.Read(pending) == nil {
		select {
		case w.ready <- struct{}{}:
		case <-w.closing:
			return
		}
	}
}

// Add watches a folder, and reports whether all its changes will be seen. On a network filesystem, those
// that other machines make are not. The error is for what the operator can fix.
func (w *Watcher) Add(path string) (bool, error) {
	if w.err != nil {
		return false, w.err
	}
	id, err := unix.InotifyAddWatch(w.fd, path, wanted)
	switch {
	case errors.Is(err, unix.ENOSPC):
		return false, errors.New("too many folders are watched; raise the sysctl fs.inotify.max_user_watches")
	case err != nil:
		return false, nil // it has gone, or may only be searched
	}
	f := w.folders[int32(id)]
	if f == nil {
		f = &folder{remote: isRemote(path)}
		w.folders[int32(id)] = f
	}
	if !f.added {
		f.paths = f.paths[:0]
		f.added = true
	}
	path = strings.TrimSuffix(path, "/")
	if !slices.Contains(f.paths, path) {
		f.paths = append(f.paths, path)
	}
	return !f.remote, nil
}

func isRemote(path string) bool {
	var filesystem unix.Statfs_t
	if unix.Statfs(path, &filesystem) != nil {
		return true
	}
	switch uint32(filesystem.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.V9FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC:
		return true
	}
	return false
}

// Prune stops watching the folders that have not been added since its last call.
func (w *Watcher) Prune() {
	for id, f := range w.folders {
		if !f.added {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // a deleted folder's watch has ended already
			delete(w.folders, id)
		}
		f.added = false
	}
}

// Ready returns a channel that has a value when there may be something to read.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Read calls changed with the path of each file that was written, made, renamed or deleted. The path is
// valid during the call. Read does not wait.
func (w *Watcher) Read(changed func(path []byte)) (c Changes) {
	const mostReads = 64 // a flood of changes must leave time to read the files
	for range mostReads {
		if w.file == nil {
			break
		}
		n, _ := unix.Read(w.fd, w.buffer)
		if n <= 0 {
			break
		}
		w.decode(w.buffer[:n], changed, &c)
	}
	return c
}

func (w *Watcher) decode(events []byte, changed func(path []byte), c *Changes) {
	for len(events) > 0 {
		id := int32(binary.NativeEndian.Uint32(events))
		mask := binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
		events = events[end:]

		c.Appeared = c.Appeared || mask&appeared != 0
		c.Unknown = c.Unknown || mask&lost != 0
		if f := w.folders[id]; f != nil && len(name) > 0 {
			for _, path := range f.paths {
				w.path = append(append(append(w.path[:0], path...), '/'), name...)
				changed(w.path)
			}
		}
	}
}

// Close ends all watches.
func (w *Watcher) Close() {
	close(w.closing)
	if w.file != nil {
		_ = w.file.Close() // nothing was written
	}
	w.waiter.Wait()
}
