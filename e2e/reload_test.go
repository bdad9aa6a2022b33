package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// inTurn gives an oracle the lines of successive connections in the order in which those were made.
// Each sink is read by goroutines of its own, so arrival times say nothing of the daemon's order.
type inTurn struct {
	mu    sync.Mutex
	turns []*bytes.Buffer
}

func (in *inTurn) sink(t *testing.T) *harness.Sink {
	lines := new(bytes.Buffer)
	in.turns = append(in.turns, lines)
	return harness.NewSink(t, func(line []byte) {
		in.mu.Lock()
		defer in.mu.Unlock()
		lines.Write(line)
		lines.WriteByte('\n')
	})
}

func TestTwentyReloadsUnderLoadLoseRepeatAndReorderNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"memory", "wal"} {
		t.Run(kind, func(t *testing.T) {
			oracle, visitors, turns := harness.NewOracle(), harness.NewOracle(), new(inTurn)
			listen, visitorListen, visitorSink := harness.Address(t), harness.Address(t), harness.NewSink(t, visitors.Observe)
			var sinks []*harness.Sink
			config := func(round int) string {
				sinks = append(sinks, turns.sink(t))
				text := fmt.Sprintf(`
[[pipeline]]
name = "main"
queue = %q
input = [{ type = "tcp", listen = %q }]
filter = [{ type = "mutate", set = { round = "%d" } }]
output = [{ type = "tcp", address = %q }]
`, kind, listen, round, sinks[round].Address)
				if round%2 == 1 {
					text += relayPipeline(fmt.Sprint("visitor", round%4), visitorListen, visitorSink.Address)
				}
				return text
			}
			d := harness.New(t, config(0))
			d.Binary = harness.RaceBinary(t)
			d.Start()

			conn := harness.Dial(t, listen)
			for round := 1; round <= 20; round++ {
				var reloaded atomic.Bool
				var load sync.WaitGroup
				load.Go(func() {
					for burst := 0; burst < 50 && (burst < 2 || !reloaded.Load()); burst++ {
						if err := oracle.Send(conn, 0, 500, 100); err != nil {
							t.Error(err)
						}
					}
				})
				took := d.Reload(config(round))
				reloaded.Store(true)
				load.Wait()
				if !took {
					t.Fatalf("reload %d failed", round)
				}
				if round%2 == 1 {
					visitor := harness.Dial(t, visitorListen)
					if err := visitors.Send(visitor, round, 100, 100); err != nil {
						t.Fatal(err)
					}
					_ = visitor.Close()
				}
			}
			if err := oracle.Send(conn, 0, 1, 100); err != nil {
				t.Fatal(err)
			}
			_ = conn.Close()
			// A stop waits only a second for what is still in the sender's socket buffer.
			d.AwaitMetric(float64(oracle.Report().Expected), "pipeline_input_events_total", `pipeline="main"`)
			d.Stop()

			harness.Eventually(t, "the sinks to read everything", func() bool {
				turns.mu.Lock()
				defer turns.mu.Unlock()
				lines := 0
				for _, turn := range turns.turns {
					lines += bytes.Count(turn.Bytes(), []byte("\n"))
				}
				return lines >= oracle.Report().Expected
			})
			for _, turn := range turns.turns {
				oracle.ObserveLines(turn.Bytes())
			}
			oracle.ExactlyOnce(t)
			visitors.ExactlyOnce(t)
			if last := turns.turns[20].String(); !strings.HasSuffix(last, `"round":"20"}`+"\n") {
				t.Errorf("the last filter did not reach the last output: %.200s", last[max(0, len(last)-200):])
			}
		})
	}
}

func TestFailedReloadChangesNothingAndSaysWhy(t *testing.T) {
	oracle := harness.NewOracle()
	listen, sink := harness.Address(t), harness.NewSink(t, oracle.Observe)
	good := relayPipeline("main", listen, sink.Address)
	d := harness.Start(t, good)
	conn := harness.Dial(t, listen)
	for _, c := range []struct{ config, why string }{
		{good + "flter = []", `did you mean \"filter\"`},
		{`data_dir = "elsewhere"` + good, "data_dir cannot change in a reload"},
		{good + `queue = "wal"`, `the queue of pipeline \"main\" cannot change`},
		{relayPipeline("main", listen, harness.Address(t)) + relayPipeline("new", sink.Address, sink.Address), "address already in use"},
	} {
		if d.Reload(c.config) || !strings.Contains(d.Log(), c.why) {
			t.Errorf("the reload did not fail with %q", c.why)
		}
		if err := oracle.Send(conn, 0, 10, 100); err != nil {
			t.Fatal(err)
		}
		oracle.ExactlyOnce(t)
	}
	if floor, size := d.Metric("pipeline_queue_memory_floor_bytes"), d.Metric("pipeline_budget_bytes", `budget="queues"`); floor != float64(int64(size)/2) {
		t.Errorf("the floor is %v of %v: the failed reload left an account", floor, size)
	}
	d.Stop()
}

