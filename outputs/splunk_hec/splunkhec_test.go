package splunkhec

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

func open(t *testing.T, s *outputtest.Server, settings string) *outputtest.Output {
	return outputtest.Open(t, Spec(), "url = %q\ntoken = \"the-token\\n\"\n%s", s.URL, settings)
}

func TestEachEventGoesInAnEnvelope(t *testing.T) {
	const at = `{"time":1700000000.000`
	for _, c := range []struct{ settings, event, want string }{
		{"", "text", at + `,"event":{` + outputtest.Stamp + `,"message":"text"}}`},
		{"codec = 'line'", "a \"b\"\xff", at + `,"event":"a \"b\"` + "\uFFFD" + `"}`},
		{"codec = 'line'", `{"message":" "}`, at + `,"event":{` + outputtest.Stamp + `,"message":" "}}`},
		{"codec = 'line'\nformat = '%{a}!'", `{"@timestamp":"2001-09-09T01:46:40.0000012Z","a":1}`, `{"time":1000000000.0000012,"event":"1!"}`},
		{"codec = 'line'\nhost = '%{h}'\nindex = '%{absent}'\nsourcetype = 'log'\nindexed_fields = { a = '%{h}', b = '%{absent}' }", `{"h":"\",\"index\":\"x","message":"m"}`,
			at + `,"host":"\",\"index\":\"x","sourcetype":"log","fields":{"a":"\",\"index\":\"x"},"event":"m"}`},
		{"source = 'set'\nindexed_fields.b = 'set'", `{"message":"m","splunk":{"host":"h","source":"s","fields":{"a":["1"],"b":"2"}}}`,
			at + `,"host":"h","source":"set","fields":{"b":"set","a":["1"]},"event":"m"}`},
		{"", `{"a":1,"splunk":{"index":"i"}}`, at + `,"index":"i","event":{` + outputtest.Stamp + `,"a":1}}`},
		{"", `{"splunk":{"index":"i","own":1}}`, at + `,"event":{` + outputtest.Stamp + `,"splunk":{"index":"i","own":1}}}`},
	} {
		s := outputtest.Serve(t, nil, nil)
		open(t, s, "compression = 'gzip'\n"+c.settings).Send(c.event)
		r := s.Requests()[0]
		if r.Text != c.want+"\n" {
			t.Errorf("%s:\ngot  %swant %s", c.settings, r.Text, c.want)
		}
		if r.URL.Path != "/services/collector/event" || r.Header.Get("Authorization") != "Splunk the-token" {
			t.Errorf("the request goes to %s with %v", r.URL, r.Header)
		}
	}
}

func TestOnlyTheEventsAtFaultBecomeDeadLetters(t *testing.T) {
	for name, refusal := range map[string]func(index int) string{
		"numbered": func(i int) string { return fmt.Sprintf(`{"text":"Invalid","code":15,"invalid-event-number":%d}`, i) },
		"from one": func(i int) string { return fmt.Sprintf(`{"text":"Invalid","code":7,"invalid-event-number":%d}`, i+1) },
		"wrong":    func(int) string { return `{"text":"Invalid","code":6,"invalid-event-number":99}` },
		"unnamed":  func(int) string { return "Invalid" },
	} {
		taken := make(chan string, 100)
		s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r outputtest.Request) {
			lines := slices.Collect(strings.Lines(r.Text))
			if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "bad") }); i >= 0 {
				http.Error(w, refusal(i), http.StatusBadRequest)
				return
			}
			for _, line := range lines {
				taken <- line[len(line)-4:][:1]
			}
		})
		open(t, s, "codec = 'line'").Expect("aadadda", "Invalid", "1", "2", "bad", "3", "bad", "bad", "4")
		got := ""
		for len(taken) > 0 {
			got += <-taken
		}
		if got != "1234" {
			t.Errorf("%s: the collector has %s", name, got)
		}
	}
}

func TestEventsWaitWhileTheCollectorOrTheSettingsAreAtFault(t *testing.T) {
	for _, c := range []struct{ status, code int }{{503, 9}, {403, 4}, {404, 404}, {400, codeIncorrectIndex}, {400, codeNoChannel}} {
		s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r outputtest.Request) {
			http.Error(w, fmt.Sprintf(`{"text":%q,"code":%d,"invalid-event-number":1}`, r.Header.Get("Authorization"), c.code), c.status)
		})
		got := open(t, s, "index = 'main'").Expect("rr", fmt.Sprint(c.status), "a", "b")
		if len(s.Requests()) != 1 || strings.Contains(got.Reasons[0], "the-token") {
			t.Errorf("%v: %d requests, and the reason %s", c, len(s.Requests()), got.Reasons[0])
		}
	}
}

func TestA200ThatIsNotACollectorsIsRetried(t *testing.T) {
	answering := func(body string) *outputtest.Output {
		return open(t, outputtest.Serve(t, nil, func(w http.ResponseWriter, _ outputtest.Request) { fmt.Fprint(w, body) }), "")
	}
	for _, body := range []string{"\n<html>Sign in</html>", "Sign in"} {
		answering(body).Expect("rr", `Sign in`, "a", "b")
	}
	for _, body := range []string{"", "OK\n", `"OK"`, `{"text":"Success","code":0}`} {
		answering(body).Send("a")
	}
}

func TestWithIndexerAcknowledgementEventsAreAcceptedOnceIndexed(t *testing.T) {
	var polls, needed atomic.Int32
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r outputtest.Request) {
		if len(r.Header.Get("X-Splunk-Request-Channel")) != 36 {
			t.Errorf("no channel in %v", r.Header)
		}
		if r.URL.Path == "/services/collector/ack" && r.Text == `{"acks":[0]}` {
			fmt.Fprintf(w, `{"acks":{"0":%v}}`, polls.Add(1) == needed.Load())
		} else {
			fmt.Fprint(w, `{"text":"Success","code":0,"ackId":0}`)
		}
	})
	needed.Store(2)
	open(t, s, "").Send("a")
	if polls.Load() != 2 {
		t.Errorf("the event was accepted after %d polls", polls.Load())
	}
	open(t, s, "index_timeout = '20ms'").Expect("r", "index_timeout", "a")
}

func TestBadSettingsAreRefused(t *testing.T) {
	outputtest.Refuses(t, Spec(), "", map[string]string{
		"url = 'http://localhost'\ntoken = ' '":                        "cannot be empty",
		"url = 'http://localhost'\ntoken = 't'\nauth.token = 't'":      "would replace the token",
		"url = 'http://localhost'\ntoken = 't'\ncompression = 'zstd'":  "cannot read zstd",
		"url = 'http://localhost/services/collector/raw'\ntoken = 't'": "remove /raw",
	})
}
