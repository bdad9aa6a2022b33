package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// failureTag marks an event that went on unfiltered because the plugin cannot survive it.
	failureTag = "_pluginfailure"
	// strikes is how many instances a batch, and then a single event, may cost before it is blamed.
	strikes = 2
)

// errFatal wraps the cause of the last of the strikes.
var errFatal = errors.New("the plugin failed")

type filter struct {
	supervisor[*filterSession]
	turn sync.Mutex // the stream carries one request at a time
}

type filterSession struct {
	*instance
	stream pb.Plugin_FilterClient
}

func newFilter(p *program) sdk.Filter {
	f := &filter{}
	f.program = p
	f.attach = func(i *instance) (*filterSession, error) {
		stream, err := i.Filter(i.ctx)
		return &filterSession{i, stream}, err
	}
	return f
}

// Filter outlasts the plugin's restarts. Events that keep ending it are tried one by one, so that a
// single bad one neither stops the pipeline for good nor takes its neighbours with it.
func (f *filter) Filter(ctx context.Context, events []*event.Event) error {
	if len(events) == 0 {
		return nil
	}
	f.turn.Lock()
	defer f.turn.Unlock()
	// Replies cannot wait for memory, since filtering is what frees it. So they are bounded instead.
	allowance := f.maxBatch / 4
	var replies []reply
	defer func() {
		for _, r := range replies {
			r.buffer.Free()
		}
	}()
	whole, err := f.insist(ctx, events, &allowance)
	replies = append(replies, whole)
	if errors.Is(err, errFatal) {
		replies, err = f.oneByOne(ctx, events, &allowance)
	}
	if err != nil {
		return err
	}
	for _, r := range replies {
		r.apply()
	}
	return nil
}

func (f *filter) oneByOne(ctx context.Context, events []*event.Event, allowance *int) ([]reply, error) {
	var replies []reply
	for i := range events {
		r, err := f.insist(ctx, events[i:i+1], allowance)
		if errors.Is(err, errFatal) {
			f.log.Error("an event goes on unfiltered, because the plugin fails on it", "tag", failureTag, "cause", err.Error())
			r = reply{asked: events[i : i+1], failed: true}
		} else if err != nil {
			return replies, err
		}
		replies = append(replies, r.detach())
	}
	return replies, nil
}

// insist asks up to strikes instances.
func (f *filter) insist(ctx context.Context, events []*event.Event, allowance *int) (reply, error) {
	for strike := 1; ; strike++ {
		session, err := f.acquireAnyway(ctx)
		if err != nil {
			return reply{}, err
		}
		r, err := f.exchange(ctx, session, events, allowance)
		switch {
		case err == nil && r.refusal != "":
			return reply{}, errors.New(r.refusal)
		case err == nil:
			session.useful.Store(true)
			return r, nil
		}
		err = session.broke(err)
		if ctx.Err() != nil {
			return reply{}, ctx.Err()
		}
		if strike == strikes {
			return reply{}, fmt.Errorf("%w: %w", errFatal, err)
		}
	}
}

// exchange sends the events and receives the reply, which may be twice their size plus the
// allowance. What it uses of that is taken off.
func (f *filter) exchange(ctx context.Context, s *filterSession, events []*event.Event, allowance *int) (reply, error) {
	defer f.countCall(time.Now())
	defer s.await(ctx, "a batch")()
	free := 2 * f.send(s, events, *allowance)

	var response pb.FilterResponse
	first, err := wire.Receive(s.stream, &response, nil)
	if err != nil {
		return reply{}, err
	}
	announced := response.GetReply()
	size := announced.GetSize()
	switch {
	case announced.GetError() != "":
		return reply{refusal: wire.Text(announced.GetError())}, nil
	case len(announced.GetCounts()) != len(events):
		return reply{}, wire.Violation("a reply has %d counts for %d events", len(announced.GetCounts()), len(events))
	case size > uint64(free+*allowance):
		return reply{}, wire.Violation("a reply of %d bytes exceeds the %d allowed: raise memory.limit, or add less", size, free+*allowance)
	}
	r := reply{asked: events, counts: announced.GetCounts()}
	r.buffer, _ = f.env.Memory.Alloc(int(size), accounting.Overdraft)
	r.span, err = wire.ReceiveBatch(s.stream, &response, append(r.buffer.Bytes()[:0], first...), size)
	if err == nil {
		err = wire.CheckCounts(r.span, r.counts)
	}
	if err != nil {
		r.buffer.Free()
		return reply{}, err
	}
	*allowance -= max(int(size)-free, 0)
	return r, nil
}

// send returns the size of the request.
func (f *filter) send(s *filterSession, events []*event.Event, allowance int) int {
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
	size := batch.Size()
	message := &pb.FilterRequest{Batch: &pb.FilterRequest_Batch{Size: uint64(size), MaxReplySize: uint64(2*size + allowance)}}
	wire.SendBatch(s.stream, message, f.pieceSize, batch.Span().Records)
	return size
}

// reply is what is to become of some events. Nothing is changed until every reply is in.
type reply struct {
	asked   []*event.Event
	counts  []uint32
	span    event.Span
	buffer  *accounting.Buffer // holds span, unless it is detached
	refusal string             // the plugin cannot work just now
	failed  bool
}

// detach moves the events to the heap, as a slab for each of many small replies would be wasteful.
func (r reply) detach() reply {
	r.span.Records = append([]byte(nil), r.span.Records...)
	r.buffer.Free()
	r.buffer = nil
	return r
}

func (r reply) apply() {
	if r.failed {
		r.asked[0].Tag(failureTag)
		return
	}
	at, placed := 0, uint32(0)
	for replacement := range event.Events(r.span) {
		for placed == r.counts[at] {
			at, placed = at+1, 0
		}
		r.asked[at].Insert(replacement)
		placed++
	}
	for _, e := range r.asked {
		e.Drop()
	}
}
