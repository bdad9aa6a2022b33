package engine

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestNewConditionAppliesWhileTheOldOutputIsStillStuck(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.count()
		accept := r.write
		r.write = func(ctx context.Context, id string, d *sdk.Delivery) error {
			if id == "new" {
				return accept(ctx, id, d)
			}
			<-ctx.Done()
			return ctx.Err()
		}
		r.configure("", strings.Replace(relay, "id = 'out'", `id = 'stuck', when = 'message == "old"'`, 1))
		r.start()
		r.sink.Emit(r.line("old"), nil)
		time.Sleep(time.Second)

		r.configure("", strings.Replace(relay, "id = 'out'", `id = 'new', when = 'message == "new"'`, 1))
		reloaded := make(chan error)
		go func() { reloaded <- r.Reload(t.Context()) }()
		synctest.Wait()
		r.sink.Emit(r.line("new"), nil)
		if err := <-reloaded; err != nil {
			t.Error(err)
		}
		r.stop()
		if delivered.Load() != 2 {
			t.Errorf("%d events were delivered, want 2", delivered.Load())
		}
	})
}

func listening(id, address string) string {
	return strings.Replace(relay, "'fake'", "'fake', id = '"+id+"', listen = '"+address+"'", 1)
}

func TestListenerThatCannotOpenLeavesTheOldOneItsConnections(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var closed atomic.Bool
		r.closed = func(string) { closed.Store(true) }
		r.open = func(_ context.Context, id string) error {
			if id == "mistyped" {
				return syscall.EADDRNOTAVAIL
			}
			return nil
		}
		r.configure("", listening("old", "old:5000"))
		r.start()
		defer r.stop()
		r.configure("", listening("mistyped", "mistyped:5000"))
		if err := r.Reload(t.Context()); !errors.Is(err, syscall.EADDRNOTAVAIL) {
			t.Errorf("got %v", err)
		}
		synctest.Wait()
		if closed.Load() {
			t.Error("the old listener was closed")
		}
	})
}

func TestDaemonOutlivesAListenerThatCannotTakeItsPortBack(t *testing.T) {
	r, closed := newRig(t), make(chan struct{})
	r.configure("", listening("old", ":5000"))
	r.closed = func(id string) {
		if id == "old" {
			close(closed)
		}
	}
	r.start()
	defer r.stop()
	open := r.open
	r.open = func(context.Context, string) error {
		if wait.IsClosed(closed) {
			return syscall.EACCES
		}
		return syscall.EADDRINUSE
	}
	r.configure("", listening("new", ":5000"))
	if r.Reload(t.Context()) == nil {
		t.Error("the reload succeeded")
	}
	<-closed
	if r.allInputsEnded() {
		t.Error("the input counts as having reached its end")
	}
	r.open = open
	if err := r.Reload(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestInputOpensOnlyAfterItsPredecessorHasClosed(t *testing.T) {
	for _, outputIsStuck := range []bool{false, true} {
		inBubble(t, func(t *testing.T, r *rig) {
			var calls transcript
			note := func(call, id string) {
				if id == "old" || id == "new" {
					calls.add(call + " " + id)
				}
			}
			r.open = func(_ context.Context, id string) error {
				note("open", id)
				return nil
			}
			r.closed = func(id string) { note("close", id) }
			r.write = func(_ context.Context, id string, _ *sdk.Delivery) error {
				if outputIsStuck && id == "out" {
					return errors.New("it is away")
				}
				return nil
			}
			keys := func(input, output string) string {
				return "input = [{ type = 'fake', ack = 'delivered', id = '" + input + "' }]\noutput = [{ type = 'fake', id = '" + output + "' }]"
			}
			r.configure("", keys("old", "out"))
			r.start()
			r.sink.Emit(r.line("a"), func(error) { calls.add("safe") })
			r.reload(keys("new", "fixed"))
			<-r.sinks
			calls.expect(t, "open old", "safe", "close old", "open new")
			r.stopClean()
		})
	}
}

func TestInputsEventsNameIt(t *testing.T) {
	r := newRig(t)
	var names transcript
	r.stateless("look", func(_ context.Context, e *event.Event) error {
		names.add(e.Get(event.PathOf("@metadata", "input")).String())
		return nil
	})
	r.configure("", withFilters("look"))
	r.start()
	r.sink.Emit(r.line("a"), nil)
	r.stopClean()
	names.expect(t, "fake")
}

func TestRetryAfterOfADeferredAnswerIsHonoured(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		writes := make(chan time.Time, 2)
		r.write = func(_ context.Context, _ string, d *sdk.Delivery) error {
			writes <- time.Now()
			if d.ID.Attempt == 1 {
				receipt := d.Defer()
				go receipt.Done(&sdk.RetryAfter{Delay: 3 * time.Second, Err: errors.New("busy")})
			}
			return nil
		}
		r.configure("", relay)
		r.start()
		r.sink.Emit(r.line("a"), nil)
		if first, second := <-writes, <-writes; second.Sub(first) < 3*time.Second {
			t.Errorf("it was tried again after %v", second.Sub(first))
		}
		r.stopClean()
	})
}
