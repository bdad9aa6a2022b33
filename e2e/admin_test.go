package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/admin"
)

// expectCommand fails the test unless the command exits with the status and prints the text, on
// stdout if it succeeds and else on stderr.
func expectCommand(t *testing.T, d *harness.Daemon, status int, text string, args ...string) {
	t.Helper()
	result := d.Command(args...)
	said := result.Stdout
	if status != 0 {
		said = result.Stderr
	}
	if result.Status != status || !strings.Contains(said, text) {
		t.Errorf("pipeline %q: want status %d and %q, got %+v", args, status, text, result)
	}
}

// awaitSentence returns the problem that has the text, once the status does.
func awaitSentence(t *testing.T, d *harness.Daemon, text string) (found admin.Problem) {
	t.Helper()
	harness.Eventually(t, "the status to say "+text, func() bool {
		var status admin.Status
		if _, body := d.Get("/api/v1/status"); json.Unmarshal([]byte(body), &status) != nil {
			t.Fatalf("the status is %s", body)
		}
		for _, p := range status.Pipelines {
			status.Problems = append(status.Problems, p.Problems...)
		}
		for _, found = range status.Problems {
			if strings.Contains(found.Sentence, text) {
				return true
			}
		}
		return false
	})
	return found
}

func TestStatusSaysWhyAnInputIsPausedAndStopsSayingSoAfterwards(t *testing.T) {
	t.Parallel()
	oracle, listen := harness.NewOracle(), harness.Address(t)
	sink := harness.NewSink(t, oracle.Observe)
	sink.Close()
	d := harness.Start(t, `memory = { limit = "64MiB", inputs = "2MiB", queues = "2MiB" }`+relayPipeline("web", listen, sink.Address))
	var flood sync.WaitGroup
	conn := harness.Dial(t, listen)
	flood.Go(func() {
		if err := oracle.Send(conn, 0, 20_000, 1000); err != nil {
			t.Error(err)
		}
	})

	const paused = `Input "tcp" is paused because output "tcp" has a full queue and `
	problem := awaitSentence(t, d, paused+"cannot deliver")
	if problem.Severity != admin.Stuck || problem.Reason != "SUBSCRIPTION_MEMORY_QUOTA" || !strings.Contains(problem.Sentence, sink.Address) {
		t.Errorf("got %+v", problem)
	}
	expectCommand(t, d, 0, "STUCK web: "+problem.Sentence, "status")
	expectCommand(t, d, 0, `"state": "stuck"`, "status", "web", "--json")
	expectCommand(t, d, 2, `did you mean "web"`, "status", "wbe")

	watch := harness.Spawn(t, exec.Command(d.Binary, "status", "--watch", "--admin", d.Admin))
	harness.Eventually(t, "the watch to show the pause", func() bool { return strings.Contains(watch.Stdout(), paused) })
	sink.Listen()
	flood.Wait()
	oracle.ExactlyOnce(t)
	harness.Eventually(t, "the watch to show no problem", func() bool {
		reports := strings.Split(watch.Stdout(), "memory: limit")
		last := reports[len(reports)-1]
		return strings.Contains(last, "output tcp") && !strings.Contains(last, "stuck") && !strings.Contains(last, "paused")
	})
	d.Stop()
	expectCommand(t, d, 1, "no daemon answers at "+d.Admin, "status")
}

