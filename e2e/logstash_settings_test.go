package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// newWithSettings returns a daemon, not started, whose folder is that of --path.settings and has the given
// files. logstash.yml is given the admin listener's port.
func newWithSettings(t *testing.T, files map[string]string) *harness.Daemon {
	t.Helper()
	d := harness.New(t, "")
	d.Prepare = func(command *exec.Cmd) { command.Args = append(command.Args, "--path.settings", d.Dir) }
	files["logstash.yml"] += "\napi.http.port: " + portIn(d.Admin) + "\n"
	saveSettings(t, d.Dir, files)
	return d
}

func saveSettings(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func portIn(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// loopbackOptions spells an address as a plugin's options.
func loopbackOptions(address string) string { return `host => "127.0.0.1" port => ` + portIn(address) }

func TestLogstashSettingsGiveEachPipelineItsQueueAndMode(t *testing.T) {
	t.Parallel()
	d := newWithSettings(t, map[string]string{
		"logstash.yml": "\ufeffpath:\r\n  data: ${STATE:state}\r\npipeline:\r\n  workers: 4\r\n  ecs_compatibility: disabled\r\nhttp.host: 0.0.0.0\r\n",
		"pipelines.yml": `
- pipeline.id: durable
  path.config: "conf.d/*.conf"
  queue: { type: persisted, max_bytes: 64mb }
- pipeline.id: modern
  pipeline.ecs_compatibility: v8
  config.string: |
    input { generator { count => 1 } }
    output { stdout { codec => line { format => "modern %{[event][sequence]}" } } }
`,
		"conf.d/1.conf": `input { generator { count => 1 } }`,
		"conf.d/2.conf": `output { stdout { codec => line { format => "durable %{sequence}" } } }`,
	})
	d.Launch()
	if status := d.Wait(); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	for _, line := range []string{"modern 0\n", "durable 0\n"} {
		if !strings.Contains(d.Stdout(), line) {
			t.Errorf("%q is not in %q", line, d.Stdout())
		}
	}
	for _, note := range []string{"logstash.yml:4: pipeline.workers: is ignored", "logstash.yml:6: the admin listener stays on loopback"} {
		if !strings.Contains(d.Log(), note) {
			t.Errorf("the log lacks %q", note)
		}
	}
	logs, _ := filepath.Glob(filepath.Join(d.Dir, "state", "wal", "*"))
	if len(logs) != 1 || filepath.Base(logs[0]) != "durable" {
		t.Errorf("the WALs are %q", logs)
	}
}

func TestFaultsInLogstashSettingsNameTheirLine(t *testing.T) {
	t.Parallel()
	const valid = "- pipeline.id: a\n  config.string: 'input { stdin {} }'\n"
	for want, pipelines := range map[string]string{
		`pipelines.yml:3: queue.type: "disk" is not one of`:      valid + "  queue.type: disk\n",
		`pipelines.yml:3: qeue.type: unknown setting; did you`:   valid + "  qeue.type: memory\n",
		`pipelines.yml:4: pipeline: wal.max_size: "much" is not`: valid + "  queue.type: persisted\n  queue.max_bytes: much\n",
		`pipelines.yml:3: a pipeline needs either`:               valid + "- pipeline.id: b\n",
		`pipelines.yml:4: cannot read the config`:                valid + "- pipeline.id: b\n  path.config: absent.conf\n",
		`pipelines.yml:3: pipeline: name: another is named`:      valid + valid,
		`pipelines.yml:1: must be a list`:                        "pipeline.id: a\n",
		`pipelines.yml:2: is not YAML`:                           "- a: b\n\t- c\n",
		`pipelines.yml lists no pipeline`:                        "# - pipeline.id: a\n",
		`pipelines.yml:1: has more than 10000 settings`:          "- &loop { a: *loop, b: *loop }\n",
	} {
		dir := t.TempDir()
		saveSettings(t, dir, map[string]string{"pipelines.yml": pipelines})
		result := harness.Run(t, dir, "", "check", "--path.settings", dir)
		if result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("got status %d and %.300q, want %q", result.Status, result.Stderr, want)
		}
	}
}

func TestTheAdminListenerTakesTheFirstFreePortOfARange(t *testing.T) {
	t.Parallel()
	var taken, free string
	for next := 0; portIn(free) != strconv.Itoa(next); {
		taken = harness.Address(t)
		free = harness.Address(t)
		next, _ = strconv.Atoi(portIn(taken))
		next++
	}
	listener, err := net.Listen("tcp", taken)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dir := t.TempDir()
	saveSettings(t, dir, map[string]string{"logstash.yml": "api.http.port: " + portIn(taken) + "-" + portIn(free)})
	if result := harness.Run(t, dir, "", "run", "--path.settings", dir, "-e", "input { stdin {} }"); result.Status != 0 || !strings.Contains(result.Stderr, "http://"+free) {
		t.Errorf("got status %d and %s", result.Status, result.Stderr)
	}
}

func TestALogstashPipelineThatSendsNowhereIsCheckedButNotRun(t *testing.T) {
	t.Parallel()
	const sender = `input { stdin {} } output { pipeline { send_to => nope } }`
	dir := t.TempDir()
	saveSettings(t, dir, map[string]string{"logstash.yml": "", "pipelines.yml": "- { pipeline.id: a, config.string: '" + sender + "' }\n" +
		"- { pipeline.id: b, config.string: 'input { pipeline { address => other } } output { null {} }' }\n"})
	for _, c := range []struct {
		args    []string
		refused bool
	}{
		{[]string{"run", "-e", sender}, true},
		{[]string{"check", "-e", sender}, false},
		{[]string{"assess", "-e", sender}, false},
		{[]string{"run", "--path.settings", dir}, true},
		{[]string{"check", "--path.settings", dir}, true},
		{[]string{"assess", "--path.settings", dir}, true},
	} {
		result := harness.Run(t, dir, "a\n", c.args...)
		if (result.Status != 0) != c.refused || !strings.Contains(result.Stdout+result.Stderr, "no pipeline input has the address") {
			t.Errorf("%q: got %+v", c.args, result)
		}
	}
}

func TestAReloadCannotRemoveTheAddressThatALogstashPipelineSendsTo(t *testing.T) {
	t.Parallel()
	const sender = "[[pipeline]]\nname = 'a'\nlogstash = 'a.conf'\n"
	d := harness.New(t, sender+"[[pipeline]]\nname = 'b'\nlogstash = 'b.conf'\n")
	saveSettings(t, d.Dir, map[string]string{
		"a.conf": "input { tcp { " + loopbackOptions(harness.Address(t)) + " } } output { pipeline { send_to => b } }",
		"b.conf": "input { pipeline { address => b } } output { null {} }",
	})
	d.Start()
	if d.Reload(sender) || !strings.Contains(d.Log(), "no pipeline input has the address") {
		t.Error("the config was taken, or its fault not logged")
	}
	d.Stop()
}

func TestALogstashConfigFitsItsEventsToASmallLimitWithoutAWarning(t *testing.T) {
	t.Parallel()
	const config = `input { stdin {} } filter { ruby { code => "'x' * 10**9 if event.get('message') == 'big'" } } output { null {} }`
	run := func(limit, config, stdin string) string {
		dir := t.TempDir()
		saveSettings(t, dir, map[string]string{"logstash.yml": "api.enabled: false\nmemory.limit: " + limit})
		result := harness.Run(t, dir, stdin, "run", "--path.settings", dir, "-e", config)
		if result.Status != 0 {
			t.Fatalf("%s: got %+v", limit, result)
		}
		return result.Stderr
	}
	for _, limit := range []string{"64MiB", "80MiB", "128MiB", "255MiB", "1GiB"} {
		if log := run(limit, config, "a\n"); strings.Contains(log, "WARN") {
			t.Errorf("%s: %s", limit, log)
		}
	}
	if log := run("64MiB", config, "big\n"); !strings.Contains(log, "needs more than 7MiB") {
		t.Errorf("a script does not have the 7 MiB that the manual gives: %s", log)
	}
	if log := run("64MiB", `input { stdin { codec => multiline { pattern => a what => next max_bytes => "10MiB" } } }`, ""); !strings.Contains(log, "max_event_size") {
		t.Errorf("no warning of a size that the config asks for: %s", log)
	}
}
