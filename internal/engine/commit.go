package engine

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/logging"
)

// handover is how long a reload lets an output that it replaces or removes finish its work.
const handover = 5 * time.Second

// droppedWithOutput is the reason for which a removed output's undelivered events are counted.
const droppedWithOutput = "OUTPUT_REMOVED"

func (c *change) commit() {
	d := c.daemon
	for _, p := range c.old.pipelines {
		if c.next.byName[p.name] == nil {
			departure := p.depart(c.next.config.ShutdownTimeout)
			d.leaving[p.name] = departure
			go func() {
				<-departure.done
				if departure.left.Lost > 0 || departure.err != nil {
					p.logger.ErrorContext(logging.Unlimited(), "the pipeline was removed, and could not save all its events",
						"lost", departure.left.Lost, "error", departure.err)
				}
			}()
		}
	}
	var handovers sync.WaitGroup // in parallel, so that many stuck outputs take no longer than one
	for _, p := range c.plans {
		p.commitFilters(&handovers)
		p.commitOutputs(&handovers)
		p.commitInputs()
		p.parts.Store(p.next)
	}
	d.current.Store(c.next)
	handovers.Wait()
}

func (p *plan) commitFilters(handovers *sync.WaitGroup) {
	next := newChain(p.next.config.Filters, p.daemon.workers, p.logger)
	if old := p.chain.Swap(next); old != nil {
		handovers.Go(func() { p.retireChain(old, next.filters) })
	}
}

// retireChain closes the chain's filters, but for those that live on among the given ones.
func (p *pipeline) retireChain(old *chain, next []*config.Filter) {
	old.retire()
	successors := leaves(next)
	for _, f := range leaves(old.filters) {
		if _, holds := f.Instance.(io.Closer); !holds {
			continue
		}
		log := p.logger.With("filter", f.Name)
		if slices.ContainsFunc(successors, func(s *config.Filter) bool { return s.Instance == f.Instance }) {
			reloadComponent(f.Instance, log)
		} else {
			closeComponent(f.Instance, log)
		}
	}
}

func (p *plan) commitOutputs(handovers *sync.WaitGroup) {
	for i, o := range p.next.outputs {
		settings, r := p.next.config.Outputs[i], o.runner.Load()
		switch {
		case r == nil:
			o.start(settings)
		case r.config.Load().Same(settings.Component) && r.writing.Err() == nil:
			r.config.Store(settings)
			o.update(settings)
			reloadComponent(settings.Instance, o.log)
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
	if p.fresh {
		p.log.Start()
	} else {
		p.log.Update(walOptions(p.next.config), int64(p.next.config.DeadLetters.MaxSize))
	}
}

func (p *plan) commitInputs() {
	for _, in := range p.old.inputs {
		if p.next.input(in.config.Name) != in {
			in.stop()
		}
	}
	for _, in := range p.next.inputs {
		if in.ended == nil {
			in.start()
		} else if !isClosed(in.ended) {
			reloadComponent(in.config.Instance, in.log)
		}
	}
}

func (o *output) update(settings *config.Output) {
	if err := o.queue.Update(o.subscription(settings)); err != nil {
		o.log.ErrorContext(logging.Unlimited(), "the queue keeps its old settings", "error", err)
	}
}

// retireRunner closes the output's instance, and leaves what it had not answered to the next.
func (o *output) retireRunner() {
	ctx, cancel := context.WithTimeout(o.pipeline.daemon.delivering, handover)
	defer cancel()
	o.runner.Load().close(ctx)
	o.queue.Recall()
}

// remove gives the output a moment to deliver what came before the reload, and then ends its queue.
func (o *output) remove() {
	ctx, cancel := context.WithTimeout(o.pipeline.daemon.delivering, handover)
	defer cancel()
	r, end := o.runner.Load(), o.pipeline.log.Status().Next
	hurried := *r.config.Load()
	hurried.Batch.Linger = 0
	o.update(&hurried)
	owed := func() int64 { return int64(end - min(end, o.queue.Status().Committed)) }
	for owed() > 0 && r.writing.Err() == nil && sleep(ctx, tick/10) {
		r.flush(ctx)
	}
	r.close(ctx)
	if lost := min(owed(), o.queue.Remove()); lost > 0 {
		o.pipeline.dropped.add(droppedWithOutput, lost)
		o.log.WarnContext(logging.Unlimited(), "the output was removed before it had delivered everything", "events", lost)
	}
	o.closeAccounts()
}
