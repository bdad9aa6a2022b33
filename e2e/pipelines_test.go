package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// TestLogstashPipelinesLoseNothingUnderAStallAReloadAndAStop routes by condition to two pipelines, one of
// which feeds a third.
func TestLogstashPipelinesLoseNothingUnderAStallAReloadAndAStop(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"memory", "persisted"} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			oracles := [2]*harness.Oracle{harness.NewOracle(), harness.NewOracle()}
			stalling := harness.NewSink(t, func(line []byte) {
				if !bytes.HasSuffix(line, []byte(" via hop")) {
					t.Errorf("%q has lost its @metadata", line)
				}
				oracles[0].Observe(bytes.TrimSuffix(line, []byte(" via hop")))
			})
			healthy := harness.NewSink(t, oracles[1].Observe)
			listen := harness.Address(t)
			list := func(hop string) string {
				return fmt.Sprintf(`
- { pipeline.id: intake, path.config: intake.conf, queue.type: %s }
- { pipeline.id: %s, path.config: hop.conf }
- { pipeline.id: slow, path.config: slow.conf }
- { pipeline.id: fast, path.config: fast.conf }`, queue, hop)
			}
			d := newWithSettings(t, map[string]string{
				"logstash.yml":  "memory.limit: 96MiB",
				"pipelines.yml": list("hop"),
				"intake.conf": `input { http { ` + loopbackOptions(listen) + ` codec => line } }
					output { if [url][path] == "/slow" { pipeline { send_to => hop } } else { pipeline { send_to => fast } } }`,
				"hop.conf": `input { pipeline { address => hop add_field => { "[@metadata][via]" => hop } } }
					output { pipeline { send_to => [slow] } }`,
				"slow.conf": `input { pipeline { address => slow } }
					output { tcp { ` + loopbackOptions(stalling.Address) + ` codec => line { format => "%{message} via %{[@metadata][via]}" } } }`,
				"fast.conf": `input { pipeline { address => fast } }
					output { tcp { ` + loopbackOptions(healthy.Address) + ` codec => line { format => "%{message}" } } }`,
			})
			stalling.Close()
			d.Start()
			client := &http.Client{Timeout: harness.Patience}
			defer client.CloseIdleConnections()
			send := func() {
				for range harness.Scale(5, 30) {
					for i, path := range []string{"/slow", "/fast"} {
						if status, err := oracles[i].Post(client, "http://"+listen+path, 0, 200, 200); status != http.StatusOK {
							t.Fatalf("got %d, %v", status, err)
						}
					}
				}
			}

			send()
			oracles[1].ExactlyOnce(t)
			saveSettings(t, d.Dir, map[string]string{"pipelines.yml": list("renamed")})
			if !d.Reload("") {
				t.Fatal("the reload failed")
			}
			send()
			stalling.Listen()
			oracles[0].ExactlyOnce(t)

			stalling.Close()
			send()
			oracles[1].ExactlyOnce(t)
			d.Signal(syscall.SIGTERM)
			d.AwaitLog("msg=stopping")
			d.Stop() // a second signal, so it saves at once
			stalling.Listen()
			d.Start()
			send()
			d.Stop() // with all of that on its way
			for _, oracle := range oracles {
				oracle.ExactlyOnce(t)
			}
		})
	}
}

func linkedPipelines(queue, listen, destination string) string {
	return fmt.Sprintf(`
		memory.limit = "64MiB"
		shutdown_timeout = "500ms"
		[[pipeline]]
		name = "front"
		queue = %q
		input = [{ type = "http", listen = %q, wait = "50ms" }]
		output = [{ type = "pipeline", send_to = ["back"] }]
		[[pipeline]]
		name = "back"
		input = [{ type = "pipeline", address = "back" }]
		output = [{ type = "tcp", address = %q, codec = "line" }]
		`, queue, listen, destination)
}

