package sdktest

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

// drainTime is how long a stopping input may wait for its events to be safe before it is told that
// they never will be. It stands for the daemon's shutdown_timeout.
const drainTime = 2 * time.Second

// Input is a running input. Its events are not safe until the test says so.
type Input struct {
	Place
	t            testing.TB
	sink         sink
	close        func()
	stop, giveUp context.CancelFunc
	ended        chan struct{}
	err          error
}

// RunInput builds, opens and runs an input, or fails the test. It is stopped when the test ends.
func RunInput(t testing.TB, spec sdk.Spec[sdk.Input], config string, place ...Place) *Input {
	t.Helper()
	in := &Input{t: t, ended: make(chan struct{})}
	in.sink.emitted, in.sink.wanted = make(chan struct{}, 1), make(chan struct{})
	var input sdk.Input
	input, in.Place, in.close = open(t, spec, config, place, nil)
	in.sink.labeler = wire.NewLabeler(spec.Name)
	in.sink.Log = newLog(t)
	in.sink.Lifetime, in.giveUp = context.WithCancel(context.Background())
	var ctx context.Context
	ctx, in.stop = context.WithCancel(context.Background())
	in.sink.stopping = ctx.Done()
	go func() {
		defer close(in.ended)
		if err := input.Run(ctx, &in.sink); ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
			in.err = err
		}
	}()
	t.Cleanup(func() { _ = in.Stop() })
	return in
}

// Next waits for the next n events, which have the spec's name in "@metadata.input". NewBatch gives
// the input batches only during Next, and when it is stopping.
func (in *Input) Next(n int) []*event.Event {
	in.t.Helper()
	deadline := time.After(patience)
	for ended := false; ; {
		if events, have := in.sink.take(n); have >= n {
			return events
		} else if ended {
			in.t.Fatalf("the input's run ended after %d of %d events, with the error %v", have, n, in.err)
		}
		select {
		case in.sink.wanted <- struct{}{}:
		case <-in.sink.emitted:
		case <-in.ended:
			ended = true
		case <-deadline:
			in.t.Fatalf("the input did not emit %d events within %v", n, patience)
		}
	}
}

// MarkSafe tells the input that all that it has emitted is safe.
func (in *Input) MarkSafe() { in.sink.settle(nil) }

// Stop ends the run, tells the input that the events not marked safe never will be, and closes it.
// It returns the run's error.
func (in *Input) Stop() error {
	in.t.Helper()
	in.stop()
	select {
	case <-in.ended:
	case <-time.After(drainTime):
	}
	in.giveUp()
	in.sink.settle(errStopped)
	select {
	case <-in.ended:
	case <-time.After(patience):
		in.t.Fatalf("the input's Run did not return within %v of its context's end", patience)
	}
	in.sink.settle(errStopped)
	in.close()
	return in.err
}

var errStopped = errors.New("the test stopped before the events were safe")

var _ intake.Sink = (*sink)(nil)

type sink struct {
	standalone.Sink
	wanted, emitted chan struct{}
	stopping        <-chan struct{}

	mu      sync.Mutex
	labeler *wire.Labeler
	events  []*event.Event
	unsafe  []func(error)
}

func (s *sink) NewBatch(ctx context.Context, size int) (*event.Batch, error) {
	select {
	case <-s.wanted:
	case <-s.stopping:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return event.NewHeapBatch(cmp.Or(size, 64<<10)), nil
}

func (s *sink) Emit(batch *event.Batch, safe func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch != nil {
		for part := range s.labeler.Spans(batch.Span()) {
			for e := range event.Events(part) {
				s.events = append(s.events, event.New().Insert(e))
			}
		}
		batch.Free()
	}
	if safe != nil {
		s.unsafe = append(s.unsafe, safe)
	}
	select {
	case s.emitted <- struct{}{}:
	default:
	}
}

// take returns the next n events, if it has that many.
func (s *sink) take(n int) (events []*event.Event, have int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	have = len(s.events)
	if have >= n {
		events, s.events = s.events[:n:n], s.events[n:]
	}
	return events, have
}

func (s *sink) settle(err error) {
	s.mu.Lock()
	unsafe := s.unsafe
	s.unsafe = nil
	s.mu.Unlock()
	for _, safe := range unsafe {
		safe(err)
	}
}
