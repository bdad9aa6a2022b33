package fluent

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	pieceSize = 32 << 10
	// piecesPerTurn is how much is inflated before the loop's other pipelines get a turn.
	piecesPerTurn = 8
	// inflaterCharge covers the two buffers, and the library's window and tables.
	inflaterCharge = 2*pieceSize + 48<<10
)

// inflater reads a message's compressed entries, which may be several gzip members.
type inflater struct {
	source *bufio.Reader
	gzip   gzip.Reader
	size   int64 // inflated so far
	ended  bool  // the last checksum was read, and is right

	piece  [pieceSize]byte
	unread []byte
}

var idleInflaters = sync.Pool{New: func() any { return &inflater{source: bufio.NewReaderSize(nil, pieceSize)} }}

func damaged(err error) error { return fmt.Errorf("compressed entries are damaged: %w", err) }

// startInflating overdraws by one inflater for each shard of the server at most, since a shard serves no other
// connection until this one is done.
func (s *stream) startInflating() error {
	var trailer [4]byte                                                                    // the size of the last member, so a bomb is mostly refused before any of it is taken
	_, _ = s.compressed.ReadAt(trailer[:], int64(max(s.compressed.Len()-len(trailer), 0))) // inflating reports a failure
	if size := int64(binary.LittleEndian.Uint32(trailer[:])); size > s.limits.message {
		return fmt.Errorf("compressed entries are cut short or too large: %w", &tooLarge{size, s.limits.message})
	}
	_ = s.memory.Reserve(inflaterCharge, accounting.Pinned|accounting.Overdraft)
	z := idleInflaters.Get().(*inflater)
	z.source.Reset(io.NewSectionReader(&s.compressed, 0, int64(s.compressed.Len())))
	z.size = 0
	z.ended = false
	z.unread = nil
	s.inflater = z
	if err := z.gzip.Reset(z.source); err != nil {
		return damaged(err)
	}
	return nil
}

func (s *stream) stopInflating() {
	s.compressed.Reset()
	if z := s.inflater; z != nil {
		s.inflater = nil
		z.source.Reset(nil)
		idleInflaters.Put(z)
		s.memory.Release(inflaterCharge, accounting.Pinned)
	}
}

// inflate goes on with the compressed entries. It returns nil once they have ended.
func (s *stream) inflate() error {
	z := s.inflater
	for range piecesPerTurn {
		for len(z.unread) > 0 && !s.notLogs {
			taken, _, err := s.readEntry(z.unread, false)
			z.unread = z.unread[taken:]
			if err == nil {
				err = s.deliverOwed()
			}
			if err != nil {
				return err
			}
		}
		if z.ended || s.notLogs {
			s.stopInflating()
			return s.endEntries()
		}
		n, err := z.gzip.Read(z.piece[:])
		z.ended = errors.Is(err, io.EOF)
		if err != nil && !z.ended {
			return damaged(err)
		}
		z.unread = z.piece[:n]
		s.notLogs = z.size == 0 && n > 0 && kindOf(z.piece[0]) != kindArray
		z.size += int64(n)
		if z.size > s.limits.message {
			return &tooLarge{z.size, s.limits.message}
		}
	}
	return errWait
}
