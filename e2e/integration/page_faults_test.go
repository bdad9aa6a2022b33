//go:build integration

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
)

const longName = "a-name-that-is-long-enough-to-need-more-than-one-line-wherever-it-is-shown"

// faultsConfig has a pipeline for each thing that can go wrong. LISTEN stands for an address of its own.
var faultsConfig = map[string]string{
	"rejected": `output = { name = "api", type = "http", url = "MOCK/reject" }`,
	"lossy":    `output = { type = "tcp", address = "NOWHERE", when_full = "drop", max_queued_events = 3 }`,
	"growing":  `output = { type = "http", url = "MOCK/slow", max_in_flight = 1, batch = { max_events = 1 } }`,
	"rare":     `output = { type = "tcp", address = "SINK" }`,
	"search":   `output = { type = "elasticsearch", urls = ["MOCK"], index = "logs" }`,
	"produce":  `output = { type = "kafka", brokers = ["KAFKA"], topic = "logs" }`,
	"long": `input = { type = "tcp", listen = "LISTEN", max_event_size = "1KiB" }
output = { type = "tcp", address = "SINK" }`,
	"locked": `input = { type = "http", listen = "LISTEN", auth = { token = "sesame" } }
output = { type = "tcp", address = "SINK" }`,
	"crowded": `input = { type = "tcp", listen = "LISTEN", max_connections = 1 }
output = { type = "tcp", address = "SINK" }`,
	"garbled": `input = { type = "tcp", listen = "LISTEN", codec = "json", max_event_size = "1KiB" }
output = { type = "tcp", address = "SINK" }`,
	"consume": `input = { type = "kafka", brokers = ["KAFKA"], topics = ["logs"] }
output = { type = "tcp", address = "SINK" }`,
	"plugin": `filter = { name = "enrich", type = "plugin", start_timeout = "1m", command = ["PLUGIN", "filter", "error", "always"] }
output = { type = "tcp", address = "SINK" }`,
	"full": `queue = "wal"
wal.max_size = "16MiB"
input = { type = "http", listen = "LISTEN", wait = "50ms" }
output = { type = "tcp", address = "NOWHERE" }`,
	longName: `filter = [` + strings.Repeat(`{ name = "`+longName+`", type = "mutate", add_tags = "a" },`, 9) + `]
output = { name = "` + longName + `", type = "tcp", address = "SINK" }`,
	"parse": `filter = [
  { type = "grok", match = '%{WORD:method} %{NOTSPACE:path} %{INT:code}$' },
  { name = "mark", type = "mutate", when = 'method == "GET"', add_tags = "read" },
]
output = { name = "store", type = "http", url = "MOCK/parsed" }`,
}

// faultsScene is one daemon that runs faultsConfig, and the browser that watches it.
type faultsScene struct {
	*browser
	daemon  *harness.Daemon
	config  string
	origin  string
	address map[string]string // by pipeline
}

