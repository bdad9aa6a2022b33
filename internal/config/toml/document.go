package toml

import (
	"bytes"
	"io"
	"sort"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/internal/config"
)

const maxFileSize = 16 << 20

// document is parsed TOML, and where its keys stand.
type document struct {
	path     string
	source   string
	values   map[string]any
	offsets  map[string]int // in bytes, by key from the root
	newlines []int
	faults   map[int]string // syntax errors, by line
}

// readDocument returns an error only if it cannot read. What is wrong with the text is in the document.
func readDocument(path string, file io.Reader) (*document, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	d := &document{path: path, faults: map[int]string{}}
	switch {
	case len(text) > maxFileSize:
		d.giveUp(1, "a config file may be at most 16MiB: split it, and name the parts in `include`")
	case bytes.IndexByte(text[:min(len(text), 8)], 0) >= 0:
		d.giveUp(1, "the file looks like UTF-16 without a byte order mark: save it as UTF-8")
	default:
		// A string that spans lines must not change with the editor that saved it.
		d.source = strings.ReplaceAll(string(text), "\r\n", "\n")
		d.parse()
	}
	for i := range len(d.source) {
		if d.source[i] == '\n' {
			d.newlines = append(d.newlines, i)
		}
	}
	d.offsets = locate(d.source)
	return d, nil
}

// position returns where a key is written or, if it is not, the nearest table around it.
func (d *document) position(key string) config.Position {
	offset, found := d.offsets[key]
	for !found && key != "" {
		key = key[:max(strings.LastIndexByte(key, '.'), 0)]
		offset, found = d.offsets[key]
	}
	return config.Position{File: d.path, Line: 1 + sort.SearchInts(d.newlines, offset), Offset: offset, TextBelow: d.textBelow(offset)}
}

// textBelow reports whether the key at an offset has a string that opens with three quotes and a newline,
// which TOML leaves out.
func (d *document) textBelow(offset int) bool {
	const longestKey = 256
	line := d.source[offset:min(offset+longestKey, len(d.source))]
	_, value, _ := strings.Cut(line, "=")
	value = strings.TrimLeft(value, " \t")
	return strings.HasPrefix(value, "'''\n") || strings.HasPrefix(value, `"""`+"\n")
}
