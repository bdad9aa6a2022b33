package elasticsearch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

type request = outputtest.Request

// bulk answers as _bulk does. Each document gets the status in its own "status" field, or 201.
func bulk(w http.ResponseWriter, r request) {
	lines, failed := strings.Split(strings.TrimSuffix(r.Text, "\n"), "\n"), false
	var items []string
	for i := 0; i+1 < len(lines); i += 2 {
		var document struct{ Status int }
		if !json.Valid([]byte(lines[i])) || json.Unmarshal([]byte(lines[i+1]), &document) != nil {
			http.Error(w, "malformed", http.StatusBadRequest)
			return
		}
		status, cause := cmp.Or(document.Status, http.StatusCreated), ""
		if status/100 != 2 {
			failed, cause = true, fmt.Sprintf(`,"error":{"type":"some_exception","reason":"outer","caused_by":{"reason":%q}}`, lines[i+1])
		}
		items = append(items, fmt.Sprintf(`{%q:{"status":%d%s}}`, strings.Split(lines[i], `"`)[1], status, cause))
	}
	fmt.Fprintf(w, `{"took":1,"errors":%v,"items":[%s]}`, failed, strings.Join(items, ","))
}

func open(t *testing.T, text string, answer func(http.ResponseWriter, request)) (*outputtest.Output, *outputtest.Server) {
	s := outputtest.Serve(t, nil, answer)
	return outputtest.Open(t, Spec(), "urls = [%q]\n%s", s.URL, text), s
}

func getting(statuses ...int) (texts []string) {
	for _, status := range statuses {
		texts = append(texts, fmt.Sprintf(`{"status":%d}`, status))
	}
	return texts
}

func TestSettingsShapeTheActionLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 `{"index":{"_index":"pipeline-2023.11.14"}}`,
		"index = '%{app}-%{+yyyy.MM}'":     `{"index":{"_index":"web-2023.11"}}`,
		"index = '<logs-{now/d}>'":         `{"index":{"_index":"<logs-{now/d}>"}}`,
		"data_stream = 'logs-%{app}-prod'": `{"create":{"_index":"logs-web-prod"}}`,
		"index = 'i'\naction = 'create'\nid = '%{n}'":  `{"create":{"_index":"i","_id":"7"}}`,
		"index = 'i'\npipeline = 'geo-%{app}'":         `{"index":{"_index":"i","pipeline":"geo-web"}}`,
		"index = 'i'\nid = 'a%{x}'\npipeline = '%{x}'": `{"index":{"_index":"i"}}`,
	} {
		o, s := open(t, text, bulk)
		o.Send(`{"app":"web","n":7}`)
		r := s.Requests()[0]
		want += "\n{" + outputtest.Stamp + `,"app":"web","n":7}` + "\n"
		if r.Text != want {
			t.Errorf("%s:\ngot  %swant %s", text, r.Text, want)
		}
		if r.Method != http.MethodPost || r.URL.Path != "/_bulk" || r.Header.Get("Content-Type") != "application/x-ndjson" {
			t.Errorf("got %s %s with %v", r.Method, r.URL, r.Header)
		}
	}
}

func TestEventTextAddsNoLineAndNoKeyToABulkRequest(t *testing.T) {
	o, s := open(t, "index = 'logs-%{t}'\nid = '%{t}'\npipeline = '%{t}'", bulk)
	for i, text := range []string{"\"}}\n{\"delete\":{\"_index\":\"other\",\"_id\":\"1\"}}\n", `x","_index":"other`, "\\", "\r\u2028\x00", "%{t}"} {
		o.Send("{\n\"t\":" + string(event.Text(text).AppendJSON(nil)) + "\n}")
		lines := strings.Split(s.Requests()[i].Text, "\n")
		var action map[string]map[string]string
		if err := json.Unmarshal([]byte(lines[0]), &action); err != nil || len(lines) != 3 {
			t.Fatalf("%q gave %q: %v", text, lines, err)
		}
		if got := action["index"]; len(action) != 1 || len(got) != 3 || got["_index"] != "logs-"+text || got["_id"] != text || got["pipeline"] != text {
			t.Errorf("%q gave %q", text, action)
		}
	}
}

