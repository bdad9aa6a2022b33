package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/intake"
)

// input runs an opened input, and is its sink.
type input struct {
	pipeline *pipeline
	config   *config.Input
	log      *slog.Logger
	counts   *inputCounts

	cancel  context.CancelFunc
	stopped bool            // guarded by the daemon's control mutex
	ended   <-chan struct{} // Run has returned for good

	mu              sync.Mutex
	walRetry, retry <-chan struct{} // the WAL's latest, and the one given out in its place
}

// inputCounts outlive a reload that replaces the input.
type inputCounts struct {
	events, repeats atomic.Int64
	rejections      tally[accounting.Reason]
}

// tally counts by reason. It is safe for concurrent use.
type tally[Reason comparable] struct {
	mu     sync.Mutex
	counts map[Reason]int64
}

func (t *tally[Reason]) add(reason Reason, n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[Reason]int64{}
	}
	t.counts[reason] += n
}

func (t *tally[Reason]) snapshot() map[Reason]int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

func (in *input) start() {
	p := in.pipeline
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	in.cancel, in.ended = cancel, ended
	p.running.Add(1)
	p.open.Go(func() {
		in.run(ctx)
		close(ended)
		p.daemon.noteInputEnded()

		// It may still have senders to acknowledge, so it stays open until its events are safe.
		safe := make(chan struct{})
		in.Emit(nil, func(error) { close(safe) })
		p.running.Done()
		await(p.draining, safe)
		closeComponent(in.config.Instance, in.log)
	})
}

func (in *input) stop() {
	in.stopped = true
	in.cancel()
}

func (in *input) run(ctx context.Context) {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := in.config.Instance.Run(ctx, in)
		if err == nil {
			return
		}
		if errors.Is(err, intake.ErrUnreadable) {
			in.log.Error("the input failed, and has ended", "error", err)
			in.pipeline.unread.Store(true)
			return
		}
		if ctx.Err() != nil {
			in.log.Warn("the input failed while stopping", "error", err)
			if in.pipeline.draining.Err() != nil {
				in.pipeline.cutOff.Store(true)
			}
			return
		}
		in.log.Error("the input failed, and is started again", "error", err)
		if time.Since(started) > 2*longestBackoff {
			failures = 1
		}
		if !sleep(ctx, backoff(failures)) {
			return
		}
	}
}

func (in *input) NewBatch(ctx context.Context, size int) (*event.Batch, error) {
	return intake.NewBatch(ctx, in, in.pipeline.account, size)
}

func (in *input) Emit(batch *event.Batch, safe func(error)) {
	j, now := in.newJob(batch, safe)
	if j.input != nil || j.safe != nil {
		in.count(j)
		l := in.pipeline.local
		l.mu.Lock()
		l.add(j)
		l.mu.Unlock()
	}
	if now != nil {
		now(nil)
	}
}

func (in *input) EmitFrom(entry intake.WriterEntry, safe func(error)) error {
	j, now := in.newJob(entry.Batch, safe)
	if err := in.pipeline.admit(entry, j); err != nil {
		j.input.Free()
		return err
	}
	if now != nil {
		now(nil)
	}
	return nil
}

// newJob returns safe as now if being in a lane is all that the sender waits for. Like a memory
// queue, a lane is saved at a shutdown and lost in a crash.
func (in *input) newJob(batch *event.Batch, safe func(error)) (j *job, now func(error)) {
	if batch != nil && batch.Len() == 0 {
		batch.Free()
		batch = nil
	}
	j = &job{source: in, input: batch}
	confirmation := in.Confirmation()
	if confirmation == intake.Queued {
		return j, safe
	}
	j.safe, j.awaitDelivery = safe, confirmation == intake.Delivered && safe != nil
	return j, nil
}

func (in *input) count(j *job) {
	if j.input != nil {
		in.counts.events.Add(int64(j.input.Len()))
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
	refusal := p.log.Refusal()
	switch {
	case refusal == nil, p.delivering.Err() != nil:
		return nil
	case refusal.Retry == nil:
		return refusal
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.walRetry != refusal.Retry { // one goroutine serves all who are refused alike
		in.walRetry, in.retry = refusal.Retry, background(func() { await(p.delivering, refusal.Retry) })
	}
	lifted := *refusal
	lifted.Retry = in.retry
	return &lifted
}

func (in *input) Awaited(writer string) bool { return in.pipeline.log.Awaits(writer) }

func (in *input) Refused(refusal *accounting.Refusal) {
	in.counts.rejections.add(refusal.Reason, 1)
	in.log.Warn("senders are being slowed; `pipeline status` says what they wait for",
		"reason", string(refusal.Reason), "detail", refusal.Error())
}

func (in *input) Dropped(reason string, events int) {
	in.pipeline.dropped.add(reason, int64(events))
	in.log.Warn("input was dropped", "reason", reason, "events", events)
}
