package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// replaceFile writes a file in one step, so that nobody reads half of it.
func replaceFile(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path+"~", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+"~", path); err != nil {
		t.Fatal(err)
	}
}

func TestCommandsTakeALogstashConfig(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	replaceFile(t, dir, "good.conf", `input { stdin {} } filter { kv {} fingerprint {} }
		output { if [n] > 1 { stdout { workers => 2 codec => json_lines } } else { stdout { codec => line { format => "%{tags}" } } } }`)
	replaceFile(t, dir, "bad.conf", "input { unheard_of {} }\nfilter { kv {} }\noutput { stdout { colour => 1 } }")
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"run", "-f", "good.conf"}, 0, "_conditionfailure\n"},
		{[]string{"run", "-e", `filter { kv {} } output { stdout { codec => line { format => "%{type} %{n}" } } }`}, 0, "stdin 2\n"},
		{[]string{"check", "-f", "good.conf"}, 0, "warning: good.conf:2: stdout output: workers: is ignored"},
		{[]string{"check", "-f", "bad.conf"}, 2, "bad.conf:3: stdout output: colour: unknown option"},
		{[]string{"check", "-f", "absent.conf"}, 2, "cannot read the config absent.conf"},
		{[]string{"assess", "-f", "good.conf"}, 0, "This config can run. Notes: 1."},
		{[]string{"assess", "-f", "bad.conf"}, 1, "bad.conf:1: the unheard_of input is not supported"},
		{[]string{"try", "-f", "bad.conf", "--codec", "line"}, 0, `"n":"2"`},
		{[]string{"try", "-f", "good.conf", "--codec", "line", "--ecs-compatibility", "disabled"}, 0, `"fingerprint":"`},
	} {
		result := harness.Run(t, dir, "n=2\n", c.args...)
		if result.Status != c.status || !strings.Contains(result.Stdout+result.Stderr, c.want) {
			t.Errorf("%q: got %+v, want status %d and %q", c.args, result, c.status, c.want)
		}
	}
}

// logstashRelay is a daemon whose Logstash config filters lines from a socket, and sends their "message" on.
type logstashRelay struct {
	*harness.Daemon
	t      *testing.T
	listen string
	sink   *harness.Sink
	conn   net.Conn

	mutex    sync.Mutex
	received []string
}

const logstashRelayTOML = "[[pipeline]]\nname = 'main'\nlogstash = '*.conf'\n"

func newLogstashRelay(t *testing.T, settings string) *logstashRelay {
	r := &logstashRelay{Daemon: harness.New(t, settings+"\n"+logstashRelayTOML), t: t, listen: harness.Address(t)}
	r.sink = harness.NewSink(t, func(line []byte) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.received = append(r.received, strings.TrimSpace(string(line)))
	})
	host, in, _ := net.SplitHostPort(r.listen)
	outHost, out, _ := net.SplitHostPort(r.sink.Address)
	replaceFile(t, r.Dir, "ends.conf", fmt.Sprintf(`input { tcp { host => %q port => %s } }
		output { tcp { host => %q port => %s codec => line { format => "%%{message}" } } }`, host, in, outHost, out))
	return r
}

// ask sends lines on the relay's one connection, and returns what became of the last.
func (r *logstashRelay) ask(lines ...string) (answer string) {
	if r.conn == nil {
		r.conn = harness.Dial(r.t, r.listen)
	}
	if _, err := fmt.Fprintln(r.conn, strings.Join(lines, "\n")); err != nil {
		r.t.Fatal(err)
	}
	harness.Eventually(r.t, "the lines to arrive", func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if len(r.received) < len(lines) {
			return false
		}
		answer = r.received[len(lines)-1]
		r.received = nil
		return true
	})
	return answer
}

func TestALogstashConfigIsReloadedAndItsDictionaryRefreshed(t *testing.T) {
	t.Parallel()
	r := newLogstashRelay(t, "")
	expect := func(line, want string) {
		t.Helper()
		if got := r.ask(line); got != want {
			t.Fatalf("%s became %s, want %s", line, got, want)
		}
	}
	const translate = `translate { source => message dictionary_path => "d.csv" refresh_interval => 0.02 }`
	replaceFile(t, r.Dir, "d.csv", "a,one\n")
	replaceFile(t, r.Dir, "filters.conf", "filter { "+translate+" }")
	r.Start()
	expect("a", "one")

	replaceFile(t, r.Dir, "d.csv", "b,two\n")
	harness.Eventually(t, "the new entry", func() bool { return r.ask("b") == "two" })
	expect("a", "one") // the entries are merged
	replaceFile(t, r.Dir, "d.csv", `b,"open`)
	r.AwaitLog("the old one stays in use")
	replaceFile(t, r.Dir, "filters.conf", "filter { mutate { upcase => message } }")
	if r.Reload(logstashRelayTOML) || !strings.Contains(r.Log(), "filters.conf:1: mutate filter: upcase") {
		t.Fatal("a faulty config was taken, or its fault not logged")
	}
	expect("b", "two")

	replaceFile(t, r.Dir, "d.csv", "b,three\n")
	replaceFile(t, r.Dir, "filters.conf", "filter { "+translate+" mutate { uppercase => message } }")
	if !r.Reload(logstashRelayTOML) {
		t.Fatal("the config was not reloaded")
	}
	expect("b", "THREE")
	expect("a", "A")
	r.Stop()
}

