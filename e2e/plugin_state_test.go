package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/testdata/sample"
)

// sendUntilStopped writes a steady stream of the oracle's events.
func sendUntilStopped(t *testing.T, oracle *harness.Oracle, w io.Writer) (stop func()) {
	var stopping atomic.Bool
	var sending sync.WaitGroup
	sending.Go(func() {
		for !stopping.Load() {
			if err := oracle.Send(w, 0, 20, 50); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(time.Millisecond)
		}
	})
	stop = func() {
		stopping.Store(true)
		sending.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestPluginFilterCountsEachEventOnceAcrossReloadsAndEmitsItsCount(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	var numbered, ticks, lastCount atomic.Int64
	sink := harness.NewSink(t, func(line []byte) {
		var e struct {
			Number, Count *int64
			Last          bool
			After         string
		}
		switch err := json.Unmarshal(line, &e); {
		case err != nil || e.After == "":
			t.Errorf("%s has not passed the filter after the plugin (%v)", line, err)
		case e.Count == nil:
			if want := numbered.Add(1); e.Number == nil || *e.Number != want {
				t.Errorf("event %d is %s", want, line)
			}
			oracle.Observe(line)
		case *e.Count != numbered.Load():
			t.Errorf("%s came after %d events", line, numbered.Load())
		case e.Last:
			lastCount.Add(*e.Count)
		default:
			ticks.Add(1)
		}
	})
	listen := harness.Address(t)
	config := func(round int) string {
		return fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "tcp", listen = %q }]
filter = [
	{ type = "mutate", set = { before = "%d" } },
	{ name = "counter", %s },
	{ type = "mutate", set = { after = "%[2]d" } },
]
output = [{ type = "tcp", address = %[4]q }]
`, listen, round, samplePlugin(t, "filter", "count", `every = "1s"`), sink.Address)
	}
	d := harness.Start(t, config(0))
	stop := sendUntilStopped(t, oracle, harness.Dial(t, listen))
	for round := 1; round <= 100 && !t.Failed(); round++ {
		if !d.Reload(config(round)) {
			t.Fatalf("reload %d failed", round)
		}
	}
	stop()
	report := oracle.ExactlyOnce(t)

	idleSince := time.Now()
	before := ticks.Load()
	harness.Eventually(t, "two counts with no traffic", func() bool { return ticks.Load() >= before+2 })
	if got, most := ticks.Load()-before, int64(time.Since(idleSince)/time.Second)+2; got > most {
		t.Errorf("it emitted %d counts in %v", got, time.Since(idleSince))
	}
	d.Stop()
	harness.Eventually(t, "the sink to read all", func() bool { return sink.Connections() == 0 })
	if got := lastCount.Load(); got != int64(report.Expected) {
		t.Errorf("its last count is %d, of %d events", got, report.Expected)
	}
}

// runSamples runs an input, two filters and an output on some JSON, to its end. It returns the
// output's lines without their times. keys gives the keys of one component's table.
func runSamples(t *testing.T, queue, text string, keys func(kind, name, config string) string) []string {
	dir := t.TempDir()
	writePluginFile(t, dir, "events.json", text)
	writePluginFile(t, dir, "pipelines.toml", fmt.Sprintf(`
admin.listen = ""
[[pipeline]]
name = "samples"
queue = %q
input = [{ name = "source", %s }]
filter = [{ %s }, { when = 'do != "skip"', %s }]
output = [{ batch.max_events = 100, %s }]
`, queue, keys("input", "replay", `path = "events.json"`), keys("filter", "shape", ""),
		keys("filter", "count", ""), keys("output", "record", `path = "recorded"`)))
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	if err := app.Run(t.Context(), sample.Components(), app.Options{ConfigFile: filepath.Join(dir, "pipelines.toml"), Log: log}); err != nil {
		t.Fatal(err)
	}
	recorded, err := os.ReadFile(filepath.Join(dir, "recorded"))
	if err != nil {
		t.Fatal(err)
	}
	timeOfReceipt := regexp.MustCompile(`"@timestamp":"2[^"]*",`)
	return strings.Split(strings.TrimSpace(timeOfReceipt.ReplaceAllString(string(recorded), "")), "\n")
}

func TestComponentsGiveEqualResultsInProcessAndAsPlugins(t *testing.T) {
	cases := []struct{ event, result string }{
		{`{"a":[1.10,"é\n"]}`, `[{"a":[1.10,"é\n"],"number":1},{"input":"source"}]`},
		{`{"@timestamp":"1999-02-03T04:05:06.000Z"}`, `[{"@timestamp":"1999-02-03T04:05:06.000Z","number":2},{"input":"source"}]`},
		{`{"do":"drop"}`, ""},
		{`{"do":"mark"}`, `[{"do":"mark","number":3},{"input":"source","marked":true}]`},
		{`{"do":"panic"}`, `[{"do":"panic","begun":true,"tags":["_filterpanic"],"number":4},{"input":"source"}]`},
		{`{"do":"panic in count"}`, `[{"do":"panic in count","tags":["_filterpanic"]},{"input":"source"}]`},
		{`{"do":"reject"}`, ""},
		{`{"do":"skip"}`, `[{"do":"skip"},{"input":"source"}]`},
		{`17`, `[{"message":"17","tags":["_jsonparsefailure"],"number":6},{"input":"source"}]`},
	}
	var events, want []string
	for _, c := range cases {
		events = append(events, c.event)
		if c.result != "" {
			want = append(want, c.result)
		}
	}
	const clones = 1000
	for i := range clones {
		events = append(events, `{"do":"clone"}`)
		want = append(want,
			fmt.Sprintf(`[{"do":"clone","number":%d},{"input":"source"}]`, 7+2*i),
			fmt.Sprintf(`[{"do":"clone","tags":["copy"],"number":%d},{"input":"source"}]`, 8+2*i))
	}
	want = append(want, fmt.Sprintf(`[{"count":%d,"last":true},{}]`, 6+2*clones))
	text := "[" + strings.Join(events, ",") + "]"

	for _, queue := range []string{"memory", "wal"} {
		t.Run(queue, func(t *testing.T) {
			inProcess := runSamples(t, queue, text, func(_, name, config string) string {
				return strings.TrimSuffix(fmt.Sprintf("type = %q, %s", name, config), ", ")
			})
			asPlugins := runSamples(t, queue, text, func(kind, name, config string) string { return samplePlugin(t, kind, name, config) })
			// The one stated difference: a plugin marks every event that it leaves unfiltered.
			for i := range asPlugins {
				asPlugins[i] = strings.Replace(asPlugins[i], `"_filterpanic","_pluginfailure"`, `"_filterpanic"`, 1)
			}
			for how, got := range map[string][]string{"in-process": inProcess, "as plugins": asPlugins} {
				if !slices.Equal(got, want) {
					t.Errorf("%s it gave %d lines, want %d:\n%.1000s\n...\n%s", how, len(got), len(want), strings.Join(got, "\n"), got[len(got)-1])
				}
			}
		})
	}
}
