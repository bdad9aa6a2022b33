package spool

import "io"

// Inline is the most that a frame keeps on the heap. Its owner's charge must cover that. Nearly
// every read ends in the middle of a line, and a page for each would cost more than the connections.
const Inline = 1280

// Frame is a sequence of bytes that grows at its end. It has one user at a time, who must Reset it.
type Frame struct {
	store    *Store
	size     int
	inline   []byte
	expected int       // the size that it is likely to reach
	overflow *overflow // nil while the bytes are inline
}

// NewFrame returns an empty frame. Those of a nil store stay on the heap, uncharged.
func (s *Store) NewFrame() Frame { return Frame{store: s} }

// Len returns the number of bytes.
func (f *Frame) Len() int { return f.size }

// Expect says what size an empty frame is likely to reach, so that it can grow in fewer steps.
func (f *Frame) Expect(size int) { f.expected = size }

// Append adds a copy of data. It never fails or waits for memory; see [Store.Refusal].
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
			f.overflow = &overflow{sender: f.store.sender, expected: f.expected}
			if len(f.inline) > 0 {
				f.store.extendLocked(f.overflow, f.inline)
			}
		}
		f.store.extendLocked(f.overflow, data)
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
	s.unlistLocked(o)
	if o.onDisk.Size() > 0 {
		s.loadLocked(o)
	}
	return o.tail()
}

// Lend is [Frame.Bytes] for a frame that is all in memory, and otherwise returns nil and does nothing.
func (f *Frame) Lend() []byte {
	o, s := f.overflow, f.store
	if o == nil {
		return f.inline
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.onDisk.Size() > 0 {
		return nil
	}
	s.unlistLocked(o)
	return o.tail()
}

// Unload undoes [Frame.Bytes] and [Frame.Lend], for a user that has to wait after all. The frame may move to the scratch
// file again.
func (f *Frame) Unload() {
	o, s := f.overflow, f.store
	if o == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.place == nil && o.slab != nil {
		o.place = s.evictable.PushBack(o)
		s.makeRoomLocked(0)
	}
}

// InMemory returns how many of the bytes are not in the scratch file.
func (f *Frame) InMemory() int {
	if f.overflow == nil {
		return f.size
	}
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	return f.overflow.inMemory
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
		if f.overflow.size() != f.size {
			return 0, io.ErrUnexpectedEOF
		}
		if err := f.store.readLocked(f.overflow, dst[:n], int(offset)); err != nil {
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
	f.size = 0
	f.expected = 0
	f.inline = f.inline[:0]
	if f.overflow != nil {
		f.store.mu.Lock()
		defer f.store.mu.Unlock()
		f.store.releaseLocked(f.overflow)
		f.overflow = nil
	}
}
