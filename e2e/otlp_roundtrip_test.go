package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	resources "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/e2e/harness"
)

// otlpDrawer draws log records with every field and every type of value.
type otlpDrawer struct{ *rapid.T }

func (d otlpDrawer) pick(n int) int { return rapid.IntRange(0, n-1).Draw(d.T, "pick") }

func (d otlpDrawer) text() string {
	special := rapid.SampledFrom([]string{"bytesValue", "doubleValue", "kvlistValue", "NaN", "3q0=", "a.b", "message", "@timestamp"})
	return rapid.OneOf(rapid.StringN(0, 8, -1), special).Draw(d.T, "text")
}

func (d otlpDrawer) count() uint32 { return rapid.Uint32().Draw(d.T, "count") }

func (d otlpDrawer) id(size int) []byte {
	return rapid.SliceOfN(rapid.Byte(), size, size).Draw(d.T, "id")[:size*d.pick(2)]
}

func (d otlpDrawer) value(depth int) *common.AnyValue {
	v := new(common.AnyValue)
	switch kind := d.pick(9); {
	case kind == 0:
		v.Value = &common.AnyValue_StringValue{StringValue: d.text()}
	case kind == 1:
		v.Value = &common.AnyValue_BoolValue{BoolValue: d.pick(2) == 1}
	case kind == 2:
		v.Value = &common.AnyValue_IntValue{IntValue: rapid.Int64().Draw(d.T, "int")}
	case kind == 3:
		special := rapid.SampledFrom([]float64{0, 1, 1e21, math.NaN(), math.Inf(1), math.Inf(-1)})
		v.Value = &common.AnyValue_DoubleValue{DoubleValue: rapid.OneOf(rapid.Float64(), special).Draw(d.T, "double")}
	case kind == 4:
		v.Value = &common.AnyValue_BytesValue{BytesValue: d.id(5)}
	case kind == 5 && depth < 4:
		list := new(common.ArrayValue)
		for range d.pick(3) {
			list.Values = append(list.Values, d.value(depth+1))
		}
		v.Value = &common.AnyValue_ArrayValue{ArrayValue: list}
	case kind <= 7 && depth < 4:
		v.Value = &common.AnyValue_KvlistValue{KvlistValue: &common.KeyValueList{Values: d.attributes(depth + 1)}}
	}
	return v
}

func (d otlpDrawer) attributes(depth int) (list []*common.KeyValue) {
	for range d.pick(4) {
		key := d.text()
		if !slices.ContainsFunc(list, func(other *common.KeyValue) bool { return other.Key == key }) {
			list = append(list, &common.KeyValue{Key: key, Value: d.value(depth)})
		}
	}
	return list
}

func (d otlpDrawer) record() *logs.LogRecord {
	r := &logs.LogRecord{
		TimeUnixNano: rapid.Uint64().Draw(d.T, "time"), ObservedTimeUnixNano: rapid.Uint64().Draw(d.T, "observed"),
		SeverityNumber: logs.SeverityNumber(d.pick(25)), SeverityText: d.text(), EventName: d.text(), Flags: d.count(),
		Attributes: d.attributes(0), DroppedAttributesCount: d.count(), TraceId: d.id(16), SpanId: d.id(8),
	}
	if d.pick(4) > 0 {
		r.Body = d.value(0)
	}
	return r
}

func (d otlpDrawer) request() *logs.LogsData {
	request := new(logs.LogsData)
	for range 1 + d.pick(2) {
		r := &logs.ResourceLogs{SchemaUrl: d.text(), Resource: &resources.Resource{Attributes: d.attributes(0), DroppedAttributesCount: d.count()}}
		for range d.pick(2) {
			r.Resource.EntityRefs = append(r.Resource.EntityRefs,
				&common.EntityRef{SchemaUrl: d.text(), Type: d.text(), IdKeys: []string{d.text(), d.text()}, DescriptionKeys: []string{d.text()}})
		}
		for range 1 + d.pick(2) {
			scope := &common.InstrumentationScope{Name: d.text(), Version: d.text(), Attributes: d.attributes(0), DroppedAttributesCount: d.count()}
			r.ScopeLogs = append(r.ScopeLogs, &logs.ScopeLogs{SchemaUrl: d.text(), Scope: scope, LogRecords: []*logs.LogRecord{d.record(), d.record()}})
		}
		request.ResourceLogs = append(request.ResourceLogs, r)
	}
	return request
}

