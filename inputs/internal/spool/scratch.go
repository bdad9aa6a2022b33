package spool

import (
	"errors"
	"os"
)

const blockSize = 64 << 10

// scratchFile lends out blocks of one file, so that any number of frames cost one descriptor. The
// file has no name, and is open only while a block is in use: nothing outlives the frames or the
// process. Its contents were never acknowledged, so it is never synced.
type scratchFile struct {
	dir    string
	file   *os.File
	blocks int32 // that the file has
	free   []int32
}

// write puts data at an offset within the run of blocks, which it lengthens as needed.
func (s *scratchFile) write(blocks *[]int32, offset int, data []byte) error {
	if s.file == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	for len(*blocks)*blockSize < offset+len(data) {
		*blocks = append(*blocks, s.take())
	}
	return eachBlock(*blocks, offset, data, s.file.WriteAt)
}

func (s *scratchFile) read(blocks []int32, offset int, dst []byte) error {
	return eachBlock(blocks, offset, dst, s.file.ReadAt)
}

func eachBlock(blocks []int32, offset int, data []byte, transfer func([]byte, int64) (int, error)) error {
	for len(data) > 0 {
		within := offset % blockSize
		n, err := transfer(data[:min(len(data), blockSize-within)], int64(blocks[offset/blockSize])*blockSize+int64(within))
		if err != nil {
			return err
		}
		offset, data = offset+n, data[n:]
	}
	return nil
}

func (s *scratchFile) take() int32 {
	if last := len(s.free) - 1; last >= 0 {
		block := s.free[last]
		s.free = s.free[:last]
		return block
	}
	s.blocks++
	return s.blocks - 1
}

func (s *scratchFile) release(blocks *[]int32) {
	s.free, *blocks = append(s.free, *blocks...), nil
	if s.file != nil && len(s.free) == int(s.blocks) {
		_ = s.file.Close() // nothing in it is wanted
		*s = scratchFile{dir: s.dir}
	}
}

// open falls back on the system's temporary folder, since a daemon with memory queues may have no
// data directory that it can write to.
func (s *scratchFile) open() error {
	const pattern = "pipeline-scratch-"
	err := os.MkdirAll(s.dir, 0o700)
	if err == nil {
		s.file, err = os.CreateTemp(s.dir, pattern)
	}
	if err != nil {
		var second error
		s.file, second = os.CreateTemp("", pattern)
		if second != nil {
			return errors.Join(err, second)
		}
	}
	_ = os.Remove(s.file.Name()) // failing only leaves a file behind
	return nil
}