func TestAnEventThatWouldSpoilTheRequestIsADeadLetterAndIsNotSent(t *testing.T) {
	o, s := open(t, "index = '%{i}'\nid = '%{id}'", bulk)
	bad := []string{`{}`, `{"i":""}`, `{"i":"<a{now}>"}`, `{"i":"` + strings.Repeat("x", 256) + `"}`, `{"i":"a","id":"` + strings.Repeat("x", 513) + `"}`, "{\"i\":\"\xff\"}"}
	o.Expect("dddddd", "", bad...)
	if len(s.Requests()) > 0 {
		t.Error("an empty request was sent")
	}
	o.Expect("dadrdddda", "", append([]string{bad[0], `{"i":"a"}`, bad[1], `{"i":"a","status":429}`}, append(bad[2:], `{"i":"a"}`)...)...)
}

func TestOnlyItemsThatGot429Or5xxAreRetried(t *testing.T) {
	o, _ := open(t, "", bulk)
	o.Expect("ararra", "did not take 3 documents", getting(201, 429, 200, 500, 503, 201)...)
}

func TestOther4xxItemsAreDeadLettersWithTheServersReason(t *testing.T) {
	o, _ := open(t, "", bulk)
	got := o.Expect("adadd", "some_exception: outer: {", getting(201, 400, 201, 404, 409)...)
	if !strings.HasPrefix(got.Reasons[3], "404") || got.Err != nil {
		t.Errorf("got %+v", got)
	}
	long := `{"status":400,"text":"` + strings.Repeat(`\"é`, 200_000) + `"}`
	if got := o.Expect("da", "some_exception", long, "next"); len(got.Reasons[0]) > 4*maxReasonBytes {
		t.Errorf("the reason has %d bytes", len(got.Reasons[0]))
	}
}

// failing answers that the one document of a request failed so.
func failing(status int, cause string) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, _ request) {
		fmt.Fprintf(w, `{"errors":true,"items":[{"index":{"status":%d,"error":{%s}}}]}`, status, cause)
	}
}

func TestWhatCanNeverBeTakenIsADeadLetterAndAStateOfTheClusterIsRetried(t *testing.T) {
	const block = `"type":"cluster_block_exception","reason":"index [a] blocked by: `
	for _, c := range []struct {
		status                int
		cause, verdict, words string
	}{
		{403, block + `[FORBIDDEN/8/index write (api)];"`, "d", "FORBIDDEN/8"},
		{403, block + `[FORBIDDEN/5/index read-only (api)];"`, "d", "FORBIDDEN/5"},
		{500, `"type":"fail_processor_exception","reason":"no"`, "d", "fail_processor"},
		{500, `"type":"exception","header":{"processor_type":["set","foreach"]}`, "d", "exception"},
		{400, `"reason":"only write ops with an op_type of create are allowed in data streams"`, "d", "use data_stream"},
		{403, block + `[FORBIDDEN/12/index read-only / allow delete (api)];"`, "r", "lift the block"},
		{429, block + `[TOO_MANY_REQUESTS/12/disk usage exceeded flood-stage watermark];"`, "r", "lift the block"},
		{403, `"type":"security_exception"`, "r", `add "security_exception" to dead_letter_error_types`},
		{500, ``, "r", "add 500 to dead_letter_statuses"},
		{400, `"type":"index_closed_exception","reason":"closed"`, "r", "open the index"},
		{400, `"type":"validation_exception","reason":"Validation Failed: 1: this cluster currently has [9]/[9] maximum normal shards open;"`, "r", "max_shards_per_node"},
		{400, `"type":"document_parsing_exception","reason":"Preview of field's value: '3 shards open, index_closed_exception'"`, "d", "Preview"},
	} {
		o, _ := open(t, "", failing(c.status, c.cause))
		o.Expect(c.verdict, c.words, "x")
	}
}

func TestTheDeadLetterSettingsGiveUpOnMoreDocuments(t *testing.T) {
	o, _ := open(t, "dead_letter_statuses = [403, 500]", bulk)
	o.Expect("addrd", "", getting(201, 403, 500, 503, 400)...)
	for name, verdict := range map[string]string{"outer": "d", "inner": "d", "other": "r"} {
		o, _ := open(t, "dead_letter_error_types = ['"+name+"']", failing(503, `"type":"outer","caused_by":{"type":"inner"}`))
		o.Expect(verdict, "outer", "x")
	}
}

// refusing answers 400 to a whole request if it is bad.
func refusing(bad func(request) bool) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, r request) {
		if bad(r) {
			http.Error(w, "unreadable", http.StatusBadRequest)
		} else {
			bulk(w, r)
		}
	}
}

