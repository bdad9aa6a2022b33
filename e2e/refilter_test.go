package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// mendableDestination rejects everything until it is mended, and then keeps each event without the fields of its input.
type mendableDestination struct {
	mu     sync.Mutex
	mended bool
	events []string
}

func (m *mendableDestination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.mended {
		http.Error(w, "no", http.StatusBadRequest)
		return
	}
	for decoder := json.NewDecoder(r.Body); ; {
		var e map[string]any
		if decoder.Decode(&e) != nil {
			return
		}
		for _, key := range []string{"@timestamp", "@version", "event", "host"} {
			delete(e, key)
		}
		m.events = append(m.events, strings.TrimPrefix(fmt.Sprint(e), "map"))
	}
}

func (m *mendableDestination) mend() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mended = true
}

func (m *mendableDestination) received() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(slices.Values(m.events))
}

// Each case has filters in which «a|b» is a before the fix and b after it. The daemon is restarted in between.
func TestASecondPassNeitherLosesNorSpoilsEvents(t *testing.T) {
	t.Parallel()
	const (
		parse       = `grok { match => { "message" => "^%{WORD:verb} «%{INT:code}|%{NOTSPACE:code}»$" } } `
		parseRemove = `grok { match => { "message" => "^%{WORD:verb} «%{INT:code}|%{NOTSPACE:code}»$" } remove_field => "message" } `
		dropFailed  = `if "_grokparsefailure" in [tags] { drop {} } `
		hashOfGET   = "7528035a93ee69cedb1dbddb2f0bfcc8"
	)
	cases := []struct {
		name, filters, lines string
		letters, kept        int
		want                 []string
		says                 string
	}{
		{"source-removed", parseRemove + dropFailed + `date { match => ["code", "«dd/MM|yyyy»"] }`, "GET 2026\n", 1, 0,
			[]string{"[code:2026 verb:GET]"}, ""},
		{"good-and-bad", parseRemove, "GET 1\nGET -\n", 2, 0, []string{"[code:- verb:GET]", "[code:1 verb:GET]"}, ""},
		{"shared-tag", parseRemove + `grok { match => { "verb" => "^«%{INT:v}|%{WORD:v}»" } }`, "GET 1\n", 1, 0, []string{"[code:1 v:GET verb:GET]"}, ""},
		{"source-lost", parse + `mutate { remove_field => "message" }`, "GET -\n", 1, 0,
			[]string{"[tags:[_grokparsefailure]]"}, `Filter "grok" needs the field message`},
		{"dropped-after-failure", `grok { match => { "message" => "^%{INT:n}" } } «|` + dropFailed + `»`, "GET\n", 1, 1, nil, "Kept 1 dead letter that a filter dropped"},
		{"dropped-for-removed-field", `if ![message] { drop {} } ` + parseRemove, "GET 1\n", 1, 1, nil, "Kept 1 dead letter that a filter dropped"},
		{"dropped-once-parsed", parse + `if [verb] == "GET" { drop {} }`, "GET -\n", 1, 0, nil, "The filters dropped 1 dead letter"},
		{"in-place", parse + `mutate { replace => { "message" => "x-%{message}" } }`, "GET 1\n", 1, 0,
			[]string{"[code:1 message:x-GET 1 verb:GET]"}, `Filter "mutate" did not change message a second time`},
		{"hash-of-capture", parse + `fingerprint { source => "verb" target => "verb" method => "MD5" }`, "GET 1\nGET -\n", 2, 0,
			[]string{"[code:- message:GET - verb:" + hashOfGET + "]", "[code:1 message:GET 1 verb:" + hashOfGET + "]"}, ""},
		{"overwrite", `grok { match => { "message" => "^%{WORD:w} %{GREEDYDATA:message}" } overwrite => "message" }`, "a b c\n", 1, 0,
			[]string{"[message:b c w:a]"}, "a second time"},
		{"template", parse + `mutate { add_field => { "id" => "%{code}" } }`, "GET -\n", 1, 0, []string{"[code:- id:- message:GET - verb:GET]"}, ""},
		{"clone", `clone { clones => ["copy"] }`, "a\n", 2, 0, []string{"[message:a tags:[copy]]", "[message:a]"}, `Filter "clone" did not make its copies`},
		{"split-to-target", `split { terminator => ";" target => "part" }`, "a;b\n", 2, 0, []string{"[message:a;b part:a]", "[message:a;b part:b]"}, ""},
		{"new-filters", `«|mutate { uppercase => "message" } split { terminator => ";" }»`, "a;b\n", 1, 0, []string{"[message:A]", "[message:B]"}, ""},
		{"only-for-replays", `«|if [@metadata][refiltered] { mutate { replace => { "message" => "x-%{message}" } } }»`, "a\n", 1, 0, []string{"[message:x-a]"}, ""},
		{"tag-of-sender", `«mutate { add_tag => "_upstream_error" }|»`, "a\n", 1, 0, []string{"[message:a tags:[_upstream_error]]"}, ""},
	}
	d := harness.New(t, "")
	var config string
	var listens, urls []string
	var destinations []*mendableDestination
	for _, c := range cases {
		destination := new(mendableDestination)
		server := httptest.NewServer(destination)
		defer server.Close()
		destinations = append(destinations, destination)
		urls = append(urls, server.URL)
		listens = append(listens, harness.Address(t))
		config += fmt.Sprintf("[[pipeline]]\nname = '%[1]s'\nlogstash = '%[1]s.conf'\n", c.name)
	}
	start := func(choice string) {
		for i, c := range cases {
			host, port, _ := net.SplitHostPort(listens[i])
			replaceFile(t, d.Dir, c.name+".conf", fmt.Sprintf(`input { tcp { host => %q port => %s } } filter { %s } output { http { url => %q http_method => "post" } }`,
				host, port, beforeOrAfter.ReplaceAllString(c.filters, choice), urls[i]))
		}
		d.Configure(config)
		d.Start()
	}
	held := func(pipeline string) int { return strings.Count(d.Command("dlq", "list", pipeline).Stdout, "\n") }
	start("$1")
	for i, c := range cases {
		if _, err := io.WriteString(harness.Dial(t, listens[i]), c.lines); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the dead letters of "+c.name, func() bool { return held(c.name) == c.letters })
	}
	d.Stop()
	start("$2")
	for i, c := range cases {
		destinations[i].mend()
		expectCommand(t, d, 0, c.says, "dlq", "replay", c.name, "--refilter")
		harness.Eventually(t, "the kept dead letters of "+c.name, func() bool { return held(c.name) == c.kept })
	}
	d.Stop()
	for i, c := range cases {
		if got := destinations[i].received(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

var beforeOrAfter = regexp.MustCompile(`«([^|]*)\|([^»]*)»`)
