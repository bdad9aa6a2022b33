package spool

import (
	"container/list"

	"github.com/pipeline/pipeline/core/accounting"
)

// RationedRead is the most to read at a time from a sender of a full store. What follows the end of a
// frame in such a read then fits on the heap.
const RationedRead = Inline

// Sender is one connection of an input that cannot refuse what it is sent. While the store is full, a
// sender reads only when [Sender.Admit] lets it, and calls [Sender.Settle] afterwards.
//
// Senders may then grow in two ways. All share a small allowance, so that short events still flow and
// long ones that lack only their end can finish. And one at a time has the reserve, with which it
// reads on until its frame is finished. The others wait for the reserve in the order they were refused.
// The overdraft is thus the allowance and one sender's largest frames.
type Sender struct {
	store Store
	wake  func()
	place *list.Element // in rationing.waiting, or nil
}

// rationing is the state of a full store. The store's mutex guards it.
type rationing struct {
	// growth is the change in each sender's memory since the store became full, but for what it did
	// with the reserve. allowanceUsed is the sum of those above zero.
	growth        map[*Sender]int
	allowanceUsed int

	reserveHolder *Sender
	reserveUsed   int       // the change in the holder's memory since it took the reserve
	waiting       list.List // of *Sender. It is empty while nobody has the reserve.
}

// NewSender returns a sender, which must be closed after its frames are reset. wake is called when
// one that was refused should ask again. It must not block, or use the store.
func (s *Store) NewSender(wake func()) *Sender {
	sender := &Sender{wake: wake}
	sender.store = Store{storage: s.storage, sender: sender}
	return sender
}

// Store returns the store in which frames count as this sender's.
func (s *Sender) Store() *Store { return &s.store }

// Rationed reports whether the sender must ask before it reads.
func (s *Sender) Rationed() bool { return s.store.full.Load() }

// Admit returns nil if the sender may read [RationedRead] bytes. A sender that is refused should also
// ask again now and then, since nothing signals that a disk has space again.
func (s *Sender) Admit() *accounting.Refusal {
	store, r := &s.store, &s.store.rationing
	store.mu.Lock()
	defer store.mu.Unlock()
	// No sender gets more than a sixteenth of what is left of the allowance, so that it lasts for many.
	allowance := int(store.memory.Usage().Room / 16)
	switch {
	case !store.stillFullLocked(), r.reserveHolder == s:
	case r.allowanceUsed+16*max(r.growth[s], 0) < allowance:
		r.stopWaiting(s)
	case r.reserveHolder == nil:
		r.reserveHolder = s
	default:
		if s.place == nil {
			s.place = r.waiting.PushBack(s)
		}
		return store.refusalLocked()
	}
	return nil
}

// Settle passes the reserve on, if this sender has it and holds no more than when it took it.
func (s *Sender) Settle() {
	if !s.Rationed() {
		return
	}
	store, r := &s.store, &s.store.rationing
	store.mu.Lock()
	defer store.mu.Unlock()
	if store.stillFullLocked() && r.reserveHolder == s && r.reserveUsed <= 0 {
		r.passReserve()
	}
}

// Reserve reports whether this sender is using the reserve, and whether others then wait for it.
func (s *Sender) Reserve() (using, awaited bool) {
	if !s.Rationed() {
		return false, false
	}
	store, r := &s.store, &s.store.rationing
	store.mu.Lock()
	defer store.mu.Unlock()
	using = store.stillFullLocked() && r.reserveHolder == s && r.reserveUsed > 0
	return using, using && r.waiting.Len() > 0
}

// Close gives up the reserve, or the place in the queue for it.
func (s *Sender) Close() {
	store, r := &s.store, &s.store.rationing
	store.mu.Lock()
	defer store.mu.Unlock()
	r.stopWaiting(s)
	if store.stillFullLocked() && r.reserveHolder == s {
		r.passReserve()
	}
	r.allowanceUsed -= max(r.growth[s], 0)
	delete(r.growth, s)
}

// count notes that a sender's memory has changed by so many bytes.
func (r *rationing) count(s *Sender, change int) {
	if r.reserveHolder == s {
		r.reserveUsed += change
		return
	}
	if r.growth == nil {
		r.growth = map[*Sender]int{}
	}
	r.allowanceUsed += max(r.growth[s]+change, 0) - max(r.growth[s], 0)
	r.growth[s] += change
}

// passReserve hands the reserve straight to the next in the queue, so that nobody can overtake it.
func (r *rationing) passReserve() {
	holder := r.reserveHolder
	r.reserveHolder = nil
	r.count(holder, r.reserveUsed)
	r.reserveUsed = 0
	r.reserveHolder = r.wakeNext()
}

// wakeNext takes the first sender out of the queue and returns it, or nil if there is none.
func (r *rationing) wakeNext() *Sender {
	if r.waiting.Len() == 0 {
		return nil
	}
	next := r.waiting.Front().Value.(*Sender)
	r.stopWaiting(next)
	next.wake()
	return next
}

func (r *rationing) stopWaiting(s *Sender) {
	if s.place != nil {
		r.waiting.Remove(s.place)
		s.place = nil
	}
}

// end lets every sender read again.
func (r *rationing) end() {
	for r.waiting.Len() > 0 {
		r.wakeNext()
	}
	*r = rationing{}
}
