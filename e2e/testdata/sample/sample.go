// Package sample has components that tests run both in-process and as plugins.
package sample

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/app/builtin"
	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Components returns the built-in components, with the input "replay", the filters "shape" and
// "count", and the output "record".
func Components() app.Components {
	c := builtin.All()
	c.Inputs = append(c.Inputs, sdk.NewSpec("replay", "Emits a file.", func(r replay) (sdk.Input, error) { return r, nil }))
	c.Filters = append(c.Filters,
		sdk.NewSpec("shape", "Does as events say.", func(struct{}) (sdk.Filter, error) { return shape{}, nil }),
		sdk.NewSpec("count", "Counts events.", func(s countSettings) (sdk.Filter, error) { return &count{countSettings: s}, nil }))
	output := sdk.NewSpec("record", "Writes events at checkpoints.", func(s recordSettings) (sdk.Output, error) {
		return &record{recordSettings: s}, nil
	})
	output.Defaults = map[string]string{"max_in_flight": "1024", "path": "recorded"}
	output.Fixed = []string{"when_full"}
	c.Outputs = append(c.Outputs, output)
	return c
}

// replay emits a file as one JSON text, and ends.
type replay struct {
	Path sdk.FilePath `toml:"path" required:"true"`
}

func (r replay) Run(ctx context.Context, sink sdk.Sink) error {
	text, err := os.ReadFile(string(r.Path))
	if err != nil {
		return err
	}
	batch, err := sink.NewBatch(ctx, 0)
	if err != nil {
		return err
	}
	batch.AppendJSON(text)
	sink.Emit(batch, nil)
	return nil
}

// shape does to each event what its "do" says.
type shape struct{}

func (shape) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		switch e.Get(event.PathOf("do")).String() {
		case "drop":
			e.Drop()
		case "clone":
			e.Clone().Tag("copy")
		case "mark":
			e.Set(event.PathOf("@metadata", "marked"), event.Boolean(true))
		case "grow":
			e.Set(event.PathOf("padding"), event.Text(strings.Repeat("x", 100<<10)))
		case "explode":
			e.Set(event.PathOf("padding"), event.Text(strings.Repeat("x", 30<<20)))
		case "panic":
			e.Set(event.PathOf("begun"), event.Boolean(true))
			panic("it was asked to")
		}
	}
	return nil
}

type countSettings struct {
	Every time.Duration `toml:"every"`
}

// count numbers events from 1 in "number", and emits {"count": N, "last": BOOL}. It leaves the file
// "opened" in its folder, and "late" there if it is measured after Close.
type count struct {
	countSettings
	env    sdk.Env
	seen   atomic.Int64
	closed atomic.Bool
}

const countState = 64

func (c *count) Open(_ context.Context, env sdk.Env) error {
	c.env = env
	if refusal := env.Memory.Reserve(countState, accounting.Pinned); refusal != nil {
		return refusal
	}
	return errors.Join(os.MkdirAll(env.Dir, 0o700), os.WriteFile(filepath.Join(env.Dir, "opened"), nil, 0o600))
}

func (c *count) Close() error {
	c.closed.Store(true)
	c.env.Memory.Release(countState, accounting.Pinned)
	time.Sleep(20 * time.Millisecond) // for a late Measure to show itself
	return nil
}

func (c *count) Measure() []sdk.Metric {
	if c.closed.Load() {
		_ = os.WriteFile(filepath.Join(c.env.Dir, "late"), nil, 0o600)
	}
	return []sdk.Metric{{Name: "counted_total", Help: "Events that were counted.", Value: float64(c.seen.Load())}}
}

func (*count) Serial() bool { return true }

func (c *count) Interval() time.Duration { return c.Every }

func (c *count) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		if e.Get(event.PathOf("do")).String() == "panic in count" {
			panic("it was asked to")
		}
		e.Set(event.PathOf("number"), event.Int(c.seen.Add(1)))
	}
	return nil
}

func (c *count) Emit(_ context.Context, out *event.Batch, last bool) (bool, error) {
	out.AppendJSON(fmt.Appendf(nil, `{"count":%d,"last":%v}`, c.seen.Load(), last))
	return false, nil
}

type recordSettings struct {
	Path       sdk.FilePath  `toml:"path"`
	RetryAfter time.Duration `toml:"retry_after"`
}

// record defers its answers until it is flushed, and then appends each event to a file as a JSON
// array of its fields and its metadata. It rejects an event whose "do" is "reject".
//
// With retry_after it defers the first attempt and then asks for that delay, and records only how
// long it was until the second.
type record struct {
	recordSettings
	mu       sync.Mutex
	lines    []byte
	receipts []*sdk.Receipt
	asked    time.Time
}

func (r *record) Write(_ context.Context, d *sdk.Delivery) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.RetryAfter > 0 && d.ID.Attempt == 1 {
		r.asked = time.Now()
		receipt := d.Defer()
		time.AfterFunc(50*time.Millisecond, func() { receipt.Done(&sdk.RetryAfter{Err: errors.New("busy"), Delay: r.RetryAfter}) })
		return nil
	}
	if r.RetryAfter > 0 {
		return os.WriteFile(string(r.Path), []byte(time.Since(r.asked).String()), 0o600)
	}
	for e := range d.Events() {
		if e.Get(event.PathOf("do")).String() == "reject" {
			d.Reject(e.Offset(), "it was asked to")
			continue
		}
		r.lines = fmt.Appendf(r.lines, "[%s,%s]\n", e.AppendJSON(nil), e.Get(event.PathOf("@metadata")).AppendJSON(nil))
	}
	r.receipts = append(r.receipts, d.Defer())
	return nil
}

func (r *record) Flush(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := os.OpenFile(string(r.Path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.Write(r.lines)
		err = errors.Join(err, file.Close())
	}
	for _, receipt := range r.receipts {
		receipt.Done(err)
	}
	r.lines = nil
	r.receipts = nil
	return err
}
