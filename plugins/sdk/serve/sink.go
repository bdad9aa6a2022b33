package serve

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

var errStopped = errors.New("the daemon stopped before the events were safe")

// remoteSink is the daemon's sink. Batches that wait to be sent are joined, so that an input that
// emits its events one by one costs the pipeline no more than one that fills its batches.
type remoteSink struct {
	standalone.Sink
	stream pb.Plugin_InputServer
	// memory is charged for the queued bytes. That slows an input which allocates its own batches.
	memory   *accounting.Account
	maxBatch int
	divides  bool      // the daemon takes batches above maxBatch
	spare    sync.Pool // of emptied batches

	settling sync.Mutex // keeps the callbacks in order

	mu          sync.Mutex
	credit      int64
	queued      []outgoing
	queuedBytes int64
	unsafe      [][]func(error) // the callbacks of each batch that is sent, and not yet safe
	closed      bool
	changed     chan struct{}
}

var _ intake.Sink = (*remoteSink)(nil)

// outgoing is a batch, or else the end of a run.
type outgoing struct {
	records []byte
	safe    []func(error)
	ended   *pb.InputResponse_Ended
}

func (s *remoteSink) usualSize() int { return min(wire.MaxPieceSize, s.maxBatch) }

// NewBatch waits for credit that the queued batches will not use up.
func (s *remoteSink) NewBatch(ctx context.Context, size int) (*event.Batch, error) {
	if size > wire.MaxBatchSize {
		return nil, fmt.Errorf("a batch of %v was asked for, and the most is %v", sdk.Size(size), sdk.Size(wire.MaxBatchSize))
	}
	if size > s.maxBatch && !s.divides {
		return nil, fmt.Errorf("a batch of %v was asked for, and the daemon allows %v: upgrade it, or raise its memory.limit", sdk.Size(size), sdk.Size(s.maxBatch))
	}
	for ctx.Err() == nil {
		s.mu.Lock()
		room, closed, changed := s.credit > s.queuedBytes, s.closed, s.changed
		s.mu.Unlock()
		switch {
		case closed:
			return nil, errStopped
		case room:
			if batch, ok := s.spare.Get().(*event.Batch); ok && batch.Fits(size) {
				return batch, nil
			}
			return event.NewHeapBatch(max(size, s.usualSize())), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Emit cuts a large batch into some that fit one message each, which the daemon can take without
// finding room to put them together.
func (s *remoteSink) Emit(batch *event.Batch, safe func(error)) {
	var span event.Span
	if batch != nil {
		span = batch.Span()
	}
	s.mu.Lock()
	last := s.enqueueLocked(&span)
	for span.Count > 0 {
		last = s.enqueueLocked(&span)
	}
	if safe != nil {
		last.safe = append(last.safe, safe)
	}
	closed := s.closed
	s.notifyLocked()
	s.mu.Unlock()
	if closed {
		s.close()
	}
	s.recycle(batch)
}

func (s *remoteSink) recycle(batch *event.Batch) {
	if batch == nil || batch.Buffer() != nil || batch.Size() > s.usualSize() {
		batch.Free()
		return
	}
	batch.Reset()
	if batch.Fits(s.usualSize() / 2) {
		s.spare.Put(batch)
	}
}

// enqueueLocked moves the head of a span to the queue, and returns the batch that it is in.
func (s *remoteSink) enqueueLocked(span *event.Span) *outgoing {
	var head event.Span
	head, *span = span.Cut(span.Count, s.usualSize()/2)
	size, n := head.PackedSize(), len(s.queued)
	if n == 0 || s.queued[n-1].ended != nil || len(s.queued[n-1].records)+size > s.usualSize() {
		s.queued = append(s.queued, outgoing{records: make([]byte, 0, size)})
	}
	last := &s.queued[len(s.queued)-1]
	last.records = head.AppendPacked(last.records)
	s.queuedBytes += int64(size)
	_ = s.memory.Reserve(size, accounting.Overdraft) // the bytes were admitted as a batch already
	return last
}

func (s *remoteSink) endRun(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued = append(s.queued, outgoing{ended: &pb.InputResponse_Ended{Error: wire.ErrorText(err)}})
	s.notifyLocked()
}

func (s *remoteSink) grant(credit uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credit += int64(credit)
	s.notifyLocked()
}

func (s *remoteSink) notifyLocked() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// settle calls back for up to n more batches.
func (s *remoteSink) settle(n int, err error) {
	s.settling.Lock()
	defer s.settling.Unlock()
	s.mu.Lock()
	n = min(n, len(s.unsafe))
	batches := s.unsafe[:n]
	s.unsafe = s.unsafe[n:]
	s.mu.Unlock()
	for _, callbacks := range batches {
		for _, safe := range callbacks {
			safe(err)
		}
	}
}

func (s *remoteSink) close() {
	s.mu.Lock()
	for _, item := range s.queued {
		s.unsafe = append(s.unsafe, item.safe)
	}
	s.memory.Release(int(s.queuedBytes), accounting.Plain)
	s.closed = true
	s.queued = nil
	s.queuedBytes = 0
	n := len(s.unsafe)
	s.notifyLocked()
	s.mu.Unlock()
	s.settle(n, errStopped)
}

// send writes what is queued to the stream, until the sink is closed.
func (s *remoteSink) send() {
	for {
		s.mu.Lock()
		closed, changed := s.closed, s.changed
		next, ok := s.dequeueLocked()
		s.mu.Unlock()
		switch {
		case closed:
			return
		case ok:
			s.write(next)
		default:
			<-changed
		}
	}
}

func (s *remoteSink) dequeueLocked() (next outgoing, ok bool) {
	if len(s.queued) == 0 || s.queued[0].ended == nil && s.credit <= 0 {
		return next, false
	}
	next, s.queued[0] = s.queued[0], outgoing{}
	s.queued = s.queued[1:]
	if next.ended == nil {
		s.credit -= int64(len(next.records))
		s.queuedBytes -= int64(len(next.records))
		s.memory.Release(len(next.records), accounting.Plain)
		s.unsafe = append(s.unsafe, next.safe)
	}
	return next, true
}

// write leaves a broken stream to the receiver, which then closes the sink.
func (s *remoteSink) write(item outgoing) {
	if item.ended != nil {
		_ = s.stream.Send(&pb.InputResponse{Event: &pb.InputResponse_Ended_{Ended: item.ended}})
		return
	}
	message := &pb.InputResponse{Event: &pb.InputResponse_Batch_{Batch: &pb.InputResponse_Batch{Size: uint64(len(item.records))}}}
	wire.SendBatch(s.stream, message, wire.MaxPieceSize, item.records)
}
