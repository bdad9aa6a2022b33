package sdk

import (
	"context"

	"github.com/pipeline/pipeline/core/event"
)

// Input brings events into a pipeline.
type Input interface {
	// Run emits events until its source ends, for which it returns nil, or until ctx does. It then
	// stops taking new data, emits what it has received already, and returns: the sink keeps working
	// for that until the shutdown deadline. After an error, Run is called again with a backoff.
	Run(ctx context.Context, sink Sink) error
}

// Sink is where an input's events go. It is safe for concurrent use.
type Sink interface {
	// NewBatch returns an empty batch with room for at least size bytes; 0 picks a good size. It is
	// how an input is slowed down: it waits while the pipeline has no room, until ctx ends or the
	// shutdown deadline passes. A batch must be emitted or freed soon.
	NewBatch(ctx context.Context, size int) (*event.Batch, error)

	// Emit takes over the batch, and never blocks. Batches keep the order of the calls.
	//
	// safe, unless nil, is called once, in that same order, and must not block. With nil, the events
	// may be acknowledged to their sender: they are synced to the WAL or, with memory queues, queued
	// or delivered as the input's `ack` says. An error means that the daemon stopped first.
	Emit(batch *event.Batch, safe func(error))
}
