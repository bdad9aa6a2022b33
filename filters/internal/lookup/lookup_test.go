package lookup

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// run looks up the numbers below n with so much memory, and returns the outcomes that were applied.
func run(ctx context.Context, t *testing.T, n int, memory int64, fetch func(context.Context, *Call) Answer) (outcomes []Outcome, err error) {
	account := accounting.NewPool(nil).NewBudget(memory, accounting.Watermarks{High: 0.8, Low: 0.5}).Open("test")
	descriptors := accounting.NewQuota(accounting.DescriptorLimit, "descriptors", func(int64) int64 { return 2 }).Open("test")
	const callSize = 64 << 10
	f := &Filter{Client: Client{
		Questions: 1,
		Ask:       func(e *event.Event, _ *edit.Scratch, add func([]byte)) { add(e.Message().Bytes()) },
		Fetch:     fetch,
		Apply: func(_ *event.Event, answers []Answer, _ *edit.Scratch) {
			outcomes = append(outcomes, answers[0].Outcome)
			if used := account.Usage().Used; used > memory+2*callSize || descriptors.Usage().Used > 2 {
				t.Errorf("%d bytes and %d descriptors are in use", used, descriptors.Usage().Used)
			}
		},
		Concurrency: 8,
		CallSize:    callSize,
		CacheSize:   100,
	}}
	_ = f.Open(ctx, sdk.Env{Memory: account, Descriptors: descriptors, Log: slog.New(slog.DiscardHandler)})
	var events []*event.Event
	for i := range n {
		events = append(events, event.New())
		events[i].Set(event.PathOf("message"), event.Text(strconv.Itoa(i)))
	}
	err = f.Filter(ctx, events)
	f.Close()
	if err := account.Close(); err != nil || descriptors.Usage().Used != 0 {
		t.Errorf("not all was given back: %v, %d descriptors", err, descriptors.Usage().Used)
	}
	return outcomes, err
}

func TestLookupsFinishWithoutRoomAndDespiteAPanic(t *testing.T) {
	outcomes, err := run(t.Context(), t, 200, 32<<10, func(_ context.Context, c *Call) Answer {
		if c.Question == "7" {
			panic("a bug")
		}
		return Answer{Outcome: Found}
	})
	if err != nil || len(outcomes) != 200 || outcomes[7] != Failed || outcomes[8] != Found {
		t.Errorf("got %v, %v", outcomes, err)
	}
}

func TestAnInterruptionSaysHowManyEventsAreDone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	outcomes, err := run(ctx, t, 200, 8<<20, func(ctx context.Context, c *Call) Answer {
		if c.AwaitTurn(ctx, 100) == nil && c.Question == "50" {
			cancel()
		}
		return Answer{Outcome: Found}
	})
	if partial, ok := errors.AsType[interrupted](err); !ok || partial.Filtered() != 50 || len(outcomes) != 50 {
		t.Errorf("got %d outcomes and %#v", len(outcomes), err)
	}
}
