package serve

import (
	"context"
	"errors"
	"sync"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func (s *server) Output(stream pb.Plugin_OutputServer) error {
	return use(s, func(output sdk.Output) error {
		queue := &s.queue
		queue.attach(stream)
		defer queue.attach(nil)
		var flushes sync.WaitGroup
		defer flushes.Wait()
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()

		var records []byte
		for {
			var request pb.OutputRequest
			var err error
			if records, err = wire.Receive(stream, &request, records[:0]); err != nil {
				return endOfStream(err)
			}
			if request.GetFlush() != nil {
				flushes.Go(func() { flush(ctx, output, queue) })
			}
			if announced := request.GetDelivery(); announced != nil {
				var span event.Span
				if span, err = wire.ReceiveBatch(stream, &request, records, announced.GetSize()); err != nil {
					return err
				}
				records = span.Records
				write(ctx, output, queue, announced, span)
			}
		}
	})
}

func (s *server) Await(ctx context.Context, _ *pb.AwaitRequest) (*pb.AwaitResponse, error) {
	if err := use(s, func(output sdk.Awaiter) error { return output.Await(ctx) }); err != nil {
		return nil, failure(err)
	}
	return &pb.AwaitResponse{}, nil
}

func write(ctx context.Context, output sdk.Output, queue *remoteQueue, announced *pb.OutputRequest_Delivery, span event.Span) {
	d := &sdk.Delivery{ID: wire.DecodeID(announced.GetId()), Epoch: announced.GetEpoch(), Spans: []event.Span{span}, Queue: queue}
	// A broken stream shows at the next receive.
	if err := output.Write(ctx, d); err != nil || !d.Deferred() {
		_ = queue.Answer(d.ID, d.Answer(err))
	} else {
		_ = queue.send(&pb.OutputResponse{Event: &pb.OutputResponse_Deferred{Deferred: announced.GetId()}})
	}
}

func flush(ctx context.Context, output sdk.Output, queue *remoteQueue) {
	flushed := &pb.OutputResponse_Flushed{}
	if flusher, ok := output.(sdk.Flusher); ok {
		flushed.Error = wire.ErrorText(flusher.Flush(ctx))
	}
	_ = queue.send(&pb.OutputResponse{Event: &pb.OutputResponse_Flushed_{Flushed: flushed}})
}

// remoteQueue is the daemon's queue, as far as answering needs it.
type remoteQueue struct {
	mu     sync.Mutex
	stream pb.Plugin_OutputServer // nil unless its handler is running
}

func (q *remoteQueue) Answer(id delivery.ID, answer delivery.Answer) error {
	var responses []*pb.OutputResponse
	for _, part := range wire.EncodeAnswer(id, answer) {
		responses = append(responses, &pb.OutputResponse{Event: &pb.OutputResponse_Answer{Answer: part}})
	}
	return q.send(responses...)
}

func (q *remoteQueue) send(responses ...*pb.OutputResponse) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stream == nil {
		return delivery.ErrStale
	}
	for _, response := range responses {
		if err := q.stream.Send(response); err != nil {
			return errors.Join(delivery.ErrStale, err)
		}
	}
	return nil
}

func (q *remoteQueue) attach(stream pb.Plugin_OutputServer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stream = stream
}

func (*remoteQueue) Stopped() error { return nil }

func (*remoteQueue) Frontier() (event.Stamp, bool) { return event.Stamp{}, false }