func faultyDestination(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.URL.Path == "/slow":
		time.Sleep(100 * time.Millisecond) // this destination's speed
	case r.URL.Path == "/reject", r.URL.Path == "/parsed" && strings.Contains(string(body), "_grokparsefailure"):
		http.Error(w, "no such field", http.StatusBadRequest)
	case strings.HasSuffix(r.URL.Path, "/_bulk"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"errors":true,"items":[{"index":{"status":400,"error":{"type":"index_closed_exception","reason":"closed"}}}]}`)
	}
}

// startFaults also starts the traffic of the cases that take a while to show.
func startFaults(t *testing.T, b *browser) *faultsScene {
	mock, kafka := httptest.NewServer(http.HandlerFunc(faultyDestination)), kafkatest.Start(t, 1)
	t.Cleanup(mock.Close)
	kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.Produce}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	s := &faultsScene{browser: b, address: map[string]string{}, config: "node = \"edge-1\"\nmemory.limit = \"512MiB\"\n"}
	for name, keys := range faultsConfig {
		if !strings.Contains(keys, "input = ") {
			keys += "\n" + `input = { type = "tcp", listen = "LISTEN" }`
		}
		s.address[name] = harness.Address(t)
		s.config += fmt.Sprintf("[[pipeline]]\nname = %q\n%s\n", name, strings.Replace(keys, "LISTEN", s.address[name], 1))
	}
	s.config = strings.NewReplacer("MOCK", mock.URL, "KAFKA", kafka.ListenAddrs()[0], "NOWHERE", harness.Address(t),
		"SINK", harness.NewSink(t, func([]byte) {}).Address, "PLUGIN", harness.Build(t, "./e2e/testdata/faultyplugin")).Replace(s.config)
	s.daemon = harness.Start(t, s.config)
	s.origin = "http://" + s.daemon.Admin + "/"
	trickle(t, s.address["growing"], 100)
	repeat(t, s.address["rare"], 8*time.Second, func(int) string { return "tick\n" })
	for name, line := range map[string]string{"search": "one\n", "produce": "one\n", "plugin": "trip\n"} {
		s.send(name, line)
	}
	return s
}

func (s *faultsScene) send(pipeline, lines string) {
	s.t.Helper()
	if _, err := io.WriteString(harness.Dial(s.t, s.address[pipeline]), lines); err != nil {
		s.t.Fatal(err)
	}
}

// show follows the link to a pipeline.
func (s *faultsScene) show(pipeline string) {
	s.t.Helper()
	s.visit(s.origin + "#pipeline=" + pipeline)
	s.await(`all("article h2").map((h) => h.textContent)`, pipeline)
}

// expectReport fails the test unless `pipeline status` has each text.
func (s *faultsScene) expectReport(pipeline string, texts ...string) {
	s.t.Helper()
	report := strings.Join(strings.Fields(s.daemon.Command("status", pipeline).Stdout), " ")
	for _, text := range texts {
		if !strings.Contains(report, text) {
			s.t.Errorf("the status lacks %q: %s", text, report)
		}
	}
}

func (s *faultsScene) expectMetric(want float64, name, pipeline string, labels ...string) {
	s.t.Helper()
	if got := s.daemon.Metric(name, append(labels, fmt.Sprintf("pipeline=%q", pipeline))...); got != want {
		s.t.Errorf("%s is %v, want %v", name, got, want)
	}
}

// paste runs the command that the page shows with the given words in it, in a shell.
func (s *faultsScene) paste(words, more string) string {
	s.t.Helper()
	command := exec.Command("sh", "-c", s.eval(fmt.Sprintf(`all(".sentence code").find((c) => c.textContent.includes(%q)).textContent`, words))+more)
	command.Env = append(os.Environ(), "PATH="+filepath.Dir(s.daemon.Binary)+":"+os.Getenv("PATH"))
	return runTool(s.t, command)
}

func (s *faultsScene) rejectedEventsMarkTheirOutput() {
	s.send("rejected", "one\ntwo\nthree\n")
	s.show("rejected")
	s.awaitText(".outputs .node.warning .faults", "3 dead letters")
	s.awaitText(".sentence", `Output "api" has 3 events`, "400", "no such field", "--refilter")
	if listed := s.paste("dlq list", ""); strings.Count(listed, "no such field") != 3 {
		s.t.Errorf("the command on the page lists %s", listed)
	}
	s.expectReport("rejected", "output api warning", "3 dead letters")
	s.expectMetric(3, "pipeline_output_dead_letters_total", "rejected")
}

func (s *faultsScene) droppedEventsAreLostAndNotWaiting() {
	s.send("lossy", strings.Repeat("line\n", 110))
	s.show("lossy")
	s.awaitText(".outputs .node", "3 waiting", "107 lost")
	s.awaitText(".sentence", "has lost 107 events", "3 events waiting")
	s.expectReport("lossy", "107 lost", "3 events waiting")
	s.expectMetric(3, "pipeline_queue_waiting_events", "lossy")
	s.expectMetric(107, "pipeline_output_dropped_events_total", "lossy")
}

func (s *faultsScene) lossesAndBacklogsAreFoundAsProblems() {
	s.send("long", strings.Repeat("x", 2000)+"\n")
	s.visit(s.origin + "#")
	s.await(`all("article").length`, fmt.Sprint(len(faultsConfig)))
	s.click("#troubled")
	s.awaitText("#pipelines", "has truncated 1 event", `The backlog of output "http" keeps growing`, "has lost 107 events")
	s.await(`["long", "growing", "lossy", "rare"].map((name) => all("article h2").some((h) => h.textContent === name))`, "true,true,true,false")
	s.expectReport("growing", "WARNING growing: The backlog")
}

func (s *faultsScene) refusedSendersAreCounted() {
	for range 4 {
		if status, err := harness.NewOracle().Post(http.DefaultClient, "http://"+s.address["locked"], 0, 1, 100); status != http.StatusUnauthorized {
			s.t.Fatalf("got %d and %v", status, err)
		}
		harness.Dial(s.t, s.address["crowded"])
	}
	s.show("locked")
	s.awaitText(".inputs .node.warning", "4 refused (UNAUTHORIZED)")
	s.awaitText(".sentence", "credentials")
	s.expectReport("locked", "4 refused (UNAUTHORIZED)")
	s.expectMetric(4, "pipeline_input_refusals_total", "locked", `reason="UNAUTHORIZED"`)
	s.show("crowded")
	s.awaitText(".inputs .node.warning", "3 had to wait (CONNECTION_LIMIT)")
	s.awaitText(".sentence", "max_connections (1)")
}

func (s *faultsScene) codecFailuresAreCounted() {
	s.send("garbled", "{}\nnot JSON\n[{},{}]\n")
	s.show("garbled")
	s.awaitText(".inputs .node.warning", "1 codec failure")
	s.awaitText(".sentence", "could not decode 25% of recent events (1 of 4)")

	// The header counts warnings, and not the pipelines that have them.
	s.send("garbled", strings.Repeat("x", 2000)+"\n")
	s.await(`all(".problem.warning").length`, "2")
	s.visit(s.origin + "#")
	s.await(`all("article").length`, fmt.Sprint(len(faultsConfig)))
	s.await(`all("#health .badge.warning")[0].textContent === all(".problem.warning").length + " warnings"`, "true")
}

func (s *faultsScene) rareEventsHaveASteadyRate() {
	s.show("rare")
	s.await(`all(".node").map((n) => /0\.1\d?\/s[2-9]\d* events · last (\d s ago|just now)/.test(n.textContent) || /\/s1\d+ events/.test(n.textContent))`, "true,true")
	s.await(`all(".rate").every((r) => Math.abs(parseFloat(r.textContent) - 0.125) < 0.04)`, "true")
	s.expectReport("rare", "1 connection 0.1")
}

func (s *faultsScene) everyNameIsReadable() {
	s.show(longName)
	for _, width := range []int{1240, 360} {
		s.resize(width, 900)
		s.await(`all(".filter .name").map((n) => n.textContent).at(-1)`, longName+"#9")
		s.await(`all("html, header, h2, .node, .node .row, .stage, .filters, .filter").filter((e) => e.scrollWidth > e.clientWidth + 1).length`, "0")
		s.await(`all(".filters")[0].scrollHeight <= all(".filters")[0].clientHeight`, "true")
		s.photograph(fmt.Sprint("names-", width))
	}
	// On a phone the daemon's facts have a row of their own, below the name and the badges.
	s.await(`all("h1, #health").every((e) => e.getBoundingClientRect().bottom <= all("#daemon")[0].getBoundingClientRect().top)`, "true")
}

func (s *faultsScene) errorsOfOtherSystemsAreShown() {
	harness.Eventually(s.t, "the WAL to fill", func() bool {
		status, _ := harness.NewOracle().Post(http.DefaultClient, "http://"+s.address["full"], 0, 900, 1000)
		return status != http.StatusOK && s.daemon.Metric("pipeline_wal_size_bytes") > 8<<20
	})
	for pipeline, want := range map[string][]string{
		"search":  {".outputs .node", "open the index"},
		"produce": {".outputs .node", "TOPIC_AUTHORIZATION_FAILED"},
		"consume": {".inputs .node", `cannot read partition 0 of topic "logs" because Kafka refuses`},
		"plugin":  {".filter", `filter "enrich" keeps failing`},
		"full":    {".outputs .node", "WAL_FULL"},
	} {
		s.show(pipeline)
		s.awaitText(".problem.stuck", want[1])
		s.await(fmt.Sprintf(`all(%q).length`, want[0]+".stuck"), "1")
	}
	s.visit(s.origin + "#problems=1")
	s.resize(1240, 4200)
	s.await(`all("article").length > 5`, "true")
	s.photograph("faults")
}

func (s *faultsScene) linksAndSearchOutliveAReload() {
	s.visit(s.origin + "#")
	s.await(`all("article").length`, fmt.Sprint(len(faultsConfig)))
	s.fill("#search", "LO")
	s.click("#troubled")
	s.reload()
	s.await(`[all("#search")[0].value, all("#troubled")[0].checked, all("article h2").map((h) => h.textContent).sort()]`, "LO,true,locked,long,lossy")
	s.click(`h2 a[href="#pipeline=long"]`)
	s.reload()
	s.await(`all("article h2").map((h) => h.textContent)`, "long")
	s.click("#all")
	s.await(`all("article").length`, fmt.Sprint(len(faultsConfig)))
}

func (s *faultsScene) brokenPatternIsUnderstoodFixedAndReplayed() {
	const bad = `GET /<img/id=injected/src=x> OK`
	s.send("parse", strings.Repeat("GET / 200\n", 2))
	s.daemon.AwaitMetric(2, "pipeline_output_events_total", `pipeline="parse"`)
	s.send("parse", strings.Repeat(bad+"\n", 2))
	s.show("parse")
	s.awaitText(".sentence", `Filter "grok" failed on 50% of recent events (2 of 4)`)
	s.awaitText(".filter.warning", "grok", "50% fail")
	s.expectReport("parse", "filter grok warning", "2 failed", s.origin+"#pipeline=parse&filter=grok")
	s.expectMetric(4, "pipeline_filter_events_total", "parse", `filter="grok"`)
	s.expectMetric(2, "pipeline_filter_failures_total", "parse", `filter="grok"`)

	s.click(".problem a")
	s.awaitText("dialog[open] .failure", "%{INT:code}", bad)
	s.click(".failure button")
	s.awaitText("#steps", "failed", "%{INT:code}", "false", "_grokparsefailure")
	s.photographEachWay("filter")
	s.fill("#line", "GET /basket 200\n")
	s.click("#trace button")
	s.awaitText("#steps", `+ path: "/basket"`, `if method == "GET"true`, "would go to store")
	s.photograph("trace")
	s.click("#json")
	s.click("#trace button")
	s.awaitText("#steps .problem", "JSON")
	s.await(`all("img").length`, "0")
	s.expectMetric(4, "pipeline_filter_events_total", "parse", `filter="grok"`)
	s.click("#close")
	s.await(`[all("dialog")[0].open, location.hash]`, "false,#pipeline=parse")

	s.awaitText(".outputs .faults", "2 dead letters")
	s.config = strings.Replace(s.config, "%{INT:code}", "%{WORD:code}", 1)
	s.daemon.Configure(s.config)
	s.paste("reload", "")
	s.paste("dlq replay", " --refilter")
	s.await(`all("article .badge, article .problem").map((e) => e.textContent)`, "flowing")
	s.daemon.AwaitMetric(4, "pipeline_output_events_total", `pipeline="parse"`)
}

// headerAndTitleAgree has a daemon of its own, with nothing else wrong.
func headerAndTitleAgree(t *testing.T, b *browser) {
	config := fmt.Sprintf("node = \"edge-1\"\npipeline = { name = \"web\", input = { type = \"tcp\", listen = %q }, output = { type = \"stdout\" } }\n", harness.Address(t))
	d := harness.Start(t, config)
	const state = `[all("#health")[0].textContent, document.title]`
	b.visit("http://" + d.Admin + "/")
	b.await(state, "all is well,edge-1 · pipeline")
	d.Reload(config + "nonsense")
	b.await(state, "reload failed,(reload failed) edge-1 · pipeline")
	b.await(`all("#daemon")[0].textContent.includes("Reloaded")`, "false")
	d.Reload(config)
	b.await(`/Reloaded \d+ s ago/.test(all("#daemon")[0].textContent)`, "true")
	b.await(state, "all is well,edge-1 · pipeline")
	if report := d.Command("status").Stdout; !strings.Contains(report, ", reloaded ") {
		t.Errorf("the status is %s", report)
	}

	d.Signal(syscall.SIGSTOP)
	b.await(state, "not responding,(not responding) edge-1 · pipeline")
	b.awaitText("#offline", "no response within 3 s") // and so before the request has timed out
	d.Signal(syscall.SIGCONT)
	b.await(state, "all is well,edge-1 · pipeline")
	d.Stop()
	b.await(state, "not responding,(not responding) edge-1 · pipeline")
	b.checkClean("http://" + d.Admin + "/")
}
