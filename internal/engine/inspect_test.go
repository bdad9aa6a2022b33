package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// judge adds a filter that does to each event what its message begins with. It returns how many reasons
// the filter has been asked for.
func (r *rig) judge(id string) *atomic.Int64 {
	asked := new(atomic.Int64)
	r.stateless(id, func(_ context.Context, e *event.Event) error {
		switch verb, _, _ := strings.Cut(e.Message().String(), " "); verb {
		case "fail":
			e.Fail(func() string {
				asked.Add(1)
				return "it was told to"
			})
		case "drop":
			e.Drop()
		case "replace":
			e.Clone()
			e.Clone()
			e.Drop()
		}
		return nil
	})
	return asked
}

func (r *rig) expectCounts(filter int, events, failures, dropped int64) {
	r.t.Helper()
	synctest.Wait()
	if s := r.status().Filters[filter]; s.Events != events || s.Failures != failures || s.Dropped != dropped {
		r.t.Errorf("%s has %d events, %d failures and %d drops, want %d, %d and %d", s.Label, s.Events, s.Failures, s.Dropped, events, failures, dropped)
	}
}

func (r *rig) failures(label string) []chain.Sample {
	r.t.Helper()
	synctest.Wait()
	samples, err := r.FilterFailures(r.t.Context(), "main", label)
	if err != nil {
		r.t.Fatal(err)
	}
	return samples
}

func TestFilterCountsSurviveAReloadAndRecentOnesEndWithAChange(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.judge("judge")
		r.tagger("after")
		r.configure("", withFilters(`judge, when = 'message != "pass by"'`, "after"))
		r.start()
		r.sink.Emit(r.line("fine", "fail", "drop", "replace", "pass by"), nil)
		r.expectCounts(0, 4, 1, 1)
		r.expectCounts(1, 5, 0, 0)
		expectRecent := func(events, failures int64, samples int) {
			t.Helper()
			s := r.status().Filters[0]
			if kept := r.failures("judge"); s.RecentEvents != events || s.RecentFailures != failures || len(kept) != samples {
				t.Errorf("lately %d events and %d failures, with %d samples", s.RecentEvents, s.RecentFailures, len(kept))
			}
		}
		r.reload(withFilters("judge"))
		expectRecent(4, 1, 1)
		r.reload(withFilters("judge, version = 2"))
		expectRecent(0, 0, 0)
		r.sink.Emit(r.line("fail"), nil)
		r.expectCounts(0, 5, 2, 1)
		time.Sleep(59 * time.Second)
		expectRecent(1, 1, 1)
		time.Sleep(62 * time.Second)
		expectRecent(0, 0, 1)
		r.stopClean()
	})
}

func TestAGroupThatIsReadAgainIsCountedOnce(t *testing.T) {
	for _, last := range []string{"after", "count"} { // with a serial filter, groups are read ahead too
		inBubble(t, func(t *testing.T, r *rig) {
			r.logLevel = slog.LevelError + 1
			r.judge("judge")
			r.tagger("after")
			r.counter("count", 0)
			r.stateless("fragile", func(_ context.Context, e *event.Event) error {
				if e.Message().String() == "boom" {
					panic("broken")
				}
				return nil
			})
			r.configure("", withFilters("judge", "fragile", last))
			r.start()
			r.sink.Emit(r.line("fail", "drop", "boom", "fine"), nil)
			r.expectCounts(0, 4, 1, 1)
			r.expectCounts(1, 3, 1, 0)
			r.expectCounts(2, 3, 0, 0)
			if samples := r.failures("judge"); len(samples) != 1 {
				t.Errorf("got %+v", samples)
			}
			if samples := r.failures("fragile"); len(samples) != 1 || samples[0].Reason != "the filter panicked: broken" {
				t.Errorf("got %+v", samples)
			}
			r.stopClean()
		})
	}
}

func TestAnErrorIsAFailureAndAWaitIsTime(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		calls := 0
		r.stateless("blocking", func(context.Context, *event.Event) error {
			time.Sleep(time.Second)
			calls++
			if calls <= 2 {
				return errors.New("no server")
			}
			return nil
		})
		r.configure("", withFilters("blocking"))
		r.start()
		r.sink.Emit(r.line("a"), nil)
		time.Sleep(time.Minute)
		r.expectCounts(0, 1, 2, 0)
		if took := r.status().Filters[0].Time; took != 3*time.Second {
			t.Errorf("it took %v", took)
		}
		if samples := r.failures("blocking"); len(samples) != 2 || !strings.HasSuffix(samples[0].Reason, "no server") {
			t.Errorf("got %+v", samples)
		}
		r.stopClean()
	})
}

