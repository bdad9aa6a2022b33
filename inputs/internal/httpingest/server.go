// Package httpingest is what the inputs that take events over HTTP share. An input brings its routes,
// a decoder and its answers. This package keeps its requests within memory, slows or refuses their
// senders, and says when their events are safe.
//
// A request goes through three steps in [Server.Ingest]. Its body is received, and inflated, into a
// spool. It is then admitted, which means that it got memory for a batch within `wait`, and decoded.
// Last, it is confirmed.
//
// Whatever a request holds while it waits for its sender or for memory is pinned, and all of that
// but a decompressor can move to the scratch file. A batch is held only while it is being filled.
// So the account always drains, and a slow sender costs the others no more than its connection.
package httpingest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are embedded in those of an input.
type Settings struct {
	httpserver.Settings
	MaxBodySize sdk.Size      `toml:"max_body_size" default:"100MiB" help:"The largest body, after decompression. A larger one gets 413."`
	Wait        time.Duration `toml:"wait" default:"2s" help:"How long a request waits for free memory or WAL space before it gets 429, and with ack = \"delivered\" for its delivery before it gets 503."`
}

// Server is an input's listener. An input that embeds it has every method but Run.
type Server struct {
	*httpserver.Server

	settings Settings

	// Set by Open.
	name   string
	logger *slog.Logger
	memory *accounting.Account
	store  *spool.Store

	// Set by Serve.
	sink     intake.Sink
	stopping <-chan struct{}

	awaitingPins atomic.Int64 // requests that wait for a decompressor
	// Each of the two kinds of overdraft is taken by one request at a time.
	writerOverdraft, viewOverdraft sync.Mutex
}

// New checks the settings and returns a server that holds no resources yet.
func New(s Settings) (*Server, error) {
	listener, err := httpserver.New(s.Settings)
	if s.MaxBodySize < 1 {
		err = errors.Join(err, sdk.Invalid("max_body_size", "must be at least 1B"))
	}
	if err != nil {
		return nil, err
	}
	listener.DirectUploads = true
	listener.HeaderWait = s.Wait
	return &Server{Server: listener, settings: s}, nil
}

// Open binds the address.
func (s *Server) Open(ctx context.Context, env sdk.Env) error {
	s.name = env.Name
	s.logger = env.Log
	s.memory = env.Memory
	s.store = spool.New(env)
	s.Reclaim = s.store.Evict
	return s.Listen(ctx, env)
}

// ShareSpool is for an input with several listeners, once all are open. The others use this one's spool,
// so that each can move any of their bodies out of its way.
func (s *Server) ShareSpool(others []*Server) {
	for _, other := range others {
		other.store = s.store
		other.Reclaim = s.Reclaim
	}
}

// Serve does the work of the input's Run. handler gets every request that has passed authentication.
func (s *Server) Serve(ctx context.Context, sink sdk.Sink, handler httpserver.Handler) {
	s.sink = sink.(intake.Sink)
	s.stopping = ctx.Done()
	s.Refused = s.sink.Refused
	s.SenderRefused = s.sink.SenderRefused
	s.Server.Serve(ctx, s.sink.Draining(), handler)
}

// Measure implements sdk.Measurer.
func (s *Server) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "input_connections", Help: "Open connections.", Value: float64(s.Connections())}}
}

// Ingest calls take to turn a request into events, and waits until they are safe. It returns nil if
// the sender may be told so, and otherwise the answer for [httpserver.Conn.Refuse], already counted
// or logged. Status 429 means that nothing was taken.
//
// take calls one of the Request's Decode methods, and must not keep the Request. An error of its own
// is answered with 400, unless it is a [*httpserver.Refusal].
func (s *Server) Ingest(message *http.Request, conn *httpserver.Conn, take func(*Request) error) *httpserver.Refusal {
	r := s.newRequest(message, conn)
	err := take(r)
	confirmation, partlyTaken := r.confirmation, r.emitted && !r.fromWriter()
	r.release()
	if err != nil {
		return s.explain(err, message, partlyTaken)
	}
	if err := s.confirm(confirmation); err != nil {
		return s.explain(err, message, false)
	}
	return nil
}

// NewFrame returns an empty frame in the server's spool, for an unfinished record or a long answer.
func (s *Server) NewFrame() spool.Frame { return s.store.NewFrame() }

// WriteFrame sends a part of an answer that was spooled. A client that does not read it within
// idle_timeout loses its connection.
func (s *Server) WriteFrame(w io.Writer, conn *httpserver.Conn, frame *spool.Frame) {
	if patience := s.settings.IdleTimeout; patience > 0 {
		_ = conn.SetWriteDeadline(time.Now().Add(patience)) // net/http clears it
	}
	buffer := make([]byte, min(frame.Len()+1, len(readBuffer{})))
	// Without its other methods, the writer cannot bring a larger buffer of its own.
	_, _ = io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(frame, 0, int64(frame.Len())), buffer)
}

// Health returns nil if the input takes events, and otherwise a 503 that says why not. A pause for
// memory does not count, since those come and go within a request's `wait`.
func (s *Server) Health() *httpserver.Refusal {
	refusal := s.sink.Refusal()
	if s.isStopping() {
		refusal = errStopping
	}
	if refusal == nil {
		return nil
	}
	// The details, which may name files, are not for a client that has no credentials.
	return unavailable(refusal.Reason, "the input is not accepting events at the moment; see `pipeline status`")
}

func (s *Server) isStopping() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}
