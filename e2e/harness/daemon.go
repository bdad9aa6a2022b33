package harness

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/pipeline/pipeline/e2e/internal/racemode"
)

// Daemon is `pipeline run` in a folder of its own, which it keeps across restarts.
type Daemon struct {
	*Process
	// Dir holds pipelines.toml and, by default, the data directory.
	Dir string
	// Admin is the admin listener's address. A config's own [admin] table can name it as ${ADMIN}.
	Admin string
	// Binary and Prepare, which may change the command, can be set before Start.
	Binary  string
	Prepare func(*exec.Cmd)

	t T
}

// New returns a daemon with a config, not started. An [admin] table is added if the config has none.
func New(t T, config string) *Daemon {
	t.Helper()
	d := &Daemon{t: t, Dir: t.TempDir(), Admin: Address(t), Binary: Binary(t)}
	d.Configure(config)
	return d
}

// Start is [New] and [Daemon.Start].
func Start(t T, config string) *Daemon {
	t.Helper()
	d := New(t, config)
	d.Start()
	return d
}

// Configure writes the config file.
func (d *Daemon) Configure(config string) {
	d.t.Helper()
	if !strings.Contains(config, "[admin]") {
		config += "\n[admin]\nlisten = \"${ADMIN}\"\n"
	}
	if err := os.WriteFile(filepath.Join(d.Dir, "pipelines.toml"), []byte(config), 0o600); err != nil {
		d.t.Fatalf("%v", err)
	}
}

// Launch starts the process, again if it has ended, and does not wait for it.
func (d *Daemon) Launch() {
	d.t.Helper()
	command := exec.Command(d.Binary, "run")
	command.Dir, command.Env = d.Dir, append(os.Environ(), "ADMIN="+d.Admin)
	if d.Prepare != nil {
		d.Prepare(command)
	}
	d.Process = Spawn(d.t, command)
}

var (
	readyLine  = regexp.MustCompile(`msg(=|":")ready\b`)
	reloadLine = regexp.MustCompile(`msg(?:=|":)"?(reloaded|the config was not reloaded)`)
)

// Start launches the daemon and waits until it is ready.
func (d *Daemon) Start() {
	d.t.Helper()
	d.Launch()
	Eventually(d.t, "the daemon to be ready", func() bool {
		exited := d.Exited()
		ready := readyLine.MatchString(d.Log())
		if exited && !ready {
			d.t.Fatalf("the daemon exited with status %d before it was ready", d.Wait())
		}
		return ready
	})
}

// Stop sends SIGTERM, and fails the test unless the daemon exits with 0, holding no memory.
func (d *Daemon) Stop() {
	d.t.Helper()
	if status := d.Terminate(); status != 0 {
		d.t.Fatalf("the daemon exited with status %d", status)
	}
	for _, fault := range []string{"memory was not given back", "did not stop when told to"} {
		if strings.Contains(d.Log(), fault) {
			d.t.Fatalf("the daemon logged that %q", fault)
		}
	}
}

// Reload writes a config, sends SIGHUP, and reports whether the daemon took it.
func (d *Daemon) Reload(config string) bool {
	d.t.Helper()
	d.Configure(config)
	before := len(d.Log())
	d.Signal(syscall.SIGHUP)
	var outcome []string
	Eventually(d.t, "the outcome of the reload", func() bool {
		outcome = reloadLine.FindStringSubmatch(d.Log()[before:])
		return outcome != nil
	})
	return outcome[1] == "reloaded"
}

// Command runs a command such as "status" against the daemon.
func (d *Daemon) Command(args ...string) Result {
	d.t.Helper()
	return Run(d.t, d.Dir, "", append(args, "--admin", d.Admin)...)
}

// Get fetches a path from the admin listener.
func (d *Daemon) Get(path string) (status int, body string) {
	d.t.Helper()
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + d.Admin + path)
	if err != nil {
		d.t.Fatalf("%v", err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		d.t.Fatalf("reading %s: %v", path, err)
	}
	return response.StatusCode, string(text)
}

// Metric scrapes the daemon, and sums the samples of a metric that have the given labels, written
// as in `pipeline="web"`. It fails the test if there is no such sample.
func (d *Daemon) Metric(name string, labels ...string) float64 {
	d.t.Helper()
	sum, found := d.LookupMetric(name, labels...)
	if !found {
		d.t.Fatalf("there is no metric %s%v", name, labels)
	}
	return sum
}

// LookupMetric is [Daemon.Metric] for samples that appear only once something has happened.
func (d *Daemon) LookupMetric(name string, labels ...string) (sum float64, found bool) {
	d.t.Helper()
	_, text := d.Get("/metrics")
samples:
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label) {
				continue samples
			}
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			d.t.Fatalf("%q: %v", line, err)
		}
		sum, found = sum+value, true
	}
	return sum, found
}

// AwaitMetric waits until a metric is at least the given value.
func (d *Daemon) AwaitMetric(least float64, name string, labels ...string) {
	d.t.Helper()
	Eventually(d.t, name+strings.Join(labels, ",")+" to reach "+strconv.FormatFloat(least, 'f', -1, 64), func() bool {
		value, found := d.LookupMetric(name, labels...)
		return found && value >= least
	})
}

// CheckMemory logs the peak resident size, and fails the test if it is above so many MiB.
// It does not judge a daemon if PIPELINE_TEST_RACE is set.
func (d *Daemon) CheckMemory(limitMiB int64) {
	d.t.Helper()
	peak := d.PeakMemory()
	d.t.Logf("peak resident memory: %.1f MiB of %d", float64(peak)/(1<<20), limitMiB)
	if peak > limitMiB<<20 && !racemode.Enabled() {
		d.t.Fatalf("the daemon passed its memory limit")
	}
}
