package host_test

import (
	"slices"
	"strings"
	"testing"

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
