package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// strikes is how many instances a batch, and then a single event, may cost before it is blamed.
const strikes = 2

// errFatal wraps the cause of the last of the strikes.
var errFatal = errors.New("the plugin failed")

// filter is an sdk.Emitter, and is serial if its plugin says so.
//
// Requests and replies cannot wait for memory, since filtering is what frees it. They are overdrafts,
// bounded thus: a filter holds one at a time, a request is no larger than the events in hand, and a
// reply is refused by its announced size, before any of it is stored.
type filter struct {
	supervisor[*filterSession]
	stage  *pb.Stage // as the first instance declared it; nil for a stateless filter
	opened bool
	panics atomic.Int64

	turn    sync.Mutex // the stream carries one request at a time
	emitted emission
}

type filterSession struct {
	*instance
	stream pb.Plugin_FilterClient
}

func newFilter(p *program) sdk.Filter {
	f := &filter{}
	f.program = p
	f.attach = func(i *instance) (*filterSession, error) {
		if !f.opened {
			f.opened = true
			f.stage = i.stage
		} else if !proto.Equal(f.stage, i.stage) {
			return nil, errors.New("it no longer keeps state or emits as it did at first: restart the daemon, or give the filter another name and reload")
		}
		stream, err := i.Filter(i.ctx)
		return &filterSession{i, stream}, err
	}
	return f
}

// Serial reports whether the plugin keeps state.
func (f *filter) Serial() bool { return f.stage != nil }

// Panics returns how many events have made the plugin panic, for the engine's metrics.
func (f *filter) Panics() int64 { return f.panics.Load() }

// Filter outlasts the plugin's restarts. Events that keep ending it are tried one by one, so that a
// single bad one neither stops the pipeline for good nor takes its neighbours with it.
//
// An error must leave the events unchanged. So once some are done, Filter itself waits for a plugin
// that cannot work just now, and gives up only when ctx ends.
func (f *filter) Filter(ctx context.Context, events []*event.Event) error {
	f.turn.Lock()
	defer f.turn.Unlock()
	singly := false
	backoff := firstBackoff
	for rest := events; len(rest) > 0; {
		asked := rest
		if singly {
			asked = rest[:1]
		}
		done, err := f.insist(ctx, asked)
		switch {
		case err == nil:
			rest = rest[done:]
			backoff = firstBackoff
		case errors.Is(err, errFatal) && !singly:
			singly = true
		case errors.Is(err, errFatal):
			f.giveUp(rest[0], err)
			rest = rest[1:]
		case len(rest) == len(events) || ctx.Err() != nil:
			return err
		default:
			f.logger.Warn("the plugin reported a temporary failure; its events wait and are retried", "error", err)
			wait.Sleep(ctx, backoff)
			backoff = min(2*backoff, longestBackoff)
		}
	}
	return nil
}

func (f *filter) giveUp(e *event.Event, cause error) {
	f.logger.Error("an event continues unfiltered, because the plugin fails on it", "tag", wire.FailureTag, "cause", cause.Error())
	e.Fail(cause.Error, wire.FailureTag)
}

// insist asks up to strikes instances, and returns how many of the events are done.
func (f *filter) insist(ctx context.Context, events []*event.Event) (done int, err error) {
	for strike := 1; ; strike++ {
		session, err := f.acquireAnyway(ctx)
		if err != nil {
			return 0, err
		}
		r, err := f.exchange(ctx, session, events)
		switch {
		case err == nil && r.GetError() != "":
			return 0, errors.New(wire.Text(r.GetError()))
		case err == nil:
			session.useful.Store(true)
			f.apply(r, events)
			return len(r.GetCounts()), nil
		}
		err = f.lose(session, err)
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if strike == strikes {
			return 0, fmt.Errorf("%w: %w", errFatal, err)
		}
	}
}

// lose ends an instance whose stream has failed, and returns why it has ended.
func (f *filter) lose(s *filterSession, err error) error {
	err = s.broke(err)
	if f.Serial() {
		f.logger.Error("the state that the plugin kept is lost with its process", "cause", err.Error())
	}
	return err
}

// await sets the deadline of a request. The only way to interrupt one is to end the process, so a
// plugin that would lose its state by that gets a moment longer than ctx.
func (f *filter) await(ctx context.Context, s *filterSession, what string) (done func()) {
	if !f.Serial() {
		return s.await(ctx, what)
	}
	extended, cancel := context.WithCancel(context.Background())
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(closeGrace, cancel) })
	answered := s.await(extended, what)
	return func() {
		answered()
		stopWatching()
		cancel()
	}
}

// reply is a plugin's answer, with its events in a charged buffer.
type reply struct {
	*pb.FilterResponse_Reply
	span   event.Span
	buffer *accounting.Buffer
}

func (f *filter) exchange(ctx context.Context, s *filterSession, events []*event.Event) (reply, error) {
	defer f.countCall(time.Now())
	defer f.await(ctx, s, "a batch")()
	limit := f.send(s, events)
	announced, first, err := wire.ReceiveReply(s.stream, limit)
	if err != nil || announced.GetError() != "" {
		return reply{FilterResponse_Reply: announced}, err
	}
	r, err := f.receiveEvents(s, announced, first)
	if err != nil {
		return reply{}, err
	}
	if err := wire.CheckReply(announced, r.span, len(events)); err != nil {
		r.buffer.Free()
		return reply{}, err
	}
	return r, nil
}

// send returns the size that it has allowed the reply.
func (f *filter) send(s *filterSession, events []*event.Event) (limit uint64) {
	const contextRoom = 1 << 10
	estimate := contextRoom
	for _, e := range events {
		estimate += event.RecordOverhead + e.Size()
	}
	buffer, _ := f.env.Memory.Alloc(estimate, accounting.Overdraft)
	batch := event.NewBatch(buffer)
	defer batch.Free()
	for _, e := range events {
		batch.Append(e)
	}
	size := uint64(batch.Size())
	limit = 2*size + uint64(f.maxBatch/4)
	message := &pb.FilterRequest{Batch: &pb.FilterRequest_Batch{Size: size, MaxReplySize: limit}}
	wire.SendBatch(s.stream, message, f.pieceSize, batch.Span().Records)
	return limit
}

// receiveEvents reads the events that a reply has announced, given their first bytes.
func (f *filter) receiveEvents(s *filterSession, announced *pb.FilterResponse_Reply, first []byte) (reply, error) {
	buffer, _ := f.env.Memory.Alloc(int(announced.GetSize()), accounting.Overdraft)
	span, err := wire.ReceiveBatch(s.stream, new(pb.FilterResponse), append(buffer.Bytes()[:0], first...), announced.GetSize())
	if err != nil {
		buffer.Free()
		return reply{}, err
	}
	return reply{announced, span, buffer}, nil
}

// apply puts a reply's events in the place of those that it answers, and frees it. What they take
// there is bounded by Insert, with the rest of the chain's scratch memory.
func (f *filter) apply(r reply, events []*event.Event) {
	defer r.buffer.Free()
	f.panics.Add(int64(r.GetPanics()))
	counts := r.GetCounts()
	at := 0
	placed := uint32(0)
	for replacement := range event.Events(r.span) {
		for placed == counts[at] {
			at++
			placed = 0
		}
		events[at].Insert(replacement)
		placed++
	}
	tooLarge := r.GetTooLarge()
	for i := range counts {
		if len(tooLarge) > 0 && int(tooLarge[0]) == i {
			f.giveUp(events[i], errors.New("its result for the event is too large: raise memory.limit, or have the plugin add less"))
			tooLarge = tooLarge[1:]
		} else {
			events[i].Drop()
		}
	}
}
