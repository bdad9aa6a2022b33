package sdktest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

func specOf[C any](component C) sdk.Spec[C] {
	return sdk.NewSpec("test", "", func(struct{}) (C, error) { return component, nil })
}

type outputFunc func(*sdk.Delivery) error

func (f outputFunc) Write(_ context.Context, d *sdk.Delivery) error { return f(d) }

type inputFunc func(context.Context, sdk.Sink) error

func (f inputFunc) Run(ctx context.Context, sink sdk.Sink) error { return f(ctx, sink) }

func TestVerdictsAreGivenForEachEventOfEachAttempt(t *testing.T) {
	output := sdktest.OpenOutput(t, specOf[sdk.Output](outputFunc(func(d *sdk.Delivery) error {
		if d.ID.Serial == 1 || d.ID.Attempt > 1 {
			return nil
		}
		d.Reject(2, "bad")
		return errors.New("busy")
	})), "")
	output.Deliver("a").MustBeAccepted()
	second := output.Deliver("b", "c")
	want := []delivery.Result{{Offset: 1, Verdict: delivery.Retry, Reason: "busy"}, {Offset: 2, Verdict: delivery.Rejected, Reason: "bad"}}
	if got := second.Verdicts(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	output.Redeliver(second).MustBeAccepted()
}

func TestAnOutputThatKeepsAnEventsBytesFindsThemWiped(t *testing.T) {
	var kept []byte
	var receipt *sdk.Receipt
	attempt := sdktest.OpenOutput(t, specOf[sdk.Output](outputFunc(func(d *sdk.Delivery) error {
		for e := range d.Events() {
			kept = e.Message().Bytes()
		}
		receipt = d.Defer()
		return nil
	})), "").Deliver("a")
	if string(kept) != "\x00" || attempt.Answered() {
		t.Errorf("it kept %q, answered: %v", kept, attempt.Answered())
	}
	receipt.Done(nil)
	attempt.MustBeAccepted()
}

func TestAnEndlessInputRunsOnlyAsFarAsTheTestReads(t *testing.T) {
	var outcomes []bool
	input := sdktest.RunInput(t, specOf[sdk.Input](inputFunc(func(ctx context.Context, sink sdk.Sink) error {
		for {
			batch, err := sink.NewBatch(ctx, 0)
			if err != nil {
				return err
			}
			batch.AppendLine([]byte("a"), 0)
			sink.Emit(batch, func(err error) { outcomes = append(outcomes, err == nil) })
		}
	})), "")
	input.Next(1)
	input.MarkSafe()
	input.Next(3)
	if err := input.Stop(); err != nil || !outcomes[0] || outcomes[len(outcomes)-1] || len(outcomes) > 5 {
		t.Errorf("got %v, and these batches were safe: %v", err, outcomes)
	}
}

func TestTheDelayOfADeferredAnswerIsShown(t *testing.T) {
	attempt := sdktest.OpenOutput(t, specOf[sdk.Output](outputFunc(func(d *sdk.Delivery) error {
		go d.Defer().Done(&sdk.RetryAfter{Err: errors.New("busy"), Delay: 3 * time.Second})
		return nil
	})), "").Deliver("a")
	if delay := attempt.RetryAfter(); delay != 3*time.Second {
		t.Errorf("got %v", delay)
	}
}
