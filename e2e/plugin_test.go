package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/gobuild"
)

// faultyPlugin returns the keys that run the plugin of internal/plugin/host/faulty.
func faultyPlugin(t *testing.T, args string) string {
	return fmt.Sprintf(`type = "plugin", start_timeout = "1m", command = [%q, "%s"]`,
		harness.Build(t, "./e2e/testdata/faultyplugin"), strings.Join(strings.Fields(args), `", "`))
}

// pluginFile returns a file that a plugin has written in its working directory, or nothing.
func pluginFile(d *harness.Daemon, name string) []byte {
	text, _ := os.ReadFile(filepath.Join(d.Dir, name))
	return text
}

// pluginLines shows the oracle what the faulty output appends to its file.
type pluginLines struct {
	daemon *harness.Daemon
	oracle *harness.Oracle
	read   int
}

func (p *pluginLines) await(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the plugin to write every event", func() bool {
		text := pluginFile(p.daemon, "lines")
		text = text[p.read : bytes.LastIndexByte(text, '\n')+1]
		p.read += len(text)
		p.oracle.ObserveLines(bytes.ReplaceAll(text, []byte("trip\n"), nil))
		return p.oracle.Report().Missing == 0
	})
}

// sendAroundATrip sends events of 1000 bytes, and among them the one that sets off a plugin's fault.
func sendAroundATrip(t *testing.T, oracle *harness.Oracle, conn io.Writer, events int) {
	before := oracle.Send(conn, 0, events/5, 1000)
	_, err := io.WriteString(conn, "trip\n")
	if err := errors.Join(before, err, oracle.Send(conn, 0, events*4/5, 1000)); err != nil {
		t.Error(err)
	}
}

// timeoutFor is short only for a hang, so that a slow machine does not turn other faults into one.
func timeoutFor(symptom string) string {
	if symptom == "it hung" {
		return "2s"
	}
	return "1m"
}

