// Package spool keeps unfinished frames: the half lines and half windows that senders have yet to
// complete.
//
// Draining does not free them, so they are pinned bytes, and they must not fill an account. A short
// frame lives on the heap, as part of its connection's charge. A longer one has a slab. When slabs
// take too much of the account, the frames that have waited longest move to a scratch file.
package spool

import (
	"container/list"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/accounting"
)

// Store holds the frames of one input. It is safe for concurrent use, and has nothing to close once
// its frames are reset.
type Store struct {
	memory *accounting.Account
	log    *slog.Logger
	// overdrawn is set while frames that should be in the scratch file are in memory.
	overdrawn atomic.Bool

	mu       sync.Mutex // also guards the overflow of every frame
	resident list.List  // of *overflow with a slab, least recently extended first
	scratch  scratchFile
}

// NewStore returns a store that charges memory and, when it must, makes its scratch file in dir.
func NewStore(memory *accounting.Account, dir string, log *slog.Logger) *Store {
	return &Store{memory: memory, log: log, scratch: scratchFile{dir: dir}}
}

// Evict moves the oldest frame that is in memory to the scratch file, and reports whether it did.
func (s *Store) Evict() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evict()
}

// Stuck reports that frames fit neither in memory nor in the scratch file. They are kept by
// overdraft, which the caller bounds by reading no more until this is false again.
func (s *Store) Stuck() bool {
	if !s.overdrawn.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stuck := !s.makeRoom(0) && s.resident.Len() > 0
	s.overdrawn.Store(stuck)
	return stuck
}

// makeRoom evicts frames until n more pinned bytes fit. It stops short of the half of the room that
// may be pinned, so that the pipeline's other inputs, which cannot evict these frames, can still
// take connections.
func (s *Store) makeRoom(n int) bool {
	for {
		if usage := s.memory.Usage(); usage.Pinned+int64(n) <= usage.Room/8*3 {
			return true
		}
		if !s.evict() {
			return false
		}
	}
}

func (s *Store) evict() bool {
	oldest := s.resident.Front()
	return oldest != nil && s.spill(oldest.Value.(*overflow), nil)
}

// spill puts a frame in the scratch file, if it is not there yet, followed by more. On failure the
// frame is as it was.
func (s *Store) spill(o *overflow, more []byte) bool {
	var err error
	if o.slab != nil {
		err = s.scratch.write(&o.blocks, 0, o.slab.Bytes()[:o.size])
	}
	if err == nil {
		err = s.scratch.write(&o.blocks, o.size, more)
	}
	if err != nil {
		s.log.Error("cannot move unfinished frames to a scratch file; free some disk space or raise memory.limit",
			"error", err)
		if o.slab != nil || o.size == 0 {
			s.scratch.release(&o.blocks)
		}
		return false
	}
	s.unlist(o)
	o.slab.Free()
	o.slab, o.size = nil, o.size+len(more)
	return true
}

func (s *Store) extend(o *overflow, more []byte) {
	s.unlist(o)
	if size := o.size + len(more); o.slab == nil || size > len(o.slab.Bytes()) {
		size += o.size / 2
		var slab *accounting.Buffer
		if o.blocks == nil && s.makeRoom(accounting.SlabSize(size)) {
			slab, _ = s.memory.Alloc(size, accounting.Pinned)
		}
		if slab == nil {
			if s.spill(o, more) {
				return
			}
			s.overdrawn.Store(true)
			slab, _ = s.memory.Alloc(size, accounting.Pinned|accounting.Overdraft)
		}
		s.move(o, slab)
	}
	o.size += copy(o.slab.Bytes()[o.size:], more)
	o.place = s.resident.PushBack(o)
}

// move puts a frame in the given slab, from wherever it is.
func (s *Store) move(o *overflow, slab *accounting.Buffer) {
	if err := s.read(o, slab.Bytes()[:o.size], 0); err != nil {
		s.log.Error("lost the start of a frame, which the scratch file did not give back", "bytes", o.size, "error", err)
		o.size = 0
	}
	s.release(o)
	o.slab = slab
}

func (s *Store) read(o *overflow, dst []byte, offset int) error {
	if o.slab == nil {
		return s.scratch.read(o.blocks, offset, dst)
	}
	copy(dst, o.slab.Bytes()[offset:])
	return nil
}

func (s *Store) release(o *overflow) {
	s.unlist(o)
	s.scratch.release(&o.blocks)
	o.slab.Free()
	o.slab = nil
}

func (s *Store) unlist(o *overflow) {
	if o.place != nil {
		s.resident.Remove(o.place)
		o.place = nil
	}
}
