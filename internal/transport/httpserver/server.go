// Package httpserver serves HTTP/1.1, and for gRPC also HTTP/2, within a memory account.
//
// Every connection is charged as pinned bytes, and as one of its pipeline's file descriptors, for as
// long as it is open. When room is short, answers close their connections. When the next one does not
// fit, accepting waits, and as a last resort the connections that are doing nothing are closed to make
// room for it.
package httpserver

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/auth"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// stopGrace is how long a stopping server waits for a client that is still sending.
const stopGrace = time.Second

// Settings are embedded in those of a component that listens.
type Settings struct {
	Listen        string            `toml:"listen" required:"true" help:"Where to listen, as host:port."`
	IdleTimeout   time.Duration     `toml:"idle_timeout" default:"60s" help:"How long a client may be silent, between requests or within one, before it is disconnected. 0 is no limit."`
	ReceiveBuffer *sdk.Size         `toml:"receive_buffer" help:"The kernel's buffer for each connection, which is outside memory.limit. 0 lets the kernel grow it as it likes. Default: 64KiB, and 1MiB for a few connections that send large bodies."`
	TLS           *tlsconfig.Server `toml:"tls" help:"Serve HTTPS."`
	Auth          *auth.Settings    `toml:"auth" help:"The credentials that every request must carry."`
}

// Resources declares the listener.
func (s Settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"}}
}

// Server is a listener and its connections. Its exported fields are optional, and are set before Serve.
type Server struct {
	// Reclaim is asked to free pinned bytes for a connection that does not fit. It reports whether it did.
	Reclaim func() bool
	// Refused is told why a connection waits to be accepted, about twice a second while it does.
	Refused func(*accounting.Refusal)
	// SenderRefused is told once of each request that is refused, each failed TLS handshake and each
	// connection that has to wait.
	SenderRefused func(reason accounting.Reason, detail string)
	// Intercept sees each request ahead of authentication. It may set headers that every answer is to
	// have, and reports whether it has answered the request itself.
	Intercept func(w http.ResponseWriter, r *http.Request, conn *Conn) (answered bool)
	// Render words every refusal as the component's protocol does, in place of the usual JSON.
	// It may set headers of the answer.
	Render func(header http.Header, r *http.Request, refusal *Refusal) (status int, contentType string, body []byte)
	// Credential reports whether a request carries a credential of the protocol's own kind. With it, a
	// request needs either that or those of `auth`.
	Credential func(r *http.Request) bool
	// HeaderWait is how long a request with a long header waits for memory before it gets 429.
	HeaderWait time.Duration
	// HTTP2 serves that version too, with TLS or without. Every connection is then charged as one that uses it.
	HTTP2 bool
	// DirectUploads serves small POSTs and PUTs at less cost, unless HTTP2 is set. Their contexts never end,
	// so the handler must use [Conn.Gone].
	DirectUploads bool

	settings    Settings
	tls         *tlsconfig.Source
	logger      *slog.Logger
	memory      *accounting.Account
	descriptors *accounting.Share
	listener    net.Listener

	crowded        atomic.Bool               // a connection is waiting to be accepted
	waitingHeaders atomic.Int32              // how many requests are waiting for their headers' memory
	cutOff         atomic.Pointer[time.Time] // set when stopping: reads fail from then on

	open  sync.WaitGroup
	mu    sync.Mutex
	conns map[*Conn]struct{}
	// The connections that wait for their first request, and for a later one, the longest first.
	fresh, idle list.List
}

// New checks the settings and returns a server that holds no resources yet.
func New(s Settings) (*Server, error) {
	var faults []error
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		faults = append(faults, sdk.Invalid("listen", "%q is not a host and a port, such as 127.0.0.1:8080", s.Listen))
	}
	if s.ReceiveBuffer != nil && *s.ReceiveBuffer > 1<<30 {
		faults = append(faults, sdk.Invalid("receive_buffer", "must be at most 1GiB"))
	}
	certificates, err := s.TLS.Load()
	if err := errors.Join(append(faults, err, s.Auth.Check())...); err != nil {
		return nil, err
	}
	return &Server{settings: s, tls: certificates, conns: map[*Conn]struct{}{}}, nil
}

// Listen binds the address. Connections are charged to env.Memory and env.Descriptors.
func (s *Server) Listen(ctx context.Context, env sdk.Env) error {
	listener, err := (&net.ListenConfig{Control: s.sizeListenerBuffer}).Listen(ctx, "tcp", s.settings.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w; free that address, or change `listen`", s.settings.Listen, err)
	}
	s.listener = listener
	s.logger = env.Log
	s.memory = env.Memory
	s.descriptors = env.Descriptors
	s.logger.Info("listening", "address", listener.Addr().String(), "tls", s.tls != nil)
	return nil
}

// Addr returns the address that Listen bound.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Reload reads the certificates again, for the connections to come.
func (s *Server) Reload() error { return s.tls.Reload() }

