package engine

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/internal/intake"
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
			if id == "out" && !isClosed(release) {
				t.Error("the output was closed during a write")
			}
		}
		r.configure("shutdown_timeout = '10s'", relay)
		r.start()
		r.sink.Emit(r.line("a"), nil)
		began := time.Now()
		r.stop()
		if took := time.Since(began); took > 10*time.Second+leastPatience {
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
				<-r.current.Load().pipelines[0].local.empty()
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

func TestFilterThatHangsMakesTheStopFail(t *testing.T) {
	r, release := newRig(t), make(chan struct{})
	defer close(release)
	r.filter = func() error {
		<-release
		return nil
	}
	r.configure("shutdown_timeout = '100ms'", relay+"filter = [{ type = 'fake' }]")
	r.start()
	r.sink.Emit(r.line("a"), nil)
	if err := r.Stop(t.Context()); err == nil || !strings.Contains(err.Error(), "are lost") {
		t.Errorf("got %v", err)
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
