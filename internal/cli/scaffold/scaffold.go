// Package scaffold writes the Go module, or the Python program, that a plugin's author starts from.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/pipeline/pipeline/plugins/python"
)

const sdkModule = "github.com/pipeline/pipeline"

//go:embed templates
var templates embed.FS

// Options describe a new plugin.
type Options struct {
	// Dir must be missing or empty.
	Dir string
	// Kind is "input", "filter" or "output".
	Kind string
	// Language is "go", which is the default, or "python".
	Language string
	// Checkout, unless empty, is a copy of the daemon's source to build against.
	Checkout string
	// Version is otherwise the release to require. Without one, `go mod tidy` picks the latest.
	Version string
}

// view is what the templates see.
type view struct {
	Options
	Name, SDK, GoVersion string
	// Command is the config's `command`, as TOML.
	Command  string
	Indirect []string
}

// Write makes the plugin's folder, and returns the name of its program. It overwrites nothing.
func Write(options Options) (name string, err error) {
	if !slices.Contains([]string{"input", "filter", "output"}, options.Kind) {
		return "", fmt.Errorf("--kind is %q, and must be input, filter or output", options.Kind)
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return "", err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty: name a new folder", options.Dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	v := view{Options: options, Name: programName(filepath.Base(dir)), SDK: sdkModule, GoVersion: "1.26.0"}
	v.Language = cmp.Or(strings.ToLower(v.Language), "go")
	switch v.Language {
	case "go":
		err = v.writeGo(dir)
	case "python":
		err = v.writePython(dir)
	default:
		err = fmt.Errorf("--language is %q, and must be go or python", options.Language)
	}
	return v.Name, err
}

func (v *view) writeGo(dir string) (err error) {
	v.Command = fmt.Sprintf(`["./%s"]`, v.Name)
	files := map[string][]byte{}
	if v.Checkout != "" {
		if files["go.sum"], err = v.readCheckout(); err != nil {
			return fmt.Errorf("--sdk must name a checkout of %s: %w", sdkModule, err)
		}
	}
	return v.write(dir, files, map[string]string{
		"go.mod": "go.mod", "pipelines.toml": "pipelines.toml", "main.go": v.Kind + ".go", "main_test.go": v.Kind + "_test.go",
	})
}

func (v *view) writePython(dir string) error {
	if v.Checkout != "" {
		return errors.New("--sdk is for Go: a Python plugin gets its own copy of the helper")
	}
	v.Command = `[".venv/bin/python", "main.py"]`
	sources := map[string]string{"pipelines.toml": "pipelines.toml", "main.py": v.Kind + ".py"}
	if err := v.write(dir, map[string][]byte{}, sources); err != nil {
		return err
	}
	return os.CopyFS(dir, python.Files())
}

// write makes the folder with the given files, and with one more from the template of each source.
func (v *view) write(dir string, files map[string][]byte, sources map[string]string) error {
	for file, source := range sources {
		var text bytes.Buffer
		if err := template.Must(template.ParseFS(templates, "templates/"+source+".tmpl")).Execute(&text, v); err != nil {
			return err
		}
		files[file] = text.Bytes()
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(dir, file), text, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// programName makes a folder's name fit for a module's path, a program and a string literal.
func programName(folder string) string {
	name := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_-]+`).ReplaceAllString(folder, "-"), "-")
	// Go takes these for a major version, or refuses them as device names.
	if regexp.MustCompile(`(?i)^(|v\d+|con|prn|aux|nul|com\d|lpt\d)$`).MatchString(name) {
		return "plugin" + name
	}
	return name
}

// readCheckout takes over the checkout's requirements and returns its checksums, so that the module
// builds as it is written, and from the same module cache.
func (v *view) readCheckout() (sums []byte, err error) {
	if v.Checkout, err = filepath.Abs(v.Checkout); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(v.Checkout, "go.mod"))
	if err != nil {
		return nil, err
	}
	module := ""
	for line := range strings.Lines(string(text)) {
		switch words := strings.Fields(strings.TrimPrefix(line, "require ")); {
		case len(words) < 2 || words[0] == "//":
		case words[0] == "module":
			module = words[1]
		case words[0] == "go":
			v.GoVersion = words[1]
		case strings.Contains(words[0], ".") && strings.HasPrefix(words[1], "v"):
			v.Indirect = append(v.Indirect, words[0]+" "+words[1])
		}
	}
	if module != sdkModule {
		return nil, fmt.Errorf("%s holds the module %q", v.Checkout, module)
	}
	slices.Sort(v.Indirect)
	v.Version = "v0.0.0"
	return os.ReadFile(filepath.Join(v.Checkout, "go.sum"))
}
