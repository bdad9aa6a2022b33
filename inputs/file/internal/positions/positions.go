// Package positions stores how far each file has been read. docs/data-directory.md has the format.
//
// The store is a journal. A save appends the records that have changed and a commit, and syncs, so its
// cost does not grow with the number of idle files. A crash leaves all of a save or none of it. When the
// journal has grown, the caller writes all its records to a new one.
package positions

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/pipeline/pipeline/inputs/file/internal/lines"
)

const (
	fileName = "positions"
	magic    = "PLFILES"
	version  = 1
)

// The kinds of frame.
const (
	recordFrame  = 'R'
	removalFrame = 'D'
	patternFrame = 'P'
	commitFrame  = 'C'
)

// Position is a place in a file, with the means to tell that the file is still the one that was read.
type Position struct {
	lines.Cursor
	// Finished says that the file has been read to its end, and cannot grow, as a compressed one.
	Finished bool
	// Anchor is the hash of the bytes just before the offset.
	Anchor uint64
}

// File is the part of a record that has a fixed size.
type File struct {
	// Serial names the record, and orders those of one path.
	Serial        uint64
	Device, Inode uint64
	// Born is when the inode was made, or 0 if the filesystem does not say.
	Born int64
	// Size and Modified are as last seen.
	Size, Modified int64
	// Seen is the modification time up to which the path's rotated files are accounted for.
	Seen int64
	// Head is the hash of the first HeadSize bytes, and Tail of those just before Size.
	Head, Tail uint64
	HeadSize   uint16
	// Rotated says that the file is no longer the one at its path, and Compressed that it is read through gzip.
	Rotated, Compressed bool
	// Ignored says that the file was passed over for its age, and has not been read.
	Ignored bool
	Position
}

// Record is what is stored of a file.
type Record struct {
	File
	// Path is the one that matched a pattern. Location is where the file was last seen.
	Path, Location string
}

// State is what a store holds, or what a save changes.
type State struct {
	// Patterns are those that have been searched. They change only in a whole save.
	Patterns []string
	// Searched is a time before which every file that matched has a record.
	Searched int64
	Records  []Record
	// Removed has the serials of records to forget.
	Removed []uint64
}

// Store writes the positions of one input. It is for one goroutine at a time.
type Store struct {
	dir     string
	journal *os.File // nil until a whole save has succeeded, and after any save has failed
	frames  int      // appended since the last whole save
}

// NewStore returns a store in a folder, which its first save makes.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// NeedsWhole reports whether the next save should be [Store.Replace], given the number of records.
func (s *Store) NeedsWhole(records int) bool { return s.journal == nil || s.frames > 2*records+4096 }

// Append saves changes.
func (s *Store) Append(changes State) error {
	s.frames += len(changes.Records) + len(changes.Removed) + 1
	err := write(s.journal, changes)
	if err != nil {
		s.Close() // what follows a torn frame would not be read
	}
	return err
}

// Replace saves the whole state.
func (s *Store) Replace(state State) error {
	s.Close()
	if err := os.MkdirAll(s.dir, 0o750); err != nil {
		return err
	}
	path := filepath.Join(s.dir, fileName)
	journal, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	_, err = journal.Write(append([]byte(magic), version))
	if err == nil {
		err = write(journal, state)
	}
	if err == nil {
		err = os.Rename(journal.Name(), path)
	}
	if err == nil {
		err = syncFolders(s.dir)
	}
	if err != nil {
		return errors.Join(err, journal.Close())
	}
	s.journal = journal
	s.frames = 0
	return nil
}

// syncFolders syncs an input's folder, and the three above it that a first save may have made or changed.
func syncFolders(dir string) error {
	for depth := range 4 {
		folder, err := os.Open(dir)
		if err == nil {
			err = errors.Join(folder.Sync(), folder.Close())
		}
		if err != nil && depth == 0 {
			return err
		}
		dir = filepath.Dir(dir)
	}
	return nil
}

// Close closes the journal.
func (s *Store) Close() {
	if s.journal != nil {
		_ = s.journal.Close() // what counts has been synced
		s.journal = nil
	}
}

// write writes frames and a commit, and syncs.
func write(journal *os.File, state State) error {
	w := bufio.NewWriterSize(journal, 16<<10) // it keeps the first error
	var body []byte
	for _, pattern := range state.Patterns {
		writeFrame(w, append([]byte{patternFrame}, pattern...))
	}
	for i := range state.Records {
		r := &state.Records[i]
		body, _ = binary.Append(append(body[:0], recordFrame), binary.LittleEndian, &r.File) // File has a fixed size
		body = append(append(body, r.Path...), 0)
		if r.Location != r.Path {
			body = append(body, r.Location...)
		}
		writeFrame(w, body)
	}
	for _, serial := range state.Removed {
		writeFrame(w, binary.LittleEndian.AppendUint64([]byte{removalFrame}, serial))
	}
	writeFrame(w, binary.LittleEndian.AppendUint64([]byte{commitFrame}, uint64(state.Searched)))
	if err := w.Flush(); err != nil {
		return err
	}
	return journal.Sync()
}

func writeFrame(w *bufio.Writer, body []byte) {
	header := binary.LittleEndian.AppendUint32(w.AvailableBuffer(), uint32(len(body)))
	_, _ = w.Write(binary.LittleEndian.AppendUint32(header, checksum(body)))
	_, _ = w.Write(body)
}

func checksum(body []byte) uint32 { return crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)) }
