package host_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/plugin/host"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// gated holds an input's run back until the test has set up its sink.
type gated struct {
	plugin
	gate chan struct{}
}

type plugin interface {
	sdk.Input
	sdk.Opener
	sdk.Measurer
	Close() error
}

func (g gated) Run(ctx context.Context, sink sdk.Sink) error {
	<-g.gate
	return g.plugin.Run(ctx, sink)
}

func runInput(t *testing.T, settings string, prepare func(*intaketest.Sink)) (*intaketest.Sink, *harness) {
	t.Helper()
	h := newHost(t)
	input, err := build(t, host.InputSpec(), h.dir, settings)
	if err != nil {
		t.Fatal(err)
	}
	g := gated{input.(plugin), make(chan struct{})}
	sink := intaketest.Run(t, g, 4<<20)
	h.measure = g.Measure
	if prepare != nil {
		prepare(sink)
	}
	close(g.gate)
	return sink, h
}

// wantNumbers waits for the events from 1 to last, which may repeat but not skip or overtake.
func wantNumbers(t *testing.T, sink *intaketest.Sink, last int) {
	t.Helper()
	for i, highest := 0, 0; highest < last; i++ {
		n, err := strconv.Atoi(sink.Await(i + 1)[i].Message().String())
		if err != nil || n > highest+1 {
			t.Fatalf("got %d (%v) after %d", n, err, highest)
		}
		highest = max(highest, n)
	}
}

func TestAnInputIsSlowedAndToldWhenItsEventsAreSafe(t *testing.T) {
	sink, h := runInput(t, command(t, "input")+"config = { count = 60, size = 200000 }", (*intaketest.Sink).Stall)
	h.await("the pause", func() bool { return sink.Account.Usage().Paused })
	if usage := sink.Account.Usage(); usage.Used > usage.Max || h.file("lines") != "" {
		t.Errorf("while stalled it holds %d of %d bytes, and takes %q to be safe", usage.Used, usage.Max, h.file("lines"))
	}
	sink.Resume()
	wantNumbers(t, sink, 60)
	sink.Stop()
	if got := h.file("lines"); got != "60" {
		t.Errorf("at its close it took %q to be safe, want all 60", got)
	}
}

func TestAnInputThatIgnoresItsCreditIsSlowedAllTheSame(t *testing.T) {
	sink, h := runInput(t, command(t, "input raw-credit always")+"timeout = '1m'", (*intaketest.Sink).Stall)
	h.await("the pause", func() bool { return sink.Account.Usage().Paused })
	if usage := sink.Account.Usage(); usage.Used > usage.Max {
		t.Errorf("it holds %d of %d bytes", usage.Used, usage.Max)
	}
	sink.Resume()
	sink.Await(1000)
}

func TestAnInputThatWaitsForRoomForALargeEventSaysSo(t *testing.T) {
	const connections = 2 << 20
	sink, h := runInput(t, command(t, "input")+"config = { count = 3, size = 200000 }", func(sink *intaketest.Sink) {
		_ = sink.Account.Reserve(connections, accounting.Pinned|accounting.Overdraft)
	})
	h.await("the refusal", func() bool { return sink.Count(string(accounting.InputPressure)) > 0 })
	sink.Account.Release(connections, accounting.Pinned)
	wantNumbers(t, sink, 3)
}

func TestAFailedInputIsRestartedAndSkipsNothing(t *testing.T) {
	for _, fault := range []string{"panic", "stop", "raw-huge", "raw-size", "raw-garbage"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			sink, h := runInput(t, command(t, "input "+fault)+"config.count = 40\ntimeout = '2s'", nil)
			wantNumbers(t, sink, 40)
			if restarts := h.metric("plugin_restarts_total"); restarts < 1 {
				t.Errorf("counted %v restarts", restarts)
			}
		})
	}
}
