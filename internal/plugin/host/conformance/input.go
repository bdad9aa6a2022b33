package conformance

import (
	"context"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

// How long an input is watched. Silence is allowed, since its source may have nothing to say.
const (
	watchWithoutCredit = 250 * time.Millisecond
	watchWithCredit    = time.Second
)

type inputStream struct {
	pb.Plugin_InputClient
	heard chan heard

	credit  int64
	unsafe  uint32
	running bool
}

// heard is a whole batch's size, the end of a run, or an error.
type heard struct {
	size  int64
	ended *pb.InputResponse_Ended
	err   error
}

func (s *suite) inputChecks(ctx context.Context) ([]check, error) {
	stream, err := s.plugin.Input(ctx)
	if err != nil {
		return nil, err
	}
	in := &inputStream{Plugin_InputClient: stream, heard: make(chan heard)}
	go func() {
		for {
			select {
			case in.heard <- in.receive():
			case <-ctx.Done():
				return
			}
		}
	}()
	return []check{
		{"sends nothing without credit", func(ctx context.Context) error {
			in.running = true
			in.tell(&pb.InputRequest{Start: true})
			return in.watch(ctx, time.After(watchWithoutCredit), false)
		}},
		{"sends only valid batches, and stops when its credit is used up", func(ctx context.Context) error {
			in.tell(&pb.InputRequest{Credit: 1})
			return in.watch(ctx, time.After(watchWithCredit), false)
		}},
		{"ends its run when asked to", func(ctx context.Context) error {
			in.replenish()
			in.tell(&pb.InputRequest{Stop: true})
			return in.watch(ctx, nil, true)
		}},
	}, nil
}

// tell leaves a broken stream to the receiver, which alone is told why.
func (in *inputStream) tell(request *pb.InputRequest) {
	in.credit += int64(request.GetCredit())
	_ = in.Send(request)
}

func (in *inputStream) replenish() {
	in.tell(&pb.InputRequest{Credit: uint64(max(1-in.credit, 0)), Safe: in.unsafe})
	in.unsafe = 0
}

// watch listens until the time is up or the run has ended.
func (in *inputStream) watch(ctx context.Context, up <-chan time.Time, replenish bool) error {
	for in.running {
		var h heard
		select {
		case h = <-in.heard:
		case <-up:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		switch {
		case h.err != nil:
			return h.err
		case h.ended.GetError() != "":
			return fmt.Errorf("its run failed: %s\n%s", wire.Text(h.ended.GetError()), configAdvice)
		case h.ended != nil:
			in.running = false
		case in.credit <= 0:
			return wire.Violation("it began a batch with a credit of %d bytes", in.credit)
		default:
			in.credit -= h.size
			in.unsafe++
			if replenish {
				in.replenish()
			}
		}
	}
	return nil
}

func (in *inputStream) receive() heard {
	var response pb.InputResponse
	first, err := wire.Receive(in, &response, nil)
	switch size := response.GetBatch().GetSize(); {
	case err != nil:
		return heard{err: err}
	case response.GetBatch() == nil && (len(first) > 0 || response.GetEnded() == nil):
		return heard{err: wire.Violation("a message is neither a batch, nor a piece of one, nor the end of a run")}
	case response.GetBatch() == nil:
		return heard{ended: response.GetEnded()}
	case size > wire.MaxBatchSize:
		return heard{err: wire.Violation("a batch of %d bytes exceeds the %d allowed", size, wire.MaxBatchSize)}
	default:
		_, err = wire.ReceiveBatch(in, &response, first, size)
		return heard{size: int64(size), err: err}
	}
}
