package conformance

import (
	"context"
	"fmt"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

func (s *suite) filterChecks(ctx context.Context) ([]check, error) {
	stream, err := s.plugin.Filter(ctx)
	var checks []check
	for _, batch := range samples() {
		checks = append(checks, check{"filters " + batch.what, func(context.Context) error { return exchange(stream, batch) }})
	}
	return checks, err
}

func exchange(stream pb.Plugin_FilterClient, batch sample) error {
	span := batch.span()
	size := uint64(len(span.Records))
	limit := 2*size + maxBatchSize/4
	request := &pb.FilterRequest{Batch: &pb.FilterRequest_Batch{Size: size, MaxReplySize: limit}}
	wire.SendBatch(stream, request, batch.pieceSize, span.Records)

	var response pb.FilterResponse
	first, err := wire.Receive(stream, &response, nil)
	if err != nil {
		return err
	}
	reply := response.GetReply()
	switch {
	case reply.GetError() != "":
		return fmt.Errorf("it cannot work just now: %s\n%s", wire.Text(reply.GetError()), configAdvice)
	case len(reply.GetCounts()) != span.Count:
		return wire.Violation("a reply has %d counts for %d events", len(reply.GetCounts()), span.Count)
	case reply.GetSize() > limit:
		return wire.Violation("a reply of %d bytes exceeds its max_reply_size of %d", reply.GetSize(), limit)
	}
	replacements, err := wire.ReceiveBatch(stream, &response, first, reply.GetSize())
	if err != nil {
		return err
	}
	return wire.CheckCounts(replacements, reply.GetCounts())
}
