package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// samplePlugin returns the keys that run a built-in or a sample component as a plugin.
func samplePlugin(t *testing.T, kind, name, config string) string {
	return fmt.Sprintf(`type = "plugin", start_timeout = "1m", command = [%q, %q, %q], config = { %s }`,
		harness.Build(t, "./e2e/testdata/sampleplugin"), kind, name, config)
}

func writePluginFile(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestPluginInputDeliversAnArrayLargerThanItsBatches(t *testing.T) {
	oracle := harness.NewOracle()
	d := harness.New(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "array"
input = [{ name = "mine", %s }]
output = [{ type = "tcp", address = %q, when = '@metadata.input == "mine"' }]
`, samplePlugin(t, "input", "replay", `path = "array.json"`), harness.NewSink(t, oracle.Observe).Address))
	lines, expect := oracle.Lines(0, harness.Scale(10_000, 200_000), 500)
	expect()
	writePluginFile(t, d.Dir, "array.json", `[{"message":"`+strings.Join(strings.Fields(string(lines)), `"},{"message":"`)+`"}]`)
	d.Launch()
	peak := d.PeakUntilExit()
	oracle.ExactlyOnce(t)
	if d.Wait() != 0 || peak > 64<<20 || strings.Contains(d.Log(), "restarting the plugin") {
		t.Errorf("it held %d MiB, and logged:\n%s", peak>>20, d.Log())
	}
}

func TestPluginFiltersThatGrowEventsStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	const events = 300
	listen := harness.Address(t)
	delivered := make(chan string, events)
	sink := harness.NewSink(t, func(line []byte) {
		delivered <- fmt.Sprint(len(line) > 100<<10, strings.Contains(string(line), "tags"))
	})
	shape := samplePlugin(t, "filter", "shape", "")
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "grow"
input = [{ type = "tcp", listen = %q, codec = "json" }]
filter = [{ %s }, { %[2]s }]
output = [{ type = "tcp", address = %q }]
`, listen, shape, sink.Address))
	if _, err := io.WriteString(harness.Dial(t, listen), `{"do":"explode"}`+"\n"+strings.Repeat(`{"do":"grow"}`+"\n", events-1)); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "every event", func() bool { return len(delivered) == events })
	for i := range events {
		// Only the event that would not fit goes on as it was, and tagged.
		if got, want := <-delivered, fmt.Sprint(i > 0, i == 0); got != want {
			t.Fatalf("event %d was grown and tagged: %s, want %s", i, got, want)
		}
	}
	if restarts := d.Metric("pipeline_plugin_restarts_total"); restarts != 0 {
		t.Errorf("counted %v restarts", restarts)
	}
	d.CheckMemory(64)
	d.Stop()
}

func TestPluginOutputGetsItsDefaultsAndItsDelay(t *testing.T) {
	listen := harness.Address(t)
	config := func(extra string) string {
		return fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "tcp", listen = %q }]
output = [
	{ name = "checkpointing", batch.max_events = 1, %s%s },
	{ name = "busy", when = 'message == "a"', %s },
]
`, listen, samplePlugin(t, "output", "record", ""), extra, samplePlugin(t, "output", "record", `path = "delay", retry_after = "1s"`))
	}
	d := harness.Start(t, config(""))
	if _, err := io.WriteString(harness.Dial(t, listen), "a\nb\nc\n"); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(3, "pipeline_queue_unacked_deliveries", `output="checkpointing"`)
	var delay time.Duration
	harness.Eventually(t, "the second attempt", func() bool {
		delay, _ = time.ParseDuration(string(pluginFile(d, "delay")))
		return delay > 0
	})
	if delay < time.Second {
		t.Errorf("a deferred answer asked for 1s, and the delivery came again after %v", delay)
	}
	d.Stop()
	if lines := strings.Count(string(pluginFile(d, "recorded")), "\n"); lines != 3 {
		t.Errorf("the file at the spec's default path has %d lines", lines)
	}
	writePluginFile(t, d.Dir, "pipelines.toml", config(`, when_full = "drop"`))
	if result := harness.Run(t, d.Dir, "", "check"); result.Status != 2 || !strings.Contains(result.Stderr, `when_full: can only be "block"`) {
		t.Errorf("a fixed key was changed, and check said %+v", result)
	}
}

func TestPluginFiltersHaveAFolderEachAndAreMeasuredOnlyWhileOpen(t *testing.T) {
	listen := harness.Address(t)
	config := func(every int) string {
		return fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "tcp", listen = %q }]
filter = [{ %s }, { %[2]s }, { name = "../../../escaped", %[2]s }]
output = [{ type = "stdout" }]
`, listen, samplePlugin(t, "filter", "count", fmt.Sprintf(`every = "%dh"`, every))+`, timeout = "2s"`)
	}
	d := harness.Start(t, config(1))
	harness.Eventually(t, "the plugin's help", func() bool {
		_, scrape := d.Get("/metrics")
		return strings.Contains(scrape, "# HELP pipeline_plugin_custom_counted_total Events that were counted.\n")
	})
	hugePages := func(pid any) string {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%v/status", pid))
		return regexp.MustCompile(`THP_enabled.*`).FindString(string(status))
	}
	for _, pid := range pluginPIDs(t, d, 3) {
		if got, want := hugePages(pid), hugePages("self"); got != want {
			t.Errorf("a plugin has %q, and the daemon was started with %q", got, want)
		}
	}
	if !d.Reload(config(2)) {
		t.Fatal("the reload failed")
	}
	d.Stop()
	found := map[string]int{}
	_ = filepath.Walk(filepath.Join(d.Dir, "data", "filters", "web"), func(path string, _ os.FileInfo, _ error) error {
		found[filepath.Base(path)]++
		return nil
	})
	if found["opened"] != 3 || found["late"] != 0 {
		t.Errorf("the filters' folders hold %v, want three of opened and none of late", found)
	}
}

func TestPluginStateDoesNotCarryOverBetweenTestCases(t *testing.T) {
	dir := t.TempDir()
	writePluginFile(t, dir, "pipelines.toml", fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "stdin" }]
filter = [{ %s }]
output = [{ type = "stdout" }]
test = [
	{ name = "first", line = "a", expect = [{ number = 1 }, { count = 1, last = true }] },
	{ name = "second", line = "b", expect = [{ number = 1 }, { count = 1, last = true }] },
]
`, samplePlugin(t, "filter", "count", "")))
	if result := harness.Run(t, dir, "", "test"); result.Status != 0 {
		t.Errorf("got %+v", result)
	}
}

func TestPluginInputThatAReloadReplacesRepeatsNoLine(t *testing.T) {
	oracle := harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	config := func(poll int) string {
		return fmt.Sprintf(`
[[pipeline]]
name = "tail"
input = [{ type = "plugin", start_timeout = "1m", command = [%q], config = { path = "app.log", poll = "%dms" } }]
output = [{ type = "tcp", address = %q }]
`, harness.Build(t, "./plugins/examples/tail"), poll, sink.Address)
	}
	d := harness.Start(t, config(1))
	file, err := os.Create(filepath.Join(d.Dir, "app.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stop := sendUntilStopped(t, oracle, file)
	for poll := 2; poll <= 8; poll++ {
		if !d.Reload(config(poll)) {
			t.Fatal("the reload failed")
		}
	}
	stop()
	oracle.ExactlyOnce(t)
	d.Stop()
	oracle.ExactlyOnce(t)
}
