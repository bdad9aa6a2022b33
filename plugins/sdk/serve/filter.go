package serve

import (
	"context"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func (s *server) Filter(stream pb.Plugin_FilterServer) error {
	return use(s, func(filter sdk.Filter) error {
		w := filterWorker{filter: filter, result: event.NewBatch(nil)}
		var records []byte
		for {
			var request pb.FilterRequest
			var err error
			if records, err = wire.Receive(stream, &request, records[:0]); err != nil {
				return endOfStream(err)
			}
			span, err := wire.ReceiveBatch(stream, &request, records, request.GetBatch().GetSize())
			if err != nil {
				return err
			}
			records = span.Records
			if err := sendReply(stream, w.work(stream.Context(), span), w.result.Span().Records); err != nil {
				return err
			}
		}
	})
}

// filterWorker holds what is reused from one batch to the next.
type filterWorker struct {
	filter            sdk.Filter
	group             event.Group
	events, survivors []*event.Event
	result            *event.Batch
}

func (w *filterWorker) work(ctx context.Context, span event.Span) *pb.FilterResponse_Reply {
	w.group.Reset()
	w.result.Reset()
	w.events = w.events[:0]
	reader := span.Reader()
	for e := reader.Next(&w.group); e != nil; e = reader.Next(&w.group) {
		w.events = append(w.events, e)
	}
	since := w.group.Len()
	if err := w.filter.Filter(ctx, w.events); err != nil {
		return &pb.FilterResponse_Reply{Error: wire.ErrorText(err)}
	}
	counts := make([]uint32, len(w.events))
	for i := range w.events {
		w.survivors = w.group.Survivors(w.survivors[:0], w.events[i:i+1], since)
		counts[i] = uint32(len(w.survivors))
		for _, e := range w.survivors {
			w.result.Append(e)
		}
	}
	return &pb.FilterResponse_Reply{Size: uint64(w.result.Size()), Counts: counts}
}

func sendReply(stream pb.Plugin_FilterServer, reply *pb.FilterResponse_Reply, records []byte) error {
	// The counts have a message to themselves, since they may be many.
	if err := stream.Send(&pb.FilterResponse{Reply: reply}); err != nil || len(records) == 0 {
		return err
	}
	wire.SendBatch(stream, new(pb.FilterResponse), wire.MaxPieceSize, records)
	return nil
}