func TestA400ForAWholeRequestMakesDeadLettersOnlyOfEventsThatCauseIt(t *testing.T) {
	o, _ := open(t, "", refusing(func(r request) bool { return strings.Contains(r.Text, "poison") }))
	o.Expect("aadaa", "unreadable", "a", "b", "poison", "c", "d")
	o.Expect("d", "unreadable", "poison")

	o, _ = open(t, "", refusing(func(request) bool { return true }))
	o.Expect("rr", "check urls, headers and compression", "a", "b")
	o.Expect("r", "check urls, headers and compression", "a")
}

func TestAServerThatCannotReadZstdGetsGzip(t *testing.T) {
	o, s := open(t, "compression = 'zstd'", refusing(func(r request) bool { return r.Header.Get("Content-Encoding") == "zstd" }))
	o.Send("a", "b")
	o.Log.Await("cannot read zstd")
	before := len(s.Requests())
	o.Send("c")
	if later := s.Requests()[before:]; len(later) != 1 || later[0].Header.Get("Content-Encoding") != "gzip" {
		t.Errorf("%d more requests came, the first with %v", len(later), later[0].Header)
	}
}

func TestTheServerIsToldToGiveUpBeforeTheOutputDoes(t *testing.T) {
	for _, c := range [][3]string{{"", "", "[20000ms]"}, {"", "timeout = '3s'", "[1000ms]"}, {"", "timeout = '0s'", "[]"}, {"?timeout=5s", "", "[5s]"}} {
		s := outputtest.Serve(t, nil, bulk)
		outputtest.Open(t, Spec(), "urls = [%q]\n%s", s.URL+c[0], c[1]).Send("x")
		if got := fmt.Sprint(s.Requests()[0].URL.Query()["timeout"]); got != c[2] {
			t.Errorf("%q gave %s", c, got)
		}
	}
}

func TestADataStreamThatIsAPlainIndexIsAWarning(t *testing.T) {
	for index, warns := range map[string]bool{"apps": true, ".ds-apps-000001": false} {
		o, _ := open(t, "data_stream = 'apps'", func(w http.ResponseWriter, _ request) {
			fmt.Fprintf(w, `{"errors":false,"items":[{"create":{"_index":%q,"status":201}}]}`, index)
		})
		o.Send("x")
		if strings.Contains(o.Log.String(), "names a plain index") != warns {
			t.Errorf("%s: the log is %q", index, o.Log)
		}
	}
}

func TestA409OnCreateIsADuplicate(t *testing.T) {
	for _, text := range []string{"action = 'create'", "data_stream = 'logs'"} {
		o, _ := open(t, text, bulk)
		o.Send(getting(201, 409)...)
	}
}

func TestA413SplitsTheRequestAndASingleEventThatGetsItIsADeadLetter(t *testing.T) {
	o, _ := open(t, "", func(w http.ResponseWriter, r request) {
		if len(r.Text) > 300 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			bulk(w, r)
		}
	})
	got := o.Expect("aadadaaa", "", append(append(getting(201, 201), strings.Repeat("x", 300)), getting(201, 400, 201, 201, 201)...)...)
	if !strings.Contains(got.Reasons[2], "413") || !strings.HasPrefix(got.Reasons[4], "400") {
		t.Errorf("got %q", got.Reasons)
	}
	o.Log.Await("lower batch.max_size")
}

func TestA401Or403HoldsTheData(t *testing.T) {
	for status, words := range map[int]string{401: "check the credentials", 403: "check the credentials", 404: "check that urls", 429: "429", 503: "503"} {
		o, _ := open(t, "", func(w http.ResponseWriter, _ request) { w.WriteHeader(status) })
		o.Expect("rr", words, "a", "b")
	}
	o, _ := open(t, "", bulk)
	o.Expect("rar", "check what the credentials are allowed to do", getting(403, 201, 401)...)
}

