package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// pipeline is what stays of a [[pipeline]] across reloads.
type pipeline struct {
	daemon  *Daemon
	name    string
	durable bool
	logger  *slog.Logger
	account *accounting.Account
	shares  shares
	queues  *queue.Log // the outputs' queues, with the WAL if there is one, and the dead letters
	writers *writerTable

	scheduler *scheduler
	// blockedScratch is the allowance of a group that is in a blocking filter.
	blockedScratch *event.Allowance
	parts          atomic.Pointer[parts]
	filters        atomic.Pointer[filterSet]
	lastEmissions  sync.Once
	refiltering    sync.Mutex // held while dead letters go through the filters again

	restored chan struct{} // closed once what the last stop saved is in the lanes again
	// stoppedInputs were stopped by reloads, and may not be closed yet. The daemon's control mutex guards it.
	stoppedInputs []*input
	emitting      sync.WaitGroup // inputs that may still emit, those replaced by a reload too
	unclosed      sync.WaitGroup // inputs, and filters that have left the chain

	// These two end during a shutdown, in this order. Inputs see them through their sink.
	delivering    context.Context // until the outputs are given up on
	endDelivering context.CancelFunc
	draining      context.Context // until the inputs are
	endDraining   context.CancelFunc
	cutOff        atomic.Bool // a component was given up on while it still held events
	// conditionsTested counts the calls of the outputs' conditions, so that a stop sees a slow one advance.
	conditionsTested  atomic.Int64
	conditionFailures chain.ConditionFailures
	unread            atomic.Bool // an input ended because it could not be read

	taps    taps
	dropped tally[string]
	syncs   histogram
}

// parts is a pipeline's components under one config. It is replaced, never changed.
type parts struct {
	config  *config.Pipeline
	inputs  []*input
	outputs []*output
}

func (d *Daemon) newPipeline(c *config.Pipeline) *pipeline {
	p := &pipeline{daemon: d, name: c.Name, durable: c.Durable(), logger: d.logger.With("pipeline", c.Name),
		account: d.memory.inputs.Open(c.Name), shares: d.quotas.open(c.Name),
		blockedScratch: event.NewAllowance(0), restored: make(chan struct{})}
	p.draining, p.endDraining = context.WithCancel(context.Background())
	p.delivering, p.endDelivering = context.WithCancel(p.draining)
	p.scheduler = newScheduler(p)
	p.filters.Store(&filterSet{chain: p.scheduler.currentChain()})
	p.parts.Store(&parts{config: new(config.Pipeline)})
	return p
}

func (p *pipeline) closeAccounts() {
	// A slow filter can outlast a shutdown. Its events are saved, but it holds their memory until it returns.
	p.scheduler.whenNoTaskRuns(func() { closeAccount(p.account, p.logger) })
	p.shares.close()
}

func walOptions(c *config.Pipeline) *queue.WALOptions {
	if !c.Durable() {
		return nil
	}
	return &queue.WALOptions{MaxSize: int64(c.WAL.MaxSize), Retain: c.WAL.Retain}
}

func (p *pipeline) openLog(c *config.Pipeline) (err error) {
	p.queues, err = queue.Open(queue.Options{
		Pipeline: p.name, DataDir: p.daemon.dataDir, WAL: walOptions(c), MaxDeadLetterSize: int64(c.DeadLetters.MaxSize),
		Log: p.logger, LocalFrontier: p.scheduler.local.frontier, OnSync: p.syncs.observe,
	})
	if err != nil {
		return fmt.Errorf("pipeline %q: %w", p.name, err)
	}
	p.writers = newWriterTable(p.queues)
	p.scheduler.mu.Lock()
	defer p.scheduler.mu.Unlock()
	p.scheduler.local.latest = max(p.scheduler.local.latest, p.writers.localTime)
	return nil
}

// start is for a new pipeline whose outputs have subscribed and whose filters are in force.
func (p *pipeline) start() {
	p.queues.Start()
	if !p.queues.HasSaved() {
		close(p.restored)
		return
	}
	p.emitting.Go(func() {
		defer close(p.restored)
		p.restore()
	})
}

func (s *parts) input(name string) *input {
	for _, in := range s.inputs {
		if in.config.Name == name {
			return in
		}
	}
	return nil
}

func (s *parts) output(name string) *output {
	for _, o := range s.outputs {
		if o.name == name {
			return o
		}
	}
	return nil
}
