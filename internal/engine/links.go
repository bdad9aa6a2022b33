package engine

import (
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/bus"
)

// Pipelines that feed each other are all told to stop at once, and still end upstream first: an output
// that is about to close holds its addresses on the bus, and the inputs there go on until it has closed.
// Meanwhile the pipelines downstream deliver without lingering, which the answers upstream may wait for.

var (
	_ bus.Provider            = (*input)(nil)
	_ intake.DeadLetterSource = (*input)(nil)
)

func (in *input) Bus() *bus.Bus { return &in.pipeline.daemon.bus }

// queueWithBus is an output's Env.Queue.
type queueWithBus struct {
	*queue.Queue
	bus *bus.Bus
}

func (q queueWithBus) Bus() *bus.Bus { return q.bus }

func (o *output) destinations() []string { return o.runner.Load().config.Load().Destinations }

// holdDestinations must come before any input is told to stop. The daemon's control mutex is held.
func (o *output) holdDestinations() {
	o.releaseDestinations = o.pipeline.daemon.bus.Hold(o.destinations())
}

// shutDownLocked begins to stop some pipelines.
func (d *Daemon) shutDownLocked(pipelines []*pipeline, timeout time.Duration, removed bool) {
	listeners := map[string]*shutdown{}
	for _, p := range pipelines {
		s := p.newShutdown(timeout, listeners)
		d.shutdowns[p.name] = s
		for _, in := range p.parts.Load().inputs {
			listeners[in.config.Address] = s
		}
		for _, o := range p.parts.Load().outputs {
			o.holdDestinations()
		}
	}
	for _, p := range pipelines {
		d.shutdowns[p.name].start(removed)
	}
}

// saveDownstreamNow is for a pipeline that gives up on its outputs. Those that stop with it and owe it
// answers must save now too: their answers then come in time, and no event is saved by both.
func (s *shutdown) saveDownstreamNow() {
	for _, o := range s.pipeline.parts.Load().outputs {
		for _, address := range o.destinations() {
			if downstream := s.listeners[address]; downstream != nil && o.queue.Status().Unacked > 0 {
				downstream.giveUp()
			}
		}
	}
}

// isFed reports whether the pipeline has an input that other pipelines can send to.
func (p *pipeline) isFed() bool {
	return slices.ContainsFunc(p.parts.Load().inputs, func(in *input) bool { return in.config.Address != "" })
}

// awaitLoggedAfter is awaitLogged for a daemon whose inputs have ended, but for those that other pipelines
// feed. They are done when the pipelines upstream are drained.
func (p *pipeline) awaitLoggedAfter(drained map[string]chan struct{}) {
	if !p.isFed() {
		p.awaitLogged()
		return
	}
	for _, upstream := range p.parts.Load().config.Upstream {
		<-drained[upstream.Name]
	}
	<-p.restored
	p.scheduler.awaitEmpty()
}

func (in *input) TakeDeadLetters(from string, visit func(intake.DeadLetter) error, handOver func(safe func(error))) error {
	p := in.pipeline
	if from != p.name { // its own may not be in force yet
		var err error
		p, err = p.daemon.pipeline(from)
		if err != nil {
			return err
		}
	}
	parts := p.parts.Load()
	return p.queues.TakeDeadLetters("", func(deadLetter queue.DeadLetter) error {
		taken := intake.DeadLetter{Output: deadLetter.Output, Reason: deadLetter.Reason, Time: deadLetter.Time, Event: deadLetter.Event}
		if o := parts.output(deadLetter.Output); o != nil && o.runner.Load() != nil {
			taken.Type = o.runner.Load().config.Load().Spec.Name
		}
		return visit(taken)
	}, handOver)
}
