package spool

import (
	"container/list"
	"io"

	"github.com/pipeline/pipeline/core/accounting"
)

// Inline is the most that a frame keeps on the heap. Its owner's charge must cover that. Nearly
// every read ends in the middle of a line, and a page for each would cost more than the connections.
const Inline = 1280

// Frame is a run of bytes that grows at its end. It has one user at a time, who must Reset it.
type Frame struct {
	store    *Store
	size     int
	inline   []byte
	overflow *overflow // nil while the bytes are inline
}

// overflow is the part of a frame that eviction changes. It has a slab or blocks, never both.
type overflow struct {
	size   int
	slab   *accounting.Buffer
	place  *list.Element // nil if it cannot be evicted
	blocks []int32
}

// NewFrame returns an empty frame. Those of a nil store stay on the heap, uncharged.
func (s *Store) NewFrame() Frame { return Frame{store: s} }

// Len returns the number of bytes.
func (f *Frame) Len() int { return f.size }

// Append adds a copy of data. It never fails or waits for memory; see [Store.Stuck].
func (f *Frame) Append(data []byte) {
	f.size += len(data)
	switch {
	case len(data) == 0:
	case f.store == nil:
		f.inline = append(f.inline, data...)
	case f.size <= Inline:
		if f.size > cap(f.inline) {
			f.inline = append(make([]byte, 0, min(2*f.size, Inline)), f.inline...)
		}
		f.inline = append(f.inline, data...)
	default:
		f.store.mu.Lock()
		defer f.store.mu.Unlock()
		if f.overflow == nil {
			f.overflow = new(overflow)
			if len(f.inline) > 0 {
				f.store.extend(f.overflow, f.inline)
			}
		}
		f.store.extend(f.overflow, data)
	}
}

// Bytes returns the frame in one piece, valid until Append or Reset. It is then in memory, by
// overdraft if need be, and cannot be evicted: reset it without waiting for anything.
func (f *Frame) Bytes() []byte {
	o, s := f.overflow, f.store
	if o == nil {
		return f.inline
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlist(o)
	if o.slab == nil {
		slab, _ := s.memory.Alloc(o.size, accounting.Pinned|accounting.Overdraft)
		s.move(o, slab)
	}
	return o.slab.Bytes()[:o.size]
}

// ReadAt copies out a part of the frame, which stays where it is.
func (f *Frame) ReadAt(dst []byte, offset int64) (int, error) {
	n := min(len(dst), f.size-int(offset))
	if n <= 0 {
		return 0, io.EOF
	}
	if f.overflow == nil {
		copy(dst, f.inline[offset:])
	} else {
		f.store.mu.Lock()
		defer f.store.mu.Unlock()
		if f.overflow.size != f.size {
			return 0, io.ErrUnexpectedEOF
		}
		if err := f.store.read(f.overflow, dst[:n], int(offset)); err != nil {
			return 0, err
		}
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

// Reset empties the frame and gives back its charge.
func (f *Frame) Reset() {
	f.size, f.inline = 0, f.inline[:0]
	if f.overflow != nil {
		f.store.mu.Lock()
		defer f.store.mu.Unlock()
		f.store.release(f.overflow)
		f.overflow = nil
	}
}
