package engine

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const relay = "input = [{ type = 'fake' }]\noutput = [{ type = 'fake', id = 'out' }]\n"

func TestOutputThatHangsDelaysNeitherSavingNorTheExit(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		r.write = func(context.Context, string, *sdk.Delivery) error {
			<-release
			return nil
		}
		r.closed = func(id string) {
			if id == "out" && !wait.IsClosed(release) {
				t.Error("the output was closed during a write")
			}
		}
		r.configure("shutdown_timeout = '10s'", relay)
		r.start()
		r.sink.Emit(r.line("a"), nil)
		began := time.Now()
		r.stop()
		if took := time.Since(began); took > 10*time.Second+minStopTimeout {
			t.Errorf("the stop took %v", took)
		}
		close(release)
		synctest.Wait()

		delivered := r.count()
		r.start()
		r.stop()
		if delivered.Load() != 1 {
			t.Errorf("%d events were saved, want 1", delivered.Load())
		}
	})
}

func TestSavingBeginsInTimeToFilterWhatAStuckOutputHeldBack(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.write = func(ctx context.Context, _ string, _ *sdk.Delivery) error {
			<-ctx.Done()
			return ctx.Err()
		}
		r.configure("shutdown_timeout = '25s'", strings.Replace(relay, "id =", "max_queued_events = 1, id =", 1))
		const events = 10
		r.drain = func(sink intake.Sink) error {
			for range events { // each is read once the log has the one before, and is slow to come
				sink.Emit(r.line("a"), nil)
				<-r.current.Load().pipelines[0].scheduler.local.empty()
				time.Sleep(time.Second)
			}
			return nil
		}
		r.start()
		began := time.Now()
		r.stop()
		if time.Since(began) > 25*time.Second {
			t.Errorf("the stop took %v", time.Since(began))
		}

		delivered := r.count()
		r.drain = func(intake.Sink) error { return nil }
		r.start()
		r.stop()
		if delivered.Load() != events {
			t.Errorf("%d events were saved, want %d", delivered.Load(), events)
		}
	})
}

func TestEventsInAFilterThatHangsAreSavedAndFilteredAfterTheNextStart(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered, release := r.record(), make(chan struct{})
		r.stateless("hangs", func(_ context.Context, e *event.Event) error {
			if e.Message().String() == "b" {
				<-release
			}
			e.Tag("filtered")
			return nil
		})
		r.configure("shutdown_timeout = '10s'", withFilters("hangs"))
		var logged strings.Builder
		r.logCopy = &logged
		r.start()
		r.sink.Emit(r.line("a", "b", "c"), nil)
		r.sink.Emit(r.line("d"), nil)
		began := time.Now()
		r.stop()
		if took := time.Since(began); took > 10*time.Second+minStopTimeout {
			t.Errorf("the stop took %v", took)
		}
		close(release)
		synctest.Wait()
		if used := r.Status().Budgets[0].Used; used != 0 {
			t.Errorf("%d bytes are held after the filter has returned", used)
		}
		if strings.Contains(logged.String(), "level=ERROR") {
			t.Error("a stop that saved everything logged an error")
		}

		r.start()
		r.sink.Emit(r.line("e"), nil)
		r.stopClean()
		delivered.expect(t, "a filtered", "b filtered", "c filtered", "d filtered", "e filtered")
	})
}

func TestStopSavesEventsWhereTheyAreInTheChain(t *testing.T) {
	for _, queue := range []string{"memory", "wal"} {
		inBubble(t, func(t *testing.T, r *rig) {
			delivered, broken := r.record(), true
			r.counter("count", 0)
			r.stateless("fails", func(_ context.Context, e *event.Event) error {
				if broken {
					return errors.New("not now")
				}
				e.Tag("fails")
				return nil
			})
			r.configure("", withFilters("count", "fails")+"queue = '"+queue+"'")
			r.start()
			acknowledged := make(chan error, 1)
			r.sink.Emit(r.line("a", "b"), func(err error) { acknowledged <- err })
			r.stopClean()
			if err := <-acknowledged; err != nil {
				t.Errorf("%s: the sender got %v", queue, err)
			}

			broken = false
			r.start()
			r.stopClean()
			// The first group was one event, and only that one reached the first run's counter.
			delivered.expect(t, "a fails", "last=1 fails", "b fails", "last=1 fails")
		})
	}
}

func TestOutputThatCannotBeWrittenEndsTheDaemonAtOnceAndLosesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.write = func(context.Context, string, *sdk.Delivery) error { return intake.ErrUnwritable }
		r.configure("", relay)
		r.start()
		began := time.Now()
		r.sink.Emit(r.line("a"), nil)
		<-r.Failed()
		if err := r.Stop(t.Context()); !errors.Is(err, intake.ErrUnwritable) || time.Since(began) > time.Second {
			t.Errorf("the stop returned %v after %v", err, time.Since(began))
		}
		delivered := r.record()
		r.start()
		r.stopClean()
		delivered.expect(t, "a")
	})
}

func TestStopLeavesNoDescriptorOpen(t *testing.T) {
	r := newRig(t)
	r.counter("count", time.Millisecond)
	r.configure("", withFilters("count")+"queue = 'wal'")
	run := func() int {
		r.start()
		r.sink.Emit(r.line("a"), nil)
		r.stopClean()
		open, err := os.ReadDir("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(open)
	}
	if first, second := run(), run(); second > first {
		t.Errorf("%d descriptors were open after one run, and %d after two", first, second)
	}
}

func TestInputThatIsCutOffMakesTheStopFail(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.drain = func(sink intake.Sink) error {
			<-sink.Draining().Done()
			return errors.New("some bytes are unread")
		}
		r.configure("", relay)
		r.start()
		if err := r.Stop(t.Context()); err == nil || !strings.Contains(err.Error(), "are lost") {
			t.Errorf("got %v", err)
		}
	})
}

func TestStopDoesNotWaitPastItsTimeForAReload(t *testing.T) {
	r, opening := newRig(t), make(chan struct{})
	r.open = func(ctx context.Context, id string) error {
		if id != "slow" {
			return nil
		}
		close(opening)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Minute):
			return errors.New("it was left to finish")
		}
	}
	r.configure("shutdown_timeout = '100ms'", relay)
	r.start()
	r.configure("", strings.Replace(relay, "'out'", "'slow'", 1))
	reloaded := make(chan error, 1)
	go func() { reloaded <- r.Reload(context.Background()) }()
	<-opening
	r.stop()
	if err := <-reloaded; !errors.Is(err, context.Canceled) {
		t.Errorf("the reload ended with %v", err)
	}
}

// slowCondition holds for every event, after a second.
type slowCondition struct{}

func (slowCondition) String() string { return "slow" }

func (slowCondition) Match(*event.Event) bool {
	time.Sleep(time.Second)
	return true
}

func TestStopLosesNothingBehindAnOutputsSlowCondition(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.record()
		r.configure("shutdown_timeout = '2s'", relay)
		c, err := r.load()
		if err != nil {
			t.Fatal(err)
		}
		c.Pipelines[0].Outputs[0].Condition = slowCondition{}
		r.Daemon = New(c, Options{Log: slog.New(slog.DiscardHandler)})
		if err := r.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		r.sink = <-r.sinks
		r.sink.Emit(r.line(numbers(0, 30)...), nil)
		r.sink.Emit(r.line(numbers(30, 60)...), nil)
		r.stopClean()

		r.start()
		r.stopClean()
		delivered.expect(t, numbers(0, 60)...)
	})
}
