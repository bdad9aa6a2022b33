// Package serve turns an input, a filter or an output into a plugin: a program that the daemon
// runs as a child process.
//
//	func main() { serve.Output(sdk.NewSpec("archive", "Keeps events.", build)) }
//
// The component implements the same contracts as a built-in one, [sdk.Opener], [io.Closer],
// [sdk.SerialFilter], [sdk.Emitter], [sdk.Flusher], [sdk.Awaiter], [sdk.Reloader] and [sdk.Measurer]
// included. These things differ:
//
//   - Env.Memory is an account of 64 MiB in the plugin's own process, outside memory.limit.
//   - Env.Queue takes answers, but has no frontier and never reports a stop.
//   - The spec's Aliases, Concurrent and Blocking do not apply: Write and Filter get one batch at a
//     time.
//   - A panic in an input or an output ends the process, and costs a restart and a redelivery.
//   - An event that makes a filter panic is tagged "_pluginfailure" as well as "_filterpanic".
//   - A filter's state is lost if its process ends.
//   - The keys of an [sdk.Table] are in alphabetical order.
//   - Stdin belongs to this package. What goes to stdout and stderr appears in the daemon's log.
package serve

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Input runs the program as an input plugin. Call it from main. It does not return.
func Input(spec sdk.Spec[sdk.Input]) { run(newServer(pb.Kind_KIND_INPUT, spec)) }

// Filter runs the program as a filter plugin. Call it from main. It does not return.
func Filter(spec sdk.Spec[sdk.Filter]) { run(newServer(pb.Kind_KIND_FILTER, spec)) }

// Output runs the program as an output plugin. Call it from main. It does not return.
func Output(spec sdk.Spec[sdk.Output]) { run(newServer(pb.Kind_KIND_OUTPUT, spec)) }

func newServer[C any](kind pb.Kind, spec sdk.Spec[C]) *server {
	return &server{
		kind: kind, name: spec.Name, summary: spec.Summary, settings: spec.Settings(),
		defaults: spec.Defaults, fixed: spec.Fixed, resources: spec.Resources,
		build:  func(settings reflect.Value) (any, error) { return spec.Build(settings.Interface()) },
		stdout: os.Stdout, stderr: os.Stderr,
	}
}

func run(s *server) {
	if os.Getenv(wire.CookieKey) != wire.CookieValue {
		s.printUsage(os.Stderr, os.Args[0])
		os.Exit(2)
	}
	go exitWithDaemon()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		Plugins:         wire.Plugins(s),
		GRPCServer:      newGRPCServer,
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error}),
	})
	os.Exit(0)
}

// exitWithDaemon takes the plugin's own children along, if it leads their group.
func exitWithDaemon() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	if syscall.Getpgrp() == os.Getpid() {
		_ = syscall.Kill(0, syscall.SIGKILL)
	}
	os.Exit(1)
}

func newGRPCServer(options []grpc.ServerOption) *grpc.Server {
	// A delivery should fit in the window, or the daemon would wait for updates within it.
	const window, bufferSize = 8 << 20, 128 << 10
	buffers := new(wire.Buffers)
	return grpc.NewServer(append(options,
		grpc.ForceServerCodecV2(wire.Codec{Buffers: buffers}),
		experimental.BufferPool(buffers),
		grpc.MaxRecvMsgSize(wire.MaxMessageSize),
		grpc.MaxSendMsgSize(wire.MaxMessageSize),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(bufferSize),
		grpc.WriteBufferSize(bufferSize),
	)...)
}

func (s *server) printUsage(w io.Writer, program string) {
	text := fmt.Sprintf("%s: %s\n\nThis is a plugin for the pipeline daemon, which runs it given this in its config:\n\n"+
		"  [[pipeline.%s]]\n  type = \"plugin\"\n  command = [%q]\n", s.name, s.summary, wire.KindName(s.kind), program)
	for _, setting := range s.describeSettings() {
		text += fmt.Sprintf("  config.%s = ...  # %s\n", setting.GetKey(), setting.GetHelp())
	}
	_, _ = io.WriteString(w, text)
}
