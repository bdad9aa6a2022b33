package file

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// paths names each event's file.
type paths struct {
	template event.Template
	base     string // what a relative path starts from
	root     string // the folder that the template names before its first reference
	// folderLength is how much of the template that folder takes.
	folderLength int
	// nests lets a field's slashes make folders below it.
	nests bool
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
	p := paths{template: template, folderLength: strings.LastIndexByte(fixed, '/') + 1}
	if !filepath.IsAbs(source) {
		p.base = dir
	}
	p.root = p.resolve(filepath.Dir(fixed))
	return p, nil
}

func (p paths) append(dst []byte, e *event.Event) []byte {
	if !p.nests {
		return p.template.AppendEscaped(dst, e, encoder.AppendName)
	}
	below := len(dst) + p.folderLength
	dst = p.template.AppendEscaped(dst, e, appendSubpath)
	return append(dst[:below], confine(dst[below:])...)
}

// maxSubpath is how many bytes of one value go into a path that nests.
const maxSubpath = 1024

// appendSubpath appends an event's text with its slashes and dots, which are left to confine.
func appendSubpath(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, '_')
	}
	for _, r := range string(text[:min(len(text), maxSubpath)]) {
		if r == utf8.RuneError || unicode.IsControl(r) {
			r = '_'
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// confine rewrites a path in place so that it names a file below the folder that it starts from. It takes
// the whole path, since values and literal text can spell ".." together.
func confine(path []byte) []byte {
	confined := path[:0]
	for {
		name, rest, isFolder := bytes.Cut(path, []byte("/"))
		path = rest
		switch text := string(name); {
		case text == "..":
			confined = append(confined, "__"...)
		case text != "" && text != ".":
			confined = append(confined, name...)
		case isFolder:
			continue
		default:
			confined = append(confined, '_')
		}
		if !isFolder {
			return confined
		}
		confined = append(confined, '/')
	}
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
