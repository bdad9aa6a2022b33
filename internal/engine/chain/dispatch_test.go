package chain

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/expression"
)

// eachEvent is a filter.
type eachEvent func(*event.Event)

func (f eachEvent) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		f(e)
	}
	return nil
}

type loneWorker struct{}

func (loneWorker) Calling(*Filter)           {}
func (loneWorker) Block(_ *Group, fn func()) { fn() }

func TestDispatchedFiltersSeeTheSameEventsInTheSameOrder(t *testing.T) {
	host := event.PathOf("host")
	hosts := rapid.SampledFrom([]string{`"a"`, `"b"`, `"c"`, `"d"`, `"e"`, `"f"`})
	values := rapid.OneOf(hosts, rapid.SampledFrom([]string{`["a","e"]`, `["f","b","f"]`, `[]`, `"abc"`, `null`}))
	rapid.Check(t, func(t *rapid.T) {
		var seen []string
		var filters []*config.Filter
		var opened []*Filter
		form := rapid.SampledFrom([]string{`host == %s and n != %d`, `%s in host and n != %d`}).Draw(t, "form")
		for i := range 20 {
			condition, err := expression.Compile(fmt.Sprintf(form, hosts.Draw(t, "wanted"), i))
			if err != nil {
				t.Fatal(err)
			}
			action, value := rapid.IntRange(0, 5).Draw(t, "action"), event.ParseJSON([]byte(values.Draw(t, "value")))
			f := &config.Filter{Condition: condition}
			f.Instance = eachEvent(func(e *event.Event) {
				seen = append(seen, fmt.Sprint(i, e.Get(event.Path{})))
				if action == 0 || action == 1 {
					e.Clone().Set(host, value)
				}
				if action == 1 || action == 2 {
					e.Drop()
				}
				if action == 3 {
					e.Set(host, value)
				}
			})
			filters = append(filters, f)
			opened = append(opened, NewFilter(f, nil, new(SampleStore), slog.Default()))
		}
		batch := event.NewBatch(nil)
		for n, value := range rapid.SliceOfN(values, 1, 80).Draw(t, "events") {
			batch.AppendJSON(fmt.Appendf(nil, `{"n":%d,"host":%s}`, n, value))
		}
		c, skip := New(filters, opened, slog.Default()), rapid.SampledFrom([]int{0, 0, 0, 7}).Draw(t, "skip")
		record := func(steps []step) []string {
			seen = nil
			g := NewGroup()
			defer g.Free()
			reader := batch.Span().Reader()
			for range batch.Len() {
				g.Events = append(g.Events, reader.Next(&g.Group))
			}
			g.read = len(g.Events)
			r := c.newRun(g, loneWorker{})
			r.skip = skip
			r.steps(steps, &g.Events)
			for _, e := range g.Events {
				seen = append(seen, e.Get(event.Path{}).String())
			}
			return seen
		}
		if got, want := record(c.steps), record(c.plainSteps()); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
