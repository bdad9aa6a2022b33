//go:build integration

package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	lumber "github.com/elastic/go-lumber/client/v2"

	"github.com/pipeline/pipeline/e2e/harness"
)

// testRefusals is what Elasticsearch and OpenSearch must both pass.
func testRefusals(s *searchServer) {
	s.part("a read-only index makes dead letters and holds nothing up", readOnlyIndexHoldsNothingUp)
	s.part("a closed index is waited for, and the status says how to get past it", closedIndexIsWaitedFor)
	s.part("the limit on shards is waited for", shardLimitIsWaitedFor)
	s.part("a missing shard duplicates nothing", missingShardDuplicatesNothing)
	s.part("a 400 for every request holds the events", badRequestHoldsEvents)
	s.part("the example in the docs fills a data stream", docsExampleWorks)
	s.part("a data stream without a template is a warning", missingTemplateIsAWarning)
	s.part("of repeated keys the last is indexed", repeatedKeysAreIndexed)
}

// startIndexer starts a daemon that indexes the JSON lines of a connection.
func startIndexer(t *testing.T, url, keys string) (*harness.Daemon, io.Writer) {
	listen := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "search"
input = [{ type = "tcp", listen = %q, codec = "json" }]
[[pipeline.output]]
type = "elasticsearch"
urls = [%q]
%s
`, listen, url, keys))
	return d, harness.Dial(t, listen)
}

// sendDocuments sends documents whose field "to" has that text.
func sendDocuments(conn io.Writer, to string, count int) {
	_, _ = io.WriteString(conn, strings.Repeat(fmt.Sprintf(`{"to":%q}`+"\n", to), count))
}

// amend reloads a daemon with one text of its config replaced.
func amend(t *testing.T, d *harness.Daemon, old, replacement string) {
	t.Helper()
	config, err := os.ReadFile(filepath.Join(d.Dir, "pipelines.toml"))
	if err != nil || !d.Reload(strings.ReplaceAll(string(config), old, replacement)) {
		t.Fatalf("the config was not taken: %v", err)
	}
}

func awaitStatus(t *testing.T, d *harness.Daemon, words string) {
	t.Helper()
	harness.Eventually(t, "the status to say "+words, func() bool {
		_, status := d.Get("/api/v1/status")
		return strings.Contains(strings.ReplaceAll(status, `\"`, `"`), words)
	})
}

// stopWithDeadLetters checks how many dead letters there are, and returns them.
func stopWithDeadLetters(t *testing.T, d *harness.Daemon, want int) string {
	t.Helper()
	letters := d.Command("dlq", "list", "search").Stdout
	if strings.Count(letters, "\n") != want {
		t.Errorf("want %d dead letters, got %.2000s", want, letters)
	}
	d.Stop()
	return letters
}

func readOnlyIndexHoldsNothingUp(t *testing.T, s *searchServer) {
	d, conn := startIndexer(t, s.url, "index = '%{to}'")
	for _, block := range []string{"write", "read_only"} {
		s.do(http.MethodPut, "/retired-"+block, `{"settings":{"index.blocks.`+block+`":true}}`)
		defer s.do(http.MethodPut, "/retired-"+block+"/_settings", `{"index.blocks.`+block+`":null}`)
		sendDocuments(conn, "retired-"+block, 1)
	}
	d.AwaitMetric(2, "pipeline_dead_letters_total")
	sendDocuments(conn, "current", 1000)
	awaitDocuments(t, s, "current", "*", 1000)
	stopWithDeadLetters(t, d, 2)
}

func ingestFailureIsADeadLetter(t *testing.T, s *searchServer) {
	s.do(http.MethodPut, "/_ingest/pipeline/refuse", `{"processors":[{"fail":{"message":"not wanted"}}]}`)
	d, conn := startIndexer(t, s.url, "index = 'ingested'\npipeline = '%{to}'")
	sendDocuments(conn, "refuse", 1)
	d.AwaitMetric(1, "pipeline_dead_letters_total")
	sendDocuments(conn, "", 1000)
	awaitDocuments(t, s, "ingested", "*", 1000)
	if letters := stopWithDeadLetters(t, d, 1); !strings.Contains(letters, "not wanted") {
		t.Errorf("the dead letter is %s", letters)
	}
}

func closedIndexIsWaitedFor(t *testing.T, s *searchServer) {
	for _, index := range []string{"/reopened", "/shut"} {
		s.do(http.MethodPut, index, "")
		s.do(http.MethodPost, index+"/_close", "")
	}
	d, conn := startIndexer(t, s.url, "index = '%{to}'")
	sendDocuments(conn, "reopened", 5)
	awaitStatus(t, d, "open the index")
	s.do(http.MethodPost, "/reopened/_open", "")
	awaitDocuments(t, s, "reopened", "*", 5)

	sendDocuments(conn, "shut", 1)
	awaitStatus(t, d, `add "index_closed_exception" to dead_letter_error_types`)
	sendDocuments(conn, "reopened", 5)
	amend(t, d, "index = ", "dead_letter_error_types = ['index_closed_exception']\nindex = ")
	d.AwaitMetric(1, "pipeline_dead_letters_total")
	awaitDocuments(t, s, "reopened", "*", 10)
	stopWithDeadLetters(t, d, 1)
}

func shardLimitIsWaitedFor(t *testing.T, s *searchServer) {
	const limit = `{"persistent":{"cluster.max_shards_per_node":%s}}`
	s.do(http.MethodPut, "/_cluster/settings", fmt.Sprintf(limit, "1"))
	d, conn := startIndexer(t, s.url, "index = 'one-more'")
	sendDocuments(conn, "", 5)
	awaitStatus(t, d, "raise cluster.max_shards_per_node")
	s.do(http.MethodPut, "/_cluster/settings", fmt.Sprintf(limit, "null"))
	awaitDocuments(t, s, "one-more", "*", 5)
	stopWithDeadLetters(t, d, 0)
}

func missingShardDuplicatesNothing(t *testing.T, s *searchServer) {
	const placement = `{"settings":{"index.routing.allocation.require._name":%s}}`
	s.do(http.MethodPut, "/homeless?wait_for_active_shards=0", fmt.Sprintf(placement, `"no such node"`))
	d, conn := startIndexer(t, s.url, "index = 'homeless'\ntimeout = '9s'")
	sendDocuments(conn, "", 99)
	d.AwaitLog("unavailable_shards_exception") // the server gave up first
	s.do(http.MethodPut, "/homeless/_settings", fmt.Sprintf(placement, "null"))
	d.AwaitMetric(99, "pipeline_output_events_total")
	awaitDocuments(t, s, "homeless", "*", 99)
	stopWithDeadLetters(t, d, 0)
}

func badRequestHoldsEvents(t *testing.T, s *searchServer) {
	d, conn := startIndexer(t, s.url+"?refresh=sometimes", "index = 'held'")
	sendDocuments(conn, "", 5)
	d.AwaitLog("check urls, headers and compression")
	amend(t, d, "?refresh=sometimes", "")
	awaitDocuments(t, s, "held", "*", 5)
	stopWithDeadLetters(t, d, 0)
}

func docsExampleWorks(t *testing.T, s *searchServer) {
	// This stands in for the template that is built into the whole distribution of Elasticsearch.
	s.do(http.MethodPut, "/_index_template/logs", `{"index_patterns":["logs-*-*"],"priority":100,"data_stream":{}}`)
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "outputs.md"))
	s.must(err)
	example := regexp.MustCompile("(?s)## `elasticsearch`.*?```toml\n(.*?)```").FindSubmatch(page)[1]
	example = regexp.MustCompile(`urls = .*`).ReplaceAll(example, fmt.Appendf(nil, "urls = [%q]", s.url))
	listen := harness.Address(t)
	d := harness.Start(t, strings.Replace(string(example), "127.0.0.1:5044", listen, 1))
	beats, err := lumber.SyncDial(listen, lumber.Timeout(harness.Patience))
	s.must(err)
	defer beats.Close()
	_, err = beats.Send([]any{map[string]any{"message": "plain"}, map[string]any{"service": map[string]any{"name": "web"}}})
	s.must(err)
	awaitDocuments(t, s, ".ds-logs-*", "*", 2)
	stopWithDeadLetters(t, d, 0)
	if strings.Contains(d.Log(), "plain index") {
		t.Error("a data stream was taken for a plain index")
	}
}

func missingTemplateIsAWarning(t *testing.T, s *searchServer) {
	d, conn := startIndexer(t, s.url, "data_stream = 'untemplated'")
	sendDocuments(conn, "", 5)
	d.AwaitLog("data_stream names a plain index")
	awaitDocuments(t, s, "untemplated", "*", 5)
	stopWithDeadLetters(t, d, 0)
}

func repeatedKeysAreIndexed(t *testing.T, s *searchServer) {
	d, conn := startIndexer(t, s.url, "index = 'repeated'")
	_, _ = io.WriteString(conn, `{"a":"first","b":{"c":"first","c":"last"},"a":"last"}`+"\n")
	awaitDocuments(t, s, "repeated", "a:last AND b.c:last", 1)
	stopWithDeadLetters(t, d, 0)
}
