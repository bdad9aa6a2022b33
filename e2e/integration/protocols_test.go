//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/gobuild"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// shippedEvents is more than one request of any of the clients.
const shippedEvents = 600

// receiveShipped starts a daemon with one input, whose keys have %q for its address. It returns the address,
// and a function that expects the nth event to have the message "é n" and each of the parts.
func receiveShipped(t *testing.T, keys string) (address string, expect func(count int, parts ...string)) {
	address = harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`[[pipeline]]
name = "p"
queue = "wal"
input = [{ `+keys+` }]
filter = [{ type = "mutate", copy = { "@metadata.tag" = "tag", "@metadata.index" = "index" } }]
output = [{ type = "stdout" }]`, address))
	return address, func(count int, parts ...string) {
		t.Helper()
		harness.Eventually(t, "the events", func() bool { return strings.Count(d.Stdout(), "\n") >= count })
		d.Stop()
		lines := strings.Split(strings.TrimSpace(d.Stdout()), "\n")
		if len(lines) != count {
			t.Fatalf("%d events came, of %d", len(lines), count)
		}
		for i, line := range lines {
			for _, part := range append(parts, fmt.Sprintf(`"message":"é %d"`, i)) {
				if unescaped := strings.ReplaceAll(line, `\u00e9`, "é"); !strings.Contains(unescaped, part) {
					t.Fatalf("event %d lacks %s: %s", i, part, line)
				}
			}
		}
	}
}

func runSender(t *testing.T, environment string, command ...string) {
	t.Helper()
	sender := exec.CommandContext(t.Context(), command[0], command[1:]...)
	sender.Env = append(os.Environ(), "no_proxy=127.0.0.1", environment)
	if out, err := sender.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\nThe Python clients are those of testdata/requirements.txt.", err, out)
	}
}

func TestOpenTelemetrysSDKsSendOnBothTransports(t *testing.T) {
	goSender := filepath.Join(t.TempDir(), "otelsender")
	compile := exec.Command("go", "build", "-C", "testdata/otelsender", "-o", goSender)
	compile.Env = gobuild.Env()
	build := sync.OnceValues(compile.CombinedOutput)
	for transport, key := range map[string]string{"http": "listen", "grpc": "grpc_listen"} {
		for language, command := range map[string][]string{
			"Go": {goSender, transport}, "Python": {"python3", "testdata/senders.py", "otlp_" + transport},
		} {
			for _, compression := range []string{"none", "gzip"} {
				t.Run(language+"/"+transport+"/"+compression, func(t *testing.T) {
					t.Parallel()
					if out, err := build(); err != nil {
						t.Fatalf("%v: %s", err, out)
					}
					environment := "OTEL_EXPORTER_OTLP_COMPRESSION=gzip"
					if compression == "none" {
						environment = "OTEL_EXPORTER_OTLP_TIMEOUT=60000"
					}
					address, expect := receiveShipped(t, `type = "otlp", `+key+` = %q`)
					runSender(t, environment, slices.Concat(command, []string{address, fmt.Sprint(shippedEvents)})...)
					expect(shippedEvents, `"@timestamp":"2023-11-14T22:13:20.123456789Z","observed_timestamp":"2`,
						`"severity_text":"WARN","severity_number":13,"trace_id":"000000000000000000000000000000ab","span_id":"00000000000000cd","flags":1`,
						`"n":7`, `"share":2.0`, `"raw":{"bytesValue":"3q0="}`, `"list":[true]`, `"map":{"k":"v"}`,
						`"resource":{"attributes":{"service.name":"shop"}},"scope":{"name":"checkout","version":"1.2"}`)
				})
			}
		}
	}
}