func TestReloadHandsAPortToAChangedListenerOrBack(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	listen, other, sink := harness.Address(t), harness.Address(t), harness.NewSink(t, oracle.Observe)
	config := func(inputs string) string {
		return fmt.Sprintf("[[pipeline]]\nname = 'main'\ninput = [%s]\noutput = [{ type = 'tcp', address = %q }]", inputs, sink.Address)
	}
	d := harness.Start(t, config(fmt.Sprintf("{ type = 'tcp', listen = %q }", listen)))
	post := func() {
		t.Helper()
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		if status, err := oracle.Post(client, "http://"+listen, 0, 5, 100); status != http.StatusOK {
			t.Fatalf("got %d, %v", status, err)
		}
		oracle.ExactlyOnce(t)
	}
	if !d.Reload(config(fmt.Sprintf("{ type = 'http', listen = %q }", listen))) {
		t.Fatal("the port was not handed over")
	}
	post()

	// The second listener fails only after the first has taken the port.
	twice := "{ type = 'tcp', name = 'a', listen = %[1]q }, { type = 'tcp', name = 'b', listen = %q }, { type = 'tcp', listen = %q }"
	if d.Reload(config(fmt.Sprintf(twice, listen, strings.Replace(listen, "127.0.0.1", "localhost", 1), other))) {
		t.Fatal("two listeners share a port")
	}
	post()
	if conn, err := net.Dial("tcp", other); err == nil {
		_ = conn.Close()
		t.Error("the failed reload left a listener open")
	}
	d.Stop()
}

func TestPendingLingerDoesNotDelayAReload(t *testing.T) {
	moved, removed := harness.NewOracle(), new(atomic.Int64)
	listen, sink := harness.Address(t), harness.NewSink(t, moved.Observe)
	config := func(outputs string, addresses ...any) string {
		return fmt.Sprintf("[[pipeline]]\nname = 'main'\ninput = [{ type = 'tcp', listen = %q }]\n", listen) + fmt.Sprintf(outputs, addresses...)
	}
	d := harness.Start(t, config(`output = [
  { type = "tcp", name = "moved", address = %q, batch.linger = "1h" },
  { type = "tcp", name = "removed", address = %q, batch.linger = "1h" }]`,
		harness.Address(t), harness.NewSink(t, func([]byte) { removed.Add(1) }).Address))
	if err := moved.Send(harness.Dial(t, listen), 0, 3, 100); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(6, "pipeline_queue_lag_events")
	if !d.Reload(config(`output = [{ type = "tcp", name = "moved", address = %q }]`, sink.Address)) {
		t.Fatal("the reload failed")
	}
	moved.ExactlyOnce(t)
	harness.Eventually(t, "the removed output's last events", func() bool { return removed.Load() == 3 })
	d.Stop()
}

func TestNewcomerDeliversWhileItsFloorIsBorrowedAndFloorsFollow(t *testing.T) {
	oracle := harness.NewOracle()
	first, second, sink, healthy := harness.Address(t), harness.Address(t), harness.NewSink(t, oracle.Observe), harness.NewSink(t, oracle.Observe)
	sink.Stall()
	alone := `memory.queues = "4MiB"` + relayPipeline("first", first, sink.Address)
	d := harness.Start(t, alone)
	var flood sync.WaitGroup
	conn := harness.Dial(t, first)
	flood.Go(func() {
		if err := oracle.Send(conn, 0, 20_000, 1000); err != nil {
			t.Error(err)
		}
	})
	d.AwaitMetric(3.5*(1<<20), "pipeline_queue_memory_used_bytes")
	if !d.Reload(alone + relayPipeline("second", second, healthy.Address)) {
		t.Fatal("the reload failed")
	}
	if floor := d.Metric("pipeline_queue_memory_floor_bytes", `pipeline="first"`); floor != 1<<20 {
		t.Errorf("with two queues the floor is %v", floor)
	}
	if err := oracle.Send(harness.Dial(t, second), 1, 1, 900<<10); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(1, "pipeline_output_events_total", `pipeline="second"`)
	sink.Resume()
	flood.Wait()
	oracle.ExactlyOnce(t)
	d.Stop()
}
