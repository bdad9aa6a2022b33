package socket

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are the keys of every input that accepts connections. Embed them.
type Settings struct {
	Listen         string            `toml:"listen" required:"true" help:"Where to listen, as host:port. Without a host, on every address."`
	TLS            *tlsconfig.Server `toml:"tls" help:"Serve TLS."`
	ProxyProtocol  bool              `toml:"proxy_protocol" help:"Require a PROXY header, of version 1 or 2, ahead of everything else, and take the peer's address from it."`
	MaxConnections int               `toml:"max_connections" min:"0" help:"Beyond this many, new connections wait to be accepted. Default: as many as memory and descriptors allow."`
	ReceiveBuffer  *sdk.Size         `toml:"receive_buffer" help:"The kernel's buffer for each connection, which is outside memory.limit. 0 lets the kernel grow it as it likes. Default: 1MiB for 16 of the daemon's connections, and 64KiB for the rest."`
	IdleTimeout    time.Duration     `toml:"idle_timeout" help:"Close a connection that is silent for this long. Time spent paused does not count. Default: never."`
}

// Resources declares the listener.
func (s Settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"}}
}

// firstBuffer returns the receive buffer that connections inherit, or 0 for the kernel's own.
func (s Settings) firstBuffer() sdk.Size {
	if s.ReceiveBuffer == nil {
		return 0
	}
	return *s.ReceiveBuffer
}

// Server is an sdk.Input that accepts connections and gives each a [Session].
type Server struct {
	settings     Settings
	certificates *tlsconfig.Source
	newSession   func(*Conn) Session
	// ExtraFrames is how many spool frames a session has beyond one. Set it before Run.
	ExtraFrames int

	env         sdk.Env
	listener    *listener
	loops       []*loop
	connections atomic.Int64
}

// NewServer checks the settings. newSession is called on an event loop.
func NewServer(settings Settings, newSession func(*Conn) Session) (*Server, error) {
	certificates, err := settings.TLS.Load()
	if settings.IdleTimeout < 0 {
		err = errors.Join(err, sdk.Invalid("idle_timeout", "must not be negative"))
	}
	if err = errors.Join(err, CheckListener(settings.Listen, settings.firstBuffer())); err != nil {
		return nil, err
	}
	return &Server{settings: settings, certificates: certificates, newSession: newSession}, nil
}

// CheckListener checks the settings listen and receive_buffer.
func CheckListener(address string, receiveBuffer sdk.Size) error {
	var addressErr, bufferErr error
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		addressErr = sdk.Invalid("listen", `%q is not a host and a port: write "127.0.0.1:5000", or ":5000" for every address`, address)
	}
	if receiveBuffer > math.MaxInt32/2 {
		bufferErr = sdk.Invalid("receive_buffer", "%s is too large: it must be under 1GiB", receiveBuffer)
	}
	return errors.Join(addressErr, bufferErr)
}

// Open starts listening. Connections wait in the kernel's backlog until Run.
func (s *Server) Open(ctx context.Context, env sdk.Env) (err error) {
	s.env = env
	if s.listener, err = listen(ctx, s.settings.Listen, int(s.settings.firstBuffer())); err != nil {
		return ListenError(s.settings.Listen, err)
	}
	if s.loops, err = acquireLoops(); err != nil {
		s.listener.close()
		return err
	}
	env.Log.Info("listening", "address", s.listener.address.String(), "tls", s.certificates != nil)
	return nil
}

// Addr returns the address that an open server listens on.
func (s *Server) Addr() net.Addr { return s.listener.address }

// Close implements io.Closer.
func (s *Server) Close() error {
	s.listener.close()
	releaseLoops()
	return nil
}

// Reload reads the certificates again, for new connections.
func (s *Server) Reload() error {
	if err := s.certificates.Reload(); err != nil {
		return fmt.Errorf("keeping the old certificates: %w", err)
	}
	return nil
}

// Measure implements sdk.Measurer.
func (s *Server) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "input_connections", Help: "Open connections.", Value: float64(s.connections.Load())}}
}
