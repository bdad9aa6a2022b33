package engine

import (
	"context"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/wait"
)

var _ intake.Sink = (*input)(nil)

func (in *input) NewBatch(ctx context.Context, size int) (*event.Batch, error) {
	batch, err := intake.NewBatch(ctx, in, in.pipeline.account, size)
	if err == nil {
		batch.SetDefaultMetadata(in.metadata)
	}
	return batch, err
}

func (in *input) Emit(batch *event.Batch, safe func(error)) {
	j, safeNow := in.newJob(batch, safe)
	if j.input.batch != nil || j.safe != nil {
		in.count(j)
		in.pipeline.scheduler.local.add(j)
	}
	if safeNow != nil {
		safeNow(nil)
	}
}

func (in *input) EmitFrom(entry intake.WriterEntry, safe func(error)) error {
	j, safeNow := in.newJob(entry.Batch, safe)
	if err := in.pipeline.admit(entry, j); err != nil {
		j.input.batch.Free()
		return err
	}
	if safeNow != nil {
		safeNow(nil)
	}
	return nil
}

// newJob returns safe as safeNow if being in a lane is all that the sender waits for. Like a memory
// queue, a lane is saved at a shutdown and lost in a crash.
func (in *input) newJob(batch *event.Batch, safe func(error)) (j *job, safeNow func(error)) {
	if batch != nil && batch.Len() == 0 {
		batch.Free()
		batch = nil
	}
	if batch != nil {
		in.sampleCounts()
	}
	j = &job{source: in, input: newSegment(batch, chain.Position{})}
	confirmation := in.Confirmation()
	if confirmation == intake.Queued {
		return j, safe
	}
	j.safe = safe
	j.awaitDelivery = confirmation == intake.Delivered && safe != nil
	return j, nil
}

func (in *input) count(j *job) {
	if j.input.batch != nil {
		in.counts.events.Add(int64(j.input.batch.Len()))
		in.counts.lastEvent.Store(time.Now().UnixNano())
	}
}

func (in *input) Draining() context.Context { return in.pipeline.draining }

func (in *input) Delivering() context.Context { return in.pipeline.delivering }

func (in *input) Confirmation() intake.Confirmation {
	switch {
	case in.pipeline.durable:
		return intake.Synced
	case in.config.Ack == "delivered":
		return intake.Delivered
	}
	return intake.Queued
}

// Refusal is lifted when a stopping pipeline begins to save. The WAL may then pass its size, and
// what an input leaves unread is lost.
func (in *input) Refusal() *accounting.Refusal {
	p := in.pipeline
	refusal := p.queues.Refusal()
	switch {
	case refusal == nil, p.delivering.Err() != nil:
		return nil
	case refusal.Retry == nil:
		return refusal
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.walRetry != refusal.Retry { // one goroutine serves all who are refused alike
		in.walRetry = refusal.Retry
		in.retry = wait.Go(func() { wait.For(p.delivering, refusal.Retry) })
	}
	lifted := *refusal
	lifted.Retry = in.retry
	return &lifted
}

func (in *input) Awaited(writer string) bool { return in.pipeline.queues.Awaits(writer) }

func (in *input) Refused(refusal *accounting.Refusal) {
	in.counts.rejections.add(refusal.Reason, 1)
	in.mu.Lock()
	in.waits[refusal.Reason] = Wait{Refusal: *refusal, At: time.Now()}
	in.mu.Unlock()
	in.logger.Warn("senders are being slowed; `pipeline status` says what they wait for",
		"reason", string(refusal.Reason), "detail", refusal.Error())
}

func (in *input) SenderRefused(reason accounting.Reason, detail string) {
	in.counts.refusals.add(reason, 1, detail)
}

func (in *input) CodecFailed(events int) {
	if events > 0 {
		in.samples.take(time.Now(), in.reading)
		in.counts.codecFailures.Add(int64(events))
	}
}

func (in *input) Dropped(reason string, events int) {
	in.counts.dropped.add(reason, int64(events), "")
	in.pipeline.dropped.add(reason, int64(events))
	intake.LogDropped(in.logger, reason, events)
}
