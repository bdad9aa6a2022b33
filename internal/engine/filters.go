package engine

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// filterGrace is how long a reload lets groups finish with the old filters before it interrupts them.
const filterGrace = time.Second

// filter is an open filter. A reload that keeps the instance keeps this too.
type filter struct {
	*chain.Filter
	config    *config.Filter // that it was opened with
	folder    string
	component *component
	stopTimer context.CancelFunc // nil until it is in a chain
	closed    chan struct{}
}

// filterSet is a pipeline's filters under one config. It is replaced, never changed.
type filterSet struct {
	config []*config.Filter
	list   []*filter // one for each of the config's leaves
	chain  *chain.Chain
}

// filterPlan says where a filter of a new config comes from.
type filterPlan struct {
	config      *config.Filter
	folder      string
	predecessor *filter // the filter whose place it takes, or nil
	kept        bool    // it is the predecessor itself
}

// planFilters pairs a config's filters with the present ones. An unchanged one that has state or
// resources is kept. The others are opened afresh, which reads their files again.
func planFilters(present []*filter, next []*config.Filter) []filterPlan {
	leaves := chain.Leaves(next)
	plans := make([]filterPlan, len(leaves))
	unclaimed := slices.Clone(present)
	// Unnamed filters of a type share a name, so the unchanged ones choose first.
	for _, unchanged := range []bool{true, false} {
		for i, c := range leaves {
			at := slices.IndexFunc(unclaimed, func(f *filter) bool {
				return f.config.Name == c.Name && (!unchanged || f.config.Same(c.Component))
			})
			if at >= 0 && plans[i].predecessor == nil {
				f := unclaimed[at]
				plans[i] = filterPlan{folder: f.folder, predecessor: f, kept: unchanged && f.Stateful()}
				unclaimed = slices.Delete(unclaimed, at, at+1)
			}
			plans[i].config = c
		}
	}
	assignFolders(plans)
	return plans
}

// assignFolders gives each filter that inherits none a folder of its own: that of its name, or if an
// earlier filter has that, "name~2" and so on.
func assignFolders(plans []filterPlan) {
	taken := map[string]bool{}
	claim := func(plan *filterPlan, folder string) {
		if !taken[folder] {
			taken[folder] = true
			plan.folder = folder
		}
	}
	for _, plan := range plans {
		taken[plan.folder] = true
	}
	for i := range plans {
		if plans[i].folder == "" {
			claim(&plans[i], folderName(plans[i].config.Name))
		}
	}
	tried := map[string]int{} // how many numbers, by name
	for i := range plans {
		for name := plans[i].config.Name; plans[i].folder == ""; tried[name]++ {
			claim(&plans[i], fmt.Sprintf("%s~%d", folderName(name), 2+tried[name]))
		}
	}
}

// folderName returns a filter's name, which may be any text, as a path that stays in its parent folder
// and that no other name leads to.
func folderName(name string) string {
	if filepath.IsLocal(name) && filepath.Clean(name) == name && name != "." {
		return name
	}
	return strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
}

// newFilter is for a planned filter whose instance has been opened.
func (p *pipeline) newFilter(plan filterPlan) *filter {
	if plan.kept {
		return plan.predecessor
	}
	var predecessor *chain.Filter
	if plan.predecessor != nil {
		predecessor = plan.predecessor.Filter
	}
	logger := p.logger.With("filter", plan.config.Name)
	return &filter{
		Filter: chain.NewFilter(plan.config, predecessor, &p.daemon.samples, logger), config: plan.config, folder: plan.folder,
		component: newComponent(plan.config.Instance, logger), closed: make(chan struct{}),
	}
}

func (p *pipeline) newFilterSet(filters []*config.Filter, list []*filter) *filterSet {
	opened := make([]*chain.Filter, len(list))
	for i, f := range list {
		opened[i] = f.Filter
	}
	set := &filterSet{config: filters, list: list, chain: chain.New(filters, opened, p.logger)}
	set.chain.CountConditionsIn(&p.conditionFailures)
	return set
}

// replaceFilters puts a set of filters into force at once. The function that it returns closes those
// that have left, and must be called. It takes a few seconds at most.
func (p *pipeline) replaceFilters(next *filterSet, workers int) (retireOld func()) {
	old := p.filters.Swap(next)
	var kept, leaving []*filter
	last := map[*filter]*emission{}
	var emissions []*emission
	for _, f := range old.list {
		if slices.Contains(next.list, f) {
			kept = append(kept, f)
			continue
		}
		leaving = append(leaving, f)
		f.stopTimer()
		if f.Emitter() != nil {
			last[f] = newEmission(old.chain, f.Filter, true)
			emissions = append(emissions, last[f])
		}
	}
	quiet := p.scheduler.setChain(next.chain, workers, emissions)
	for _, f := range next.list {
		if f.stopTimer == nil {
			p.startTimer(f)
		}
	}

	return func() {
		wait.Within(filterGrace, quiet)
		old.chain.Interrupt()
		p.conditionFailures.ForgetRecent()
		var pending []<-chan struct{}
		for _, f := range leaving {
			p.closeFilter(f, last[f])
			pending = append(pending, f.closed)
		}
		for _, f := range kept {
			if _, ok := f.config.Instance.(sdk.Reloader); ok {
				pending = append(pending, wait.Go(func() { f.BetweenCalls(f.component.reload) }))
			}
		}
		// A last emission waits for as long as the pipeline is held back, and the reload need not.
		wait.All(p.daemon.deliveryDeadline, stopTimeout, pending)
	}
}

func (p *pipeline) startTimer(f *filter) {
	ctx, cancel := context.WithCancel(context.Background())
	f.stopTimer = cancel
	if emitter := f.Emitter(); emitter != nil && emitter.Interval() > 0 {
		go p.scheduler.emitEvery(ctx, f.Filter, emitter.Interval())
	}
}

// closeFilter closes a filter that has left the chain, in the background, after its last emission if any.
func (p *pipeline) closeFilter(f *filter, last *emission) {
	f.Retire()
	p.unclosed.Go(func() {
		defer close(f.closed)
		if last != nil {
			wait.For(p.draining, last.done)
		}
		f.BetweenCalls(f.component.close)
	})
}

// emitLast asks every emitter for its last events, once. Each one's pass the later emitters first.
func (p *pipeline) emitLast() {
	p.lastEmissions.Do(func() {
		filters := p.filters.Load()
		var last []*emission
		for _, f := range filters.list {
			f.stopTimer()
			if f.Emitter() != nil {
				last = append(last, newEmission(filters.chain, f.Filter, true))
			}
		}
		p.scheduler.mu.Lock()
		defer p.scheduler.mu.Unlock()
		p.scheduler.addEmissionsLocked(last)
	})
}
