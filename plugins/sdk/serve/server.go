package serve

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// server serves one component.
type server struct {
	pb.UnimplementedPluginServer
	kind           pb.Kind
	name, summary  string
	settings       reflect.Type
	build          func(settings reflect.Value) (any, error)
	stdout, stderr *os.File

	// inUse is held for reading by calls on the open component, and for writing by those that change
	// it, so that Close comes after every other call has returned.
	inUse     sync.RWMutex
	component any
	open      atomic.Bool
	maxBatch  int
	log       *slog.Logger
}

func (s *server) describeSettings() []*pb.Setting {
	return wire.EncodeSettings(settings.Describe(s.settings))
}

func (s *server) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	// go-plugin has swapped these for pipes that it relays, which would lose a crash's last words.
	os.Stdout, os.Stderr = s.stdout, s.stderr
	return &pb.DescribeResponse{
		Kind: s.kind, Name: s.name, Summary: s.summary, Settings: s.describeSettings(),
		Capabilities: []string{wire.CanFlush, wire.CanReload},
	}, nil
}

func (s *server) Configure(_ context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	table, err := wire.DecodeConfig(request.GetConfig())
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the config is not a JSON object: %v", err)
	}
	s.inUse.Lock()
	defer s.inUse.Unlock()
	value := reflect.New(s.settings)
	err = settings.Decode(table, value.Interface(), settings.Options{Dir: request.GetConfigDir()})
	if err == nil {
		s.component, err = s.build(value.Elem())
	}
	response := &pb.ConfigureResponse{}
	for _, fault := range settings.Errors(err) {
		s.component = nil
		response.Problems = append(response.Problems, &pb.Problem{Key: wire.Text(fault.Key), Message: wire.ErrorText(fault.Err)})
	}
	return response, nil
}

func (s *server) Open(ctx context.Context, request *pb.OpenRequest) (*pb.OpenResponse, error) {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.component == nil || s.open.Load() {
		return nil, status.Error(codes.FailedPrecondition, "the plugin is not configured, or is open already")
	}
	// The daemon decides which levels are shown.
	s.log = slog.New(slog.NewJSONHandler(s.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s.maxBatch = int(request.GetMaxBatchSize())
	if opener, ok := s.component.(sdk.Opener); ok {
		env := sdk.Env{Node: request.GetNode(), Pipeline: request.GetPipeline(), Name: request.GetName(), Dir: request.GetDir(), Log: s.log}
		if err := opener.Open(ctx, env); err != nil {
			return nil, failure(err)
		}
	}
	s.open.Store(true)
	return &pb.OpenResponse{}, nil
}

var errUnsupported = status.Error(codes.FailedPrecondition, "the plugin is not open, or is of another kind")

// use calls f with the component, provided that it is open and is a C.
func use[C any](s *server, f func(C) error) error {
	// Checked first so that a sign of life never waits behind a slow Open or Close.
	if !s.open.Load() {
		return errUnsupported
	}
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	component, ok := s.component.(C)
	if !ok || !s.open.Load() {
		return errUnsupported
	}
	return f(component)
}

func (s *server) Measure(context.Context, *pb.MeasureRequest) (*pb.MeasureResponse, error) {
	response := &pb.MeasureResponse{}
	_ = use(s, func(measurer sdk.Measurer) error {
		const framing = 4 // of each sample within the message
		room := wire.MaxMessageSize
		for _, metric := range measurer.Measure() {
			labels := map[string]string{}
			for name, value := range metric.Labels {
				labels[wire.Text(name)] = wire.Text(value)
			}
			sample := &pb.Metric{Name: wire.Text(metric.Name), Labels: labels, Value: metric.Value}
			room -= framing + proto.Size(sample)
			if room < 0 {
				break // too large a message would lose them all
			}
			response.Metrics = append(response.Metrics, sample)
		}
		return nil
	})
	return response, nil
}

func (s *server) Reload(context.Context, *pb.ReloadRequest) (*pb.ReloadResponse, error) {
	if err := use(s, sdk.Reloader.Reload); err != nil && !errors.Is(err, errUnsupported) {
		return nil, failure(err)
	}
	return &pb.ReloadResponse{}, nil
}

func (s *server) Close(context.Context, *pb.CloseRequest) (*pb.CloseResponse, error) {
	wasOpen := s.open.Swap(false)
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if closer, ok := s.component.(io.Closer); ok && wasOpen {
		if err := closer.Close(); err != nil {
			return nil, failure(err)
		}
	}
	return &pb.CloseResponse{}, nil
}

// failure hides any gRPC status within a component's error, which the daemon would take for ours.
func failure(err error) error { return status.Error(codes.Unknown, wire.ErrorText(err)) }

// endOfStream returns what a handler should for the error that ended its receiving.
func endOfStream(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
