package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// counter emits "count=N" at its interval and "last=N" at the end. It has no lock, so the race detector
// sees any overlap of its calls.
type counter struct {
	interval time.Duration
	seen     *transcript
	count    int
}

func (c *counter) Serial() bool            { return true }
func (c *counter) Interval() time.Duration { return c.interval }

func (c *counter) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		c.count++
		c.seen.add(e.Message().String())
	}
	return nil
}

func (c *counter) Emit(_ context.Context, out *event.Batch, last bool) (bool, error) {
	name := "count"
	if last {
		name = "last"
	}
	out.AppendLine(fmt.Appendf(nil, "%s=%d", name, c.count), 0)
	return false, nil
}

// counter adds a counter, and returns what all its instances see.
func (r *rig) counter(id string, interval time.Duration) *transcript {
	seen := new(transcript)
	r.filters[id] = func() sdk.Filter { return &counter{interval: interval, seen: seen} }
	return seen
}

func numbers(first, end int) (texts []string) {
	for n := first; n < end; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func TestCounterSeesEachEventOnceAcrossAHundredReloadsUnderLoad(t *testing.T) {
	r := newRig(t)
	r.logLevel = slog.LevelWarn
	r.adjust = func(plan *config.Plan) { plan.Workers = 4 }
	delivered, seen := r.record(), r.counter("count", 0)
	r.stateless("idle", func(context.Context, *event.Event) error { return nil })
	chains := [][]string{{"idle", "count"}, {"count", "idle"}, {"idle, version = 1", "count", "idle"}, {"count"}}
	r.configure("", withFilters(chains[0]...))
	r.start()

	const reloads, batches, events = 100, 4, 100
	for i := range reloads {
		var load sync.WaitGroup
		load.Go(func() {
			for b := range batches {
				first := (i*batches + b) * events
				r.sink.Emit(r.line(numbers(first, first+events)...), nil)
			}
		})
		r.reload(withFilters(chains[(i+1)%len(chains)]...))
		load.Wait()
	}
	r.stopClean()

	const sent = reloads * batches * events
	if !slices.Equal(seen.all(), numbers(0, sent)) {
		t.Errorf("the counter saw %d events of %d, or not in order", len(seen.all()), sent)
	}
	if !slices.Equal(delivered.all(), append(numbers(0, sent), fmt.Sprint("last=", sent))) {
		t.Errorf("%d events were delivered, want %d and the count, in order", len(delivered.all()), sent)
	}
}

func TestEmitterEmitsEachSecondWithNoTrafficAndAtTheStop(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.record()
		r.counter("count", time.Second)
		r.tagger("before")
		r.tagger("after")
		r.configure("", withFilters("before", `count, when = 'message == "a"'`, "after"))
		r.start()
		time.Sleep(1500 * time.Millisecond)
		r.sink.Emit(r.line("a"), nil)
		r.reload(withFilters("before", `count, when = 'message == "a"'`, "after"))
		time.Sleep(2 * time.Second)
		delivered.expect(t, "count=0 after", "a before after", "count=1 after", "count=1 after")
		r.stopClean()
		if all := delivered.all(); all[len(all)-1] != "last=1 after" {
			t.Errorf("got %q", all)
		}
	})
}

func TestEmittedEventsStayInTheEmittersBranch(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.record()
		r.counter("count", 0)
		for _, id := range []string{"then", "else", "after"} {
			r.tagger(id)
		}
		r.configure("", relay+`filter = [
			{ when = 'message == "a"', then = [{ type = 'custom', id = 'count' }, { type = 'custom', id = 'then' }], else = [{ type = 'custom', id = 'else' }] },
			{ type = 'custom', id = 'after' }]`)
		r.start()
		r.sink.Emit(r.line("a", "b"), nil)
		r.stopClean()
		delivered.expect(t, "a then after", "b else after", "last=1 then after")
	})
}

