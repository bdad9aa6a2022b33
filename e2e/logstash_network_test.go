package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
)

func startLogstashConfig(t *testing.T, config string) *harness.Daemon {
	d := newWithSettings(t, map[string]string{"pipelines.yml": "- path.config: main.conf", "main.conf": config})
	d.Start()
	return d
}

func TestLogstashsKafkaPluginsFollowAPatternAndDecorate(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t, 1, kfake.SeedTopics(1, "app-a", "app-a-old", "out"))
	cluster.Produce([]*kgo.Record{
		{Topic: "app-a-old", Value: []byte(`{"n":0}`)},
		{Topic: "app-a", Key: []byte("k"), Value: []byte("{\"n\":1}\n{\"n\":2}\n"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}},
	})
	d := startLogstashConfig(t, fmt.Sprintf(`
		input {
			kafka { bootstrap_servers => "PLAINTEXT://%s" topics_pattern => "app-." auto_offset_reset => earliest
				decorate_events => extended codec => json_lines consumer_threads => 4 }
		}
		filter { mutate { copy => { "[@metadata][kafka]" => k } } }
		output {
			kafka { bootstrap_servers => "%[1]s" topic_id => out message_key => "%%{n}" message_headers => { from => "%%{[k][topic]}" }
				codec => plain { format => "%%{[k][consumer_group]} %%{[k][partition]} %%{[k][offset]} %%{[k][key]} %%{[k][headers][h]}" } }
		}`, cluster.ListenAddrs()[0]))
	d.AwaitMetric(2, "pipeline_output_events_total")
	d.Stop()
	got := ""
	for _, r := range cluster.Records("out") {
		got += fmt.Sprintf("%s %s %s;", r.Key, r.Headers[0].Value, r.Value)
	}
	if want := "1 app-a logstash 0 0 k v;2 app-a logstash 0 0 k v;"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLogstashsHTTPInputTakesALargeArrayAndHidesItsPassword(t *testing.T) {
	t.Parallel()
	oracle := harness.NewOracle()
	sink := harness.NewSink(t, func(line []byte) {
		if bytes.Contains(line, []byte("authorization")) || bytes.Contains(line, []byte("original")) {
			t.Errorf("got %.300s", line)
		}
		oracle.Observe(line)
	})
	listen := harness.Address(t)
	d := startLogstashConfig(t, `
		input { http { `+loopbackOptions(listen)+` user => u password => secret response_code => 204 ecs_compatibility => disabled } }
		output { tcp { `+loopbackOptions(sink.Address)+` } }`)
	client := &http.Client{Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	post := func(password, encoding string, body []byte) int {
		request, _ := http.NewRequest(http.MethodPost, "http://u:"+password+"@"+listen, bytes.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Content-Encoding": strings.Fields(encoding)}
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	if status := post("wrong", "", []byte("{}")); status != http.StatusUnauthorized {
		t.Errorf("a wrong password got %d", status)
	}
	// The first is decoded by a worker. The others are cut up by the input, and at full size the last is
	// above any event's limit.
	for _, c := range []struct {
		events   int
		encoding string
	}{{200, ""}, {200, "gzip"}, {harness.Scale(1500, 12_000), ""}} {
		lines, expect := oracle.Lines(0, c.events, 1000)
		body := []byte("[\n {\n  \"message\": \"" + strings.Join(strings.Fields(string(lines)), "\"\n },\n {\"message\": \"") + "\"}\n]")
		if c.encoding == "gzip" {
			var compressed bytes.Buffer
			w := gzip.NewWriter(&compressed)
			_, _ = w.Write(body)
			_ = w.Close()
			body = compressed.Bytes()
		}
		if status := post("secret", c.encoding, body); status != http.StatusNoContent {
			t.Fatalf("%v got %d", c, status)
		}
		expect()
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}

func TestLogstashsSyslogInputTakesDatagramsAndAPatternOfItsOwn(t *testing.T) {
	t.Parallel()
	listen := harness.Address(t)
	d := startLogstashConfig(t, `
		input { syslog { `+loopbackOptions(listen)+` timezone => "Europe/Paris" ecs_compatibility => disabled
			grok_pattern => "<%{POSINT:priority}>%{TIMESTAMP_ISO8601:timestamp} %{GREEDYDATA:message}" } }
		output { stdout { codec => line { format => "%{@timestamp} %{severity_label} %{host} %{message}" } } }`)
	conn, err := net.Dial("udp", listen)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "<11>2024-03-09T08:05:03 two\nlines"); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(1, "pipeline_output_events_total")
	d.Stop()
	if got := d.Stdout(); got != "2024-03-09T07:05:03.000Z Error 127.0.0.1 two\nlines\n" {
		t.Errorf("got %q", got)
	}
}