func TestStatusNamesAHungDestinationAMissingConsumerAndASilentWriter(t *testing.T) {
	t.Parallel()
	hung, listen := harness.NewSink(t, func([]byte) {}), harness.Address(t)
	hung.Stall()
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
queue = "wal"
input = { type = "tcp", listen = %q }
output = [
  { name = "hung", type = "tcp", address = %[2]q },
  { name = "fetched", type = "pull", listen = %[3]q },
  { name = "merged", type = "tcp", address = %[2]q, order = "time", writers = ["west"] },
]`, listen, hung.Address, harness.Address(t)))
	if err := harness.NewOracle().Send(harness.Dial(t, listen), 0, 20_000, 1000); err != nil {
		t.Fatal(err)
	}
	for output, text := range map[string]string{"hung": "for its destination to take", "fetched": "has no consumer", "merged": `for writer "west"`} {
		if problem := awaitSentence(t, d, text); problem.Output != output {
			t.Errorf("output %s is not named in %+v", output, problem)
		}
	}
}

// keepSending sends a line again and again, until the test ends.
func keepSending(t *testing.T, address, line string) {
	conn, lines := harness.Dial(t, address), strings.Repeat(line+"\n", 100)
	var sender sync.WaitGroup
	sender.Go(func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(conn, lines)
		}
	})
	t.Cleanup(func() {
		_ = conn.Close()
		sender.Wait()
	})
}

func TestStatusNamesASlowConditionAndASlowChain(t *testing.T) {
	t.Parallel()
	const slowOutput = `output = [{ type = "tcp", address = "SINK" }, { name = "picky", type = "tcp", address = "SINK", when = 'message matches "([a-z]+ ?){200}[0-9]"' }]`
	slowChain := `output = { type = "tcp", address = "SINK" }` + "\nfilter = [" + strings.Repeat(`{ type = "grok", match = '%{WORD:a} %{GREEDYDATA:b} %{WORD:c}$' },`, 200) + "]"
	for name, c := range map[string]struct{ keys, want string }{
		"a condition":            {slowOutput, "Events are delayed by the `when` condition of output \"picky\""},
		"a condition with a WAL": {slowOutput + "\nqueue = \"wal\"", "Events are delayed by the `when` condition of output \"picky\""},
		"a chain":                {slowChain, "The 200 filters take"},
	} {
		t.Run(name, func(t *testing.T) {
			listen, sink := harness.Address(t), harness.NewSink(t, func([]byte) {})
			d := harness.Start(t, fmt.Sprintf("[[pipeline]]\nname = \"web\"\ninput = { type = \"tcp\", listen = %q }\n", listen)+
				strings.ReplaceAll(c.keys, "SINK", sink.Address))
			keepSending(t, listen, strings.Repeat("word ", 100)+"end")
			awaitSentence(t, d, c.want)
		})
	}
}

func TestEachKindOfInputCountsItsRefusalsAndCodecFailures(t *testing.T) {
	t.Parallel()
	const post = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
	const refusals, failures = "pipeline_input_refusals_total", "pipeline_input_codec_failures_total"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "log"), []byte("{}\nplain\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cases := []struct{ keys, sent, metric, reason string }{
		{`type = "http", auth.token = "sesame"`, fmt.Sprintf(post, "/"), refusals, "UNAUTHORIZED"},
		{`type = "http", max_body_size = "1B"`, fmt.Sprintf(post, "/"), refusals, "BODY_TOO_LARGE"},
		{`type = "bulk", auth.token = "sesame"`, fmt.Sprintf(post, "/_bulk"), refusals, "UNAUTHORIZED"},
		{`type = "otlp", auth.token = "sesame"`, fmt.Sprintf(post, "/v1/logs"), refusals, "UNAUTHORIZED"},
		{`type = "splunk_hec", tokens = ["sesame"]`, fmt.Sprintf(post, "/services/collector/event"), refusals, "UNAUTHORIZED"},
		{`type = "beats"`, "not Lumberjack\n", refusals, "PROTOCOL_ERROR"},
		{`type = "fluent", shared_key = "sesame"`, "\x93\xa3tag\x01\x80", refusals, "UNAUTHORIZED"},
		{`type = "tcp", proxy_protocol = true`, "no PROXY header here\n", refusals, "HANDSHAKE_FAILED"},
		{`type = "tcp", codec = "json"`, "{}\nplain\n{}{}\n", failures, ""},
		{`type = "tcp", codec = "syslog"`, "<13>Oct 10 13:55:01 host app: fine\nplain\n", failures, ""},
		{`type = "gelf", protocol = "tcp"`, "{}\x00plain\x00", failures, ""},
		{fmt.Sprintf(`type = "file", paths = ["%s/log"], start = "beginning", codec = "json"`, dir), "", failures, ""},
	}
	var config strings.Builder
	addresses := make([]string, len(cases))
	for i, c := range cases {
		if c.sent != "" {
			addresses[i] = harness.Address(t)
			c.keys += fmt.Sprintf(", listen = %q", addresses[i])
		}
		fmt.Fprintf(&config, "[[pipeline]]\nname = \"p%d\"\ninput = { %s }\noutput = { type = \"stdout\" }\n", i, c.keys)
	}
	d := harness.Start(t, config.String())
	for i, c := range cases {
		labels := []string{fmt.Sprintf(`pipeline="p%d"`, i)}
		if c.reason != "" {
			labels = append(labels, fmt.Sprintf("reason=%q", c.reason))
		}
		if c.sent != "" {
			fmt.Fprint(harness.Dial(t, addresses[i]), c.sent)
		}
		d.AwaitMetric(1, c.metric, labels...)
	}
	if counted := d.Metric(refusals) + d.Metric(failures); int(counted) != len(cases) {
		t.Errorf("%v were counted in %d cases", counted, len(cases))
	}
}

func TestTapSamplesEachStageAndAFrozenOneHoldsNothingUp(t *testing.T) {
	t.Parallel()
	oracle, listen := harness.NewOracle(), harness.Address(t)
	sink := harness.NewSink(t, func(line []byte) {
		if !strings.HasPrefix(string(line), "hello") {
			oracle.Observe(line)
		}
	})
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
input = { type = "tcp", listen = %q }
filter = { type = "mutate", set = { site = "north" } }
output = { name = "out", type = "tcp", address = %q, codec = "line", fields = ["message"] }`, listen, sink.Address))
	conn := harness.Dial(t, listen)
	tap := func(args ...string) *harness.Process {
		p := harness.Spawn(t, exec.Command(d.Binary, append([]string{"tap", "web", "--admin", d.Admin}, args...)...))
		p.AwaitLog("Sampling")
		return p
	}
	const message = `"message":"hello \u001B[2J\u009b"`
	once := func(args ...string) *harness.Process {
		return tap(append(args, "-n", "1", "--when", `message contains "[2J"`)...)
	}
	received, filtered, delivered := once("--stage", "input", "--metadata"), once(), once("--output", "out")
	if _, err := io.WriteString(conn, "hello other\nhello \x1b[2J\u009b\n"); err != nil {
		t.Fatal(err)
	}
	for p, want := range map[*harness.Process][2]bool{received: {true, false}, filtered: {false, true}, delivered: {false, false}} {
		status, line := p.Wait(), p.Stdout()
		got := [2]bool{strings.Contains(line, "@metadata"), strings.Contains(line, `"site":"north"`)}
		if status != 0 || got != want || !strings.Contains(line, message) || !json.Valid([]byte(line)) {
			t.Errorf("want metadata and site %v, got status %d and %s", want, status, line)
		}
	}
	expectCommand(t, d, 2, "when:", "tap", "web", "--when", "message ==")
	expectCommand(t, d, 2, "not a stage", "tap", "web", "--stage", "queue")
	expectCommand(t, d, 2, "from 1 to 10000", "tap", "web", "--rate", "0")

	tap("--rate", "10000").Signal(syscall.SIGSTOP)
	if err := oracle.Send(conn, 0, 30_000, 1000); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestReloadCommandSaysWhyABrokenConfigWasRefused(t *testing.T) {
	t.Parallel()
	config := relayPipeline("web", harness.Address(t), harness.Address(t))
	d := harness.Start(t, config)
	d.Configure(config + `queeu = "wal"`)
	expectCommand(t, d, 2, `pipelines.toml:6: pipeline: queeu: unknown key; did you mean "queue"`, "reload")
	awaitSentence(t, d, "The last reload failed (pipelines.toml:6:")
	if ok := d.Metric("pipeline_config_last_reload_successful"); ok != 0 {
		t.Errorf("the gauge is %v after a failed reload", ok)
	}
	d.Configure(config + relayPipeline("added", harness.Address(t), harness.Address(t)))
	expectCommand(t, d, 0, "Reloaded.", "reload")
	if names := harness.Run(t, d.Dir, "", "__complete", "tap", "--admin", d.Admin, "").Stdout; !strings.HasPrefix(names, "web\nadded\n:") {
		t.Errorf("completion offers %q", names)
	}
	expectCommand(t, d, 1, `set queue = "wal"`, "seek", "web", "tcp", "--to", "earliest")
	expectCommand(t, d, 2, "a time with its zone", "seek", "web", "tcp", "--to", "yesterday")
	expectCommand(t, d, 2, "no such output", "seek", "web", "a/b?c", "--to", "-5m")
	d.Stop()
}

