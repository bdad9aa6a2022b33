package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// pluginRuns takes a zombie, which nobody may be left to reap, for ended.
func pluginRuns(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestPluginsDoNotOutliveAKilledDaemon(t *testing.T) {
	listen := harness.Address(t)
	d := harness.New(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "tcp", listen = %q }, { %s }]
filter = [{ %s }]
output = [{ name = "parent", %s }, { name = "deaf", %s }]
`, listen, faultyPlugin(t, "input"), faultyPlugin(t, "filter"), faultyPlugin(t, "output child always"), faultyPlugin(t, "output raw-orphan always")))
	sockets, err := os.MkdirTemp("/tmp", "sockets") // short enough for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(sockets) }()
	d.Prepare = func(command *exec.Cmd) { command.Env = append(command.Env, "TMPDIR="+sockets) }
	d.Start()
	if _, err := harness.Dial(t, listen).Write([]byte("trip\n")); err != nil {
		t.Fatal(err)
	}
	var child int
	harness.Eventually(t, "the plugin's own child", func() bool {
		child, err = strconv.Atoi(string(pluginFile(d, "child")))
		return err == nil
	})
	pids := append(pluginPIDs(t, d, 4), child)
	_ = syscall.Kill(pids[0], syscall.SIGSTOP) // so one is frozen, and another ignores its stdin

	d.Kill()
	for killed := time.Now(); len(pids) > 0; {
		switch waited := time.Since(killed); {
		case !pluginRuns(pids[0]):
			t.Logf("process %d was gone after %v", pids[0], waited)
			pids = pids[1:]
		case waited > 2*time.Second:
			t.Errorf("process %d still runs", pids[0])
			_ = syscall.Kill(pids[0], syscall.SIGKILL)
			pids = pids[1:]
		default:
			time.Sleep(time.Millisecond)
		}
	}
	if left, _ := os.ReadDir(sockets); len(left) > 0 {
		t.Errorf("these were left: %v", left)
	}
}

func TestPluginsAreDrainedByCtrlC(t *testing.T) {
	for _, queue := range []string{"memory", "wal"} {
		t.Run(queue, func(t *testing.T) {
			d := harness.New(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "web"
queue = %q
input = [{ %s, config = { count = 100000000, size = 100, path = "safe" } }]
filter = [{ %s }]
output = [{ %s, max_in_flight = 1000, config.checkpoint = "1h" }]
`, queue, faultyPlugin(t, "input"), faultyPlugin(t, "filter"), faultyPlugin(t, "output")))
			d.Prepare = func(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
			d.Start()
			harness.Eventually(t, "events under way", func() bool { return len(pluginFile(d, "safe")) >= 3 })
			if len(pluginFile(d, "lines")) > 0 {
				t.Fatal("the output has reached a checkpoint by itself")
			}

			_ = syscall.Kill(-d.PID(), syscall.SIGINT) // a terminal signals the whole group
			if status := d.Wait(); status != 0 || strings.Contains(d.Log(), "restarting") {
				t.Fatalf("the daemon exited with status %d, or restarted a plugin", status)
			}
			lines := strings.Fields(string(pluginFile(d, "lines")))
			for i, line := range lines {
				if strings.TrimLeft(line, "0") != strconv.Itoa(i+1) {
					t.Fatalf("line %d is %s", i+1, line)
				}
			}
			if safe := string(pluginFile(d, "safe")); safe != strconv.Itoa(len(lines)) {
				t.Errorf("the output has %d events, and the input was told that %s are safe", len(lines), safe)
			}
			t.Logf("%d events were drained", len(lines))
			for _, pid := range pluginPIDs(t, d, 3) {
				if pluginRuns(pid) {
					t.Errorf("process %d still runs", pid)
				}
			}
		})
	}
}
