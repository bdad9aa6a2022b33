package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// startEdge starts a node that forwards what is posted to the URL that it returns.
func startEdge(t *testing.T, name, queue, forwardKeys string) (d *harness.Daemon, url string) {
	t.Helper()
	listen := harness.Address(t)
	return harness.Start(t, edgeConfig(name, queue, listen, forwardKeys)), "http://" + listen
}

func edgeConfig(name, queue, listen, forwardKeys string) string {
	return fmt.Sprintf(`node = %q
[[pipeline]]
name = "web"
queue = %q
input = [{ type = "http", listen = %q }]
[[pipeline.output]]
type = "forward"
frontier_interval = "20ms"
%s
`, name, queue, listen, forwardKeys)
}

// edgeFleet is three edges and their aggregator, with the senders' and the consumer's records.
type edgeFleet struct {
	t          *testing.T
	random     *rand.Rand
	oracle     *harness.Oracle
	aggregator *pulledNode
	edges      [3]*harness.Daemon
	urls       [3]string
	delivered  []string // each event when it first came
	seen       map[string]bool
}

// consume polls once, and acknowledges. It fails quietly while the aggregator is down.
func (f *edgeFleet) consume() {
	a, err := httpPost(f.aggregator.output+"/poll", nil)
	if err != nil || a.status != http.StatusOK {
		return
	}
	for line := range strings.FieldsSeq(a.body) {
		f.oracle.Observe([]byte(line))
		if !f.seen[line] {
			f.seen[line], f.delivered = true, append(f.delivered, line)
		}
	}
	_, _ = httpPost(f.aggregator.output+"/ack/"+a.header.Get("Pipeline-Delivery"), nil)
}

// storm kills every node so many times, in random order and under load, and then lets all drain.
func (f *edgeFleet) storm(times int) {
	ctx, stop := context.WithCancel(f.t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	repeat := func(step func()) {
		clients.Go(func() {
			for pace := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-pace {
				step()
			}
		})
	}
	var acknowledged [3]atomic.Int64
	for i, url := range f.urls {
		repeat(func() {
			if status, _ := f.oracle.Post(oneShotClient(harness.Patience), url, i, 5, 60); status == http.StatusOK {
				acknowledged[i].Add(1)
			}
		})
	}
	repeat(f.consume)
	letEachEdgeTakeMore := func() {
		for i := range acknowledged {
			goal := acknowledged[i].Load() + 1 + f.random.Int64N(15)
			harness.Eventually(f.t, "an edge to take events", func() bool { return acknowledged[i].Load() >= goal })
		}
	}
	nodes := append(f.edges[:], f.aggregator.Daemon)
	for range times {
		for _, victim := range f.random.Perm(len(nodes)) {
			letEachEdgeTakeMore()
			nodes[victim].Kill()
			nodes[victim].Start()
		}
	}
	letEachEdgeTakeMore()
	stop()
	clients.Wait()
	harness.Eventually(f.t, "every acknowledged event", func() bool { f.consume(); return f.oracle.Report().Missing == 0 })
}

// stepClockBack leaves a stopped edge's log as it would be if its clock had been ahead until now. A
// test may not set the machine's clock.
func (f *edgeFleet) stepClockBack(edge int, by time.Duration) {
	log, err := wal.Open(wal.Options{Dir: filepath.Join(f.edges[edge].Dir, "data/wal/web")})
	if err != nil {
		f.t.Fatal(err)
	}
	text, number := f.oracle.Issue(nil, edge, 60)
	batch, ahead := event.NewBatch(nil), time.Now().Add(by)
	batch.SetContext(ahead, nil)
	batch.AppendLine(text, 0)
	err = log.Append(wal.Entry{Stamp: event.Stamp{Time: ahead.UnixNano()}, Count: 1}, batch.Span().Records, wal.Normal, nil)
	if err := errors.Join(err, log.Close()); err != nil {
		f.t.Fatal(err)
	}
	f.oracle.Expect(edge, number, 1)
}

// loggedInTimeOrder returns the events in the stopped aggregator's log, sorted as the merge should.
func (f *edgeFleet) loggedInTimeOrder() (messages []string) {
	must := func(err error) {
		if err != nil {
			f.t.Fatal(err)
		}
	}
	log, err := wal.Open(wal.Options{Dir: filepath.Join(f.aggregator.Dir, "data/wal/all"), ReadOnly: true})
	must(err)
	defer log.Close()
	var entries []wal.Entry
	for e, err := log.Read(0); !errors.Is(err, io.EOF); e, err = log.Read(e.Next) {
		must(err)
		entries = append(entries, e)
	}
	slices.SortStableFunc(entries, func(a, b wal.Entry) int {
		return cmp.Or(cmp.Compare(a.Stamp.Time, b.Stamp.Time), cmp.Compare(a.Stamp.Writer, b.Stamp.Writer))
	})
	for _, entry := range entries {
		packed, err := io.ReadAll(log.Payload(entry))
		must(err)
		span, err := event.Unpack(packed)
		must(err)
		for e := range event.Events(span) {
			messages = append(messages, e.Message().String())
		}
	}
	return messages
}

func TestThreeEdgesAndAnAggregatorKilledAtRandomLogEachEventOnceAndDeliverInTimeOrder(t *testing.T) {
	t.Parallel()
	f := &edgeFleet{t: t, random: rand.New(rand.NewPCG(5, 5)), oracle: harness.NewOracle(), seen: map[string]bool{}}
	f.aggregator = startPulledNode(t, pulledKeys{
		pipeline: walQueue + "\nwal.retain = \"1h\"",
		output:   "order = \"time\"\nwriters = [\"edge-0/web\", \"edge-1/web\", \"edge-2/web\"]\nmax_in_flight = 1\nack_timeout = \"1s\"",
	})
	for i := range f.edges {
		f.edges[i], f.urls[i] = startEdge(t, fmt.Sprint("edge-", i), "wal", fmt.Sprintf("url = %q", f.aggregator.input))
	}
	f.storm(harness.Scale(1, 12))

	f.edges[0].Kill()
	if err := os.RemoveAll(filepath.Join(f.edges[0].Dir, "data")); err != nil {
		t.Fatal(err)
	}
	f.edges[0].Start()
	f.edges[1].Kill()
	f.stepClockBack(1, harness.Scale(time.Second, 10*time.Second))
	f.edges[1].Start()
	f.storm(harness.Scale(1, 6))

	f.oracle.AtLeastOnce(t)
	for _, edge := range f.edges {
		edge.Stop()
	}
	f.aggregator.Stop()
	logged := f.loggedInTimeOrder()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(logged)))); distinct != len(logged) {
		t.Errorf("the log holds %d events, of which %d differ", len(logged), distinct)
	}
	// What follows the last acknowledged event need not have been delivered yet.
	if len(logged) < len(f.delivered) || !slices.Equal(f.delivered, logged[:len(f.delivered)]) {
		t.Errorf("the %d events delivered are not the first of the %d logged, in time order", len(f.delivered), len(logged))
	}
}

