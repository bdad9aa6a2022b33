package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestRubyRunawaysAreTaggedAndLeaveANeighbourFlowing(t *testing.T) {
	t.Parallel()
	var tagged [4]atomic.Int64
	var delivered, neighbours atomic.Int64
	sink := harness.NewSink(t, func(line []byte) {
		if _, kind, found := bytes.Cut(line, []byte(`"kind":`)); !found {
			neighbours.Add(1)
		} else {
			if bytes.Contains(line, []byte("_rubyexception")) {
				tagged[kind[0]-'0'].Add(1)
			}
			delivered.Add(1)
		}
	})
	scripts, neighbour := harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "scripts"
input = [{ type = "tcp", listen = %q, codec = "json" }]
output = [{ type = "tcp", address = %[3]q, codec = "json" }]
filter = [
  { type = "ruby", when = "kind == 0", code = "loop {}" },
  { type = "ruby", when = "kind == 1", code = "def down(n) down(n + 1) end; down(0)" },
  { type = "ruby", when = "kind == 2", code = "'x' * 10**9" },
  { type = "ruby", when = "kind == 3", init = "@seen = {}", code = "@seen[@seen.size] = 'x' * 20_000" },
]
[[pipeline]]
name = "neighbour"
input = [{ type = "tcp", listen = %[2]q, codec = "json" }]
output = [{ type = "tcp", address = %[3]q, codec = "json" }]
filter = [{ type = "ruby", code = "event.set('b', event.get('a') + 1)" }]
`, scripts, neighbour, sink.Address))

	// Unbounded, the last kind would keep 200 MB.
	counts := [4]int{harness.Scale(4, 200), 100, 100, 10_000}
	var lines []byte
	total := 0
	for kind, count := range counts {
		lines = append(lines, strings.Repeat(fmt.Sprintf(`{"kind":%d}`+"\n", kind), count)...)
		total += count
	}
	runaways, calm := harness.Dial(t, scripts), harness.Dial(t, neighbour)
	go func() { _, _ = runaways.Write(lines) }() // a failure shows as missing events
	sent := int64(0)
	harness.Eventually(t, "every event of the scripts", func() bool {
		sent++
		if _, err := calm.Write([]byte(`{"a":1}` + "\n")); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the neighbour's event", func() bool { return neighbours.Load() == sent })
		return delivered.Load() == int64(total)
	})
	for kind, count := range counts {
		if got := int(tagged[kind].Load()); got != count && (kind != 3 || got < count*9/10) {
			t.Errorf("%d of the %d events of kind %d were tagged", got, count, kind)
		}
	}
	d.CheckMemory(64)
	d.AwaitLog("line=8")
	if n := strings.Count(d.Log(), "a Ruby script failed"); n > 100 {
		t.Errorf("%d lines were logged", n)
	}
}

const testedScript = `def register(params)
  @by = params["by"]
end

def filter(event)
  event.set("n", event.get("n") * @by)
  [event]
end

test "multiplies" do
  parameters { { "by" => 3 } }
  in_event { { "n" => 2 } }
  expect("by three") { |events| events.first.get("n") == 6 }
  expect("by four") { |events| events.first.get("n") == 8 }
end
`

func TestRubyFaultsAndTestBlocksAreReportedByLine(t *testing.T) {
	dir := t.TempDir()
	const ends = "input { stdin {} } output { stdout {} }\n"
	for name, text := range map[string]string{
		"script.rb":   testedScript,
		"tested.conf": ends + `filter { ruby { path => "script.rb" script_params => { "by" => 1 } } }`,
		"faulty.conf": ends + "filter { ruby { code => '\n  require \"net/http\"\n  event.get(\"a\").frobnicate\n' } }",
		"faulty.toml": "[[pipeline]]\nname = 'p'\ninput = [{ type = 'stdin' }]\noutput = [{ type = 'stdout' }]\n" +
			"[[pipeline.filter]]\ntype = 'ruby'\ncode = '''\na = 1\nb = (\n]'''",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	unsupported := []string{`faulty.conf:3: ruby filter: the Ruby library "net/http"`, "faulty.conf:4: ruby filter: the Ruby method frobnicate", "plugin"}
	for command, want := range map[string][]string{
		"test -f tested.conf":   {"ok    main: multiplies: by three", "FAIL  main: multiplies: by four", "script.rb:14", "1 passed, 1 failed"},
		"check -f faulty.conf":  unsupported,
		"assess -f faulty.conf": unsupported,
		"check -c faulty.toml":  {"faulty.toml:10: ruby filter: syntax error"},
	} {
		result := harness.Run(t, dir, "", strings.Fields(command)...)
		for _, text := range want {
			if output := result.Stdout + result.Stderr; result.Status == 0 || !strings.Contains(output, text) {
				t.Errorf("%s: status %d, and no %q in\n%s", command, result.Status, text, output)
			}
		}
	}
}

func TestRubyStateSurvivesAReloadUnlessTheScriptChanges(t *testing.T) {
	script := filepath.Join(t.TempDir(), "count.rb")
	count := func(step int) {
		text := fmt.Sprintf("def filter(event) event.set('count', @n = @n.to_i + %d); [event] end", step)
		if err := os.WriteFile(script, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	count(1)
	var last atomic.Pointer[string]
	sink, listen := harness.NewSink(t, func(line []byte) { last.Store(new(string(line))) }), harness.Address(t)
	config := fmt.Sprintf(`
[[pipeline]]
name = "p"
input = [{ type = "tcp", listen = %q }]
filter = [{ type = "ruby", path = %q }]
output = [{ type = "tcp", address = %q, codec = "json" }]
`, listen, script, sink.Address)
	d := harness.Start(t, config)
	conn := harness.Dial(t, listen)
	for i, want := range []string{`"count":1}`, `"count":2}`, `"count":10}`} {
		if _, err := conn.Write([]byte("line\n")); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, want, func() bool { return last.Load() != nil && strings.Contains(*last.Load(), want) })
		count(1 + 9*i)
		if !d.Reload(config) {
			t.Fatal("the reload failed")
		}
	}
}
