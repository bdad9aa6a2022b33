package beats

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	version = '2'

	frameWindow     = 'W'
	frameEvent      = 'J'
	frameCompressed = 'C'
	frameAck        = 'A'

	// The sizes of a frame's version and type, of those and one integer, and of those and two.
	prefixSize  = 2
	shortHeader = 6
	longHeader  = 10

	tlsHandshake = 0x16
)

var errNoSpace = errors.New("a client was closed, because its compressed window fits neither in memory nor on disk; " +
	"free space on the disk under data_dir, or lower the client's bulk_max_size")

type limits struct {
	verbatim   bool // events are left as lines, for a filter to parse
	event      int
	compressed int64
}

// receiver takes what a stream decodes.
type receiver interface {
	codec.Target
	// windowEnded follows a successful Room, and gives the sequence of the window's last event.
	windowEnded(sequence uint32)
	truncated()
}

// stream decodes what one client sends, in pieces of any size. It must be closed.
type stream struct {
	to     receiver
	limits limits
	store  *spool.Store
	memory *accounting.Account

	wire     frame
	inflater *inflater // while the wire's frame, a compressed one, is being inflated
	broken   bool

	size, count uint32 // of the window, and of its events so far
	sequence    uint32
	// ended says that the window is yet to be reported. That waits for room, and in a compressed frame
	// for the checksum that follows the last event.
	ended bool
	// empty says that a window of no events is yet to be reported, after the one that has ended.
	empty bool
}

// frame is the state of reading one frame after another.
type frame struct {
	header   [longHeader]byte
	have     int  // bytes of the header
	inBody   bool // the header is whole, and accepted
	skipping bool // the body's first part was delivered as truncated
	left     int64
	held     spool.Frame
}

func (f *frame) kind() byte { return f.header[1] }

func (f *frame) integer(i int) uint32 { return binary.BigEndian.Uint32(f.header[prefixSize+4*i:]) }

func (f *frame) next() {
	f.held.Reset()
	f.have = 0
	f.inBody = false
	f.skipping = false
}

func newStream(to receiver, limits limits, store *spool.Store, memory *accounting.Account) *stream {
	return &stream{to: to, limits: limits, store: store, memory: memory, wire: frame{held: store.NewFrame()}}
}

func (s *stream) midWindow() bool { return s.count > 0 || s.wire.have > 0 }

func (s *stream) close() {
	s.stopInflating()
	s.wire.next()
}

// decode takes the next bytes. Unless it is done it must be called again with those that it did not
// take, even if there are none. After an error it ignores everything.
func (s *stream) decode(data []byte) (taken int, done bool, err error) {
	for !s.broken {
		if s.inflater != nil {
			done, err = s.inflate()
		} else {
			var n int
			n, done, err = s.readFrames(&s.wire, data[taken:])
			taken += n
			if s.inflater == nil && done {
				return taken, s.reportWindows(), nil
			}
		}
		if err != nil {
			s.broken = true
			s.close()
			return len(data), true, err
		}
		if !done {
			return taken, false, nil
		}
	}
	return len(data), true, nil
}

// readFrames reads to the end of data or of a compressed frame, unless room runs out first.
func (s *stream) readFrames(f *frame, data []byte) (taken int, done bool, err error) {
	for taken < len(data) || f.inBody && f.left == 0 {
		if !f.inBody {
			if !s.reportWindows() {
				return taken, false, nil
			}
			n, err := s.readHeader(f, data[taken:])
			taken += n
			if err != nil {
				return taken, false, err
			}
			continue
		}
		part := data[taken:][:min(int64(len(data)-taken), f.left)]
		last := int64(len(part)) == f.left
		if f.kind() == frameCompressed {
			f.held.Append(part)
			if s.overdrawn(f) {
				return taken, false, errNoSpace
			}
		} else if !s.takeEvent(f, part, last) {
			return taken, false, nil
		}
		taken += len(part)
		f.left -= int64(len(part))
		switch {
		case !last:
		case f.kind() == frameCompressed:
			s.startInflating()
			return taken, true, nil
		default:
			s.sequence = f.integer(0)
			s.count++
			s.ended = s.count == s.size
			f.next()
		}
	}
	return taken, true, nil
}

