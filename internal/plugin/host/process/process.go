// Package process runs one plugin process, from its start to its end, and trusts it with nothing:
// its output, its messages and every wait for it are bounded.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/status"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

// Options say how to run a plugin.
type Options struct {
	Command
	// Log receives what the plugin prints.
	Log *slog.Logger
	// BufferSize is the size of the connection's write buffer and, if large, of its window.
	BufferSize int
	// TrustLifeline leaves it to the plugin to exit when its stdin ends, to see whether it does.
	TrustLifeline bool
}

const (
	smallestWindow = 64 << 10 // gRPC ignores less
	readBufferSize = 32 << 10
	// framingRoom lets a piece and its headers leave in one write.
	framingRoom = 1 << 10
	// maxHeaderSize bounds the trailers that carry a call's error.
	maxHeaderSize = 16 << 10
)

// buffers is shared by all connections, so that an idle one keeps none.
var buffers wire.Buffers

// Footprint returns the heap that the connection to a plugin may hold: its own state and the line
// readers, a full window, one message both as received and as decoded, and the write buffer with
// two pieces queued behind it.
func Footprint(bufferSize int) int {
	const state = 64 << 10
	return state + readBufferSize + max(bufferSize, smallestWindow) + 2*wire.MaxMessageSize + 3*bufferSize
}

// Process is a running plugin. It is safe for concurrent use.
type Process struct {
	pb.PluginClient

	child  *child
	client *plugin.Client
	conn   *grpc.ClientConn
	reap   sync.Once
}

// Start runs the command and connects to it, unless ctx ends first. The process outlives ctx.
func Start(ctx context.Context, options Options) (*Process, error) {
	c, err := newChild(options)
	if err != nil {
		return nil, err
	}
	p := &Process{child: c}
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake(),
		Plugins:          wire.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, socketDir string) (runner.Runner, error) {
			c.prepare(template.Env, socketDir)
			return c, nil
		},
		SkipHostEnv:         true,
		UnixSocketConfig:    &plugin.UnixSocketConfig{TempDir: socketParent()},
		StartTimeout:        24 * time.Hour, // ctx is the deadline
		Logger:              hclog.NewNullLogger(),
		PluginLogBufferSize: 16, // it reads nothing: child has the pipes
		SyncStdout:          c.printed.writer("stdout"),
		SyncStderr:          c.printed.writer("stderr"),
		GRPCDialOptions:     dialOptions(options.BufferSize),
	})
	stopWatching := context.AfterFunc(ctx, c.kill)
	err = p.connect(ctx)
	if !stopWatching() && err == nil {
		err = context.Cause(ctx)
	}
	// The connection needs no name once it is made, and so no crash can leave a socket behind.
	_ = os.RemoveAll(c.socketDir)
	if err != nil {
		late := ctx.Err() != nil
		p.Kill()
		return nil, c.explainStart(err, late)
	}
	return p, nil
}

func (p *Process) connect(ctx context.Context) error {
	protocol, err := p.client.Client()
	if err != nil {
		return err
	}
	p.conn = protocol.(*plugin.GRPCClient).Conn
	p.PluginClient = pb.NewPluginClient(p.conn)
	// gRPC dials lazily, and any answer to any call proves that it has.
	if _, err := p.Measure(ctx, &pb.MeasureRequest{}); status.Code(err) == codes.Unavailable || ctx.Err() != nil {
		return fmt.Errorf("connecting to the socket that it announced: %w", callError(err))
	}
	return nil
}

func dialOptions(bufferSize int) []grpc.DialOption {
	window := int32(max(bufferSize, smallestWindow))
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(
			grpc.ForceCodecV2(wire.Codec{Buffers: &buffers}),
			grpc.MaxCallRecvMsgSize(wire.MaxMessageSize),
			grpc.MaxCallSendMsgSize(wire.MaxMessageSize),
		),
		experimental.WithBufferPool(&buffers),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(readBufferSize),
		grpc.WithWriteBufferSize(bufferSize + framingRoom),
		grpc.WithMaxHeaderListSize(maxHeaderSize),
		grpc.WithDisableRetry(), // which would keep copies of what was sent
		grpc.WithDisableServiceConfig(),
		grpc.WithIdleTimeout(0),
	}
}

// socketParent returns a folder whose path leaves room for a socket's, which has about 100 bytes.
func socketParent() string {
	if dir := os.TempDir(); len(dir) <= 55 {
		return dir
	}
	return "/tmp"
}

// PID returns the ID of the process, and of its group.
func (p *Process) PID() int { return p.child.cmd.Process.Pid }

// Exited is closed when the process has ended and what it printed has been logged.
func (p *Process) Exited() <-chan struct{} { return p.child.exited }

// ExitError says how the process ended. Call it after [Process.Exited].
func (p *Process) ExitError() error { return errors.New(p.child.ending()) }

// Resident returns the resident memory of the process and its descendants, in bytes.
func (p *Process) Resident() int64 { return residentSize(p.PID()) }

// CutLifeline ends the plugin's stdin, as the daemon's death would.
func (p *Process) CutLifeline() { _ = p.child.lifeline.Close() }

// Kill ends the process and its whole group, waits for that, and releases everything.
func (p *Process) Kill() {
	p.reap.Do(func() {
		p.child.kill()
		if p.conn != nil {
			_ = p.conn.Close()
		}
		// go-plugin asks politely first, which a frozen plugin would never answer; a dead one fails
		// at once.
		p.client.Kill()
	})
}

// Explain turns the error of a call or a stream into one for people. A broken connection nearly
// always means that the process is ending, and how it ended says more, so that is briefly awaited.
func (p *Process) Explain(ctx context.Context, err error) error {
	if status.Code(err) == codes.Unavailable {
		select {
		case <-p.Exited():
			return p.ExitError()
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return callError(err)
}

func callError(err error) error {
	if errors.Is(err, io.EOF) {
		return wire.Violation("its stream ended")
	}
	s, ok := status.FromError(err)
	if !ok || err == nil {
		return err
	}
	switch message := wire.Text(s.Message()); s.Code() {
	case codes.ResourceExhausted:
		return wire.Violation("a message may have at most 128KiB: %s", message)
	case codes.Unimplemented:
		return wire.Violation("a call that it needs is missing: %s", message)
	case codes.DeadlineExceeded:
		return errors.New("it did not answer in time")
	default:
		return errors.New(message)
	}
}
