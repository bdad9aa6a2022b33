package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func readFromCheckout(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryPublishedConfigPassesCheck(t *testing.T) {
	t.Parallel()
	withoutDefault := regexp.MustCompile(`\$\{(\w+)\}`)
	for name, config := range harness.PublishedConfigs(t) {
		command := exec.Command(harness.Binary(t), "check")
		command.Dir, command.Env = t.TempDir(), []string{}
		for _, variable := range withoutDefault.FindAllStringSubmatch(config, -1) {
			command.Env = append(command.Env, variable[1]+"=example")
		}
		if err := os.WriteFile(filepath.Join(command.Dir, "pipelines.toml"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if said, err := command.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, said)
		}
	}
}

func TestReferenceIsCurrentAndExplainsEveryKey(t *testing.T) {
	t.Parallel()
	current := harness.Run(t, t.TempDir(), "", "schema", "--markdown").Stdout
	if current != readFromCheckout(t, "docs/reference.md") {
		t.Error("docs/reference.md is stale: run `make reference`")
	}
	for line := range strings.Lines(current) {
		if strings.HasSuffix(line, "|  |\n") {
			t.Errorf("a key has no help tag: %s", line)
		}
	}
}

func TestManualHasEveryMetricAndEveryReasonCode(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, fmt.Sprintf(`pipeline = { name = "web", queue = "wal", input = { type = "tcp", listen = %q }, `+
		`output = { type = "stdout", order = "time" } }`, harness.Address(t)))
	_, scrape := d.Get("/metrics")
	for _, c := range []struct{ page, source, pattern string }{
		{"docs/metrics.md", scrape, `# TYPE pipeline_(\w+)`},
		{"docs/troubleshooting.md", readFromCheckout(t, "core/accounting/reason.go"), `Reason = "(\w+)"`},
	} {
		page, names := readFromCheckout(t, c.page), regexp.MustCompile(c.pattern).FindAllStringSubmatch(c.source, -1)
		if len(names) < 10 {
			t.Fatalf("only %v match %s", names, c.pattern)
		}
		for _, name := range names {
			if !strings.Contains(page, "`"+name[1]+"`") {
				t.Errorf("%s lacks %s", c.page, name[1])
			}
		}
	}
	d.Stop()
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	subcommand := regexp.MustCompile(`(?m)^  ([a-z]+) +\S`)
	var visit func(path ...string)
	visit = func(path ...string) {
		help := harness.Run(t, t.TempDir(), "", append(path, "--help")...).Stdout
		_, list, hasMore := strings.Cut(help, "Available Commands:")
		if !hasMore && !strings.Contains(help, "Examples:") {
			t.Errorf("the help of %q has no example:\n%s", path, help)
		}
		for _, name := range subcommand.FindAllStringSubmatch(list, -1) {
			if name[1] != "help" && name[1] != "completion" && name[1] != "version" {
				visit(append(path, name[1])...)
			}
		}
	}
	visit()
}
