package forward

import (
	"context"
	"errors"
	"time"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// slowestRetry bounds the wait after failures, during which the receiver's merge is held up.
const slowestRetry = 2 * time.Second

// declareFrontiers tells the receiver how far this writer's time has come, until ctx ends.
func (o *output) declareFrontiers(ctx context.Context) {
	for wait := o.interval; ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		err := o.declareFrontier(ctx)
		if err == nil || ctx.Err() != nil {
			wait = o.interval
			continue
		}
		o.logger.Warn("cannot send a frontier, so the receiver's time order may wait for this writer", "error", err)
		wait = max(min(2*wait, slowestRetry), o.interval)
		if later, ok := errors.AsType[*sdk.RetryAfter](err); ok {
			wait = max(wait, later.Delay)
		}
	}
}

func (o *output) declareFrontier(ctx context.Context) error {
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	default:
		return nil // a delivery is saying as much
	}
	frontier, ok := o.queue.Frontier()
	if !ok {
		return nil
	}
	frontier.Writer = o.writer
	// A frontier counts once the receiver has read its sequence. That may belong to events which
	// `when` skipped, so an entry without events stands in for them.
	if o.taken.Writer == "" || o.taken.Epoch != frontier.Epoch || o.taken.Sequence < frontier.Sequence {
		frontier.Frontier = false
		if err := o.send(ctx, frontier, nil); err != nil {
			return err
		}
	}
	frontier.Frontier = true
	return o.send(ctx, frontier, nil)
}
