package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/admin"
)

// startOutputTo runs one output, whose keys name the URL of a server as %q, behind a tcp input.
func startOutputTo(t *testing.T, keys string, serve func(w http.ResponseWriter, body []byte)) (*harness.Daemon, io.Writer) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		serve(w, body)
	}))
	t.Cleanup(server.Close)
	listen := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf("[[pipeline]]\nname = 'out'\ninput = [{ type = 'tcp', listen = %q }]\n[[pipeline.output]]\n"+keys, listen, server.URL))
	return d, harness.Dial(t, listen)
}

func TestElasticsearchHoldsEventsThroughA401AndResendsOnlyTheBusyOnes(t *testing.T) {
	oracle, documents := harness.NewOracle(), 0
	var allowed atomic.Bool
	d, conn := startOutputTo(t, "type = 'elasticsearch'\nurls = [%q]\napi_key = 'top-secret'", func(w http.ResponseWriter, body []byte) {
		if !allowed.Load() {
			http.Error(w, "unknown key top-secret", http.StatusUnauthorized)
			return
		}
		var items []string
		for lines := bytes.Split(body, []byte("\n")); len(lines) > 1; lines = lines[2:] {
			status := http.StatusCreated
			documents++
			if bytes.Contains(lines[1], []byte("misfit")) {
				status = http.StatusBadRequest
			} else if documents%3 == 0 {
				status = http.StatusTooManyRequests
			} else {
				oracle.Observe(lines[1])
			}
			items = append(items, fmt.Sprintf(`{"index":{"status":%d,"error":{"reason":"it does not fit"}}}`, status))
		}
		fmt.Fprintf(w, `{"errors":true,"items":[%s]}`, strings.Join(items, ","))
	})
	fmt.Fprintln(conn, "misfit")
	for stream := range 20 { // a stream each, since a busy document is overtaken by its batch
		if err := oracle.Send(conn, stream, 1, 50); err != nil {
			t.Fatal(err)
		}
	}
	d.AwaitLog("check the credentials")
	allowed.Store(true)
	d.AwaitMetric(20, "pipeline_output_events_total")
	d.AwaitMetric(1, "pipeline_dead_letters_total")
	if letters := d.Command("dlq", "list", "out").Stdout; strings.Count(letters, "\n") != 1 || !strings.Contains(letters, "400: it does not fit") {
		t.Errorf("the dead letters are %s", letters)
	}
	d.Stop()
	oracle.ExactlyOnce(t)
	if strings.Contains(d.Log(), "top-secret") {
		t.Error("the API key was logged")
	}
}

func TestTheHTTPOutputWaitsAsLongAsRetryAfterSays(t *testing.T) {
	var refused time.Time
	oracle := harness.NewOracle()
	d, conn := startOutputTo(t, "type = 'http'\nurl = %q", func(w http.ResponseWriter, body []byte) {
		if refused.IsZero() {
			refused = time.Now()
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		oracle.ObserveLines(body)
		if time.Since(refused) < time.Second {
			t.Errorf("the retry came after %v", time.Since(refused))
		}
	})
	if err := oracle.Send(conn, 0, 1000, 100); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestAnHTTPOutputWithManyUnansweredRequestsStaysInItsAccount(t *testing.T) {
	var open atomic.Int64
	hole := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		open.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(hole.Close)
	oracle, stuck, healthy := harness.NewOracle(), harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "stuck"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "http", url = %q, max_in_flight = 128, batch.max_events = 1 }]
[[pipeline]]
name = "healthy"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, stuck, hole.URL, healthy, harness.NewSink(t, oracle.Observe).Address))
	fmt.Fprint(harness.Dial(t, stuck), strings.Repeat("unanswered\n", 200))
	var delivery admin.Account
	harness.Eventually(t, "128 deliveries in flight", func() bool {
		var status admin.Status
		if _, body := d.Get("/api/v1/status?pipeline=stuck"); json.Unmarshal([]byte(body), &status) != nil {
			return false
		}
		output := status.Pipelines[0].Outputs[0]
		delivery = output.Delivery
		return output.Unacked == 128 && open.Load() > 2
	})
	if err := oracle.Send(harness.Dial(t, healthy), 0, 100, 100); err != nil {
		t.Fatal(err)
	}
	oracle.ExactlyOnce(t)
	if delivery.Used > delivery.Max || open.Load()*64<<10 > delivery.Max {
		t.Errorf("%d requests are open, and the account is %+v", open.Load(), delivery)
	}
	d.CheckMemory(64)
}
