package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestTryTracesConditionsChangesAndFailures(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	replaceFile(t, dir, "pipelines.toml", `
[[pipeline]]
name = "web"
filter = [
  { type = "split", terminator = ";" },
  { type = "grok", name = "access", match = '^%{WORD:verb} %{INT:code}' },
  { when = 'verb == "GET"', then = [{ type = "mutate", rename = { verb = "method" }, convert = { method = "integer" } }], else = [
    { type = "dns", resolve = ["verb"] }, { type = "drop" } ] },
]`)
	result := harness.Run(t, dir, "GET 200;GET \x1b[2J\n", "try", "-c", "pipelines.toml", "--codec", "line", "--trace")
	got := regexp.MustCompile(`"@timestamp":"[^"]*",`).ReplaceAllString(result.Stdout, "")
	want := `event 1: {"message":"GET 200;GET \u001B[2J"}
  split: added 1 event
    ~ message = "GET 200" (was "GET 200;GET \u001B[2J")
  [1.1] access (grok): changed 2 fields
    + verb = "GET"
    + code = "200"
  [1.2] access (grok): failed: message: pattern 1 matches "GET ", up to byte 4, and then ` + "`%{INT:code}`" + ` does not fit "\x1b[2J"
    + tags = ["_grokparsefailure"]
  [1.1] if verb == "GET": true
  [1.2] if verb == "GET": false
    [1.1] mutate: failed: convert method: "GET" is not of the type integer
      + method = "GET"
      + tags = ["_mutate_error"]
      - verb (was "GET")
  [1.2] else
    [1.2] dns: skipped: it uses the network; --live runs it
    [1.2] drop: dropped the event
{"message":"GET 200","code":"200","method":"GET","tags":["_mutate_error"]}
`
	if result.Status != 0 || got != want {
		t.Errorf("status %d, %s\ngot\n%s\nwant\n%s", result.Status, result.Stderr, got, want)
	}
}

// strictDestination refuses a request that holds an event without a code, and keeps the other events.
type strictDestination struct {
	mu     sync.Mutex
	events []string
}

func (s *strictDestination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var events []string
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		var e map[string]any
		if json.Unmarshal(lines.Bytes(), &e) != nil || e["code"] == nil {
			http.Error(w, "code is required", http.StatusBadRequest)
			return
		}
		events = append(events, fmt.Sprintf("%v %v %v %v %v", e["message"], e["level"], e["code"], e["env"], e["tags"]))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, events...)
}

func (s *strictDestination) received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

// The filters ahead of the broken one have run already: one has added a field and a tag, and one has
// overwritten the text that it reads.
func TestFixingAGrokPatternCuresItsDeadLetters(t *testing.T) {
	t.Parallel()
	const (
		toml = `[[pipeline]]
name = "web"
queue = "wal"
input = { type = "tcp", listen = "HOST:PORT" }
filter = [
  { type = "mutate", add_fields = { env = "prod" }, add_tags = ["web"] },
  { type = "grok", match = '^<%{WORD:level}> %{GREEDYDATA:message}', overwrite = ["message"], tag_on_failure = ["unparsed"] },
  { type = "grok", match = 'PATTERN', tag_on_failure = ["unparsed"] },
]
output = [{ type = "http", url = "URL" }, { name = "archive", type = "file", path = "archive.log", when = "@metadata.refiltered != true" }]`
		logstash = `input { tcp { host => "HOST" port => PORT } }
filter {
  mutate { add_field => { "env" => "prod" } add_tag => ["web"] }
  grok { match => { "message" => "^<%{WORD:level}> %{GREEDYDATA:message}" } overwrite => ["message"] }
  grok { match => { "message" => "PATTERN" } tag_on_failure => ["unparsed"] }
}
output { http { url => "URL" http_method => "post" } if ![@metadata][refiltered] { file { id => "archive" path => "archive.log" } } }`
	)
	for name, text := range map[string]string{"TOML": toml, "Logstash": logstash} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			destination := new(strictDestination)
			server := httptest.NewServer(destination)
			defer server.Close()
			listen := harness.Address(t)
			host, port, _ := net.SplitHostPort(listen)
			d := harness.New(t, "")
			configure := func(pattern string) string {
				config := strings.NewReplacer("HOST", host, "PORT", port, "URL", server.URL, "PATTERN", pattern).Replace(text)
				if name == "TOML" {
					return config
				}
				replaceFile(t, d.Dir, "web.conf", config)
				return "[[pipeline]]\nname = 'web'\nlogstash = 'web.conf'\n"
			}
			d.Configure(configure("^%{WORD} %{INT:code}$"))
			d.Start()
			if _, err := io.WriteString(harness.Dial(t, listen), "<info> GET /a 200\n<warn> GET /b 404\n"); err != nil {
				t.Fatal(err)
			}
			harness.Eventually(t, "the dead letters", func() bool { return strings.Count(d.Command("dlq", "list", "web").Stdout, "\n") == 2 })
			expectCommand(t, d, 0, "`%{INT:code}` does not fit", "dlq", "replay", "web", "--refilter", "--dry-run")
			const queued = "This was a dry run of 2 dead letters: nothing was sent or deleted.\n  A replay would queue 2 events for output \"http\".\n"
			if got := d.Command("dlq", "replay", "web", "--dry-run").Stderr; got != queued {
				t.Errorf("a plain dry run says %q", got)
			}
			if got := d.Command("dlq", "replay", "web", "--refilter", "--dry-run").Stderr; !strings.HasPrefix(got, queued+"  A filter would still fail on 2") {
				t.Errorf("a dry run before the fix says %q", got)
			}

			if !d.Reload(configure("^%{WORD} %{NOTSPACE} %{INT:code}$")) {
				t.Fatal(d.Log())
			}
			expectCommand(t, d, 0, `"code":"404"},"outputs":["http"]}]}`, "dlq", "replay", "web", "--refilter", "--dry-run")
			expectCommand(t, d, 0, `"unparsed"`, "dlq", "replay", "web", "--dry-run")
			expectCommand(t, d, 0, "Replayed 2 dead letters through the filters.\n  Queued 2 events for output \"http\".\n", "dlq", "replay", "web", "--refilter")
			harness.Eventually(t, "the events", func() bool { return len(destination.received()) == 2 })
			if got, want := destination.received(), []string{"GET /a 200 info 200 prod [web]", "GET /b 404 warn 404 prod [web]"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			if left := d.Command("dlq", "list", "web"); left != (harness.Result{}) {
				t.Errorf("after the replay: %+v", left)
			}
			d.AwaitMetric(2, "pipeline_output_events_total", `output="archive"`)
			d.Stop()
			if archived, err := os.ReadFile(filepath.Join(d.Dir, "archive.log")); err != nil || strings.Count(string(archived), "\n") != 2 {
				t.Errorf("the archive has %s (%v)", archived, err)
			}
		})
	}
}

