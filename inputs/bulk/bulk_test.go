package bulk

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

type fixture struct {
	*intaketest.Sink
	t       testing.TB
	address net.Addr
}

func start(t testing.TB, budget int64, config string) fixture {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+config).(*input)
	return fixture{intaketest.Run(t, in, budget), t, in.Addr()}
}

func (f fixture) do(request, body string, headers ...string) inputtest.Answer {
	f.t.Helper()
	return inputtest.Do(f.t, f.address, request, body, headers...)
}

type response struct {
	Errors bool
	Items  []map[string]struct{ Status int }
}

func TestEachActionGetsItsOwnResult(t *testing.T) {
	const body = `{"index":{"_index":"a","_id":7,"routing":"r"}}
{"n":1,"@metadata":{"index":"forged"}}
{ "create" : {} }
{"n": 2}

{"delete":{"_id":"x"}}
{"update":{"_id":"x"}}
{"doc":{}}
{"index":{}}
[1]
{"index":{}}
{"n":"LARGE"}
{"index":{"_index":null,"pipeline":"own"}}
{"n":3}
`
	clean := strings.Replace(body, "LARGE", strings.Repeat("x", 20_000), 1)
	for _, text := range []string{clean, "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", "\r\n")} {
		f := start(t, 8<<20, "max_event_size = '10KiB'")
		f.do("POST /%3Clogs%2Fd%3E/_bulk?pipeline=p", text).Expect(200, `"errors":true,"items":[`+
			`{"index":{"_index":"a","_id":"7","status":201,"result":"created"}},{"create":{"_index":"<logs/d>","_id":"`,
			`3","status":201,"result":"created"}},{"delete":`,
			`{"delete":{"_index":"<logs/d>","_id":"x","status":400,`, "nothing to update", "document_parsing_exception", "max_event_size")
		events := f.Await(0)
		inputtest.ExpectJSON(t, events, `{"n":1}`, `{"n":2}`, `{"n":3}`)
		for i, want := range []string{"index a 7 r p", "create <logs/d>   p", "index <logs/d>   own"} {
			var got []string
			for _, key := range []string{"action", "index", "id", "routing", "pipeline"} {
				got = append(got, events[i].Get(event.PathOf("@metadata", key)).String())
			}
			if strings.Join(got, " ") != want {
				t.Errorf("event %d has %q", i, got)
			}
		}
		if f.Count(rejectedReason) != 4 {
			t.Errorf("%d were counted as rejected", f.Count(rejectedReason))
		}
	}
}

func TestEachResultHasAnIDAndIsValidText(t *testing.T) {
	f := start(t, 8<<20, "")
	ids := map[string]bool{}
	for range 2 {
		body := f.do("POST /%FF/_bulk", "{\"index\":{}}\n{}\n{\"create\":{}}\n{}\n{\"index\":{\"_id\":\"a\xff\"}}\n{}\n").Expect(200).Body
		var r struct {
			Items []map[string]struct {
				ID string `json:"_id"`
			}
		}
		if err := json.Unmarshal([]byte(body), &r); err != nil || !utf8.ValidString(body) {
			t.Fatalf("got %q: %v", body, err)
		}
		for _, item := range r.Items {
			for _, result := range item {
				ids[result.ID] = true
			}
		}
	}
	if len(ids) != 5 || ids[""] || !ids["a\uFFFD"] {
		t.Errorf("the IDs are %v", ids)
	}
}

func TestAMalformedRequestTakesNothing(t *testing.T) {
	f := start(t, 8<<20, "max_body_size = '1MiB'")
	const good = "{\"index\":{}}\n{}\n"
	for body, cause := range map[string]string{
		"":                                 "no actions",
		good + `{"message":"a"}`:           "line 3 is malformed",
		good + `{"index":{}}`:              "line 3 has no document",
		good + `{"index":{"_index":{}}}`:   "_index must be a string",
		good + strings.Repeat(`[`, 10_000): "longer than",
	} {
		f.do("POST /_bulk", body).Expect(400, `"status":400`, cause)
	}
	f.do("POST /_bulk", inputtest.Gzip(strings.Repeat(good, 100_000)), "Content-Encoding", "gzip").Expect(413)
	f.do("POST /_bulk", "{\"index\":{}}\n"+strings.Repeat(`{"a":`, 100_000)).Expect(200, "nested too deeply")
	inputtest.ExpectJSON(t, f.Await(0))
}

