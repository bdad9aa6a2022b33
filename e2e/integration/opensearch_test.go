//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	lumber "github.com/elastic/go-lumber/client/v2"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/e2e/harness"
)

// nginxExample is examples/nginx-to-opensearch.toml, running, and Elastic's own Beats client.
type nginxExample struct {
	*harness.Daemon
	beats *lumber.SyncClient
}

func startNginxExample(t *testing.T, s *searchServer) nginxExample {
	config, err := os.ReadFile(filepath.Join(harness.Root(t), "examples", "nginx-to-opensearch.toml"))
	if err != nil {
		t.Fatal(err)
	}
	d, listen := harness.New(t, string(config)), harness.Address(t)
	d.Prepare = func(command *exec.Cmd) {
		command.Env = append(command.Env, "BEATS_LISTEN="+listen, "OPENSEARCH_URL="+s.url, "ADMIN_LISTEN="+d.Admin)
	}
	d.Start()
	beats, err := lumber.SyncDial(listen, lumber.Timeout(harness.Patience), lumber.CompressionLevel(3))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = beats.Close() })
	return nginxExample{d, beats}
}

// ship sends lines from..to of a file as Filebeat would, and returns once they are acknowledged.
func (n nginxExample) ship(file string, from, to int, line func(int) string) error {
	var window []any
	for i := from; i < to; i++ {
		window = append(window, map[string]any{
			"@timestamp": "2025-12-01T00:00:00.000Z",
			"@metadata":  map[string]any{"beat": "filebeat"},
			"host":       map[string]any{"name": "web-1"},
			"log":        map[string]any{"offset": i, "file": map[string]any{"path": "/var/log/nginx/" + file}},
			"message":    line(i),
		})
	}
	_, err := n.beats.Send(window)
	return err
}

func accessLine(day int, path string, status int) string {
	return fmt.Sprintf(`203.0.113.9 - frank [%02d/Oct/2025:13:55:36 +0200] "GET %s HTTP/1.1" %d 153 "-" "curl/8.5.0"`, day, path, status)
}

func awaitDocuments(t *testing.T, s *searchServer, index, query string, want int) (first string) {
	t.Helper()
	var got int
	var err error
	harness.Eventually(t, fmt.Sprintf("%d documents with %s in %s", want, query, index), func() bool {
		got, first, err = s.search(index, query) // it fails while a new index is starting
		return err == nil && got >= want
	})
	if got != want {
		t.Fatalf("%s has %d documents with %s, want %d", index, got, query, want)
	}
	return first
}

// TestOpenSearch shares one server among its parts, which each write to the indices of other days.
func TestOpenSearch(t *testing.T) {
	s := startOpenSearch(t)
	s.part("the nginx example gives the right counts and fields", nginxCountsAndFields)
	s.part("a mapping conflict is a dead letter that can be replayed", mappingConflictIsReplayed)
	s.part("data streams, ingest pipelines, gzip and duplicates work", dataStreamTakesEachIDOnce)
	s.part("a document that an ingest pipeline fails is a dead letter", ingestFailureIsADeadLetter)
	s.part("a Logstash config runs unchanged", logstashConfigRunsUnchanged)
	testRefusals(s)
	s.part("a restart in mid-stream loses nothing", restartLosesNothing)
}

func nginxCountsAndFields(t *testing.T, s *searchServer) {
	n := startNginxExample(t, s)
	access := func(i int) string {
		return []string{accessLine(1, "/", 200), accessLine(1, "/cart?id=7", 404), accessLine(2, "/", 200), accessLine(1, "/healthz", 200)}[i%4]
	}
	for range 2 { // as after a lost acknowledgement
		s.must(n.ship("access.log", 0, 2000, access))
	}
	s.must(n.ship("error.log", 0, 10, func(int) string { return "2025/10/02 13:55:36 [error] 31#31: *5 upstream timed out" }))
	s.must(n.ship("access.log", 2000, 2001, func(int) string { return "\"}\n{\"delete\":{}}" }))
	n.AwaitMetric(3011, "pipeline_output_events_total")

	awaitDocuments(t, s, "nginx-2025.10.01", "*", 1000)
	awaitDocuments(t, s, "nginx-2025.10.02", "*", 510)
	awaitDocuments(t, s, "nginx-2025.10.02", "log.level:error AND process.pid:31 AND message:upstream", 10)
	awaitDocuments(t, s, "nginx-2025.12.01", "tags:_grokparsefailure AND message:delete", 1)
	failure := awaitDocuments(t, s, "nginx-*", "http.response.status_code:[400 TO 499]", 500)
	document := event.New()
	document.Set(event.PathOf("source"), event.ParseJSON([]byte(failure)))
	for field, want := range map[string]string{
		"@timestamp": `"2025-10-01T11:55:36.000Z"`, "source.address": `"203.0.113.9"`, "user.name": `"frank"`, "url.original": `"/cart?id=7"`,
		"http.response.status_code": "404", "http.response.body.bytes": "153", "event.outcome": `"failure"`, "host.name": `"web-1"`,
		"message": "null", "@metadata": "null",
	} {
		if got := document.Get(event.PathOf("source").Child(strings.Split(field, ".")...)).AppendJSON(nil); string(got) != want {
			t.Errorf("%s is %s, want %s", field, got, want)
		}
	}
	n.Stop()
}

