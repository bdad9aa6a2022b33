package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

// holder keeps every message back until it emits. It panics on "bad", and cannot work on "later".
type holder struct{ held []string }

func (*holder) Serial() bool { return true }

func (*holder) Interval() time.Duration { return time.Hour }

func (h *holder) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		e.Drop()
		switch message := e.Message().String(); message {
		case "bad":
			panic("a bad event")
		case "later":
			return errors.New("not just now")
		default:
			h.held = append(h.held, message)
		}
	}
	return nil
}

func (h *holder) Emit(_ context.Context, out *event.Batch, last bool) (bool, error) {
	for ; len(h.held) > 0; h.held = h.held[1:] {
		if out.Len() > 0 && !out.Fits(len(h.held[0])) {
			return true, nil
		}
		out.AppendLine([]byte(h.held[0]), 0)
	}
	if last {
		out.AppendLine([]byte("last"), 0)
	}
	return false, nil
}

func TestAStatefulFilterSeesEachEventOnceAroundAPanicAndAnError(t *testing.T) {
	filter := sdktest.OpenFilter(t, specOf[sdk.Filter](new(holder)), "")
	passed, err := filter.Apply("a", "bad", "b", "later", "c")
	if want := []string{`{"message":"bad","tags":["_filterpanic"]}`}; err == nil || !slices.Equal(sdktest.JSON(passed), want) {
		t.Errorf("got %q and %v", sdktest.JSON(passed), err)
	}
	emitted, err := filter.Stop()
	if want := []string{`{"message":"a"}`, `{"message":"b"}`, `{"message":"last"}`}; err != nil || !slices.Equal(sdktest.JSON(emitted), want) {
		t.Errorf("got %q and %v", sdktest.JSON(emitted), err)
	}
}

func TestATickGathersAnEmissionOfManyBatches(t *testing.T) {
	filter := sdktest.OpenFilter(t, specOf[sdk.Filter](new(holder)), "")
	if _, err := filter.Apply(slices.Repeat([]string{fmt.Sprintf("%01000d", 0)}, 50)...); err != nil {
		t.Fatal(err)
	}
	if emitted, err := filter.Tick(); err != nil || len(emitted) != 50 {
		t.Errorf("got %d events and %v", len(emitted), err)
	}
}
