package e2e

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// relayPipeline is a pipeline that takes lines from one TCP address to another.
func relayPipeline(name, listen, destination string) string {
	return fmt.Sprintf(`
[[pipeline]]
name = %q
input = [{ type = "tcp", listen = %q }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, name, listen, destination)
}

func TestStuckPipelineFillsToItsMaxAndStarvesNoOther(t *testing.T) {
	t.Parallel()
	stuckEvents, healthyEvents := harness.NewOracle(), harness.NewOracle()
	stuckSink, healthySink := harness.NewSink(t, stuckEvents.Observe), harness.NewSink(t, healthyEvents.Observe)
	stuckSink.Stall()
	stuck, healthy := harness.Address(t), harness.Address(t)
	d := harness.Start(t, `memory = { limit = "64MiB", queues = "8MiB" }`+
		relayPipeline("stuck", stuck, stuckSink.Address)+relayPipeline("healthy", healthy, healthySink.Address))

	var flood sync.WaitGroup
	conn := harness.Dial(t, stuck)
	flood.Go(func() {
		if err := stuckEvents.Send(conn, 0, 60_000, 1000); err != nil {
			t.Error(err)
		}
	})
	const mib = 1 << 20
	d.AwaitMetric(5.5*mib, "pipeline_queue_memory_used_bytes", `pipeline="stuck"`)
	d.AwaitMetric(1, "pipeline_queue_rejections_total", `pipeline="stuck"`, `reason="SUBSCRIPTION_MEMORY_QUOTA"`)
	d.AwaitMetric(1, "pipeline_input_paused", `pipeline="stuck"`)
	for gauge, want := range map[string]float64{"share": 4 * mib, "floor": 2 * mib, "max": 6 * mib} {
		if got := d.Metric("pipeline_queue_memory_"+gauge+"_bytes", `pipeline="stuck"`); got != want {
			t.Errorf("the queue's %s is %v, want %v", gauge, got, want)
		}
	}

	if err := healthyEvents.Send(harness.Dial(t, healthy), 0, 100_000, 1000); err != nil {
		t.Fatal(err)
	}
	healthyEvents.ExactlyOnce(t)
	if used := d.Metric("pipeline_queue_memory_used_bytes", `pipeline="stuck"`); used > 6*mib {
		t.Errorf("the stuck queue holds %v, above its max", used)
	}

	stuckSink.Resume()
	flood.Wait()
	stuckEvents.ExactlyOnce(t)
	d.CheckMemory(64)
	d.Stop()
}

func TestStatusNamesAnEventThatWaitsForBorrowedInputMemory(t *testing.T) {
	t.Parallel()
	stuckSink := harness.NewSink(t, func([]byte) {})
	stuckSink.Stall()
	healthySink := harness.NewSink(t, func([]byte) {})
	healthy := harness.Address(t)
	stuck := []string{harness.Address(t), harness.Address(t), harness.Address(t)}
	config := `memory = { limit = "64MiB", inputs = "4MiB" }` + relayPipeline("healthy", healthy, healthySink.Address)
	for i, listen := range stuck {
		config += relayPipeline(fmt.Sprint("stuck-", i), listen, stuckSink.Address)
	}
	d := harness.Start(t, config)
	flood := func(listen, text string) {
		conn := harness.Dial(t, listen)
		go func() {
			for err := error(nil); err == nil; { // until the test closes the connection
				_, err = io.WriteString(conn, text)
			}
		}()
	}
	for i, listen := range stuck {
		flood(listen, strings.Repeat(strings.Repeat("x", 999)+"\n", 100))
		pipeline := fmt.Sprintf(`pipeline="stuck-%d"`, i)
		d.AwaitMetric(1, "pipeline_queue_rejections_total", pipeline)
		d.AwaitMetric(1, "pipeline_input_paused", pipeline)
	}
	flood(healthy, strings.Repeat("x", 1_000_000)+"\n") // twice its pipeline's floor
	named := regexp.MustCompile(`STUCK healthy: .*no memory for an event .* other pipelines have borrowed`)
	harness.Eventually(t, "the status to name the cause", func() bool { return named.MatchString(d.Command("status").Stdout) })
}

func TestThousandStalledPipelinesStayUnderTheLimitAndLoseNothing(t *testing.T) {
	t.Parallel()
	pipelines, limit := harness.Scale(200, 1000), harness.Scale[int64](96, 256)
	oracle := harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	sink.Close() // an open one would take most of the events into the kernel's buffers
	var config strings.Builder
	fmt.Fprintf(&config, "memory.limit = \"%dMiB\"\n", limit)
	addresses := make([]string, pipelines)
	for i := range addresses {
		addresses[i] = harness.Address(t)
		config.WriteString(relayPipeline(fmt.Sprint("p", i), addresses[i], sink.Address))
	}
	d := harness.Start(t, config.String())

	var senders sync.WaitGroup
	for i, address := range addresses {
		conn := harness.Dial(t, address)
		senders.Go(func() {
			if err := oracle.Send(conn, i, 600, 1000); err != nil {
				t.Error(err)
			}
		})
	}
	d.AwaitMetric(float64(pipelines)*0.8, "pipeline_input_paused") // the first to borrow may take all they are sent
	for range 10 {
		if used, size := d.Metric("pipeline_budget_used_bytes"), d.Metric("pipeline_budget_bytes"); used > size {
			t.Errorf("%v bytes are used of %v", used, size)
		}
	}

	sink.Listen()
	senders.Wait()
	d.AwaitMetric(float64(pipelines*600), "pipeline_output_events_total")
	oracle.ExactlyOnce(t)
	d.CheckMemory(limit)
	d.Stop()
}
