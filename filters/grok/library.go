package grok

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxExpansion bounds a pattern with all that it refers to written out, which can be exponential.
const maxExpansion = 256 << 10

// library is a user's patterns by name. The stock ones lie behind it.
type library map[string]string

func readPatternFiles(paths []sdk.FilePath) (library, error) {
	l := library{}
	for _, path := range paths {
		entries, err := os.ReadDir(string(path))
		if err != nil { // not a folder
			err = l.readFile(string(path))
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				err = errors.Join(err, l.readFile(filepath.Join(string(path), entry.Name())))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l library) readFile(path string) error {
	text, err := edit.ReadFile(path)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), " \t")
		if line == "" || line[0] == '#' {
			continue
		}
		name := leadingName(line)
		definition := strings.TrimLeft(line[len(name):], " \t")
		if name == "" || definition == "" || definition == line[len(name):] {
			return fmt.Errorf("%s:%d: write a name of letters, digits and underscores, a space, and a pattern", path, i+1)
		}
		l[name] = definition
	}
	return nil
}

func leadingName(text string) string {
	n := 0
	for n < len(text) && (text[n]|0x20-'a' < 26 || text[n]-'0' < 10 || text[n] == '_') {
		n++
	}
	return text[:n]
}

func (l library) compile(source string) (*regex.Regexp, error) {
	x := expansion{library: l}
	if err := x.write(source); err != nil {
		return nil, err
	}
	re, err := regex.Compile(string(x.text))
	if err != nil {
		return nil, x.blame(fmt.Errorf("pattern `%s`: %w", source, err))
	}
	return re, nil
}

// check finds the faults of a named pattern, whether or not anything uses it.
func (l library) check(name string) error {
	if leadingName(name) != name {
		return errors.New("a pattern's name is made of letters, digits and underscores")
	}
	x := expansion{library: l}
	if err := x.refer(name, ""); err != nil || regex.Check(string(x.text)) == nil {
		return err
	}
	return x.blame(nil)
}

// expansion writes a pattern out as one regular expression, whose groups are named field:type.
type expansion struct {
	library library
	text    []byte
	within  []string // the names being written out
	written []span   // each after those that it refers to
}

type span struct {
	name       string
	start, end int
}

func (x *expansion) write(source string) error {
	for {
		literal, rest, found := strings.Cut(source, "%{")
		x.text = append(x.text, literal...)
		if len(x.text) > maxExpansion {
			return fmt.Errorf("written out, the pattern is longer than %s: split it", sdk.Size(maxExpansion))
		}
		if !found {
			return nil
		}
		reference, after, closed := strings.Cut(rest, "}")
		name, capture, _ := strings.Cut(reference, ":")
		if !closed || name == "" || leadingName(name) != name || strings.Contains(capture, "{") {
			return fmt.Errorf("`%%{%.30s` is not of the form %%{NAME}, %%{NAME:field} or %%{NAME:field:type}", rest)
		}
		if err := x.refer(name, capture); err != nil {
			return err
		}
		source = after
	}
}

func (x *expansion) refer(name, capture string) error {
	definition, ok := x.library[name]
	if !ok {
		definition, ok = stock()[name]
	}
	switch {
	case !ok:
		known := slices.AppendSeq(slices.Sorted(maps.Keys(x.library)), maps.Keys(stock()))
		return fmt.Errorf("no pattern is named %s; %s", name, settings.Suggest(name, slices.Sorted(slices.Values(known))))
	case slices.Contains(x.within, name):
		return fmt.Errorf("pattern %s refers to itself: %s > %s", name, strings.Join(x.within, " > "), name)
	case capture == "":
		x.text = append(x.text, "(?:"...)
	default:
		x.text = append(x.text, "(?<"+capture+">"...)
	}
	start := len(x.text)
	x.within = append(x.within, name)
	err := x.write(definition)
	x.within = x.within[:len(x.within)-1]
	x.written = append(x.written, span{name, start, len(x.text)})
	x.text = append(x.text, ')')
	return err
}

// blame returns the fault of the innermost named pattern that has one, or else otherwise.
func (x *expansion) blame(otherwise error) error {
	for _, s := range x.written {
		if err := regex.Check(string(x.text[s.start:s.end])); err != nil {
			return fmt.Errorf("pattern %s: %w", s.name, err)
		}
	}
	return otherwise
}
