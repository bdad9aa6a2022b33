package host_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/host"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// apply returns each event that is left as its message, tags and "seen".
func apply(t *testing.T, filter sdk.Filter, messages ...string) (results []string, err error) {
	t.Helper()
	var group event.Group
	var events []*event.Event
	reader := lines(messages...).Reader()
	for e := reader.Next(&group); e != nil; e = reader.Next(&group) {
		events = append(events, e)
	}
	since := group.Len()
	err = filter.Filter(t.Context(), events)
	for _, e := range group.Survivors(nil, events, since) {
		if e.Received().Unix() != 1e9 || e.Get(event.PathOf("@metadata", "peer")).String() != "here" {
			t.Errorf("%.100s has lost its time of receipt or its metadata", e.AppendJSON(nil))
		}
		results = append(results, strings.Join(strings.Fields(
			e.Message().String()+" "+e.Get(event.PathOf("tags")).String()+" "+e.Get(event.PathOf("seen")).String()), " "))
	}
	return results, err
}

func wantFiltered(t *testing.T, filter sdk.Filter, messages []string, want ...string) {
	t.Helper()
	if got, err := apply(t, filter, messages...); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %.100q (%v), want %.100q", got, err, want)
	}
}

func TestAFilterChangesDropsAndAddsEvents(t *testing.T) {
	filter, _ := open(t, host.FilterSpec(), command(t, "filter"))
	large := strings.Repeat("large", 1<<18)
	wantFiltered(t, filter, []string{"drop", "a", "clone", "drop", large, "drop"}, "a true", "clone true", `clone ["copy"] true`, large+" true")
	wantFiltered(t, filter, []string{"drop"})
}

func TestAFilterThatCannotWorkChangesNothing(t *testing.T) {
	filter, _ := open(t, host.FilterSpec(), command(t, "filter error"))
	got, err := apply(t, filter, "a", "trip")
	wantError(t, err, "not just now")
	if !slices.Equal(got, []string{"a", "trip"}) {
		t.Errorf("the events became %q", got)
	}
	wantFiltered(t, filter, []string{"a", "trip"}, "a true", "trip true")
}

func TestAFailedFilterIsRestartedAndAskedAgain(t *testing.T) {
	for fault, cause := range map[string]string{
		"panic": "panic: tripped", "raw-huge": "at most 128KiB", "raw-size": "exceeds the",
		"raw-counts": "a reply counts 1 events", "raw-garbage": "cut short",
	} {
		t.Run(fault, func(t *testing.T) {
			filter, h := open(t, host.FilterSpec(), command(t, "filter "+fault))
			wantFiltered(t, filter, []string{"a", "trip"}, "a true", "trip true")
			h.awaitLog(cause)
		})
	}
}

func TestAnEventThatAlwaysKillsAFilterGoesOnTaggedAndAlone(t *testing.T) {
	filter, _ := open(t, host.FilterSpec(), command(t, "filter kill always"))
	wantFiltered(t, filter, []string{"a", "trip", "drop", "b"}, "a true", `trip ["_pluginfailure"]`, "b true")
}

func TestAPanicTagsOneEventAndCostsNoRestart(t *testing.T) {
	const tripped = `trip ["_filterpanic","_pluginfailure"]`
	for kind, want := range map[string][]string{
		"filter":  {"a true", "clone true", `clone ["copy"] true`, tripped, "b true"},
		"counter": {"a 1", "clone 2", `clone ["copy"] true`, tripped, "b 3"},
	} {
		t.Run(kind, func(t *testing.T) {
			filter, h := open(t, host.FilterSpec(), command(t, kind+" recoverable always"))
			wantFiltered(t, filter, []string{"a", "clone", "trip", "b"}, want...)
			h.awaitLog("the filter panicked")
			if panics := filter.(interface{ Panics() int64 }).Panics(); panics != 1 || h.metric("plugin_restarts_total") != 0 {
				t.Errorf("counted %d panics and %v restarts", panics, h.metric("plugin_restarts_total"))
			}
			if serial := filter.(sdk.SerialFilter).Serial(); serial != (kind == "counter") {
				t.Errorf("Serial is %v", serial)
			}
		})
	}
}

