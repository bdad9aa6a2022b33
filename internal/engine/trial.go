package engine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// Trial runs events through a pipeline's filters alone, as `pipeline test` and `pipeline try` do. It
// has no timers: emitters are asked for their events only by [Trial.Finish].
type Trial struct {
	filters *filterSet
	scratch *event.Allowance
	traced  func(*chain.Trace) error // nil unless it traces
}

var errTrialInterrupted = errors.New("a filter did not answer in time")

// NewTrial opens new instances of the pipeline's filters, and nothing else. So no trial sees the state
// that another has left in memory.
func NewTrial(ctx context.Context, c *config.Config, settings *config.Pipeline, logger *slog.Logger) (*Trial, error) {
	return newTrial(ctx, c, settings, logger, true)
}

// NewOfflineTrial is [NewTrial], but neither opens nor runs the filters that use the network.
func NewOfflineTrial(ctx context.Context, c *config.Config, settings *config.Pipeline, logger *slog.Logger) (*Trial, error) {
	return newTrial(ctx, c, settings, logger, false)
}

func newTrial(ctx context.Context, c *config.Config, settings *config.Pipeline, logger *slog.Logger, online bool) (*Trial, error) {
	p := New(c, Options{Log: logger}).newPipeline(settings)
	t := &Trial{filters: new(filterSet), scratch: p.daemon.scratch}
	for _, plan := range planFilters(nil, settings.Filters) {
		plan.config = new(*plan.config)
		if plan.config.Spec.Network && !online {
			logger.Warn("a filter that uses the network is skipped; --live runs it", "filter", plan.config.Name)
			plan.config.Instance = chain.Skipped("it uses the network; --live runs it")
			t.filters.list = append(t.filters.list, p.newFilter(plan))
			continue
		}
		env := p.env("filter", plan.config.Name, plan.folder)
		env.InTrial = true
		o := newOpening(&plan.config.Component, "filter", env)
		err := o.rebuild()
		if err == nil {
			err = o.open(ctx)
		}
		if err != nil {
			t.Close()
			return nil, err
		}
		t.filters.list = append(t.filters.list, p.newFilter(plan))
	}
	t.filters = p.newFilterSet(settings.Filters, t.filters.list)
	return t, nil
}

// TraceTo has each event's trace passed to report from now on, in place of its results being returned.
func (t *Trial) TraceTo(report func(*chain.Trace) error) { t.traced = report }

// Filter returns what would be logged for a batch. If ctx ends first, the trial is over.
func (t *Trial) Filter(ctx context.Context, batch *event.Batch) (*event.Batch, error) {
	defer context.AfterFunc(ctx, t.interrupt)()
	result := event.NewBatch(nil)
	return result, t.run(ctx, newSegment(batch, chain.Position{}), result)
}

// Finish returns what would be logged of the emitters' last events. No batch may follow.
func (t *Trial) Finish(ctx context.Context) (*event.Batch, error) {
	defer context.AfterFunc(ctx, t.interrupt)()
	result := event.NewBatch(nil)
	for _, f := range t.filters.list {
		for more := f.Emitter() != nil; more; {
			if ctx.Err() != nil {
				return result, errTrialInterrupted
			}
			emitted := event.NewHeapBatch(emitBatchSize)
			more = f.Emit(ctx, emitted, true)
			if err := t.run(ctx, newSegment(emitted, t.filters.chain.Behind(f.Filter)), result); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

// run gives each event a group of its own, which never has to be split.
func (t *Trial) run(ctx context.Context, s segment, result *event.Batch) error {
	g := chain.NewGroup()
	defer g.Free()
	for !s.next.ended {
		g.Reset()
		g.Bound(t.scratch)
		g.Retry = true
		end := s.read(g, s.next, 1, groupBytes)
		if t.traced != nil && len(g.Events) > 0 {
			trace := t.filters.chain.Trace(ctx, g, chain.TraceOptions{From: s.from})
			if ctx.Err() != nil {
				return errTrialInterrupted
			}
			if err := t.traced(trace); err != nil {
				return err
			}
			s.next = end
			continue
		}
		switch t.filters.chain.Run(g, s.from, trialWorker{}) {
		case chain.Interrupted:
			return errTrialInterrupted
		case chain.Split: // a blocking filter's first panic; it gets one event a call from now on
			continue
		}
		for _, e := range g.Events {
			result.Append(e)
		}
		s.next = end
	}
	return nil
}

func (t *Trial) interrupt() {
	t.filters.chain.Interrupt()
	for _, f := range t.filters.list {
		f.Retire()
	}
}

// Close closes the filters.
func (t *Trial) Close() {
	for _, f := range t.filters.list {
		f.Retire()
		f.BetweenCalls(f.component.close)
	}
}

// trialWorker has no other pipeline to make way for.
type trialWorker struct{}

func (trialWorker) Calling(*chain.Filter)           {}
func (trialWorker) Block(_ *chain.Group, fn func()) { fn() }
