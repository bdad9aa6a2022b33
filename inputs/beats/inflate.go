package beats

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	pieceSize = 32 << 10
	// piecesPerTurn is how much is inflated before the loop's other pipelines get a turn.
	piecesPerTurn = 8
	// inflaterCharge covers the two buffers, and the library's window and tables.
	inflaterCharge = 2*pieceSize + 48<<10
)

// inflater reads the frames within a compressed one.
type inflater struct {
	spooled io.SectionReader
	source  *bufio.Reader
	zlib    io.ReadCloser
	started bool
	ended   bool // the checksum was read, and is right

	piece  [pieceSize]byte
	unread []byte
	frame  frame
}

var idleInflaters = sync.Pool{New: func() any { return &inflater{source: bufio.NewReaderSize(nil, pieceSize)} }}

// startInflating overdraws by one inflater for each shard of the server at most, since a shard serves no other
// connection until this one is done.
func (s *stream) startInflating() {
	_ = s.memory.Reserve(inflaterCharge, accounting.Pinned|accounting.Overdraft)
	z := idleInflaters.Get().(*inflater)
	z.spooled = *io.NewSectionReader(&s.wire.held, 0, int64(s.wire.held.Len()))
	z.source.Reset(&z.spooled)
	z.started = false
	z.ended = false
	z.unread = nil
	z.frame = frame{held: s.store.NewFrame()}
	s.inflater = z
}

func (s *stream) stopInflating() {
	z := s.inflater
	if z == nil {
		return
	}
	z.frame.next()
	z.spooled = io.SectionReader{}
	z.frame = frame{}
	s.inflater = nil
	idleInflaters.Put(z)
	s.memory.Release(inflaterCharge, accounting.Pinned)
	s.wire.next()
}

// inflate goes on with the compressed frame, and reports whether that is done.
func (s *stream) inflate() (done bool, err error) {
	z := s.inflater
	for range piecesPerTurn {
		taken, done, err := s.readFrames(&z.frame, z.unread)
		z.unread = z.unread[taken:]
		if !done {
			return false, err
		}
		if z.ended {
			if z.frame.have > 0 {
				return false, errors.New("a compressed frame ends in the middle of an event")
			}
			s.stopInflating()
			return true, nil
		}
		if err := z.fill(); err != nil {
			return false, fmt.Errorf("a compressed frame is damaged: %w", err)
		}
	}
	return false, nil
}

func (z *inflater) fill() (err error) {
	switch {
	case z.zlib == nil:
		z.zlib, err = zlib.NewReader(z.source)
	case !z.started:
		err = z.zlib.(zlib.Resetter).Reset(z.source, nil)
	}
	z.started = true
	if err != nil {
		return err
	}
	n, err := z.zlib.Read(z.piece[:])
	z.unread = z.piece[:n]
	z.ended = errors.Is(err, io.EOF)
	if z.ended {
		return nil
	}
	return err
}
