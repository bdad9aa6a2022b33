package engine

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig runs a daemon whose components, all of the type "fake", do as the test says. Each is known by
// its `id`.
type rig struct {
	*Daemon
	t        *testing.T
	path     string
	logLevel slog.Level
	logCopy  io.Writer // gets the daemon's log too

	open   func(ctx context.Context, id string) error
	write  func(ctx context.Context, id string, d *sdk.Delivery) error
	filter func() error
	// filters makes the filters of the types "custom" and "blocking", by their id.
	filters map[string]func() sdk.Filter
	adjust  func(*config.Plan)
	drain   func(intake.Sink) error // an input that was told to stop
	closed  func(id string)
	sinks   chan intake.Sink // of each input that starts
	sink    intake.Sink      // of the first
}

type fakeSettings struct {
	ID      string `toml:"id"`
	Listen  string `toml:"listen"`
	Owns    string `toml:"owns"`
	Version int    `toml:"version"`
}

func (s fakeSettings) Resources() []sdk.Resource {
	if s.Owns != "" {
		return []sdk.Resource{{Kind: sdk.Exclusive, Name: s.Owns, Key: "owns"}}
	}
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
	return &rig{t: t, path: filepath.Join(t.TempDir(), "pipelines.toml"), sinks: make(chan intake.Sink, 16), logCopy: io.Discard,
		open:   func(context.Context, string) error { return nil },
		write:  func(context.Context, string, *sdk.Delivery) error { return nil },
		drain:  func(intake.Sink) error { return nil },
		closed: func(string) {}, filters: map[string]func() sdk.Filter{}, adjust: func(*config.Plan) {}}
}

// configure writes a config of one pipeline, with the given keys.
func (r *rig) configure(top, keys string) {
	r.t.Helper()
	if err := os.WriteFile(r.path, []byte(top+"\n[[pipeline]]\nname = 'main'\n"+keys), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) load() (*config.Config, error) {
	build := func(s fakeSettings) (sdk.Filter, error) { return r.filters[s.ID](), nil }
	blocking := sdk.NewSpec("blocking", "", build)
	blocking.Blocking = true
	filters := append(fakes[sdk.Filter](r), sdk.NewSpec("custom", "", build), blocking)
	c, err := toml.Load(r.path, config.Catalog{Inputs: fakes[sdk.Input](r), Filters: filters, Outputs: fakes[sdk.Output](r)})
	if err == nil {
		r.adjust(&c.Plan)
	}
	return c, err
}

func (r *rig) start() {
	r.t.Helper()
	c, err := r.load()
	if err != nil {
		r.t.Fatal(err)
	}
	handler := slog.NewTextHandler(io.MultiWriter(r.t.Output(), r.logCopy), &slog.HandlerOptions{Level: r.logLevel})
	r.Daemon = New(c, Options{Log: slog.New(handler), Load: r.load})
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

// stopClean is stop, for tests in which nothing hangs. All memory must be back.
func (r *rig) stopClean() {
	r.t.Helper()
	r.stop()
	for _, budget := range r.Status().Budgets {
		if budget.Used != 0 {
			r.t.Errorf("%d bytes of the %s budget are still held", budget.Used, budget.Name)
		}
	}
}

func (r *rig) reload(keys string) {
	r.t.Helper()
	r.configure("", keys)
	if err := r.Reload(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

// status returns that of the first pipeline.
func (r *rig) status() PipelineStatus { return r.current.Load().pipelines[0].status() }

// line returns a batch with an event for each text.
func (r *rig) line(texts ...string) *event.Batch {
	r.t.Helper()
	batch, err := r.sink.NewBatch(r.t.Context(), 1)
	if err != nil {
		r.t.Fatal(err)
	}
	for _, text := range texts {
		batch.AppendLine([]byte(text), 0)
	}
	return batch
}

// record has the outputs accept everything, and keeps each event's message, followed by its tags if any.
func (r *rig) record() *transcript {
	delivered := new(transcript)
	r.write = func(_ context.Context, _ string, d *sdk.Delivery) error {
		for e := range d.Events() {
			text := e.Message().String()
			for tag := range e.Get(event.PathOf("tags")).Elements() {
				text += " " + tag.String()
			}
			delivered.add(text)
		}
		return nil
	}
	return delivered
}

// transcript is a list of texts that is safe for concurrent use.
type transcript struct {
	mu    sync.Mutex
	texts []string
}

func (tr *transcript) add(text string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.texts = append(tr.texts, strings.Clone(text))
}

func (tr *transcript) all() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.texts)
}

func (tr *transcript) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := tr.all(); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// eachEvent is a stateless filter. It ends at the first error.
type eachEvent func(ctx context.Context, e *event.Event) error

func (f eachEvent) Filter(ctx context.Context, events []*event.Event) error {
	for _, e := range events {
		if err := f(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

type serial struct{ eachEvent }

func (serial) Serial() bool { return true }

func (r *rig) stateless(id string, f eachEvent) { r.filters[id] = func() sdk.Filter { return f } }
func (r *rig) serial(id string, f eachEvent)    { r.filters[id] = func() sdk.Filter { return serial{f} } }

// tagger adds a stateless filter that tags events with its id.
func (r *rig) tagger(id string) {
	r.stateless(id, func(_ context.Context, e *event.Event) error {
		e.Tag(id)
		return nil
	})
}

// withFilters returns the keys of a relay with filters. Each is an id, and perhaps ", key = value" for
// more keys. One whose id starts with "blocking" has that type.
func withFilters(filters ...string) string {
	var tables []string
	for _, filter := range filters {
		id, keys, hasKeys := strings.Cut(filter, ",")
		kind := "custom"
		if strings.HasPrefix(id, "blocking") {
			kind = "blocking"
		}
		if hasKeys {
			keys = "," + keys
		}
		tables = append(tables, fmt.Sprintf("{ type = %q, name = %q, id = %[2]q%s }", kind, id, keys))
	}
	return relay + "filter = [" + strings.Join(tables, ", ") + "]\n"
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
