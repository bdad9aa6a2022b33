package engine

import (
	"log/slog"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
)

// output is what stays of an output when a reload changes it: its name, queue and accounts.
type output struct {
	pipeline *pipeline
	name     string
	log      *slog.Logger
	queued   *accounting.Account
	encoding *accounting.Account
	queue    *queue.Queue

	runner atomic.Pointer[runner]
}

func (p *pipeline) newOutput(name string) *output {
	m, account := p.daemon.memory, p.name+"/"+name
	return &output{pipeline: p, name: name, log: p.logger.With("output", name),
		queued: m.queues.Open(account), encoding: m.delivery.Open(account)}
}

func (o *output) subscription(c *config.Output) queue.Subscription {
	s := queue.Subscription{
		Name: o.name, Account: o.queued, Fields: c.Fields,
		MaxEvents: c.Batch.MaxEvents, MaxBytes: int(c.Batch.MaxSize), Linger: c.Batch.Linger,
		MaxInFlight: c.MaxInFlight, MaxQueuedEvents: c.MaxQueuedEvents, AckTimeout: c.AckTimeout,
		DropWhenFull: c.WhenFull == "drop",
		ByTime:       c.Order == "time", Writers: c.Writers, MaxWait: c.MaxWait,
	}
	if c.Condition != nil {
		s.When = c.Condition.Match
	}
	return s
}

func (o *output) closeAccounts() {
	closeAccount(o.queued, o.log)
	closeAccount(o.encoding, o.log)
}