// Connections returns how many are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// Close releases the address, if Serve has not done so already.
func (s *Server) Close() error {
	if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// Handler answers a request that has passed authentication.
type Handler func(w http.ResponseWriter, r *http.Request, conn *Conn)

type connKey struct{}

// Serve answers requests until ctx ends. It then closes the listener, lets the requests under way
// finish until patience ends too, and returns once every handler has. It is called at most once.
func (s *Server) Serve(ctx, patience context.Context, handler Handler) {
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handler) }),
		ReadHeaderTimeout: s.settings.IdleTimeout,
		IdleTimeout:       s.settings.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelError),
		ConnState:         func(c net.Conn, state http.ConnState) { s.track(c.(*Conn), state) },
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	if s.HTTP2 {
		s.enableHTTP2(server)
	}
	defer context.AfterFunc(ctx, func() { _ = s.listener.Close() })()
	_ = server.Serve(&gate{Listener: s.listener, server: s, handler: handler, ctx: ctx}) // the gate fails only when it is closed

	cutOff := time.Now().Add(stopGrace)
	s.cutOff.Store(&cutOff)
	s.each(func(c *Conn) {
		if c.waiting != nil {
			c.drop()
		} else {
			_ = c.SetReadDeadline(cutOff)
		}
	})
	defer context.AfterFunc(patience, func() { s.each((*Conn).drop) })()
	s.open.Wait()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handler Handler) {
	c := r.Context().Value(connKey{}).(*Conn)
	if r.ProtoMajor == 2 && s.HTTP2 {
		s.serveStream(w, r, c, handler)
		return
	}
	s.serveHTTP1(w, r, c, handler)
}

func (s *Server) serveHTTP1(w http.ResponseWriter, r *http.Request, c *Conn, handler Handler) {
	s.track(c, http.StateActive) // net/http does not report a request that it had buffered whole
	if c.dropped.Load() {
		return // closed as idle just as its request came: the sender could not be told that it was taken
	}
	s.answer(w, r, c, handler)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, c *Conn, handler Handler) {
	c.begin(r)
	if !s.canKeepAlive() {
		// Unlike closing an idle connection, this cannot cross with the client's next request.
		w.Header().Set("Connection", "close")
	}
	switch {
	case len(r.Header) > maxHeaderLines:
		c.Refuse(w, Refuse(http.StatusRequestHeaderFieldsTooLarge, "the request has more than %d headers", maxHeaderLines))
	case s.Intercept != nil && s.Intercept(w, r, c):
	case !s.allows(r):
		s.logger.Warn("refused a request without the right credentials", "peer", r.RemoteAddr)
		if s.settings.Auth != nil {
			w.Header().Set("WWW-Authenticate", s.settings.Auth.Challenge())
		}
		c.Refuse(w, Refuse(http.StatusUnauthorized, "the credentials are missing or wrong: send those of the `auth` setting"))
	default:
		s.handle(w, r, c, handler)
	}
	if c.body.source != nil {
		_ = c.SetReadDeadline(time.Now()) // or net/http would wait without limit for the rest of the body
	}
	c.body = body{}
	_ = c.SetWriteDeadline(time.Now().Add(drainTime)) // for the end of the answer; net/http clears it
}

func (s *Server) allows(r *http.Request) bool {
	if s.Credential == nil {
		return s.settings.Auth.Allows(r)
	}
	return s.Credential(r) || s.settings.Auth != nil && s.settings.Auth.Allows(r)
}

func (s *Server) each(do func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

// track follows a connection through its states.
func (s *Server) track(c *Conn, state http.ConnState) {
	idle := state == http.StateNew || state == http.StateIdle
	c.header.expect(idle && !s.HTTP2) // binary frames have no lines, and the larger charge covers any header

	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlistLocked(c)
	switch {
	case state == http.StateClosed:
		delete(s.conns, c)
		s.releaseIfUnusedLocked(c)
		s.descriptors.Release(1)
		c.releaseBuffer()
		s.open.Done()
	case state == http.StateNew:
		s.conns[c] = struct{}{}
		s.open.Add(1)
		c.waiting = s.fresh.PushBack(c)
		c.graceEnds = time.Now().Add(firstGrace)
	case idle && s.cutOff.Load() != nil && s.HTTP2:
		// Its last answer may not be written yet. The read deadline ends it.
	case idle && s.cutOff.Load() != nil:
		c.drop()
	case idle:
		c.waiting = s.idle.PushBack(c)
		c.graceEnds = time.Now().Add(idleGrace)
	}
}

// releaseIfUnusedLocked gives back a connection's memory once it has closed and its last handler has returned.
func (s *Server) releaseIfUnusedLocked(c *Conn) {
	if _, open := s.conns[c]; !open && c.streams == 0 {
		s.memory.Release(s.connectionCost(), accounting.Pinned)
	}
}
