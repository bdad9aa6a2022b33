package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// httpRelay is a config at the least limit that takes requests to a TCP address. keys are the input's.
func httpRelay(listen, keys, destination string) string {
	return fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "web"
output = [{ type = "tcp", address = %q }]
[[pipeline.input]]
type = "http"
listen = %q
%s
`, destination, listen, keys)
}

type httpAnswer struct {
	status int
	header http.Header
	body   string
}

// httpPost makes a request on a connection of its own. Headers are names and values in turn.
func httpPost(url string, body io.Reader, headers ...string) (httpAnswer, error) {
	request, err := http.NewRequest(http.MethodPost, url, body)
	if err != nil {
		return httpAnswer{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := oneShotClient(harness.Patience).Do(request)
	if err != nil {
		return httpAnswer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return httpAnswer{response.StatusCode, response.Header, string(text)}, err
}

func oneShotClient(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
}

// expectPost fails the test unless the answer has the status, and the words in its body.
func expectPost(t *testing.T, status int, words, url, body string, headers ...string) httpAnswer {
	t.Helper()
	a, err := httpPost(url, strings.NewReader(body), headers...)
	if err != nil || a.status != status || !strings.Contains(a.body, words) {
		t.Fatalf("got %d %.300q, %v; want %d with %q", a.status, a.body, err, status, words)
	}
	return a
}

// httpFlood counts the outcomes of simultaneous requests, each a stream of its own.
type httpFlood struct {
	sync.WaitGroup
	mu       sync.Mutex
	statuses map[int]int // 0 stands for no answer
}

func (f *httpFlood) post(oracle *harness.Oracle, client *http.Client, url string, stream, events int) {
	status, _ := oracle.Post(client, url, stream, events, 1023)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.statuses == nil {
		f.statuses = map[int]int{}
	}
	f.statuses[status]++
}

func (f *httpFlood) outcomes() map[int]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.statuses)
}

// stalledHTTPRelay starts a daemon whose destination has taken one event and then stalled. recovered
// releases it, and waits until the daemon holds no more than it did before the stall.
func stalledHTTPRelay(t *testing.T, oracle *harness.Oracle) (d *harness.Daemon, url string, recovered func(senders *httpFlood)) {
	t.Helper()
	sink, listen := harness.NewSink(t, oracle.Observe), harness.Address(t)
	d, url = harness.Start(t, httpRelay(listen, `wait = "500ms"`, sink.Address)), "http://"+listen
	if _, err := oracle.Post(oneShotClient(harness.Patience), url, 0, 1, 100); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	harness.Eventually(t, "the first request to end", func() bool { return d.Metric("pipeline_input_connections") == 0 })
	descriptors, goroutines := d.Descriptors(), d.Metric("go_goroutines")
	sink.Stall()
	return d, url, func(senders *httpFlood) {
		sink.Resume()
		senders.Wait()
		harness.Eventually(t, "descriptors, goroutines and budgets to return", func() bool {
			return d.Descriptors() <= descriptors && d.Metric("go_goroutines") <= goroutines && d.Metric("pipeline_budget_used_bytes") == 0
		})
		d.CheckMemory(64)
		d.Stop()
	}
}

func postUntilRefused(t *testing.T, oracle *harness.Oracle, url string) {
	t.Helper()
	harness.Eventually(t, "a 429", func() bool {
		status, _ := oracle.Post(oneShotClient(harness.Patience), url, 0, 512, 1023)
		return status == http.StatusTooManyRequests
	})
}

func TestLargePOSTsToAStalledPipelineAreDeliveredWholeOrRefusedWhole(t *testing.T) {
	oracle, requests := harness.NewOracle(), harness.Scale(24, 100)
	d, url, recovered := stalledHTTPRelay(t, oracle)
	var flood httpFlood
	for stream := range requests {
		flood.Go(func() { flood.post(oracle, oneShotClient(harness.Patience), url, 1+stream, 5<<10) })
	}
	harness.Eventually(t, "every request to be under way or answered", func() bool {
		answered := flood.outcomes()
		return answered[http.StatusOK]+answered[http.StatusTooManyRequests]+answered[0]+int(d.Metric("pipeline_input_connections")) >= requests
	})
	postUntilRefused(t, oracle, url) // since all of them may have been admitted before memory filled
	recovered(&flood)
	got := flood.outcomes()
	t.Logf("statuses: %v", got)
	if got[http.StatusOK]+got[http.StatusTooManyRequests] != requests {
		t.Error("every request must get 200 or 429")
	}
	oracle.ExactlyOnce(t)
}

func TestClientsThatGiveUpOnAStalledPipelineLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	_, url, recovered := stalledHTTPRelay(t, oracle)
	postUntilRefused(t, oracle, url)
	var flood httpFlood
	impatient := oneShotClient(100 * time.Millisecond)
	for stream := range harness.Scale(400, 2000) {
		flood.Go(func() { flood.post(oracle, impatient, url, 1+stream, 64) })
	}
	flood.Wait()
	recovered(&flood)
	got := flood.outcomes()
	t.Logf("statuses: %v", got)
	// A request whose client has left may be taken or not, but only whole.
	if r := oracle.AtLeastOnce(t); r.Repeated > 0 || r.Unexpected > 64*got[0] || got[0] == 0 {
		t.Error("only the requests with no answer may be delivered without a 200, and once")
	}
}

func TestBadRequestsAreAnsweredAndTheDaemonGoesOn(t *testing.T) {
	t.Parallel()
	lines := make(chan string, 16)
	sink, listen := harness.NewSink(t, func(line []byte) { lines <- string(line) }), harness.Address(t)
	d := harness.Start(t, httpRelay(listen, "idle_timeout = \"2s\"\nmax_body_size = \"600MiB\"", sink.Address))
	url, mute := "http://"+listen, harness.Dial(t, listen)
	expectEvent := func(words string) {
		t.Helper()
		harness.Eventually(t, "an event", func() bool { return len(lines) > 0 })
		if line := <-lines; !strings.Contains(line, words) {
			t.Fatalf("got %.200q, want an event with %s", line, words)
		}
	}

	mebibyte, endless := strings.Repeat("x", 1<<20), []io.Reader(nil)
	for range harness.Scale(100, 500) {
		endless = append(endless, strings.NewReader(mebibyte))
	}
	if a, err := httpPost(url, io.MultiReader(append(endless, strings.NewReader("\nnext"))...)); err != nil || a.status != http.StatusOK {
		t.Fatalf("an endless line got %+v, %v", a, err)
	}
	expectEvent(`"_truncated"`)
	expectEvent(`"message":"next"`)

	deep := strings.Repeat(`{"a":`, 100_000) + "1" + strings.Repeat("}", 100_000)
	expectPost(t, 200, "ok", url, deep, "Content-Type", "application/json")
	expectEvent(`"_jsonparsefailure"`)

	_ = mute.SetReadDeadline(time.Now().Add(harness.Patience))
	if _, err := mute.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a client that sends nothing got %v", err)
	}
	d.CheckMemory(64)
	d.Stop()
}

func TestAGzipBodyThatInflatesPastTheLimitGets413AndNoneOfItIsTaken(t *testing.T) {
	oracle := harness.NewOracle()
	sink, listen := harness.NewSink(t, oracle.Observe), harness.Address(t)
	mebibytes := harness.Scale(8, 100)
	d := harness.Start(t, httpRelay(listen, fmt.Sprintf(`max_body_size = "%dMiB"`, mebibytes), sink.Address))
	var bomb bytes.Buffer
	w, mebibyte := gzip.NewWriter(&bomb), bytes.Repeat([]byte("seven b\n"), 1<<17)
	for range 2 * mebibytes {
		_, _ = w.Write(mebibyte)
	}
	_ = w.Close()
	expectPost(t, 413, "max_body_size", "http://"+listen, bomb.String(), "Content-Encoding", "gzip")
	if _, err := oracle.Post(oneShotClient(harness.Patience), "http://"+listen, 0, 1, 100); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	d.CheckMemory(64)
	d.Stop()
}

func TestTheHTTPInputOutlastsRunningOutOfDescriptors(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	sink, listen := harness.NewSink(t, oracle.Observe), harness.Address(t)
	d := harness.New(t, httpRelay(listen, "", sink.Address))
	d.Prepare = func(command *exec.Cmd) {
		command.Path, command.Args = "/bin/sh", []string{"sh", "-c", `ulimit -n 48 && exec "$0" run`, command.Path}
	}
	d.Start()
	for range 60 {
		harness.Dial(t, listen)
	}
	d.AwaitLog("raise `ulimit -n`")
	// The idle connections stay open on this side, so the daemon must make room by itself.
	if status, err := oracle.Post(oneShotClient(harness.Patience), "http://"+listen, 0, 10, 100); status != http.StatusOK {
		t.Fatalf("got %d, %v", status, err)
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestAnHTTPPortInUseAndAWrongCertificateAreExplained(t *testing.T) {
	oracle, ours, theirs := harness.NewOracle(), tlstest.New(t), tlstest.New(t)
	sink, listen := harness.NewSink(t, oracle.Observe), harness.Address(t)
	config := func(key string) string {
		return httpRelay(listen, fmt.Sprintf("tls = { cert = %q, key = %q, ca = %q, require_client_cert = true }", ours.Cert, key, ours.CA), sink.Address)
	}
	d := harness.Start(t, config(ours.Key))
	for words, c := range map[string]struct {
		key    string
		status int
	}{"address already in use": {ours.Key, 1}, "does not match": {theirs.Key, 2}} {
		second := harness.New(t, config(c.key))
		second.Launch()
		if second.Wait() != c.status || !strings.Contains(second.Log(), words) {
			t.Errorf("got status %d and %q, want %d and %q", second.Wait(), second.Log(), c.status, words)
		}
	}

	foreign := ours.Config.Clone()
	foreign.Certificates = theirs.Config.Certificates
	if _, err := oracle.Post(&http.Client{Transport: &http.Transport{TLSClientConfig: foreign}}, "https://"+listen, 0, 1, 100); err == nil {
		t.Error("a foreign certificate got an answer")
	}
	d.AwaitLog("a TLS handshake failed")
	if _, err := oracle.Post(&http.Client{Transport: &http.Transport{TLSClientConfig: ours.Config}}, "https://"+listen, 0, 1, 100); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}
