package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/host"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func (h *harness) delivery(serial uint64, attempt int, messages ...string) *sdk.Delivery {
	span := lines(messages...)
	span.First = 100 * serial
	return &sdk.Delivery{ID: delivery.ID{Run: 7, Serial: serial, Attempt: attempt}, Spans: []event.Span{span}, Queue: h}
}

func (h *harness) awaitAnswers(n int) (answers []answered) {
	h.t.Helper()
	h.await("answers", func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		answers = slices.Clone(h.answers)
		return len(answers) >= n
	})
	return answers
}

func TestAnOutputAnswersForEachEvent(t *testing.T) {
	output, h := open(t, host.OutputSpec(), command(t, "output error"))
	large := strings.Repeat("large", 1<<18)
	d := h.delivery(1, 1, "a", "reject", large, "retry")
	want := delivery.Answer{Except: []delivery.Result{
		{Offset: 101, Verdict: delivery.Rejected, Reason: "it asked for it"}, {Offset: 103, Verdict: delivery.Retry, Reason: "it is too early"},
	}}
	if got := d.Answer(output.Write(t.Context(), d)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if err := output.Write(t.Context(), h.delivery(1, 2, "retry")); err != nil || h.file("lines") != "a\n"+large+"\nretry\n" {
		t.Errorf("the second attempt gave %v, and the file has %d bytes", err, len(h.file("lines")))
	}
	err := output.Write(t.Context(), h.delivery(2, 1, "trip"))
	if later, ok := errors.AsType[*sdk.RetryAfter](err); !ok || later.Delay != 25*time.Millisecond || err.Error() != "not just now" {
		t.Errorf("got %#v, want the plugin's own RetryAfter", err)
	}
	if calls, restarts := h.metric("plugin_calls_total"), h.metric("plugin_restarts_total"); calls != 3 || restarts != 0 {
		t.Errorf("counted %v calls and %v restarts", calls, restarts)
	}
}

func TestAnOutputAnswersLaterAtItsCheckpoint(t *testing.T) {
	output, h := open(t, host.OutputSpec(), command(t, "output")+"config.checkpoint = '1h'")
	for serial, message := range []string{"a", "reject", "c"} {
		d := h.delivery(uint64(serial), 1, message)
		if err := output.Write(t.Context(), d); err != nil || !d.Deferred() {
			t.Fatalf("Write gave %v, deferred: %v", err, d.Deferred())
		}
	}
	if early := h.awaitAnswers(0); len(early) > 0 {
		t.Fatalf("answers came before the checkpoint: %v", early)
	}
	if err := output.(sdk.Flusher).Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	for serial, answer := range h.awaitAnswers(3) {
		if answer.id.Serial != uint64(serial) || answer.Verdict != delivery.Accepted || len(answer.Except) != serial%2 {
			t.Errorf("answer %d is %+v", serial, answer)
		}
	}
}

func TestAFailedOutputIsRestartedAndItsDeliveriesAreRecalledInOrder(t *testing.T) {
	for fault, c := range map[string]struct{ settings, cause string }{
		"panic": {"", `exit status 2, having printed "panic: tripped"`},
		"kill":  {"", "signal: killed"},
		"hang":  {"timeout = '2s'", "it hung"},
		"stop":  {"timeout = '2s'", "it hung"},
		"leak":  {"max_memory = '128MiB'", "more than its max_memory of 128MiB"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			output, h := open(t, host.OutputSpec(), command(t, "output "+fault)+"config.checkpoint = '1h'\n"+c.settings)
			write := func(serial uint64, attempt int, message string) error {
				return output.Write(t.Context(), h.delivery(serial, attempt, message))
			}
			if err := errors.Join(write(1, 1, "a"), write(2, 1, "b")); err != nil {
				t.Fatal(err)
			}
			wantError(t, write(3, 1, "trip"), c.cause)
			for i, answer := range h.awaitAnswers(2) {
				if answer.id.Serial != uint64(i+1) || answer.Verdict != delivery.Retry {
					t.Errorf("answer %d is %+v, want a retry", i, answer)
				}
			}
			wantError(t, write(4, 1, "d"), "earlier deliveries come first")
			err := errors.Join(write(1, 2, "a"), write(2, 2, "b"), write(3, 2, "trip"), output.(sdk.Flusher).Flush(t.Context()))
			if got := h.file("lines"); err != nil || got != "a\nb\ntrip\n" || h.metric("plugin_restarts_total") != 1 {
				t.Errorf("got %q and %v after %v restarts", got, err, h.metric("plugin_restarts_total"))
			}
		})
	}
}

func TestAnOutputThatBreaksTheProtocolAcceptsNothing(t *testing.T) {
	for fault, cause := range map[string]string{
		"raw-huge": "at most 128KiB", "raw-verdict": "VERDICT_UNSPECIFIED", "raw-end": "its stream ended",
	} {
		t.Run(fault, func(t *testing.T) {
			output, h := open(t, host.OutputSpec(), command(t, "output "+fault))
			wantError(t, output.Write(t.Context(), h.delivery(1, 1, "a")), "a violation of the plugin protocol", cause)
			if err := output.Write(t.Context(), h.delivery(1, 2, "a")); err != nil || h.file("lines") != "a\n" {
				t.Errorf("the second attempt gave %v and %q", err, h.file("lines"))
			}
		})
	}
}

func TestNoiseAndAnswersToUnknownDeliveriesAreHarmless(t *testing.T) {
	for fault, warning := range map[string]string{"print": "prints too much", "unknown": "ignoring the plugin's answer"} {
		t.Run(fault, func(t *testing.T) {
			output, h := open(t, host.OutputSpec(), command(t, "output "+fault))
			if err := output.Write(t.Context(), h.delivery(1, 1, "trip")); err != nil || h.file("lines") != "trip\n" {
				t.Errorf("got %v and %q", err, h.file("lines"))
			}
			h.awaitLog(warning)
			if answers := h.awaitAnswers(0); len(answers) > 0 || h.metric("plugin_restarts_total") > 0 {
				t.Errorf("the queue got %d answers, or the plugin was restarted", len(answers))
			}
		})
	}
}

func TestAWriteToAHungPluginEndsWithItsContext(t *testing.T) {
	output, h := open(t, host.OutputSpec(), command(t, "output hang")+"timeout = '1h'")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	written := make(chan error, 1)
	go func() { written <- output.Write(ctx, h.delivery(1, 1, "trip")) }()
	h.await("the hang", func() bool {
		_, err := os.Stat(filepath.Join(h.dir, "tripped"))
		return err == nil
	})
	cancel()
	wantError(t, <-written, "interrupted")
	if err := output.Write(t.Context(), h.delivery(2, 1, "next")); err != nil {
		t.Error(err)
	}
}
