package serve

import (
	"context"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

// emitSize is the room that a filter's Emit is given at each call.
const emitSize = 64 << 10

func (s *server) Filter(stream pb.Plugin_FilterServer) error {
	return use(s, func(sdk.Filter) error {
		w := filterWorker{filter: s.filter, stages: s.daemonCan(wire.CanStage), batch: event.NewBatch(nil)}
		var records []byte
		for {
			var request pb.FilterRequest
			var err error
			if records, err = wire.Receive(stream, &request, records[:0]); err != nil {
				return endOfStream(err)
			}
			if emit := request.GetEmit(); emit != nil {
				err = w.emit(stream, emit.GetLast())
			} else {
				limit := request.GetBatch().GetMaxReplySize()
				var span event.Span
				if span, err = wire.ReceiveBatch(stream, &request, records, request.GetBatch().GetSize()); err != nil {
					return err
				}
				records = span.Records
				reply, results := w.apply(stream.Context(), span, limit)
				err = sendReply(stream, reply, results)
			}
			if err != nil {
				return err
			}
		}
	})
}

// filterWorker holds what is reused from one request to the next.
type filterWorker struct {
	filter *standalone.Filter
	stages bool // the daemon takes short replies
	batch  *event.Batch
}

// apply returns the reply to a batch, and its records. Once those have passed half the limit it
// leaves the other events to the next request, so that every event has at least half to grow in.
func (w *filterWorker) apply(ctx context.Context, span event.Span, limit uint64) (*pb.FilterResponse_Reply, []byte) {
	w.batch.Reset()
	reply := &pb.FilterResponse_Reply{Counts: make([]uint32, 0, span.Count)}
	panics, err := w.filter.Apply(ctx, span, func(results []*event.Event) bool {
		for _, e := range results {
			w.batch.Append(e)
		}
		if w.stages && uint64(w.batch.Size()) > limit {
			reply.TooLarge = []uint32{uint32(len(reply.Counts))}
			reply.Counts = append(reply.Counts, 0)
			return false
		}
		reply.Size = uint64(w.batch.Size())
		reply.Counts = append(reply.Counts, uint32(len(results)))
		return !w.stages || reply.Size <= limit/2
	})
	if err != nil && (len(reply.Counts) == 0 || !w.stages) {
		return &pb.FilterResponse_Reply{Error: wire.ErrorText(err)}, nil
	}
	reply.Panics = uint32(panics)
	return reply, w.batch.Span().Records[:reply.Size]
}

func (w *filterWorker) emit(stream pb.Plugin_FilterServer, last bool) error {
	out := event.NewHeapBatch(emitSize)
	more, err := w.filter.Emit(stream.Context(), out, last)
	reply := &pb.FilterResponse_Reply{Size: uint64(out.Size()), More: more, Error: wire.ErrorText(err)}
	return sendReply(stream, reply, out.Span().Records)
}

func sendReply(stream pb.Plugin_FilterServer, reply *pb.FilterResponse_Reply, records []byte) error {
	// The counts have a message to themselves, since they may be many.
	if err := stream.Send(&pb.FilterResponse{Reply: reply}); err != nil || len(records) == 0 {
		return err
	}
	wire.SendBatch(stream, new(pb.FilterResponse), wire.MaxPieceSize, records)
	return nil
}
