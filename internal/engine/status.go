package engine

import (
	"fmt"
	"iter"
	"maps"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/internal/wait"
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
	Unlogged  time.Time
	Filtering FilteringStatus
	// Descriptors and Scratch are its shares of the file descriptors, and of the bytes of scratch disk.
	Descriptors, Scratch accounting.Usage
	// Log counts what the inputs have dropped too.
	Log     queue.LogStatus
	Syncs   Histogram
	Inputs  []InputStatus
	Filters []FilterStatus
	Outputs []OutputStatus
	// ConditionFailures counts the times that a condition of a filter or an output had no answer for an event.
	ConditionFailures int64
	FailingConditions []chain.FailingCondition
}

// FilteringStatus says what a pipeline's unfiltered batches wait for.
type FilteringStatus struct {
	// Oldest is when the oldest batch that the filters have not finished was received, or zero.
	Oldest time.Time
	// BusySince is since when there have always been batches ahead of the log, or zero.
	BusySince time.Time
	// WorkerAwaitedSince is since when it has been waiting for a worker that others have, or zero.
	WorkerAwaitedSince time.Time
	// AwaitsMemory is set while there is no room for filtered events, until the log takes earlier ones.
	AwaitsMemory bool
	// Restoring is set while the inputs wait for what the last stop saved to be read back.
	Restoring bool
}

// FilterStatus is a snapshot of a filter.
type FilterStatus struct {
	ComponentStatus
	chain.Status
	// Label is its name, with "#2" and so on if earlier filters have the same.
	Label string
	// Note explains a filter that the user did not write.
	Note string
	// BusySince is about when the longest call under way began, or zero.
	BusySince time.Time
}

// Wait is the latest refusal of some reason that made an input slow its senders.
type Wait struct {
	accounting.Refusal
	At time.Time
	// BorrowedSince is when an event began to wait for memory that only other pipelines can give back, or zero.
	BorrowedSince time.Time
}

// isForBorrowed reports whether the wait has lasted, and only other pipelines can end it. That is so for an
// event larger than its pipeline's floor. The pipeline is not paused then, since it has nothing to drain.
func (w Wait) isForBorrowed(memory accounting.Usage) bool {
	lasts := w.Retry != nil && !wait.IsClosed(w.Retry) && time.Since(w.At) >= time.Second
	return lasts && w.Detail == "" && !memory.Paused && memory.Room < memory.Max && memory.Pinned+w.Requested > memory.Room
}

// ComponentStatus is what inputs, filters and outputs have in common.
type ComponentStatus struct {
	Name, Type string
	// Listen is the address that it listens on, if any.
	Listen  string
	Metrics []sdk.Metric
	// Certificates are those that it had when the config was last loaded.
	Certificates []tlsconfig.Expiry
}

// InputStatus is a snapshot of an input.
type InputStatus struct {
	ComponentStatus
	// Events counts those taken, and Repeats the entries of writers that were dropped as repeats.
	Events, Repeats int64
	Rejections      map[accounting.Reason]int64
	Waits           map[accounting.Reason]Wait
	Ended           bool
	// LastEvent is when it last took one, or zero.
	LastEvent time.Time
	// CodecFailures counts the events that could not be decoded, and went on as tagged text.
	CodecFailures int64
	// Refusals counts the requests and connections that it has refused, and Dropped the events that it has
	// lost or truncated.
	Refusals map[accounting.Reason]Occurrences
	Dropped  map[string]Occurrences
	Recent   RecentInput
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
	// ConditionCost is about how long its condition has lately taken for each event.
	ConditionCost time.Duration
	Recent        RecentOutput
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
		Unlogged: p.scheduler.oldest(), Log: p.queues.Status(), Syncs: p.syncs.snapshot(),
		Descriptors: p.shares.descriptors.Usage(), Scratch: p.shares.scratch.Usage()}
	if dropped := p.dropped.snapshot(); dropped != nil {
		for reason, events := range s.Log.Dropped {
			dropped[reason] += events
		}
		s.Log.Dropped = dropped
	}
	for i, in := range parts.inputs {
		s.Inputs = append(s.Inputs, in.status(parts.config.Inputs[i], s.Memory))
	}
	var busySince map[*chain.Filter]time.Time
	s.Filtering, busySince = p.scheduler.status()
	s.Filtering.Restoring = !wait.IsClosed(p.restored)
	s.ConditionFailures, s.FailingConditions = p.conditionFailures.Status()
	filters := p.filters.Load()
	for i, label := range filters.chain.Labels() {
		f := filters.list[i]
		s.Filters = append(s.Filters, FilterStatus{
			ComponentStatus: componentStatus(f.config.Name, f.config.Component, f.component),
			Status:          f.Status(), Label: label, Note: f.Note(), BusySince: busySince[f.Filter],
		})
	}
	for _, o := range parts.outputs {
		output := o.runner.Load().status()
		output.ConditionCost = time.Duration(o.conditionTime.perEvent.Load())
		output.Recent = o.recent(output.Queue.AcceptedAt)
		s.Outputs = append(s.Outputs, output)
	}
	return s
}

