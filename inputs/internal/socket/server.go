package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Server is an sdk.Input that accepts connections and gives each a [Session]. Set its exported fields
// before Run, which returns only when its context has ended and so is called once.
type Server struct {
	// ExtraFrames is how many spool frames a session has beyond one.
	ExtraFrames int
	// Probe is a message that clients ignore, in a protocol whose clients send again whatever was not
	// acknowledged. With it, a client that gave up before it was first read is closed unread.
	Probe []byte
	// Converts says that sessions convert each event to JSON, which is work enough for every processor.
	Converts bool
	// OneWay says that senders never wait for an answer, so that small writes may be left to gather.
	OneWay bool

	settings       Settings
	certificates   *tlsconfig.Source
	newSession     func(*Conn) Session
	reserveTimeout time.Duration // tests shorten it

	// Set by Open.
	env      sdk.Env
	listener *listener
	store    *spool.Store
	shards   []*shard

	// Set by Run.
	sink  intake.Sink
	clock clock
	// pauses are the goroutines that wait for a shard's pause to end, or for stopped to close.
	pauses  sync.WaitGroup
	stopped chan struct{}

	connections               atomic.Int64
	connClosed                chan struct{} // signalled when connections goes down
	acceptWaits, scratchWaits waitReporter

	drainStart time.Time // set before draining
	draining   atomic.Bool
	abandoned  atomic.Int64 // bytes that were received and not read by the shutdown deadline
}

// NewServer checks the settings. newSession is called on an event loop.
func NewServer(settings Settings, newSession func(*Conn) Session) (*Server, error) {
	certificates, err := settings.TLS.Load()
	if settings.IdleTimeout < 0 {
		err = errors.Join(err, sdk.Invalid("idle_timeout", "must not be negative"))
	}
	if err = errors.Join(err, CheckListener(settings.Listen, settings.inheritedBuffer())); err != nil {
		return nil, err
	}
	return &Server{settings: settings, certificates: certificates, newSession: newSession, reserveTimeout: reserveTimeout}, nil
}

// Open starts listening. Connections wait in the kernel's backlog until Run.
func (s *Server) Open(ctx context.Context, env sdk.Env) error {
	listener, err := listen(ctx, s.settings.Listen, int(s.settings.inheritedBuffer()))
	if err != nil {
		return ListenError(s.settings.Listen, err)
	}
	processors := runtime.GOMAXPROCS(0)
	if !s.Converts {
		processors /= 2 // the rest are left to filters and outputs
	}
	loops, err := s.loops().acquire(processors)
	if err != nil {
		listener.close()
		return err
	}
	s.env = env
	s.listener = listener
	s.store = spool.New(env)
	for _, loop := range loops {
		s.shards = append(s.shards, &shard{server: s, loop: loop, conns: map[*Conn]struct{}{}})
	}
	env.Log.Info("listening", "address", listener.address.String(), "tls", s.certificates != nil)
	return nil
}

func (s *Server) loops() *loopPool {
	if s.OneWay {
		return &oneWayLoops
	}
	return &answeringLoops
}

func (s *Server) feedsWAL() bool { return s.sink.Confirmation() == intake.Synced }

// fastBytes returns how much a connection must send in a coalescing period to count as fast.
func (s *Server) fastBytes() int {
	if buffer := int(s.settings.inheritedBuffer()); buffer > 0 {
		return min(fastBytes, buffer/4)
	}
	return fastBytes
}

// Run accepts connections until ctx ends, and then drains them.
func (s *Server) Run(ctx context.Context, sink sdk.Sink) error {
	s.sink = sink.(intake.Sink)
	s.clock.start = time.Now()
	s.stopped = make(chan struct{})
	s.connClosed = make(chan struct{}, 1)
	backlogSince := s.acceptUntil(ctx)
	err := s.drain(backlogSince)
	close(s.stopped)
	s.pauses.Wait()
	return err
}

// Addr returns the address that an open server listens on.
func (s *Server) Addr() net.Addr { return s.listener.address }

// Close implements io.Closer.
func (s *Server) Close() error {
	s.listener.close()
	s.loops().release()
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
