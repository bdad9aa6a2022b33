package scaffold

import (
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestANewModuleRequiresTheReleaseAndIsFormatted(t *testing.T) {
	for _, kind := range []string{"input", "filter", "output"} {
		dir := filepath.Join(t.TempDir(), "new", `My "plugin".go`)
		if name, err := Write(Options{Dir: dir, Kind: kind, Version: "v1.2.3"}); err != nil || name != "My-plugin-go" {
			t.Fatalf("got %q and %v", name, err)
		}
		if mod, _ := os.ReadFile(filepath.Join(dir, "go.mod")); !strings.HasSuffix(string(mod), "\nrequire "+sdkModule+" v1.2.3\n") {
			t.Errorf("go.mod is\n%s", mod)
		}
		for _, file := range []string{"main.go", "main_test.go"} {
			source, _ := os.ReadFile(filepath.Join(dir, file))
			if formatted, err := format.Source(source); err != nil || len(source) == 0 || string(formatted) != string(source) {
				t.Errorf("the %s's %s is not formatted: %v", kind, file, err)
			}
		}
	}
}

func TestANewPythonPluginHasTheHelperAndAConfigThatRunsIt(t *testing.T) {
	for _, kind := range []string{"input", "filter", "output"} {
		dir := t.TempDir()
		if _, err := Write(Options{Dir: dir, Kind: kind, Language: "Python"}); err != nil {
			t.Fatal(err)
		}
		for file, want := range map[string]string{
			"main.py": kind + " plugin", "pipelines.toml": `[".venv/bin/python", "main.py"]`, "requirements.txt": "grpcio",
			"pipeline_plugin/__init__.py": "import serve", "pipeline_plugin/plugin_pb2.py": "DESCRIPTOR",
		} {
			if text, err := os.ReadFile(filepath.Join(dir, file)); !strings.Contains(string(text), want) {
				t.Errorf("the %s's %s lacks %q (%v)", kind, file, want, err)
			}
		}
	}
}

func TestAMistakeWritesNothing(t *testing.T) {
	other := t.TempDir()
	if err := os.WriteFile(filepath.Join(other, "go.mod"), []byte("module other\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(other, "new")
	for want, options := range map[string]Options{
		"must be input, filter or output": {Dir: dir, Kind: "codec"},
		"must be go or python":            {Dir: dir, Kind: "input", Language: "ruby"},
		"--sdk is for Go":                 {Dir: dir, Kind: "input", Language: "python", Checkout: other},
		"is not empty":                    {Dir: other, Kind: "input"},
		`holds the module "other"`:        {Dir: dir, Kind: "input", Checkout: other},
		"--sdk must name a checkout":      {Dir: dir, Kind: "input", Checkout: dir},
	} {
		if _, err := Write(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if entries, _ := os.ReadDir(other); len(entries) != 1 {
		t.Errorf("the folder now holds %v", entries)
	}
}
