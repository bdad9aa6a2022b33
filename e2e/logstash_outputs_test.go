package e2e

import (
	"cmp"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// runOnStdin runs a config to the end of its input, in dir.
func runOnStdin(t *testing.T, dir, stdin, config string, flags ...string) harness.Result {
	t.Helper()
	saveSettings(t, dir, map[string]string{"logstash.yml": "api.enabled: false"})
	result := harness.Run(t, dir, stdin, append([]string{"run", "--path.settings", dir, "-e", config}, flags...)...)
	if result.Status != 0 {
		t.Fatalf("exit status %d: %s", result.Status, result.Stderr)
	}
	return result
}

const (
	// stampedJSON opens an event whose time does not vary.
	stampedJSON = `{"@timestamp":"2024-03-09T07:05:03.042Z",`
	// bareStdin gives events only the fields that they were sent with, and "@version".
	bareStdin = `input { stdin { codec => json_lines } } filter { mutate { remove_field => host } } `
)

func TestOutputCodecsWriteWhatLogstashsDo(t *testing.T) {
	t.Parallel()
	const sent = stampedJSON + `"message":"a\"b=\n","n":[1,{"ok":null}],"src":{},"@metadata":{"k":"v"}}` + "\n"
	for codec, want := range map[string]string{
		`dots`: `.`,
		`line`: "2024-03-09T07:05:03.042Z %{host} a\"b=\n\n",
		`line { format => "%{[@metadata][k]}" delimiter => "|" }`: "v|",
		`plain { format => "%{+YYYY} %{[n][0]}" }`:                "2024 1",
		`json_lines`: `{"message":"a\"b=\n","n":[1,{"ok":null}],"src":{},"@timestamp":"2024-03-09T07:05:03.042Z","@version":"1"}` + "\n",
		`cef { name => "x|%{[@metadata][k]}" severity => "11" fields => [message, n, absent] reverse_mapping => true delimiter => "\r\n" }`: `CEF:0|Elasticsearch|Logstash|1.0|Logstash|x\|v|6|msg=a"b\=\n n=[1,{"ok":null}]` + "\r\n",
		`rubydebug { metadata => true }`: `{
       "message" => "a\"b=\n",
             "n" => [
        [0] 1,
        [1] {
            "ok" => nil
        }
    ],
           "src" => {},
    "@timestamp" => 2024-03-09T07:05:03.042Z,
      "@version" => "1",
     "@metadata" => {
        "k" => "v"
    }
}
`,
	} {
		dir := t.TempDir()
		config := bareStdin + fmt.Sprintf(`output { stdout { codec => %s } file { path => "out/%%{[@metadata][k]}" file_mode => 0600 codec => %[1]s } }`, codec)
		if got := runOnStdin(t, dir, sent+sent, config).Stdout; got != want+want {
			t.Errorf("%s: got\n%s\nwant twice\n%s", codec, got, want)
		}
		runOnStdin(t, dir, sent, config)
		path := filepath.Join(dir, "out", "v")
		if got, err := os.ReadFile(path); string(got) != want+want+want {
			t.Fatalf("%s: the file has %q, %v", codec, got, err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the file is %v, %v", info, err)
		}
	}
}

func TestTheCEFCodecReadsFieldsInBothModes(t *testing.T) {
	t.Parallel()
	const sent = `<13>Mar  9 box CEF:0|Acme|Wall\|1|2.0|100|worm stopped|10|src=192.0.2.1 spt=1232 msg=a \= b  c cs1=x rt=Mar 09 2024 08:05:03 dtz=Europe/Paris ad.odd[0]=y` +
		"\nCEF:0|short\nCEF:0|a|b|c|d|e|1|keyless\n"
	for mode, want := range map[string][2]string{
		"v8": {
			"%{[log][syslog][header]};%{[cef][version]};%{[observer][product]};%{[source][ip]}:%{[source][port]};%{message};%{[cef][device_custom_string_1][value]};%{[ad.odd][0]};%{@timestamp}",
			"<13>Mar  9 box;0;Wall|1;192.0.2.1:1232;a = b  c;x;y;2024-03-09T07:05:03.000Z",
		},
		"disabled": {
			"%{syslog};%{cefVersion};%{deviceProduct};%{sourceAddress}:%{sourcePort};%{deviceCustomString1};%{deviceReceiptTime}",
			"<13>Mar  9 box;0;Wall|1;192.0.2.1:1232;x;Mar 09 2024 08:05:03",
		},
	} {
		config := fmt.Sprintf(`input { stdin { codec => cef } }
			filter { mutate { add_field => { shown => %q } } if [tags] { mutate { replace => { shown => "%%{tags} %%{message}" } } } }
			output { stdout { codec => line { format => "%%{shown}" } } }`, want[0])
		got := runOnStdin(t, t.TempDir(), sent, config, "--ecs-compatibility", mode).Stdout
		if all := want[1] + "\n_cefparsefailure CEF:0|short\n_cefparsefailure CEF:0|a|b|c|d|e|1|keyless\n"; got != all {
			t.Errorf("%s: got\n%s\nwant\n%s", mode, got, all)
		}
	}
}

// recordRequests serves on loopback. It answers a path with the status and the body that follow it in
// answers, as in "404 {}", and others with a bulk response. seen returns every request as text.
func recordRequests(t *testing.T, answers map[string]string, headers ...string) (address string, seen func() string) {
	var mu sync.Mutex
	var text strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		target, _, _ := strings.Cut(r.RequestURI, "?filter_path")
		fmt.Fprint(&text, r.Method, " ", target)
		for _, name := range headers {
			fmt.Fprintf(&text, " [%s]", r.Header.Get(name))
		}
		fmt.Fprintln(&text, strings.TrimRight(" "+string(body), " \n"))
		answer := cmp.Or(answers[r.Method+" "+r.URL.Path], `200 {"errors":false}`)
		status, _ := strconv.Atoi(answer[:3])
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer[3:])
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), func() string {
		mu.Lock()
		defer mu.Unlock()
		return text.String()
	}
}

