package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/e2e/harness"
)

// filtering is a daemon under the least memory limit, and a count of what it delivers.
type filtering struct {
	*harness.Daemon
	listen             string
	sink               *harness.Sink
	delivered, refused atomic.Int64
	last               atomic.Pointer[string]
}

func newFiltering(t *testing.T, memory, filters string) *filtering {
	f := &filtering{listen: harness.Address(t)}
	f.sink = harness.NewSink(t, func(line []byte) {
		if bytes.Contains(line, []byte(event.ScratchTag)) {
			f.refused.Add(1)
		}
		f.last.Store(new(string(line)))
		f.delivered.Add(1)
	})
	f.Daemon = harness.New(t, fmt.Sprintf(`
memory = { %s }
[[pipeline]]
name = "p"
input = [{ type = "tcp", listen = %q, codec = "json" }]
output = [{ type = "tcp", address = %q, codec = "json" }]
filter = [%s]
`, memory, f.listen, f.sink.Address, filters))
	return f
}

const leastMemory = `limit = "64MiB"`

// pass sends a line so many times on each of two connections, and waits for the events that result.
func (f *filtering) pass(t *testing.T, line string, times, eventsOfEach int) {
	want := f.delivered.Load() + int64(2*times*eventsOfEach)
	for range 2 {
		conn := harness.Dial(t, f.listen)
		go func() { _, _ = conn.Write(bytes.Repeat([]byte(line+"\n"), times)) }() // a failure shows as missing events
	}
	harness.Eventually(t, "every event", func() bool { return f.delivered.Load() >= want })
	if got := f.delivered.Load(); got != want {
		t.Errorf("%d events were delivered, not %d", got, want)
	}
}

func repeatNumbered(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

func TestFiltersKeepTheMemoryLimit(t *testing.T) {
	t.Parallel()
	trace := `{"message":"` + strings.Repeat(`line of a stack trace\n`, 43_000) + `"}`
	hundred := repeatNumbered(100, "%d", ",")
	for _, c := range []struct {
		name, filters, line string
		times, eventsOfEach int
		refused             bool
	}{
		{
			name:    "many conditions read one large field",
			filters: repeatNumbered(30, `{ type = "mutate", add_tags = "t%d", when = 'message contains "needle%[1]d"' }`, ","),
			line:    trace, times: 8, eventsOfEach: 1,
		},
		{
			name:    "many filters rewrite one large field",
			filters: repeatNumbered(30, `{ type = "mutate", set = { message = "%d %%{message}" } }`, ","),
			line:    trace, times: 3, eventsOfEach: 1,
		},
		{
			name:    "two splits multiply",
			filters: `{ type = "split", field = "a" }, { type = "split", field = "b" }`,
			line:    `{"a":[` + hundred + `],"b":[` + hundred + `]}`, times: harness.Scale(16, 64), eventsOfEach: 100 * 100,
		},
		{
			name:    "JSON text of tiny fields",
			filters: `{ type = "json", remove = "message" }, { type = "mutate", rename = { k7 = "seven" } }`,
			line:    `{"message":"{` + repeatNumbered(75_000, `\"k%d\":0`, ",") + `}"}`, times: 4, eventsOfEach: 1,
		},
		{
			name:    "deep nesting",
			filters: `{ type = "fingerprint", all_fields = true }, { type = "mutate", compute = { text = "toJSON(a)" } }`,
			line:    `{"a":` + strings.Repeat("[", 500) + strings.Repeat("0,", 40_000) + "0" + strings.Repeat("]", 500) + `}`,
			times:   2, eventsOfEach: 1, refused: true,
		},
		{
			name:    "a field doubles again and again",
			filters: strings.Repeat(`{ type = "mutate", set = { "@metadata.text" = "%{@metadata.text}%{@metadata.text}" } },`, 40),
			line:    `{}`, times: 2, eventsOfEach: 1, refused: true,
		},
		{
			name:    "an expression multiplies a field",
			filters: `{ type = "mutate", compute = { all = 'map(split(message, "\n"), lower(message))' } }`,
			line:    trace, times: 3, eventsOfEach: 1, refused: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			filters := c.filters
			if c.refused { // so that what did fit is not too large for the queue
				filters = strings.TrimSuffix(filters, ",") + `, { type = "mutate", remove = "@metadata" }`
			}
			f := newFiltering(t, leastMemory, filters)
			f.Start()
			f.pass(t, c.line, c.times, c.eventsOfEach)
			if refused := f.refused.Load(); c.refused && refused != f.delivered.Load() || !c.refused && refused > 0 {
				t.Errorf("%d of %d events are tagged %s", refused, f.delivered.Load(), event.ScratchTag)
			}
			f.CheckMemory(64)
		})
	}
}

