package engine

import (
	"context"
	"log/slog"
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
)

// chain is a pipeline's filters as one config has them.
type chain struct {
	filters []*config.Filter
	workers *workers
	log     *slog.Logger

	ctx    context.Context // ends when the chain is retired
	cancel context.CancelFunc
	inUse  sync.RWMutex
}

func newChain(filters []*config.Filter, shared *workers, log *slog.Logger) *chain {
	c := &chain{filters: filters, workers: shared, log: log}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for _, f := range leaves(filters) {
		if f.Spec.Blocking {
			c.workers = &workers{limit: 1, blocking: true}
		}
	}
	return c
}

// leaves returns the filters that are not groups.
func leaves(filters []*config.Filter) (all []*config.Filter) {
	for _, f := range filters {
		if f.Instance != nil {
			all = append(all, f)
		}
		all = append(append(all, leaves(f.Then)...), leaves(f.Else)...)
	}
	return all
}

// retire interrupts the calls to the chain's filters, and returns once no more can come.
func (c *chain) retire() {
	c.cancel()
	c.inUse.Lock()
	defer c.inUse.Unlock()
}

// filter replaces the scratch's events with what the filters make of them. It reports false if the
// chain was retired first, which leaves them half done.
func (c *chain) filter(s *scratch) bool {
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	return c.ctx.Err() == nil && c.run(s, c.filters, &s.events)
}

func (c *chain) run(s *scratch, filters []*config.Filter, events *[]*event.Event) bool {
	for _, f := range filters {
		since := s.group.Len()
		if !c.step(s, f, *events) {
			return false
		}
		before := *events
		*events = s.group.Survivors(s.list(), before, since)
		s.recycle(before)
	}
	return true
}

func (c *chain) step(s *scratch, f *config.Filter, events []*event.Event) bool {
	if f.Instance != nil && f.Condition == nil {
		return c.call(f, events)
	}
	chosen, others := s.list(), s.list()
	defer func() { s.recycle(chosen, others) }()
	for _, e := range events {
		if f.Condition == nil || f.Condition.Match(e) {
			chosen = append(chosen, e)
		} else {
			others = append(others, e)
		}
	}
	if f.Instance != nil {
		return c.call(f, chosen)
	}
	return c.run(s, f.Then, &chosen) && c.run(s, f.Else, &others)
}

func (c *chain) call(f *config.Filter, events []*event.Event) bool {
	for failures := 1; len(events) > 0; failures++ {
		err := f.Instance.Filter(c.ctx, events)
		if err == nil {
			break
		}
		if c.ctx.Err() == nil {
			c.log.Warn("a filter failed; its events wait and are tried again", "filter", f.Name, "error", err)
		}
		if !sleep(c.ctx, backoff(failures)) {
			return false
		}
	}
	return true
}

// scratch is the memory in which one group of events is filtered.
type scratch struct {
	group  event.Group
	events []*event.Event
	spare  [][]*event.Event
}

func (s *scratch) reset() {
	s.group.Reset()
	s.events = s.events[:0]
}

func (s *scratch) list() []*event.Event {
	if len(s.spare) == 0 {
		return nil
	}
	list := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	return list[:0]
}

func (s *scratch) recycle(lists ...[]*event.Event) {
	const longestKept = 4096 // a filter that splits events can make far longer ones
	for _, list := range lists {
		if cap(list) <= longestKept {
			s.spare = append(s.spare, list)
		}
	}
}
