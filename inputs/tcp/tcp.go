// Package tcp is the input that reads events from TCP connections.
package tcp

import (
	"context"
	"errors"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	socket.Settings
	codec.StreamSettings
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("tcp", "Reads events from TCP connections, and slows their senders under pressure.", build)
}

type input struct {
	*socket.Server
	format *codec.Format
}

func build(s settings) (sdk.Input, error) {
	in := new(input)
	var serverErr, formatErr error
	in.Server, serverErr = socket.NewServer(s.Settings, in.newSession)
	in.format, formatErr = s.Format()
	if err := errors.Join(serverErr, formatErr); err != nil {
		return nil, err
	}
	in.OneWay = true
	in.ExtraFrames = in.format.ExtraFrames()
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.format = in.format.Within(env)
	return in.Server.Open(ctx, env)
}

func (in *input) newSession(conn *socket.Conn) socket.Session {
	conn.FlushAfter(in.format.FlushAfter())
	return &session{Decoder: in.format.NewDecoder(conn, conn.Store()), conn: conn}
}

type session struct {
	*codec.Decoder
	conn *socket.Conn
}

func (s *session) Feed(data []byte) (taken int, done bool) {
	defer s.report()
	taken = s.Decode(data)
	return taken, taken == len(data) && !s.Owes()
}

func (s *session) Finish(ending socket.Ending) bool {
	defer s.report()
	switch ending {
	case socket.Cut:
		return s.Flush()
	case socket.Interrupted:
		return s.Interrupt()
	default:
		return s.Decoder.Finish()
	}
}

func (s *session) report() { s.Problems().Report(s.conn.Sink(), s.conn.Logger()) }