func TestFewFailingEventsAreExplainedAndKept(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		asked := r.judge("judge")
		r.configure("", withFilters("judge"))
		r.start()
		for range 10 {
			r.sink.Emit(r.line(slices.Repeat([]string{"fail"}, 100)...), nil)
			synctest.Wait()
		}
		r.expectCounts(0, 1000, 1000, 0)
		if asked.Load() != 5 {
			t.Errorf("%d reasons were asked for", asked.Load())
		}
		for _, size := range []int{10, 20 << 10, 200 << 10} {
			time.Sleep(time.Second)
			r.sink.Emit(r.line("fail late "+strings.Repeat("\x01é", size/3)), nil)
			samples := r.failures("judge")
			var latest struct{ Message string }
			if err := json.Unmarshal(samples[0].Event, &latest); err != nil || !strings.HasPrefix(latest.Message, "fail late \x01é") ||
				len(samples) != 5 || len(samples[0].Event) > 8<<10 || samples[0].Cut != (size > 10) || samples[0].Reason != "it was told to" {
				t.Errorf("%d samples, the latest of %d bytes: %.200s (%v)", len(samples), len(samples[0].Event), samples[0].Event, err)
			}
		}
		if _, err := r.FilterFailures(t.Context(), "main", "jugde"); !errors.Is(err, ErrUnknown) {
			t.Errorf("got %v", err)
		}
		r.stopClean()
	})
}

func TestSamplesOfManyFiltersShareABound(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var ids []string
		for i := range 100 {
			id := fmt.Sprint("judge", i)
			r.judge(id)
			ids = append(ids, id)
		}
		r.configure("", withFilters(ids...))
		r.start()
		for range 100 {
			r.sink.Emit(r.line("fail "+strings.Repeat("x", 7<<10)), nil)
			synctest.Wait()
		}
		size := 0
		for _, id := range ids {
			for _, sample := range r.failures(id) {
				size += len(sample.Event)
			}
		}
		if size < 128<<10 || size > 256<<10 {
			t.Errorf("%d bytes are kept", size)
		}
		r.stopClean()
	})
}

func TestATraceOfTheRunningFiltersChangesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered, seen := r.record(), r.counter("count", 0)
		r.judge("judge")
		r.tagger("after")
		r.stateless("blocking", func(context.Context, *event.Event) error { panic("it was called") })
		r.configure("", withFilters("judge", "count", "blocking", `after, when = 'message == "fail"'`))
		r.start()
		trace, err := r.Trace(t.Context(), "main", []byte("\ufefffail\r\n"), false)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := json.Marshal(trace.Steps)
		want := `[{"depth":0,"filter":"judge","type":"custom","failure":"it was told to"},` +
			`{"depth":0,"filter":"count","type":"custom","skipped":"it keeps state, which this must not change"},` +
			`{"depth":0,"filter":"blocking","type":"blocking","skipped":"it waits for something outside the pipeline"},` +
			`{"depth":0,"condition":"message == \"fail\"","matched":true},` +
			`{"depth":1,"filter":"after","type":"custom","changes":[{"field":"tags","after":"[\"after\"]"}]}]`
		if string(got) != want || len(trace.Results) != 1 || len(trace.Results[0].Outputs) != 1 {
			t.Errorf("got  %s\nwant %s\nand the results %+v", got, want, trace.Results)
		}
		r.expectCounts(0, 0, 0, 0)
		if samples := r.failures("judge"); len(samples) > 0 {
			t.Errorf("got %+v", samples)
		}
		seen.expect(t)
		delivered.expect(t)
		for _, bad := range []string{"", "not JSON", "[1]", `{"a":"` + strings.Repeat("x", MaxTraceLine) + `"}`} {
			if _, err := r.Trace(t.Context(), "main", []byte(bad), true); !errors.Is(err, ErrBadTrace) {
				t.Errorf("%.20q: got %v", bad, err)
			}
		}
		r.reload(relay)
		r.stopClean()
	})
}

func TestATraceIsBoundedInTimeSizeAndNumber(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.tagger("after")
		r.filters["greedy"] = func() sdk.Filter {
			return eachEvent(func(_ context.Context, e *event.Event) error {
				if pause, err := time.ParseDuration(e.Message().String()); err == nil {
					time.Sleep(pause)
					return nil
				}
				for range 100 {
					e.Clone()
				}
				return nil
			})
		}
		r.configure("", withFilters("greedy", "after"))
		r.start()
		trace := func(line string) (*chain.Trace, error) { return r.Trace(t.Context(), "main", []byte(line), false) }
		for line, want := range map[string]string{"3s": "too long", strings.Repeat("x", 10<<10): "too large"} {
			if got, err := trace(line); err != nil || !strings.Contains(got.Stopped, want) {
				t.Errorf("want %q, got %.300v (%v)", want, fmt.Sprint(got), err)
			}
		}
		if _, err := trace("1m"); err == nil || !strings.Contains(err.Error(), "has not finished") {
			t.Errorf("got %v", err)
		}
		if _, err := trace("0s"); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
		time.Sleep(time.Minute)
		if _, err := trace("0s"); err != nil {
			t.Error(err)
		}
		r.stopClean()
	})
}