func TestTheHTTPOutputSendsEachOfLogstashsFormats(t *testing.T) {
	t.Parallel()
	const sent = stampedJSON + `"a":"../x?y z\r\n"}` + "\n" + stampedJSON + `"a":".."}`
	for options, want := range map[string]string{
		`url => "http://HOST/e/%{a}?q=%{a}" http_method => put format => message message => "m" headers => { "X-A" => "%{a}!" }`: `PUT /e/..%2Fx%3Fy%20z%0D%0A?q=..%2Fx%3Fy%20z%0D%0A [text/plain] [../x?y z  !] m
PUT /e/_..?q=_.. [text/plain] [..!] m
`,
		`url => "http://HOST/" http_method => post format => json_batch mapping => { k => ["%{a}"] } headers => ["X-A", "fixed"]`: `POST / [application/json] [fixed] [{"k":["../x?y z\r\n"]},{"k":[".."]}]
`,
		`url => "http://HOST/" http_method => post format => form mapping => { k => "%{a}" }`: `POST / [application/x-www-form-urlencoded] [] k=..%2Fx%3Fy+z%0D%0A
POST / [application/x-www-form-urlencoded] [] k=..
`,
		`url => "http://HOST/down" http_method => get ignorable_codes => 503`: strings.Repeat("GET /down [application/json] []\n", 2),
	} {
		address, seen := recordRequests(t, map[string]string{"GET /down": "503"}, "Content-Type", "X-A")
		runOnStdin(t, t.TempDir(), sent+"\n", bareStdin+`output { http { `+strings.ReplaceAll(options, "HOST", address)+` } }`)
		if got := seen(); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", options, got, want)
		}
	}
}

