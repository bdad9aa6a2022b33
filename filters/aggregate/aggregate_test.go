package aggregate

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

const (
	byID    = "task_id = '%{id}'\n"
	count   = byID + `code = "map['n'] = (map['n'] || 0) + 1; event.cancel"` + "\ntimeout_task_id_field = 'id'\n"
	pushing = count + "push_map_as_event_on_timeout = true\n"
	a, b    = `{"id":"a"}`, `{"id":"b"}`
)

// expect returns a function that checks what a step of a filter gives.
func expect(t *testing.T, want ...string) func([]*event.Event, error) {
	return func(events []*event.Event, err error) {
		t.Helper()
		if got := sdktest.JSON(events); err != nil || !slices.Equal(got, want) {
			t.Errorf("\n got %.500v, %v\nwant %.500v", got, err, want)
		}
	}
}

// pipeline opens filters that share an account.
type pipeline struct {
	*testing.T
	env sdk.Env
}

func newPipeline(t *testing.T, memory int64) pipeline {
	account := accounting.NewPool(nil).NewBudget(memory, accounting.Watermarks{High: 0.8, Low: 0.5}).Open("test")
	t.Cleanup(func() {
		if err := account.Close(); err != nil {
			t.Error(err)
		}
	})
	return pipeline{t, sdk.Env{Memory: account, Log: slog.New(slog.DiscardHandler)}}
}

func (p pipeline) open(settings string) *filter {
	f := settingstest.Build(p, Spec(), settings).(*filter)
	if err := f.Open(context.Background(), p.env); err != nil {
		p.Fatal(err)
	}
	return f
}

func (p pipeline) expect(f *filter, in, want string) {
	p.Helper()
	if got := filtertest.Run(p, f, in); got != want {
		p.Errorf("\n got %.300s\nwant %.300s", got, want)
	}
}

func TestFiltersShareMapsAlsoThroughAReload(t *testing.T) {
	p := newPipeline(t, 8<<20)
	start := p.open(byID + `code = "map['ms'] = 0"` + "\nmap_action = 'create'")
	step := p.open(byID + `code = "map['ms'] += event.get('ms')"` + "\nmap_action = 'update'\nadd_tags = ['counted']")
	defer start.Close()
	p.expect(step, `{"id":"a","ms":1}`, `{"id":"a","ms":1}`)
	p.expect(start, a, a)
	p.expect(step, `{"id":"a","ms":2}`, `{"id":"a","ms":2,"tags":["counted"]}`)
	p.expect(start, a, a)
	p.expect(step, `{"id":"a"}`, `{"id":"a","tags":["_aggregateexception"]}`)
	end := p.open(byID + `code = "event.set('total', map['ms'])"` + "\nend_of_task = true")
	defer end.Close()
	step.Close()
	p.expect(end, a, `{"id":"a","total":2}`)
	p.expect(end, a, `{"id":"a","total":null}`)
	p.expect(end, `{}`, `{}`)
}

func TestAMapThatExpiresBecomesAnEvent(t *testing.T) {
	f := sdktest.OpenFilter(t, Spec(), pushing+"inactivity_timeout = '1ns'\ntimeout_tags = ['late']\n"+
		`timeout_code = "event.cancel if event.get('n') == 1"`)
	expect(t)(f.Apply(a, b, a))
	expect(t, `{"n":2,"id":"a","tags":["late"]}`)(f.Tick())
	expect(t)(f.Stop())
}

func TestManyMapsArePushedInOrderAtAStop(t *testing.T) {
	f := sdktest.OpenFilter(t, Spec(), pushing)
	var in, want []string
	for i := range 300 {
		in = append(in, fmt.Sprintf(`{"id":%d}`, i))
		want = append(want, fmt.Sprintf(`{"n":1,"id":"%d","tags":["_aggregatefinalflush"]}`, i))
	}
	expect(t)(f.Apply(in...))
	expect(t)(f.Tick())
	expect(t, want...)(f.Stop())
}

func TestALogstashConfigPushesItsMapsAtTheEndUnlessItIsOnlyTried(t *testing.T) {
	for inTrial, want := range map[bool]int{false: 2, true: 0} {
		p := newPipeline(t, 8<<20)
		p.env.InTrial = inTrial
		f := p.open(pushing)
		f.FollowLogstash()
		p.expect(f, a, "")
		p.expect(f, b, "")
		out := event.NewHeapBatch(64 << 10)
		if _, err := f.Emit(t.Context(), out, true); err != nil || out.Len() != want {
			t.Errorf("in a trial is %v: got %d events and %v", inTrial, out.Len(), err)
		}
		f.Close()
	}
}

