// Package admin is the daemon's own HTTP listener, with its metrics, status, page and commands,
// and the client for it.
//
// Its memory comes out of the runtime's reserve and is charged to no account, so it must not grow
// with load: connections are bounded, only a trace has a body, answers are streamed, and whatever
// needs more than a buffer is done for one or two requests at a time.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

const (
	maxHeaderBytes = 8 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	// closeGrace is how long answers under way get when the daemon ends.
	closeGrace = 100 * time.Millisecond
)

// Daemon is what the server shows and commands. *engine.Daemon implements it.
type Daemon interface {
	Ready() bool
	Status() engine.Status
	Pipelines() iter.Seq[engine.PipelineStatus]
	Reload(ctx context.Context) error
	Seek(pipeline, output string, to queue.Target) (uint64, error)
	DeadLetters(pipeline, output string, visit func(queue.DeadLetter) error) error
	Replay(ctx context.Context, pipeline, output string) (int, error)
	Refilter(ctx context.Context, pipeline string, options engine.Refiltering) (engine.RefilterCounts, error)
	Purge(pipeline, output string) (int, error)
	FilterFailures(ctx context.Context, pipeline, label string) ([]chain.Sample, error)
	Trace(ctx context.Context, pipeline string, line []byte, asJSON bool) (*chain.Trace, error)
	Tap(ctx context.Context, pipeline string, options engine.Tap, send func(lines []byte) error) error
}

// Server is a running admin listener.
type Server struct {
	daemon  Daemon
	version string
	address netip.AddrPort
	guard   *guard
	http    *http.Server
	stop    context.CancelFunc

	// A scrape holds a snapshot of every pipeline, dead letters are read a batch at a time, and a trace holds its line.
	scrapes, listings, traces turn
	replays                   *replayTurns
}

// bind takes the first of the ports that is free.
func bind(settings config.Admin) (net.Listener, error) {
	listener, err := net.Listen("tcp", settings.Listen)
	host, first, _ := net.SplitHostPort(settings.Listen)
	port, _ := strconv.Atoi(first)
	for port < settings.LastPort && errors.Is(err, syscall.EADDRINUSE) {
		port++
		listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	}
	return listener, err
}

// Listen serves the daemon at settings.Listen until Close.
func Listen(settings config.Admin, daemon Daemon, version string, logger *slog.Logger) (*Server, error) {
	listener, err := bind(settings)
	if err != nil {
		return nil, fmt.Errorf(`admin: %w: choose another admin.listen, or set it to "" for none`, err)
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() && settings.Token == "" { // the config's check has to trust the name localhost
		return nil, errors.Join(fmt.Errorf("admin: %s is not a loopback address, so admin.token must be set", bound), listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{daemon: daemon, version: version, address: bound.AddrPort(), stop: stop, scrapes: newTurn(), listings: newTurn(), traces: newTurn()}
	s.replays = newReplayTurns(s.stuckPipelines)
	s.guard = newGuard(settings, bound.IP.IsLoopback())
	s.http = &http.Server{
		Handler:        s.routes(s.guard, settings.Pprof),
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState:   newConnections(ctx).track,
		ErrorLog:    slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	logger.Info("the admin listener is open", "url", "http://"+bound.String()+"/")
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the admin listener has failed", "error", err)
		}
	}()
	return s, nil
}

// Address returns the host and port that the server listens on.
func (s *Server) Address() string { return net.TCPAddrFromAddrPort(s.address).String() }

// Close ends taps and commands under way, and stops listening.
func (s *Server) Close() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	_ = s.http.Shutdown(ctx) // what outstays the grace is cut off
	_ = s.http.Close()
}

func (s *Server) routes(g *guard, profiler bool) http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /metrics", handler(s.metrics))
	private.Handle("GET /api/v1/status", handler(s.status))
	private.Handle("POST /api/v1/reload", handler(s.reload))
	private.Handle("GET /api/v1/pipelines/{pipeline}/tap", handler(s.tap))
	private.Handle("GET /api/v1/pipelines/{pipeline}/failures", handler(s.failures))
	private.Handle("POST /api/v1/pipelines/{pipeline}/trace", handler(s.trace))
	private.Handle("POST /api/v1/pipelines/{pipeline}/outputs/{output}/seek", handler(s.seek))
	private.Handle("GET /api/v1/pipelines/{pipeline}/dead-letters", handler(s.deadLetters))
	private.Handle("POST /api/v1/pipelines/{pipeline}/dead-letters/replay", handler(s.replay))
	private.Handle("POST /api/v1/pipelines/{pipeline}/dead-letters/purge", handler(s.purge))
	if profiler {
		private.HandleFunc("GET /debug/pprof/", pprof.Index)
		private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		private.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	} else {
		private.Handle("/debug/pprof/", handler(func(http.ResponseWriter, *http.Request) error {
			return refuse(http.StatusNotFound, "the profiler is off: set admin.pprof = true and restart")
		}))
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.readiness)
	mux.Handle("GET /{$}", page(g))
	mux.Handle("/", g.private(private))
	return g.public(mux)
}

func (s *Server) readiness(w http.ResponseWriter, _ *http.Request) {
	if !s.daemon.Ready() {
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

// turn lets one request at a time do something costly.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context, what string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout/2)
	defer cancel()
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return refuse(http.StatusServiceUnavailable, "another %s is still running: try again", what)
	}
}

func (t turn) end() { <-t }
