package conformance

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

type outputStream struct {
	pb.Plugin_OutputClient
	decoder wire.AnswerDecoder
	sent    map[delivery.ID]*sent
	flushed bool
}

type sent struct {
	offsets            []uint64
	deferred, answered bool
}

func (s *suite) outputChecks(ctx context.Context) ([]check, error) {
	stream, err := s.plugin.Output(ctx)
	o := &outputStream{Plugin_OutputClient: stream, sent: map[delivery.ID]*sent{}}
	var checks []check
	deliver := func(what string, serial, attempt int, batch sample) {
		id := delivery.ID{Run: 1<<63 + 1, Serial: uint64(serial), Attempt: attempt}
		checks = append(checks, check{"answers or defers " + what, func(context.Context) error { return o.deliver(id, batch) }})
	}
	for i, batch := range samples() {
		deliver(batch.what, i+1, 1, batch)
	}
	deliver("a redelivery", 1, 2, samples()[0])
	flushes := slices.Contains(s.description.GetCapabilities(), wire.CanFlush)
	return append(checks, check{"answers all that it has deferred", func(context.Context) error { return o.settle(flushes) }}), err
}

// deliver sends a batch whose offsets need 64 bits and have a gap, as a `when` leaves them.
func (o *outputStream) deliver(id delivery.ID, batch sample) error {
	span := batch.span()
	span.First = id.Serial << 40
	head, rest := span.Cut(2, len(span.Records))
	rest.First += 100
	records, outstanding := head.AppendPacked(nil), &sent{}
	if rest.Count > 0 {
		records = rest.AppendPacked(records)
	}
	for e := range event.Events(head, rest) {
		outstanding.offsets = append(outstanding.offsets, e.Offset())
	}
	o.sent[id] = outstanding
	announcement := &pb.OutputRequest_Delivery{Id: wire.EncodeID(id), Size: uint64(len(records)), Epoch: id.Run}
	request := &pb.OutputRequest{Event: &pb.OutputRequest_Delivery_{Delivery: announcement}}
	wire.SendBatch(o, request, batch.pieceSize, records)
	return o.listenUntil(func() bool { return outstanding.answered || outstanding.deferred })
}

func (o *outputStream) settle(flushes bool) error {
	if !flushes {
		return o.listenUntil(o.allAnswered)
	}
	_ = o.Send(&pb.OutputRequest{Event: &pb.OutputRequest_Flush_{Flush: &pb.OutputRequest_Flush{}}}) // Recv says why it failed
	if err := o.listenUntil(func() bool { return o.flushed }); err != nil {
		return err
	}
	// A Go output that is no Flusher reports a flush at once, and answers in its own time.
	return o.listenUntil(o.allAnswered)
}

func (o *outputStream) allAnswered() bool {
	for _, outstanding := range o.sent {
		if !outstanding.answered {
			return false
		}
	}
	return true
}

func (o *outputStream) listenUntil(done func() bool) error {
	for !done() {
		response, err := o.Recv()
		if err != nil {
			return err
		}
		switch event := response.GetEvent().(type) {
		case *pb.OutputResponse_Answer:
			err = o.answered(event.Answer)
		case *pb.OutputResponse_Deferred:
			var outstanding *sent
			outstanding, err = o.find(event.Deferred)
			if err == nil {
				outstanding.deferred = true
			}
		case *pb.OutputResponse_Flushed_:
			o.flushed = true
			if event.Flushed.GetError() != "" {
				err = fmt.Errorf("its flush failed: %s", wire.Text(event.Flushed.GetError()))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *outputStream) find(id *pb.DeliveryID) (*sent, error) {
	if outstanding, ok := o.sent[wire.DecodeID(id)]; ok {
		return outstanding, nil
	}
	return nil, wire.Violation("it named a delivery that it was never sent: %+v", wire.DecodeID(id))
}

func (o *outputStream) answered(part *pb.Answer) error {
	outstanding, err := o.find(part.GetId())
	if err != nil {
		return err
	}
	answer, complete, err := o.decoder.Add(part, len(outstanding.offsets))
	if !complete {
		return err
	}
	outstanding.answered = true
	unnamed := slices.Clone(outstanding.offsets)
	for _, result := range answer.Except {
		at, found := slices.BinarySearch(unnamed, result.Offset)
		if !found {
			return wire.Violation("an answer names the offset %d twice, or it is not in the delivery", result.Offset)
		}
		unnamed = slices.Delete(unnamed, at, at+1)
	}
	// This is within the protocol, but would leave the writing itself unchecked.
	if answer.Verdict == delivery.Retry && len(unnamed) == len(outstanding.offsets) {
		return fmt.Errorf("it took no event, and asked for a retry: %w\n%s", answer.Cause, configAdvice)
	}
	return nil
}
