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
		if refusal != nil && PinnedOut(account, size, refusal) {
			buffer, refusal = account.Alloc(size, accounting.Overdraft)
		}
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

// PinnedOut reports whether a refused batch would wait for good: nothing can drain, and pinned bytes
// have passed their half of the room, as by what a paused connection keeps. An overdraft for it is
// no more than that excess.
func PinnedOut(account *accounting.Account, size int, refusal *accounting.Refusal) bool {
	usage, slab := account.Usage(), int64(accounting.SlabSize(size))
	return refusal.Reason == accounting.InputPressure && !usage.Paused && slab <= usage.Room/2 && usage.Pinned+slab > usage.Room
}
