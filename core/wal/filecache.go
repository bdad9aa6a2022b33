package wal

import (
	"io/fs"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

const cachedFiles = 8

// fileCache keeps the most recently read segments open. The log owns the descriptors, and not its
// readers, so that a stalled reader cannot hold on to the space of a deleted segment.
type fileCache struct {
	open func(*segment) (vfs.File, error)

	mu     sync.Mutex
	recent []*sharedFile // the most recent last
	closed bool
}

type sharedFile struct {
	vfs.File
	segment *segment
	users   int // the cache is one
}

func (c *fileCache) acquire(s *segment) (*sharedFile, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, fs.ErrClosed
	}
	file := c.take(s)
	if file == nil {
		opened, err := c.open(s)
		if err != nil {
			return nil, err
		}
		file = &sharedFile{File: opened, segment: s, users: 1}
	}
	if len(c.recent) == cachedFiles {
		c.take(c.recent[0].segment).leave()
	}
	c.recent = append(c.recent, file)
	file.users++
	return file, nil
}

func (c *fileCache) release(file *sharedFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file.leave()
}

func (c *fileCache) evict(s *segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file := c.take(s); file != nil {
		file.leave()
	}
}

func (c *fileCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, file := range c.recent {
		file.leave()
	}
	c.recent = nil
	c.closed = true
}

func (c *fileCache) take(s *segment) *sharedFile {
	for i, file := range slices.Backward(c.recent) {
		if file.segment == s {
			c.recent = slices.Delete(c.recent, i, i+1)
			return file
		}
	}
	return nil
}

func (f *sharedFile) leave() {
	f.users--
	if f.users == 0 {
		_ = f.Close() // it was only read
	}
}
