package engine

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// output is what stays of an output when a reload changes it: its name, queue and accounts.
type output struct {
	pipeline *pipeline
	name     string
	logger   *slog.Logger
	queued   *accounting.Account
	encoding *accounting.Account
	queue    *queue.Queue

	runner atomic.Pointer[runner]
	// releaseDestinations is set once the output is on its way out. See links.go.
	releaseDestinations func()
}

func (p *pipeline) newOutput(name string) *output {
	m, account := p.daemon.memory, p.name+"/"+name
	return &output{pipeline: p, name: name, logger: p.logger.With("output", name),
		queued: m.queues.Open(account), encoding: m.delivery.Open(account)}
}

func (o *output) subscription(c *config.Output) queue.Subscription {
	s := queue.Subscription{
		Name: o.name, Account: o.queued, Fields: c.Fields,
		MaxEvents: c.Batch.MaxEvents, MaxBytes: int(c.Batch.MaxSize), Linger: c.Batch.Linger,
		MaxInFlight: c.MaxInFlight, MaxQueuedEvents: c.MaxQueuedEvents, AckTimeout: c.AckTimeout,
		DropWhenFull: c.WhenFull == "drop",
		ByTime:       c.Order == "time", Writers: c.Writers, MaxWait: c.MaxWait,
		RetryDelay: retryDelay,
	}
	switch c.WhenOversized {
	case "stop":
		s.WhenOversized = queue.OversizedStop
	case "dead_letter":
		s.WhenOversized = queue.OversizedDeadLetter
	}
	if c.Condition != nil {
		s.When = guardedMatch(c.Condition, o.logger)
	}
	return s
}

// guardedMatch treats an event that makes a condition panic as one that does not match.
func guardedMatch(condition config.Condition, logger *slog.Logger) func(*event.Event) bool {
	return func(e *event.Event) bool {
		defer func() {
			if cause := recover(); cause != nil {
				logger.Error("the output's condition panicked, so the event does not go to this output",
					"panic", cause, "stack", string(debug.Stack()))
			}
		}()
		return condition.Match(e)
	}
}

// maxRetryAfter bounds how long a destination can ask us to stay away.
const maxRetryAfter = 5 * time.Minute

// retryDelay returns how long a failure asks the output to wait.
func retryDelay(cause error) time.Duration {
	if after, ok := errors.AsType[*sdk.RetryAfter](cause); ok {
		return min(after.Delay, maxRetryAfter)
	}
	return 0
}

func (o *output) closeAccounts() {
	closeAccount(o.queued, o.logger)
	closeAccount(o.encoding, o.logger)
}
