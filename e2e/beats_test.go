package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	lumber "github.com/elastic/go-lumber/client/v2"

	"github.com/pipeline/pipeline/e2e/harness"
)

// beatsRelay is a daemon that takes Beats events to a sink, which starts stalled.
type beatsRelay struct {
	*harness.Daemon
	t       *testing.T
	address string
	oracle  *harness.Oracle
	sink    *harness.Sink
}

func startBeatsRelay(t *testing.T, keepalive time.Duration) beatsRelay {
	r := beatsRelay{t: t, address: harness.Address(t), oracle: harness.NewOracle()}
	r.sink = harness.NewSink(t, r.oracle.Observe)
	r.sink.Stall()
	r.Daemon = harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "beats"
input = [{ type = "beats", listen = %q, keepalive_interval = "%v" }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, r.address, keepalive, r.sink.Address))
	return r
}

// window issues events of about 1 KiB, and returns them with the function that expects them. Half
// of each is noise, so that a compressed window is large too.
func (r beatsRelay) window(stream, count int) (events []any, expect func()) {
	last, noise := 0, rand.New(rand.NewPCG(uint64(stream), uint64(count)))
	for range count {
		var text []byte
		text, last = r.oracle.Issue([]byte(`{"message":"`), stream, 500)
		for text = append(text, `","noise":"`...); len(text) < 1010; {
			text = strconv.AppendUint(text, noise.Uint64(), 36)
		}
		events = append(events, append(text, `"}`...))
	}
	return events, func() { r.oracle.Expect(stream, last+1-count, count) }
}

// dial connects a client of which odd streams are compressed.
func (r beatsRelay) dial(stream int, timeout time.Duration) *lumber.Client {
	client, err := lumber.NewWithConn(harness.Dial(r.t, r.address), lumber.Timeout(timeout), lumber.CompressionLevel(stream%2),
		lumber.JSONEncoder(func(encoded any) ([]byte, error) { return encoded.([]byte), nil }))
	if err != nil {
		r.t.Fatal(err)
	}
	return client
}

// send sends windows, pipelined for every other pair of streams, and returns once all are answered.
func (r beatsRelay) send(client *lumber.Client, stream, windows, size int) {
	var answers sync.WaitGroup
	pipelined, _ := lumber.NewAsyncClientWith(client, 2)
	defer pipelined.Close()
	synchronous, _ := lumber.NewSyncClientWith(client)
	for range windows {
		events, expect := r.window(stream, size)
		answers.Add(1)
		answered := func(sequence uint32, err error) {
			defer answers.Done()
			if err != nil || int(sequence) != size {
				r.t.Errorf("stream %d was acknowledged %d events of %d: %v", stream, sequence, size, err)
				return
			}
			expect()
		}
		if stream/2%2 == 1 {
			_ = pipelined.Send(answered, events) // which is told of the error too
		} else {
			n, err := synchronous.Send(events)
			answered(uint32(n), err)
		}
	}
	answers.Wait()
}

// fill pauses the input until the sink resumes, by a client that the group waits for.
func (r beatsRelay) fill(clients *sync.WaitGroup) {
	const stream = 1000
	client := r.dial(stream, harness.Patience)
	clients.Go(func() { r.send(client, stream, 20, 2048) })
	r.AwaitMetric(0.5, "pipeline_input_paused_seconds_total")
}

func TestBeatsClientsOutlastAStallLongerThanTheirTimeout(t *testing.T) {
	t.Parallel()
	keepalive, timeout := harness.Scale(100*time.Millisecond, 5*time.Second), harness.Scale(3*time.Second, 8*time.Second)
	r := startBeatsRelay(t, keepalive)
	var clients sync.WaitGroup
	r.fill(&clients)
	for stream := range 4 {
		client := r.dial(stream, timeout)
		clients.Go(func() { r.send(client, stream, 5, 10) })
	}
	r.AwaitMetric(r.Metric("pipeline_input_paused_seconds_total")+timeout.Seconds()*1.25, "pipeline_input_paused_seconds_total")
	r.sink.Resume()
	clients.Wait()
	r.oracle.ExactlyOnce(t)
	r.Stop()
}

func TestManyBeatsClientsWithLargeWindowsStayUnderTheLimit(t *testing.T) {
	t.Parallel()
	count := harness.Scale(40, 200)
	r := startBeatsRelay(t, 5*time.Second)
	var clients sync.WaitGroup
	for stream := range count {
		client := r.dial(stream, harness.Patience)
		clients.Go(func() { r.send(client, stream, harness.Scale(1, 2), 2048) })
	}
	r.AwaitMetric(harness.Scale(1.0, 15.0), "pipeline_input_paused_seconds_total")
	r.sink.Resume()
	clients.Wait()
	r.oracle.ExactlyOnce(t)
	r.CheckMemory(64)
	r.Stop()
}

func TestBeatsClientsThatTimeOutAndReconnectLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	r := startBeatsRelay(t, 200*time.Millisecond)
	r.sink.Resume()
	r.send(r.dial(0, harness.Patience), 0, 1, 2048)
	r.oracle.ExactlyOnce(t)
	awaitInputConnections(t, r.Daemon, 0)
	idle := holdingsOf(r.Daemon)

	r.sink.Stall()
	var filler sync.WaitGroup
	r.fill(&filler)
	var timeouts atomic.Int64
	for round := range harness.Scale(5, 50) {
		var clients sync.WaitGroup
		for i := range 20 {
			stream := 2000 + round*20 + i
			client, _ := lumber.NewSyncClientWith(r.dial(stream, 50*time.Millisecond))
			clients.Go(func() {
				defer client.Close()
				events, expect := r.window(stream, 100)
				if _, err := client.Send(events); err != nil {
					timeouts.Add(1)
				} else {
					expect()
				}
			})
		}
		clients.Wait()
	}
	t.Logf("%d clients timed out", timeouts.Load())
	if timeouts.Load() == 0 {
		t.Error("none did")
	}
	_ = harness.Dial(t, r.address).Close() // one that gives up before it has sent a byte
	awaitInputConnections(t, r.Daemon, 1)  // although the input is still paused

	r.sink.Resume()
	filler.Wait()
	r.oracle.AtLeastOnce(t)
	awaitNothingLeft(t, r.Daemon, idle)
	r.CheckMemory(64)
	r.Stop()
}
