package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// branchingFilters send event n one of three ways by n % 3, each at its own cost. The last splits it.
const branchingFilters = `
[[pipeline.filter]]
type = "dissect"
match = "%{n} %{rest}"
convert = { n = "int" }

[[pipeline.filter]]
when = "n % 3 == 0"
then = [{ type = "grok", field = "rest", match = 'way=%{WORD:way}' }]

[[pipeline.filter.else]]
when = "n % 3 == 1"
then = [{ type = "kv", field = "rest" }, { type = "fingerprint", method = "SHA512" }]
else = [{ type = "split", field = "rest", terminator = " ", target = "way" }]
`

func TestEventsThatTakeDifferentBranchesKeepTheirOrderThroughFailures(t *testing.T) {
	const events = 100_000
	var lines bytes.Buffer
	var want []string
	for n := range events {
		fmt.Fprintln(&lines, n, [...]string{"way=grok", "way=kv", "first second"}[n%3])
		for _, way := range [...][]string{{"grok"}, {"kv"}, {"first", "second"}}[n%3] {
			want = append(want, fmt.Sprintf(`{"n":%d,"way":%q}`, n, way))
		}
	}
	var requests, accepted atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if requests.Add(1)%7 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for got := range strings.FieldsSeq(string(body)) {
			if i := accepted.Add(1) - 1; (i >= int64(len(want)) || got != want[i]) && !t.Failed() {
				t.Errorf("event %d is %s", i, got)
			}
		}
	}))
	defer server.Close()
	listen := harness.Address(t)
	d := harness.New(t, fmt.Sprintf(`
[[pipeline]]
name = "branches"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "http", url = %q, fields = ["n", "way"], batch = { max_events = 1000 } }]
`, listen, server.URL)+branchingFilters)
	d.Prepare = func(command *exec.Cmd) { command.Env = append(command.Env, "GOMAXPROCS=4") } // four workers
	d.Start()
	if _, err := lines.WriteTo(harness.Dial(t, listen)); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "every event", func() bool { return accepted.Load() >= int64(len(want)) })
	d.Stop()
	t.Logf("%d events came in order, in %d requests of which %d failed", accepted.Load(), requests.Load(), requests.Load()/7)
}

// Each line is near max_event_size, and made of the smallest pieces that its filter knows.
func TestFiltersOfLargeEventsStayUnderTheMemoryLimit(t *testing.T) {
	const size = 900 << 10
	var members strings.Builder
	for i := 0; members.Len() < size; i++ {
		fmt.Fprintf(&members, `"%x":0,`, i)
	}
	for _, c := range []struct{ name, settings, line, tag string }{
		{"json", `type = "json"`, "{" + members.String() + `"last":0}`, ""},
		{"kv", `type = "kv"`, strings.Repeat("a=1 ", size/4), "_kv_filter_error"},
		{"csv", `type = "csv"`, strings.Repeat(",", size), "_csvparsefailure"},
		{"split", `type = "split", terminator = ","`, strings.Repeat("a,", size/2), "_split_too_large"},
		{"split at its limit", `type = "split", terminator = "," }, { type = "drop", when = 'message == "abcdefgh"'`, strings.Repeat("abcdefgh,", 11_000) + "last", ""},
		{"mutate", `type = "mutate", split = { message = "," }`, strings.Repeat("a,", size/2), ""},
		{"grok", `type = "grok", match = "%{COMBINEDAPACHELOG}"`, strings.Repeat("a.", size/2), "_grokparsefailure"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var arrived atomic.Int64
			sink := harness.NewSink(t, func(line []byte) {
				var e struct{ Tags []string }
				if err := json.Unmarshal(line, &e); err != nil || strings.Join(e.Tags, ",") != c.tag {
					t.Errorf("an event came as %s", line)
				}
				arrived.Add(1)
			})
			listen := harness.Address(t)
			d := harness.Start(t, fmt.Sprintf(`
memory = { limit = "64MiB" }
[[pipeline]]
name = "large"
input = [{ type = "tcp", listen = %q }]
filter = [{ %s }]
output = [{ type = "tcp", address = %q, fields = ["tags"] }]
`, listen, c.settings, sink.Address))
			conn, count := harness.Dial(t, listen), harness.Scale[int64](4, 100)
			for range count {
				if _, err := io.WriteString(conn, c.line+"\n"); err != nil {
					t.Fatal(err)
				}
			}
			harness.Eventually(t, "every event", func() bool { return arrived.Load() == count })
			d.CheckMemory(64)
			d.Stop()
		})
	}
}
