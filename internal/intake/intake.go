// Package intake is what the engine's sink offers built-in inputs beyond the SDK's contract.
package intake

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Truncated is the reason for which the part of an event beyond max_event_size is counted as dropped.
const Truncated = "TRUNCATED"

// LogDropped logs what an input has reported as dropped. An event that was only truncated still goes on.
func LogDropped(logger *slog.Logger, reason string, events int) {
	message := "input was dropped"
	if reason == Truncated {
		message = "events were truncated to max_event_size, and go on without their end"
	}
	logger.Warn(message, "reason", reason, "events", events)
}

// Reasons for refusing a sender that several inputs have.
const (
	Unauthorized    accounting.Reason = "UNAUTHORIZED"
	HandshakeFailed accounting.Reason = "HANDSHAKE_FAILED" // of TLS, or of the PROXY protocol
	ProtocolError   accounting.Reason = "PROTOCOL_ERROR"
)

// ErrUnreadable, wrapped in the error of Run, ends the input for good, and makes the daemon's exit a failure.
var ErrUnreadable = errors.New("the input cannot be read")

// ErrUnwritable, wrapped in the error of an output's Write, says that no retry can succeed. The daemon
// stops, saves what is undelivered, and exits with a failure, unless the output has when_full = "drop".
var ErrUnwritable = errors.New("the output cannot be written")

// Sink is the sdk.Sink that the engine passes to Run. An input that cannot wait in NewBatch, such
// as an event loop, allocates from its Env.Memory with accounting.Intake and emits that batch.
type Sink interface {
	sdk.Sink

	// Draining outlives Run's ctx, and ends when the input must give up on what it has not emitted.
	Draining() context.Context

	// Delivering ends, ahead of Draining, when a stopping pipeline gives up on its outputs. A batch
	// that is Delivered after that may only have been saved in this node's spill.
	Delivering() context.Context

	// Confirmation says when this input's events are safe.
	Confirmation() Confirmation

	// Refusal returns why senders that can be refused should be, memory aside: the WAL is full or
	// has failed. It is nil in health. Batches emitted regardless wait, and are not lost.
	Refusal() *accounting.Refusal

	// Awaited reports whether a time merge waits for the writer. Its entries must then be admitted
	// although the WAL is full and the account is paused, since nothing drains without them.
	Awaited(writer string) bool

	// Refused counts a refusal or a pause, and warns of it at a limited rate.
	Refused(refusal *accounting.Refusal)

	// SenderRefused counts a request or a connection that was turned away, or that has to wait to be
	// accepted. reason is a constant, and detail a sentence for the status. The caller does the logging.
	SenderRefused(reason accounting.Reason, detail string)

	// CodecFailed counts events that could not be decoded, and went on as tagged text. JSON text that is
	// left to the engine to decode is counted there.
	CodecFailed(events int)

	// Dropped counts events, or parts of them, that were lost, and warns at a limited rate.
	// reason is a constant in upper case, as the reason codes are, such as [Truncated].
	Dropped(reason string, events int)

	// EmitFrom is Emit for an upstream writer's entry, which is logged whole or not at all. A repeat
	// is dropped, and is safe when its original is. A frontier has a nil batch.
	//
	// On an error the batch is freed and safe is not called. It is the request's fault unless it is
	// an *accounting.Refusal.
	EmitFrom(entry WriterEntry, safe func(error)) error
}

// Confirmation is the point at which Emit's safe is called.
type Confirmation int

// The confirmations.
const (
	Synced    Confirmation = iota // on disk, in the WAL
	Queued                        // at once: memory queues, with ack = "queued"
	Delivered                     // answered by every output: memory queues, with ack = "delivered"
)

// WriterEntry is an entry from a writer that names itself.
type WriterEntry struct {
	Stamp event.Stamp
	Batch *event.Batch
	// Numbered says that the batch was filled by AppendNumbered with the writer's own offsets, and
	// that the sequence is one past the last of them. Events below the writer's previous sequence are
	// then dropped as repeats, so that a writer need not cut its batches alike after a crash.
	Numbered bool
	// MaxWriters is how many writers the pipeline may know.
	MaxWriters int
}
