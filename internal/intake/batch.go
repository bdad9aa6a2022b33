package intake

import (
	"context"
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// NewBatch does the work of a sink's NewBatch, in the given account.
func NewBatch(ctx context.Context, sink Sink, account *accounting.Account, size int) (*event.Batch, error) {
	if size <= 0 {
		size = account.BufferSize()
	}
	for first := true; ; first = false {
		buffer, refusal := account.Alloc(size, accounting.Intake)
		if refusal == nil {
			return event.NewBatch(buffer), nil
		}
		if refusal.Reason == accounting.OversizedEntry {
			return nil, refusal
		}
		if first {
			sink.Refused(refusal)
		}
		select {
		case <-refusal.Retry:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w (%w)", refusal, context.Cause(ctx))
		case <-sink.Draining().Done():
			return nil, &accounting.Refusal{Reason: accounting.ShuttingDown, Detail: "the shutdown deadline has passed"}
		}
	}
}
