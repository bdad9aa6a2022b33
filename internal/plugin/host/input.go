package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// stopGrace is how long a stopping input may be silent, so that one that ignores the request leaves
// the outputs time to drain.
const stopGrace = 10 * time.Second

type input struct {
	supervisor[*inputSession]
}

// inputSession is the stream of one instance of an input.
type inputSession struct {
	*instance
	stream   pb.Plugin_InputClient
	memory   *accounting.Account
	maxBatch int
	labeler  *wire.Labeler
	piece    []byte

	// Requests add up, so that telling the plugin something never blocks and never piles up.
	mu      sync.Mutex
	untold  *pb.InputRequest
	closing bool
	wake    chan struct{}

	// steps is odd while Run waits for the plugin, and even while it works or waits for room.
	steps atomic.Uint64
}

func newInput(p *program) sdk.Input {
	in := &input{}
	in.program = p
	in.attach = func(i *instance) (*inputSession, error) {
		stream, err := i.Input(i.ctx)
		if err != nil {
			return nil, err
		}
		s := &inputSession{
			instance: i, stream: stream, memory: in.env.Memory, maxBatch: in.maxBatch,
			labeler: wire.NewLabeler(in.env.Name), wake: make(chan struct{}, 1),
		}
		s.tell(func(r *pb.InputRequest) { r.Credit = 4 * uint64(in.pieceSize) })
		i.tasks.Go(s.speak)
		return s, nil
	}
	return in
}

// Run outlasts the plugin's restarts, and returns what the plugin's own run does.
func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	for {
		session, err := in.acquireAnyway(ctx)
		if err != nil {
			return nil //nolint:nilerr // ctx has ended, which is how a run is stopped
		}
		failure, err := session.run(ctx, sink)
		if err == nil && failure != "" {
			return errors.New(failure)
		}
		if err == nil {
			return nil
		}
		err = session.broke(err)
		if ctx.Err() != nil {
			return fmt.Errorf("the plugin failed while stopping: %w", err)
		}
	}
}

// Close first lets the plugin hear of every batch that has become safe.
func (in *input) Close() error {
	if i, session := in.running(); i != nil {
		session.finish()
	}
	return in.supervisor.Close()
}

