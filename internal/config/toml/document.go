package toml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"github.com/BurntSushi/toml"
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
}

func readDocument(path string, file io.Reader) (*document, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxFileSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the config: %w", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s:1: a config may be at most 16MiB", path)
	case bytes.IndexByte(text[:min(len(text), 8)], 0) >= 0:
		return nil, fmt.Errorf("%s:1: the file looks like UTF-16 without a byte order mark: save it as UTF-8", path)
	}
	// A string that spans lines must not change with the editor that saved it.
	source := strings.ReplaceAll(string(text), "\r\n", "\n")
	d := &document{path: path, source: source}
	for i := range len(source) {
		if source[i] == '\n' {
			d.newlines = append(d.newlines, i)
		}
	}
	if _, err := toml.Decode(source, &d.values); err != nil {
		return nil, d.syntaxError(source, err)
	}
	d.offsets = locate(source)
	return d, nil
}

var secretKey = regexp.MustCompile(`(?i)password|token|secret|api_key|authorization`)

func (d *document) syntaxError(source string, err error) error {
	parse, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fmt.Errorf("%s:1: %w", d.path, err)
	}
	lines := strings.Split(source, "\n")
	number := min(max(parse.Position.Line, 1), len(lines))
	line := lines[number-1]
	message := parse.Message
	switch {
	case strings.Contains(line, "\r"):
		message = "lines end in a carriage return alone: save the file with LF or CRLF line ends"
	case strings.HasPrefix(line, "```"):
		message = "this line is a Markdown code fence: remove it, and the one at the end"
	case strings.ContainsAny(line, "“”‘’"):
		message = `this line has typographic quotes: TOML needs straight ones, " or '`
	case strings.Contains(line, "\u00a0"):
		message = "this line has a no-break space: TOML needs plain ones"
	case secretKey.MatchString(line):
		// The parser quotes what it stumbled on.
		message = "this line is not valid TOML: is each text in quotes, and each key given once?"
	case strings.Contains(message, "escape"):
		message += ": put patterns and Windows paths in single quotes, where a backslash is itself"
	case strings.Contains(message, "expected value"), strings.Contains(message, "top-level item"):
		message += ": text, sizes and durations go in quotes"
	case strings.HasPrefix(strings.TrimSpace(line), "["):
		message += ": a heading that comes more than once needs double brackets every time"
	}
	return fmt.Errorf("%s:%d: %s", d.path, number, message)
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
