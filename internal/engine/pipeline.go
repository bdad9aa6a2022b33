package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
)

// pipeline is what stays of a [[pipeline]] across reloads.
type pipeline struct {
	daemon  *Daemon
	name    string
	durable bool
	logger  *slog.Logger
	account *accounting.Account
	shares  shares
	log     *queue.Log

	// With a WAL, upstream writers have a lane of their own: a time merge may need their entries
	// before a full WAL can take the local ones.
	local, upstream *lane
	writers         map[string]*writer

	chain atomic.Pointer[chain]
	parts atomic.Pointer[parts]

	running  sync.WaitGroup // inputs that may still emit, those replaced by a reload too
	open     sync.WaitGroup // inputs that are not closed yet
	draining context.Context
	giveUp   context.CancelFunc
	cutOff   atomic.Bool // an input was given up on before it had emitted all it had received
	unread   atomic.Bool // an input ended because it could not be read
	// delivering ends before anything is spilled.
	delivering  context.Context
	endDelivery context.CancelFunc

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
	p := &pipeline{daemon: d, name: c.Name, durable: c.Durable(), logger: d.log.With("pipeline", c.Name),
		account: d.memory.inputs.Open(c.Name), shares: d.quotas.open(c.Name), writers: map[string]*writer{}}
	p.draining, p.giveUp = context.WithCancel(context.Background())
	p.delivering, p.endDelivery = context.WithCancel(p.draining)
	p.local = p.newLane()
	p.upstream = p.local
	if p.durable {
		p.upstream = p.newLane()
	}
	p.parts.Store(&parts{config: new(config.Pipeline)})
	return p
}

func (p *pipeline) closeAccounts() {
	closeAccount(p.account, p.logger)
	p.shares.close()
}

func (p *pipeline) newLane() *lane {
	l := &lane{pipeline: p}
	l.growth.Store(growthScale)
	return l
}

func walOptions(c *config.Pipeline) *queue.WALOptions {
	if !c.Durable() {
		return nil
	}
	return &queue.WALOptions{MaxSize: int64(c.WAL.MaxSize), Retain: c.WAL.Retain}
}

func (p *pipeline) openLog(c *config.Pipeline) (err error) {
	p.log, err = queue.Open(queue.Options{
		Pipeline: p.name, DataDir: p.daemon.dataDir, WAL: walOptions(c), MaxDeadLetterSize: int64(c.DeadLetters.MaxSize),
		Log: p.logger, LocalFrontier: p.local.frontier, OnSync: p.syncs.observe,
	})
	if err != nil {
		return fmt.Errorf("pipeline %q: %w", p.name, err)
	}
	p.local.mu.Lock()
	defer p.local.mu.Unlock()
	for _, last := range p.log.Writers() {
		switch {
		case last.Writer == "":
			p.local.latest = max(p.local.latest, last.Time)
		case last.Frontier: // the entries that it covers may be yet to come
			p.writers[last.Writer] = new(writer)
		default:
			p.writers[last.Writer] = &writer{last: last}
		}
	}
	return nil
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
