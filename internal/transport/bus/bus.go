// Package bus carries events from one pipeline of a daemon to another. A pipeline input listens at an
// address, and pipeline outputs send to it. The bus holds no events.
package bus

import (
	"context"
	"sync"

	"github.com/pipeline/pipeline/core/event"
)

// Provider is how a component finds its daemon's bus. An input's sink and an output's Env.Queue are one.
type Provider interface{ Bus() *Bus }

// Receiver takes all the events of a named pipeline's spans, or none. It waits for room until ctx ends.
// If it returns nil it calls safe, as sdk.Sink's Emit does. It is called concurrently.
type Receiver func(ctx context.Context, from string, spans []event.Span, safe func(error)) error

// Bus is the addresses of one daemon. Its zero value is ready, and it is safe for concurrent use.
type Bus struct {
	mu        sync.Mutex
	listeners map[string]*listener
	holds     map[string]int
	changed   chan struct{} // closed at the next change of either, if anybody waits
}

type listener struct {
	receive Receiver
	open    context.Context // ends when the listener has left the bus
	calls   sync.WaitGroup
}

// Listen gives receive what is sent to an address until stop ends, and after that for as long as the
// address is held, unless deadline ends too. It returns once no call to receive is under way.
func (b *Bus) Listen(stop, deadline context.Context, address string, receive Receiver) {
	open, leave := context.WithCancel(context.Background())
	l := &listener{receive: receive, open: open}
	b.change(func() { b.listeners[address] = l })

	<-stop.Done()
	_ = b.await(deadline, func() bool { return b.holds[address] == 0 }) // it leaves either way
	b.change(func() { delete(b.listeners, address) })
	leave()
	l.calls.Wait()
}

// Hold keeps the listeners at some addresses from stopping, until release is called. It is for a sender
// that is stopping too, and has events to hand over first.
func (b *Bus) Hold(addresses []string) (release func()) {
	add := func(n int) {
		for _, address := range addresses {
			b.holds[address] += n
			if b.holds[address] == 0 {
				delete(b.holds, address)
			}
		}
	}
	b.change(func() { add(+1) })
	return sync.OnceFunc(func() { b.change(func() { add(-1) }) })
}

// Await returns once something listens at an address, or with an error once ctx ends.
func (b *Bus) Await(ctx context.Context, address string) error {
	return b.await(ctx, func() bool { return b.listeners[address] != nil })
}

// Send gives events to the [Receiver] at an address. It waits for one to come, and for the next if that
// one leaves, as it does in a reload.
func (b *Bus) Send(ctx context.Context, address, from string, spans []event.Span, safe func(error)) error {
	for {
		var l *listener
		err := b.await(ctx, func() bool {
			l = b.listeners[address]
			if l != nil {
				l.calls.Add(1)
			}
			return l != nil
		})
		if err != nil {
			return err
		}
		err = l.call(ctx, from, spans, safe)
		if err == nil || ctx.Err() != nil || l.open.Err() == nil {
			return err
		}
	}
}

func (l *listener) call(ctx context.Context, from string, spans []event.Span, safe func(error)) error {
	defer l.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	return l.receive(ctx, from, spans, safe)
}

// change calls apply with the mutex held, and wakes those who wait.
func (b *Bus) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[string]*listener{}
		b.holds = map[string]int{}
	}
	apply()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// await calls done with the mutex held, now and after each change, until it reports true.
func (b *Bus) await(ctx context.Context, done func() bool) error {
	for {
		b.mu.Lock()
		if done() {
			b.mu.Unlock()
			return nil
		}
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
