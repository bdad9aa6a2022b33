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
		s.When = o.selects(c.Condition)
	}
	return s
}

// bounded is a condition that an event may be too large for.
type bounded interface {
	// TryMatch is Match, with an error in place of a guess.
	TryMatch(*event.Event) (bool, error)
}

// selects returns the output's test of an event. An event that is too large for the condition matches,
// since it cannot be tagged here and must not vanish. One that makes the condition panic does not.
func (o *output) selects(condition config.Condition) func(*event.Event) bool {
	limited, isBounded := condition.(bounded)
	return func(e *event.Event) bool {
		defer func() {
			if cause := recover(); cause != nil {
				o.logger.Error("the output's condition panicked, so the event does not go to this output",
					"panic", cause, "stack", string(debug.Stack()))
			}
		}()
		o.pipeline.conditionsTested.Add(1)
		if !isBounded {
			return condition.Match(e)
		}
		matches, err := limited.TryMatch(e)
		if err != nil {
			o.logger.Warn("the output's condition cannot be tested on an event, so the event goes to this output", "error", err)
			return true
		}
		return matches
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
