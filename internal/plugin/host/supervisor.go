package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/plugin/host/process"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	firstBackoff, longestBackoff = 50 * time.Millisecond, 5 * time.Second

	smallestPiece = 16 << 10
	// piecesPerFloor keeps a connection, which holds four pieces, to a small part of a small floor.
	piecesPerFloor = 32
	// largestBatch bounds what is held of an input's batch, however large the budget is.
	largestBatch = 16 << 20
)

// supervisor keeps a plugin running. S is the session that each of its instances is given.
type supervisor[S any] struct {
	*program
	attach func(*instance) (S, error)

	// Set by Open.
	env       sdk.Env
	logger    *slog.Logger
	pieceSize int
	maxBatch  int
	ctx       context.Context
	stop      context.CancelCauseFunc
	stopped   chan error

	current atomic.Pointer[start[S]]
	counters
}

// start is one attempt to start the plugin, which may yet be to come.
type start[S any] struct {
	made     chan struct{} // closed once the rest is set
	instance *instance
	session  S
	err      error
	replaced chan struct{}
}

// Open starts the first instance, and fails if that cannot be done.
func (s *supervisor[S]) Open(ctx context.Context, env sdk.Env) error {
	s.env = env
	s.logger = env.Log.With("plugin", s.name)
	if err := s.reserve(); err != nil {
		return err
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	first := s.announce()
	s.start(ctx, first)
	if first.err != nil {
		s.release()
		return first.err
	}
	s.stopped = make(chan error, 1)
	go func() { s.stopped <- s.supervise(first) }()
	return nil
}

// reserve sizes the connection and charges it. An overdraft would not do: with half its room pinned,
// a pipeline takes no connection and no large batch, and these bytes stay for as long as it runs.
func (s *supervisor[S]) reserve() error {
	usage := s.env.Memory.Usage()
	s.pieceSize = int(min(max(usage.Floor/piecesPerFloor, smallestPiece), wire.MaxPieceSize))
	// A batch is pinned while it is taken apart, and pinned bytes must stay under half the room.
	s.maxBatch = int(min(max(usage.Max/4, smallestPiece), largestBatch))
	footprint := process.Footprint(s.pieceSize)
	pinned := usage.Pinned + int64(footprint)
	if pinned > usage.Room/2 || s.env.Memory.Reserve(footprint, accounting.Pinned) != nil {
		return fmt.Errorf("the connection to the plugin needs %v, but connections may hold only half of the %v that there is room for, "+
			"and hold %v already: raise memory.limit, or run fewer plugins", sdk.Size(footprint), sdk.Size(usage.Room), sdk.Size(usage.Pinned))
	}
	if s.kind != pb.Kind_KIND_OUTPUT && pinned > usage.Floor/2 {
		s.logger.Warn("connections hold over half of the pipeline's guaranteed memory, so it may have to wait for other pipelines: raise memory.limit",
			"held", sdk.Size(pinned), "floor", sdk.Size(usage.Floor))
	}
	return nil
}

// Close gives the plugin a moment to close, and returns once its process is gone.
func (s *supervisor[S]) Close() error {
	s.stop(errClosing)
	defer s.release()
	return <-s.stopped
}

func (s *supervisor[S]) release() {
	s.stop(errClosing)
	s.env.Memory.Release(process.Footprint(s.pieceSize), accounting.Pinned)
}

// Reload passes a reload on to a plugin that wants it.
func (s *supervisor[S]) Reload() error {
	i, _ := s.running()
	if i == nil || !i.can(wire.CanReload) {
		return nil
	}
	ctx, cancel := context.WithTimeout(i.ctx, s.StartTimeout)
	defer cancel()
	if _, err := i.Reload(ctx, &pb.ReloadRequest{}); err != nil {
		return i.Explain(ctx, err)
	}
	return nil
}

func (s *supervisor[S]) supervise(current *start[S]) error {
	for backoff := firstBackoff; ; backoff = min(2*backoff, longestBackoff) {
		cause, began := current.err, time.Now()
		if i := current.instance; i != nil {
			var closeErr error
			cause, closeErr = i.reap()
			if s.ctx.Err() != nil {
				return closeErr
			}
			if i.useful.Load() || time.Since(began) > longestBackoff {
				backoff = firstBackoff
			}
		}
		if s.ctx.Err() != nil {
			return nil
		}
		current = s.announce()
		s.logger.Warn("restarting the plugin", "cause", cause.Error(), "after", backoff)
		if !wait.Sleep(s.ctx, backoff) {
			return nil
		}
		s.restarts.Add(1)
		s.start(s.ctx, current)
	}
}

func (s *supervisor[S]) announce() *start[S] {
	next := &start[S]{made: make(chan struct{}), replaced: make(chan struct{})}
	if previous := s.current.Swap(next); previous != nil {
		close(previous.replaced)
	}
	return next
}

func (s *supervisor[S]) start(ctx context.Context, attempt *start[S]) {
	defer close(attempt.made)
	ctx, cancel := context.WithTimeout(ctx, s.StartTimeout)
	defer cancel()
	running, description, err := s.launch(ctx, s.logger, s.pieceSize)
	if err != nil {
		attempt.err = err
		return
	}
	i := &instance{Process: running, program: s.program, capabilities: description.GetCapabilities()}
	i.ctx, i.end = context.WithCancelCause(s.ctx)
	opened, err := i.Open(ctx, &pb.OpenRequest{
		Node: s.env.Node, Pipeline: s.env.Pipeline, Name: s.env.Name, Dir: s.env.Dir, MaxBatchSize: uint64(s.maxBatch),
		Capabilities: wire.DaemonCapabilities(),
	})
	if err == nil {
		i.stage = opened.GetStage()
		attempt.session, err = s.attach(i)
	}
	if err != nil {
		attempt.err = fmt.Errorf("opening the plugin: %w", i.Explain(ctx, err))
		i.end(attempt.err)
		_, _ = i.reap()
		return
	}
	s.logger.Info("the plugin has started", "pid", i.PID())
	i.watch()
	attempt.instance = i
}

// running returns the instance that is running now, or nil.
func (s *supervisor[S]) running() (i *instance, session S) {
	if current := s.current.Load(); current != nil {
		select {
		case <-current.made:
			if current.instance != nil && current.instance.ctx.Err() == nil {
				return current.instance, current.session
			}
		default:
		}
	}
	return nil, session
}

// errDown wraps the cause of a failed start.
var errDown = errors.New("the plugin is down")

// acquire returns the session of a running instance. If there is none it waits for the next start,
// and returns [errDown] if that fails.
func (s *supervisor[S]) acquire(ctx context.Context) (session S, err error) {
	for {
		current := s.current.Load()
		if err := receive(ctx, current.made); err != nil {
			return session, err
		}
		if current.err == nil && current.instance.ctx.Err() == nil {
			return current.session, nil
		}
		if err := receive(ctx, current.replaced); err != nil {
			return session, err
		}
		if current.err != nil {
			return session, fmt.Errorf("%w: %w", errDown, current.err)
		}
	}
}

// acquireAnyway is acquire for callers that have nothing better to do than wait.
func (s *supervisor[S]) acquireAnyway(ctx context.Context) (S, error) {
	for {
		if session, err := s.acquire(ctx); !errors.Is(err, errDown) {
			return session, err
		}
	}
}

func receive(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
