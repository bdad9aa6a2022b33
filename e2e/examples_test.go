package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestEveryExampleIsValidAndPassesItsOwnTests(t *testing.T) {
	examples, _ := filepath.Glob(filepath.Join(harness.Root(t), "examples", "*.toml"))
	tested := 0
	for _, example := range examples {
		config, err := os.ReadFile(example)
		if err != nil {
			t.Fatal(err)
		}
		command := "check" // one without filters or conditions has nothing to test
		if text := string(config); strings.Contains(text, "[[pipeline.filter]]") || strings.Contains(text, "when =") {
			command = "test"
			tested++
		}
		if result := harness.Run(t, t.TempDir(), "", command, "-c", example); result.Status != 0 || result.Stderr != "" {
			t.Errorf("%s %s: %+v", command, example, result)
		}
	}
	if tested < 3 {
		t.Errorf("%d of %q have tests", tested, examples)
	}
}

// startExample runs a config from examples/ as it is, with its variables set.
func startExample(t *testing.T, name string, variables ...string) *harness.Daemon {
	t.Helper()
	config, err := os.ReadFile(filepath.Join(harness.Root(t), "examples", name))
	if err != nil {
		t.Fatal(err)
	}
	d := harness.New(t, string(config))
	d.Prepare = func(command *exec.Cmd) {
		command.Env = append(append(command.Env, "ADMIN_LISTEN="+d.Admin), variables...)
	}
	d.Start()
	return d
}

// awaitExampleFile waits until the one file that fits a pattern holds just the given text.
func awaitExampleFile(t *testing.T, d *harness.Daemon, pattern, want string) {
	t.Helper()
	var got []byte
	harness.Eventually(t, pattern, func() bool {
		if names, _ := filepath.Glob(filepath.Join(d.Dir, pattern)); len(names) == 1 {
			got, _ = os.ReadFile(names[0])
		}
		return strings.HasSuffix(string(got), "\n")
	})
	if string(got) != want {
		t.Errorf("%s holds %q, want %q", pattern, got, want)
	}
}

func TestTheSyslogExampleWritesAFileForEachHost(t *testing.T) {
	listen := harness.Address(t)
	d := startExample(t, "syslog-to-files.toml", "SYSLOG_LISTEN="+listen)
	const login = "Failed password for root from 203.0.113.9 port 22 ssh2"
	if _, err := io.WriteString(harness.Dial(t, listen), "<15>1 2025-10-10T10:00:00Z web-1 app - - - debug\n"+
		"<38>1 2025-10-10T10:00:01Z Web-1 sshd 7 - - "+login+"\n"+
		"<14>1 2025-10-11T10:00:02Z - - - - - no host\n"+
		"<14>1 2025-10-11T10:00:03Z ../up app - - - odd host\n"); err != nil {
		t.Fatal(err)
	}
	awaitExampleFile(t, d, "logs/hosts/web-1/2025-10-10.log", "2025-10-10T10:00:01.000Z sshd: "+login+"\n")
	awaitExampleFile(t, d, "logs/hosts/127.0.0.1/2025-10-11.log", "2025-10-11T10:00:02.000Z -: no host\n")
	awaitExampleFile(t, d, "logs/hosts/_._up/2025-10-11.log", "2025-10-11T10:00:03.000Z app: odd host\n")
	awaitExampleFile(t, d, "logs/failed-logins.ndjson",
		`{"@timestamp":"2025-10-10T10:00:01.000Z","host":{"hostname":"web-1"},"user":{"name":"root"},"source":{"ip":"203.0.113.9","port":22}}`+"\n")
	d.Stop()
}

func TestTheJSONExampleRoutesToDailyIndices(t *testing.T) {
	var mu sync.Mutex
	var received string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		received += string(body)
		items := strings.Repeat(`,{"index":{"status":201}}`, strings.Count(string(body), "\n")/2)
		_, _ = io.WriteString(w, `{"errors":false,"items":[`+strings.TrimPrefix(items, ",")+`]}`)
	}))
	defer server.Close()
	listen := harness.Address(t)
	d := startExample(t, "json-to-daily-indices.toml", "TCP_LISTEN="+listen, "OPENSEARCH_URL="+server.URL)
	if _, err := io.WriteString(harness.Dial(t, listen), `{"time":"2025-10-10T23:30:00-02:00","service":"cart","password":"hunter2"}`+"\n"+
		`{"time":1760104536,"service":"new","level":"ERROR"}`+"\npanic\n"); err != nil {
		t.Fatal(err)
	}
	awaitExampleFile(t, d, "logs/unparsed-*.log", "panic\n")
	d.AwaitMetric(4, "pipeline_output_events_total")
	d.Stop()
	mu.Lock()
	defer mu.Unlock()
	for text, want := range map[string]int{`"app-shop-2025.10.11"`: 1, `"app-other-2025.10.10"`: 1, `"errors-2025.10.10"`: 1, "hunter2": 0, "panic": 0} {
		if strings.Count(received, text) != want {
			t.Errorf("%s is not %d times in\n%s", text, want, received)
		}
	}
}
