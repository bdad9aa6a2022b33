package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	lumber "github.com/elastic/go-lumber/client/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/app/builtin"
	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

func builtinSpec[C any](t *testing.T, specs []sdk.Spec[C], name string) (found sdk.Spec[C]) {
	for _, spec := range specs {
		if spec.Name == name {
			return spec
		}
	}
	t.Fatalf("there is no built-in %s", name)
	return found
}

// asInlineTable turns lines of TOML into the inside of an inline table.
func asInlineTable(config string) string { return strings.ReplaceAll(config, "\n", ", ") }

// builtinSource returns an input's settings, and a function that sends it "hello" and waits for any
// acknowledgement.
func builtinSource(t *testing.T, name string) (config string, send func() error) {
	address := harness.Address(t)
	config = fmt.Sprintf("listen = %q", address)
	switch name {
	case "kafka":
		cluster := kafkatest.Start(t, 1)
		cluster.Produce([]*kgo.Record{{Topic: kafkatest.Topic, Value: []byte("hello")}})
		return fmt.Sprintf("brokers = [%q]\ntopics = [%q]", cluster.ListenAddrs()[0], kafkatest.Topic), func() error { return nil }
	case "http":
		return config, func() error {
			response, err := http.Post("http://"+address, "text/plain", strings.NewReader("hello"))
			if err == nil && (response.Body.Close() != nil || response.StatusCode != http.StatusOK) {
				err = fmt.Errorf("got %s", response.Status)
			}
			return err
		}
	case "beats":
		return config, func() error {
			client, err := lumber.SyncDial(address, lumber.Timeout(harness.Patience))
			if err == nil {
				defer client.Close()
				_, err = client.Send([]any{map[string]string{"message": "hello"}})
			}
			return err
		}
	}
	return config, func() error {
		conn, err := net.Dial(name, address)
		if err == nil {
			defer conn.Close()
			_, err = io.WriteString(conn, "hello\n")
		}
		return err
	}
}

func TestBuiltInInputsRunUnderSDKTestAndAsPlugins(t *testing.T) {
	for _, name := range []string{"beats", "http", "kafka", "tcp", "udp"} {
		t.Run(name+" under sdktest", func(t *testing.T) {
			config, send := builtinSource(t, name)
			input := sdktest.RunInput(t, builtinSpec(t, builtin.All().Inputs, name), config)
			sent := make(chan error, 1)
			go func() { sent <- send() }()
			if got := input.Next(1)[0].Message().String(); got != "hello" {
				t.Errorf("got %q", got)
			}
			harness.Eventually(t, "the acknowledgement", func() bool {
				input.MarkSafe()
				return len(sent) > 0
			})
			if err := <-sent; err != nil {
				t.Error(err)
			}
			if err := input.Stop(); err != nil {
				t.Error(err)
			}
		})
		t.Run(name+" as a plugin", func(t *testing.T) {
			config, send := builtinSource(t, name)
			d := harness.Start(t, fmt.Sprintf("[[pipeline]]\nname = 'web'\ninput = [{ %s }]\noutput = [{ type = 'stdout', codec = 'line' }]",
				samplePlugin(t, "input", name, asInlineTable(config))))
			if err := send(); err != nil {
				t.Error(err)
			}
			harness.Eventually(t, "the event", func() bool { return d.Stdout() == "hello\n" })
			d.Stop()
			if strings.Contains(d.Log(), "WARN") || strings.Contains(d.Log(), "ERROR") {
				t.Errorf("it logged:\n%s", d.Log())
			}
		})
	}
}

// builtinDestination returns an output's settings, and a function that reports whether "hello" has
// arrived.
func builtinDestination(t *testing.T, name string) (config string, arrived func() bool) {
	var got atomic.Bool
	observe := func(text []byte) {
		if strings.Contains(string(text), "hello") {
			got.Store(true)
		}
	}
	switch name {
	case "file":
		path := filepath.Join(t.TempDir(), "events")
		return fmt.Sprintf("path = %q", path), func() bool {
			text, _ := os.ReadFile(path)
			return strings.Contains(string(text), "hello")
		}
	case "kafka":
		cluster := kafkatest.Start(t, 1)
		return fmt.Sprintf("brokers = [%q]\ntopic = %q", cluster.ListenAddrs()[0], kafkatest.Topic),
			func() bool { return len(cluster.Records(kafkatest.Topic)) > 0 }
	case "tcp":
		return fmt.Sprintf("address = %q", harness.NewSink(t, observe).Address), got.Load
	case "pull":
		address := harness.Address(t)
		return fmt.Sprintf("listen = %q", address), func() bool { return pollForHello("http://" + address) }
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		observe(body)
		_, _ = io.WriteString(w, `{"errors":false}`)
	}))
	t.Cleanup(server.Close)
	if name == "elasticsearch" {
		return fmt.Sprintf("urls = [%q]\ncompression = 'none'", server.URL), got.Load
	}
	return fmt.Sprintf("url = %q\ncompression = 'none'", server.URL), got.Load
}

