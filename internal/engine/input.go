package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// input runs one instance of an input, and is its sink.
type input struct {
	pipeline  *pipeline
	config    *config.Input
	logger    *slog.Logger
	counts    *inputCounts
	samples   sampler
	metadata  []byte                    // of the events to which the input gives none
	component atomic.Pointer[component] // nil until it is open

	// predecessors, unless nil, are closed when the inputs that have its folder or its resources are.
	// The reload could not wait for that, and has left it to the input to open itself.
	predecessors []<-chan struct{}

	cancel  context.CancelFunc
	stopped atomic.Bool
	ended   chan struct{} // Run has returned for good
	closed  chan struct{}

	mu    sync.Mutex
	waits map[accounting.Reason]Wait
	// walRetry closes when the WAL has space. retry also closes at shutdown, and is what inputs wait on.
	walRetry, retry <-chan struct{}
}

// inputCounts outlive a reload that replaces the input.
type inputCounts struct {
	events, repeats, codecFailures atomic.Int64
	lastEvent                      atomic.Int64 // Unix nanoseconds, or 0
	rejections                     tally[accounting.Reason]
	refusals                       occurrenceTally[accounting.Reason]
	dropped                        occurrenceTally[string]
}

func (p *pipeline) newInput(settings *config.Input, replaced *input) *input {
	in := &input{
		pipeline: p, config: settings, logger: p.logger.With("input", settings.Name), counts: new(inputCounts),
		metadata: []byte(`{"input":` + strconv.Quote(settings.Name) + `}`), // a name needs no escaping
		waits:    map[accounting.Reason]Wait{},
	}
	if replaced != nil {
		in.counts = replaced.counts
	}
	return in
}

func (in *input) env() sdk.Env { return in.pipeline.env("input", in.config.Name, in.config.Name) }

func (in *input) start() {
	p := in.pipeline
	ctx, cancel := context.WithCancel(context.Background())
	in.cancel = cancel
	in.ended = make(chan struct{})
	in.closed = make(chan struct{})
	if in.predecessors == nil {
		in.component.Store(newComponent(in.config.Instance, in.logger))
	}
	p.emitting.Add(1)
	p.unclosed.Go(func() {
		defer close(in.closed)
		if in.predecessors == nil || in.openLate(ctx) {
			<-p.restored
			in.run(ctx, in.component.Load().instance.(sdk.Input))
		}
		close(in.ended)
		p.daemon.noteInputEnded()

		// It may still have senders to acknowledge, so it stays open until its events are safe.
		safe := make(chan struct{})
		in.Emit(nil, func(error) { close(safe) })
		p.emitting.Done()
		wait.For(p.draining, safe)
		in.component.Load().close()
	})
}

// stop tells the input to end. The caller holds the daemon's control mutex.
func (in *input) stop() {
	if in.stopped.Swap(true) {
		return
	}
	in.cancel()
	p := in.pipeline
	p.stoppedInputs = slices.DeleteFunc(p.stoppedInputs, func(other *input) bool { return wait.IsClosed(other.closed) })
	p.stoppedInputs = append(p.stoppedInputs, in)
}

// openLate opens an instance once the predecessors are closed. It reports false if ctx ends first.
func (in *input) openLate(ctx context.Context) bool {
	in.logger.Warn("the new input will start when the one that it replaces has closed; that one is waiting for its last events to be stored or delivered")
	for _, closed := range in.predecessors {
		if !wait.For(ctx, closed) {
			return false
		}
	}
	for failures := 1; ctx.Err() == nil; failures++ {
		instance, err := in.config.Rebuild()
		if err == nil {
			err = openInstance(ctx, instance, "input", in.env())
		}
		if err == nil {
			in.component.Store(newComponent(instance, in.logger))
			return true
		}
		in.logger.Error("the input cannot be opened; retrying", "error", err)
		wait.Sleep(ctx, wait.Backoff(failures))
	}
	return false
}

func (in *input) run(ctx context.Context, instance sdk.Input) {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := instance.Run(ctx, in)
		if err == nil {
			return
		}
		if errors.Is(err, intake.ErrUnreadable) {
			in.logger.Error("the input failed, and has ended", "error", err)
			in.pipeline.unread.Store(true)
			return
		}
		if ctx.Err() != nil {
			in.logger.Warn("the input failed while stopping", "error", err)
			if in.pipeline.draining.Err() != nil {
				in.pipeline.cutOff.Store(true)
			}
			return
		}
		in.logger.Error("the input failed; restarting it", "error", err)
		if time.Since(started) > 2*wait.MaxBackoff {
			failures = 1
		}
		if !wait.Sleep(ctx, wait.Backoff(failures)) {
			return
		}
	}
}