func mappingConflictIsReplayed(t *testing.T, s *searchServer) {
	const index = "nginx-2025.10.03"
	s.do(http.MethodPut, "/"+index, `{"mappings":{"properties":{"url":{"properties":{"original":{"type":"long"}}}}}}`)
	n := startNginxExample(t, s)
	s.must(n.ship("access.log", 0, 3, func(i int) string { return accessLine([]int{4, 3, 4}[i], "/conflict", 200) }))
	n.AwaitMetric(1, "pipeline_dead_letters_total")
	awaitDocuments(t, s, "nginx-2025.10.04", "*", 2)
	if letters := n.Command("dlq", "list", "nginx").Stdout; strings.Count(letters, "\n") != 1 || !strings.Contains(letters, "mapper_parsing_exception") {
		t.Fatalf("the dead letters are %s", letters)
	}

	s.do(http.MethodDelete, "/"+index, "")
	if replay := n.Command("dlq", "replay", "nginx"); replay.Status != 0 {
		t.Fatalf("the replay failed: %+v", replay)
	}
	awaitDocuments(t, s, index, "url.original:conflict", 1)
	harness.Eventually(t, "the dead letter to go", func() bool { return n.Command("dlq", "list", "nginx").Stdout == "" })
	n.Stop()
}

func dataStreamTakesEachIDOnce(t *testing.T, s *searchServer) {
	s.do(http.MethodPut, "/_index_template/apps", `{"index_patterns":["apps-*"],"data_stream":{}}`)
	s.do(http.MethodPut, "/_ingest/pipeline/mark", `{"processors":[{"set":{"field":"marked","value":true}}]}`)
	listen := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "apps"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "opensearch", urls = ["http://%s", %q], data_stream = "apps-web", id = "%%{message}", pipeline = "mark", compression = "gzip" }]
`, listen, harness.Address(t), s.url))
	_, _ = fmt.Fprint(harness.Dial(t, listen), "a\nb\na\n")
	d.AwaitMetric(3, "pipeline_output_events_total")
	awaitDocuments(t, s, "apps-web", "marked:true", 2)
	if letters, _ := d.LookupMetric("pipeline_dead_letters_total"); letters > 0 {
		t.Errorf("got %v dead letters", letters)
	}
	d.Stop()
}

func restartLosesNothing(t *testing.T, s *searchServer) {
	const window, windows = 500, 80
	n := startNginxExample(t, s)
	ended, killed := make(chan error, 1), make(chan struct{})
	go func() {
		var err error
		for i := 0; i < windows && err == nil; i++ {
			if i == windows-10 {
				<-killed // however fast the server is, it dies in mid-stream
			}
			err = n.ship("access.log", i*window, (i+1)*window, func(i int) string { return accessLine(5, fmt.Sprint("/", i), 200) })
		}
		ended <- err
	}()
	n.AwaitMetric(1, "pipeline_output_events_total")
	s.Kill()
	close(killed)
	t.Logf("killed with %v of %d events indexed", n.Metric("pipeline_output_events_total"), window*windows)
	s.must(<-ended)
	s.run()
	n.AwaitMetric(window*windows, "pipeline_output_events_total")
	awaitDocuments(t, s, "nginx-2025.10.05", "*", window*windows)
	if letters, _ := n.LookupMetric("pipeline_dead_letters_total"); letters > 0 {
		t.Errorf("got %v dead letters", letters)
	}
	n.Stop()
}
