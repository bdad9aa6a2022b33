package splunkhec

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

const collector = "POST /services/collector"

type fixture struct {
	*intaketest.Sink
	t       testing.TB
	address net.Addr
}

func start(t testing.TB, config string) fixture {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+config).(*input)
	return fixture{intaketest.Run(t, in, 8<<20), t, in.Addr()}
}

func (f fixture) do(request, body string, headers ...string) inputtest.Answer {
	f.t.Helper()
	return inputtest.Do(f.t, f.address, request, body, headers...)
}

func TestObjectsBackToBackBecomeEvents(t *testing.T) {
	f := start(t, "")
	f.do(collector+"/event/1.0?index=main&host=q%22", "\uFEFF"+`{"time":1426279439.123,"event":"a}","host":"h","fields":{"k":["v"]}}{"event":{ "host" : 1 },"time":"1426279439"}`+
		"\r\n{\n\"event\": [1], \"source\": null, \"sourcetype\": \"t\"}").Expect(200, `{"text":"Success","code":0}`)
	f.do(collector, `[{"event":{}}, {"fields":{"metric_name:a":1}}]`).Expect(200)
	inputtest.ExpectJSON(t, f.Await(0),
		`{"@timestamp":"2015-03-13T20:43:59.123Z","message":"a}","splunk":{"host":"h","index":"main","fields":{"k":["v"]}}}`,
		`{"@timestamp":"2015-03-13T20:43:59.000Z","host":1,"splunk":{"host":"q\"","index":"main"}}`,
		`{"message":[1],"splunk":{"host":"q\"","sourcetype":"t","index":"main"}}`,
		`{}`, `{"splunk":{"fields":{"metric_name:a":1}}}`)
}

func TestAStreamedBodyKeepsEveryEventInOrder(t *testing.T) {
	f := start(t, "")
	var body strings.Builder
	var want []string
	for i := range 700 {
		text := strings.Repeat(`}\"`, 3*i)
		fmt.Fprintf(&body, `{"event":"%d%s"}`, i, text)
		want = append(want, fmt.Sprintf(`{"message":"%d%s"}`, i, text))
	}
	f.do(collector, inputtest.Gzip(body.String()), "Content-Encoding", "gzip").Expect(200)
	inputtest.ExpectJSON(t, f.Await(0), want...)
}

func TestAnEventKeepsItsOwnSplunkField(t *testing.T) {
	f := start(t, "")
	f.do(collector, `{"event":{"splunk":2},"host":"h"}{"event":{"a":{"splunk":2}},"host":"h"}{"event":"splunk","host":"h"}`).Expect(200)
	inputtest.ExpectJSON(t, f.Await(0), `{"splunk":2,"splunk_envelope":{"host":"h"}}`,
		`{"a":{"splunk":2},"splunk":{"host":"h"}}`, `{"message":"splunk","splunk":{"host":"h"}}`)
}

func TestRawLinesBecomeEvents(t *testing.T) {
	f := start(t, "max_event_size = '100B'")
	f.do(collector+"/raw?sourcetype=t", "\uFEFFa\r\n\n{\"b\":1}\n"+strings.Repeat("x", 20_000)+"\nc").Expect(200)
	inputtest.ExpectJSON(t, f.Await(0), `{"message":"a","splunk":{"sourcetype":"t"}}`, `{"message":"{\"b\":1}","splunk":{"sourcetype":"t"}}`,
		`{"message":"`+strings.Repeat("x", 100)+`","tags":["_truncated"]}`, `{"message":"c","splunk":{"sourcetype":"t"}}`)
	if f.Count(intake.Truncated) != 1 {
		t.Error("the long line was not counted")
	}
}

