package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/gobuild"
)

func TestEmbeddingGuideBuildsADaemonInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	const module = "github.com/pipeline/pipeline"
	dir := t.TempDir()
	// The checkout's own requirements let the module build without a network.
	goMod := strings.Replace(readFromCheckout(t, "go.mod"), "module "+module, "module example.com/custom", 1) +
		"require " + module + " v0.0.0\nreplace " + module + " => " + harness.Root(t) + "\n"
	for name, text := range map[string]string{
		"main.go": regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(readFromCheckout(t, "docs/embedding.md"))[1],
		"go.mod":  goMod,
		"go.sum":  readFromCheckout(t, "go.sum"),
		"pipelines.toml": `admin.listen = ""
pipeline = { name = "p", input.type = "stdin", filter = { type = "length", target = "size" }, output.type = "stdout" }`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	shell := exec.Command("sh", "-ec", "go build -o custom . && echo hello | ./custom run && ./custom schema --markdown")
	shell.Dir = dir
	shell.Env = append(gobuild.Env(), "GOPROXY=off")
	printed, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	for _, want := range []string{`"message":"hello","size":5`, "Measures the message."} {
		if !strings.Contains(string(printed), want) {
			t.Errorf("%s is missing from:\n%.2000s", want, printed)
		}
	}
}
