package file

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// paths names each event's file.
type paths struct {
	template event.Template
	base     string // what a relative path starts from
	root     string // the folder that the template names before its first reference
}

func newPaths(template event.Template, dir string) (paths, error) {
	source := template.String()
	fixed, _, _ := strings.Cut(source, "%{")
	switch {
	case source == "" || strings.HasSuffix(source, "/"):
		return paths{}, sdk.Invalid("path", "must name a file, such as archive/%%{+yyyy.MM.dd}.ndjson")
	case strings.ContainsRune(source, 0):
		return paths{}, sdk.Invalid("path", "cannot hold a NUL")
	case slices.Contains(strings.Split(source[len(fixed):], "/"), ".."):
		return paths{}, sdk.Invalid("path", `cannot go up with ".." after a %%{reference}`)
	}
	p := paths{template: template}
	if !filepath.IsAbs(source) {
		p.base = dir
	}
	p.root = p.resolve(filepath.Dir(fixed))
	return p, nil
}

func (p paths) append(dst []byte, e *event.Event) []byte {
	return p.template.AppendEscaped(dst, e, encoder.AppendName)
}

func (p paths) resolve(name string) string { return filepath.Join(p.base, name) }

// hopeless reports whether a failure is due to what the event made of the path, and not to the
// folder or the disk, which someone can fix.
func (p paths) hopeless(err error) bool {
	misnamed := errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EISDIR) ||
		errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EILSEQ)
	if !misnamed || p.template.IsLiteral() {
		return false
	}
	root, err := os.Stat(p.root)
	return err == nil && root.IsDir()
}
