package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestStopSavesEventsThatSlowFiltersHaveNotReached(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"memory", "wal"} {
		oracle := harness.NewOracle()
		listen, sink := harness.Address(t), harness.NewSink(t, oracle.Observe)
		config := func(filters int) string {
			return fmt.Sprintf(`
shutdown_timeout = "100ms"
[[pipeline]]
name = "main"
queue = %q
input = [{ type = "tcp", listen = %q }]
filter = [%s]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, queue, listen, strings.Repeat(`{ type = "fingerprint", method = "SHA512" },`, filters), sink.Address)
		}
		d := harness.Start(t, config(1000)) // about a minute of work
		const events = 50_000
		if err := oracle.Send(harness.Dial(t, listen), 0, events, 100); err != nil {
			t.Fatal(err)
		}
		d.AwaitMetric(events, "pipeline_input_events_total")
		d.Stop()
		if saved, _ := os.ReadDir(filepath.Join(d.Dir, "data", "unfiltered", "main")); len(saved) == 0 {
			t.Errorf("%s: nothing was saved unfiltered", queue)
		}

		d.Configure(strings.Replace(config(1), "100ms", "20s", 1))
		d.Start()
		if err := oracle.Send(harness.Dial(t, listen), 0, 100, 100); err != nil {
			t.Fatal(err)
		}
		oracle.ExactlyOnce(t)
		d.Stop()
		if saved, _ := os.ReadDir(filepath.Join(d.Dir, "data", "unfiltered", "main")); len(saved) > 0 {
			t.Errorf("%s: %d files are left", queue, len(saved))
		}
	}
}

func TestWritersRequestThatFiltersGrowStaysUnderTheLimit(t *testing.T) {
	const events = 1 << 16
	var received atomic.Int64
	listen, sink := harness.Address(t), harness.NewSink(t, func([]byte) { received.Add(1) })
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "main"
queue = "wal"
input = [{ type = "http", listen = %q }]
filter = [{ type = "mutate", set = { padding = %q } }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, listen, strings.Repeat("x", 1<<10), sink.Address))
	for range 2 { // the second is a repeat
		expectPost(t, http.StatusOK, "", "http://"+listen, strings.Repeat("a\n", events), writerHeaders("edge", 1, "Pipeline-Time", 1)...)
	}
	d.CheckMemory(64)
	d.Stop()
	harness.Eventually(t, "every event, once", func() bool { return received.Load() == events })
}

func TestStuckPipelinesThatMultiplyEventsLeaveANeighbourItsMemory(t *testing.T) {
	oracle := harness.NewOracle()
	stalled, healthy, neighbour := harness.NewSink(t, func([]byte) {}), harness.NewSink(t, oracle.Observe), harness.Address(t)
	stalled.Stall()
	config := `memory.limit = "64MiB"` + relayPipeline("neighbour", neighbour, healthy.Address)
	var listeners []string
	for i := range 12 {
		listeners = append(listeners, harness.Address(t))
		config += fmt.Sprintf(`
[[pipeline]]
name = "stuck%d"
input = [{ type = "tcp", listen = %q, codec = "json" }]
filter = [{ type = "split", field = "a" }, { type = "split", field = "b" }]
output = [{ type = "tcp", address = %q }]
`, i, listeners[i], stalled.Address)
	}
	d := harness.Start(t, config)
	list := "[" + strings.Repeat("0,", 99) + "0]"
	line := fmt.Sprintf(`{"body":%q,"a":%s,"b":%[2]s}`+"\n", strings.Repeat("x", 500), list)
	for _, listen := range listeners {
		if _, err := io.WriteString(harness.Dial(t, listen), strings.Repeat(line, 10)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range listeners {
		d.AwaitMetric(1, "pipeline_queue_rejections_total", fmt.Sprintf(`pipeline="stuck%d"`, i))
	}
	if err := oracle.Send(harness.Dial(t, neighbour), 0, 1000, 100); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	d.CheckMemory(64)
}

func TestPipelineAddedBesideAStuckOneDeliversOnTheStandby(t *testing.T) {
	oracle := harness.NewOracle()
	stalled, healthy := harness.NewSink(t, func([]byte) {}), harness.NewSink(t, oracle.Observe)
	stalled.Stall()
	first, second := harness.Address(t), harness.Address(t)
	alone := `memory.limit = "64MiB"` + relayPipeline("stuck", first, stalled.Address)
	d := harness.Start(t, alone)
	flood := harness.Dial(t, first)
	go func() {
		_ = harness.NewOracle().Send(flood, 0, 100_000, 1000) // it ends with the connection
	}()
	d.AwaitMetric(1, "pipeline_queue_rejections_total")
	d.AwaitMetric(1, "pipeline_input_paused")
	if !d.Reload(alone + relayPipeline("new", second, healthy.Address)) {
		t.Fatal("the reload failed")
	}
	if err := oracle.Send(harness.Dial(t, second), 0, 5000, 200); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	d.CheckMemory(64)
}