func TestThousandsOfFiltersAndPatternsStayWithinThePlan(t *testing.T) {
	t.Parallel()
	count := harness.Scale(300, 2000)
	limit := harness.Scale[int64](96, 256)
	memory := fmt.Sprintf("memory.limit = '%dMiB'\n", limit)
	r := newLogstashRelay(t, memory)
	var filters strings.Builder
	var lines []string
	for i := range count {
		fmt.Fprintf(&filters, `filter { if [message] =~ /^app%d / { grok {
			match => { "message" => "^app%[1]d %%{IP:client} %%{WORD:verb} %%{URIPATHPARAM:path} %%{NUMBER:took:float} (?<message>id%[1]d-\d+)" }
			overwrite => "message" } } }`+"\n", i)
		lines = append(lines, fmt.Sprintf("app%d 192.0.2.1 GET /a?b=c 0.5 id%[1]d-7", i))
	}
	replaceFile(t, r.Dir, "filters.conf", filters.String())
	r.Start()
	if got, want := r.ask(lines...), fmt.Sprintf("id%d-7", count-1); got != want {
		t.Errorf("the last line became %s, want %s", got, want)
	}
	if !r.Reload(memory + logstashRelayTOML) {
		t.Fatal("the config was not reloaded")
	}
	if strings.Contains(r.Log(), "too small for the filters") {
		t.Error("the plan does not hold the patterns")
	}
	r.CheckMemory(limit)
	r.Stop()
}

func TestRubyGlobalsChangeOnlyWithAReloadThatSucceeds(t *testing.T) {
	t.Parallel()
	r := newLogstashRelay(t, "")
	// The filter that sets the global never sees an event.
	save := func(init, more string) {
		replaceFile(t, r.Dir, "filters.conf", fmt.Sprintf(`filter { if [never] { ruby { init => %q code => "" } }
			ruby { code => "event.set('message', $d[1])" } %s }`, init, more))
	}
	save(`$d = { 1 => 'old' }`, "")
	r.Start()
	for _, c := range []struct{ init, more, want string }{
		{`$d = {}; CSV.foreach('absent.csv') {}`, "", "old"},
		{`$d = { 1 => 'new' }`, `ruby { init => "raise 'no'" code => "" }`, "old"},
		{`$d = { 1 => 'new' }`, "", "new"},
	} {
		save(c.init, c.more)
		reloaded := r.Reload(logstashRelayTOML)
		if got := r.ask("a"); got != c.want || reloaded != (c.want == "new") {
			t.Errorf("%+v: reloaded is %v, and the event has %s", c, reloaded, got)
		}
	}
	r.Stop()
}

func TestLogstashAggregateMapsArePushedAtAReloadAndAtAStop(t *testing.T) {
	t.Parallel()
	const aggregate = `filter { aggregate { task_id => "%{message}" code => "map['message'] = 'pushed'" push_map_as_event_on_timeout => true } }`
	if result := harness.Run(t, t.TempDir(), "a\n", "run", "-e", aggregate); !strings.Contains(result.Stdout, "_aggregatefinalflush") {
		t.Errorf("a stop gave %+v", result)
	}
	r := newLogstashRelay(t, "")
	replaceFile(t, r.Dir, "filters.conf", aggregate)
	r.Start()
	r.ask("a")
	replaceFile(t, r.Dir, "filters.conf", "filter {}")
	if !r.Reload(logstashRelayTOML) {
		t.Fatal("the config was not reloaded")
	}
	harness.Eventually(t, "the map to arrive", func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		return len(r.received) == 1 && r.received[0] == "pushed"
	})
	r.Stop()
}

func TestALogstashFileOutputMakesFoldersOfAField(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	result := harness.Run(t, dir, "/var/log/a.log\n/../b.log\n", "run", "-e", `output { file { path => "out%{message}" } }`)
	for _, name := range []string{"out/var/log/a.log", "out/__/b.log"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Errorf("%v, after %+v", err, result)
		}
	}
}