func TestForwardWaitsOutWrongCredentialsAndKeepsMetadataOverTLS(t *testing.T) {
	authority := tlstest.New(t)
	aggregator := startPulledNode(t, pulledKeys{
		pipeline: walQueue,
		input:    fmt.Sprintf("tls = { cert = %q, key = %q }\nauth.token = \"right-token\"", authority.Cert, authority.Key),
		output:   "order = \"time\"\nwriters = [\"edge/web\"]\nformat = \"%{@metadata.path}:%{message}\"",
	})
	edge, url := startEdge(t, "edge", "memory", fmt.Sprintf("url = %q\ntls.ca = %q\nauth.token = \"wrong-token\"\nwhen = 'message != \"skipped\"'",
		strings.Replace(aggregator.input, "http", "https", 1), authority.CA))
	expectPost(t, 200, "ok", url+"/shop", "one\nskipped\ntwo\nskipped")
	edge.AwaitLog("check the credentials")
	config, err := os.ReadFile(filepath.Join(edge.Dir, "pipelines.toml"))
	if err != nil || !edge.Reload(strings.Replace(string(config), "wrong-token", "right-token", 1)) {
		t.Fatalf("the edge was not reloaded: %v", err)
	}
	aggregator.expectEvents("/shop:one", "/shop:two")
	if logs := edge.Log() + aggregator.Log(); strings.Contains(logs, "-token") {
		t.Error("a token was logged")
	}

	// Memory queues number their events from 0 again, which must not pass for a repeat.
	edge.AwaitMetric(2, "pipeline_output_events_total")
	edge.Kill()
	edge.Start()
	expectPost(t, 200, "ok", url+"/shop", "three")
	aggregator.expectEvents("/shop:three")
	edge.Stop()
	aggregator.Stop()
}

func TestAnAggregatorWhoseWALIsFullStillHearsTheEdgeThatItWaitsFor(t *testing.T) {
	oracle := harness.NewOracle()
	sink, listen := harness.NewSink(t, oracle.Observe), harness.Address(t)
	aggregator := harness.Start(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "all"
queue = "wal"
wal.max_size = "2MiB"
input = [{ type = "http", listen = %q, wait = "50ms" }]
output = [{ type = "tcp", address = %q, order = "time", writers = ["busy/web", "absent/web"] }]
`, listen, sink.Address))
	post := func(url string, stream int) {
		if status, err := oracle.Post(oneShotClient(harness.Patience), url, stream, 500, 1000); status != http.StatusOK {
			t.Fatalf("got %d, %v", status, err)
		}
	}
	toAggregator := fmt.Sprintf("url = %q", "http://"+listen)
	absent, absentURL := startEdge(t, "absent", "wal", fmt.Sprintf("url = %q", "http://"+harness.Address(t)))
	busy, busyURL := startEdge(t, "busy", "wal", toAggregator)
	for range harness.Scale(8, 100) {
		post(absentURL, 0)
		post(busyURL, 1)
	}
	aggregator.AwaitMetric(1, "pipeline_input_rejections_total", `reason="WAL_FULL"`)
	absent.Kill()
	absent.Configure(edgeConfig("absent", "wal", strings.TrimPrefix(absentURL, "http://"), toAggregator))
	absent.Start()

	oracle.ExactlyOnce(t)
	if late := aggregator.Metric("pipeline_order_late_events_total"); late > 0 {
		t.Errorf("%v events were late", late)
	}
	aggregator.CheckMemory(64)
	for _, d := range []*harness.Daemon{absent, busy, aggregator} {
		d.Stop()
	}
}
