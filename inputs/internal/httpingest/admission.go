package httpingest

import (
	"net/http"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// recheck is how often a waiting request looks for what no wake-up announces: that a time merge has
// come to wait for its writer, or that a connection has been idle long enough to give way.
const recheck = 100 * time.Millisecond

// idlePatience is how long a request waits for pinned bytes before idle connections are closed for it.
const idlePatience = 500 * time.Millisecond

// mostOverdrawn covers any request of a forward output, and the decoder that inflates it.
const mostOverdrawn = 2 << 20

// admission is how far a request has come in getting memory.
type admission struct {
	deadline time.Time // of `wait`, from the first refusal
	admitted bool      // some of its events are taken, so it is slowed and no longer refused

	hasOverdraftTurn bool
}

// use returns what the request's events are charged as. Nothing drains until a writer that the time
// merge waits for has spoken, so a pause must not apply to that writer.
func (r *Request) use() accounting.Use {
	if r.fromWriter() && r.server.sink.Awaited(r.stamp.Writer) {
		return accounting.Plain
	}
	return accounting.Intake
}

// charge calls take with the use that size bytes of the request's events are charged as. Two kinds of
// request may overdraw, by mostOverdrawn at most, since they might otherwise wait for ever.
func (r *Request) charge(size int, take func(accounting.Use) *accounting.Refusal) *accounting.Refusal {
	use := r.use()
	refusal := take(use)
	if refusal == nil || refusal.Reason == accounting.OversizedEntry || size > mostOverdrawn {
		return refusal
	}
	if use != accounting.Plain {
		// With nothing of its own to drain, the pipeline waits for what stuck neighbours have borrowed.
		usage := r.server.memory.Usage()
		if usage.Used == usage.Pinned && usage.Room < usage.Max && r.takeOverdraftTurn() {
			return take(accounting.Overdraft)
		}
		return refusal
	}
	// What fills the account may itself be waiting for this writer.
	r.server.writerOverdraft.Lock()
	defer r.server.writerOverdraft.Unlock()
	if usage := r.server.memory.Usage(); usage.Used > usage.Room {
		return refusal
	}
	return take(accounting.Overdraft)
}

// overdraftTurn is held by the one request in the process that may overdraw beside stuck neighbours.
var overdraftTurn sync.Mutex

// takeOverdraftTurn reports whether the request has the turn, which it then keeps until its end.
func (r *Request) takeOverdraftTurn() bool {
	r.hasOverdraftTurn = r.hasOverdraftTurn || overdraftTurn.TryLock()
	return r.hasOverdraftTurn
}

// walRefusal returns why the WAL cannot admit the request. A full one keeps slack for what lets a
// time merge go on.
func (r *Request) walRefusal() *accounting.Refusal {
	refusal := r.server.sink.Refusal()
	if refusal != nil && refusal.Reason == accounting.WALFull && (r.text.Len() == 0 || r.use() == accounting.Plain) {
		return nil
	}
	return refusal
}

// admitBatch waits for an empty batch of at least size bytes.
func (r *Request) admitBatch(size int) error {
	err := r.admit(func() (refusal *accounting.Refusal) {
		if !r.admitted {
			refusal = r.walRefusal()
			if refusal != nil {
				return refusal
			}
		}
		return r.charge(size, func(use accounting.Use) *accounting.Refusal {
			buffer, refusal := r.server.memory.Alloc(size, use)
			if refusal == nil {
				r.batch = event.NewBatch(buffer)
			}
			return refusal
		})
	})
	r.admitted = r.admitted || err == nil
	return err
}

// pin waits for heap bytes that the request will hold while it waits for other things.
func (r *Request) pin(size int) (release func(), err error) {
	s, began := r.server, time.Now()
	try := func() *accounting.Refusal {
		refusal := s.memory.Reserve(size, accounting.Pinned)
		for refusal != nil && s.store.Evict() {
			refusal = s.memory.Reserve(size, accounting.Pinned)
		}
		if refusal != nil && time.Since(began) >= min(s.settings.Wait/2, idlePatience) {
			s.CloseIdle()
		}
		return refusal
	}
	if refusal := try(); refusal != nil {
		// The connections of those who wait are pinned too. Too many would keep each other out.
		waiting := s.awaitingPins.Add(1)
		if waiting > 1 && !s.LeaveRoom(int(waiting), size) {
			r.conn.GiveWay()
			err = refusal
		} else {
			err = r.admit(try)
		}
		s.awaitingPins.Add(-1)
	}
	return func() { s.memory.Release(size, accounting.Pinned) }, err
}

// admit repeats try until it succeeds or the request must be refused.
func (r *Request) admit(try func() *accounting.Refusal) error {
	for first := true; ; first = false {
		refusal := try()
		switch {
		case refusal == nil:
			return nil
		case refusal.Reason == accounting.OversizedEntry:
			return httpserver.Refuse(http.StatusRequestEntityTooLarge,
				"the request needs %s at once, and this pipeline's inputs may hold %s: send fewer events at a time, or raise memory.limit",
				sdk.Size(refusal.Requested), sdk.Size(refusal.Allowed))
		case refusal.Reason == accounting.WALFailed:
			return refusal
		case refusal.Held+refusal.Requested > refusal.Allowed && r.server.store.Evict():
			continue // spooled bodies were in the way, and no draining would move them
		case r.admitted && first:
			r.server.sink.Refused(refusal)
		}
		if err := r.await(refusal); err != nil {
			return err
		}
	}
}

// await returns nil when it is worth trying again.
func (r *Request) await(refusal *accounting.Refusal) error {
	var timeout <-chan time.Time
	stopping := r.server.sink.Draining().Done()
	var gone <-chan struct{}
	switch {
	case !r.admitted:
		if r.deadline.IsZero() {
			r.deadline = time.Now().Add(r.server.settings.Wait)
		}
		left := time.Until(r.deadline)
		if left <= 0 {
			return refusal
		}
		stopping = r.server.stopping
		timeout = time.After(min(left, recheck))
		gone = r.conn.Gone()
	case r.fromWriter():
		timeout = time.After(recheck)
		gone = r.conn.Gone()
	default: // a sender that has only closed its own half still wants the rest taken
	}
	select {
	case <-refusal.Retry:
	case <-timeout:
	case <-gone:
		return refusal
	case <-stopping:
		return errStopping
	}
	return nil
}
