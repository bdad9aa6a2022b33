package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/racemode"
)

// tcpRelay is a daemon that takes lines from a TCP input to a sink with an oracle.
type tcpRelay struct {
	*harness.Daemon
	address string
	oracle  *harness.Oracle
	sink    *harness.Sink
}

func startTCPRelay(t *testing.T, settings string) tcpRelay {
	r := tcpRelay{address: harness.Address(t), oracle: harness.NewOracle()}
	r.sink = harness.NewSink(t, r.oracle.Observe)
	r.Daemon = harness.Start(t, settings+relayPipeline("relay", r.address, r.sink.Address))
	return r
}

func awaitInputConnections(t *testing.T, d *harness.Daemon, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(want, " open connections"), func() bool {
		return d.Metric("pipeline_input_connections") == float64(want)
	})
}

// awaitNothingLeft waits until the daemon has no bytes charged, and no more of the rest than when idle.
func awaitNothingLeft(t *testing.T, d *harness.Daemon, idle daemonHoldings) {
	t.Helper()
	var now daemonHoldings
	defer func() { t.Logf("at the start %+v, at the end %+v", idle, now) }()
	harness.Eventually(t, "descriptors, goroutines and budgets to return", func() bool {
		now = holdingsOf(d)
		return now.descriptors <= idle.descriptors && now.goroutines <= idle.goroutines && now.bytes == 0
	})
}

type daemonHoldings struct{ descriptors, goroutines, bytes int }

func holdingsOf(d *harness.Daemon) daemonHoldings {
	return daemonHoldings{d.Descriptors(), int(d.Metric("go_goroutines")), int(d.Metric("pipeline_budget_used_bytes"))}
}

func TestFloodingConnectionsWaitOutAStallUnderTheLimit(t *testing.T) {
	connections, stall := harness.Scale(300, 1000), harness.Scale(2*time.Second, 15*time.Second)
	r := startTCPRelay(t, `memory.limit = "64MiB"`)
	r.sink.Stall()
	conns := make([]net.Conn, connections)
	for stream := range conns {
		conns[stream] = harness.Dial(t, r.address)
	}
	awaitInputConnections(t, r.Daemon, connections) // so that every one of them is read
	var senders sync.WaitGroup
	for stream, conn := range conns {
		senders.Go(func() {
			if err := r.oracle.Send(conn, stream, harness.Scale(1500, 3000), 200); err != nil {
				t.Error(err)
			}
		})
	}
	r.AwaitMetric(0.5, "pipeline_input_paused_seconds_total")

	before := r.CPU()
	time.Sleep(stall) // the stall is what is tested
	used := r.CPU() - before
	t.Logf("%v of CPU in a pause of %v", used, stall)
	if used > stall/50 && !racemode.Enabled() {
		t.Error("the pause took over 2% of a CPU")
	}
	if paused, open := r.Metric("pipeline_input_paused"), r.Metric("pipeline_input_connections"); paused != 1 || open != float64(connections) {
		t.Errorf("paused is %v, with %v connections", paused, open)
	}

	r.sink.Resume()
	senders.Wait()
	r.oracle.ExactlyOnce(t)
	r.CheckMemory(64)
	r.Stop()
}

// A pause leaves room for fewer connections than these. The rest wait in the kernel's backlog, and
// must be taken although none of the others closes.
func TestConnectionsThatArriveDuringAStallAreAllServedAfterIt(t *testing.T) {
	t.Parallel()
	const connections = 1500
	r := startTCPRelay(t, `memory.limit = "64MiB"`)
	r.sink.Stall()
	var senders sync.WaitGroup
	flood := func(stream, lines int) {
		conn := harness.Dial(t, r.address)
		senders.Go(func() {
			if err := r.oracle.Send(conn, stream, lines, 200); err != nil {
				t.Error(err)
			}
		})
	}
	flood(0, 400_000)
	r.AwaitMetric(0.5, "pipeline_input_paused_seconds_total")
	for stream := 1; stream < connections; stream++ {
		flood(stream, harness.Scale(100, 2000))
	}
	r.AwaitLog("new connections are waiting for memory")
	t.Logf("%v connections were accepted during the stall", r.Metric("pipeline_input_connections"))

	r.sink.Resume()
	senders.Wait()
	r.oracle.ExactlyOnce(t)
	awaitInputConnections(t, r.Daemon, connections)
	r.CheckMemory(64)
	r.Stop()
}

func TestUnfinishedLinesBeyondTheLimitHoldNobodyUpAndArriveWhole(t *testing.T) {
	const unfinished = 60_000
	connections, limit := harness.Scale(1200, 5000), harness.Scale[int64](64, 128)
	r := startTCPRelay(t, fmt.Sprintf(`memory.limit = "%dMiB"`, limit))
	finish := make([]func(), connections)
	for stream := range finish {
		conn := harness.Dial(t, r.address)
		line, expect := r.oracle.Lines(stream, 1, unfinished+100)
		end := bytes.Clone(line[unfinished:])
		if _, err := conn.Write(line[:unfinished]); err != nil {
			t.Fatal(err)
		}
		finish[stream] = func() {
			if _, err := conn.Write(end); err != nil {
				t.Fatal(err)
			}
			expect()
		}
	}

	began := time.Now()
	if err := r.oracle.Send(harness.Dial(t, r.address), connections, 1, 200); err != nil {
		t.Fatal(err)
	}
	r.oracle.ExactlyOnce(t)
	t.Logf("a healthy sender was served in %v", time.Since(began))
	awaitInputConnections(t, r.Daemon, connections+1)

	for _, finish := range finish {
		finish()
	}
	r.oracle.ExactlyOnce(t)
	r.CheckMemory(limit)
	r.Stop()
}

func TestPausingAndResumingLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const connections, lines, size = 4, 250, 1000
	address, oracle := harness.Address(t), harness.NewOracle()
	d := harness.New(t, fmt.Sprintf(`
memory = { limit = "64MiB", inputs = "256KiB", queues = "256KiB", delivery = "256KiB" }
[[pipeline]]
name = "cycles"
input = [{ type = "tcp", listen = %q, max_event_size = "4KiB" }]
output = [{ type = "stdout", codec = "line" }]
`, address))
	// A pipe takes far less than a socket before it stalls, which keeps each cycle short.
	pipe, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	d.Prepare = func(command *exec.Cmd) { command.Stdout = stdout }
	d.Start()
	_ = stdout.Close()
	delivered := bufio.NewScanner(pipe)

	var idle daemonHoldings
	cycles := harness.Scale(100, 1000)
	for cycle := range cycles {
		var senders sync.WaitGroup
		for i := range connections {
			conn := harness.Dial(t, address)
			senders.Go(func() {
				defer conn.Close()
				if err := oracle.Send(conn, cycle*connections+i, lines, size); err != nil {
					t.Error(err)
				}
			})
		}
		d.AwaitMetric(1, "pipeline_input_paused")
		_ = pipe.SetReadDeadline(time.Now().Add(harness.Patience))
		for range connections * lines {
			if !delivered.Scan() {
				t.Fatalf("cycle %d ended early: %v", cycle, delivered.Err())
			}
			oracle.Observe(delivered.Bytes())
		}
		senders.Wait()
		if cycle == 0 {
			awaitInputConnections(t, d, 0)
			idle = holdingsOf(d)
		}
	}
	oracle.ExactlyOnce(t)
	if pauses := d.Metric("pipeline_input_rejections_total", `reason="INPUT_MEMORY_PRESSURE"`); pauses < float64(cycles) {
		t.Errorf("there were only %v pauses", pauses)
	}
	awaitNothingLeft(t, d, idle)
	d.CheckMemory(64)
	d.Stop()
}

// endlessSender writes lines until its connection fails, and expects none of them.
type endlessSender struct {
	conn    *net.TCPConn
	written atomic.Int64
}

const endlessLineSize = 200

func (s *endlessSender) run(oracle *harness.Oracle, stream int) {
	for {
		lines, _ := oracle.Lines(stream, 50, endlessLineSize-1)
		n, err := s.conn.Write(lines)
		s.written.Add(int64(n))
		if err != nil {
			return
		}
	}
}

// received returns how many lines the daemon's kernel has acknowledged, at the least.
func (s *endlessSender) received(t *testing.T) int {
	written, unacknowledged := int(s.written.Load()), 0
	raw, err := s.conn.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { unacknowledged, err = unix.IoctlGetInt(int(fd), unix.TIOCOUTQ) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return max(written-unacknowledged, 0) / endlessLineSize
}

func TestSIGTERMUnderLoadLosesNothingThatTheKernelHadReceived(t *testing.T) {
	address, oracle := harness.Address(t), harness.NewOracle()
	sink := harness.NewSink(t, func(line []byte) {
		if !bytes.Contains(line, []byte("_truncated")) { // of a sender that a busy machine made silent
			oracle.Observe(line)
		}
	})
	sink.Stall()
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
shutdown_timeout = "2m"
[[pipeline]]
name = "load"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "tcp", address = %q }]
`, address, sink.Address))
	senders := make([]endlessSender, harness.Scale(30, 300))
	var running sync.WaitGroup
	for stream := range senders {
		senders[stream].conn = harness.Dial(t, address)
		_ = senders[stream].conn.SetWriteBuffer(64 << 10)
		running.Go(func() { senders[stream].run(oracle, stream) })
	}
	d.AwaitMetric(0.2, "pipeline_input_paused_seconds_total")

	sink.Resume()
	for stream := range senders {
		if lines := senders[stream].received(t); lines > 0 {
			oracle.Expect(stream, 0, lines)
		}
	}
	d.Stop()
	running.Wait()
	if report := oracle.AtLeastOnce(t); report.Repeated > 0 {
		t.Error("events were repeated")
	}
}

func TestSIGTERMWithADeadDestinationEndsAtTheDeadlineAndCountsWhatIsLeft(t *testing.T) {
	r := startTCPRelay(t, "shutdown_timeout = '2s'\nmemory.limit = '64MiB'")
	r.sink.Close()
	const lines = 5000
	conn := harness.Dial(t, r.address)
	if err := errors.Join(r.oracle.Send(conn, 0, lines, 1000), conn.Close()); err != nil {
		t.Fatal(err)
	}

	began := time.Now()
	r.Stop()
	took := time.Since(began)
	t.Logf("it exited after %v", took)
	if took > 20*time.Second {
		t.Error("it waited for the default deadline, not for its own")
	}
	r.AwaitLog(fmt.Sprintf("events_left=%d saved=%[1]d lost=0", lines))

	r.sink.Listen()
	r.Start()
	r.oracle.ExactlyOnce(t)
	r.Stop()
}
