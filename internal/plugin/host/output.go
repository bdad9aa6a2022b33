package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

var errOvertaking = errors.New("the plugin has restarted, and earlier deliveries come first")

type output struct {
	supervisor[*outputSession]
	// last is the session that the previous Write used.
	last *outputSession
}

func newOutput(p *program) sdk.Output {
	o := &output{}
	o.program = p
	o.attach = func(i *instance) (*outputSession, error) {
		return newOutputSession(i, o.env.Queue, o.logger, o.pieceSize)
	}
	if p.awaits {
		return awaitingOutput{o}
	}
	return o
}

// awaitingOutput is an output whose destination comes to fetch its events.
type awaitingOutput struct{ *output }

// Await returns once the plugin says that the destination is there.
func (o awaitingOutput) Await(ctx context.Context) error {
	session, err := o.acquire(ctx)
	if err != nil || !session.can(wire.CanAwait) {
		return err
	}
	if _, err := session.Await(ctx, &pb.AwaitRequest{}); err != nil {
		return session.Explain(ctx, err)
	}
	return nil
}

// Write returns when the plugin has answered or deferred, or else has ended and had its deferred
// deliveries recalled.
func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	session, err := o.acquire(ctx)
	if err != nil {
		return err
	}
	// This delivery may have left the queue just before those of a dead instance went back into it.
	previous := o.last
	o.last = session
	if previous != nil && previous != session && previous.recalledBefore(d.ID) {
		return errOvertaking
	}
	defer o.countCall(time.Now())
	answer, err := session.deliver(ctx, d)
	switch {
	case err != nil:
		return fmt.Errorf("the plugin failed: %w", err)
	case answer == nil:
		d.Defer()
		return nil
	}
	for _, result := range answer.Except {
		switch result.Verdict {
		case delivery.Accepted:
			d.Accept(result.Offset)
		case delivery.Retry:
			d.Retry(result.Offset, result.Reason)
		case delivery.Rejected:
			d.Reject(result.Offset, result.Reason)
		}
	}
	return answer.Cause
}

// Flush has the plugin reach its checkpoint.
func (o *output) Flush(ctx context.Context) error {
	i, session := o.running()
	if i == nil || !i.can(wire.CanFlush) {
		return nil
	}
	return session.flush(ctx)
}