func TestReloadThatReplacesOrRemovesAnEmitterGetsItsLastEventsInOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.record()
		r.counter("first", 0)
		seen := r.counter("second", 0)
		r.configure("", withFilters("first", "second"))
		r.start()
		for _, next := range [][]string{{"first, version = 2", "second"}, {"second"}, {}} {
			r.sink.Emit(r.line("a"), nil)
			synctest.Wait()
			r.reload(withFilters(next...))
		}
		r.sink.Emit(r.line("b"), nil)
		r.stopClean()
		seen.expect(t, "a", "last=1", "a", "last=1", "a")
		delivered.expect(t, "a", "last=1", "a", "last=1", "a", "last=5", "b")
	})
}

// flood emits many events at the end.
type flood struct {
	serial
	next, end int
}

func (f *flood) Interval() time.Duration { return 0 }

func (f *flood) Emit(_ context.Context, out *event.Batch, _ bool) (bool, error) {
	for ; f.next < f.end && out.Fits(8); f.next++ {
		out.AppendLine([]byte(strconv.Itoa(f.next)), 0)
	}
	return f.next < f.end, nil
}

func TestEmissionLargerThanTheAccountComesInPieces(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		const events = 30_000
		delivered := r.record()
		r.adjust = func(plan *config.Plan) { plan.Inputs = 64 << 10 }
		r.filters["flood"] = func() sdk.Filter { return &flood{end: events} }
		r.configure("", withFilters("flood"))
		r.start()
		r.stopClean()
		if !slices.Equal(delivered.all(), numbers(0, events)) {
			t.Errorf("%d events of %d were delivered, or not in order", len(delivered.all()), events)
		}
	})
}

func TestReloadTakesEventsPastAFailingFilterWithoutShowingThemTwice(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered, seen := r.record(), r.counter("count", 0)
		var calls transcript
		r.serial("picky", func(_ context.Context, e *event.Event) error {
			if e.Message().String() == "7" {
				return errors.New("not this one")
			}
			calls.add(e.Message().String())
			return nil
		})
		r.configure("", withFilters("count", "picky"))
		r.start()
		r.sink.Emit(r.line(numbers(0, 12)...), nil)
		time.Sleep(time.Minute)
		if failure := r.status().Filters[1].Failure; failure == nil || failure.Error != "not this one" || time.Since(failure.Since) != time.Minute {
			t.Errorf("the status has the failure %+v", failure)
		}
		r.reload(withFilters("count", `picky, when = 'message != "7"'`))
		r.stopClean()
		seen.expect(t, numbers(0, 12)...)
		calls.expect(t, append(numbers(0, 7), "8", "9", "10", "11", "last=12")...)
		delivered.expect(t, append(numbers(0, 12), "last=12")...)
	})
}

func TestPanicTagsOnlyItsEvent(t *testing.T) {
	for _, filters := range [][]string{
		{"append", "panics"}, {"append", "panics", "count"}, {"count", "append", "panics"}, {"append", "serialPanics"}, {"append", "blockingPanics"},
	} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.logLevel = slog.LevelError + 1
			delivered, seen := r.record(), r.counter("count", 0)
			r.stateless("append", func(_ context.Context, e *event.Event) error {
				e.Set(event.PathOf("message"), event.Text(e.Message().String()+"!"))
				return nil
			})
			panics := func(_ context.Context, e *event.Event) error {
				if text := e.Message().String(); text == "40!" || text == "41!" {
					e.Drop()
					panic("no")
				}
				return nil
			}
			r.stateless("panics", panics)
			r.stateless("blockingPanics", panics)
			r.serial("serialPanics", panics)
			r.configure("", withFilters(filters...))
			r.start()
			r.sink.Emit(r.line(numbers(0, 100)...), nil)
			time.Sleep(time.Second)

			var want []string
			for _, n := range numbers(0, 100) {
				want = append(want, n+"!")
			}
			want[40] += " _filterpanic"
			want[41] += " _filterpanic"
			delivered.expect(t, want...)
			var counted int64
			for _, f := range r.status().Filters {
				counted += f.Panics
			}
			if n := len(seen.all()); counted != 2 || n != 0 && n != 100 {
				t.Errorf("%v: %d panics were counted, and the counter saw %d events", filters, counted, n)
			}
			r.stopClean()
		})
	}
}

