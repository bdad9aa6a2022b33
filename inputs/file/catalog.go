package file

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
)

// fileCost is the heap that a file takes, with its source, its entries in the maps, and its copy in a save.
const fileCost = 720

// catalog holds the sources and the records of their files. A record is in at most one source, in the order of its
// serial, and is charged to memory while it is. Whoever changes what is saved of a record calls touch.
type catalog struct {
	memory    *accounting.Account
	clock     *clock
	metrics   *metrics
	saver     *saver
	openFiles *openFiles
	watch     *folderWatch

	sources  map[string]*source // by path
	byTarget map[string]*source // those that are links
	byInode  map[inode]*file
	serial   uint64 // the last that was given out
	searched int64  // when the last search began, in Unix nanoseconds
}

// known returns the record of a file, or nil.
func (c *catalog) known(info fileInfo) *file {
	if f := c.byInode[info.inode]; f != nil && f.is(info) {
		return f
	}
	return nil
}

// index makes a file known by its inode.
func (c *catalog) index(f *file) { c.byInode[f.inode()] = f }

func (c *catalog) forgetInode(f *file) {
	if c.byInode[f.inode()] == f {
		delete(c.byInode, f.inode())
	}
}

// indexRestored makes a restored source's files known by their inodes, and ends any wait for its folder.
func (c *catalog) indexRestored(s *source) {
	s.awaitsFolder = false
	for _, f := range s.files {
		c.forgetInode(f)
		// A device may have another number each time that it is mounted.
		if info, err := statPath(f.location); err == nil {
			f.Device = info.device
		} else if info, err := statPath(filepath.Dir(f.location)); err == nil {
			f.Device = info.device
		}
		if f.Inode != 0 {
			c.index(f)
		}
	}
}

// newFile returns the record of a file that has not been read, and belongs to no source yet.
func (c *catalog) newFile(location string, info fileInfo) *file {
	f := &file{fd: closed}
	c.moveTo(f, location, info)
	return f
}

// moveTo makes a record stand for another inode, or for the same one under another name.
func (c *catalog) moveTo(f *file, location string, info fileInfo) {
	if !f.is(info) {
		c.openFiles.close(f)
		c.forgetInode(f)
		f.Size = info.size
		f.Modified = info.modified
		f.examined = 0
		f.deleted = false
		f.changed = c.clock.now
	}
	f.Device = info.device
	f.Inode = info.number
	f.Born = info.born
	f.location = location
	f.missing = false
	c.index(f)
}

// attach makes a file the newest of a source. It has a new serial, since those keep the order.
func (c *catalog) attach(s *source, f *file) {
	if f.source != nil {
		c.detach(f)
	}
	c.serial++
	f.Serial = c.serial
	c.link(s, f)
	c.touch(f)
}

// link puts a file at the end of a source, and charges it. The search admits a path only if there is room.
func (c *catalog) link(s *source, f *file) {
	f.source = s
	s.files = append(s.files, f)
	f.charged = int32(fileCost + len(s.path))
	if f.location != s.path {
		f.charged += int32(len(f.location))
	}
	_ = c.memory.Reserve(int(f.charged), accounting.Pinned|accounting.Overdraft)
	c.metrics.followed.Add(1)
}

func (c *catalog) detach(f *file) {
	s := f.source
	s.files = slices.DeleteFunc(s.files, func(other *file) bool { return other == f })
	s.seen = max(s.seen, f.Modified)
	if newest := s.newest(); newest != nil {
		c.touch(newest) // its record holds seen
	}
	c.memory.Release(int(f.charged), accounting.Pinned)
	c.metrics.followed.Add(-1)
	c.saver.remove(f)
	f.source = nil
}

// drop forgets a file.
func (c *catalog) drop(f *file) {
	c.openFiles.close(f)
	c.forgetInode(f)
	c.detach(f)
	c.metrics.behind.Add(-f.behind)
}

func (c *catalog) dropAll() {
	for _, s := range c.sources {
		for len(s.files) > 0 {
			c.drop(s.files[0])
		}
	}
}

// touch notes that a file's record has changed.
func (c *catalog) touch(f *file) {
	if f.source == nil {
		return
	}
	c.saver.change(f)
	behind := f.unread()
	c.metrics.behind.Add(behind - f.behind)
	f.behind = behind
}

// setTarget notes where a source's path leads, so that a change there is taken for a change of the source.
func (c *catalog) setTarget(s *source, target string) {
	if c.byTarget[s.target] == s {
		delete(c.byTarget, s.target)
	}
	s.target = s.path
	if target != s.path {
		s.target = target
		c.byTarget[target] = s
		c.watch.addFolderOf(target)
	}
}

func (c *catalog) removeSource(s *source) {
	c.setTarget(s, s.path)
	if c.sources[s.path] == s {
		delete(c.sources, s.path)
	}
}

// originalOf returns the source that a path is numbered after, as app.log.1 and app-1.log are after app.log.
func (c *catalog) originalOf(path string) *source {
	path = strings.TrimSuffix(path, gzipSuffix)
	for _, extension := range []string{"", filepath.Ext(path)} {
		stem := strings.TrimSuffix(path, extension)
		for i := len(stem) - 2; i > 0 && stem[i] != '/'; i-- {
			if !isNumbering(stem[i:]) {
				continue
			}
			if s := c.sourceAt(stem[:i] + extension); s != nil {
				return s
			}
		}
	}
	return nil
}

func (c *catalog) sourceAt(path string) *source { return cmp.Or(c.sources[path], c.byTarget[path]) }
