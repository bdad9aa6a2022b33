package codec

import (
	"context"
	"log/slog"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// contextSize is what a context takes in a batch, beyond its metadata.
const contextSize = event.RecordOverhead + 8

// Feed is the [Target] of an input that can wait for room. It emits batches as they fill.
type Feed struct {
	ctx  context.Context
	sink sdk.Sink

	batch    *event.Batch
	received time.Time
	metadata []byte
	current  bool // the batch has that context
	err      error
}

// NewFeed returns a feed that waits for room until ctx ends.
func NewFeed(ctx context.Context, sink sdk.Sink) *Feed { return &Feed{ctx: ctx, sink: sink} }

// SetContext gives the events that follow their time of receipt and "@metadata", which must stay
// unchanged until the next call.
func (f *Feed) SetContext(received time.Time, metadata []byte) {
	f.received = received
	f.metadata = metadata
	f.current = false
}

// Room implements [Target]. It returns nil only once [Feed.Err] does not.
func (f *Feed) Room(n int) *event.Batch {
	n += contextSize + len(f.metadata)
	for size := 0; f.batch == nil || !f.batch.Fits(n); size = n + event.RecordOverhead {
		f.Emit(nil)
		f.batch, f.err = f.sink.NewBatch(f.ctx, size)
		if f.err != nil {
			return nil
		}
	}
	if !f.current {
		f.batch.SetContext(f.received, f.metadata)
		f.current = true
	}
	return f.batch
}

// Emit passes on the events so far. Call it before waiting for more bytes. safe is as for
// [sdk.Sink.Emit], and is not called if there are no events.
func (f *Feed) Emit(safe func(error)) {
	if f.batch != nil && f.batch.Len() > 0 {
		f.sink.Emit(f.batch, safe)
	} else {
		f.batch.Free()
	}
	f.batch = nil
	f.current = false
}

// Err returns why there was no room.
func (f *Feed) Err() error { return f.err }

// Report counts and logs the problems.
func (p Problems) Report(sink intake.Sink, logger *slog.Logger) {
	if p.Truncated > 0 {
		sink.Dropped(intake.Truncated, p.Truncated)
	}
	if p.Unrecognised > 0 {
		sink.CodecFailed(p.Unrecognised)
	}
	if p.BareCRs {
		logger.Warn(intake.BareCRWarning)
	}
	if p.Uncounted > 0 {
		logger.Warn(`frames without an octet count were read as lines; set framing to "auto" or "newline" if that is how they are sent`,
			"frames", p.Uncounted)
	}
}