// oddCondition panics on "b", and tags "c".
type oddCondition struct{}

func (oddCondition) String() string { return "odd" }

func (oddCondition) Match(e *event.Event) bool {
	switch e.Message().String() {
	case "b":
		panic("no")
	case "c":
		e.Tag("tested")
	}
	return true
}

func TestConditionMayPanicOrTag(t *testing.T) {
	r := newRig(t)
	r.tagger("chosen")
	r.configure("", withFilters("chosen"))
	c, err := r.load()
	if err != nil {
		t.Fatal(err)
	}
	c.Pipelines[0].Filters[0].Condition = oddCondition{}
	delivered := r.record()
	r.Daemon = New(c, Options{Log: slog.New(slog.DiscardHandler)})
	if err := r.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.sink = <-r.sinks
	r.sink.Emit(r.line("first", "a", "b", "c"), nil)
	r.stopClean()
	delivered.expect(t, "first chosen", "a chosen", "b _filterpanic", "c tested chosen")
	if panics := r.status().Filters[0].Panics; panics != 1 {
		t.Errorf("%d panics were counted", panics)
	}
}

func TestFiltersAheadOfASerialOneRunInParallel(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.adjust = func(plan *config.Plan) { plan.Workers = 4 }
		seen := r.counter("count", 0)
		r.stateless("slow", func(context.Context, *event.Event) error {
			time.Sleep(time.Millisecond)
			return nil
		})
		r.configure("", withFilters("slow", "count"))
		r.start()
		r.sink.Emit(r.line(numbers(0, 1000)...), nil)
		time.Sleep(400 * time.Millisecond) // on the bubble's clock, one worker would do 400
		seen.expect(t, numbers(0, 1000)...)
		r.stopClean()
	})
}

func TestFiltersHaveFoldersOfTheirOwnInsideTheDataDirectory(t *testing.T) {
	names := []string{"geo", "geo", "geo~2", "my filter", "a/b", "../../x", "/etc", ".", "a/../geo", "%2E"}
	var filters []*config.Filter
	for _, name := range names {
		f := &config.Filter{FilterSettings: config.FilterSettings{Name: name}}
		f.Instance = closedFilter{}
		filters = append(filters, f)
	}
	var folders []string
	for _, plan := range planFilters(nil, filters) {
		if !filepath.IsLocal(plan.folder) || slices.Contains(folders, filepath.Clean(plan.folder)) {
			t.Errorf("%q has the folder %q", plan.config.Name, plan.folder)
		}
		folders = append(folders, plan.folder)
	}
	if want := []string{"geo", "geo~3", "geo~2", "my filter", "a/b"}; !slices.Equal(folders[:len(want)], want) {
		t.Errorf("got %q", folders)
	}
}

// lifecycle is a filter that notes any call that its contract forbids.
type lifecycle struct {
	t      *testing.T
	owners *atomic.Int32
	closed atomic.Bool
}

func (l *lifecycle) Open(context.Context, sdk.Env) error {
	if l.owners.Add(1) > 1 {
		l.t.Error("two instances own the resource")
	}
	return nil
}

func (l *lifecycle) Close() error {
	l.closed.Store(true)
	l.owners.Add(-1)
	return nil
}

func (l *lifecycle) Filter(_ context.Context, events []*event.Event) error {
	l.Measure()
	for _, e := range events {
		e.Tag("owner")
	}
	return nil
}

func (l *lifecycle) Measure() []sdk.Metric {
	if l.closed.Load() {
		l.t.Error("a closed filter was called")
	}
	return []sdk.Metric{{Name: "up"}}
}