func writeDictionary(t *testing.T, path, value string) {
	if err := os.WriteFile(path, []byte(repeatNumbered(170_000, `"k%d": `+value+"%[1]d", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestALargeDictionaryIsSharedAndReloadsWithinTheLimit(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "hosts.yaml")
	writeDictionary(t, path, "old-")
	f := newFiltering(t, leastMemory, repeatNumbered(10, `{ type = "translate", field = "key", target = "t%d", dictionary_file = "`+path+`" }`, ","))
	f.Start()
	writeDictionary(t, path, "new-")
	if result := f.Command("reload"); result.Status != 0 {
		t.Fatalf("the reload failed: %+v", result)
	}
	f.pass(t, `{"key":"k169999"}`, 1, 1)
	if last := *f.last.Load(); !strings.Contains(last, `"t9":"new-169999"`) {
		t.Errorf("the event is %s", last)
	}
	f.CheckMemory(64)
}

func manyPatterns() string {
	return `{ type = "grok", match = [` + repeatNumbered(400, `"%%{SYSLOGTIMESTAMP:ts} %%{IPORHOST:h} app%d: %%{IP:c} %%{GREEDYDATA:m}"`, ",") + `] }`
}

func TestManyPatternsRunWithinTheLimitAndCheckNamesOneThatHoldsThem(t *testing.T) {
	f := newFiltering(t, leastMemory, manyPatterns())
	f.Start()
	f.pass(t, `{"message":"Oct 10 13:55:01 web-1 app399: 10.0.0.1 hello"}`, 1, 1)
	if last := *f.last.Load(); !strings.Contains(last, `"m":"hello"`) {
		t.Errorf("the event is %s", last)
	}
	f.CheckMemory(64)

	advice := regexp.MustCompile(`raise memory.limit to (\w+)`).FindStringSubmatch(f.Log())
	if advice == nil {
		t.Fatalf("the log names no limit: %s", f.Log())
	}
	raised := newFiltering(t, fmt.Sprintf("limit = %q", advice[1]), manyPatterns())
	t.Setenv("ADMIN", raised.Admin)
	if result := harness.Run(t, raised.Dir, "", "check"); result.Status != 0 || strings.Contains(fmt.Sprint(result), "too small") {
		t.Errorf("with %s: %+v", advice[1], result)
	}
}

func TestAnEventTooLargeForAnOutputsConditionIsDeliveredWithAWarning(t *testing.T) {
	var delivered atomic.Int64
	listen, sink := harness.Address(t), harness.NewSink(t, func([]byte) { delivered.Add(1) })
	d := harness.Start(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "main"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "tcp", address = %q, when = 'len(split(message, "")) > 3' }]`, listen, sink.Address))
	if _, err := fmt.Fprintf(harness.Dial(t, listen), "no\n%s\n", strings.Repeat("x", 900_000)); err != nil {
		t.Fatal(err)
	}
	d.AwaitLog("the output's condition cannot be tested")
	d.Stop()
	harness.Eventually(t, "the large event alone", func() bool { return delivered.Load() == 1 })
}
