package file

import (
	"cmp"
	"container/list"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/positions"
)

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