// pollForHello reports whether it has fetched "hello" from a pull output, and acknowledged it.
func pollForHello(url string) bool {
	response, err := http.Post(url+"/poll?wait=1s", "", nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "hello") {
		return false
	}
	ack, err := http.Post(url+"/ack/"+response.Header.Get("Pipeline-Delivery"), "", nil)
	return err == nil && ack.Body.Close() == nil && ack.StatusCode == http.StatusNoContent
}

func TestBuiltInOutputsRunUnderSDKTestAndAsPlugins(t *testing.T) {
	for _, name := range []string{"elasticsearch", "file", "forward", "http", "kafka", "pull", "tcp"} {
		t.Run(name+" under sdktest", func(t *testing.T) {
			config, arrived := builtinDestination(t, name)
			output := sdktest.OpenOutput(t, builtinSpec(t, builtin.All().Outputs, name), config)
			attempt := make(chan *sdktest.Attempt, 1)
			go func() { attempt <- output.Deliver("hello") }()
			harness.Eventually(t, "the event", arrived)
			(<-attempt).MustBeAccepted()
		})
		if name == "forward" {
			continue // which says why it cannot be a plugin
		}
		t.Run(name+" as a plugin", func(t *testing.T) {
			config, arrived := builtinDestination(t, name)
			listen := harness.Address(t)
			d := harness.Start(t, fmt.Sprintf("[[pipeline]]\nname = 'web'\ninput = [{ type = 'tcp', listen = %q }]\noutput = [{ %s }]",
				listen, samplePlugin(t, "output", name, asInlineTable(config))))
			if _, err := io.WriteString(harness.Dial(t, listen), "hello\n"); err != nil {
				t.Fatal(err)
			}
			harness.Eventually(t, "the event", arrived)
			d.AwaitMetric(1, "pipeline_output_events_total")
			d.Stop()
		})
	}
}

func TestBuiltInFiltersGiveEqualResultsUnderSDKTestAndAsPlugins(t *testing.T) {
	const line = `{"message":"a=1,b","time":"2001-02-03T04:05:06Z","json":"{\"x\":1}","list":[1,2]}`
	configs := map[string]string{
		"csv": `columns = ["first", "second"]`, "date": "field = 'time'\nformats = ['ISO8601']\ntarget = 'parsed'",
		"dissect": `match = ["%{key}=%{rest}"]`, "drop": "", "fingerprint": "", "grok": `match = ["%{WORD:word}"]`, "json": `field = "json"`,
		"kv": "", "mutate": `set = { added = "yes" }`, "split": `field = "list"`,
		"translate": "field = 'message'\ndictionary = { 'a=1,b' = 'found' }\ntarget = 'translated'",
	}
	for name, config := range configs {
		t.Run(name, func(t *testing.T) {
			events, err := sdktest.OpenFilter(t, builtinSpec(t, builtin.All().Filters, name), config).Apply(line)
			want := sdktest.JSON(events)
			if err != nil || len(want) == 1 && want[0] == line {
				t.Fatalf("got %q and %v", want, err)
			}
			dir := t.TempDir()
			writePluginFile(t, dir, "pipelines.toml", fmt.Sprintf("admin.listen = ''\n[[pipeline]]\nname = 'web'\ninput = [{ type = 'stdin', codec = 'json' }]\n"+
				"filter = [{ %s }, { type = 'mutate', remove = ['@timestamp'] }]\noutput = [{ type = 'stdout' }]",
				samplePlugin(t, "filter", name, asInlineTable(config))))
			result := harness.Run(t, dir, line+"\n", "run")
			if result.Status != 0 || strings.TrimSpace(result.Stdout) != strings.Join(want, "\n") {
				t.Errorf("got %+v, want %q", result, want)
			}
		})
	}
}

func TestBuiltInsOnTheStandardStreamsOrTheQueueSayWhatTheyDoAsPlugins(t *testing.T) {
	const stdin, stdout = `type = "stdin"`, `type = "stdout"`
	for want, tables := range map[string][2]string{
		"a plugin cannot read standard input":       {samplePlugin(t, "input", "stdin", ""), stdout},
		"the forward output cannot run as a plugin": {stdin, samplePlugin(t, "output", "forward", fmt.Sprintf(`url = "http://%s"`, harness.Address(t)))},
		"an event for the log":                      {stdin, samplePlugin(t, "output", "stdout", "")},
	} {
		dir := t.TempDir()
		writePluginFile(t, dir, "pipelines.toml",
			fmt.Sprintf("admin.listen = ''\n[[pipeline]]\nname = 'web'\ninput = [{ %s }]\noutput = [{ %s }]", tables[0], tables[1]))
		result := harness.Run(t, dir, "an event for the log\n", "run")
		if !strings.Contains(result.Stderr, want) || (result.Status == 0) != (want == "an event for the log") {
			t.Errorf("got %+v, want %q", result, want)
		}
	}
}
