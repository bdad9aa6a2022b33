package serve

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

// server serves one component.
type server struct {
	pb.UnimplementedPluginServer
	kind           pb.Kind
	name, summary  string
	settings       reflect.Type
	defaults       map[string]string
	fixed          []string
	resources      func(settings any) []sdk.Resource
	build          func(settings reflect.Value) (any, error)
	stdout, stderr *os.File

	// inUse is held for reading by calls on the open component, and for writing by those that change
	// it, so that Close comes after every other call has returned.
	inUse     sync.RWMutex
	component any
	open      atomic.Bool
	queue     remoteQueue

	// Set by Open.
	daemon *pb.OpenRequest
	env    sdk.Env
	filter *standalone.Filter
}

func (s *server) daemonCan(capability string) bool {
	return slices.Contains(s.daemon.GetCapabilities(), capability)
}

func (s *server) describeSettings() []*pb.Setting {
	fields := settings.Describe(s.settings)
	overrideDefaults(fields, "", s.defaults)
	return wire.EncodeSettings(fields)
}

// overrideDefaults applies a spec's Defaults to its own settings, since the daemon fills those in.
func overrideDefaults(fields []settings.Field, parent string, defaults map[string]string) {
	for i := range fields {
		key := settings.Join(parent, fields[i].Key)
		fields[i].Default = cmp.Or(defaults[key], fields[i].Default)
		overrideDefaults(fields[i].Type.Fields, key, defaults)
	}
}

func (s *server) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	// go-plugin has swapped these for pipes that it relays, which would lose a crash's last words.
	os.Stdout, os.Stderr = s.stdout, s.stderr
	return &pb.DescribeResponse{
		Kind: s.kind, Name: s.name, Summary: s.summary, Settings: s.describeSettings(),
		Capabilities: []string{wire.CanFlush, wire.CanReload}, Defaults: s.defaults, Fixed: s.fixed,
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
		err = checkResources(s.resources(value.Elem().Interface()))
	}
	if err == nil {
		s.component, err = s.build(value.Elem())
	}
	response := &pb.ConfigureResponse{}
	if _, ok := s.component.(sdk.Awaiter); ok {
		response.Capabilities = []string{wire.CanAwait}
	}
	for _, fault := range settings.Errors(err) {
		s.component = nil
		response.Problems = append(response.Problems, &pb.Problem{Key: wire.Text(fault.Key), Message: wire.ErrorText(fault.Err)})
	}
	return response, nil
}

func checkResources(resources []sdk.Resource) error {
	for _, r := range resources {
		if r.Kind == sdk.Exclusive && r.Name == "stdin" {
			return errors.New("a plugin cannot read standard input, which ties it to the daemon: use the built-in stdin input")
		}
	}
	return nil
}

func (s *server) Open(ctx context.Context, request *pb.OpenRequest) (*pb.OpenResponse, error) {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.component == nil || s.open.Load() {
		return nil, status.Error(codes.FailedPrecondition, "the plugin is not configured, or is open already")
	}
	s.daemon = request
	s.env = sdk.Env{
		Node: request.GetNode(), Pipeline: request.GetPipeline(), Name: request.GetName(), Dir: request.GetDir(),
		// The daemon decides which levels are shown.
		Log:    slog.New(slog.NewJSONHandler(s.stderr, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Memory: standalone.NewAccount(request.GetName()), InPlugin: true,
	}
	if s.kind == pb.Kind_KIND_OUTPUT {
		s.env.Queue = &s.queue
	}
	if opener, ok := s.component.(sdk.Opener); ok {
		if err := opener.Open(ctx, s.env); err != nil {
			return nil, failure(err)
		}
	}
	response := &pb.OpenResponse{}
	if s.kind == pb.Kind_KIND_FILTER {
		// Configs rely on the one tag to find every event that a plugin has left unfiltered.
		s.filter = standalone.NewFilter(s.component.(sdk.Filter), s.env.Log, wire.FailureTag)
		response.Stage = describeStage(s.filter)
	}
	s.open.Store(true)
	if response.Stage != nil && !s.daemonCan(wire.CanStage) {
		return nil, failure(errors.New("this filter keeps state between events, which the daemon is too old to support: upgrade the daemon"))
	}
	return response, nil
}

func describeStage(filter *standalone.Filter) *pb.Stage {
	switch {
	case filter.Emitter != nil:
		return &pb.Stage{Emits: true, IntervalNs: uint64(max(filter.Emitter.Interval(), 0))}
	case filter.Serial:
		return &pb.Stage{}
	}
	return nil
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
		explained := map[string]bool{}
		for _, metric := range measurer.Measure() {
			labels := map[string]string{}
			for name, value := range metric.Labels {
				labels[wire.Text(name)] = wire.Text(value)
			}
			sample := &pb.Metric{Name: wire.Text(metric.Name), Labels: labels, Value: metric.Value}
			if !explained[metric.Name] {
				sample.Help = wire.Text(metric.Help)
				explained[metric.Name] = metric.Help != ""
			}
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
