package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

// outputSession is the stream of one instance of an output.
type outputSession struct {
	*instance
	stream    pb.Plugin_OutputClient
	queue     delivery.Queue
	logger    *slog.Logger
	pieceSize int

	sending sync.Mutex // keeps a Flush from coming between the pieces of a delivery
	flushed chan string

	mu       sync.Mutex
	current  *pending           // the delivery whose Write is waiting
	deferred map[uint64]pending // by serial: the latest attempt at each, all of one run

	settled  chan struct{} // closed when the instance has ended and deferred has been recalled
	recalled *delivery.ID  // then, the earliest of those
}

// pending is a delivery that the plugin has been sent and has not answered.
type pending struct {
	id     delivery.ID
	events int
	reply  chan *delivery.Answer // receives nil if it is deferred
}

func newOutputSession(i *instance, queue delivery.Queue, logger *slog.Logger, pieceSize int) (*outputSession, error) {
	stream, err := i.Output(i.ctx)
	if err != nil {
		return nil, err
	}
	s := &outputSession{
		instance: i, stream: stream, queue: queue, logger: logger, pieceSize: pieceSize,
		flushed: make(chan string, 1), deferred: map[uint64]pending{}, settled: make(chan struct{}),
	}
	i.tasks.Go(func() {
		defer close(s.settled)
		s.recall(s.broke(s.listen()))
	})
	return s, nil
}

// deliver returns the plugin's answer, or nil if it has deferred.
func (s *outputSession) deliver(ctx context.Context, d *delivery.Delivery) (*delivery.Answer, error) {
	defer s.await(ctx, "a delivery")()
	waiting := &pending{id: d.ID, events: d.Len(), reply: make(chan *delivery.Answer, 1)}
	s.mu.Lock()
	s.current = waiting
	s.mu.Unlock()
	s.send(d)
	select {
	case answer := <-waiting.reply:
		return answer, nil
	case <-s.settled:
	}
	select {
	case answer := <-waiting.reply:
		return answer, nil
	default:
		return nil, context.Cause(s.ctx)
	}
}

// send copies each piece, so nothing refers to the spans afterwards.
func (s *outputSession) send(d *delivery.Delivery) {
	announcement := &pb.OutputRequest_Delivery{Id: wire.EncodeID(d.ID), Epoch: d.Epoch}
	parts := make([][]byte, 0, 2*len(d.Spans))
	for _, span := range d.Spans {
		parts = append(parts, span.AppendPreamble(nil), span.Records)
		announcement.Size += uint64(span.PackedSize())
	}
	message := &pb.OutputRequest{Event: &pb.OutputRequest_Delivery_{Delivery: announcement}}
	s.sending.Lock()
	defer s.sending.Unlock()
	wire.SendBatch(s.stream, message, s.pieceSize, parts...)
}

// flush leaves the plugin running if ctx ends, which it does as soon as the answers are in.
func (s *outputSession) flush(ctx context.Context) error {
	defer s.await(context.Background(), "a flush")()
	s.sending.Lock()
	_ = s.stream.Send(&pb.OutputRequest{Event: &pb.OutputRequest_Flush_{Flush: &pb.OutputRequest_Flush{}}})
	s.sending.Unlock()
	select {
	case failure := <-s.flushed:
		if failure != "" {
			return errors.New(failure)
		}
		return nil
	case <-s.settled:
		return fmt.Errorf("the plugin failed: %w", context.Cause(s.ctx))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *outputSession) listen() error {
	var decoder wire.AnswerDecoder
	for {
		response, err := s.stream.Recv()
		if err != nil {
			return err
		}
		switch event := response.GetEvent().(type) {
		case *pb.OutputResponse_Answer:
			if err := s.answered(&decoder, event.Answer); err != nil {
				return err
			}
		case *pb.OutputResponse_Deferred:
			s.putOff(wire.DecodeID(event.Deferred))
		case *pb.OutputResponse_Flushed_:
			select {
			case s.flushed <- wire.Text(event.Flushed.GetError()):
			default:
			}
		}
	}
}

// putOff ignores any but the current delivery: an output may answer before its Write returns.
func (s *outputSession) putOff(id delivery.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || s.current.id != id {
		return
	}
	for _, old := range s.deferred {
		if old.id.Run != id.Run {
			clear(s.deferred) // a seek has made them moot
		}
		break
	}
	// A redelivery may be smaller than the attempt before it, which can still be answered.
	s.deferred[id.Serial] = pending{id: id, events: max(s.current.events, s.deferred[id.Serial].events)}
	s.current.reply <- nil
	s.current = nil
}

func (s *outputSession) answered(decoder *wire.AnswerDecoder, part *pb.Answer) error {
	id := wire.DecodeID(part.GetId())
	known, ok := s.find(id)
	if !ok {
		*decoder = wire.AnswerDecoder{}
		s.logger.Warn("ignoring the plugin's answer to a delivery that is unknown or no longer outstanding", "serial", id.Serial, "attempt", id.Attempt)
		return nil
	}
	answer, complete, err := decoder.Add(part, known.events)
	if !complete {
		return err
	}
	if answer.Verdict != delivery.Retry {
		s.useful.Store(true)
	}
	s.mu.Lock()
	// An earlier attempt's answer leaves the latest to be recalled, which is harmless if it is moot.
	if id == known.id {
		delete(s.deferred, id.Serial)
	}
	if known.reply != nil {
		s.current = nil
	}
	s.mu.Unlock()
	if known.reply != nil {
		known.reply <- &answer
	} else {
		_ = s.queue.Answer(id, answer) // a stale one is moot
	}
	return nil
}

// find returns the delivery that an answer is for, provided that this instance was sent it.
func (s *outputSession) find(id delivery.ID) (pending, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && s.current.id == id {
		return *s.current, true
	}
	latest, ok := s.deferred[id.Serial]
	return latest, ok && latest.id.Run == id.Run && id.Attempt >= 1 && id.Attempt <= latest.id.Attempt
}

// recall gives the deferred deliveries back to the queue, earliest first.
func (s *outputSession) recall(cause error) {
	retry := delivery.Answer{Verdict: delivery.Retry, Cause: fmt.Errorf("the plugin failed: %w", cause)}
	for _, serial := range slices.Sorted(maps.Keys(s.deferred)) {
		if id := s.deferred[serial].id; s.queue.Answer(id, retry) == nil && s.recalled == nil {
			s.recalled = &id
		}
	}
}

// recalledBefore reports whether the ended session recalled a delivery that is earlier than id.
func (s *outputSession) recalledBefore(id delivery.ID) bool {
	<-s.settled
	return s.recalled != nil && s.recalled.Run == id.Run && s.recalled.Serial < id.Serial
}
