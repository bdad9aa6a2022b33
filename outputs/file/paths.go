package file

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxNameText is how many bytes of one value go into a path. A file's name may have 255.
const maxNameText = 128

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
	return p.template.AppendEscaped(dst, e, appendName)
}

func (p paths) resolve(name string) string { return filepath.Join(p.base, name) }

// hopeless reports whether a failure is due to what the event made of the path, and not to the
// folder or the disk, which someone can mend.
func (p paths) hopeless(err error) bool {
	misnamed := errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EISDIR) ||
		errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EILSEQ)
	if !misnamed || p.template.IsLiteral() {
		return false
	}
	root, err := os.Stat(p.root)
	return err == nil && root.IsDir()
}

// appendName appends an event's text as part of one name. It adds no separator, and always begins
// with something other than a dot, so no mix of values and literal text can spell "" or "..".
func appendName(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, '_')
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case i+size > maxNameText:
			return dst
		case r == '/', r == '\\', r == '.' && i == 0, r == utf8.RuneError, unicode.IsControl(r):
			dst = append(dst, '_')
		default:
			dst = append(dst, text[i:i+size]...)
		}
		i += size
	}
	return dst
}
