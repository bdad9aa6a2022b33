package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// change is the way from one generation to the next. Preparing it opens all that is new, and can be
// undone. Committing it cannot fail. The daemon's control mutex is held throughout.
type change struct {
	daemon    *Daemon
	old, next *generation
	pipelines []*pipelineChange
	openings  []opening
	undo      []func()
}

// pipelineChange is a pipeline's part of a change.
type pipelineChange struct {
	*pipeline
	isNew       bool
	old, next   *parts
	filterPlans []filterPlan
}

func (c *change) prepare(ctx context.Context) error {
	// Every account exists before anything can take memory.
	for _, settings := range c.next.config.Pipelines {
		c.pipelines = append(c.pipelines, c.planPipeline(settings))
	}
	for _, p := range c.pipelines {
		if err := c.subscribe(p); err != nil {
			return err
		}
		c.planInputs(p)
		c.planFilters(p)
	}
	return c.openAll(ctx)
}

func (c *change) rollBack() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
}

func (c *change) planPipeline(settings *config.Pipeline) *pipelineChange {
	d := c.daemon
	p := &pipelineChange{pipeline: c.old.byName[settings.Name], next: &parts{config: settings}}
	p.isNew = p.pipeline == nil
	if p.isNew {
		if namesake := d.shutdowns[settings.Name]; namesake != nil {
			namesake.saveNow() // what it saves, the new one delivers
			<-namesake.done
			delete(d.shutdowns, settings.Name)
		}
		p.pipeline = d.newPipeline(settings)
		c.undo = append(c.undo, p.closeAccounts)
	}
	p.old = p.parts.Load()
	for _, output := range settings.Outputs {
		o := p.old.output(output.Name)
		if o == nil {
			o = p.newOutput(output.Name)
			c.undo = append(c.undo, o.closeAccounts)
		}
		p.next.outputs = append(p.next.outputs, o)
	}
	c.next.pipelines = append(c.next.pipelines, p.pipeline)
	c.next.byName[p.name] = p.pipeline
	return p
}

// subscribe opens a new pipeline's log and new outputs' queues, and plans the outputs.
func (c *change) subscribe(p *pipelineChange) (err error) {
	if p.isNew {
		if err := p.openLog(p.next.config); err != nil {
			return err
		}
		c.undo = append(c.undo, func() {
			if _, err := p.queues.Close(); err != nil {
				p.logger.Error("cannot close the component", "error", err)
			}
		})
	}
	for i, o := range p.next.outputs {
		settings := p.next.config.Outputs[i]
		if o.queue == nil {
			if o.queue, err = p.queues.Subscribe(o.subscription(settings)); err != nil {
				return fmt.Errorf("pipeline %q: %w", p.name, err)
			}
			if !p.isNew { // a new log is closed instead, which keeps the positions of its last run
				c.undo = append(c.undo, func() { o.queue.Remove() })
			}
		} else if r := o.runner.Load(); r.keptBy(settings) {
			settings.Instance = r.instance()
			continue
		}
		c.openings = append(c.openings, newOpening(&settings.Component, "output", o.env()))
	}
	return nil
}

// keptBy reports whether the runner's instance goes on under the given settings.
func (r *runner) keptBy(settings *config.Output) bool {
	return r.config.Load().Same(settings.Component) && r.writing.Err() == nil
}

func (o *output) env() sdk.Env {
	env := o.pipeline.env("output", o.name, o.name)
	env.Memory = o.encoding
	env.Queue = queueWithBus{o.queue, &o.pipeline.daemon.bus}
	return env
}

func (c *change) planInputs(p *pipelineChange) {
	for _, settings := range p.next.config.Inputs {
		in := p.old.input(settings.Name)
		if in == nil || !in.config.Same(settings.Component) || in.config.Ack != settings.Ack || in.stopped.Load() {
			in = p.newInput(settings, in)
			c.openings = append(c.openings, in.opening())
		}
		p.next.inputs = append(p.next.inputs, in)
	}
}

func (c *change) planFilters(p *pipelineChange) {
	p.filterPlans = planFilters(p.filters.Load().list, p.next.config.Filters)
	for _, plan := range p.filterPlans {
		if !plan.kept {
			env := p.env("filter", plan.config.Name, plan.folder)
			c.openings = append(c.openings, newOpening(&plan.config.Component, "filter", env))
		}
	}
}

// nextFilters is for when the change's filters have been opened.
func (p *pipelineChange) nextFilters() *filterSet {
	list := make([]*filter, len(p.filterPlans))
	for i, plan := range p.filterPlans {
		list[i] = p.newFilter(plan)
	}
	return p.newFilterSet(p.next.config.Filters, list)
}
