package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestSlowHTTPBodiesLeaveANeighbourItsDescriptorsAndStatusNamesTheCause(t *testing.T) {
	oracle := harness.NewOracle()
	sink, slow, healthy := harness.NewSink(t, oracle.Observe), harness.Address(t), harness.Address(t)
	d := harness.New(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "http", listen = %q }]
output = [{ type = "stdout" }]
[[pipeline]]
name = "neighbour"
queue = "wal"
input = [{ type = "http", listen = %q }]
output = [{ type = "tcp", address = %q }]
`, slow, healthy, sink.Address))
	d.Prepare = func(command *exec.Cmd) {
		command.Args = []string{"sh", "-c", `ulimit -n 100 && exec "$0" run`, command.Path}
		command.Path = "/bin/sh"
	}
	d.Start()
	for range 110 {
		_, _ = io.WriteString(harness.Dial(t, slow), "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 200\r\n\r\na\n")
	}
	harness.Eventually(t, "status names the cause", func() bool { return strings.Contains(d.Command("status").Stdout, "DESCRIPTOR_LIMIT") })
	if status, err := oracle.Post(oneShotClient(harness.Patience), "http://"+healthy, 0, 10, 100); status != 200 {
		t.Fatalf("the neighbour answered %d, %v", status, err)
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestARequestAboveItsPipelinesFloorIsTakenBesideAStuckNeighbour(t *testing.T) {
	var delivered atomic.Int64
	stuck, healthy := harness.Address(t), harness.Address(t)
	sink := harness.NewSink(t, func([]byte) { delivered.Add(1) })
	config := fmt.Sprintf(`memory.limit = "64MiB"
shutdown_timeout = "1s"
[[pipeline]]
name = "healthy"
input = [{ type = "http", listen = %q, wait = "100ms" }]
output = [{ type = "tcp", address = %q }]
`, healthy, sink.Address) + relayPipeline("stuck", stuck, harness.Address(t))
	for i := range 8 { // to lower the floors
		config += relayPipeline(fmt.Sprint("idle", i), harness.Address(t), sink.Address)
	}
	d := harness.Start(t, config)
	conn := harness.Dial(t, stuck)
	go func() { _, _ = conn.Write(bytes.Repeat([]byte(strings.Repeat("x", 999)+"\n"), 30_000)) }()
	d.AwaitLog("senders are being slowed")
	harness.Eventually(t, "the neighbour to be stuck", func() bool { return strings.Contains(d.Command("status").Stdout, "STUCK") })

	// A zstd stream of unknown size needs 1.6 MiB to be inflated, as every request of a forward output does.
	var body bytes.Buffer
	w, _ := zstd.NewWriter(&body)
	_, _ = io.WriteString(w, strings.Repeat(strings.Repeat("y", 999)+"\n", 900))
	_ = w.Close()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+healthy, &body)
	request.Header.Set("Content-Encoding", "zstd")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Fatalf("got %s: %s", response.Status, answer)
	}
	harness.Eventually(t, "the events", func() bool { return delivered.Load() == 900 })
	d.CheckMemory(64)
}
