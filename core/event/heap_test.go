package event_test

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

func TestHeapBatchHasTheRoomAskedFor(t *testing.T) {
	const size = 100
	batch := event.NewHeapBatch(size)
	if !batch.Fits(size-event.RecordOverhead) || batch.Fits(size) || batch.Buffer() != nil {
		t.Errorf("a heap batch of %d bytes has other room, or a buffer", size)
	}
}
