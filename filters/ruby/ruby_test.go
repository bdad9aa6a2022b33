package ruby

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func opened(t *testing.T, settings string) *filter {
	t.Helper()
	f := settingstest.Build(t, Spec(), settings).(*filter)
	if f.logger == nil {
		if err := f.Open(t.Context(), sdk.Env{Log: slog.New(slog.NewTextHandler(io.Discard, nil))}); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
	}
	return f
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestScriptsChangeEvents(t *testing.T) {
	for _, c := range []struct{ code, in, want string }{
		{`event.set("[b][c]", event.remove("a") * 2)`, `{"a":1.0,"n":1.50}`, `{"n":1.50,"b":{"c":2.0},"ok":true}`},
		{`event.get("a").each(&:upcase!); event.get("s") << "!"`, `{"a":["x"],"s":"y"}`, `{"a":["X"],"s":"y!","ok":true}`},
		{`s = event.get("s"); event.set("s", s.dup); s << "!"`, `{"s":"y"}`, `{"s":"y","ok":true}`},
		{`event.set("d", event.get("b") - event.get("a"))`, `{"a":"2024-01-01T00:00:00.000Z","b":"2024-01-01T00:00:01.500Z"}`,
			`{"a":"2024-01-01T00:00:00.000Z","b":"2024-01-01T00:00:01.500Z","d":1.5,"ok":true}`},
		{`event.set("r", %w[a b].map { |k| v = event.remove(k); [v.respond_to?(:time), defined?(v.time), v.respond_to?(:upcase)] })`,
			`{"a":"2024-01-01T00:00:00.000Z","b":"x"}`, `{"r":[[true,"method",true],[false,null,true]],"ok":true}`},
		{`2.times { |i| e = event.clone; e.set("i", i); new_event_block.call(e) }; event.clone; event.cancel`, `{"a":1}`,
			`{"a":1,"i":0}` + "\n" + `{"a":1,"i":1}`},
		{`c = LruRedux::Cache.new(2); event.set("a", [1, 2, 1, 3, 1, 2].each_with_index.map { |k, i| c.getset(k) { i } })`, `{}`,
			`{"a":[0,1,0,3,0,5],"ok":true}`},
		{`event.set("a", { "l" => [1], "h" => { "x" => 1 } }.deep_merge!({ "l" => [1, 2], "h" => { "y" => 2 } }))`, `{}`,
			`{"a":{"l":[1,2],"h":{"x":1,"y":2}},"ok":true}`},
		{`u = Addressable::URI.parse("/a b.php;x?q=1+2"); event.set("u", [u.host, u.extname, u.query_values])`, `{}`,
			`{"u":[null,".php",{"q":"1 2"}],"ok":true}`},
		{`event.set("a", 1); raise "no"`, `{}`, `{"a":1,"tags":["_rubyexception"]}`},
		{`event.cancel; "x" * 10**9`, `{"a":1}`, `{"a":1,"tags":["_rubyexception"]}`},
		{`files = File; event.set("f", (files.read(__FILE__) rescue $!.class.name))`, `{}`, `{"f":"IOError","ok":true}`},
	} {
		f := opened(t, fmt.Sprintf("add_fields = { ok = true }\ncode = '''%s'''", c.code))
		if got := filtertest.Run(t, f, c.in); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.code, got, c.want)
		}
	}
}

func TestLoopsOverAListDoNotCopyItInEachRound(t *testing.T) {
	in := `{"items":[` + strings.Repeat(`{"a":"x","b":"y","c":1},`, 199) + `{"a":"x","b":"y","c":1}]}`
	for _, code := range []string{
		`event.get("items").each { |x| e = event.clone; e.remove("items"); e.set("x", x); new_event_block.call(e) }; event.cancel`,
		`name = "items"; 200.times { e = event.clone; e.remove(name) if e.get(name); new_event_block.call(e) }; event.cancel`,
		`i = 0
		while !event.get("items").nil? && event.get("items").is_a?(Array) && i < event.get("items").length
			new_event_block.call(LogStash::Event.new(event.get("items")[i]))
			i += 1
		end
		event.cancel`,
	} {
		got := filtertest.Run(t, opened(t, "max_bytes = '2MiB'\ncode = '''"+code+"'''"), in)
		if strings.Count(got, "\n") != 199 || strings.Contains(got, "items") {
			t.Errorf("%s\ngot %d events: %.200s", code, 1+strings.Count(got, "\n"), got)
		}
	}
}