// overdrawn reports whether a compressed frame that the scratch file does not take has outgrown the
// largest event, which is as much as a sender may overdraw to finish a frame.
func (s *stream) overdrawn(f *frame) bool {
	return f.held.Len() > spool.Inline && int64(f.held.InMemory()) > s.memory.Usage().Max/2
}

// readHeader reads on in a header, and acts on it once it is whole.
func (s *stream) readHeader(f *frame, data []byte) (int, error) {
	before := f.have
	f.have += copy(f.header[f.have:], data)
	if err := s.checkPrefix(f); err != nil {
		return 0, err
	}
	size := shortHeader
	if f.kind() == frameEvent {
		size = longHeader
	}
	if f.have < size {
		return len(data), nil
	}
	f.have = size
	switch f.kind() {
	case frameWindow:
		// A client that cuts a window short is answered for what it did send.
		s.ended = s.count > 0
		s.size = f.integer(0)
		s.empty = s.size == 0
		f.next()
	case frameEvent:
		f.inBody = true
		f.left = int64(f.integer(1))
	default:
		f.inBody = true
		f.left = int64(f.integer(0))
		if f.left > s.limits.compressed {
			return 0, fmt.Errorf("a compressed window of %s exceeds max_compressed_size, %s: raise that, or lower the client's bulk_max_size",
				sdk.Size(f.left), sdk.Size(s.limits.compressed))
		}
	}
	return size - before, nil
}

func (s *stream) checkPrefix(f *frame) error {
	switch first := f.header[0]; {
	case first == tlsHandshake && f == &s.wire:
		return errors.New("the client seems to use TLS: set tls here, or turn it off there")
	case first == '1':
		return errors.New("the client seems to speak Lumberjack 1, and only version 2 is supported")
	case first != version:
		return fmt.Errorf("a frame starts with %q: for senders other than Beats, use the tcp or http input", f.header[:1])
	case f.have < prefixSize, f.kind() == frameWindow:
	case f.kind() == frameEvent && s.size == 0:
		return errors.New("an event is not in a window")
	case f.kind() == frameCompressed && f != &s.wire:
		return errors.New("a compressed frame is inside another")
	case f.kind() != frameEvent && f.kind() != frameCompressed:
		return fmt.Errorf("a frame has the unsupported type %q", f.header[1:prefixSize])
	}
	return nil
}

// takeEvent adds a part to an event. It reports false, having done nothing, if there is no room.
func (s *stream) takeEvent(f *frame, part []byte, last bool) bool {
	size := f.held.Len() + len(part)
	oversized := size > s.limits.event
	if f.skipping {
		return true
	}
	if !last && !oversized {
		f.held.Append(part)
		return true
	}
	size = min(size, s.limits.event+1) // one more shows whether the cut splits a character
	batch := s.to.Room(size)
	if batch == nil {
		return false
	}
	part = part[:size-f.held.Len()]
	if f.held.Len() > 0 {
		f.held.Append(part)
		part = f.held.Bytes()
	}
	switch {
	case oversized:
		batch.AppendLine(codec.Truncate(part, s.limits.event), event.Truncated)
		s.to.truncated()
	case s.limits.verbatim:
		batch.AppendLine(part, 0)
	default:
		batch.AppendJSON(part)
	}
	f.held.Reset()
	f.skipping = true
	return true
}

// reportWindows reports the windows that have ended. It reports false if there is no room for that.
func (s *stream) reportWindows() bool {
	if !s.ended && !s.empty {
		return true
	}
	if s.to.Room(0) == nil {
		return false
	}
	if s.ended {
		s.to.windowEnded(s.sequence)
	}
	if s.empty {
		s.to.windowEnded(0)
	}
	s.ended = false
	s.empty = false
	s.count = 0
	return true
}
