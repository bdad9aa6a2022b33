// Package beats is the input that speaks Lumberjack 2 with Filebeat and its relatives.
//
// # The protocol
//
// Each frame starts with the byte '2' and its type. Integers are big-endian.
//
//	W  u32 count                          the next count events are one window
//	J  u32 sequence, u32 length, JSON     an event
//	C  u32 length, zlib stream            whole W and J frames, compressed
//	A  u32 sequence                       from the server: all up to that event is safe
//
// Sequences start afresh in each window, and a client that reconnects sends its unacknowledged
// events again under other numbers. So they identify nothing, and are only ever echoed. A client
// takes the acknowledgement of 0 as a sign of life. An empty window is answered with 0 too.
//
// # Memory
//
// A window is never held: its events go into batches as they are read. A compressed frame is
// spooled until it is whole, since an inflater cannot wait for input without a goroutine and 50 KiB
// for each connection. It is then inflated in pieces, one connection of a shard at a time.
package beats

import (
	"context"
	"errors"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	socket.Settings
	MaxEventSize      sdk.Size      `toml:"max_event_size" default:"1MiB" help:"A longer event is cut to this size, tagged _truncated and acknowledged."`
	MaxCompressedSize sdk.Size      `toml:"max_compressed_size" default:"256MiB" help:"The largest compressed window, as it is sent. It may have to wait in a scratch file. A larger one closes its connection."`
	KeepaliveInterval time.Duration `toml:"keepalive_interval" default:"5s" help:"How often a waiting client is told to keep waiting. Keep it below the clients' timeout."`

	verbatim bool
}

// SetFraming is for a Logstash config, and has each event passed on as a line of JSON.
func (s *settings) SetFraming(compat.Framing) { s.verbatim = true }

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("beats", "Takes events from Filebeat and other Lumberjack 2 clients, and acknowledges them once they are safe.", build)
}

type input struct {
	*socket.Server
	limits    limits
	keepalive time.Duration
	memory    *accounting.Account
}

func build(s settings) (sdk.Input, error) {
	in := &input{limits: limits{event: int(s.MaxEventSize), compressed: int64(s.MaxCompressedSize)}, keepalive: s.KeepaliveInterval}
	in.limits.verbatim = s.verbatim
	server, err := socket.NewServer(s.Settings, in.newSession)
	if s.KeepaliveInterval < time.Millisecond {
		err = errors.Join(err, sdk.Invalid("keepalive_interval", "must be at least 1ms"))
	}
	if s.MaxCompressedSize < 1 {
		err = errors.Join(err, sdk.Invalid("max_compressed_size", "must be at least 1B"))
	}
	if err = errors.Join(err, codec.CheckEventSize(s.MaxEventSize)); err != nil {
		return nil, err
	}
	server.Probe = ackFrame(0)
	in.Server = server
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.limits.event = codec.FitEventSize(in.limits.event, env)
	in.memory = env.Memory
	return in.Server.Open(ctx, env)
}
