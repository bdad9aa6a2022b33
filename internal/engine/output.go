package engine

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/lang/expression"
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

	conditionTime conditionTime
	samples       sampler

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
		s.When = o.selects(c.Condition, &o.pipeline.conditionFailures)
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
func (o *output) selects(condition config.Condition, failures *chain.ConditionFailures) func(*event.Event) bool {
	limited, isBounded := condition.(bounded)
	return func(e *event.Event) bool {
		defer func() {
			if cause := recover(); cause != nil {
				o.logger.Error("the output's condition panicked, so the event does not go to this output",
					"panic", cause, "stack", string(debug.Stack()))
			}
		}()
		o.pipeline.conditionsTested.Add(1)
		if weight := o.conditionTime.sampleWeight(); weight > 0 {
			defer o.conditionTime.add(time.Now(), weight)
		}
		if !isBounded {
			return condition.Match(e)
		}
		matches, err := limited.TryMatch(e)
		if err != nil {
			failures.Add(condition, 1, err.Error())
		}
		if expression.LacksMemory(err) {
			o.logger.Warn("the output's condition cannot be tested on an event, so the event goes to this output", "error", err)
			return true
		}
		return matches
	}
}

// conditionTime estimates the time that an output's condition takes. Reading the clock costs as much as
// a simple condition, so only some events are timed, unless the condition is slow.
type conditionTime struct {
	total, perEvent atomic.Int64 // nanoseconds; perEvent is smoothed
}

// sampleWeight returns how many events the next one's time stands for, or 0 if it is not to be timed.
func (c *conditionTime) sampleWeight() int64 {
	const oneIn, slow = 64, 10 * time.Microsecond
	switch perEvent := time.Duration(c.perEvent.Load()); {
	case perEvent == 0, perEvent >= slow:
		return 1
	case rand.N(oneIn) == 0:
		return oneIn
	}
	return 0
}

func (c *conditionTime) add(began time.Time, weight int64) {
	took := int64(time.Since(began))
	c.total.Add(took * weight)
	if known := c.perEvent.Load(); known > 0 {
		took = (3*known + took) / 4
	}
	c.perEvent.Store(max(took, 1))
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
