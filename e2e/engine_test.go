package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestFilterThatMultipliesEventsStaysUnderTheLimit(t *testing.T) {
	const sources, parts = 300, 50
	var received atomic.Int64
	listen, sink := harness.Address(t), harness.NewSink(t, func([]byte) { received.Add(1) })
	sink.Stall()
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "main"
input = [{ type = "tcp", listen = %q, codec = "json" }]
filter = [{ type = "split", field = "parts" }]
output = [{ type = "tcp", address = %q }]
`, listen, sink.Address))
	line := fmt.Sprintf(`{"body":%q,"parts":[%s0]}`+"\n", strings.Repeat("x", 10<<10), strings.Repeat("0,", parts-1))
	if _, err := io.WriteString(harness.Dial(t, listen), strings.Repeat(line, sources)); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(1, "pipeline_queue_rejections_total")
	sink.Resume()
	harness.Eventually(t, "every part", func() bool { return received.Load() == sources*parts })
	d.CheckMemory(64)
	d.Stop()
}

func writeConfig(t *testing.T, config string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pipelines.toml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

const stdinToStdout = `
admin.listen = ""
[[pipeline]]
name = "main"
input = [{ type = "stdin" }]
output = [{ type = "stdout", codec = "line" }]
`

func TestRunEndsByItselfWhenStdinDoes(t *testing.T) {
	oracle := harness.NewOracle()
	lines, expect := oracle.Lines(0, 50_000, 100)
	expect()
	result := harness.Run(t, writeConfig(t, stdinToStdout), string(lines[:len(lines)-1]), "run")
	oracle.ObserveLines([]byte(result.Stdout))
	if report := oracle.Report(); result.Status != 0 || report.Missing > 0 {
		t.Fatalf("exit status %d with %v", result.Status, report)
	}
	oracle.ExactlyOnce(t)
}

func TestSecondSignalSavesWithoutWaiting(t *testing.T) {
	oracle := harness.NewOracle()
	listen, sink := harness.Address(t), harness.NewSink(t, oracle.Observe)
	sink.Close()
	d := harness.Start(t, `shutdown_timeout = "1h"`+relayPipeline("main", listen, sink.Address))
	if err := oracle.Send(harness.Dial(t, listen), 0, 100, 100); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(100, "pipeline_queue_lag_events")
	d.Signal(syscall.SIGINT)
	d.AwaitLog("msg=stopping")
	if status, _ := d.Get("/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz answers %d during a shutdown", status)
	}
	d.Stop()
	d.AwaitLog("events_left=100 saved=100 lost=0")
	sink.Listen()
	d.Start()
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestCommandsExitWithTheStatusOfTheirOutcome(t *testing.T) {
	tested := stdinToStdout + `filter = [{ type = "mutate", set = { a.b = "%{message}" } }]
[[pipeline.test]]
name = "copies"
line = "x"
expect = [{ a.b = "x", message = "x" }]
outputs = ["stdout"]
`
	taken := harness.NewSink(t, func([]byte) {}).Address
	for _, c := range []struct {
		config, args string
		status       int
		says         string
	}{
		{stdinToStdout, "check", 0, "main/stdout"},
		{stdinToStdout, "version", 0, "pipeline "},
		{stdinToStdout, "run --nonsense", 2, "unknown flag"},
		{stdinToStdout, "chekc", 2, "Did you mean"},
		{stdinToStdout, "run -c absent.toml", 2, "absent.toml: no such file"},
		{stdinToStdout + "queu = 'wal'", "check", 2, `pipelines.toml:7: pipeline: queu: unknown key; did you mean "queue"?`},
		{"admin.listen = ''" + relayPipeline("main", taken, taken), "run", 1, "address already in use"},
		{stdinToStdout, "test", 2, "no [[pipeline.test]]"},
		{tested, "test", 0, "1 passed, 0 failed"},
		{strings.Replace(tested, `line = "x"`, `line = "y"`, 1), "test", 1, `a.b is "y", want "x"`},
		{strings.Replace(tested, `["stdout"]`, `[]`, 1), "test", 1, `it went to the outputs ["stdout"], want []`},
		{tested + `absent = ["a"]`, "test", 1, "want it absent"},
	} {
		result := harness.Run(t, writeConfig(t, c.config), "", strings.Fields(c.args)...)
		if result.Status != c.status || !strings.Contains(result.Stdout+result.Stderr, c.says) {
			t.Errorf("%s: got %+v, want status %d and %q", c.args, result, c.status, c.says)
		}
	}
}

func TestSecondDaemonCannotShareADataDirectory(t *testing.T) {
	d := harness.Start(t, relayPipeline("main", harness.Address(t), harness.Address(t)))
	result := harness.Run(t, writeConfig(t, fmt.Sprintf("data_dir = %q", filepath.Join(d.Dir, "data"))+stdinToStdout), "", "run")
	if result.Status != 1 || !strings.Contains(result.Stderr, "another daemon uses the data directory") {
		t.Errorf("got %+v", result)
	}
	d.Stop()
}

func TestStopWithAFullWALSavesWhatTheKernelHadReceived(t *testing.T) {
	oracle := harness.NewOracle()
	listen, sink := harness.Address(t), harness.NewSink(t, oracle.Observe)
	sink.Close()
	d := harness.Start(t, `shutdown_timeout = "1m"`+relayPipeline("main", listen, sink.Address)+"queue = 'wal'\nwal.max_size = '1MiB'")
	conn := harness.Dial(t, listen)
	// Each round fits in the kernel's buffer, and the last stays there.
	for sent := 0.0; d.Metric("pipeline_input_events_total") == sent; {
		if err := oracle.Send(conn, 0, 32, 1000); err != nil {
			t.Fatal(err)
		}
		sent += 32
		harness.Eventually(t, "the events to be read or refused", func() bool {
			refusals, _ := d.LookupMetric("pipeline_input_rejections_total", `reason="WAL_FULL"`)
			return refusals > 0 || d.Metric("pipeline_input_events_total") == sent
		})
	}
	_ = conn.Close()
	d.Stop()
	if strings.Contains(d.Log(), "not yet read") {
		t.Fatal("the input was left paused")
	}
	sink.Listen()
	d.Start()
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestRunFailsWhenStdinCannotBeRead(t *testing.T) {
	folder, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	command := exec.Command(harness.Binary(t), "run", "-c", filepath.Join(writeConfig(t, stdinToStdout), "pipelines.toml"))
	command.Stdin = folder
	p := harness.Spawn(t, command)
	if status := p.Wait(); status != 1 || !strings.Contains(p.Log(), "is a directory") {
		t.Errorf("exit status %d, after:\n%s", status, p.Log())
	}
}

func TestStopDoesNotWaitForAConsumerThatHasLeftAWAL(t *testing.T) {
	listen, pull := harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
shutdown_timeout = "1h"
[[pipeline]]
name = "main"
queue = "wal"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "pull", listen = %q }]
`, listen, pull))
	// After an empty poll, the next delivery is made for a consumer that is no longer there.
	response, err := http.Post("http://"+pull+"/poll?wait=0s", "", nil)
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusNoContent {
		t.Fatalf("got %v, %v", response, err)
	}
	if _, err := io.WriteString(harness.Dial(t, listen), "event\n"); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(1, "pipeline_queue_unacked_deliveries")
	d.Stop()
	d.AwaitLog("saved=1 lost=0")
}
