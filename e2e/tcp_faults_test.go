package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// tcpToStdout is a config whose tcp input has the given further settings.
func tcpToStdout(address, settings string) string {
	return fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "faults"
output = [{ type = "stdout" }]
[[pipeline.input]]
type = "tcp"
listen = %q
%s
`, address, settings)
}

type printedEvent struct {
	Message string
	Tags    []string
}

func awaitPrintedEvents(t *testing.T, d *harness.Daemon, count int) (events []printedEvent) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(count, " events"), func() bool { return strings.Count(d.Stdout(), "\n") >= count })
	for line := range strings.Lines(d.Stdout()) {
		var e printedEvent
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	if len(events) != count {
		t.Fatalf("got %d events, want %d", len(events), count)
	}
	return events
}

func writeToConn(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
}

func TestAnEndlessLineIsTruncatedInConstantMemory(t *testing.T) {
	t.Parallel()
	address := harness.Address(t)
	d := harness.Start(t, tcpToStdout(address, ""))
	conn, mebibyte := harness.Dial(t, address), strings.Repeat("x", 1<<20)
	for range 500 {
		writeToConn(t, conn, mebibyte)
	}
	writeToConn(t, conn, "\nnext\n")
	events := awaitPrintedEvents(t, d, 2)
	if events[0].Message != mebibyte || !slices.Equal(events[0].Tags, []string{"_truncated"}) || events[1].Message != "next" {
		t.Errorf("got %d bytes tagged %v, and then %.20q", len(events[0].Message), events[0].Tags, events[1].Message)
	}
	d.AwaitMetric(1, "pipeline_dropped_events_total", `reason="TRUNCATED"`)
	d.AwaitLog("reason=TRUNCATED")
	d.CheckMemory(64)
	d.Stop()
}

func TestJSONNestedTooDeepOverTCPIsKeptAsText(t *testing.T) {
	address := harness.Address(t)
	d := harness.Start(t, tcpToStdout(address, `codec = "json"`))
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	writeToConn(t, harness.Dial(t, address), nested(512)+"\n"+nested(513)+"\n"+nested(100_000)+"\n")
	events := awaitPrintedEvents(t, d, 3)
	if events[0].Tags != nil {
		t.Errorf("512 levels are tagged %v", events[0].Tags)
	}
	for i, depth := range []int{513, 100_000} {
		if e := events[i+1]; e.Message != nested(depth) || !slices.Equal(e.Tags, []string{"_jsonparsefailure"}) {
			t.Errorf("%d levels gave %.20q, tagged %v", depth, e.Message, e.Tags)
		}
	}
	d.Stop()
}

func TestATCPClientThatSendsNothingIsClosedOnlyByIdleTimeout(t *testing.T) {
	patient, strict := harness.Address(t), harness.Address(t)
	d := harness.Start(t, tcpToStdout(patient,
		fmt.Sprintf("[[pipeline.input]]\ntype = 'tcp'\nname = 'strict'\nlisten = %q\nidle_timeout = '200ms'", strict)))
	kept, closed := harness.Dial(t, patient), harness.Dial(t, strict)
	harness.Dial(t, patient) // and this one holds up no shutdown
	_ = closed.SetReadDeadline(time.Now().Add(harness.Patience))
	if _, err := io.ReadAll(closed); err != nil {
		t.Fatal(err)
	}
	writeToConn(t, kept, "at last\n")
	awaitPrintedEvents(t, d, 1)
	d.Stop()
}

func TestTCPConnectionsWaitWhenDescriptorsRunOut(t *testing.T) {
	const connections = 200
	address, oracle := harness.Address(t), harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	d := harness.New(t, relayPipeline("relay", address, sink.Address))
	d.Prepare = func(command *exec.Cmd) {
		command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 64 && exec "$@"`, "sh"}, command.Args...)
	}
	d.Start()
	conns := make([]net.Conn, connections)
	for stream := range conns {
		conns[stream] = harness.Dial(t, address)
		if err := oracle.Send(conns[stream], stream, 10, 100); err != nil {
			t.Fatal(err)
		}
	}
	d.AwaitLog("running out of file descriptors; raise its limit")
	d.AwaitMetric(1, "pipeline_output_events_total") // the output and the admin listener still get theirs
	for _, conn := range conns {
		_ = conn.Close()
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestATCPPortInUseStopsTheStartWithAdvice(t *testing.T) {
	address := harness.Address(t)
	first := harness.Start(t, tcpToStdout(address, ""))
	second := harness.New(t, tcpToStdout(address, ""))
	second.Launch()
	if second.Wait() != 1 {
		t.Errorf("the exit status is %d, want 1", second.Wait())
	}
	second.AwaitLog("cannot listen on " + address + ": address already in use; stop what is using it")

	// The port is free again at once, although a connection to it lingers.
	writeToConn(t, harness.Dial(t, address), "one\n")
	awaitPrintedEvents(t, first, 1)
	first.Stop()
	second.Start()
	second.Stop()
}

func TestAWrongCertificateIsRefusedUntilSIGHUPTrustsIt(t *testing.T) {
	address, known, unknown := harness.Address(t), tlstest.New(t), tlstest.New(t)
	config := tcpToStdout(address,
		fmt.Sprintf("tls = { cert = %q, key = %q, ca = %q, require_client_cert = true }", known.Cert, known.Key, known.CA))
	d := harness.Start(t, config)
	dial := func(identity tlstest.Authority) net.Conn {
		return tls.Client(harness.Dial(t, address), &tls.Config{
			ServerName: "127.0.0.1", RootCAs: known.Config.RootCAs, MinVersion: tls.VersionTLS12,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &identity.Config.Certificates[0], nil
			},
		})
	}
	_, _ = io.WriteString(dial(unknown), "refused\n") // the refusal may come first
	d.AwaitLog("certificate signed by unknown authority")
	writeToConn(t, harness.Dial(t, address), "not even TLS\n")
	established := dial(known)
	writeToConn(t, established, "trusted\n")
	awaitPrintedEvents(t, d, 1)

	if err := os.Rename(unknown.CA, known.CA); err != nil || !d.Reload(config) {
		t.Fatalf("the certificates were not replaced: %v", err)
	}
	writeToConn(t, established, "trusted\n")
	writeToConn(t, dial(unknown), "trusted\n")
	for _, e := range awaitPrintedEvents(t, d, 3) {
		if e.Message != "trusted" {
			t.Errorf("got %q", e.Message)
		}
	}
	d.Stop()
}

func TestTLSConnectionsWaitOutAStallUnderTheLimit(t *testing.T) {
	t.Parallel()
	address, oracle, authority := harness.Address(t), harness.NewOracle(), tlstest.New(t)
	sink := harness.NewSink(t, oracle.Observe)
	sink.Stall()
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
memory.inputs = "1MiB"
[[pipeline]]
name = "tls"
input = [{ type = "tcp", listen = %q, tls = { cert = %q, key = %q } }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, address, authority.Cert, authority.Key, sink.Address))
	config := authority.Config.Clone()
	config.ServerName = "127.0.0.1"
	var senders sync.WaitGroup
	for stream := range harness.Scale(100, 500) {
		conn := tls.Client(harness.Dial(t, address), config)
		senders.Go(func() {
			defer conn.Close()
			if err := oracle.Send(conn, stream, 1000, 1000); err != nil {
				t.Error(err)
			}
		})
	}
	awaitStatusText(t, d, "connections are waiting for memory")
	d.AwaitMetric(0.5, "pipeline_input_paused_seconds_total")
	sink.Resume()
	senders.Wait()
	oracle.ExactlyOnce(t)
	d.CheckMemory(64)
	d.Stop()
}
