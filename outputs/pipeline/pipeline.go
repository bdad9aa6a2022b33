// Package pipeline is the output that hands events to other pipelines of the same daemon.
package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/internal/transport/bus"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// absentAfter is how long an address may be without its input before a delivery fails, and so shows
	// in the log and the status.
	absentAfter = 3 * time.Second
	// lastAnswers is how long a closing output waits for pipelines that are saving its events. What they
	// have not confirmed by then is sent again.
	lastAnswers = 2 * time.Second
)

type settings struct {
	SendTo []string `toml:"send_to" required:"true" help:"The addresses of pipeline inputs. Each gets every event."`
}

// BusDestinations tells the config which inputs this output feeds.
func (s settings) BusDestinations() []string { return s.SendTo }

// Spec describes the pipeline output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("pipeline", "Hands events to other pipelines of this daemon, and accepts them once they are safe there.", build)
	// A delivery must fit in the other pipeline's input memory at once, and may be answered only when
	// that pipeline has delivered it.
	spec.Defaults = map[string]string{"batch.max_size": "128KiB", "batch.linger": "1ms", "max_in_flight": "1024"}
	return spec
}

func build(s settings) (sdk.Output, error) {
	for i, address := range s.SendTo {
		if slices.Contains(s.SendTo[:i], address) {
			return nil, sdk.Invalid(fmt.Sprintf("send_to.%d", i), "%q is there twice: remove one", address)
		}
	}
	return &output{addresses: s.SendTo}, nil
}

type output struct {
	addresses []string
	pipeline  string
	bus       *bus.Bus

	unanswered sync.WaitGroup
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.pipeline = env.Pipeline
	o.bus = env.Queue.(bus.Provider).Bus()
	return nil
}

// Write waits for room in each pipeline, and leaves the answer for when all have the events safe.
func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	if err := o.awaitInputs(ctx); err != nil {
		return err
	}
	a := &answer{waiting: len(o.addresses) + 1}
	for _, address := range o.addresses {
		if err := o.bus.Send(ctx, address, o.pipeline, d.Spans, a.confirm); err != nil {
			return fmt.Errorf("cannot send to %q: %w", address, err)
		}
	}
	receipt := d.Defer()
	o.unanswered.Add(1)
	a.done = func(err error) {
		receipt.Done(err)
		o.unanswered.Done()
	}
	a.confirm(nil)
	return nil
}

// awaitInputs comes before any sending, so that one address which is absent causes no repeats at others.
func (o *output) awaitInputs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, absentAfter)
	defer cancel()
	for _, address := range o.addresses {
		if o.bus.Await(ctx, address) != nil {
			return fmt.Errorf("no pipeline input is running at the address %q", address)
		}
	}
	return nil
}

func (o *output) Close() error {
	answered := make(chan struct{})
	go func() {
		o.unanswered.Wait() // each pipeline answers when it closes, at the latest
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(lastAnswers):
	}
	return nil
}

// answer gathers the confirmations of one delivery: one from each address, and one from Write, which sets
// done before it gives its own.
type answer struct {
	mu      sync.Mutex
	waiting int
	err     error
	done    func(error)
}

func (a *answer) confirm(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.err = err
	}
	a.waiting--
	if a.waiting == 0 {
		a.done(a.err)
	}
}