func TestMapsArePushedAtTheEndBehindThoseThatAreDue(t *testing.T) {
	p := newPipeline(t, 8<<20)
	f := p.open(pushing)
	defer f.Close()
	p.expect(f, a, "")
	p.expect(f, b, "")
	f.due = append(f.due, f.table.oldest())
	f.table.remove(f.table.oldest())
	out := event.NewHeapBatch(64 << 10)
	if more, err := f.Emit(t.Context(), out, true); more || err != nil || out.Len() != 2 {
		t.Errorf("got %d events, %v and %v", out.Len(), more, err)
	}
}

func TestOtherWaysForATaskToEnd(t *testing.T) {
	f := sdktest.OpenFilter(t, Spec(), count+"push_previous_map_as_event = true")
	expect(t, `{"n":2,"id":"a"}`, `{"n":1,"id":"b"}`)(f.Apply(a, a, b, a))
	expect(t, `{"n":1,"id":"a","tags":["_aggregatefinalflush"]}`)(f.Stop())

	f = sdktest.OpenFilter(t, Spec(), pushing+"timeout = '10m'\ntimeout_timestamp_field = 'at'")
	expect(t, `{"n":2,"id":"a"}`)(f.Apply(`{"id":"a","at":1000}`, `{"id":"a","at":1600}`, `{"id":"a","at":1601}`))
	expect(t)(f.Tick())

	f = sdktest.OpenFilter(t, Spec(), byID+"push_map_as_event_on_timeout = true\n"+`code = "map['x'] = 1; map_meta.timeout = 0"`)
	expect(t, a, `{"x":1}`)(f.Apply(a))
}

func TestMapsStopGrowingAtTheirShareOfMemory(t *testing.T) {
	p := newPipeline(t, 1<<20)
	grow := p.open(byID + `code = "(map['all'] ||= []) << event.get('text'); event.remove('text')"`)
	defer grow.Close()
	end := p.open(byID + "code = 'nil'\nmap_action = 'update'\nend_of_task = true")
	defer end.Close()
	large := `{"id":"a","text":"` + strings.Repeat("x", 4000) + `"}`
	kept := 0
	for kept < 1000 && filtertest.Run(t, grow, large) == a {
		kept++
	}
	if u := p.env.Memory.Usage(); kept < 20 || int64(kept*4000) > u.Floor/2 || u.Pinned < int64(kept*3000) {
		t.Errorf("%d texts were kept, and charged as %+v", kept, u)
	}
	begun := 0
	for begun < 1000 && !strings.Contains(filtertest.Run(t, grow, fmt.Sprintf(`{"id":%d}`, begun)), exceptionTag) {
		begun++
	}
	if begun > 100 {
		t.Errorf("%d more tasks began", begun)
	}
	p.expect(end, a, a)
	p.expect(grow, large, a)
}

func TestMapsAreSavedFromAStopToTheNextStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "maps.jsonl")
	settings := fmt.Sprintf("%smaps_path = %q", pushing, path)
	f := sdktest.OpenFilter(t, Spec(), settings)
	expect(t)(f.Apply(a, b, a))
	expect(t)(f.Stop())

	trial := newPipeline(t, 8<<20)
	trial.env.InTrial = true
	tried := trial.open(settings)
	trial.expect(tried, a, "")
	tried.Close()

	f = sdktest.OpenFilter(t, Spec(), settings+"\npush_previous_map_as_event = true")
	expect(t, `{"n":3,"id":"a"}`)(f.Apply(a, `{"id":"c"}`))
	if _, err := os.Stat(path); err == nil {
		t.Error("the file stays, so a crash would bring its maps back")
	}
	_, _ = f.Stop()

	if err := os.WriteFile(path, []byte("\x04\x08{"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := settingstest.Build(t, Spec(), settings).(*filter).Open(t.Context(), newPipeline(t, 8<<20).env)
	if err == nil || !strings.Contains(err.Error(), "move it away") {
		t.Errorf("another program's file gave %v", err)
	}
}

func TestRefusals(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		"task_id = 'id'\ncode = 'nil'":                    "must refer to a field",
		count + "timeout = '1m'\ninactivity_timeout='2m'": "cannot be longer than timeout",
		byID + `code = "map["`:                            "code",
	})
}