func TestClientLibrariesOfOtherProductsSendUnchanged(t *testing.T) {
	for _, c := range []struct {
		client, keys string
		count        int
		parts        []string
	}{
		{"elasticsearch", `type = "bulk", listen = %q, api_keys = ["id:key"]`, shippedEvents, []string{`"index":"logs"`}},
		{"fluent_logger", `type = "fluent", listen = %q`, shippedEvents, []string{`"2023-11-14T22:13:20.500Z"`, `"n":[1,null]`, `"tag":"app.web"`}},
		{"gelf_tcp", `type = "gelf", listen = %q, protocol = "tcp"`, shippedEvents, []string{`"level":4`, `"team":"pay"`}},
		{"gelf_udp", `type = "gelf", listen = %q`, 20, []string{`"level":4`, `"team":"pay"`}}, // as many as any kernel's buffer holds
	} {
		t.Run(c.client, func(t *testing.T) {
			t.Parallel()
			address, expect := receiveShipped(t, c.keys)
			runSender(t, "PYTHONUTF8=1", "python3", "testdata/senders.py", c.client, address, fmt.Sprint(c.count))
			expect(c.count, c.parts...)
		})
	}
}

func TestFluentBitSendsThroughEachOfItsOutputs(t *testing.T) {
	if _, err := exec.LookPath("fluent-bit"); err != nil {
		t.Skip("fluent-bit is not on PATH")
	}
	authority := tlstest.New(t)
	serveTLS := fmt.Sprintf(`, tls = { cert = %q, key = %q }`, authority.Cert, authority.Key)
	useTLS := " tls=on tls.vhost=localhost tls.ca_file=" + authority.CA
	const count = 20
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "é %d\n", i)
	}
	file := filepath.Join(t.TempDir(), "app.log")
	if err := os.WriteFile(file, []byte(lines.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	const fluent, tagged = `type = "fluent", listen = %q`, `"tag":"app"`
	for name, c := range map[string]struct{ keys, output, part string }{
		"forward":         {fluent, "forward", tagged},
		"forward/gzip":    {fluent, "forward compress=gzip require_ack_response=true", tagged},
		"forward/old":     {fluent, "forward time_as_integer=true", tagged},
		"forward/message": {fluent, "forward tag=$TAG.own", `"tag":"app.own"`},
		"forward/secure": {fluent + `, shared_key = "k", users = { u = "p" }` + serveTLS,
			"forward shared_key=k self_hostname=h username=u password=p require_ack_response=true" + useTLS, tagged},
		"es": {`type = "bulk", listen = %q, auth = { user = "u", password = "p" }`,
			"es index=logs suppress_type_name=on http_user=u http_passwd=p compress=gzip", `"index":"logs"`},
		"splunk":    {`type = "splunk_hec", listen = %q, tokens = ["t"]`, "splunk splunk_token=t event_sourcetype=s", `"splunk":{"sourcetype":"s"}`},
		"otlp":      {`type = "otlp", listen = %q`, "opentelemetry logs_body_key=$message", `"@timestamp"`},
		"otlp/grpc": {`type = "otlp", grpc_listen = %q` + serveTLS, "opentelemetry logs_body_key=$message grpc=on http2=on" + useTLS, `"@timestamp"`},
		"gelf/udp":  {`type = "gelf", listen = %q`, "gelf mode=udp gelf_short_message_key=message", `"version":"1.1"`},
		"gelf/tls":  {`type = "gelf", listen = %q, protocol = "tcp"` + serveTLS, "gelf mode=tls gelf_short_message_key=message" + useTLS, `"version":"1.1"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, expect := receiveShipped(t, c.keys)
			host, port, _ := strings.Cut(address, ":")
			output := strings.Fields(c.output + " match=* host=" + host + " port=" + port)
			args := []string{"-f", "0.1", "-i", "tail", "-t", "app", "-p", "path=" + file, "-p", "read_from_head=on", "-p", "key=message", "-o", output[0]}
			for _, property := range output[1:] {
				args = append(args, "-p", property)
			}
			sender := harness.Spawn(t, exec.Command("fluent-bit", args...))
			expect(count, c.part)
			if strings.Contains(sender.Log(), "[error]") {
				t.Errorf("Fluent Bit logged an error")
			}
		})
	}
}
