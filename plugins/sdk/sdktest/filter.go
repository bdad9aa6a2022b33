package sdktest

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

// emitSize is the room that Emit gives a filter at each call. It is small, to exercise "more".
const emitSize = 4 << 10

// Filter is an open filter.
type Filter struct {
	Place
	t      testing.TB
	filter *standalone.Filter
	close  *func() // a pointer, since programs may compare Filters
}

// OpenFilter builds and opens a filter, or fails the test. It is closed when the test ends.
func OpenFilter(t testing.TB, spec sdk.Spec[sdk.Filter], config string, place ...Place) *Filter {
	t.Helper()
	f := &Filter{t: t, close: new(func())}
	var filter sdk.Filter
	filter, f.Place, *f.close = open(t, spec, config, place, nil)
	f.filter = standalone.NewFilter(filter, newLog(t))
	return f
}

// Apply filters the events, and returns what they have become. An event that makes the filter panic
// comes back tagged "_filterpanic".
//
// A stateless filter gets them as one batch, and an [sdk.SerialFilter] one at a time. With the
// filter's error, Apply returns the results of the events that were done before it.
func (f *Filter) Apply(events ...string) ([]*event.Event, error) {
	var results []*event.Event
	_, err := f.filter.Apply(f.t.Context(), pack(events), func(survivors []*event.Event) bool {
		for _, e := range survivors {
			results = append(results, event.New().Insert(e))
		}
		return true
	})
	return results, err
}

// Tick returns the events that an [sdk.Emitter] makes when its interval has passed. No timer runs in
// a test: time passes only by this call.
func (f *Filter) Tick() ([]*event.Event, error) { return f.emit(false) }

// Stop returns the last events of an [sdk.Emitter], and closes the filter.
func (f *Filter) Stop() ([]*event.Event, error) {
	defer (*f.close)()
	return f.emit(true)
}

func (f *Filter) emit(last bool) (events []*event.Event, err error) {
	for more := true; more && err == nil; {
		out := event.NewHeapBatch(emitSize)
		more, err = f.filter.Emit(f.t.Context(), out, last)
		for e := range event.Events(out.Span()) {
			events = append(events, event.New().Insert(e))
		}
	}
	return events, err
}