func TestAnAnswerThatIsNoBulkResponseAcceptsNothingUnnamed(t *testing.T) {
	const taken = `{"index":{"status":201}}`
	for answer, want := range map[string]string{
		"":                     "rr",
		"<html>Welcome</html>": "rr",
		`{}`:                   "rr",
		`{"errors":true,"items":[` + taken + `]}`:                                          "ar",
		`{"errors":true,"items":[` + taken + `,{"in`:                                       "ar",
		`{"errors":true,"items":[{},{}]}`:                                                  "rr",
		`{"items":[` + taken + `,{"index":{"status":400,"error":"plain"}}],"errors":true}`: "ad",
	} {
		o, _ := open(t, "", func(w http.ResponseWriter, _ request) { _, _ = io.WriteString(w, answer) })
		o.Expect(want, "", "a", "b")
	}
}

func TestCredentialsACustomCAGzipAndAPathPrefixAreUsed(t *testing.T) {
	authority := tlstest.New(t)
	for text, want := range map[string]string{
		"auth = { user = 'ann', password = 'pw' }": "Basic YW5uOnB3",
		"api_key = 'id:key'":                       "ApiKey aWQ6a2V5",
		"api_key = 'aWQ6a2V5'":                     "ApiKey aWQ6a2V5",
	} {
		s := outputtest.Serve(t, authority.Config, bulk)
		outputtest.Open(t, Spec(), "urls = [%q]\n%s", s.URL, text).Expect("r", "certificate", "x")
		outputtest.Open(t, Spec(), "urls = [%q]\ntls = { ca = %q }\ncompression = 'gzip'\n%s", s.URL+"/search/", authority.CA, text).Send("x")
		if r := s.Requests()[0]; r.Header.Get("Authorization") != want || r.Header.Get("Content-Encoding") != "gzip" || r.URL.Path != "/search/_bulk" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
	}
}

func TestURLsTakeTurnsAndOneThatFailsIsPassedOver(t *testing.T) {
	first, second, gone := outputtest.Serve(t, nil, bulk), outputtest.Serve(t, nil, bulk), outputtest.Serve(t, nil, nil)
	sick := outputtest.Serve(t, nil, func(w http.ResponseWriter, _ request) { w.WriteHeader(http.StatusBadGateway) })
	gone.Close()
	o := outputtest.Open(t, Spec(), "urls = [%q, %q, %q, %q]", gone.URL, first.URL, sick.URL, second.URL)
	for range 6 {
		o.Send("x")
	}
	if a, b, c := len(first.Requests()), len(second.Requests()), len(sick.Requests()); a != 3 || b != 3 || c != 1 {
		t.Errorf("the healthy nodes got %d and %d requests, and the sick one %d", a, b, c)
	}
	first.Close()
	second.Close()
	o.Expect("r", "", "x")
}

func TestVerdictsFindTheirEventsInARequestLargerThanTheBudget(t *testing.T) {
	s := outputtest.Serve(t, nil, bulk)
	o := outputtest.OpenWithin(t, settingstest.Build(t, Spec(), fmt.Sprintf("urls = [%q]\nindex = '%%{i}'", s.URL)), 64<<10)
	var texts []string
	for range 500 {
		texts = append(texts, `{"i":"a"}`, `{}`, `{"i":"a","status":429}`, `{"i":"a","status":400}`)
	}
	o.Expect(strings.Repeat("adrd", 500), "", texts...)
}

func TestBadSettingsAreNamed(t *testing.T) {
	outputtest.Refuses(t, Spec(), "urls = ['http://localhost:9200']", map[string]string{
		"index = 'a'\ndata_stream = 'b'":        "not both",
		"dead_letter_statuses = [403, 200]":     "dead_letter_statuses.1",
		"dead_letter_error_types = ['']":        "dead_letter_error_types.0",
		"index = 'Logs-%{app}'":                 "lower case",
		"api_key = 'k'\nauth = { token = 't' }": "not both",
	})
	outputtest.Refuses(t, Spec(), "", map[string]string{"urls = []": "urls", "urls = ['localhost:9200']": "urls.0"})
}

func FuzzClippedJSONStaysValid(f *testing.F) {
	f.Add(`{"errors":true,"items":[{"index":{"status":400,"error":{"reason":"` + strings.Repeat(`\u00e9\\\"`, 200) + `"}}}]}`)
	f.Add(`{"items":[{"create":{"status":409,"error":"text"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = readResponse(strings.NewReader(text), true, func(item) error { return nil })
		if clipped, err := io.ReadAll(&clipper{r: strings.NewReader(text)}); err == nil && json.Valid([]byte(text)) && !json.Valid(clipped) {
			t.Errorf("%q became %q", text, clipped)
		}
	})
}
