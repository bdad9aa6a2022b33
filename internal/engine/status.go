package engine

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Status is a snapshot of the daemon, but for its pipelines.
type Status struct {
	Node    string
	Started time.Time
	Ready   bool
	Plan    config.Plan
	Budgets []BudgetStatus
	Reloads Reloads
}

// BudgetStatus is a snapshot of the inputs, the queues or the delivery budget.
type BudgetStatus struct {
	Name       string
	Used, Size int64
}

// Reloads counts reloads. Error is why the last one failed, if it did.
type Reloads struct {
	Succeeded, Failed int64
	Last              time.Time
	Error             string
}

// PipelineStatus is a snapshot of a pipeline.
type PipelineStatus struct {
	Name     string
	Settings config.PipelineSettings
	// Memory is the account that its inputs share, and pause with.
	Memory accounting.Usage
	// Unlogged is when the oldest batch that is still ahead of the log was received, or zero.
	Unlogged time.Time
	// Log counts what the inputs have dropped too.
	Log     queue.LogStatus
	Syncs   Histogram
	Inputs  []InputStatus
	Filters []ComponentStatus
	Outputs []OutputStatus
}

// ComponentStatus is what inputs, filters and outputs have in common.
type ComponentStatus struct {
	Name, Type string
	// Listen is the address that it listens on, if any.
	Listen  string
	Metrics []sdk.Metric
}

// InputStatus is a snapshot of an input.
type InputStatus struct {
	ComponentStatus
	// Events counts those taken, and Repeats the entries of writers that were dropped as repeats.
	Events, Repeats int64
	Rejections      map[accounting.Reason]int64
	Ended           bool
}

// OutputStatus is a snapshot of an output and its queue.
type OutputStatus struct {
	ComponentStatus
	Settings config.OutputSettings
	Queue    queue.Status
	// Memory is its account in the queues budget, and Delivery that in the delivery budget.
	Memory, Delivery accounting.Usage
	// WritingSince is since when the destination has been taking a write, or zero.
	WritingSince time.Time
	// WrittenAt is when the latest write ended, or zero.
	WrittenAt time.Time
	// Awaiting is set while it waits for its destination to come and fetch.
	Awaiting bool
}

// Status returns a snapshot.
func (d *Daemon) Status() Status {
	budget := func(name string, b *accounting.Budget) BudgetStatus {
		used, size := b.Usage()
		return BudgetStatus{name, used, size}
	}
	m := d.memory
	return Status{
		Node: d.node, Started: d.started, Ready: d.Ready(), Plan: d.current.Load().config.Plan, Reloads: *d.reloads.Load(),
		Budgets: []BudgetStatus{budget("inputs", m.inputs), budget("queues", m.queues), budget("delivery", m.delivery)},
	}
}

// Pipelines yields a snapshot of each pipeline in turn, so that a thousand need not be held at once.
func (d *Daemon) Pipelines() iter.Seq[PipelineStatus] {
	return func(yield func(PipelineStatus) bool) {
		for _, p := range d.current.Load().pipelines {
			if !yield(p.status()) {
				return
			}
		}
	}
}

func (p *pipeline) status() PipelineStatus {
	parts := p.parts.Load()
	s := PipelineStatus{Name: p.name, Settings: parts.config.PipelineSettings, Memory: p.account.Usage(),
		Unlogged: p.local.oldest(), Log: p.log.Status(), Syncs: p.syncs.snapshot()}
	if upstream := p.upstream.oldest(); s.Unlogged.IsZero() || !upstream.IsZero() && upstream.Before(s.Unlogged) {
		s.Unlogged = upstream
	}
	if dropped := p.dropped.snapshot(); dropped != nil {
		for reason, events := range s.Log.Dropped {
			dropped[reason] += events
		}
		s.Log.Dropped = dropped
	}
	for _, in := range parts.inputs {
		s.Inputs = append(s.Inputs, InputStatus{
			ComponentStatus: componentStatus(in.config.Name, in.config.Component),
			Events:          in.counts.events.Load(), Repeats: in.counts.repeats.Load(),
			Rejections: in.counts.rejections.snapshot(), Ended: isClosed(in.ended),
		})
	}
	for _, f := range leaves(parts.config.Filters) {
		s.Filters = append(s.Filters, componentStatus(f.Name, f.Component))
	}
	for _, o := range parts.outputs {
		s.Outputs = append(s.Outputs, o.runner.Load().status())
	}
	return s
}

func (r *runner) status() OutputStatus {
	c := r.config.Load()
	s := OutputStatus{ComponentStatus: componentStatus(c.Name, c.Component), Settings: c.OutputSettings,
		Queue: r.queue.Status(), Memory: r.queued.Usage(), Delivery: r.encoding.Usage(), Awaiting: r.awaiting.Load()}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.WritingSince, s.WrittenAt = r.writingSince, r.writtenAt
	return s
}

func componentStatus[C any](name string, c config.Component[C]) ComponentStatus {
	s := ComponentStatus{Name: name, Type: c.Spec.Name, Listen: c.Listen}
	if measurer, ok := any(c.Instance).(sdk.Measurer); ok {
		s.Metrics = measurer.Measure()
	}
	return s
}

// HistogramBounds are the upper bounds of a [Histogram]'s buckets, in seconds.
var HistogramBounds = [...]float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}

// Histogram counts durations.
type Histogram struct {
	// Buckets are cumulative, and Count includes what is above the last bound.
	Buckets [len(HistogramBounds)]uint64
	Count   uint64
	Seconds float64
}

type histogram struct {
	mu     sync.Mutex
	counts Histogram
}

func (h *histogram) observe(d time.Duration) {
	first, _ := slices.BinarySearch(HistogramBounds[:], d.Seconds())
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Count++
	h.counts.Seconds += d.Seconds()
	for i := first; i < len(HistogramBounds); i++ {
		h.counts.Buckets[i]++
	}
}

func (h *histogram) snapshot() Histogram {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}
