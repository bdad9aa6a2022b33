package loki

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// server keeps entries as Loki does: it stores the valid ones of a request that it refuses, and ignores
// one that it has.
type server struct {
	*outputtest.Server
	// judge returns why an entry is discarded, or nothing.
	judge func(labels string, at time.Time, line string) string

	mu      sync.Mutex
	status  map[string]int      // by tenant, in place of taking its requests
	streams map[string][]string // lines, by tenant and labels
	seen    map[string]bool
}

func serve(t *testing.T) *server {
	s := &server{status: map[string]int{}, streams: map[string][]string{}, seen: map[string]bool{}}
	s.Server = outputtest.Serve(t, nil, func(w http.ResponseWriter, r outputtest.Request) {
		var push struct {
			Streams []struct {
				Stream map[string]string
				Values [][]any
			}
		}
		if err := json.Unmarshal([]byte(r.Text), &push); err != nil || r.URL.Path != pushPath || !utf8.ValidString(r.Text) {
			t.Errorf("%s got %.300s: %v", r.URL, r.Text, err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		tenant := r.Header.Get("X-Scope-OrgID")
		if status := s.status[tenant]; status != 0 {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			return
		}
		var faults []string
		for _, stream := range push.Streams {
			var pairs []string
			for _, name := range slices.Sorted(maps.Keys(stream.Stream)) {
				pairs = append(pairs, name+"="+strconv.Quote(stream.Stream[name]))
			}
			labels := "{" + strings.Join(pairs, ", ") + "}"
			for _, entry := range stream.Values {
				nanoseconds, _ := strconv.ParseInt(entry[0].(string), 10, 64)
				identity := fmt.Sprint(tenant, labels, entry)
				if s.judge != nil && s.judge(labels, time.Unix(0, nanoseconds), entry[1].(string)) != "" {
					faults = append(faults, s.judge(labels, time.Unix(0, nanoseconds), entry[1].(string)))
				} else if !s.seen[identity] {
					s.seen[identity] = true
					s.streams[tenant+labels] = append(s.streams[tenant+labels], entry[1].(string))
				}
			}
		}
		if len(faults) > 0 {
			http.Error(w, strings.Join(faults, "; "), http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	return s
}

func (s *server) open(t *testing.T, settings string) *outputtest.Output {
	return outputtest.Open(t, Spec(), "url = %q\ncodec = 'line'\n%s", s.URL, settings)
}

func (s *server) want(t *testing.T, want map[string][]string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !maps.EqualFunc(s.streams, want, slices.Equal) {
		t.Errorf("Loki has %.200q, want %.200q", s.streams, want)
	}
}

func from(app, message string) string { return fmt.Sprintf(`{"app":%q,"message":%q}`, app, message) }

func at(year int, app, message string) string {
	return fmt.Sprintf(`{"@timestamp":"%d-01-01T00:00:00Z","app":%q,"message":%q}`, year, app, message)
}

func TestARequestHasEachStreamOnceWithItsEntriesInOrder(t *testing.T) {
	s := serve(t)
	o := outputtest.Open(t, Spec(), "url = %q\ncompression = 'gzip'\nlabels = { app = '%%{app}', env = 'prod' }\nstructured_metadata = { id = '%%{id}' }", s.URL+"/")
	o.Send(`{"app":"a","id":7}`, `{"app":"b\"\n"}`, `{"app":"a","message":"m"}`, "no app")
	stamp := strings.ReplaceAll(outputtest.Stamp, `"`, `\"`)
	want := strings.NewReplacer("TIME", `170000000000000000`, "STAMP", stamp).Replace(`{"streams":[` +
		`{"stream":{"app":"a","env":"prod"},"values":[["TIME0","{STAMP,\"app\":\"a\",\"id\":7}",{"id":"7"}],["TIME2","{STAMP,\"app\":\"a\",\"message\":\"m\"}"]]},` +
		`{"stream":{"app":"b\"\n","env":"prod"},"values":[["TIME1","{STAMP,\"app\":\"b\\\"\\n\"}"]]},` +
		`{"stream":{"env":"prod"},"values":[["TIME3","{STAMP,\"message\":\"no app\"}"]]}]}`)
	if got := s.Requests()[0].Text; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEqualLinesOfOneMomentAreAllKeptAndARetryRepeatsNone(t *testing.T) {
	s := serve(t)
	o := s.open(t, "")
	o.Send("a", "a", "b", "a")
	o.Send("a", "a", "b", "a")
	s.want(t, map[string][]string{`{job="pipeline"}`: {"a", "a", "b", "a"}})
}

func TestTimesRiseWithinAStreamAndAcrossDeliveries(t *testing.T) {
	s := serve(t)
	var times []int64
	s.judge = func(_ string, at time.Time, _ string) string {
		times = append(times, at.UnixNano())
		return ""
	}
	lines := slices.Repeat([]string{"begin", "begin", "work", "end"}, 5000)
	batch := event.NewBatch(nil)
	batch.SetContext(time.Unix(outputtest.Received, 123_456_789), nil)
	for _, line := range lines {
		batch.AppendLine([]byte(line), 0)
	}
	first, second := batch.Span().Cut(9000, batch.Size())
	o := s.open(t, "")
	for _, span := range []event.Span{first, second, second} {
		if err := o.Write(t.Context(), &sdk.Delivery{Spans: []event.Span{span}}); err != nil {
			t.Fatal(err)
		}
	}
	s.want(t, map[string][]string{`{job="pipeline"}`: lines})
	for i, got := range times[:len(lines)] {
		if want := time.Unix(outputtest.Received, 123_000_000+int64(i)).UnixNano(); got != want {
			t.Fatalf("entry %d has the time %d, want %d", i, got, want)
		}
	}
}

func TestAFineTimeIsKeptUnlessItRepeats(t *testing.T) {
	s := serve(t)
	var got []int
	s.judge = func(_ string, at time.Time, _ string) string {
		got = append(got, at.Nanosecond())
		return ""
	}
	var texts []string
	for _, nanoseconds := range []int{5, 5, 6, 9, 2} {
		texts = append(texts, fmt.Sprintf(`{"@timestamp":"2026-01-05T12:00:00.%09dZ","message":"m"}`, nanoseconds))
	}
	s.open(t, "").Send(texts...)
	if want := []int{5, 6, 7, 9, 2}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestASuccessThatStoresNothingIsRetried(t *testing.T) {
	for status, words := range map[int]string{260: "ingestion blocked for user", 200: "<html>Sign in</html>"} {
		s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r outputtest.Request) {
			if r.Header.Get(tenantHeader) == "blocked" {
				http.Error(w, words, status)
			}
		})
		o := outputtest.Open(t, Spec(), "url = %q\ntenant = '%%{app}'", s.URL)
		o.Expect("ra", words, from("blocked", "1"), from("other", "2"))
	}
}

func TestABlockedTenantIsRetriedWhateverTheStatus(t *testing.T) {
	const words = "ingestion blocked for user blocked"
	for _, answer := range []struct {
		status int
		body   string
	}{{260, ""}, {260, "ok"}, {299, ""}, {400, words}, {413, words}} {
		s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r outputtest.Request) {
			if r.Header.Get(tenantHeader) == "blocked" {
				w.WriteHeader(answer.status)
				_, _ = w.Write([]byte(answer.body))
			}
		})
		o := outputtest.Open(t, Spec(), "url = %q\ntenant = '%%{app}'", s.URL)
		o.Expect("rar", "ingestion is not blocked", from("blocked", "1"), from("other", "2"), from("blocked", "3"))
	}
}

func TestLongAndBrokenTextIsMadeValid(t *testing.T) {
	s := serve(t)
	long := strings.Repeat("é€\"", 20_000)
	s.open(t, "labels.text = '%{message}'").Send("a\xffb\x00", long)
	s.want(t, map[string][]string{`{text="a?b\x00"}`: {"a\uFFFDb\x00"}, `{text=` + strconv.Quote(long[:2048]) + `}`: {long}})
}

func TestALabelHasNoReplacementCharacter(t *testing.T) {
	s := serve(t)
	s.open(t, "labels.text = '%{message}'").Send("caf\uFFFD\uFFFD!")
	s.want(t, map[string][]string{`{text="caf??!"}`: {"caf\uFFFD\uFFFD!"}})
}

func TestEventsOfManyStreamsPassThroughASmallBudget(t *testing.T) {
	s := serve(t)
	output := settingstest.Build(t, Spec(), fmt.Sprintf("url = %q\ncodec = 'line'\nlabels.app = '%%{app}'", s.URL))
	var texts []string
	want := map[string][]string{}
	for i := range 500 {
		texts = append(texts, from(strconv.Itoa(i%7), strconv.Itoa(i)))
		key := fmt.Sprintf(`{app="%d"}`, i%7)
		want[key] = append(want[key], strconv.Itoa(i))
	}
	outputtest.OpenWithin(t, output, 64<<10).Send(texts...)
	s.want(t, want)
}

func TestStreamsPastTheCapShareAnOverflowStream(t *testing.T) {
	s := serve(t)
	o := s.open(t, "max_streams = 2\nlabels = { app = '%{app}', env = 'prod' }")
	o.Send(from("a", "1"), from("b", "2"), from("c", "3"))
	o.Send(from("d", "4"), from("a", "5"))
	s.want(t, map[string][]string{`{app="a", env="prod"}`: {"1", "5"}, `{app="b", env="prod"}`: {"2"}, `{app="_overflow", env="prod"}`: {"3", "4"}})
	if got := o.Output.(*output).Measure(); got[0].Value != 2 || got[1].Value != 2 {
		t.Errorf("the metrics are %v", got)
	}
}

func TestAnIdleStreamGivesUpItsPlace(t *testing.T) {
	a := activeStreams{limit: 1, memory: accounting.NewPool(nil).NewBudget(1<<20, accounting.Watermarks{}).Open("test")}
	start := time.Now()
	if !a.admit("a", start) || a.admit("b", start.Add(idleAfter/2)) || !a.admit("b", start.Add(2*idleAfter)) {
		t.Error("a stream keeps its place for too long, or not long enough")
	}
}

func TestEachTenantHasItsOwnRequestAndVerdict(t *testing.T) {
	s := serve(t)
	s.status["limited"] = http.StatusTooManyRequests
	o := s.open(t, "tenant = '%{app}'")
	got := o.Try(from("limited", "1"), from("a", "2"), from("b\r\nX-Evil: 1", "3"), "no tenant", from("a|b", "5"), from("a", "6"))
	if got.Verdicts != "raddda" || !strings.Contains(got.Reasons[0], "429") || !strings.Contains(got.Reasons[3], `tenant is "%{app}"`) {
		t.Errorf("got %+v", got)
	}
	s.want(t, map[string][]string{`a{job="pipeline"}`: {"2", "6"}})
}

func TestStatusesThatAreNoEventsFaultAreRetried(t *testing.T) {
	for _, status := range []int{401, 404, 429, 500} {
		s := serve(t)
		s.status[""] = status
		s.open(t, "").Expect("rr", strconv.Itoa(status), "a", "b")
	}
}

func TestOldEntriesBecomeDeadLettersInFewRequests(t *testing.T) {
	s := serve(t)
	s.judge = func(labels string, at time.Time, _ string) string {
		stamp := at.UTC().Format(time.RFC3339)
		switch {
		case at.Year() < 2010:
			return fmt.Sprintf("entry for stream '%s' has timestamp too old: %s, oldest acceptable timestamp is: 2010-01-01T00:00:00Z", labels, stamp)
		case at.Year() < 2020 && labels == `{app="ahead"}`:
			return fmt.Sprintf("entry with timestamp %s ignored, reason: 'entry too far behind, entry timestamp is: %s, "+
				"oldest acceptable timestamp is: 2020-01-01T01:00:00+01:00',\nuser 'fake', total ignored: 1 out of 2 for stream: %s", at, stamp, labels)
		}
		return ""
	}
	o := s.open(t, "labels.app = '%{app}'")
	texts := slices.Repeat([]string{at(2001, "a", "old")}, 200)
	texts = append(texts, at(2015, "a", "1"), at(2015, "ahead", "behind"), at(2021, "ahead", "2"))
	o.Expect(strings.Repeat("d", 200)+"ada", "oldest acceptable timestamp", texts...)
	s.want(t, map[string][]string{`{app="a"}`: {"1"}, `{app="ahead"}`: {"2"}})
	if n := len(s.Requests()); n != 3 {
		t.Errorf("that took %d requests", n)
	}
}

func TestAnyOtherInvalidEntryIsFoundBySplitting(t *testing.T) {
	s := serve(t)
	s.judge = func(_ string, _ time.Time, line string) string {
		return map[string]string{"long": "Max entry size '3' bytes exceeded"}[line]
	}
	s.open(t, "").Expect("aadaa", "Max entry size", "a", "b", "long", "a", "c")
	s.want(t, map[string][]string{`{job="pipeline"}`: {"a", "b", "a", "c"}})
}

func TestBadSettingsAreRefused(t *testing.T) {
	outputtest.Refuses(t, Spec(), "url = 'http://localhost:3100'", map[string]string{
		"labels = { 'a.b' = 'x' }":                  "is not a label's name",
		"structured_metadata = { __a = 'x' }":       "is not a label's name",
		"compression = 'zstd'":                      "cannot read zstd",
		"tenant = 'a b'":                            "a tenant has",
		"tenant = 'a'\nheaders.X-Scope-OrgID = 'b'": "not both",
	})
}
