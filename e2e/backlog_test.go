package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// bytesRead returns all that a process has read, by the kernel's count.
func bytesRead(t *testing.T, p *harness.Process) (n int64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.PID()))
	if err == nil {
		_, err = fmt.Sscanf(string(text), "rchar: %d", &n)
	}
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestAnOutputThatIsDownHoldsNoOtherBackAndCatchesUp(t *testing.T) {
	t.Parallel()
	const size = 1024
	events, maxSize := harness.Scale(70_000, 2_100_000), harness.Scale(256<<20, 4<<30)
	live, late := harness.NewOracle(), harness.NewOracle()
	sink := harness.NewSink(t, live.Observe)
	r := startQueueRig(t, queueKeys{top: `memory.limit = "64MiB"`, pull: `codec = "line"`, rest: sinkOutput(sink),
		pipeline: fmt.Sprintf("%s\nwal.max_size = \"%dMiB\"", onWAL, maxSize>>20)})
	for sent := 0; sent < events && !t.Failed(); sent += 1000 {
		_, expect := late.Lines(0, 1000, size)
		expect()
		r.issue(live, 1000, size)
	}
	live.ExactlyOnce(t)
	r.expectGauge("queue_lag_events", float64(events))
	r.CheckMemory(64)
	r.Stop()

	began := time.Now()
	r.Start()
	read := bytesRead(t, r.Process)
	t.Logf("with a backlog of %d MiB, the start took %v and read %d bytes", events*size>>20, time.Since(began), read)
	if read > 1<<20 {
		t.Error("the start reads the backlog")
	}
	r.consume(late)
	late.ExactlyOnce(t)
	live.ExactlyOnce(t)
	harness.Eventually(t, "space to be reclaimed", func() bool { return r.Metric("pipeline_wal_size_bytes") == 0 })
	r.CheckMemory(64)
	r.Stop()
}

func TestSeeksUnderLoadLeakNothingAndFenceEarlierAcknowledgements(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"arrival", "time"} {
		t.Run(order, func(t *testing.T) {
			r := startQueueRig(t, queueKeys{top: `memory = { limit = "64MiB", queues = "2MiB" }`,
				pipeline: onWAL + "\nwal.retain = \"1h\"", pull: fmt.Sprintf("codec = \"line\"\norder = %q", order)})
			oracle := harness.NewOracle()
			r.issue(oracle, 100, 200)
			r.command("seek", "q", "pull", "--to", "0")
			r.poll()
			descriptors, goroutines := r.Descriptors(), r.Metric("go_goroutines")

			var load sync.WaitGroup
			pace := make(chan struct{}, 1)
			load.Go(func() {
				for range pace {
					for range 5 {
						r.issue(oracle, 100, 200)
					}
				}
			})
			for i := range harness.Scale(9, 150) {
				pace <- struct{}{}
				r.command("seek", "q", "pull", "--to", fmt.Sprint(i%100))
				before := r.poll()
				if want := fmt.Sprintf("~ev~0.%d.", i%100); !strings.HasPrefix(string(before.body), want) {
					t.Fatalf("after a seek, got %.30q and want %q", before.body, want)
				}
				r.command("seek", "q", "pull", "--to", []string{"latest", "earliest", "-1s"}[i%3])
				r.expect(http.StatusConflict, r.pull, "/ack/"+before.id, nil)
			}
			close(pace)
			load.Wait()

			r.expectGauge("output_events_total", 0)
			r.command("seek", "q", "pull", "--to", "earliest")
			r.consume(oracle)
			oracle.ExactlyOnce(t)
			const cachedSegments = 8
			harness.Eventually(t, "memory, descriptors and goroutines to be given back", func() bool {
				return r.gauge("queue_memory_used_bytes") == 0 && r.Descriptors() <= descriptors+cachedSegments &&
					r.Metric("go_goroutines") <= goroutines+2
			})
			r.CheckMemory(64)
			r.Stop()
		})
	}
}

func TestManyOutputsCatchUpOnLargeEventsUnderTheLimit(t *testing.T) {
	t.Parallel()
	const outputs = 6
	events := harness.Scale(12, 300)
	oracle := harness.NewOracle()
	var arrived atomic.Int64
	sink := harness.NewSink(t, func(line []byte) { oracle.Observe(line); arrived.Add(1) })
	keys := queueKeys{top: `memory.limit = "64MiB"`, pipeline: onWAL}
	r := startQueueRig(t, keys)
	for range events {
		r.issue(oracle, 1, 1000<<10)
	}
	for i := range outputs {
		keys.rest += strings.Replace(sinkOutput(sink), `"sink"`, fmt.Sprintf(`"sink%d"`, i), 1) +
			[]string{"", "when = 'message != \"\"'\n", "fields = [\"message\"]\n"}[i%3]
	}
	if !r.Reload(r.config(keys)) {
		t.Fatal("the config was refused")
	}
	harness.Eventually(t, "every output to catch up", func() bool { return arrived.Load() == int64(outputs*events) })
	oracle.AtLeastOnce(t)
	r.CheckMemory(64)
	r.Stop()
}
