// Package gelf is the input that takes Graylog's format, version 1.1: a JSON object for each message.
//
// Over UDP a message is one datagram or several chunks, and may be compressed with gzip or zlib. Over TCP
// messages are not compressed, and each ends with a null byte. Neither has acknowledgements.
package gelf

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/datagram"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// defaultUDPBuffer is that of the udp input.
const defaultUDPBuffer sdk.Size = 4 << 20

type settings struct {
	socket.Settings
	ReceiveBuffer *sdk.Size `toml:"receive_buffer" help:"The kernel's buffer, which is outside memory.limit. Default: as for the udp and tcp inputs."`
	Protocol      string    `toml:"protocol" default:"udp" enum:"udp,tcp,both" help:"What to listen for. tls and the keys about connections are for TCP."`
	TCPListen     string    `toml:"tcp_listen" help:"With protocol = \"both\", where to listen for TCP. Default: listen."`
	Remap         bool      `toml:"remap" default:"true" help:"Make short_message the message and timestamp the @timestamp, and take the underscore off additional fields."`
	MaxEventSize  sdk.Size  `toml:"max_event_size" default:"1MiB" help:"A longer message is cut to this size and tagged _truncated. One that decompresses to more is dropped, and counted."`
}

// Resources declares the listeners.
func (s settings) Resources() []sdk.Resource {
	udp := sdk.Resource{Kind: sdk.UDPListener, Name: s.Listen, Key: "listen"}
	tcp := sdk.Resource{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"}
	if s.TCPListen != "" {
		tcp.Name, tcp.Key = s.TCPListen, "tcp_listen"
	}
	switch s.Protocol {
	case "udp":
		return []sdk.Resource{udp}
	case "tcp":
		return []sdk.Resource{tcp}
	}
	return []sdk.Resource{udp, tcp}
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("gelf", "Takes GELF messages, as Docker and Graylog's libraries send them, over UDP and TCP.", build)
}

type input struct {
	settings     settings
	maxEventSize int
	env          sdk.Env

	tcp *socket.Server     // nil unless it is asked for
	udp *datagram.Listener // the same, and until Open
}

func build(s settings) (sdk.Input, error) {
	in := &input{settings: s}
	faults := []error{codec.CheckEventSize(s.MaxEventSize), socket.CheckListener(s.Listen, s.udpBuffer())}
	switch {
	case s.TCPListen == "":
	case s.Protocol != "both":
		faults = append(faults, sdk.Invalid("tcp_listen", `needs protocol = "both"`))
	case socket.CheckListener(s.TCPListen, 0) != nil:
		faults = append(faults, sdk.Invalid("tcp_listen", "%q is not a host and a port, such as 127.0.0.1:12201", s.TCPListen))
	}
	if s.Protocol == "udp" && (s.TLS != nil || s.ProxyProtocol || s.MaxConnections != 0 || s.IdleTimeout != 0) {
		faults = append(faults, sdk.Invalid("protocol", `tls, proxy_protocol, max_connections and idle_timeout need protocol = "tcp" or "both"`))
	}
	err := errors.Join(faults...)
	if err == nil && s.Protocol != "udp" {
		stream := s.Settings
		stream.Listen = cmp.Or(s.TCPListen, s.Listen)
		stream.ReceiveBuffer = s.ReceiveBuffer
		in.tcp, err = socket.NewServer(stream, in.newSession)
	}
	if err != nil {
		return nil, err
	}
	if in.tcp != nil {
		in.tcp.OneWay = true
	}
	return in, nil
}

func (s settings) udpBuffer() sdk.Size { return *cmp.Or(s.ReceiveBuffer, new(defaultUDPBuffer)) }

func (in *input) Open(ctx context.Context, env sdk.Env) (err error) {
	in.env = env
	in.maxEventSize = codec.FitEventSize(int(in.settings.MaxEventSize), env)
	if in.settings.Protocol != "tcp" {
		in.udp, err = datagram.Listen(ctx, env, in.settings.Listen, in.settings.udpBuffer())
	}
	if err != nil || in.tcp == nil {
		return err
	}
	err = in.tcp.Open(ctx, env)
	if err != nil && in.udp != nil {
		err = errors.Join(err, in.udp.Close())
	}
	return err
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	if in.tcp == nil {
		return in.runUDP(ctx, sink.(intake.Sink))
	}
	// The TCP server can be run only once, so it is not ended by a failure of UDP's.
	var listeners errgroup.Group
	listeners.Go(func() error { return in.tcp.Run(ctx, sink) })
	if in.udp != nil {
		listeners.Go(func() error { return in.keepRunningUDP(ctx, sink.(intake.Sink)) })
	}
	return listeners.Wait()
}

func (in *input) Close() (err error) {
	if in.udp != nil {
		err = in.udp.Close()
	}
	if in.tcp != nil {
		err = errors.Join(err, in.tcp.Close())
	}
	return err
}

// Reload reads the certificates again.
func (in *input) Reload() error {
	if in.tcp == nil {
		return nil
	}
	return in.tcp.Reload()
}

// Measure implements sdk.Measurer.
func (in *input) Measure() []sdk.Metric {
	if in.tcp == nil {
		return nil
	}
	return in.tcp.Measure()
}
