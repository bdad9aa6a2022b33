package host

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

// shortestInterval keeps a plugin's mistake in units from making the daemon spin.
const shortestInterval = time.Millisecond

// emission is a reply to an Emit, which may take several of the engine's batches to hand over.
type emission struct {
	reply   // its buffer is nil once every event has been handed over
	reader  event.Reader
	scratch event.Group
}

// Interval returns how often the plugin wants to be asked for its own events.
func (f *filter) Interval() time.Duration {
	if !f.stage.GetEmits() || f.stage.GetIntervalNs() == 0 {
		return 0
	}
	return max(time.Duration(min(f.stage.GetIntervalNs(), math.MaxInt64)), shortestInterval)
}

// Emit hands over the events that the plugin has made.
func (f *filter) Emit(ctx context.Context, out *event.Batch, last bool) (more bool, err error) {
	if !f.stage.GetEmits() {
		return false, nil
	}
	f.turn.Lock()
	defer f.turn.Unlock()
	if f.emitted.buffer == nil {
		// A plugin that is down has no state, and so nothing to emit.
		i, session := f.running()
		if i == nil {
			return false, nil
		}
		r, err := f.askToEmit(ctx, session, last)
		if err != nil {
			return false, fmt.Errorf("%w: %w", errFatal, f.lose(session, err))
		}
		f.emitted = emission{reply: r, reader: r.span.Reader()}
	}
	if !f.emitted.moveTo(out) {
		return true, nil
	}
	r := f.emitted.reply
	f.emitted.discard()
	if r.GetError() != "" {
		err = errors.New(wire.Text(r.GetError()))
	}
	return r.GetMore(), err
}

func (f *filter) askToEmit(ctx context.Context, s *filterSession, last bool) (reply, error) {
	defer f.await(ctx, s, "emitting")()
	limit := uint64(f.maxBatch)
	// A broken stream shows at the receive, which alone is told why.
	_ = s.stream.Send(&pb.FilterRequest{Emit: &pb.FilterRequest_Emit{Last: last, MaxReplySize: limit}})
	announced, first, err := wire.ReceiveReply(s.stream, limit)
	if err != nil {
		return reply{}, err
	}
	r, err := f.receiveEvents(s, announced, first)
	if err != nil {
		return reply{}, err
	}
	if err := wire.CheckEmission(announced, r.span); err != nil {
		r.buffer.Free()
		return reply{}, err
	}
	return r, nil
}

// moveTo appends events for as long as they fit, and reports whether that was all of them.
func (m *emission) moveTo(out *event.Batch) bool {
	for {
		m.scratch.Reset()
		before := m.reader
		e := m.reader.Next(&m.scratch)
		if e == nil {
			return true
		}
		if out.Len() > 0 && !out.Fits(e.PackedSize()) {
			m.reader = before
			return false
		}
		out.Append(e)
	}
}

func (m *emission) discard() {
	m.buffer.Free()
	*m = emission{}
}

// Close gives back the events that the engine did not come for.
func (f *filter) Close() error {
	f.emitted.discard()
	return f.supervisor.Close()
}
