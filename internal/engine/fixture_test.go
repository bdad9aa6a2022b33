package engine

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// rig runs a daemon whose components, all of the type "fake", do as the test says. Each is known by
// its `id`.
type rig struct {
	*Daemon
	t    *testing.T
	path string

	open   func(ctx context.Context, id string) error
	write  func(ctx context.Context, id string, d *sdk.Delivery) error
	filter func() error
	drain  func(intake.Sink) error // an input that was told to stop
	closed func(id string)
	sinks  chan intake.Sink // of each input that starts
	sink   intake.Sink      // of the first
}

type fakeSettings struct {
	ID     string `toml:"id"`
	Listen string `toml:"listen"`
}

func (s fakeSettings) Resources() []sdk.Resource {
	if s.Listen == "" {
		return nil
	}
	return []sdk.Resource{{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"}}
}

type fake struct {
	*rig
	id string
}

func (f fake) Open(ctx context.Context, _ sdk.Env) error        { return f.open(ctx, f.id) }
func (f fake) Write(ctx context.Context, d *sdk.Delivery) error { return f.write(ctx, f.id, d) }

func (f fake) Filter(context.Context, []*event.Event) error { return f.filter() }

func (f fake) Close() error {
	f.closed(f.id)
	return nil
}

func (f fake) Run(ctx context.Context, sink sdk.Sink) error {
	f.sinks <- sink.(intake.Sink)
	<-ctx.Done()
	return f.drain(sink.(intake.Sink))
}

func fakes[C any](r *rig) []sdk.Spec[C] {
	return []sdk.Spec[C]{sdk.NewSpec("fake", "", func(s fakeSettings) (C, error) { return any(fake{r, s.ID}).(C), nil })}
}

func newRig(t *testing.T) *rig {
	return &rig{t: t, path: filepath.Join(t.TempDir(), "pipelines.toml"), sinks: make(chan intake.Sink, 16),
		open:   func(context.Context, string) error { return nil },
		write:  func(context.Context, string, *sdk.Delivery) error { return nil },
		drain:  func(intake.Sink) error { return nil },
		closed: func(string) {}}
}

// configure writes a config of one pipeline, with the given keys.
func (r *rig) configure(top, keys string) {
	r.t.Helper()
	if err := os.WriteFile(r.path, []byte(top+"\n[[pipeline]]\nname = 'main'\n"+keys), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() {
	r.t.Helper()
	load := func() (*config.Config, error) {
		return toml.Load(r.path, config.Catalog{Inputs: fakes[sdk.Input](r), Filters: fakes[sdk.Filter](r), Outputs: fakes[sdk.Output](r)})
	}
	c, err := load()
	if err != nil {
		r.t.Fatal(err)
	}
	r.Daemon = New(c, Options{Log: slog.New(slog.NewTextHandler(r.t.Output(), nil)), Load: load})
	if err := r.Start(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	r.sink = <-r.sinks
}

func (r *rig) stop() {
	r.t.Helper()
	if err := r.Stop(context.Background()); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) line(text string) *event.Batch {
	r.t.Helper()
	batch, err := r.sink.NewBatch(r.t.Context(), 1)
	if err != nil {
		r.t.Fatal(err)
	}
	batch.AppendLine([]byte(text), 0)
	return batch
}

// count has the outputs accept everything, and returns the number of events that they get.
func (r *rig) count() *atomic.Int64 {
	events := new(atomic.Int64)
	r.write = func(_ context.Context, _ string, d *sdk.Delivery) error {
		for range d.Events() {
			events.Add(1)
		}
		return nil
	}
	return events
}

// inBubble runs a test on a clock that moves only when everything waits.
func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t)) })
}