func TestAStreamedBodyGetsAnAnswerLargerThanMemory(t *testing.T) {
	f := start(t, 1<<20, "")
	const count = 15_000
	var body strings.Builder
	for i := range count {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":\"%050d\"}}\n{\"n\":%d}\n", i, i)
	}
	var r response
	err := json.Unmarshal([]byte(f.do("PUT /_bulk", body.String()).Expect(200).Body), &r)
	if events := f.Await(0); err != nil || r.Errors || len(r.Items) != count || len(events) != count {
		t.Fatalf("%d items and %d events: %v", len(r.Items), len(events), err)
	}
}

func TestClientsGetWhatTheyAskForBeforeTheySend(t *testing.T) {
	f := start(t, 8<<20, "version = '7.10.2'")
	for request, want := range map[string]string{
		"GET /":                            `"number":"7.10.2"`,
		"HEAD /":                           "",
		"GET /_license?human=false":        `"status":"active"`,
		"GET /_xpack":                      `"ilm":{"available":true`,
		"GET /_cluster/health":             `"green"`,
		"GET /_nodes/_all/http":            f.address.String(),
		"HEAD /_index_template/filebeat-8": "",
		"GET /_cat/templates/filebeat-7":   "filebeat-7",
		"GET /_ilm/policy/filebeat":        "{}",
		"PUT /_ingest/pipeline/nginx":      `"acknowledged":true`,
		"PUT /logs":                        `"acknowledged":true`,
	} {
		if f.do(request, "").Expect(200, want).Header.Get("X-Elastic-Product") != "Elasticsearch" {
			t.Errorf("%s lacks the product header", request)
		}
	}
	for _, request := range []string{"POST /logs/_doc", "PUT /logs/_doc/1", "GET /logs/_search", "DELETE /logs"} {
		f.do(request, `{"a":1}`).Expect(400, "/_bulk only")
	}
}

func TestPressureGets429AndStrangers401(t *testing.T) {
	f := start(t, 8<<20, "wait = '0s'\napi_keys = ['id:key']\nauth = {user = 'u', password = 'p'}")
	const body = "{\"index\":{}}\n{}\n"
	f.do("POST /_bulk", body).Expect(401, "security_exception")
	f.do("POST /_bulk", body, "Authorization", "ApiKey aWQ6bm8=").Expect(401)
	f.do("POST /_bulk", body, "Authorization", "ApiKey aWQ6a2V5").Expect(200, `"errors":false,"items":[`)
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	f.do("POST /_bulk", body, "Authorization", "Basic dTpw").Expect(429, "es_rejected_execution_exception")
	inputtest.ExpectJSON(t, f.Await(0), "{}")
}

func FuzzBulk(f *testing.F) {
	f.Add("{\"index\":{\"_index\":\"a\",\"_id\":1}}\n{\"a\":[1]}\n{\"delete\":{}}\n")
	f.Fuzz(func(t *testing.T, body string) {
		server := start(t, 8<<20, "max_event_size = '100B'")
		answer := server.do("POST /_bulk", body)
		var r response
		if err := json.Unmarshal([]byte(answer.Body), &r); err != nil {
			t.Fatalf("%v: %s", err, answer.Body)
		}
		created := 0
		for _, item := range r.Items {
			if item["index"].Status == 201 || item["create"].Status == 201 {
				created++
			}
		}
		if events := server.Await(0); len(events) != created {
			t.Fatalf("%d events for %s", len(events), answer.Body)
		}
	})
}