func TestPluginGuideLeadsToAPluginThatReceivesEvents(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "plugins.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps := string(regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(guide)[1])
	for kind, want := range map[string]string{"output": `"message":"hello"`, "filter": `"length":5`, "input": `"message":"hello"`} {
		t.Run(kind, func(t *testing.T) {
			script := steps
			if kind != "output" { // these print their events
				script = strings.NewReplacer("--kind output", "--kind "+kind, "cat events.ndjson", "").Replace(steps)
			}
			shell := exec.Command("sh", "-e", "-c", script)
			shell.Dir = t.TempDir()
			shell.Env = append(gobuild.Env(), "PIPELINE_SRC="+harness.Root(t), "GOPROXY=off",
				"PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
			printed, err := shell.CombinedOutput()
			if _, after, _ := strings.Cut(string(printed), "The plugin conforms."); err != nil || !strings.Contains(after, want) {
				t.Errorf("got %v, want %s in:\n%s", err, want, printed)
			}
		})
	}
}

func TestPluginOutputFaultsLoseNothingAndHoldBackNoOtherPipeline(t *testing.T) {
	events := harness.Scale(10_000, 100_000)
	for fault, symptom := range map[string]string{
		"kill": "signal: killed", "panic": "panic: tripped", "hang": "it hung", "stop": "it hung", "leak": "more than its max_memory",
		"print": "prints too much", "unknown": "ignoring the plugin's answer", "raw-huge": "at most 128KiB",
	} {
		for _, queue := range []string{"memory", "wal"} {
			t.Run(fault+"/"+queue, func(t *testing.T) {
				t.Parallel() // they mostly wait
				oracle, healthyEvents := harness.NewOracle(), harness.NewOracle()
				listen, healthy := harness.Address(t), harness.Address(t)
				d := harness.Start(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "faulty"
queue = %q
input = [{ type = "tcp", listen = %q }]
output = [{ %s, timeout = %q, max_memory = "150MiB", max_in_flight = 16, batch.max_events = 200, config.checkpoint = "10ms" }]
`, queue, listen, faultyPlugin(t, "output "+fault), timeoutFor(symptom))+relayPipeline("healthy", healthy, harness.NewSink(t, healthyEvents.Observe).Address))

				var sender sync.WaitGroup
				conn := harness.Dial(t, listen)
				sender.Go(func() { sendAroundATrip(t, oracle, conn, events) })
				if err := healthyEvents.Send(harness.Dial(t, healthy), 0, 5000, 1000); err != nil {
					t.Error(err)
				}
				healthyEvents.ExactlyOnce(t)
				sender.Wait()
				d.AwaitLog(symptom)
				(&pluginLines{daemon: d, oracle: oracle}).await(t)
				oracle.AtLeastOnce(t)
				d.CheckMemory(64)
				d.Stop()
			})
		}
	}
}

func TestPluginFilterFaultsLoseAndRepeatNothing(t *testing.T) {
	events := harness.Scale(5000, 100_000)
	for fault, symptom := range map[string]string{
		"panic": "panic: tripped", "hang": "it hung", "leak": "more than its max_memory", "raw-huge": "at most 128KiB",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			oracle, listen := harness.NewOracle(), harness.Address(t)
			sink := harness.NewSink(t, func(line []byte) {
				if string(line) != "trip" {
					oracle.Observe(line)
				}
			})
			d := harness.Start(t, `memory.limit = "64MiB"`+relayPipeline("web", listen, sink.Address)+
				fmt.Sprintf(`filter = [{ %s, timeout = %q, max_memory = "150MiB" }]`, faultyPlugin(t, "filter "+fault), timeoutFor(symptom)))
			sendAroundATrip(t, oracle, harness.Dial(t, listen), events)
			oracle.ExactlyOnce(t)
			d.AwaitLog(symptom)
			d.CheckMemory(64)
			d.Stop()
		})
	}
}

func TestPluginInputResumesAfterACrashAndIsSlowedWithinTheLimit(t *testing.T) {
	t.Parallel()
	events := harness.Scale(200, 2000)
	var highest atomic.Int64
	sink := harness.NewSink(t, func(line []byte) {
		if n, err := strconv.ParseInt(string(line), 10, 64); err != nil || n > highest.Load()+1 {
			t.Errorf("got the event %d after %d", n, highest.Load())
		} else if n > highest.Load() {
			highest.Store(n)
		}
	})
	sink.Stall()
	d := harness.Start(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "web"
input = [{ %s, config = { count = %d, size = 500000 } }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, faultyPlugin(t, "input kill"), events, sink.Address))
	d.AwaitMetric(1, "pipeline_input_paused")
	sink.Resume()
	harness.Eventually(t, "the last event", func() bool { return t.Failed() || highest.Load() == int64(events) })
	d.AwaitMetric(1, "pipeline_plugin_restarts_total")
	d.CheckMemory(64)
	d.Stop()
}

func TestPluginsInSeveralPipelinesLeaveRoomForLargeEventsUnderTheSmallestLimit(t *testing.T) {
	const pipelines, events = 4, 3
	var received atomic.Int64
	sink := harness.NewSink(t, func([]byte) { received.Add(1) })
	config := `memory.limit = "64MiB"`
	for i := range pipelines {
		config += fmt.Sprintf(`
[[pipeline]]
name = "p%d"
input = [{ %s, config = { count = %d, size = 200000, path = "safe%[1]d" } }]
filter = [{ %[4]s }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, i, faultyPlugin(t, "input"), events, faultyPlugin(t, "filter"), sink.Address)
	}
	d := harness.Start(t, config)
	harness.Eventually(t, "every event", func() bool { return received.Load() == pipelines*events })
	d.CheckMemory(64)
	d.Stop()
}

func TestPluginsThatAreFrozenHoldBackOnlyTheirOwnPipelines(t *testing.T) {
	const frozen = 4 // more than the shared workers under this limit on a small machine
	oracle, healthyEvents := harness.NewOracle(), harness.NewOracle()
	sink, healthy := harness.NewSink(t, oracle.Observe), harness.Address(t)
	config := `memory.limit = "64MiB"` + relayPipeline("healthy", healthy, harness.NewSink(t, healthyEvents.Observe).Address) +
		`filter = [{ type = "mutate", set = { a = "b" } }]`
	var addresses []string
	for i := range frozen {
		addresses = append(addresses, harness.Address(t))
		config += relayPipeline(fmt.Sprint("p", i), addresses[i], sink.Address) + fmt.Sprintf(`filter = [{ %s, timeout = "1h" }]`, faultyPlugin(t, "filter"))
	}
	d := harness.Start(t, config)
	pids := pluginPIDs(t, d, frozen)
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
	var senders sync.WaitGroup
	for i, address := range addresses {
		conn := harness.Dial(t, address)
		senders.Go(func() {
			if err := oracle.Send(conn, i, harness.Scale(10_000, 100_000), 1000); err != nil {
				t.Error(err)
			}
		})
	}
	d.AwaitLog("INPUT_MEMORY_PRESSURE")
	if err := healthyEvents.Send(harness.Dial(t, healthy), 0, 20_000, 1000); err != nil {
		t.Error(err)
	}
	healthyEvents.ExactlyOnce(t)
	if early := oracle.Report().Delivered; early > 0 {
		t.Errorf("%d events passed a frozen filter", early)
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	senders.Wait()
	oracle.ExactlyOnce(t)
	if restarts := d.Metric("pipeline_plugin_restarts_total"); restarts != frozen {
		t.Errorf("counted %v restarts, want %d", restarts, frozen)
	}
	d.CheckMemory(64)
	d.Stop()
}

// pluginPIDs returns the processes that the daemon says it has started.
func pluginPIDs(t *testing.T, d *harness.Daemon, want int) (pids []int) {
	t.Helper()
	for _, match := range regexp.MustCompile(`the plugin has started.* pid=(\d+)`).FindAllStringSubmatch(d.Log(), -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	if len(pids) != want {
		t.Fatalf("%d plugins were started, want %d", len(pids), want)
	}
	return pids
}

func TestPluginThatCannotRunGivesAnErrorWithItsLine(t *testing.T) {
	const config = `admin.listen = ""
[[pipeline]]
name = "web"
input = [{ type = "stdin" }]
[[pipeline.output]]
type = "plugin"
`
	faulty := harness.Build(t, "./e2e/testdata/faultyplugin")
	for keys, want := range map[string]string{
		`command = ["./absent"]`: `7:.*absent" was not found`,
		`command = ["true"]`:     `7:.*is not a plugin`,
		fmt.Sprintf(`command = [%q, "output", "raw-version"]`, faulty):  `7:.*protocol version 2, and this daemon version 1`,
		fmt.Sprintf("command = [%q, 'output']\nconfig.pth = 1", faulty): `8:.*pth.*"path"`,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "pipelines.toml"), []byte(config+keys), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, command := range []string{"check", "run"} {
			result := harness.Run(t, dir, "", command)
			if result.Status != 2 || !regexp.MustCompile(`^pipelines.toml:`+want).MatchString(result.Stderr) {
				t.Errorf("%s gave status %d and %q, want %s", command, result.Status, result.Stderr, want)
			}
		}
	}
	if result := harness.Run(t, t.TempDir(), "", "plugin", "check", "--", "true"); result.Status != 1 || !strings.Contains(result.Stderr, "is not a plugin") {
		t.Errorf("plugin check gave %+v", result)
	}
}
