package engine

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// sinkOf returns the sink of a pipeline's first input.
func (r *rig) sinkOf(pipeline string) intake.Sink {
	return r.current.Load().byName[pipeline].parts.Load().inputs[0]
}

// The bubble's clock moves only while the filters sleep, which stands for their work.
func TestBadFilterDelaysANeighbourByMilliseconds(t *testing.T) {
	for name, c := range map[string]struct {
		filter string
		work   time.Duration
		err    error
		within time.Duration
	}{
		"slow":             {"bad", time.Millisecond, nil, turnTime + groupTime},
		"one slow event":   {"bad", time.Second, nil, 2 * stallTime},
		"failing":          {"bad", 0, errors.New("not now"), 0},
		"waiting for long": {"blockingBad", time.Second, nil, 0},
	} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.logLevel = slog.LevelError
			r.adjust = func(plan *config.Plan) { plan.Workers = 2 }
			r.stateless(c.filter, func(ctx context.Context, _ *event.Event) error {
				select {
				case <-time.After(c.work):
					return c.err
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			filtered := make(chan time.Time, 1)
			r.stateless("good", func(context.Context, *event.Event) error {
				filtered <- time.Now()
				return nil
			})
			r.configure("shutdown_timeout = '1s'", withFilters(c.filter)+"[[pipeline]]\nname = 'neighbour'\n"+withFilters("good"))
			r.start()
			r.sink = r.sinkOf("main")
			for range 8 {
				r.sink.Emit(r.line(numbers(0, 1000)...), nil)
			}
			time.Sleep(100*time.Millisecond + time.Microsecond)
			status := r.status()
			if f := status.Filters[0]; status.Filtering.Oldest.IsZero() || f.BusySince.IsZero() || (f.Failure != nil) != (c.err != nil) {
				t.Errorf("%s: the status does not name the filter: %+v", name, f)
			}

			r.sink = r.sinkOf("neighbour")
			sent := time.Now()
			r.sink.Emit(r.line("a"), nil)
			if waited := (<-filtered).Sub(sent); waited > c.within {
				t.Errorf("%s: the neighbour waited %v", name, waited)
			}
			r.stopClean()
		})
	}
}

// multiply adds a filter that makes each event whose message starts with "x" into many.
func (r *rig) multiply(id string, copies int) {
	r.stateless(id, func(_ context.Context, e *event.Event) error {
		for i := 1; i < copies && strings.HasPrefix(e.Message().String(), "x"); i++ {
			e.Clone()
		}
		return nil
	})
}

func TestStuckPipelineOverdrawsLittleHoweverItsEventsGrow(t *testing.T) {
	for _, c := range []struct {
		fromWriter, stop bool
		copies, events   int
	}{{false, false, 100, 200}, {true, false, 100, 200}, {false, false, 20_000, 1}, {true, true, 20_000, 1}} {
		inBubble(t, func(t *testing.T, r *rig) {
			const budget, batches = 1 << 20, 3
			fromWriter, copies, events := c.fromWriter, c.copies, c.events
			r.adjust = func(plan *config.Plan) {
				plan.Workers = 4
				plan.Inputs = budget
				plan.Queues = 2 * budget
			}
			delivered, flowing := r.count(), make(chan struct{})
			accept := r.write
			r.write = func(ctx context.Context, id string, d *sdk.Delivery) error {
				if !wait.For(ctx, flowing) {
					return ctx.Err()
				}
				return accept(ctx, id, d)
			}
			r.multiply("multiply", copies)
			r.configure("", withFilters("multiply"))
			r.start()
			r.sink.Emit(r.line(numbers(0, 500)...), nil) // so that the growth comes as a surprise
			synctest.Wait()
			var all []*event.Batch
			for range batches {
				all = append(all, r.line(strings.Fields(strings.Repeat(strings.Repeat("x", 200)+" ", events))...))
			}
			for i, batch := range all {
				if !fromWriter {
					r.sink.Emit(batch, nil)
				} else if err := r.sink.EmitFrom(intake.WriterEntry{Stamp: event.Stamp{Writer: "w", Sequence: uint64(i + 1)}, Batch: batch, MaxWriters: 1}, nil); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(time.Second)
			if status := r.status(); status.Memory.Used > budget*3/2 || !status.Filtering.AwaitsMemory {
				t.Errorf("%+v: it holds %d bytes of %d, with %+v", c, status.Memory.Used, budget, status.Filtering)
			}
			if c.stop {
				r.stopClean()
			}
			close(flowing)
			if c.stop {
				r.start()
			}
			r.stopClean()
			if used := r.status().Scratch.Used; used != 0 {
				t.Errorf("%+v: %d bytes of scratch disk are still held", c, used)
			}
			if want := int64(500 + batches*events*copies); delivered.Load() != want {
				t.Errorf("%+v: %d events were delivered, want %d", c, delivered.Load(), want)
			}
		})
	}
}

func TestPipelineWithALookupGetsItsShareOfBusyWorkers(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.logLevel = slog.LevelError
		r.adjust = func(plan *config.Plan) { plan.Workers = 1 }
		var ours, theirs atomic.Int64
		for id, count := range map[string]*atomic.Int64{"ours": &ours, "theirs": &theirs} {
			r.stateless(id, func(context.Context, *event.Event) error {
				time.Sleep(500 * time.Microsecond)
				count.Add(1)
				return nil
			})
		}
		r.stateless("blocking", func(context.Context, *event.Event) error { return nil })
		keys := withFilters("blocking", "ours")
		neighbours := []string{"a", "b", "c"}
		for _, name := range neighbours {
			keys += "[[pipeline]]\nname = '" + name + "'\n" + withFilters("theirs")
		}
		r.configure("", keys)
		r.start()
		for _, name := range append(neighbours, "main") {
			r.sink = r.sinkOf(name)
			r.sink.Emit(r.line(numbers(0, 1000)...), nil)
		}
		time.Sleep(time.Second)
		if each := theirs.Load() / 3; ours.Load() < each*3/4 {
			t.Errorf("it filtered %d events, and each neighbour %d", ours.Load(), each)
		}
		r.stopClean()
	})
}
