package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

func TestCheckKnowsWhatEachBuiltInHolds(t *testing.T) {
	t.Parallel()
	config := func(input, output string) string {
		return fmt.Sprintf("[[pipeline]]\nname = 'main'\ninput = [%s]\noutput = [%s]\n", input, output)
	}
	listener := func(kind, name string) string {
		return fmt.Sprintf("{ type = %q, name = %q, listen = '127.0.0.1:5000' }", kind, name)
	}
	const stdout = "{ type = 'stdout' }"
	for text, want := range map[string]string{
		config(listener("tcp", "a")+","+listener("udp", "b"), stdout):        "The config is valid",
		config(listener("udp", "a")+","+listener("udp", "b"), stdout):        "udp input: listen: 127.0.0.1:5000 is taken by the udp input",
		config(listener("tcp", "a")+","+listener("beats", "b"), stdout):      "beats input: listen: 127.0.0.1:5000 is taken by the tcp input",
		config(listener("http", "a"), listener("pull", "b")):                 "pull output: listen: 127.0.0.1:5000 is taken by the http input",
		config("{ type = 'stdin' }, { type = 'stdin', name = 'b' }", stdout): "stdin is taken by the stdin input",
	} {
		result := harness.Run(t, writeConfig(t, text), "", "check")
		if !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("got %+v, want %q", result, want)
		}
	}
}

func TestCheckWarnsOfCertificatesNearTheirEnd(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	const config = `[[pipeline]]
name = "main"
[[pipeline.input]]
type = "tcp"
listen = "127.0.0.1:5000"
tls = { cert = %q, key = %q }
[[pipeline.output]]
type = "http"
url = "https://127.0.0.1:5001"
tls.ca = %q
`
	for left, want := range map[time.Duration]string{-day: "expired on", 7 * day: "expires on", 200 * day: ""} {
		files := tlstest.NewValid(t, time.Now().Add(-300*day), time.Now().Add(left))
		result := harness.Run(t, writeConfig(t, fmt.Sprintf(config, files.Cert, files.Key, files.CA)), "", "check")
		if result.Status != 0 || want == "" && result.Stderr != "" {
			t.Errorf("with %v left: got %+v", left, result)
		}
		if want == "" {
			continue
		}
		for _, part := range []string{"pipelines.toml:6: tcp input: tls.cert: ", "pipelines.toml:10: http output: tls.ca: ", want} {
			if !strings.Contains(result.Stderr, part) {
				t.Errorf("with %v left: got %q, want %q in it", left, result.Stderr, part)
			}
		}
	}
}

func TestCheckPrintsWhatFiltersNeed(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, stdinToStdout)
	if got := harness.Run(t, dir, "", "check").Stdout; strings.Contains(got, "Filters") || strings.Contains(got, "Dictionaries") {
		t.Errorf("without filters, got %q", got)
	}
	dir = writeConfig(t, stdinToStdout+"[[pipeline.filter]]\ntype = 'translate'\nfield = 'id'\ndictionary_file = 'names.csv'")
	var names []byte
	for i := range 3000 {
		names = fmt.Appendf(names, "%d,name %0999[1]d\n", i)
	}
	if err := os.WriteFile(filepath.Join(dir, "names.csv"), names, 0o600); err != nil {
		t.Fatal(err)
	}
	result := harness.Run(t, dir, "", "check")
	if !regexp.MustCompile(`Filters may use up to \d+MiB.*\nDictionaries and patterns need ([3-9]|1\d)MiB`).MatchString(result.Stdout) {
		t.Errorf("with a dictionary of 3 MB, got %+v", result)
	}
}