func TestAFieldReadInPlaceGivesWhatItsCopyGives(t *testing.T) {
	const in = `{"l":["a",["b"],null],"h":{"k":"v","n":{"m":1}},"s":"text","no":false,"null":null,"n":5}`
	for _, name := range []string{"l", "h", "s", "no", "null", "n", "absent", "@metadata", "a[b"} {
		for _, use := range []string{
			"%s.length", "%s&.size", "%s.count", "%s.nil?", "%s&.nil?", "%s.is_a?(Hash)", "%s.kind_of?(Enumerable)", "%s.is_a?(1)",
			"%s[0]", "%s[1]", "%s[9]", "%s[-1]", "%s['k']", "%s['n']", "%s['x']", "%s[0] << '!'", "%s['k'] << '!'",
			"(%s ? 1 : 2)", "!%s", "(%s || 1)", "(1; %s)", "(if true then %s end)",
		} {
			run := func(field string) string {
				code := fmt.Sprintf("event.set('r', (begin; "+use+"; rescue => e; e.message; end))", field)
				return filtertest.Run(t, opened(t, fmt.Sprintf("code = %q", code)), in)
			}
			get := fmt.Sprintf("event.get('%s')", name)
			if got, want := run(get), run("["+get+"].first"); got != want {
				t.Errorf(use+"\n got %s\nwant %s", get, got, want)
			}
		}
	}
}

func TestAKeptEventOutlivesItsBatch(t *testing.T) {
	f := opened(t, `code = 'event.set("before", @last.get("n")) if @last; @last = event'`)
	filtertest.Run(t, f, `{"n":"first"}`)
	if got := filtertest.Run(t, f, `{"n":"second"}`); !f.Serial() || got != `{"n":"second","before":"first"}` {
		t.Error(got)
	}
}

func TestAScriptWithoutStateRunsConcurrently(t *testing.T) {
	f := opened(t, `init = '@names = { "é" => ["x"] }'`+"\n"+`code = '@names.each { |k, v| event.set(k[0], v.map { _1 + event.get("a") }) }'`)
	var running sync.WaitGroup
	for i := range 4 {
		running.Go(func() {
			for range 50 {
				if got, want := filtertest.Run(t, f, fmt.Sprintf(`{"a":"%d"}`, i)), fmt.Sprintf(`{"a":"%d","é":["x%[1]d"]}`, i); got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		})
	}
	running.Wait()
	if f.Serial() {
		t.Error("it is serial")
	}
}

func TestAScriptFileGetsItsParamsAndNoticesChanges(t *testing.T) {
	script, data := filepath.Join(t.TempDir(), "s.rb"), filepath.Join(t.TempDir(), "units.txt")
	write(t, data, "\uFEFFms\r\n")
	write(t, script, "\uFEFFdef register(params)\r\n@by = params['by']; @unit = File.readlines(params['file'], chomp: true)[0]\r\nend\r\n"+
		"def filter(event)\r\nevent.set(@unit, 1 / @by)\r\nevent.get('drop') ? [] : [event]\r\nend")
	f := opened(t, fmt.Sprintf("path = %q\nscript_params = { by = 2.0, file = %q }", script, data))
	if got := filtertest.Run(t, f, `{}`) + filtertest.Run(t, f, `{"drop":true}`); got != `{"ms":0.5}` || f.Outdated() {
		t.Errorf("got %s; outdated is %v", got, f.Outdated())
	}
	write(t, data, "s")
	if !f.Outdated() {
		t.Error("it has not noticed that the file changed")
	}
}

func TestInitCannotWriteAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	f, err := build(config{Init: fmt.Sprintf("mode = 'w'; File.open(%q, mode)", path), Code: "1", MaxSteps: 1000, MaxBytes: 1 << 20, MaxState: 1 << 20})
	if err == nil {
		err = f.(sdk.Opener).Open(t.Context(), sdk.Env{})
	}
	if _, missing := os.Stat(path); missing == nil || err == nil || !strings.Contains(err.Error(), "init:1: scripts cannot write files") {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		``:                            "exactly one of code and path",
		"path = 'a.rb'\ninit = '1'":   "init: works only with code",
		`path = "/no/such/script.rb"`: "path: open /no/such/script.rb",
		`code = "File.read('a')"`:     "code:1: File.read cannot run for an event",
		"code = '1'\ninit = 'File.open(\"a\", \"w\")'": "init:1: scripts cannot write files",
		`code = "if"`:         "code:1: syntax error",
		`code = "event['a']"`: "write event.get",
	})
}
