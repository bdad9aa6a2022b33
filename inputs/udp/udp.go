// Package udp is the input that reads events from datagrams.
package udp

import (
	"context"
	"errors"
	"net/netip"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/datagram"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	Listen        string   `toml:"listen" required:"true" help:"Where to listen, as host:port. Without a host, on every address."`
	ReceiveBuffer sdk.Size `toml:"receive_buffer" default:"4MiB" help:"The kernel's buffer, which is outside memory.limit. Datagrams that find it full are lost, and counted. 0 keeps the kernel's default."`
	codec.Settings
}

// Resources declares the listener.
func (s settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.UDPListener, Name: s.Listen, Key: "listen"}}
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("udp", "Reads events from UDP datagrams. Their senders cannot be slowed, so losses under pressure are counted.",
		func(s settings) (sdk.Input, error) {
			format, err := s.Format()
			if err = errors.Join(socket.CheckListener(s.Listen, s.ReceiveBuffer), err); err != nil {
				return nil, err
			}
			return &input{settings: s, format: format}, nil
		})
}

type input struct {
	settings settings
	format   *codec.Format

	env      sdk.Env
	listener *datagram.Listener
}

func (in *input) Open(ctx context.Context, env sdk.Env) (err error) {
	in.env = env
	in.format = in.format.Within(env)
	in.listener, err = datagram.Listen(ctx, env, in.settings.Listen, in.settings.ReceiveBuffer)
	return err
}

func (in *input) Close() error { return in.listener.Close() }

func (in *input) Run(ctx context.Context, s sdk.Sink) error {
	sink := s.(intake.Sink)
	feed := codec.NewFeed(sink.Draining(), sink)
	decoder := in.format.NewDecoder(feed, spool.New(in.env))
	defer decoder.Close()
	return in.listener.Run(ctx, sink, feed, func(payload []byte, _ netip.AddrPort) {
		decoder.Datagram(payload)
		decoder.Problems().Report(sink, in.env.Log)
	})
}
