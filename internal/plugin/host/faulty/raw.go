package faulty

import (
	"context"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
)

const hugeSize = 64 << 20

// raw breaks the protocol in ways that the SDK cannot, at its first chance. Its faults are named
// "raw-" and the breach.
type raw struct {
	pb.UnimplementedPluginServer
	kind   pb.Kind
	breach string
	fault  fault
}

func serveRaw(kind, breach string, f fault) {
	handshake := wire.Handshake()
	if breach == "version" {
		handshake.ProtocolVersion++
	}
	if breach != "orphan" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         wire.Plugins(&raw{kind: pb.Kind(pb.Kind_value["KIND_"+strings.ToUpper(kind)]), breach: breach, fault: f}),
		GRPCServer:      plugin.DefaultGRPCServer,
		Logger:          hclog.NewNullLogger(),
	})
	os.Exit(0)
}

func (r *raw) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return &pb.DescribeResponse{Kind: r.kind, Name: "faulty", Settings: wire.EncodeSettings(settings.Describe(reflect.TypeFor[config]()))}, nil
}

func (*raw) Configure(context.Context, *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	return &pb.ConfigureResponse{}, nil
}

func (*raw) Open(context.Context, *pb.OpenRequest) (*pb.OpenResponse, error) {
	return &pb.OpenResponse{}, nil
}

func (*raw) Close(context.Context, *pb.CloseRequest) (*pb.CloseResponse, error) {
	return &pb.CloseResponse{}, nil
}

func (r *raw) Output(stream pb.Plugin_OutputServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		if request.GetDelivery() == nil {
			continue
		}
		r.fault.trips(event.Text(Trip))
		answer := &pb.Answer{Id: request.GetDelivery().GetId(), Verdict: pb.Verdict_VERDICT_ACCEPTED}
		switch r.breach {
		case "huge":
			answer.Reason = strings.Repeat("x", hugeSize)
		case "verdict":
			answer.Verdict = pb.Verdict_VERDICT_UNSPECIFIED
		case "id":
			answer.Id.Serial += 1000
		case "offset":
			answer.Exceptions = []*pb.Answer_Exception{{Offset: 1 << 60, Verdict: pb.Verdict_VERDICT_REJECTED}}
		case "end":
			return nil
		}
		if err := stream.Send(&pb.OutputResponse{Event: &pb.OutputResponse_Answer{Answer: answer}}); err != nil {
			return err
		}
	}
}

func (r *raw) Filter(stream pb.Plugin_FilterServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	records := request.GetRecords()
	for size := request.GetBatch().GetSize(); uint64(len(records)) < size; records = append(records, request.GetRecords()...) {
		if request, err = stream.Recv(); err != nil {
			return err
		}
	}
	span, err := event.Unpack(records)
	if err != nil {
		return err
	}
	r.fault.trips(event.Text(Trip))
	response := &pb.FilterResponse{Reply: &pb.FilterResponse_Reply{Counts: make([]uint32, span.Count)}}
	switch r.breach {
	case "huge":
		response.Records = make([]byte, hugeSize)
	case "size":
		response.Reply.Size = 1 << 40
	case "counts":
		response.Reply.Counts[0] = 1
	case "garbage":
		response.Records, response.Reply.Size = []byte("garbage"), 7
	}
	return idleUnless(stream.Context(), stream.Send(response))
}

func (r *raw) Input(stream pb.Plugin_InputServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	r.fault.trips(event.Text(Trip))
	batch := event.NewBatch(nil)
	batch.AppendLine([]byte(strings.Repeat("0", 32<<10)), 0)
	records := batch.Span().Records
	size := uint64(len(records))
	switch r.breach {
	case "huge":
		records = make([]byte, hugeSize)
	case "size":
		size = 1 << 40
	case "garbage":
		records, size = []byte("garbage"), 7
	}
	response := &pb.InputResponse{Records: records, Event: &pb.InputResponse_Batch_{Batch: &pb.InputResponse_Batch{Size: size}}}
	err := stream.Send(response)
	if r.breach == "credit" {
		for sent := 1; err == nil && sent < 1000; sent++ {
			err = stream.Send(response)
		}
		err = stream.Send(&pb.InputResponse{Event: &pb.InputResponse_Ended_{Ended: &pb.InputResponse_Ended{}}})
	}
	return idleUnless(stream.Context(), err)
}

func idleUnless(ctx context.Context, err error) error {
	if err == nil {
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Minute):
		}
	}
	return err
}
