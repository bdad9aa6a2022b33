package spool

import (
	"container/list"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/scratch"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Store holds the frames of one input. It is safe for concurrent use, and has nothing to close once
// its frames are reset.
type Store struct {
	*storage
	sender *Sender // whose frames these are, if the store came from [Sender.Store]
}

// storage is what a store shares with those of its senders.
type storage struct {
	memory *accounting.Account
	logger *slog.Logger
	// full is set while frames that should be in the scratch file are in memory. It changes under mu.
	full atomic.Bool

	mu        sync.Mutex // also guards the overflow of every frame
	evictable list.List  // of *overflow with a slab, least recently extended first
	scratch   *scratch.File
	spillErr  error // why the scratch file last took nothing
	rationing rationing
}

// overflow is a frame that is too long for the heap. Its first bytes may be in the scratch file, and
// the rest are in a slab.
type overflow struct {
	sender   *Sender
	onDisk   scratch.Extent
	inMemory int
	expected int
	slab     *accounting.Buffer
	place    *list.Element // in evictable, or nil
}

func (o *overflow) size() int { return o.onDisk.Size() + o.inMemory }

// tail returns the bytes that are in memory.
func (o *overflow) tail() []byte { return bytesOf(o.slab)[:o.inMemory] }

func bytesOf(slab *accounting.Buffer) []byte {
	if slab == nil {
		return nil
	}
	return slab.Bytes()
}

// New returns a store that charges env's memory, scratch disk and descriptors. It makes its scratch
// file in env.Dir, when it must.
func New(env sdk.Env) *Store {
	return &Store{storage: &storage{memory: env.Memory, logger: env.Log, scratch: scratch.New(env)}}
}

// Evict moves the oldest frame that is in memory to the scratch file, and reports whether it did.
func (s *Store) Evict() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evictLocked()
}

// Refusal says why frames fit neither in memory nor in the scratch file, or returns nil if they do.
// It has no Retry, since nothing signals that a disk has space again.
func (s *Store) Refusal() *accounting.Refusal {
	if !s.full.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stillFullLocked() {
		return nil
	}
	return s.refusalLocked()
}

func (s *storage) refusalLocked() *accounting.Refusal {
	return &accounting.Refusal{Reason: accounting.ScratchFull, Detail: fmt.Sprintf(
		"unfinished events fit neither in memory nor on disk (%v); free space on the disk under data_dir, or raise memory.limit", s.spillErr)}
}

// stillFullLocked tries the scratch file again, and lets every sender read if that has helped.
func (s *storage) stillFullLocked() bool {
	if s.full.Load() && (s.makeRoomLocked(0) || s.evictable.Len() == 0) {
		s.full.Store(false)
		s.rationing.end()
	}
	return s.full.Load()
}

// makeRoomLocked evicts frames until n more pinned bytes fit. It stops short of the half of the room
// that may be pinned, so that the pipeline's other inputs, which cannot evict these frames, can still
// take connections.
func (s *storage) makeRoomLocked(n int) bool {
	for {
		if usage := s.memory.Usage(); usage.Pinned+int64(n) <= usage.Room/8*3 {
			return true
		}
		if !s.evictLocked() {
			return false
		}
	}
}

func (s *storage) evictLocked() bool {
	oldest := s.evictable.Front()
	return oldest != nil && s.spillLocked(oldest.Value.(*overflow), nil)
}

// spillLocked moves the part of a frame that is in memory to the scratch file, followed by more. On
// failure the frame is as it was.
func (s *storage) spillLocked(o *overflow, more []byte) bool {
	if err := s.scratch.Extend(&o.onDisk, o.tail(), more); err != nil {
		s.spillErr = err
		return false
	}
	s.unlistLocked(o)
	s.replaceSlabLocked(o, nil, 0)
	return true
}

func (s *storage) extendLocked(o *overflow, more []byte) {
	s.unlistLocked(o)
	if needed := o.inMemory + len(more); needed > len(bytesOf(o.slab)) {
		var slab *accounting.Buffer
		// What a sender has only announced is believed up to a multiple of what it has sent.
		roomy := max(needed+o.inMemory/2, min(o.expected, 32*needed))
		if o.onDisk.Size() == 0 && s.makeRoomLocked(accounting.SlabSize(roomy)) {
			slab, _ = s.memory.Alloc(roomy, accounting.Pinned) // a refusal sends the frame to disk
		}
		if slab == nil && s.spillLocked(o, more) {
			return
		}
		if slab == nil {
			slab, _ = s.memory.Alloc(needed+o.inMemory/8, accounting.Pinned|accounting.Overdraft)
			// Only afterwards, so that this read, which was not rationed, does not use up the allowance.
			defer s.full.Store(true)
		}
		s.replaceSlabLocked(o, slab, copy(slab.Bytes(), o.tail()))
	}
	copy(o.slab.Bytes()[o.inMemory:], more)
	s.setInMemoryLocked(o, o.inMemory+len(more))
	o.place = s.evictable.PushBack(o)
}

// loadLocked brings all of a frame into one slab, by overdraft.
func (s *storage) loadLocked(o *overflow) {
	slab, _ := s.memory.Alloc(o.size(), accounting.Pinned|accounting.Overdraft)
	start := slab.Bytes()[:o.onDisk.Size()]
	if err := s.scratch.Read(o.onDisk, start, 0); err != nil {
		s.logger.Error("lost the start of an event, because it cannot be read back from its scratch file; check the disk under data_dir", "bytes", len(start), "error", err)
		start = start[:0]
	}
	whole := append(start, o.tail()...)
	s.scratch.Release(&o.onDisk)
	s.replaceSlabLocked(o, slab, len(whole))
}

func (s *storage) readLocked(o *overflow, dst []byte, offset int) error {
	fromDisk := min(max(o.onDisk.Size()-offset, 0), len(dst))
	copy(dst[fromDisk:], o.tail()[max(offset-o.onDisk.Size(), 0):])
	return s.scratch.Read(o.onDisk, dst[:fromDisk], offset)
}

func (s *storage) releaseLocked(o *overflow) {
	s.unlistLocked(o)
	s.scratch.Release(&o.onDisk)
	s.replaceSlabLocked(o, nil, 0)
}

// replaceSlabLocked frees a frame's slab, and gives it another, or none, with so many bytes in use.
func (s *storage) replaceSlabLocked(o *overflow, slab *accounting.Buffer, used int) {
	o.slab.Free()
	o.slab = slab
	s.setInMemoryLocked(o, used)
}

// setInMemoryLocked counts the pages in use, and not the slab: one step in the size of a large slab
// would take the allowance of all senders.
func (s *storage) setInMemoryLocked(o *overflow, n int) {
	if o.sender != nil && s.full.Load() {
		s.rationing.count(o.sender, scratch.WholePages(n)-scratch.WholePages(o.inMemory))
	}
	o.inMemory = n
}

func (s *storage) unlistLocked(o *overflow) {
	if o.place != nil {
		s.evictable.Remove(o.place)
		o.place = nil
	}
}
