package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
)

func TestLogstashsLookupsAndSleepRun(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"asked":"%s %s %s:%s %s","body":%s}`, r.Method, r.RequestURI, user, password, r.Header.Get("X-Host"), body)
	}))
	defer server.Close()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.7.1 db\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := `input { stdin {} }
filter {
  dns { reverse => ["message"] action => "replace" hostsfile => "hosts" hit_cache_size => 10 }
  http {
    url => "` + server.URL + `/hosts/%{message}" verb => "POST" user => "u" password => "p"
    query => { "n" => 1 } headers => { "X-Host" => "%{message}" }
    body => { "names" => ["%{message}", 2.5] } body_format => "json" target_body => "[a][b]"
  }
  sleep { time => "0.1" every => 2 add_field => { "type" => "%{[@metadata][filter][http][response][headers][content-type]}" } }
}
output { stdout { codec => line { format => "%{[a][b]} %{type}" } } }`
	began := time.Now()
	got := runOnStdin(t, dir, strings.Repeat("127.0.7.1\n", 5), config).Stdout
	want := strings.Repeat(`{"asked":"POST /hosts/db?n=1 u:p db","body":{"names":["db",2.5]}} application/json`+"\n", 5)
	if got != want || time.Since(began) < 200*time.Millisecond {
		t.Errorf("after %v:\n got %s\nwant %s", time.Since(began), got, want)
	}
}

func TestALookupThatHangsHoldsUpOnlyItsPipelineAndSurvivesAReload(t *testing.T) {
	t.Parallel()
	var waiting atomic.Int64
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		waiting.Add(1)
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	var pipelines [3]struct {
		listen    string
		delivered atomic.Int64
	}
	config := ""
	oracle := harness.NewOracle()
	for i := range pipelines {
		p := &pipelines[i]
		p.listen = harness.Address(t)
		sink := harness.NewSink(t, func(line []byte) {
			oracle.Observe(line)
			p.delivered.Add(1)
		})
		lookup := fmt.Sprintf(`{ type = "http", url = %q, target = "r", timeout = "5m", cache_ttl = "0s" }, `, server.URL)
		if i == 0 {
			lookup = ""
		}
		config += fmt.Sprintf("[[pipeline]]\nname = 'p%d'\ninput = { type = 'tcp', listen = %q }\noutput = { type = 'tcp', address = %q }\n"+
			"filter = [%s{ type = 'uuid', target = 'id' }]\n", i, p.listen, sink.Address, lookup)
	}
	d := harness.Start(t, `memory.limit = "64MiB"`+"\n"+config)
	const events = 100
	send := func(i int) {
		if err := oracle.Send(harness.Dial(t, pipelines[i].listen), i, events, 50); err != nil {
			t.Fatal(err)
		}
	}
	send(1)
	send(2)
	harness.Eventually(t, "lookups that hang", func() bool { return waiting.Load() >= 2 })
	send(0)
	harness.Eventually(t, "the neighbour's events", func() bool { return pipelines[0].delivered.Load() == events })
	if !d.Reload(`memory.limit = "64MiB"` + "\n" + strings.ReplaceAll(config, "'id'", "'uuid'")) {
		t.Fatal(d.Log())
	}
	close(answer)
	harness.Eventually(t, "every event", func() bool { return pipelines[1].delivered.Load()+pipelines[2].delivered.Load() >= 2*events })
	d.Stop()
	oracle.ExactlyOnce(t)
}

func TestCachesAndCountsStayWithinTheLimitWhenEveryEventIsNew(t *testing.T) {
	t.Parallel()
	events := harness.Scale(1_000, 60_000)
	address := func(i int) string { return fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255) }
	records := map[string]mmdbtest.Record{}
	for i := range events {
		records[address(i)+"/32"] = mmdbtest.Place{City: "City " + address(i), Latitude: float64(i)}.Record()
	}
	database := filepath.Join(t.TempDir(), "city.mmdb")
	mmdbtest.Write(t, database, "GeoLite2-City", records)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	t.Cleanup(server.Close)
	const limit = 96
	f := newFiltering(t, fmt.Sprintf(`limit = "%dMiB"`, limit), fmt.Sprintf(`
{ type = "geoip", field = "client.ip", database = %q },
{ type = "useragent", field = "agent" },
{ type = "throttle", key = "%%{agent}", after_count = 1, drop = true },
{ type = "http", url = %q, query = { agent = "%%{agent}" }, target = "r" },
{ type = "aggregate", task_id = "%%{agent}", code = "map['agent'] = event.get('user_agent')" },
{ type = "xml", target = "document", xpath = { "//@n" = "n" } }`, database, server.URL))
	f.Start()
	sender := bufio.NewWriter(harness.Dial(t, f.listen))
	for i := range events {
		fmt.Fprintf(sender, `{"client":{"ip":%q},"agent":"Mozilla/5.0 (Linux; Android 14; M%d) Chrome/121.0.0.0","message":"<r n='%[2]d'/>"}`+"\n", address(i), i)
	}
	if err := sender.Flush(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "every event", func() bool { return f.delivered.Load() == int64(events) })
	if last := *f.last.Load(); !strings.Contains(last, fmt.Sprintf(`"device":{"name":"M%d"}`, events-1)) {
		t.Errorf("the last event is %s", last)
	}
	f.CheckMemory(limit)
}
