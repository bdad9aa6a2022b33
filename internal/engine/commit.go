package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/internal/wait"
)

// handoverTimeout is how long a reload lets an output that it replaces or removes finish its work.
const handoverTimeout = 5 * time.Second

// droppedWithOutput is the reason for which a removed output's undelivered events are counted.
const droppedWithOutput = "OUTPUT_REMOVED"

func (c *change) commit() {
	d := c.daemon
	for _, p := range c.pipelines {
		for _, o := range p.old.outputs {
			if p.next.output(o.name) == nil {
				o.holdDestinations()
			}
		}
	}
	removed := slices.DeleteFunc(slices.Clone(c.old.pipelines), func(p *pipeline) bool { return c.next.byName[p.name] != nil })
	d.shutDownLocked(removed, c.next.config.ShutdownTimeout, true)
	var handovers sync.WaitGroup // in parallel, so that many stuck outputs take no longer than one
	for _, p := range c.pipelines {
		p.blockedScratch.SetLimit(int(c.next.config.Plan.Scratch))
		handovers.Go(p.replaceFilters(p.nextFilters(), c.next.config.Plan.Workers))
		p.commitOutputs(&handovers)
		p.commitInputs()
		p.parts.Store(p.next)
	}
	d.current.Store(c.next)
	handovers.Wait()
}

func (p *pipelineChange) commitOutputs(handovers *sync.WaitGroup) {
	for i, o := range p.next.outputs {
		settings, r := p.next.config.Outputs[i], o.runner.Load()
		switch {
		case r == nil:
			o.start(settings)
		case r.keptBy(settings):
			r.config.Store(settings)
			o.update(settings)
			r.component.reload()
		default:
			// The new filters are in force, so the new `when` cannot wait for the handover.
			r.stopTaking()
			o.update(settings)
			handovers.Go(func() {
				o.retireRunner()
				o.start(settings)
			})
		}
	}
	for _, o := range p.old.outputs {
		if p.next.output(o.name) == nil {
			handovers.Go(o.remove)
		}
	}
	if p.isNew {
		p.start()
	} else {
		p.queues.Update(walOptions(p.next.config), int64(p.next.config.DeadLetters.MaxSize))
	}
}

func (p *pipelineChange) commitInputs() {
	for _, in := range p.old.inputs {
		if p.next.input(in.config.Name) != in {
			in.stop()
		}
	}
	for _, in := range p.next.inputs {
		if in.ended == nil {
			in.start()
		} else {
			in.component.Load().reload()
		}
	}
}

func (o *output) update(settings *config.Output) {
	if err := o.queue.Update(o.subscription(settings)); err != nil {
		o.logger.ErrorContext(logging.Unlimited(), "cannot apply the queue's new settings, so it keeps the old ones", "error", err)
	}
}

// retireRunner closes the output's instance, and leaves what it had not answered to the next.
func (o *output) retireRunner() {
	ctx, cancel := context.WithTimeout(o.pipeline.daemon.deliveryDeadline, handoverTimeout)
	defer cancel()
	o.runner.Load().close(ctx)
	o.queue.Recall()
}

// remove gives the output a moment to deliver what came before the reload, and then ends its queue.
func (o *output) remove() {
	ctx, cancel := context.WithTimeout(o.pipeline.daemon.deliveryDeadline, handoverTimeout)
	defer cancel()
	r, end := o.runner.Load(), o.pipeline.queues.Status().Next
	lastSettings := *r.config.Load()
	lastSettings.Batch.Linger = 0
	o.update(&lastSettings)
	owed := func() int64 { return int64(end - min(end, o.queue.Status().Committed)) }
	for owed() > 0 && r.writing.Err() == nil && wait.Sleep(ctx, pollInterval/10) {
		r.flush(ctx)
	}
	r.close(ctx)
	o.releaseDestinations()
	if lost := min(owed(), o.queue.Remove()); lost > 0 {
		o.pipeline.dropped.add(droppedWithOutput, lost)
		o.logger.WarnContext(logging.Unlimited(), "the output was removed before it had delivered everything", "events", lost)
	}
	o.closeAccounts()
}
