// Package fluent is the input that speaks the forward protocol of Fluentd and Fluent Bit, version 1.
//
// # The protocol
//
// A client sends MessagePack arrays, whose last element, the options, may be left out.
//
//	[tag, time, record, options]           Message
//	[tag, [[time, record], ...], options]  Forward
//	[tag, bytes, options]                  PackedForward: the entries back to back, or those in gzip
//
// If the options have a "chunk", the server answers {"ack": chunk} once the events are safe. The protocol
// has no error message: a server that cannot go on closes the connection. With a shared key the server
// speaks first: HELO, PING, PONG.
//
// # Memory
//
// A message is never held: its entries go into batches as they are read. Compressed entries are spooled
// until they are whole, and are then inflated in pieces, one connection of a shard at a time.
package fluent

import (
	"context"
	"errors"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	socket.Settings
	SharedKey      sdk.Secret            `toml:"shared_key" help:"The key that clients must prove that they have, in a handshake."`
	Users          map[string]sdk.Secret `toml:"users" help:"Names and passwords, one of which clients must give too. Needs shared_key."`
	MaxEventSize   sdk.Size              `toml:"max_event_size" default:"1MiB" help:"A longer event is cut to this size, tagged _truncated and acknowledged."`
	MaxMessageSize sdk.Size              `toml:"max_message_size" default:"256MiB" help:"The largest entry, and the most that a packed message may hold or decompress to. A larger one closes its connection."`
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("fluent", "Takes events by the forward protocol of Fluent Bit and Fluentd, and acknowledges them once they are safe.", build)
}

type input struct {
	*socket.Server
	limits      limits
	credentials credentials
	memory      *accounting.Account
}

func build(s settings) (sdk.Input, error) {
	in := &input{
		limits:      limits{event: int(s.MaxEventSize), message: int64(s.MaxMessageSize)},
		credentials: credentials{key: s.SharedKey, users: s.Users},
	}
	server, err := socket.NewServer(s.Settings, in.newSession)
	if s.MaxMessageSize < 1 {
		err = errors.Join(err, sdk.Invalid("max_message_size", "must be at least 1B"))
	}
	if len(s.Users) > 0 && s.SharedKey == "" {
		err = errors.Join(err, sdk.Invalid("users", "needs shared_key, since passwords are checked in its handshake"))
	}
	if err = errors.Join(err, codec.CheckEventSize(s.MaxEventSize)); err != nil {
		return nil, err
	}
	server.Converts = true
	server.ExtraFrames = 3 // compressed entries, the tag, and the metadata that is made of it
	in.Server = server
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.limits.event = codec.FitEventSize(in.limits.event, env)
	in.memory = env.Memory
	// Fluentd refuses a server that has its own name, which by default is that of the machine.
	in.credentials.hostname = "pipeline." + env.Node
	return in.Server.Open(ctx, env)
}