func TestAnInvalidEventIsNamedAndThoseBeforeItStayTaken(t *testing.T) {
	for invalid, code := range map[string]int{
		`{"host":"h"}`: 12, `{"event":""}`: 13, `{"event":"a","fields":1}`: 15, `text`: 6, `{"event":}`: 6, `{"event":"a`: 6,
		`{"event":"a","time":"noon"}`: 6, `{"event":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `}`: 6,
		strings.Repeat(`{"a":`, 100_000): 413,
	} {
		f := start(t, "max_event_size = '10KiB'")
		f.do(collector, `{"event":"a"}`+invalid+`{"event":"c"}`).Expect(max(400, code), fmt.Sprintf(`"code":%d,"invalid-event-number":1`, code))
		inputtest.ExpectJSON(t, f.Await(0), `{"message":"a"}`)
	}
	f := start(t, "max_body_size = '1MiB'")
	f.do(collector, " \n").Expect(400, `"code":5`)
	f.do(collector, "").Expect(400, `"code":5`)
	f.do(collector+"/raw", inputtest.Gzip(strings.Repeat("a\n", 1<<20)), "Content-Encoding", "gzip").Expect(413)
	f.do("POST /other", "").Expect(404)
	inputtest.ExpectJSON(t, f.Await(0))
}

func TestTokensHealthAndPressureGetSplunksCodes(t *testing.T) {
	f := start(t, "tokens = ['a', 'b']\nwait = '0s'")
	const body = `{"event":1}`
	f.do(collector, body).Expect(401, `"code":2`)
	f.do(collector, body, "Authorization", "a").Expect(401, `"code":3`)
	f.do(collector, body, "Authorization", "Splunk c").Expect(403, `"code":4`)
	f.do(collector, body, "Authorization", "Splunk b").Expect(200)
	f.do(collector, body, "Authorization", "Basic eDph").Expect(200)
	f.do("OPTIONS /services/collector/event/1.0", "").Expect(200)
	f.do("GET /services/collector/health", "").Expect(200, `"code":17`)
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	f.do(collector, body, "Authorization", "Splunk a").Expect(503, `"text":"Server is busy","code":9`)
	f.do("GET /services/collector/health/1.0", "").Expect(503, `"code":18`)
	inputtest.ExpectJSON(t, f.Await(0), `{"message":1}`, `{"message":1}`)
	if _, err := settingstest.TryBuild(t, Spec(), "listen = ':0'\ntokens = ['']"); err == nil {
		t.Error("an empty token was accepted")
	}
}

func TestASenderWithAChannelGetsIDsThatAreAcknowledged(t *testing.T) {
	f := start(t, "")
	f.do(collector+"?channel=c", `{"event":1}`).Expect(200, `"ackId":0`)
	f.do(collector, `{"event":1}`, "X-Splunk-Request-Channel", "c").Expect(200, `"ackId":1`)
	f.do(collector+"/ack", `{"acks": [0, 1]}`).Expect(200, `{"acks":{"0":true,"1":true}}`)
	f.do(collector+"/ack", `{"acks":["a"]}`).Expect(400)
}

func FuzzCollector(f *testing.F) {
	f.Add(`{"time":1.5,"event":{"a":"}"},"fields":{}} {"event":"b","host":"h"}`)
	f.Fuzz(func(t *testing.T, body string) {
		server := start(t, "max_event_size = '200B'")
		var r reply
		answer := server.do(collector, body)
		if err := json.Unmarshal([]byte(answer.Body), &r); err != nil {
			t.Fatalf("%v: %s", err, answer.Body)
		}
		events := server.Await(0)
		if r.Invalid != nil && *r.Invalid != len(events) || r.Invalid == nil && (r.Code == 0) != (len(events) > 0) {
			t.Fatalf("%d events for %s", len(events), answer.Body)
		}
		for _, e := range events {
			if strings.Contains(e.Get(event.PathOf("tags")).String(), "_jsonparsefailure") && !strings.Contains(body, "tags") {
				t.Fatalf("an event is not JSON: %s", e.Message())
			}
		}
	})
}
