package sdktest

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Filter is an open filter.
type Filter struct {
	Place
	t      testing.TB
	filter sdk.Filter
}

// OpenFilter builds and opens a filter, or fails the test. It is closed when the test ends.
func OpenFilter(t testing.TB, spec sdk.Spec[sdk.Filter], config string, place ...Place) *Filter {
	t.Helper()
	f := &Filter{t: t}
	f.filter, f.Place, _ = open(t, spec, config, place)
	return f
}

// Apply filters the events as one batch. It returns what they have become, or the filter's error.
func (f *Filter) Apply(events ...string) ([]*event.Event, error) {
	var group event.Group
	var batch []*event.Event
	reader := pack(events).Reader()
	for e := reader.Next(&group); e != nil; e = reader.Next(&group) {
		batch = append(batch, e)
	}
	since := group.Len()
	if err := f.filter.Filter(f.t.Context(), batch); err != nil {
		return nil, err
	}
	return group.Survivors(nil, batch, since), nil
}