func TestDeadLettersAreListedReplayedAndPurgedByCommand(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mended" || !mended.Load() {
			http.Error(w, "no such field", http.StatusBadRequest)
		}
	}))
	defer destination.Close()
	listen := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
input = { type = "tcp", listen = %q }
output = [{ name = "mended", type = "http", url = "%[2]s/mended" }, { name = "broken", type = "http", url = "%[2]s/broken" }]`,
		listen, destination.URL))
	if _, err := io.WriteString(harness.Dial(t, listen), "one\ntwo\nthree\n"); err != nil {
		t.Fatal(err)
	}
	awaitSentence(t, d, `Output "mended" has 3 events`)
	problem := awaitSentence(t, d, `Output "broken" has 3 events`)
	if !strings.Contains(problem.Sentence, "no such field") || !strings.Contains(problem.Sentence, "`pipeline dlq replay web --output broken --admin "+d.Admin+"`") {
		t.Errorf("got %+v", problem)
	}

	var letter struct {
		Output, Reason string
		Event          struct{ Message string }
	}
	listed := d.Command("dlq", "list", "web", "--output", "broken", "-n", "1").Stdout
	if err := json.Unmarshal([]byte(listed), &letter); err != nil || letter.Output != "broken" || letter.Event.Message != "one" ||
		!strings.Contains(letter.Reason, "no such field") {
		t.Errorf("listed %s (%v)", listed, err)
	}
	mended.Store(true)
	expectCommand(t, d, 2, "--output is empty", "dlq", "purge", "web", "--output", "")
	expectCommand(t, d, 2, `did you mean "mended"`, "dlq", "replay", "web", "--output", "mneded")
	expectCommand(t, d, 0, "Replayed 3 dead letters.", "dlq", "replay", "web", "--output", "mended")
	d.AwaitMetric(3, "pipeline_output_events_total", `output="mended"`)
	expectCommand(t, d, 0, "Purged 3 dead letters.", "dlq", "purge", "web")
	if left := d.Command("dlq", "list", "web"); left != (harness.Result{}) {
		t.Errorf("after the purge: %+v", left)
	}
	d.Stop()
}

func TestCommandsCarryTheTokenAndNothingShowsIt(t *testing.T) {
	t.Parallel()
	config := relayPipeline("web", harness.Address(t), harness.Address(t)) + "[admin]\nlisten = \"${ADMIN}\"\ntoken = \"sesame\"\n"
	d := harness.Start(t, config)
	expectCommand(t, d, 1, "PIPELINE_ADMIN_TOKEN", "status", "--json")
	if err := os.WriteFile(filepath.Join(d.Dir, "token"), []byte("\ufeffsesame\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.Configure(strings.Replace(config, "sesame", "", 1))
	expectCommand(t, d, 2, "admin.token cannot be removed in a reload", "reload", "--token-file", "token")
	command := exec.Command(d.Binary, "status", "--json", "--admin", d.Admin)
	command.Env = append(os.Environ(), "PIPELINE_ADMIN_TOKEN=sesame")
	if status, err := command.Output(); err != nil || strings.Contains(string(status)+d.Log(), "sesame") {
		t.Errorf("%v, or the token is in %s", err, status)
	}
	d.Stop()
}

func TestServiceManagerIsToldOfReadinessAndOfTheStop(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "notify") // a socket's path is short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	expect := func(want string) {
		t.Helper()
		_ = socket.SetReadDeadline(time.Now().Add(harness.Patience))
		datagram := make([]byte, 64)
		if n, _, err := socket.ReadFrom(datagram); err != nil || string(datagram[:n]) != want {
			t.Fatalf("got %q and %v, want %s", datagram, err, want)
		}
	}
	listen := harness.Address(t)
	d := harness.New(t, `shutdown_timeout = "1m"`+relayPipeline("web", listen, harness.Address(t)))
	d.Prepare = func(c *exec.Cmd) { c.Env = append(c.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String()) }
	d.Launch()
	expect("READY=1")
	if _, err := io.WriteString(harness.Dial(t, listen), "undeliverable\n"); err != nil {
		t.Fatal(err)
	}
	if status, _ := d.Get("/readyz"); status != 200 {
		t.Errorf("/readyz answers %d after READY=1", status)
	}
	d.AwaitMetric(1, "pipeline_queue_lag_events")
	d.Signal(syscall.SIGTERM)
	expect("STOPPING=1")
	harness.Eventually(t, "/readyz to fail", func() bool { status, _ := d.Get("/readyz"); return status == 503 })
	if status, _ := d.Get("/healthz"); status != 200 {
		t.Errorf("/healthz answers %d during the drain", status)
	}
}

func TestCrowdWatchingManyPipelinesFitsInTheReserve(t *testing.T) {
	t.Parallel()
	var config strings.Builder
	nowhere := harness.Address(t)
	for i := range harness.Scale(100, 1000) {
		config.WriteString(relayPipeline(fmt.Sprint("p", i), harness.Address(t), nowhere))
	}
	d := harness.Start(t, config.String())
	var status admin.Status
	if _, body := d.Get("/api/v1/status"); json.Unmarshal([]byte(body), &status) != nil {
		t.Fatalf("the status is %s", body)
	}
	t.Logf("peak resident memory before the crowd: %.1f MiB", float64(d.PeakMemory())/(1<<20))
	var crowd sync.WaitGroup
	for i := range 40 {
		crowd.Go(func() {
			response, err := http.Get("http://" + d.Admin + []string{"/metrics", "/api/v1/status"}[i%2])
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != 200 {
				t.Errorf("got %s and %v", response.Status, err)
			}
		})
	}
	crowd.Wait()
	d.CheckMemory(status.Memory.Reserve >> 20)
	d.Stop()
}