func TestTheElasticsearchOutputFollowsLogstashsRules(t *testing.T) {
	t.Parallel()
	const (
		sent     = stampedJSON + `"id":"1\"","op":"delete","data_stream":{"dataset":"web"}}` + "\n"
		fields   = `{"id":"1\"","op":"delete","data_stream":{"dataset":"web"},"@timestamp":"2024-03-09T07:05:03.042Z","@version":"1"}`
		elastic  = `200 {"version":{"number":"8.15.0"}}`
		fork     = `200 {"version":{"number":"2.19.0","distribution":"opensearch"}}`
		template = "\ufeff" + `{"index_patterns":["own-*"],"template":{"settings":{"number_of_shards":1}}}`
	)
	for _, c := range []struct {
		options, version string
		want             []string // parts of the requests, in order
		requests         int
	}{
		{``, elastic, []string{`{"create":{"_index":"logs-web-default"}}`, `"data_stream":{"dataset":"web","type":"logs","namespace":"default"}`}, 1},
		{`data_stream_auto_routing => false data_stream_namespace => prod`, elastic, []string{`"logs-generic-prod"`, `"dataset":"generic"`}, 1},
		{`index => "a-%{+YYYY.MM.dd}" document_type => doc routing => "%{op}" pipeline => p path => "/es/"`, elastic,
			[]string{`POST /es/_bulk {"index":{"_index":"a-2024.03.09","pipeline":"p","routing":"delete"}}` + "\n" + fields}, 1},
		{`ecs_compatibility => disabled`, elastic, []string{
			"GET /\n", `PUT /_index_template/logstash {"index_patterns":["logstash-*"]`, `"index.lifecycle.rollover_alias":"logstash"`,
			`PUT /_ilm/policy/logstash-policy {"policy"`, `PUT /%3Clogstash-%7Bnow%2Fd%7D-000001%3E {"aliases":{"logstash":{"is_write_index":true}}}`,
			`{"index":{"_index":"logstash"}}`}, 8},
		{`data_stream => false`, fork, []string{`PUT /_template/ecs-logstash {`, "geo_point", `"_index":"ecs-logstash-2024.03.09"`}, 4},
		{`ilm_enabled => false manage_template => false`, elastic, []string{`"_index":"ecs-logstash-2024.03.09"`}, 1},
		{`index => own template => "t.json" template_name => own template_overwrite => true`, elastic,
			[]string{`PUT /_index_template/own ` + template[3:], `"_index":"own"`}, 2},
		{`index => own template => "t.json" template_name => present`, elastic, []string{"HEAD /_index_template/present\nPOST /_bulk"}, 2},
		{`index => a action => "%{op}" document_id => "%{id}" version => 7 version_type => external`, elastic,
			[]string{`{"delete":{"_index":"a","_id":"1\"","version":7,"version_type":"external"}}` + "\nEND"}, 1},
		{`index => a action => update document_id => x doc_as_upsert => true`, elastic,
			[]string{`{"update":{"_index":"a","_id":"x","retry_on_conflict":1}}` + "\n" + `{"doc":` + fields + `,"doc_as_upsert":true}`}, 1},
		{`index => a action => update document_id => x script => "ctx._source.n++" upsert => '{"id":"%{id}","ds":%{data_stream},"op":%{op}}'`, elastic,
			[]string{`{"script":{"source":"ctx._source.n++","lang":"painless","params":{"event":` + fields + `}},"upsert":{"id":"1\"","ds":{"dataset":"web"},"op":"delete"}}`}, 1},
	} {
		answers := map[string]string{"GET /": c.version, "GET /_ilm/policy/logstash-policy": "404"}
		for _, absent := range []string{"/_index_template/logstash", "/_template/ecs-logstash", "/logstash"} {
			answers["HEAD "+absent] = "404"
		}
		address, seen := recordRequests(t, answers)
		dir := t.TempDir()
		saveSettings(t, dir, map[string]string{"t.json": template})
		runOnStdin(t, dir, sent, bareStdin+fmt.Sprintf(`output { elasticsearch { hosts => %q %s } }`, address, c.options))
		rest := seen() + "END"
		for _, part := range c.want {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			if !found {
				t.Errorf("%s: %q is missing from\n%s", c.options, part, seen())
				break
			}
		}
		if n := len(regexp.MustCompile(`(?m)^[A-Z]+ /`).FindAllString(seen(), -1)); n != c.requests {
			t.Errorf("%s: got %d requests, want %d:\n%s", c.options, n, c.requests, seen())
		}
	}
}