func (s *scheduler) status() (status FilteringStatus, busySince map[*chain.Filter]time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	noteUnfiltered := func(j *job) { status.Oldest = earliest(status.Oldest, time.Unix(0, j.received)) }
	for _, l := range s.lanes {
		if len(l.jobs) > 0 {
			status.BusySince = earliest(status.BusySince, time.Unix(0, l.busySince))
		}
		if len(l.waiting) > 0 {
			noteUnfiltered(l.waiting[0])
			status.AwaitsMemory = status.AwaitsMemory || l.nextLocked() == nil && l.appending
		}
	}
	if len(s.tasks) == 0 {
		status.WorkerAwaitedSince = s.queuedAt
		return status, nil
	}
	busySince = map[*chain.Filter]time.Time{}
	for _, t := range s.tasks {
		noteUnfiltered(t.job)
		f := t.calling.Load()
		busySince[f] = earliest(busySince[f], t.began)
	}
	return status, busySince
}

func (in *input) status(c *config.Input, memory accounting.Usage) InputStatus {
	s := InputStatus{
		ComponentStatus: componentStatus(c.Name, c.Component, in.component.Load()),
		Events:          in.counts.events.Load(), Repeats: in.counts.repeats.Load(),
		Rejections: in.counts.rejections.snapshot(), Ended: wait.IsClosed(in.ended),
		CodecFailures: in.counts.codecFailures.Load(),
		Refusals:      in.counts.refusals.snapshot(), Dropped: in.counts.dropped.snapshot(),
	}
	if last := in.counts.lastEvent.Load(); last != 0 {
		s.LastEvent = time.Unix(0, last)
	}
	s.Recent = in.recent(s.LastEvent)
	in.mu.Lock()
	defer in.mu.Unlock()
	s.Waits = maps.Clone(in.waits)
	if w := s.Waits[accounting.InputPressure]; w.isForBorrowed(memory) {
		w.BorrowedSince = w.At
		w.At = time.Now() // it was refused only once, and has been waiting since
		w.Detail = fmt.Sprintf("there is no memory for an event that needs %v, because other pipelines have borrowed all but %v; "+
			"fix the pipelines that are behind, or raise memory.limit", sdk.Size(w.Requested), sdk.Size(memory.Room))
		s.Waits[accounting.InputPressure] = w
	}
	return s
}

func (r *runner) status() OutputStatus {
	c := r.config.Load()
	s := OutputStatus{ComponentStatus: componentStatus(c.Name, c.Component, r.component), Settings: c.OutputSettings,
		Queue: r.queue.Status(), Memory: r.queued.Usage(), Delivery: r.encoding.Usage(), Awaiting: r.awaiting.Load()}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.WritingSince, s.WrittenAt = r.writingSince, r.writtenAt
	return s
}

func componentStatus[C any](name string, c config.Component[C], instance *component) ComponentStatus {
	return ComponentStatus{Name: name, Type: c.Spec.Name, Listen: c.Listen, Metrics: instance.measure(), Certificates: c.Certificates}
}
