//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
)

// runTool returns what a program prints, and fails the test if it fails.
func runTool(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	said, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, said)
	}
	return string(said)
}

func packagingPath(t *testing.T, name string) string {
	return filepath.Join(harness.Root(t), "packaging", name)
}

func readPackaging(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(packagingPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// startMonitoredDaemon returns a daemon that has every metric: it has a WAL, a filter and time order, has lost
// something, and is refused a Kafka partition.
func startMonitoredDaemon(t *testing.T, admin string) *harness.Daemon {
	listen, cluster := harness.Address(t), kafkatest.Start(t, 1)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
queue = "wal"
input = { type = "tcp", listen = %q, max_event_size = "1KiB" }
filter = { type = "grok", match = "%%{INT:code}" }
output = { type = "stdout", order = "time" }
[[pipeline]]
name = "consumer"
input = { type = "kafka", brokers = [%q], topics = ["logs"] }
output = { type = "stdout" }
[admin]
listen = "${ADMIN}"
`, listen, cluster.ListenAddrs()[0])+admin)
	if _, err := io.WriteString(harness.Dial(t, listen), strings.Repeat("x", 2000)+"\n"); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the event", func() bool { return d.Stdout() != "" })
	d.AwaitLog(kerr.TopicAuthorizationFailed.Message)
	return d
}

func TestPromtoolAcceptsTheMetricsAndTheRules(t *testing.T) {
	_, scrape := startMonitoredDaemon(t, "").Get("/metrics")
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(scrape)
	runTool(t, check)
	runTool(t, exec.Command("promtool", "check", "rules", packagingPath(t, "prometheus/alerts.yml")))
	runTool(t, exec.Command("promtool", "test", "rules", packagingPath(t, "prometheus/alerts_test.yml")))
}

func TestPrometheusScrapesEveryMetricThatTheDashboardAndTheRulesName(t *testing.T) {
	d, dir, address := startMonitoredDaemon(t, `token = "sesame"`), t.TempDir(), harness.Address(t)
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, `
global: { scrape_interval: 1s, evaluation_interval: 1s }
rule_files: [%q]
scrape_configs:
  - { job_name: pipeline, authorization: { credentials: sesame }, static_configs: [{ targets: [%q] }] }
`, packagingPath(t, "prometheus/alerts.yml"), d.Admin), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Spawn(t, exec.Command("prometheus", "--config.file="+filepath.Join(dir, "prometheus.yml"),
		"--storage.tsdb.path="+dir, "--web.listen-address="+address)).AwaitLog("Server is ready")
	series := func(query string) int {
		response, err := http.PostForm("http://"+address+"/api/v1/query", url.Values{"query": {query}})
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		var answer struct {
			Error string
			Data  struct{ Result []any }
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
			t.Fatalf("%s: %v %s", query, err, answer.Error)
		}
		return len(answer.Data.Result)
	}
	harness.Eventually(t, "two scrapes, and the alert for the truncated event", func() bool {
		return series(`sum_over_time(up[1m]) >= 2`) == 1 && series(`ALERTS{alertname="PipelineLosingEvents",alertstate="firing"}`) == 1
	})

	text := readPackaging(t, "grafana/dashboard.json")
	names := regexp.MustCompile(`\b(pipeline|process)_\w+`).FindAllString(text+readPackaging(t, "prometheus/alerts.yml"), -1)
	for _, name := range names {
		if series(name) == 0 {
			t.Errorf("there is no metric %s", name)
		}
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(text), &dashboard); err != nil || len(dashboard.Panels) == 0 || len(names) == 0 {
		t.Fatalf("the dashboard is empty: %v", err)
	}
	variables := strings.NewReplacer("$instance", ".+", "$pipeline", ".+", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if series(variables.Replace(target.Expr)) == 0 {
				t.Errorf("panel %q gets nothing from %s", panel.Title, target.Expr)
			}
		}
	}
}
