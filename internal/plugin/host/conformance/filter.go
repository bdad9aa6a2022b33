package conformance

import (
	"context"
	"fmt"
	"math"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

func (s *suite) filterChecks(ctx context.Context) ([]check, error) {
	stream, err := s.plugin.Filter(ctx)
	emitCheck := func(rule string, last bool) []check {
		if !s.stage.GetEmits() {
			return nil
		}
		return []check{{rule, func(context.Context) error { return emit(stream, last) }}}
	}
	checks := emitCheck("emits before it has seen an event", false)
	for _, batch := range samples() {
		checks = append(checks, check{"filters " + batch.what, func(context.Context) error { return filter(stream, batch) }})
	}
	checks = append(checks, emitCheck("emits between batches", false)...)
	if s.stage != nil {
		checks = append(checks, check{"filters again after that", func(context.Context) error { return filter(stream, samples()[0]) }})
	}
	return append(checks, emitCheck("emits for the last time, and comes to an end", true)...), err
}

// filter sends a sample, and then what short replies leave of it.
func filter(stream pb.Plugin_FilterClient, batch sample) error {
	for rest := batch.span(); rest.Count > 0; {
		done, err := exchange(stream, rest, batch.pieceSize)
		if err != nil {
			return err
		}
		_, rest = rest.Cut(done, math.MaxInt)
	}
	return nil
}

func exchange(stream pb.Plugin_FilterClient, span event.Span, pieceSize int) (done int, err error) {
	batch := event.NewBatch(nil)
	for e := range event.Events(span) {
		batch.Append(e)
	}
	size := uint64(batch.Size())
	limit := 2*size + maxBatchSize/4
	request := &pb.FilterRequest{Batch: &pb.FilterRequest_Batch{Size: size, MaxReplySize: limit}}
	wire.SendBatch(stream, request, pieceSize, batch.Span().Records)
	reply, events, err := receiveReply(stream, limit)
	if err != nil {
		return 0, err
	}
	return len(reply.GetCounts()), wire.CheckReply(reply, events, span.Count)
}

// emit asks for a filter's own events until it has no more.
func emit(stream pb.Plugin_FilterClient, last bool) error {
	for {
		// A broken stream shows at the receive, which alone is told why.
		_ = stream.Send(&pb.FilterRequest{Emit: &pb.FilterRequest_Emit{Last: last, MaxReplySize: maxBatchSize}})
		reply, events, err := receiveReply(stream, maxBatchSize)
		if err != nil {
			return err
		}
		if err := wire.CheckEmission(reply, events); err != nil || !reply.GetMore() {
			return err
		}
	}
}

func receiveReply(stream pb.Plugin_FilterClient, limit uint64) (*pb.FilterResponse_Reply, event.Span, error) {
	reply, first, err := wire.ReceiveReply(stream, limit)
	switch {
	case err != nil:
		return nil, event.Span{}, err
	case reply.GetError() != "":
		return nil, event.Span{}, fmt.Errorf("it reported a temporary failure: %s\n%s", wire.Text(reply.GetError()), configAdvice)
	case reply.GetPanics() > 0:
		return nil, event.Span{}, fmt.Errorf("%d of the events made it panic or raise an exception, which it has logged", reply.GetPanics())
	}
	events, err := wire.ReceiveBatch(stream, new(pb.FilterResponse), first, reply.GetSize())
	return reply, events, err
}
