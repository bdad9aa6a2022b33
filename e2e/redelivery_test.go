package e2e

import (
	"bytes"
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

func TestAConsumerHoldsTenTimesTheBudgetAndGetsIdenticalBatchesAgain(t *testing.T) {
	t.Parallel()
	budget := harness.Scale(1<<20, 8<<20)
	for name, selection := range map[string]string{"whole": "", "sparse": "when = 'len(message) % 2 == 0'\nfields = [\"message\"]"} {
		t.Run(name, func(t *testing.T) {
			r := startQueueRig(t, queueKeys{top: fmt.Sprintf(`memory = { limit = "64MiB", queues = "%dKiB" }`, budget>>10),
				pipeline: onWAL, pull: "ack_timeout = \"1h\"\n" + selection})
			oracle := harness.NewOracle()
			send := func() {
				var lines []byte
				for i := range min(budget>>12, 1500) {
					line, expect := oracle.Lines(0, 1, 600+i%2)
					lines = append(lines, line...)
					if selection == "" || i%2 == 0 {
						expect()
					}
				}
				r.send(string(lines))
			}
			var held []pulled
			for size := 0; size < 10*budget; {
				for send(); oracle.Report().Missing > 0; {
					d := r.poll()
					oracle.ObserveLines(d.body)
					held, size = append(held, d), size+len(d.body)
				}
			}
			if read := r.Metric("pipeline_wal_read_bytes_total"); read != 0 {
				t.Fatalf("%v bytes were read from the WAL while the consumer kept pace", read)
			}
			r.expectGauge("queue_unacked_deliveries", float64(len(held)))
			t.Logf("%d deliveries are held in %v bytes", len(held), r.gauge("queue_memory_used_bytes"))

			for range 24 {
				send()
			}
			r.AwaitMetric(1, "pipeline_queue_rejections_total", `reason="SUBSCRIPTION_WRITER_BACKLOG"`)
			for _, d := range held {
				r.answer("nack", d)
			}
			for _, d := range held {
				r.answer("ack", r.expectAgain(d))
			}
			r.consume(oracle)
			oracle.ExactlyOnce(t)
			r.expectGauge("queue_lag_events", 0)
			r.CheckMemory(64)
			r.Stop()
		})
	}
}

func TestATimeoutBringsTheSameBatchAndALateAcknowledgementCounts(t *testing.T) {
	r := startQueueRig(t, queueKeys{pipeline: onWAL, pull: "ack_timeout = \"1s\"\nwhen = 'message != \"b\"'"})
	r.send("a\nb\nc\n")
	first := r.poll()
	r.expectAgain(first)
	r.expect(http.StatusConflict, r.pull, "/nack/"+first.id, nil)
	r.answer("ack", first)
	r.expectGauge("queue_lag_events", 0)
	r.Stop()
}

func TestADisconnectBringsTheSameBatch(t *testing.T) {
	r := startQueueRig(t, queueKeys{pipeline: onWAL, input: `max_event_size = "4MiB"`, pull: `ack_timeout = "1h"`})
	r.send(strings.Repeat("\x01", 3<<20)) // as JSON it is more than socket buffers take
	first := r.poll()
	r.answer("nack", first)

	conn := harness.Dial(t, r.pull)
	fmt.Fprint(conn, "POST /poll?wait=60s HTTP/1.1\r\nHost: pull\r\nContent-Length: 0\r\n\r\n")
	if _, err := io.ReadFull(conn, make([]byte, 1000)); err != nil {
		t.Fatal(err)
	}
	conn.Close()
	r.answer("ack", r.expectAgain(first))
	r.expectGauge("output_redeliveries_total", 2)
	r.Stop()
}

func TestWhileTheWALIsUnreadableARedeliveryWaitsAndHoldsNoMemory(t *testing.T) {
	r := startQueueRig(t, queueKeys{pipeline: onWAL})
	r.issue(harness.NewOracle(), 100, 1000)
	first := r.poll()
	dir := filepath.Join(r.Dir, "data", "wal", "q")
	if err := os.Rename(dir, dir+".away"); err != nil {
		t.Fatal(err)
	}
	r.answer("nack", first)
	r.expect(http.StatusNoContent, r.pull, "/poll", nil)
	r.AwaitLog("the WAL cannot be read")
	r.expectGauge("queue_unacked_deliveries", 1)
	r.expectGauge("queue_lag_events", 100)
	harness.Eventually(t, "the memory to be returned", func() bool { return r.gauge("queue_memory_used_bytes") < 1000 })

	if err := os.Rename(dir+".away", dir); err != nil {
		t.Fatal(err)
	}
	r.answer("ack", r.expectAgain(first))
	r.Stop()
}

func TestAnOversizedEventStopsItsOutputAloneUntilTheConfigLetsItFit(t *testing.T) {
	for name, remedy := range map[string]func(*queueKeys){
		"a larger budget": func(keys *queueKeys) { keys.top = `memory.queues = "8MiB"` },
		"narrower fields": func(keys *queueKeys) { keys.pull = `fields = ["n"]` },
	} {
		t.Run(name, func(t *testing.T) {
			var others atomic.Int64
			sink := harness.NewSink(t, func([]byte) { others.Add(1) })
			keys := queueKeys{top: `memory.queues = "1MiB"`, pipeline: onWAL, input: `codec = "json"`,
				rest: sinkOutput(sink) + "fields = [\"n\"]\nformat = \"%{n}\""}
			r := startQueueRig(t, keys)
			send := func(n, size int) { r.send(fmt.Sprintf(`{"n":%d,"message":%q}`, n, strings.Repeat("x", size))) }
			receive := func(n int) {
				t.Helper()
				d := r.poll()
				r.answer("ack", d)
				if !bytes.Contains(d.body, fmt.Appendf(nil, `"n":%d`, n)) {
					t.Fatalf("event %d is not in %.100q", n, d.body)
				}
			}
			r.expectGauge("queue_memory_share_bytes", 512<<10)
			r.expectGauge("queue_memory_max_bytes", 768<<10)
			send(1, 700<<10)
			receive(1)

			send(2, 800<<10)
			send(3, 1)
			stop := r.expect(http.StatusInsufficientStorage, r.pull, "/poll?wait=60s", nil)
			for _, part := range []string{"SUBSCRIPTION_OVERSIZED_ENTRY", "786432", "memory.queues", "fields", "seek --to 2"} {
				if !bytes.Contains(stop.body, []byte(part)) {
					t.Errorf("%q is not in %s", part, stop.body)
				}
			}
			harness.Eventually(t, "the other output", func() bool { return others.Load() == 3 })
			r.expectGauge("queue_stopped", 1)
			r.expectGauge("queue_lag_events", 2)

			remedy(&keys)
			if !r.Reload(r.config(keys)) {
				t.Fatal("the config was refused")
			}
			harness.Eventually(t, "the queue to go on", func() bool { return r.gauge("queue_stopped") == 0 })
			receive(2)
			r.Stop()
		})
	}
}