func (s *inputSession) tell(change func(*pb.InputRequest)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.untold == nil {
		s.untold = &pb.InputRequest{}
	}
	change(s.untold)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// speak leaves a broken stream to the receiver, which alone is told why.
func (s *inputSession) speak() {
	for receive(s.ctx, s.wake) == nil {
		s.mu.Lock()
		request, closing := s.untold, s.closing
		s.untold = nil
		s.mu.Unlock()
		if request != nil && s.stream.Send(request) != nil {
			return
		}
		if closing {
			_ = s.stream.CloseSend()
			return
		}
	}
}

// finish ends our half of the stream, and waits for the plugin to have read it all and end its own.
func (s *inputSession) finish() {
	s.tell(func(*pb.InputRequest) { s.closing = true })
	timer := time.AfterFunc(min(closeGrace, s.program.Timeout), func() { s.end(errors.New("it hung: it did not end its stream")) })
	defer timer.Stop()
	for s.stream.RecvMsg(new(pb.InputResponse)) == nil {
	}
}

// run relays one run of the plugin, and returns how it says that it failed, if it did.
func (s *inputSession) run(ctx context.Context, sink sdk.Sink) (failure string, err error) {
	running, finished := context.WithCancel(s.ctx)
	defer finished()
	s.tell(func(r *pb.InputRequest) { r.Start = true })
	defer context.AfterFunc(ctx, func() { s.stop(running) })()
	if engine, ok := sink.(intake.Sink); ok {
		defer context.AfterFunc(engine.Draining(), func() { s.end(errInterrupted) })()
	}
	for {
		var response pb.InputResponse
		s.steps.Add(1)
		s.piece, err = wire.Receive(s.stream, &response, s.piece[:0])
		s.steps.Add(1)
		switch {
		case err != nil:
		case response.GetBatch() != nil:
			err = s.take(response.GetBatch().GetSize(), sink)
		case len(s.piece) > 0:
			err = wire.Violation("records came without a batch")
		case response.GetEnded() != nil:
			return wire.Text(response.GetEnded().GetError()), nil
		}
		if err != nil {
			return "", err
		}
	}
}

// stop asks the plugin to end its run, and ends the plugin if it then falls silent.
func (s *inputSession) stop(running context.Context) {
	s.tell(func(r *pb.InputRequest) { r.Stop = true })
	grace := min(stopGrace, s.program.Timeout)
	for before := s.steps.Load(); wait.Sleep(running, grace); before = s.steps.Load() {
		if s.steps.Load() == before && before%2 == 1 {
			s.end(fmt.Errorf("it hung: it was asked to stop, and sent nothing for %v", grace))
		}
	}
}

// take receives the rest of a batch and emits it. While it waits for room the stream is not read,
// so a plugin that ignores its credit is slowed all the same.
func (s *inputSession) take(size uint64, sink sdk.Sink) error {
	if size > wire.MaxBatchSize {
		return wire.Violation("a batch of %d bytes exceeds the %d allowed: send less at once", size, wire.MaxBatchSize)
	}
	var window []byte
	if uint64(len(s.piece)) < size {
		buffer, err := s.pin(min(int(size), s.maxBatch), sink)
		if err != nil {
			return err
		}
		defer buffer.Free()
		window = buffer.Bytes()[:0]
	}
	span, err := s.receive(size, window, sink)
	if err != nil {
		return err
	}
	if err := s.emit(span, sink, s.settle); err != nil {
		return err
	}
	s.useful.Store(true)
	s.tell(func(r *pb.InputRequest) { r.Credit += size })
	return nil
}

// receive puts a batch together in the window, which is nil if the first piece is all of it. Of one
// that is larger than the window it emits all but the last part, which it returns.
func (s *inputSession) receive(size uint64, window []byte, sink sdk.Sink) (event.Span, error) {
	if window == nil {
		return wire.ReceiveBatch(s.stream, new(pb.InputResponse), s.piece, size)
	}
	if size <= uint64(s.maxBatch) {
		defer s.await(context.Background(), "the rest of a batch")()
		return wire.ReceiveBatch(s.stream, new(pb.InputResponse), append(window, s.piece...), size)
	}
	d := divider{window: window[:0:s.maxBatch], emit: func(part event.Span) error { return s.emit(part, sink, nil) }}
	last, err := d.divide(&pieceReader{session: s, unread: s.piece, missing: size - uint64(len(s.piece))})
	if engine, ok := sink.(intake.Sink); ok && d.truncated > 0 {
		engine.Dropped(intake.Truncated, d.truncated)
	}
	return last, err
}

// pieceReader reads one batch from the stream, a piece at a time.
type pieceReader struct {
	session *inputSession
	unread  []byte
	missing uint64 // the bytes that are still to be received
}

func (r *pieceReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.missing == 0 {
			return 0, io.EOF
		}
		s := r.session
		done := s.await(context.Background(), "the rest of a batch")
		piece, err := wire.ReceivePiece(s.stream, new(pb.InputResponse), s.piece[:0], r.missing)
		done()
		if err == io.EOF {
			return 0, wire.Violation("its stream ended within a batch")
		}
		if err != nil {
			return 0, err
		}
		s.piece = piece
		r.unread = piece
		r.missing -= uint64(len(piece))
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// pin waits for room to put a batch together, and says that it does.
func (s *inputSession) pin(size int, sink sdk.Sink) (*accounting.Buffer, error) {
	buffer, refusal := s.memory.Alloc(size, accounting.Pinned)
	if refusal == nil {
		return buffer, nil
	}
	if engine, ok := sink.(intake.Sink); ok {
		engine.Refused(refusal)
	}
	return s.memory.AwaitAlloc(s.ctx, size, accounting.Pinned)
}

// emit copies the events, with the input's name, into as many of the sink's batches as they need.
// The last speaks for all, since they become safe in order.
func (s *inputSession) emit(span event.Span, sink sdk.Sink, safe func(error)) error {
	size := min(len(span.Records)+256, s.memory.BufferSize())
	batch, err := sink.NewBatch(s.ctx, size)
	if err != nil {
		return err
	}
	for part := range s.labeler.Spans(span) {
		for e := range event.Events(part) {
			if needed := e.PackedSize(); !batch.Fits(needed) {
				if batch.Len() > 0 {
					sink.Emit(batch, nil)
				} else {
					batch.Free()
				}
				if batch, err = sink.NewBatch(s.ctx, max(size, needed+event.RecordOverhead)); err != nil {
					return err
				}
			}
			batch.Append(e)
		}
	}
	sink.Emit(batch, safe)
	return nil
}

// settle tells the plugin that its next batch is safe.
func (s *inputSession) settle(err error) {
	if err != nil {
		// A count can say nothing of a gap, so nothing after one may be called safe.
		s.end(errInterrupted)
	} else if s.ctx.Err() == nil {
		s.tell(func(r *pb.InputRequest) { r.Safe++ })
	}
}