func TestAServerIsCheckedAsTheSSLOptionsSay(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"errors":false}`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	own := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	other := tlstest.New(t).CA
	for options, trusted := range map[string]bool{
		``:                                      false,
		`cacert => "` + other + `"`:             false,
		`ssl_certificate_verification => false`: true,
		`ssl_certificate_authorities => ["` + other + `", "own.pem"]`:                          true,
		fmt.Sprintf(`ca_trusted_fingerprint => "%x"`, sha256.Sum256(server.Certificate().Raw)): true,
		fmt.Sprintf(`ca_trusted_fingerprint => "%x"`, sha256.Sum256(nil)):                      false,
	} {
		d := newWithSettings(t, map[string]string{
			"own.pem":       own,
			"pipelines.yml": "- path.config: main.conf",
			"main.conf": fmt.Sprintf(`input { generator { count => 1 } } output { elasticsearch { hosts => %q ssl => true %s } }`,
				server.Listener.Addr(), options),
		})
		d.Launch()
		if !trusted {
			d.AwaitLog("certificate signed by unknown authority")
			d.Kill()
		} else if status := d.Wait(); status != 0 || !strings.Contains(d.Log(), "events_left=0") {
			t.Errorf("%s: exit status %d", options, status)
		}
	}
}

func TestDeadLettersComeBackThroughTheirInput(t *testing.T) {
	t.Parallel()
	address, _ := recordRequests(t, map[string]string{
		"POST /_bulk": `200 {"errors":true,"items":[{"index":{"status":400,"error":{"type":"mapper_parsing_exception"}}}]}`,
	})
	d := newWithSettings(t, map[string]string{
		"pipelines.yml": "- path.config: main.conf\n- { pipeline.id: rescue, path.config: rescue.conf }",
		"main.conf": `input { heartbeat { interval => 3600 sequence => sequence add_field => { "[@metadata][k]" => v } } }
			output { elasticsearch { id => store hosts => "` + address + `" index => a } }`,
		"rescue.conf": `input { dead_letter_queue { path => "/var/lib/logstash/dead_letter_queue" } }
			filter { mutate { copy => { "[@metadata][dead_letter_queue]" => why } } }
			output { stdout { codec => line { format => "%{message} %{[event][sequence]} %{[@metadata][k]} %{[why][plugin_id]} %{[why][plugin_type]} %{[why][reason]}" } } }`,
	})
	d.Start()
	harness.Eventually(t, "the dead letter to be taken and deleted", func() bool {
		left, _ := filepath.Glob(filepath.Join(d.Dir, "data", "dead-letters", "main", "*"))
		return d.Stdout() != "" && len(left) == 0
	})
	d.Stop()
	if got := d.Stdout(); got != "ok 1 v store elasticsearch 400: mapper_parsing_exception\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheUDPOutputSendsADatagramForEachEventThatFits(t *testing.T) {
	t.Parallel()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	dir := t.TempDir()
	runOnStdin(t, dir, "one\n"+strings.Repeat("x", 70_000)+"\ntwo\n",
		`output { udp { `+loopbackOptions(conn.LocalAddr().String())+` codec => line { format => "%{message}" } } }`)
	_ = conn.SetReadDeadline(time.Now().Add(harness.Patience))
	for _, want := range []string{"one\n", "two\n"} {
		buffer := make([]byte, 100)
		if n, _, err := conn.ReadFrom(buffer); string(buffer[:n]) != want {
			t.Errorf("got %q, %v, want %q", buffer[:n], err, want)
		}
	}
	if dead, _ := filepath.Glob(filepath.Join(dir, "data", "dead-letters", "main", "*")); len(dead) != 1 {
		t.Errorf("the dead letters are %q", dead)
	}
}

func TestOptionsThatWouldChangeEventsOrSecurityAreRefused(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		`input { tcp { port => 1 mode => client } }`:                                          "have the other end connect",
		`input { tcp { port => 1 ssl_enable => true ssl_cert => "a" ssl_key => "b" } }`:       "ssl_certificate_authorities: is needed",
		`input { beats { port => 1 codec => multiline { pattern => a what => next } } }`:      "join the lines in the sender",
		`input { http { ssl => true keystore => "a.jks" } }`:                                  "keytool -importkeystore",
		`input { kafka { security_protocol => SASL_SSL } }`:                                   "GSSAPI is not supported",
		`input { udp { port => 1 codec => netflow } }`:                                        "the netflow codec is not supported",
		`input { dead_letter_queue { commit_offsets => false } }`:                             "pipeline dlq list",
		`output { http { url => "http://%{host}/" http_method => post } }`:                    "its host cannot hold",
		`output { elasticsearch { proxy => "http://localhost:3128" } }`:                       "HTTPS_PROXY",
		`output { elasticsearch { index => a data_stream => true } }`:                         "cannot be used with data_stream",
		`output { elasticsearch { action => update document_id => a script => "x = %{a}" } }`: "would run a sender's text as code",
		`output { file { path => a write_behavior => overwrite } }`:                           "only appended",
	} {
		if result := harness.Run(t, t.TempDir(), "", "assess", "-e", config); result.Status != 1 || !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("%s: got status %d and %q, want %q", config, result.Status, result.Stdout+result.Stderr, want)
		}
	}
}
