// Package standalone does the engine's part for a component that runs without one: in a plugin
// process, or in a unit test.
package standalone

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
)

// NewAccount returns an account for Env.Memory, of 64 MiB. Intake pauses at a quarter of that, which
// is all that an input needs to be ahead of the daemon.
func NewAccount(name string) *accounting.Account {
	return accounting.NewPool(nil).NewBudget(64<<20, accounting.Watermarks{High: 0.25, Low: 0.125}).Open(name)
}

// Sink has the methods that [intake.Sink] adds to sdk.Sink, and is for embedding.
type Sink struct {
	// Lifetime ends when nothing more that is emitted can become safe.
	Lifetime context.Context
	Log      *slog.Logger
}

// Draining returns the sink's lifetime.
func (s Sink) Draining() context.Context { return s.Lifetime }

// Delivering returns the sink's lifetime.
func (s Sink) Delivering() context.Context { return s.Lifetime }

// Confirmation has an input wait for Emit's callback, whatever that stands for in the daemon.
func (Sink) Confirmation() intake.Confirmation { return intake.Synced }

// Refusal is nil: a full WAL shows only as a lack of room.
func (Sink) Refusal() *accounting.Refusal { return nil }

// Awaited is false, since there are no writers.
func (Sink) Awaited(string) bool { return false }

// Refused does nothing. The daemon reports the pressure that causes it.
func (Sink) Refused(*accounting.Refusal) {}

// SenderRefused does nothing. The input logs its refusals.
func (Sink) SenderRefused(accounting.Reason, string) {}

// CodecFailed does nothing. The events carry a tag.
func (Sink) CodecFailed(int) {}

// Dropped logs the loss.
func (s Sink) Dropped(reason string, events int) {
	intake.LogDropped(s.Log, reason, events)
}

// EmitFrom refuses the entry, because only the daemon's log can drop a writer's repeats.
func (Sink) EmitFrom(entry intake.WriterEntry, _ func(error)) error {
	entry.Batch.Free()
	return errors.New("an input outside the daemon cannot take requests from a named writer: send them to a built-in http input")
}
