package engine

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// holder is a component that a change does not keep, and whose resources a new one may need.
type holder struct {
	resources []sdk.Resource
	// suspend stops it ahead of the commit, and arranges for it to come back if the change is undone.
	// Its channel is closed when the component is. Later calls only return that channel.
	suspend func() <-chan struct{}
}

type holders []holder

// ofExclusive returns those that must be closed before o can be opened.
func (hs holders) ofExclusive(o opening) holders {
	return hs.matching(o, func(a, b sdk.Resource) bool { return a.Kind == sdk.Exclusive && a.Name == b.Name })
}

// ofPorts returns those that listen on a port of o's, although perhaps on another address.
func (hs holders) ofPorts(o opening) holders {
	return hs.matching(o, func(a, b sdk.Resource) bool { return a.Kind != sdk.Exclusive && port(a) == port(b) })
}

func (hs holders) matching(o opening, clash func(a, b sdk.Resource) bool) holders {
	var found holders
	for _, h := range hs {
		wanted := func(held sdk.Resource) bool {
			return slices.ContainsFunc(o.resources, func(r sdk.Resource) bool { return r.Kind == held.Kind && clash(r, held) })
		}
		if slices.ContainsFunc(h.resources, wanted) {
			found = append(found, h)
		}
	}
	return found
}

// release suspends the holders, and returns the channels that say when they are closed.
func (hs holders) release() []<-chan struct{} {
	var closing []<-chan struct{}
	for _, h := range hs {
		closing = append(closing, h.suspend())
	}
	return closing
}

func port(listener sdk.Resource) string {
	_, port, _ := net.SplitHostPort(listener.Name)
	return port
}

// folder returns the input's Env.Dir as a resource.
func (in *input) folder() sdk.Resource { return sdk.Resource{Kind: sdk.Exclusive, Name: in.env().Dir} }

// held returns the input's resources. Its folder is one, since it may keep a position there until it
// closes. A listener with an empty folder is taken not to, so that a reload that fails leaves it its
// connections.
func (in *input) held() []sdk.Resource {
	resources := slices.Clone(in.config.Resources)
	if in.config.Listen != "" {
		if files, _ := os.ReadDir(in.env().Dir); len(files) == 0 {
			return resources
		}
	}
	return append(resources, in.folder())
}

// leavingHolders returns the components that the change does not keep, and those that earlier reloads
// have left to close.
func (c *change) leavingHolders() holders {
	kept := map[any]bool{}
	for _, p := range c.pipelines {
		for _, in := range p.next.inputs {
			kept[in] = true
		}
		for _, plan := range p.filterPlans {
			kept[plan.predecessor] = plan.kept
		}
		for i, o := range p.next.outputs {
			r := o.runner.Load()
			kept[o] = r != nil && r.keptBy(p.next.config.Outputs[i])
		}
	}
	var found holders
	add := func(resources []sdk.Resource, suspend func() <-chan struct{}) {
		if len(resources) > 0 {
			found = append(found, holder{resources: resources, suspend: sync.OnceValue(suspend)})
		}
	}
	for _, p := range c.old.pipelines {
		parts := p.parts.Load()
		for _, in := range parts.inputs {
			if !kept[in] && !in.stopped.Load() && !wait.IsClosed(in.closed) {
				add(in.held(), func() <-chan struct{} { return c.suspendInput(in) })
			}
		}
		for _, in := range p.stoppedInputs {
			if !wait.IsClosed(in.closed) {
				add(in.held(), func() <-chan struct{} { return in.closed })
			}
		}
		for _, f := range p.filters.Load().list {
			if !kept[f] {
				add(f.config.Resources, func() <-chan struct{} { return c.suspendFilter(p, f) })
			}
		}
		for _, o := range parts.outputs {
			if !kept[o] {
				add(o.runner.Load().config.Load().Resources, func() <-chan struct{} { return c.suspendOutput(o) })
			}
		}
	}
	for _, s := range c.daemon.shutdowns {
		add(s.pipeline.resources(), func() <-chan struct{} { return s.done })
	}
	return found
}

// resources returns those of all the pipeline's components.
func (p *pipeline) resources() []sdk.Resource {
	var all []sdk.Resource
	settings := p.parts.Load().config
	for _, in := range settings.Inputs {
		all = append(all, in.Resources...)
	}
	for _, f := range p.filters.Load().list {
		all = append(all, f.config.Resources...)
	}
	for _, o := range settings.Outputs {
		all = append(all, o.Resources...)
	}
	return all
}

func (c *change) suspendInput(in *input) <-chan struct{} {
	in.stop()
	c.undo = append(c.undo, func() {
		p, settings := in.pipeline, *in.config
		again := p.newInput(&settings, in)
		exclusive := slices.ContainsFunc(in.held(), func(r sdk.Resource) bool { return r.Kind == sdk.Exclusive })
		if exclusive && !wait.IsClosed(in.closed) {
			again.predecessors = []<-chan struct{}{in.closed}
		} else if !c.reopen(again.opening()) {
			return
		}
		again.start()
		parts := *p.parts.Load()
		parts.inputs = slices.Clone(parts.inputs)
		parts.inputs[slices.Index(parts.inputs, in)] = again
		p.parts.Store(&parts)
	})
	return in.closed
}

func (c *change) suspendOutput(o *output) <-chan struct{} {
	settings := *o.runner.Load().config.Load()
	retired := wait.Go(o.retireRunner)
	<-retired
	c.undo = append(c.undo, func() {
		if c.reopen(newOpening(&settings.Component, "output", o.env())) {
			o.start(&settings)
		}
	})
	return retired
}

// suspendFilter puts a stand-in in the filter's place, at which events wait for the reload to end.
func (c *change) suspendFilter(p *pipeline, f *filter) <-chan struct{} {
	replace := func(old *filter, settings config.Filter) *filter {
		successor := p.newFilter(filterPlan{config: &settings, folder: old.folder, predecessor: old})
		present := p.filters.Load()
		list := slices.Clone(present.list)
		list[slices.Index(list, old)] = successor
		p.replaceFilters(p.newFilterSet(present.config, list), c.old.config.Plan.Workers)()
		return successor
	}
	settings := *f.config
	settings.Instance = closedFilter{}
	standIn := replace(f, settings)
	c.undo = append(c.undo, func() {
		if !wait.IsClosed(f.closed) {
			p.logger.Error("a filter was stopped for a reload that failed, and has not closed yet: reload again", "filter", settings.Name)
		} else if c.reopen(newOpening(&settings.Component, "filter", p.env("filter", settings.Name, f.folder))) {
			replace(standIn, settings)
		}
	})
	return f.closed
}

type closedFilter struct{}

func (closedFilter) Filter(context.Context, []*event.Event) error {
	return errors.New("it was closed for a reload, and opens again when one succeeds")
}

// reopen brings back a component that was suspended for a change that failed.
func (c *change) reopen(o opening) bool {
	err := o.openWhenFree(context.Background())
	if err != nil {
		c.daemon.logger.Error("a component was closed for a reload that failed, and cannot be opened again: reload again", "error", err)
	}
	return err == nil
}
