package queue

import (
	"context"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// maxPendingAcks bounds the entries that wait for delivery. They hold no payload, and those that an
// output skips hold no queue memory either, so nothing else would.
const maxPendingAcks = 16 << 10

// pendingAck is an entry whose sender is acknowledged once the queues have committed end.
type pendingAck struct {
	end   uint64
	stamp event.Stamp
	safe  func(error)
}

// ackList is pending acknowledgements, in the order of their entries.
type ackList []pendingAck

// takeThrough removes those that a committed offset covers.
func (l *ackList) takeThrough(committed uint64) []pendingAck {
	all := *l
	n := slices.IndexFunc(all, func(ack pendingAck) bool { return ack.end > committed })
	if n < 0 {
		*l = nil
		return all
	}
	*l = all[n:]
	return all[:n:n]
}

func (l ackList) hasAnyThrough(committed uint64) bool { return len(l) > 0 && l[0].end <= committed }

// acknowledger tells the senders of a log with memory queues that their entries are safe.
type acknowledger struct {
	log *Log

	// senders wait for the outputs that lose nothing. replays wait for those with DropWhenFull too,
	// since their files are then deleted, and have a list of their own so as not to hold senders up.
	senders, replays ackList
	running          bool // a goroutine is calling them
}

// add acknowledges an entry that is in every queue, now or when it is delivered.
func (a *acknowledger) add(ctx context.Context, e Entry, replay bool) error {
	ack := pendingAck{safe: e.Safe}
	if !e.Partial {
		ack.stamp = e.Stamp
	}
	if !e.AwaitDelivery {
		a.call([]pendingAck{ack}, nil)
		return nil
	}
	l := a.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.waitUntilLocked(ctx, func() bool { return len(a.senders) < maxPendingAcks || l.spilling }); err != nil {
		return err
	}
	ack.end = l.next
	if replay {
		a.replays = append(a.replays, ack)
	} else {
		a.senders = append(a.senders, ack)
	}
	if l.spilling {
		l.syncSpillsLocked()
	}
	l.notifyLocked()
	return nil
}

// call acknowledges entries, or fails them with err. It is called without the mutex.
func (a *acknowledger) call(acks []pendingAck, err error) {
	if err == nil {
		a.log.stamps.record(acks)
	}
	for _, ack := range acks {
		if ack.safe != nil {
			ack.safe(err)
		}
	}
}

// safeLocked returns the offset up to which the queues have delivered or saved everything. It is not
// ok once that can no longer be said of any offset.
func (a *acknowledger) safeLocked(withDropping bool) (offset uint64, ok bool) {
	l := a.log
	offset = l.next
	for _, q := range l.queues {
		if q.config.DropWhenFull && !withDropping {
			continue
		}
		if q.spill != nil && q.spill.failed {
			return 0, false
		}
		offset = min(offset, q.committedLocked())
	}
	return offset, !l.closed
}

// dueLocked returns a list that has acknowledgements to call, and up to which offset.
func (a *acknowledger) dueLocked() (*ackList, uint64) {
	for _, list := range [...]*ackList{&a.senders, &a.replays} {
		if len(*list) == 0 {
			continue
		}
		if offset, ok := a.safeLocked(list == &a.replays); ok && list.hasAnyThrough(offset) {
			return list, offset
		}
	}
	return nil, 0
}

// startIfDueLocked calls acknowledgements on a goroutine apart, so that no Answer waits for a sender.
func (a *acknowledger) startIfDueLocked() {
	if a.running {
		return
	}
	if list, _ := a.dueLocked(); list != nil {
		a.running = true
		go a.callDue()
	}
}

func (a *acknowledger) callDue() {
	l := a.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for list, offset := a.dueLocked(); list != nil; list, offset = a.dueLocked() {
		acks := list.takeThrough(offset)
		l.mu.Unlock()
		a.call(acks, nil)
		clear(acks)
		l.mu.Lock()
	}
	a.running = false
	l.changed.fire()
}

// takeAllLocked removes the acknowledgements that will never be due.
func (a *acknowledger) takeAllLocked() []pendingAck {
	all := slices.Concat(a.senders, a.replays)
	a.senders = nil
	a.replays = nil
	return all
}