func TestFilterWithAResourceClosesBeforeItsSuccessorOpens(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.record()
		var owners atomic.Int32
		r.filters["owner"] = func() sdk.Filter { return &lifecycle{t: t, owners: &owners} }
		r.configure("", withFilters("owner, owns = 'db'"))
		r.start()
		r.reload(withFilters("owner, owns = 'db', version = 2"))
		r.sink.Emit(r.line("a"), nil)

		// This one fails after the filter has been closed for it.
		r.open = func(_ context.Context, id string) error {
			if id == "bad" {
				return errors.New("no")
			}
			return nil
		}
		r.configure("", strings.Replace(withFilters("owner"), "id = 'out'", "id = 'bad', owns = 'db'", 1))
		r.filters["owner"] = func() sdk.Filter { return &lifecycle{t: t, owners: new(atomic.Int32)} }
		if r.Reload(t.Context()) == nil {
			t.Error("the reload succeeded")
		}
		r.sink.Emit(r.line("b"), nil)
		r.stopClean()
		delivered.expect(t, "a owner", "b owner")
		if metrics := r.status().Filters[0].Metrics; len(metrics) != 1 {
			t.Errorf("the closed filter has the metrics %v", metrics)
		}
	})
}

func TestTrialsShareNoStateAndShowWhatIsEmittedAtTheEnd(t *testing.T) {
	r := newRig(t)
	r.counter("count", time.Nanosecond)
	r.tagger("after")
	r.configure("", withFilters("count", "after"))
	c, err := r.load()
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		trial, err := NewTrial(t.Context(), c, c.Pipelines[0], slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		batch := event.NewBatch(nil)
		batch.AppendJSON([]byte(`[{},{}]`))
		filtered, filterErr := trial.Filter(t.Context(), batch)
		emitted, finishErr := trial.Finish(t.Context())
		trial.Close()
		if err := errors.Join(filterErr, finishErr); err != nil || filtered.Len() != 2 || emitted.Len() != 1 {
			t.Fatalf("%d events were filtered and %d emitted: %v", filtered.Len(), emitted.Len(), err)
		}
		for e := range event.Events(emitted.Span()) {
			if text := string(e.AppendJSON(nil)); !strings.Contains(text, `"message":"last=2","tags":["after"]`) {
				t.Errorf("got %s", text)
			}
		}
	}
}

func TestSavedPositionOfAFilterThatIsGoneIsTheStart(t *testing.T) {
	if position := chain.New(nil, nil, nil).ParsePosition("after gone"); !position.IsStart() {
		t.Errorf("got %v", position)
	}
}

func TestEventsSkipNoFilterThatMovesAheadOfThem(t *testing.T) {
	for _, restart := range []bool{false, true} {
		inBubble(t, func(t *testing.T, r *rig) {
			delivered := r.record()
			r.serial("serial", func(context.Context, *event.Event) error { return nil })
			r.stateless("fails", func(context.Context, *event.Event) error { return errors.New("not now") })
			r.tagger("redact")
			r.configure("", withFilters("serial", "fails", "redact"))
			r.start()
			r.sink.Emit(r.line("a"), nil)
			time.Sleep(time.Minute)
			if restart {
				r.stopClean()
				r.configure("", withFilters("redact", "serial"))
				r.start()
			} else {
				r.reload(withFilters("redact", "serial"))
			}
			r.stopClean()
			delivered.expect(t, "a redact")
		})
	}
}

func TestSavedEventsDoNotSkipAnotherFilterOfTheSameName(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		delivered := r.record()
		r.serial("serial", func(context.Context, *event.Event) error { return nil })
		r.stateless("fails", func(context.Context, *event.Event) error { return errors.New("not now") })
		r.tagger("redact")
		r.configure("", relay+"filter = [{ type = 'custom', id = 'serial' }, { type = 'custom', id = 'fails' }]")
		r.start()
		r.sink.Emit(r.line("a"), nil)
		r.stopClean()
		r.configure("", relay+"filter = [{ type = 'custom', id = 'redact' }]")
		r.start()
		r.stopClean()
		delivered.expect(t, "a redact")
	})
}