// otlpSingles gives each record its own copy of its resource and scope, since their grouping means nothing.
func otlpSingles(request *logs.LogsData) (singles []*logs.ResourceLogs) {
	for _, r := range request.ResourceLogs {
		for _, s := range r.ScopeLogs {
			for _, record := range s.LogRecords {
				scoped := &logs.ScopeLogs{Scope: s.Scope, SchemaUrl: s.SchemaUrl, LogRecords: []*logs.LogRecord{record}}
				singles = append(singles, &logs.ResourceLogs{Resource: r.Resource, SchemaUrl: r.SchemaUrl, ScopeLogs: []*logs.ScopeLogs{scoped}})
			}
		}
	}
	return singles
}

// bodyCollector is an HTTP server that keeps the bodies of its requests.
type bodyCollector struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []byte
}

func collectBodies(t *testing.T) *bodyCollector {
	c := new(bodyCollector)
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.bodies = append(c.bodies, body...)
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *bodyCollector) joined() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.bodies)
}

func postForRelay(t *testing.T, url, contentType string, body []byte) {
	t.Helper()
	response, err := http.Post(url, contentType, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if words, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %q", response.Status, words)
	}
}

func TestAnOTLPRecordComesOutEqualThroughHTTPAndGRPC(t *testing.T) {
	t.Parallel()
	receiver := collectBodies(t)
	first, second := harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "agent"
input = [{ type = "otlp", listen = %q, ack = "delivered" }]
output = [{ type = "otlp", url = "http://%s", protocol = "grpc", compression = "gzip", auth.token = "secret" }]

[[pipeline]]
name = "gateway"
queue = "wal"
input = [{ type = "otlp", grpc_listen = %[2]q, auth.token = "secret" }]
output = [{ type = "otlp", url = %q }]
`, first, second, receiver.URL))
	sent := new(logs.LogsData)
	requests := rapid.Custom(func(t *rapid.T) *logs.LogsData { return otlpDrawer{t}.request() })
	for seed := range 200 {
		proto.Merge(sent, requests.Example(seed))
	}
	body, err := proto.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	postForRelay(t, "http://"+first+"/v1/logs", "application/x-protobuf", body)
	d.Stop()

	received := new(logs.LogsData)
	if err := proto.Unmarshal(receiver.joined(), received); err != nil { // joined messages are one
		t.Fatal(err)
	}
	got, want := otlpSingles(received), otlpSingles(sent)
	if len(got) != len(want) {
		t.Fatalf("%d records came out, of %d", len(got), len(want))
	}
	for i := range want {
		if !proto.Equal(got[i], want[i]) {
			t.Fatalf("record %d:\ngot  %v\nwant %v", i, got[i], want[i])
		}
	}
	t.Logf("%d records", len(want))
}

func TestASplunkEventKeepsItsEnvelopeThroughTwoRelays(t *testing.T) {
	t.Parallel()
	receiver := collectBodies(t)
	first, second := harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "agent"
input = [{ type = "splunk_hec", listen = %q, ack = "delivered" }]
output = [{ type = "splunk_hec", url = "http://%s", token = "secret", compression = "gzip" }]

[[pipeline]]
name = "gateway"
input = [{ type = "splunk_hec", listen = %[2]q, tokens = ["secret"], ack = "delivered" }]
output = [{ type = "splunk_hec", url = %q, token = "other" }]
`, first, second, receiver.URL))
	const sent = `{"time":1700000000.123456,"host":"h","source":"s","sourcetype":"t","index":"i","fields":{"a":["1","2"]},"event":"some \"text\""}` + "\n" +
		`{"time":1700000001.000,"host":"h","event":{"n":1.50}}` + "\n"
	postForRelay(t, "http://"+first+"/services/collector/event", "application/json", []byte(sent))
	want := strings.Replace(sent, `{"n"`, `{"@timestamp":"2023-11-14T22:13:21.000Z","n"`, 1)
	if got := string(receiver.joined()); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	d.Stop()
}