func TestFailingConditionsAreCountedAndNamed(t *testing.T) {
	t.Parallel()
	d := harness.New(t, "")
	listens := []string{harness.Address(t), harness.Address(t)}
	host, port, _ := net.SplitHostPort(listens[0])
	var branches []string // enough to be put behind gates
	for _, text := range strings.Fields("a b c d e f") {
		branches = append(branches, fmt.Sprintf(`if [message] == %q and [n] > 1 { drop {} }`, text))
	}
	replaceFile(t, d.Dir, "web.conf", fmt.Sprintf(`input { tcp { host => %q port => %s } } filter { if [message] > 5 { drop {} } %s } output { null {} }`,
		host, port, strings.Join(branches, " else ")))
	config := fmt.Sprintf(`[[pipeline]]
name = "logstash"
logstash = "web.conf"
[[pipeline]]
name = "toml"
input = { type = "tcp", listen = %q }
filter = { type = "drop", when = "message / 2 > 5" }
output = { type = "stdout", when = "message * 2 > 5" }`, listens[1])
	d.Configure(config)
	d.Start()
	for _, listen := range listens {
		if _, err := io.WriteString(harness.Dial(t, listen), "a\na\na\n"); err != nil {
			t.Fatal(err)
		}
	}
	d.AwaitMetric(12, "pipeline_condition_failures_total")
	report := d.Command("status").Stdout
	for _, condition := range []string{"[message] > 5", `[message] == "a" and [n] > 1`, "message / 2 > 5", "message * 2 > 5"} {
		if !strings.Contains(report, "The condition `"+condition+"` failed on 100% of recent events (3 of 3)") {
			t.Errorf("nothing about %s in %s", condition, report)
		}
	}
	if !strings.Contains(report, "built in: applies the inputs' codecs") {
		t.Errorf("the filter of the inputs is not explained in %s", report)
	}
	if !d.Reload(strings.ReplaceAll(config, " 2 > 5", " 3 > 5")) {
		t.Fatal(d.Log())
	}
	if report := d.Command("status").Stdout; strings.Contains(report, "2 > 5") || d.Metric("pipeline_condition_failures_total") != 12 {
		t.Errorf("after a reload: %s", report)
	}
	d.Stop()
}

func TestATraceTellsElseIfFromIf(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	replaceFile(t, dir, "web.conf", `filter { if [a] { drop {} } else if [b] { drop {} } else { drop {} } }`)
	result := harness.Run(t, dir, "x\n", "try", "-f", "web.conf", "--codec", "line", "--trace")
	if want := "  if [a]: false\n  else if [b]: false\n  else\n    drop#3: dropped the event\n"; !strings.HasSuffix(result.Stdout, want) {
		t.Errorf("got %+v", result)
	}
}
