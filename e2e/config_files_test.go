package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// writeFolder writes files, by their paths, into a new folder whose name could be taken for a glob.
func writeFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "etc [1]")
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		replaceFile(t, dir, name, text)
	}
	return dir
}

func idlePipeline(name string) string {
	return fmt.Sprintf("[[pipeline]]\nname = %q\ninput = { type = 'tcp', listen = '127.0.0.1:0' }\noutput.type = 'null'\n", name)
}

func TestAConfigMayBeSeveralFiles(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{
		"main.toml":           "include = ['*.toml', 'conf.d/*', 'conf.d/a.toml']\nmemory.limit = '100MiB'",
		"other.toml":          "memory.high_watermark = 0.9\n" + idlePipeline("other"),
		"conf.d/a.toml":       "\ufeffinclude = '../more'\r\n" + idlePipeline("a") + "filter = { type = 'translate', field = 'f', dictionary_file = '../more/d.csv' }",
		"conf.d/.hidden.toml": "junk",
		"conf.d/a.toml~":      "junk",
		"more/b.toml":         "admin.token = { file = 'token' }\n" + idlePipeline("b"),
		"more/token":          "hunter2\n",
		"more/d.csv":          "k,v\n",
	})
	for _, path := range []string{dir, filepath.Join(dir, "main.toml")} {
		got := harness.Run(t, t.TempDir(), "", "check", "--strict", "-c", path)
		for _, want := range []string{"limit of 100MiB", "\nother/null", "\na/null", "\nb/null"} {
			if got.Status != 0 || strings.Count(got.Stdout, want) != 1 {
				t.Errorf("%s: want %q once in %+v", path, want, got)
			}
		}
	}
}

func TestALogstashPipelineFitsALimitThatALaterFileSets(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{
		"pipelines.toml": "include = ['limit.toml']\n[[pipeline]]\nname = 'main'\nlogstash = 'main.conf'\n",
		"limit.toml":     "memory.limit = '64MiB'\n",
		"main.conf":      "input { stdin {} } filter { uuid { target => id } } output { stdout {} }",
	})
	if got := harness.Run(t, dir, "", "check", "--strict"); got.Status != 0 || !strings.Contains(got.Stdout, "64MiB") {
		t.Errorf("got %+v", got)
	}
}

func TestErrorsInIncludesNameTheirFileAndLine(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{
		"pipelines.toml": "include = [\n'd/*.toml',\n'absent.toml',\n'absent/*.toml',\n]\nlog.level = 'warn'\n" + idlePipeline("web"),
		"d/a.toml":       "log.level = 'info'\n" + idlePipeline("web"),
		"d/b.toml":       "\ninclude = '../pipelines.toml'\nlog.format = 'xml'",
		"d/c.toml":       "\n\n[[pipeline",
	})
	expectLines(t, harness.Run(t, dir, "", "check"), 2,
		"d/a.toml:1: log.level: is already set at pipelines.toml:6",
		`d/a.toml:3: pipeline: name: another is named "web" already, at pipelines.toml:8`,
		"d/b.toml:2: include: the files include each other in a cycle, pipelines.toml -> d/b.toml -> pipelines.toml",
		"d/b.toml:3: log.format:",
		"d/c.toml:3: ",
		"pipelines.toml:3: include: open absent.toml: no such file",
		"pipelines.toml:4: include: open absent: no such file")
}

// expectLines checks a command's status, and how each line of its stderr begins.
func expectLines(t *testing.T, got harness.Result, status int, want ...string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(got.Stderr), "\n")
	if got.Status != status || len(lines) != len(want) {
		t.Fatalf("want status %d and %d lines, got %d and:\n%s", status, len(want), got.Status, got.Stderr)
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, want[i]) {
			t.Errorf("got %q, want %q", line, want[i])
		}
	}
}

func TestAReloadReadsIncludesAndSecretsAgain(t *testing.T) {
	t.Parallel()
	var latest atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		latest.Store(r.Header.Get("Authorization"))
	}))
	defer server.Close()
	config := fmt.Sprintf(`include = "more-*.toml"
[[pipeline]]
name = "main"
input = { type = "generator", lines = "x", interval = "20ms" }
output = { type = "http", url = %q, auth.token = { file = "token" } }`, server.URL)
	d := harness.New(t, config)
	replaceFile(t, d.Dir, "token", "hunter1\n")
	d.Start()
	harness.Eventually(t, "the first token", func() bool { return latest.Load() == "Bearer hunter1" })

	replaceFile(t, d.Dir, "token", "")
	if d.Reload(config) {
		t.Error("an empty secret was taken")
	}
	replaceFile(t, d.Dir, "token", "hunter2\r\n")
	replaceFile(t, d.Dir, "more-1.toml", idlePipeline("added"))
	if !d.Reload(config) {
		t.Fatal(d.Log())
	}
	harness.Eventually(t, "the second token", func() bool { return latest.Load() == "Bearer hunter2" })
	expectCommand(t, d, 0, "added", "status")
	d.Stop()
	if strings.Contains(d.Log(), "hunter") {
		t.Errorf("the log has a secret:\n%s", d.Log())
	}
}
