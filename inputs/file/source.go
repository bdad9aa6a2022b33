package file

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/positions"
)

// fileCost is the heap that a file takes, with its source, its entries in the maps, and its copy in a save.
const fileCost = 720

type position = positions.Position

// source is a path that matches, and the files that have been at it.
type source struct {
	path   string
	target string  // the path, after links. Rotated files are beside it.
	files  []*file // oldest first
	// seen is a time of modification. Rotated files up to it have been read, or are not to be.
	seen   int64
	queued bool
	// awaitsFolder says that its folder has been absent since the start, so its records are as they were saved.
	awaitsFolder bool
}

// current returns the file that is at the path, or nil.
func (s *source) current() *file {
	if f := s.newest(); f != nil && !f.Rotated {
		return f
	}
	return nil
}

func (s *source) newest() *file {
	if len(s.files) == 0 {
		return nil
	}
	return s.files[len(s.files)-1]
}

// lastWrite returns the time of the last write that is known at the path.
func (s *source) lastWrite() int64 {
	if f := s.newest(); f != nil {
		return cmp.Or(f.originalModified, f.Modified)
	}
	return s.seen
}

// file is the record of a file. Its Position is how far it has been read.
type file struct {
	positions.File
	safe     position
	source   *source
	location string // where it was last seen

	fd     descriptor
	slot   bool          // the descriptor counts among the open files, and stays open after a turn
	idleAt *list.Element // in the list of files that may be closed, or nil

	// originalModified is the time of the last write that was seen before the record moved to a copy, or 0.
	originalModified int64
	// examined is the size at which there was nothing more to read.
	examined int64
	// changed is when it last grew or was rotated, on the input's clock.
	changed time.Duration
	// An event that ends by heldTo has been waiting for more of its lines since heldAt. heldTo is 0 if none is.
	heldTo int64
	heldAt time.Duration

	behind  int64 // its part in the metric
	charged int32

	restored bool // it is from the saved positions, and has not been seen since
	missing  bool // it is not open, and is nowhere to be found
	deleted  bool // it is open, and has no name
	failed   bool // it could not be read, and is tried again when it is next checked
	settled  bool // it is rotated, has been read, and has stayed quiet
	matched  bool // it is rotated, and a pattern matches its new name too
	bareCRs  bool // a warning has said that its lines seem to end in CR
}

// unread returns the bytes of the file that are in no event.
func (f *file) unread() int64 {
	switch {
	case f.Finished:
		return 0
	case f.Compressed:
		return max(f.Size-f.examined, 1)
	}
	return max(f.Size-f.Offset, 0)
}

// newFile returns the record of a file that has not been read, and belongs to no source yet.
func (t *tracker) newFile(location string, info fileInfo) *file {
	f := &file{fd: closed}
	t.moveTo(f, location, info)
	return f
}

// moveTo makes a record stand for another inode, or for the same one under another name.
func (t *tracker) moveTo(f *file, location string, info fileInfo) {
	if !f.is(info) {
		t.openFiles.close(f)
		t.forgetInode(f)
		f.Size = info.size
		f.Modified = info.modified
		f.examined = 0
		f.deleted = false
		f.changed = t.clock.now
	}
	f.Device = info.device
	f.Inode = info.number
	f.Born = info.born
	f.location = location
	f.missing = false
	t.byInode[info.inode] = f
}

func (t *tracker) forgetInode(f *file) {
	if t.byInode[f.inode()] == f {
		delete(t.byInode, f.inode())
	}
}

// attach makes a file the newest of a source. It has a new serial, since those keep the order.
func (t *tracker) attach(s *source, f *file) {
	if f.source != nil {
		t.schedule(f.source) // which ends it, if it has no other file
		t.detach(f)
	}
	t.serial++
	f.Serial = t.serial
	t.link(s, f)
	t.touch(f)
}

// link puts a file at the end of a source, and charges it. The search admits a path only if there is room.
func (t *tracker) link(s *source, f *file) {
	f.source = s
	s.files = append(s.files, f)
	f.charged = int32(fileCost + len(s.path))
	if f.location != s.path {
		f.charged += int32(len(f.location))
	}
	_ = t.env.Memory.Reserve(int(f.charged), accounting.Pinned|accounting.Overdraft)
	t.metrics.followed.Add(1)
}

func (t *tracker) detach(f *file) {
	s := f.source
	s.files = slices.DeleteFunc(s.files, func(other *file) bool { return other == f })
	s.seen = max(s.seen, f.Modified)
	if newest := s.newest(); newest != nil {
		t.touch(newest) // its record holds seen
	}
	t.env.Memory.Release(int(f.charged), accounting.Pinned)
	t.metrics.followed.Add(-1)
	t.saver.remove(f)
	f.source = nil
}

// drop forgets a file.
func (t *tracker) drop(f *file) {
	t.openFiles.close(f)
	t.forgetInode(f)
	t.detach(f)
	t.metrics.behind.Add(-f.behind)
}

// touch notes that a file's record has changed.
func (t *tracker) touch(f *file) {
	if f.source == nil {
		return
	}
	t.saver.change(f)
	behind := f.unread()
	t.metrics.behind.Add(behind - f.behind)
	f.behind = behind
}

// setTarget notes where a source's path leads, so that a change there is taken for a change of the source.
func (t *tracker) setTarget(s *source, target string) {
	if t.byTarget[s.target] == s {
		delete(t.byTarget, s.target)
	}
	s.target = s.path
	if target != s.path {
		s.target = target
		t.byTarget[target] = s
		t.watch.addFolderOf(target)
	}
}

func (t *tracker) removeSource(s *source) {
	t.setTarget(s, s.path)
	if t.sources[s.path] == s {
		delete(t.sources, s.path)
	}
	delete(t.scheduled, s)
}
