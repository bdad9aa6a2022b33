// Package scratch keeps bytes on disk for a while, within a pipeline's share of scratch disk.
package scratch

import (
	"fmt"
	"os"
	"slices"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	blockSize = 64 << 10
	// pageSize is the unit in which space is counted. What is not written of a block is a hole.
	pageSize = 4 << 10
)

// File lends out blocks of one file, so that any number of extents cost one descriptor. The
// file has no name, and is open only while a block is in use: nothing outlives the Extents or the
// process. Its contents were never acknowledged, so it is never synced. It is not safe for
// concurrent use.
type File struct {
	dir               string
	disk, descriptors *accounting.Share

	file   *os.File
	blocks int32 // that the file has
	free   []int32
}

// New returns a file that will be in env.Dir, and that charges env's scratch disk and descriptors.
func New(env sdk.Env) *File {
	return &File{dir: env.Dir, disk: env.ScratchDisk, descriptors: env.Descriptors}
}

// Extent is a sequence of bytes in a scratch file.
type Extent struct {
	size   int
	blocks []int32
}

// Size returns the number of bytes.
func (e Extent) Size() int { return e.size }

// WholePages returns the space that so many bytes take, on disk or in memory.
func WholePages(size int) int { return (size + pageSize - 1) / pageSize * pageSize }

// Extend adds first and then second to an extent. On failure the Extent is as it was.
func (s *File) Extend(e *Extent, first, second []byte) error {
	size := e.size + len(first) + len(second)
	charge := WholePages(size) - WholePages(e.size)
	if refusal := s.disk.Take(charge, accounting.Plain); refusal != nil {
		return fmt.Errorf("the pipeline's scratch files take %v, and may take %v", sdk.Size(refusal.Held), sdk.Size(refusal.Allowed))
	}
	if err := s.open(); err != nil {
		s.disk.Release(charge)
		return err
	}
	blocks := e.blocks
	for len(blocks)*blockSize < size {
		blocks = append(blocks, s.takeBlock())
	}
	err := eachBlock(blocks, e.size, first, s.file.WriteAt)
	if err == nil {
		err = eachBlock(blocks, e.size+len(first), second, s.file.WriteAt)
	}
	if err != nil {
		s.freeBlocks(blocks[len(e.blocks):])
		s.disk.Release(charge)
		return err
	}
	*e = Extent{size: size, blocks: blocks}
	return nil
}

// Read fills dst with bytes that the extent has, from an offset on.
func (s *File) Read(e Extent, dst []byte, offset int) error {
	return eachBlock(e.blocks, offset, dst, s.file.ReadAt)
}

// Release empties an extent, and gives its space back to the filesystem.
func (s *File) Release(e *Extent) {
	if e.size > 0 {
		s.freeBlocks(e.blocks)
		s.disk.Release(WholePages(e.size))
		*e = Extent{}
	}
}

// Stat describes the file. It fails while no extent has any bytes, as there is no file then.
func (s *File) Stat() (os.FileInfo, error) { return s.file.Stat() }

func eachBlock(blocks []int32, offset int, data []byte, transfer func([]byte, int64) (int, error)) error {
	for len(data) > 0 {
		within := offset % blockSize
		n, err := transfer(data[:min(len(data), blockSize-within)], int64(blocks[offset/blockSize])*blockSize+int64(within))
		if err != nil {
			return err
		}
		offset += n
		data = data[n:]
	}
	return nil
}

func (s *File) takeBlock() int32 {
	if last := len(s.free) - 1; last >= 0 {
		block := s.free[last]
		s.free = s.free[:last]
		return block
	}
	s.blocks++
	return s.blocks - 1
}

func (s *File) freeBlocks(blocks []int32) {
	s.free = append(s.free, blocks...)
	if len(s.free) == int(s.blocks) {
		s.close()
		return
	}
	// Each hole costs a journal entry, so neighbouring blocks share one.
	for rest := slices.Sorted(slices.Values(blocks)); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[n-1]+1 {
			n++
		}
		// On a filesystem without holes, the blocks are still used again before the file grows.
		_ = punchHole(s.file, int64(rest[0])*blockSize, int64(n)*blockSize)
		rest = rest[n:]
	}
}

// open falls back on the system's temporary folder, since a daemon with memory queues may have no
// data directory that it can write to.
func (s *File) open() error {
	const pattern = "pipeline-scratch-"
	if s.file != nil {
		return nil
	}
	err := os.MkdirAll(s.dir, 0o700)
	if err == nil {
		s.file, err = os.CreateTemp(s.dir, pattern)
	}
	if err != nil {
		var second error
		s.file, second = os.CreateTemp("", pattern)
		if second != nil {
			return fmt.Errorf("%w, and %w", err, second)
		}
	}
	_ = os.Remove(s.file.Name()) // failing only leaves a file behind
	// The engine sets one descriptor aside for each component's scratch file. Waiting for it instead would
	// be waiting for connections that cannot finish without it.
	_ = s.descriptors.Take(1, accounting.Overdraft)
	return nil
}

func (s *File) close() {
	_ = s.file.Close() // nothing in it is wanted
	s.descriptors.Release(1)
	*s = File{dir: s.dir, disk: s.disk, descriptors: s.descriptors}
}
