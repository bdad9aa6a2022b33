package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	lumber "github.com/elastic/go-lumber/client/v2"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// The small size has as many clients for each MiB of the inputs budget as the full one.
func TestAFleetOfTLSBeatsClientsConnectsAndStaysUnderTheLimitWhenBusy(t *testing.T) {
	t.Parallel()
	clients, limit := harness.Scale(260, 2000), harness.Scale[int64](64, 256)
	address, authority := harness.Address(t), tlstest.New(t)
	var delivered atomic.Int64
	sink := harness.NewSink(t, func([]byte) { delivered.Add(1) })
	sink.Stall()
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "%dMiB"
[[pipeline]]
name = "fleet"
input = [{ type = "beats", listen = %q, tls = { cert = %q, key = %q } }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, limit, address, authority.Cert, authority.Key, sink.Address))
	config := authority.Config.Clone()
	config.DynamicRecordSizingDisabled = true // so that every record is of the largest size
	conns := make([]*tls.Conn, clients)
	for i := range conns {
		conns[i] = tls.Client(harness.Dial(t, address), config)
		if err := conns[i].Handshake(); err != nil {
			t.Fatal(err)
		}
	}
	d.AwaitMetric(float64(clients), "pipeline_input_connections")

	window := make([]any, 16)
	for i := range window {
		window[i] = fmt.Appendf(nil, `{"message":%q}`, strings.Repeat("x", 8<<10))
	}
	var senders sync.WaitGroup
	for _, conn := range conns {
		senders.Go(func() {
			client, err := lumber.NewSyncClientWithConn(conn, lumber.Timeout(harness.Patience), lumber.CompressionLevel(0),
				lumber.JSONEncoder(func(encoded any) ([]byte, error) { return encoded.([]byte), nil }))
			if err == nil {
				_, err = client.Send(window)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	d.AwaitMetric(0.2, "pipeline_input_paused_seconds_total")
	sink.Resume()
	senders.Wait()
	harness.Eventually(t, "every event", func() bool { return delivered.Load() == int64(clients*len(window)) })
	d.CheckMemory(limit)
	d.Stop()
}

func TestUnfinishedLinesLeaveDiskToANeighbourAndFinishEvenOnAFullDisk(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a small disk needs Linux")
	}
	const senders, length = 40, 500_000
	for _, fullDisk := range []bool{false, true} {
		disk, address, neighbourAddress := harness.SmallDisk(t, 16), harness.Address(t), harness.Address(t)
		var whole, neighbours atomic.Int64
		sink := harness.NewSink(t, func(line []byte) {
			if len(line) == length {
				whole.Add(1)
			} else {
				neighbours.Add(1)
			}
		})
		d := harness.New(t, fmt.Sprintf(`
data_dir = %[1]q
memory.limit = "64MiB"
[[pipeline]]
name = "long"
input = [{ type = "tcp", listen = %[2]q }]
output = [{ type = "tcp", address = %[4]q, codec = "line" }]
[[pipeline]]
name = "neighbour"
queue = "wal"
input = [{ type = "tcp", listen = %[3]q }]
output = [{ type = "tcp", address = %[4]q, codec = "line" }]
`, disk, address, neighbourAddress, sink.Address))
		d.Prepare = func(command *exec.Cmd) { command.Env = append(command.Env, "TMPDIR="+disk) }
		d.Start()
		filler := filepath.Join(disk, "filler")
		if fullDisk && os.WriteFile(filler, make([]byte, 17<<20), 0o600) == nil {
			t.Fatal("the disk did not fill")
		}
		finish := make(chan struct{})
		for range senders {
			conn := harness.Dial(t, address)
			go func() {
				_, _ = io.WriteString(conn, strings.Repeat("x", length))
				<-finish
				_, _ = io.WriteString(conn, "\n")
			}()
		}
		awaitStatusText(t, d, "fit neither in memory nor on disk")
		if !fullDisk {
			writeToConn(t, harness.Dial(t, neighbourAddress), strings.Repeat(strings.Repeat("y", 999)+"\n", 2000))
			harness.Eventually(t, "the neighbour's events", func() bool { return neighbours.Load() == 2000 })
		}
		close(finish)
		harness.Eventually(t, "every long line", func() bool { return whole.Load() == senders })
		d.CheckMemory(64)
		_ = os.Remove(filler)
		d.Stop()
	}
}

func TestConnectionsLeaveDescriptorsToANeighbourAndItsWAL(t *testing.T) {
	greedy, modest, oracle := harness.Address(t), harness.Address(t), harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	d := harness.New(t, fmt.Sprintf(`
[[pipeline]]
name = "greedy"
input = [{ type = "beats", listen = %q }]
output = [{ type = "stdout" }]
[[pipeline]]
name = "modest"
queue = "wal"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, greedy, modest, sink.Address))
	d.Prepare = func(command *exec.Cmd) {
		command.Path = "/bin/sh"
		command.Args = append([]string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}, command.Args...)
	}
	d.Start()
	var conns []net.Conn
	for range 300 {
		conns = append(conns, harness.Dial(t, greedy))
	}
	awaitStatusText(t, d, "running out of file descriptors")
	for stream := range 20 {
		if err := oracle.Send(harness.Dial(t, modest), stream, 10, 100); err != nil {
			t.Fatal(err)
		}
	}
	oracle.ExactlyOnce(t)
	for _, conn := range conns {
		_ = conn.Close()
	}
	d.Stop()
}

func TestAnExpiredCertificateIsInStatusAndMetricsUntilItIsRenewed(t *testing.T) {
	const metric = "pipeline_tls_certificate_expiry_timestamp_seconds"
	end := time.Now().Add(-time.Hour)
	expired, renewed := tlstest.NewValid(t, end.Add(-time.Hour), end), tlstest.New(t)
	config := tcpToStdout(harness.Address(t), fmt.Sprintf("tls = { cert = %q, key = %q }", expired.Cert, expired.Key))
	d := harness.Start(t, config)
	awaitStatusText(t, d, "expired on")
	if got := d.Metric(metric); got != float64(end.Unix()) {
		t.Errorf("the metric is %v, want %d", got, end.Unix())
	}
	if err := errors.Join(os.Rename(renewed.Cert, expired.Cert), os.Rename(renewed.Key, expired.Key)); err != nil || !d.Reload(config) {
		t.Fatalf("the certificate was not replaced: %v", err)
	}
	if status := d.Command("status").Stdout; strings.Contains(status, "expired on") || d.Metric(metric) < float64(time.Now().Unix()) {
		t.Errorf("after the renewal the metric is %v, and status says:\n%s", d.Metric(metric), status)
	}
	d.Stop()
}
