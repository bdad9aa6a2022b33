package serve

import (
	"context"
	"errors"
	"sync"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

func (s *server) Input(stream pb.Plugin_InputServer) error {
	return use(s, func(input sdk.Input) error {
		lifetime, giveUp := context.WithCancel(stream.Context())
		sink := &remoteSink{
			Sink: standalone.Sink{Lifetime: lifetime, Log: s.env.Log}, stream: stream, memory: s.env.Memory,
			maxBatch: int(s.daemon.GetMaxBatchSize()), divides: s.daemonCan(wire.CanTakeLarge), changed: make(chan struct{}),
		}
		var tasks sync.WaitGroup
		tasks.Go(sink.send)
		stop := context.CancelFunc(func() {})
		defer func() {
			stop()
			giveUp()
			sink.close()
			tasks.Wait()
		}()
		for {
			request, err := stream.Recv()
			if err != nil {
				return endOfStream(err)
			}
			sink.grant(request.GetCredit())
			sink.settle(int(request.GetSafe()), nil)
			if request.GetStart() {
				stop()
				stop = start(&tasks, input, sink)
			}
			if request.GetStop() {
				stop()
			}
		}
	})
}

func start(tasks *sync.WaitGroup, input sdk.Input, sink *remoteSink) (stop context.CancelFunc) {
	ctx, stop := context.WithCancel(sink.stream.Context())
	tasks.Go(func() {
		err := input.Run(ctx, sink)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			err = nil
		}
		sink.endRun(err)
	})
	return stop
}
