package serve

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

func TestWaitingBatchesAreJoinedWithinTheCreditAndTheLimit(t *testing.T) {
	const limit, credit = 16 << 10, 40 << 10
	sink := &remoteSink{memory: standalone.NewAccount("test"), maxBatch: limit, credit: credit, changed: make(chan struct{})}
	var settled []int
	emitted := 0
	for ; sink.queuedBytes < credit; emitted++ {
		batch, err := sink.NewBatch(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		batch.AppendLine([]byte("one event"), 0)
		n := emitted
		sink.Emit(batch, func(error) { settled = append(settled, n) })
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := sink.NewBatch(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with its credit used up, it got %v", err)
	}
	first, _ := sink.dequeueLocked()
	span, err := event.Unpack(first.records)
	if err != nil || len(first.records) > limit || len(sink.queued) != 2 {
		t.Fatalf("the first of %d batches has %d bytes (%v)", len(sink.queued)+1, len(first.records), err)
	}
	sink.settle(1, nil)
	if len(settled) != span.Count {
		t.Errorf("%d events were sent, and %d called safe", span.Count, len(settled))
	}
	sink.close()
	if len(settled) != emitted || !slices.IsSorted(settled) {
		t.Errorf("%d of %d callbacks were made, or out of order", len(settled), emitted)
	}
}

func TestALargeBatchOfSmallEventsTravelsInWholeMessages(t *testing.T) {
	const events = 10_000
	sink := &remoteSink{memory: standalone.NewAccount("test"), maxBatch: 16 << 20, credit: 1, changed: make(chan struct{})}
	batch, err := sink.NewBatch(t.Context(), 2<<20)
	if err != nil {
		t.Fatal(err)
	}
	for range events {
		batch.AppendLine(make([]byte, 100), 0)
	}
	sink.Emit(batch, nil)
	sent := 0
	for _, queued := range sink.queued {
		span, err := event.Unpack(queued.records)
		sent += span.Count
		if err != nil || len(queued.records) > wire.MaxPieceSize {
			t.Fatalf("a batch has %d bytes (%v)", len(queued.records), err)
		}
	}
	if sent != events {
		t.Errorf("%d of %d events are queued", sent, events)
	}
}