func TestASerialFilterThatPausesMidwaySeesEachEventOnce(t *testing.T) {
	// The fault strikes once, so it is the short reply that lets "trip" come again without "a".
	filter, _ := open(t, host.FilterSpec(), command(t, "counter error"))
	wantFiltered(t, filter, []string{"a", "trip", "b"}, "a 1", "trip 2", "b 3")
}

func TestRepliesStayWithinTheirLimitWithoutARestart(t *testing.T) {
	// The account of 16 MiB allows a reply of 1 MiB.
	filter, h := open(t, host.FilterSpec(), command(t, "counter")+"config.size = 400000")
	wantFiltered(t, filter, slices.Repeat([]string{"grow"}, 5), "grow 1", "grow 2", "grow 3", "grow 4", "grow 5")
	if calls := h.metric("plugin_calls_total"); calls != 3 {
		t.Errorf("it took %v replies, want 3", calls)
	}

	filter, h = open(t, host.FilterSpec(), command(t, "counter")+"config.size = 2000000")
	wantFiltered(t, filter, []string{"a", "grow", "b"}, "a 1", `grow ["_pluginfailure"]`, "b 3")
	h.awaitLog("raise memory.limit")
}

// emitAll returns the messages of one emission, which it takes in small batches.
func emitAll(t *testing.T, emitter sdk.Emitter, last bool) (messages []string, err error) {
	t.Helper()
	const room = 4 << 10
	for more := true; more && err == nil; {
		out := event.NewHeapBatch(room)
		more, err = emitter.Emit(t.Context(), out, last)
		if out.Size() > room {
			t.Errorf("a batch grew to %d bytes", out.Size())
		}
		for e := range event.Events(out.Span()) {
			messages = append(messages, e.Message().String())
		}
	}
	return messages, err
}

func TestALargeEmissionArrivesWholeInBatchesThatFit(t *testing.T) {
	filter, _ := open(t, host.FilterSpec(), command(t, "counter")+"config = { count = 300, size = 1000 }")
	emitter := filter.(sdk.Emitter)
	if emitter.Interval() != time.Second {
		t.Errorf("the interval is %v", emitter.Interval())
	}
	wantFiltered(t, filter, []string{"a", "b"}, "a 1", "b 2")
	for _, last := range []bool{false, true} {
		var want []string
		for i := range 300 {
			want = append(want, fmt.Sprintf("%01000d", i))
		}
		want = append(want, fmt.Sprintf("count=2 last=%v", last))
		if got, err := emitAll(t, emitter, last); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %d events (%v), want %d in order", len(got), err, len(want))
		}
	}
	// An emission that is left half taken must not outlive Close, which the harness checks.
	if more, err := emitter.Emit(t.Context(), event.NewHeapBatch(2000), false); !more || err != nil {
		t.Errorf("got %v, %v", more, err)
	}
}

func TestAFailedEmitKeepsItsEventsAndTheState(t *testing.T) {
	for fault, cause := range map[string]string{"error": "not just now", "recoverable": "panicked: tripped"} {
		filter, _ := open(t, host.FilterSpec(), command(t, "counter "+fault))
		wantFiltered(t, filter, []string{"a"}, "a 1")
		got, err := emitAll(t, filter.(sdk.Emitter), false)
		wantError(t, err, cause)
		if !slices.Equal(got, []string{"count=1 last=false"}) {
			t.Errorf("got %q", got)
		}
		wantFiltered(t, filter, []string{"b"}, "b 2")
	}
}

func TestASerialFilterThatCrashesSaysThatItsStateIsLost(t *testing.T) {
	filter, h := open(t, host.FilterSpec(), command(t, "counter kill"))
	wantFiltered(t, filter, []string{"a"}, "a 1")
	wantFiltered(t, filter, []string{"trip"}, "trip 1")
	h.awaitLog("the state that the plugin kept is lost")
}

func TestAFilterThatPausesMidwayIsWaitedForUntilTheContextEnds(t *testing.T) {
	filter, h := open(t, host.FilterSpec(), command(t, "counter error always"))
	var group event.Group
	reader := lines("a", "trip").Reader()
	events := []*event.Event{reader.Next(&group), reader.Next(&group)}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- filter.Filter(ctx, events) }()
	h.await("two more attempts", func() bool { return h.metric("plugin_calls_total") >= 3 })
	cancel()
	if err := <-ended; err == nil {
		t.Error("it reported the events as done")
	}
	wantFiltered(t, filter, []string{"b"}, "b 2")
}
