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

func TestAMistakeWritesNothing(t *testing.T) {
	other := t.TempDir()
	if err := os.WriteFile(filepath.Join(other, "go.mod"), []byte("module other\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(other, "new")
	for want, options := range map[string]Options{
		"must be input, filter or output": {Dir: dir, Kind: "codec"},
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
