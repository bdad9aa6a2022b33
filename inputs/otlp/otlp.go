// Package otlp is the input that takes OpenTelemetry's logs, over HTTP and gRPC.
//
// Both transports are served by httpingest, since a unary gRPC call is an HTTP/2 request whose body has a
// prefix. JSON is converted to protobuf, so that one decoder makes the events. Their shape is described in
// internal/transport/otlp.
package otlp

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	Listen     string `toml:"listen" help:"Where to listen for OTLP over HTTP, as host:port. The usual port is 4318."`
	GRPCListen string `toml:"grpc_listen" help:"Where to listen for OTLP over gRPC. The usual port is 4317. Give this, listen, or both."`
	httpingest.Settings
	MaxEventSize sdk.Size `toml:"max_event_size" default:"1MiB" help:"A record whose event is larger is rejected, and the response says so."`
}

// Resources declares the listeners.
func (s settings) Resources() []sdk.Resource {
	var all []sdk.Resource
	if s.Listen != "" {
		all = append(all, sdk.Resource{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"})
	}
	if s.GRPCListen != "" {
		all = append(all, sdk.Resource{Kind: sdk.TCPListener, Name: s.GRPCListen, Key: "grpc_listen"})
	}
	return all
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("otlp", "Takes OpenTelemetry logs over HTTP, as protobuf or JSON, and over gRPC.", build)
}

type input struct {
	servers      []*httpingest.Server
	maxEventSize int
	maxBodySize  int64
	sink         intake.Sink

	// growth is how many times its size the last body took as events, as the bits of a float64.
	growth atomic.Uint64
}

func build(s settings) (sdk.Input, error) {
	listeners := s.Resources()
	if len(listeners) == 0 {
		return nil, sdk.Invalid("listen", `give listen, grpc_listen or both, such as listen = "127.0.0.1:4318"`)
	}
	if err := codec.CheckEventSize(s.MaxEventSize); err != nil {
		return nil, err
	}
	in := &input{maxEventSize: int(s.MaxEventSize), maxBodySize: int64(s.MaxBodySize)}
	for _, listener := range listeners {
		if socket.CheckListener(listener.Name, 0) != nil {
			return nil, sdk.Invalid(listener.Key, "%q is not a host and a port, such as 127.0.0.1:4317", listener.Name)
		}
		s.Settings.Listen = listener.Name
		server, err := httpingest.New(s.Settings)
		if err != nil {
			return nil, err
		}
		server.HTTP2 = listener.Key == "grpc_listen"
		server.Render = render
		server.Intercept = healthCheck(server)
		in.servers = append(in.servers, server)
	}
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.maxEventSize = codec.FitEventSize(in.maxEventSize, env)
	for i, server := range in.servers {
		if err := server.Open(ctx, env); err != nil {
			return errors.Join(err, closeAll(in.servers[:i]))
		}
	}
	in.servers[0].ShareSpool(in.servers[1:])
	return nil
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	in.sink = sink.(intake.Sink)
	var serving sync.WaitGroup
	for _, server := range in.servers {
		serving.Go(func() { server.Serve(ctx, sink, handler{in, server}.serve) })
	}
	serving.Wait()
	return nil
}

func (in *input) Close() error { return closeAll(in.servers) }

func closeAll(servers []*httpingest.Server) (err error) {
	for _, server := range servers {
		err = errors.Join(err, server.Close())
	}
	return err
}

// Reload reads the certificates again.
func (in *input) Reload() error {
	for _, server := range in.servers {
		if err := server.Reload(); err != nil {
			return err
		}
	}
	return nil
}

// Measure counts the connections of both listeners together.
func (in *input) Measure() []sdk.Metric {
	metrics := in.servers[0].Measure()
	for _, other := range in.servers[1:] {
		metrics[0].Value += float64(other.Connections())
	}
	return metrics
}

// export takes a request's protobuf, and returns how many of its records were rejected as too large.
func (in *input) export(r *httpingest.Request) (rejected int, err error) {
	d := decoder{w: transcode.Writer{Limit: in.maxEventSize}, to: r, maxRepeated: in.maxBodySize}
	const margin = 1.2
	err = r.DecodeWhole(margin*math.Float64frombits(in.growth.Load()), d.decode)
	if err == nil && d.bodySize > 0 {
		const mostExpected = 16
		in.growth.Store(math.Float64bits(min(float64(d.written)/float64(d.bodySize), mostExpected)))
	}
	return d.rejected, err
}
