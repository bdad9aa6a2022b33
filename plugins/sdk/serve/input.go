package serve

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/pluginwire"
	"github.com/pipeline/pipeline/internal/pluginwire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

var errStopped = errors.New("the daemon stopped before the events were safe")

func (s *server) Input(stream pb.Plugin_InputServer) error {
	return use(s, func(input sdk.Input) error {
		sink := &remoteSink{stream: stream, maxBatch: s.maxBatch, changed: make(chan struct{})}
		var tasks sync.WaitGroup
		tasks.Go(sink.send)
		stop := context.CancelFunc(func() {})
		defer func() {
			stop()
			sink.close()
			tasks.Wait()
		}()
		for {
			request, err := stream.Recv()
			if err != nil {
				return endOfStream(err)
			}
			sink.grant(request.GetCredit())
			sink.settle(int(request.GetSafe()), nil)
			if request.GetStart() {
				stop()
				stop = start(&tasks, input, sink)
			}
			if request.GetStop() {
				stop()
			}
		}
	})
}

func start(tasks *sync.WaitGroup, input sdk.Input, sink *remoteSink) (stop context.CancelFunc) {
	ctx, stop := context.WithCancel(sink.stream.Context())
	tasks.Go(func() {
		err := input.Run(ctx, sink)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			err = nil
		}
		sink.enqueue(outgoing{ended: &pb.InputResponse_Ended{Error: pluginwire.ErrorText(err)}})
	})
	return stop
}

// remoteSink is the daemon's sink.
type remoteSink struct {
	stream   pb.Plugin_InputServer
	maxBatch int

	settling sync.Mutex // keeps the callbacks in order

	mu      sync.Mutex
	credit  int64
	queued  []outgoing
	unsafe  []func(error) // one for each batch that is queued or sent, and not yet safe
	closed  bool
	changed chan struct{}
}

// outgoing is a batch, or else the end of a run.
type outgoing struct {
	parts [][]byte
	size  int
	ended *pb.InputResponse_Ended
}

// NewBatch waits for credit.
func (s *remoteSink) NewBatch(ctx context.Context, size int) (*event.Batch, error) {
	if size > s.maxBatch {
		return nil, fmt.Errorf("a batch of %v was asked for, and the daemon allows %v: raise its memory.limit", sdk.Size(size), sdk.Size(s.maxBatch))
	}
	if size == 0 {
		size = min(pluginwire.MaxPieceSize, s.maxBatch)
	}
	for {
		s.mu.Lock()
		credit, closed, changed := s.credit, s.closed, s.changed
		s.mu.Unlock()
		switch {
		case closed:
			return nil, errStopped
		case credit > 0:
			return event.NewHeapBatch(size), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Emit cuts a batch that has outgrown the daemon's limit into several.
func (s *remoteSink) Emit(batch *event.Batch, safe func(error)) {
	var span event.Span
	if batch != nil {
		span = batch.Span()
	}
	var cuts []outgoing
	for len(cuts) == 0 || span.Count > 0 {
		var head event.Span
		head, span = span.Cut(span.Count, s.maxBatch/2)
		cuts = append(cuts, outgoing{parts: [][]byte{head.AppendPreamble(nil), head.Records}, size: head.PackedSize()})
	}
	s.mu.Lock()
	for _, cut := range cuts {
		s.credit -= int64(cut.size)
		s.queued, s.unsafe = append(s.queued, cut), append(s.unsafe, nil)
	}
	s.unsafe[len(s.unsafe)-1] = safe
	closed := s.closed
	s.notify()
	s.mu.Unlock()
	if closed {
		s.close()
	}
}

func (s *remoteSink) enqueue(item outgoing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued = append(s.queued, item)
	s.notify()
}

func (s *remoteSink) grant(credit uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credit += int64(credit)
	s.notify()
}

func (s *remoteSink) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// settle calls back for up to n more batches.
func (s *remoteSink) settle(n int, err error) {
	s.settling.Lock()
	defer s.settling.Unlock()
	s.mu.Lock()
	n = min(n, len(s.unsafe))
	callbacks := s.unsafe[:n]
	s.unsafe = s.unsafe[n:]
	s.mu.Unlock()
	for _, safe := range callbacks {
		if safe != nil {
			safe(err)
		}
	}
}

func (s *remoteSink) close() {
	s.mu.Lock()
	s.closed, s.queued = true, nil
	n := len(s.unsafe)
	s.notify()
	s.mu.Unlock()
	s.settle(n, errStopped)
}

// send writes what is queued to the stream, until the sink is closed. A batch that was emitted on
// the last of the credit waits for more.
func (s *remoteSink) send() {
	for {
		s.mu.Lock()
		closed, changed := s.closed, s.changed
		next, ok := s.dequeue()
		s.mu.Unlock()
		switch {
		case closed:
			return
		case !ok:
			<-changed
		default:
			s.write(next)
		}
	}
}

func (s *remoteSink) dequeue() (next outgoing, ok bool) {
	granted := s.credit
	for _, item := range s.queued {
		granted += int64(item.size)
	}
	if len(s.queued) == 0 || s.queued[0].ended == nil && granted <= 0 {
		return next, false
	}
	next, s.queued[0] = s.queued[0], outgoing{}
	s.queued = s.queued[1:]
	return next, true
}

// write leaves a broken stream to the receiver, which then closes the sink.
func (s *remoteSink) write(item outgoing) {
	if item.ended != nil {
		_ = s.stream.Send(&pb.InputResponse{Event: &pb.InputResponse_Ended_{Ended: item.ended}})
		return
	}
	message := &pb.InputResponse{Event: &pb.InputResponse_Batch_{Batch: &pb.InputResponse_Batch{Size: uint64(item.size)}}}
	pluginwire.SendBatch(s.stream, message, &message.Records, pluginwire.MaxPieceSize, item.parts...)
}
