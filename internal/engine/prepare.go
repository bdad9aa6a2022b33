package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// change is the way from one generation to the next. Preparing it opens all that is new, and can be
// undone. Committing it cannot fail.
type change struct {
	daemon    *Daemon
	old, next *generation
	plans     []*plan
	openings  []opening
	undo      []func()
}

// plan is a pipeline's part of a change.
type plan struct {
	*pipeline
	fresh     bool
	old, next *parts
}

// opening is a component to open.
type opening struct {
	port    string // that it listens on, if any
	open    func(context.Context) error
	rebuild func() error
	close   func()
}

func (c *change) prepare(ctx context.Context) error {
	// Every account exists before anything can take memory.
	for _, pipeline := range c.next.config.Pipelines {
		c.plans = append(c.plans, c.plan(pipeline))
	}
	for _, p := range c.plans {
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

func (c *change) plan(pipeline *config.Pipeline) *plan {
	d := c.daemon
	p := &plan{pipeline: c.old.byName[pipeline.Name], next: &parts{config: pipeline}}
	p.fresh = p.pipeline == nil
	if p.fresh {
		if namesake := d.leaving[pipeline.Name]; namesake != nil {
			namesake.hurry() // what it saves, the new one delivers
			<-namesake.done
			delete(d.leaving, pipeline.Name)
		}
		p.pipeline = d.newPipeline(pipeline)
		c.undo = append(c.undo, p.closeAccounts)
	}
	p.old = p.parts.Load()
	for _, settings := range pipeline.Outputs {
		o := p.old.output(settings.Name)
		if o == nil {
			o = p.newOutput(settings.Name)
			c.undo = append(c.undo, o.closeAccounts)
		}
		p.next.outputs = append(p.next.outputs, o)
	}
	c.next.pipelines, c.next.byName[p.name] = append(c.next.pipelines, p.pipeline), p.pipeline
	return p
}

// subscribe opens a new pipeline's log and new outputs' queues, and plans the outputs.
func (c *change) subscribe(p *plan) (err error) {
	if p.fresh {
		if err := p.openLog(p.next.config); err != nil {
			return err
		}
		c.undo = append(c.undo, func() {
			if _, err := p.log.Close(); err != nil {
				p.logger.Error("closing failed", "error", err)
			}
		})
	}
	for i, o := range p.next.outputs {
		settings := p.next.config.Outputs[i]
		if o.queue == nil {
			if o.queue, err = p.log.Subscribe(o.subscription(settings)); err != nil {
				return fmt.Errorf("pipeline %q: %w", p.name, err)
			}
			if !p.fresh { // a fresh log is closed instead, which keeps the positions of its last run
				c.undo = append(c.undo, func() { o.queue.Remove() })
			}
		} else if r := o.runner.Load(); r.config.Load().Same(settings.Component) && r.writing.Err() == nil {
			settings.Instance = r.instance()
			continue
		}
		c.openings = append(c.openings, openingOf(&settings.Component, "output", o.env()))
	}
	return nil
}

func (o *output) env() sdk.Env {
	env := o.pipeline.env("output", o.name)
	env.Memory, env.Queue = o.encoding, o.queue
	return env
}

func (c *change) planInputs(p *plan) {
	for _, settings := range p.next.config.Inputs {
		in := p.old.input(settings.Name)
		if in == nil || !in.config.Same(settings.Component) || in.config.Ack != settings.Ack || in.stopped {
			in = p.newInput(settings, in)
			c.openings = append(c.openings, openingOf(&settings.Component, "input", p.env("input", settings.Name)))
		}
		p.next.inputs = append(p.next.inputs, in)
	}
}

func (p *pipeline) newInput(settings *config.Input, replaced *input) *input {
	in := &input{pipeline: p, config: settings, log: p.logger.With("input", settings.Name), counts: new(inputCounts)}
	if replaced != nil {
		in.counts = replaced.counts
	}
	return in
}

// planFilters keeps the unchanged filters that hold resources. The others are built afresh, which
// reads their files again.
func (c *change) planFilters(p *plan) {
	unclaimed := leaves(p.old.config.Filters)
	for _, f := range leaves(p.next.config.Filters) {
		i := slices.IndexFunc(unclaimed, func(old *config.Filter) bool { return old.Name == f.Name && old.Same(f.Component) })
		if _, holds := f.Instance.(io.Closer); holds && i >= 0 {
			f.Instance = unclaimed[i].Instance
			unclaimed = slices.Delete(unclaimed, i, i+1)
		} else {
			c.openings = append(c.openings, openingOf(&f.Component, "filter", p.env("filter", f.Name)))
		}
	}
}

func openingOf[C any](component *config.Component[C], kind string, env sdk.Env) opening {
	return opening{
		port:  component.Port(),
		open:  func(ctx context.Context) error { return openComponent(ctx, component.Instance, kind, env) },
		close: func() { closeComponent(component.Instance, env.Log) },
		rebuild: func() (err error) {
			component.Instance, err = component.Rebuild()
			return err
		},
	}
}

// openAll leaves to the last the one step that disturbs, which is taking a port from its holder. It
// takes one only from a listener that is found to be in the way.
func (c *change) openAll(ctx context.Context) error {
	var contested []opening
	holders := c.leavingListeners()
	for _, o := range c.openings {
		err := o.open(ctx)
		if errors.Is(err, syscall.EADDRINUSE) {
			if holders[o.port] != nil {
				contested = append(contested, o)
				continue
			}
			if len(c.daemon.leaving) > 0 { // a pipeline that an earlier reload removed may have it
				err = o.openWhenFree(ctx)
			}
		}
		if err != nil {
			return err
		}
		c.undo = append(c.undo, o.close)
	}
	for _, o := range contested {
		for _, release := range holders[o.port] {
			release()
		}
		delete(holders, o.port)
		if err := o.openWhenFree(ctx); err != nil {
			return err
		}
		c.undo = append(c.undo, o.close)
	}
	return nil
}

// openWhenFree opens a fresh instance, and waits for a listener that was stopped to free its port.
func (o opening) openWhenFree(ctx context.Context) error {
	for deadline := time.Now().Add(patience); ; {
		if err := o.rebuild(); err != nil {
			return err
		}
		err := o.open(ctx)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) || !sleep(ctx, tick/10) {
			return err
		}
	}
}

// leavingListeners returns, by port, how to stop each listener that the change does not keep.
func (c *change) leavingListeners() map[string][]func() {
	kept := map[any]bool{}
	for _, p := range c.plans {
		for _, in := range p.next.inputs {
			kept[in] = true
		}
		for i, o := range p.next.outputs {
			if r := o.runner.Load(); r != nil && r.config.Load().Same(p.next.config.Outputs[i].Component) {
				kept[o] = true
			}
		}
	}
	holders := map[string][]func(){}
	for _, p := range c.old.pipelines {
		parts := p.parts.Load()
		for _, in := range parts.inputs {
			if port := in.config.Port(); port != "" && !kept[in] {
				holders[port] = append(holders[port], func() { c.suspendInput(in) })
			}
		}
		for _, o := range parts.outputs {
			if port := o.runner.Load().config.Load().Port(); port != "" && !kept[o] {
				holders[port] = append(holders[port], func() { c.suspendOutput(o) })
			}
		}
	}
	return holders
}

func (c *change) suspendInput(in *input) {
	in.stop()
	c.undo = append(c.undo, func() {
		p, settings := in.pipeline, *in.config
		if reopen(&settings.Component, "input", p.env("input", settings.Name)) {
			parts := *p.parts.Load()
			parts.inputs = slices.Clone(parts.inputs)
			again := p.newInput(&settings, in)
			again.start()
			parts.inputs[slices.Index(parts.inputs, in)] = again
			p.parts.Store(&parts)
		}
	})
}

func (c *change) suspendOutput(o *output) {
	settings := *o.runner.Load().config.Load()
	o.retireRunner()
	c.undo = append(c.undo, func() {
		if reopen(&settings.Component, "output", o.env()) {
			o.start(&settings)
		}
	})
}

func reopen[C any](component *config.Component[C], kind string, env sdk.Env) bool {
	err := openingOf(component, kind, env).openWhenFree(context.Background())
	if err != nil {
		env.Log.Error("it gave up its port for a reload that failed, and cannot take it back: reload again", "error", err)
	}
	return err == nil
}