func TestAStuckPipelineSlowsTheSendersOfTheOneThatFeedsIt(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	sink.Close()
	listen := harness.Address(t)
	d := harness.Start(t, linkedPipelines("memory", listen, sink.Address))
	client := &http.Client{Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	for sent := 0; ; sent++ {
		status, err := oracle.Post(client, "http://"+listen, 0, 100, 4000)
		if status == http.StatusTooManyRequests {
			break
		}
		if status != http.StatusOK || sent > 500 {
			t.Fatalf("request %d got %d, %v", sent, status, err)
		}
	}
	d.CheckMemory(64)
	d.Stop()
	sink.Listen()
	d.Start()
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestAWALKeepsWhatAnotherPipelineHoldsOnlyInMemory(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	sink.Close()
	listen := harness.Address(t)
	d := harness.Start(t, linkedPipelines("wal", listen, sink.Address))
	client := &http.Client{Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	if status, err := oracle.Post(client, "http://"+listen, 0, 500, 100); status != http.StatusOK {
		t.Fatalf("got %d, %v", status, err)
	}
	d.AwaitMetric(500, "pipeline_input_events_total", `pipeline="back"`)
	if lag := d.Metric("pipeline_queue_lag_events", `pipeline="front"`); lag != 500 {
		t.Errorf("the WAL is owed %v events, want all 500", lag)
	}
	d.Kill()
	sink.Listen()
	d.Start()
	oracle.AtLeastOnce(t)
	d.Stop()
}

func TestLinkedPipelinesDrainAndEndWithTheirSource(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	saveSettings(t, dir, map[string]string{"pipelines.toml": `
		admin.listen = ""
		[[pipeline]]
		name = "last"
		input = [{ type = "pipeline", name = "in", address = "b" }]
		output = [{ type = "stdout", codec = "line", format = "%{message} %{@metadata.input} %{@metadata.came_from.pipeline}" }]
		[[pipeline]]
		name = "middle"
		input = [{ type = "pipeline", address = "a" }]
		output = [{ type = "pipeline", send_to = ["b"] }, { type = "null" }]
		[[pipeline]]
		name = "first"
		input = [{ type = "generator", lines = ["x", "y"], count = 5000 }]
		output = [{ type = "pipeline", send_to = ["a"] }]`})
	result := harness.Run(t, dir, "", "run")
	if result.Status != 0 || result.Stdout != strings.Repeat("x in middle\ny in middle\n", 5000) {
		t.Errorf("got status %d and %d bytes: %.100q\n%s", result.Status, len(result.Stdout), result.Stdout, result.Stderr)
	}
}

func TestLinksThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	link := func(name, address, sendTo string) string {
		return fmt.Sprintf("[[pipeline]]\nname = %q\ninput = [{ type = 'pipeline', address = %q }]\noutput = [{ type = 'pipeline', send_to = %q }]\n",
			name, address, sendTo)
	}
	for want, config := range map[string]string{
		`:4: pipeline output: send_to: "a" makes a cycle, one -> one,`:                  link("one", "a", "a"),
		`:12: pipeline output: send_to: "a" makes a cycle, one -> two -> three -> one,`: link("one", "a", "b") + link("two", "b", "c") + link("three", "c", "a"),
		`no pipeline input has the address "acces"; did you mean "access"?`:             link("one", "access", "acces"),
		`this config has no pipeline "on"; did you mean "one"?`:                         "[[pipeline]]\nname = 'one'\ninput = [{ type = 'dead_letters', pipeline = 'on' }]\noutput = [{ type = 'null' }]",
		`:7: pipeline input: address: the address "a" is taken by`:                      link("one", "a", "b") + link("two", "a", "b"),
	} {
		dir := t.TempDir()
		saveSettings(t, dir, map[string]string{"pipelines.toml": config})
		if result := harness.Run(t, dir, "", "check"); result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("got status %d and %q, want %q", result.Status, result.Stderr, want)
		}
	}
}
