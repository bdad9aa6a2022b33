// Package toml is the config's TOML front end. It turns text into a config.Tree, and has that built.
package toml

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
)

// textName stands for the file in messages about a config that has none.
const textName = "config"

// Load reads and checks a config: a file or the .toml files of a folder, and what they include. Its
// error has a line for each fault, which starts FILE:LINE:.
func Load(path string, catalog config.Catalog) (*config.Config, error) {
	return newLoader(catalog, false).load(path)
}

// LoadFilters is [Load] for trying filters. It leaves out inputs, outputs and tests, and their faults.
func LoadFilters(path string, catalog config.Catalog) (*config.Config, error) {
	return newLoader(catalog, true).load(path)
}

// LoadText is [Load] for a config that is not in a file. Its relative paths start from dir, or from
// the working folder if that is empty, and its messages start config:LINE:.
func LoadText(text, dir string, catalog config.Catalog) (*config.Config, error) {
	l := newLoader(catalog, false)
	d, err := readDocument(textName, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if err := l.add(d, dir); err != nil {
		return nil, err
	}
	return l.build()
}

// loader makes one tree of all the files of a config.
type loader struct {
	catalog     config.Catalog
	filtersOnly bool // leave out inputs and outputs
	tree        config.Tree
	top         topLevel
	readers     []*reader     // one for each document, in order
	files       []os.FileInfo // that have been read
	including   []source      // the file being read, after those that led to it
	// emptyIncludes are the includes that match no file. They are errors too if the config has no pipeline.
	emptyIncludes []error
}

func newLoader(catalog config.Catalog, filtersOnly bool) *loader {
	return &loader{
		catalog:     catalog,
		filtersOnly: filtersOnly,
		top:         topLevel{values: map[string]any{}, owners: map[string]*reader{}},
	}
}

func (l *loader) load(path string) (*config.Config, error) {
	paths := []string{path}
	if isFolder(path) {
		var err error
		if paths, err = filesIn(path); err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		if len(paths) == 0 {
			return nil, noFilesError(path)
		}
		for _, found := range paths {
			if err := checkRegular(found); err != nil {
				return nil, fmt.Errorf("cannot read the config: %w", err)
			}
		}
	}
	for _, path := range paths {
		if err := l.addFile(path); err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
	}
	return l.build()
}

// add puts a document into the tree, and then the files that it includes.
func (l *loader) add(d *document, dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return fmt.Errorf("cannot find the config's folder: %w", err)
	}
	r := &reader{document: d, loader: l, dir: absolute}
	l.readers = append(l.readers, r)
	r.read()
	l.top.merge(r)
	r.include(dir)
	return nil
}

func (l *loader) build() (*config.Config, error) {
	// The settings come first: a Logstash pipeline depends on memory.limit, which any file may set.
	l.tree.Settings = l.top.table()
	for _, r := range l.readers {
		for _, s := range r.pipelines {
			l.tree.Pipelines = append(l.tree.Pipelines, r.pipeline(s))
		}
	}
	c, err := config.Build(l.tree)
	// This comes last, since a misspelt heading has a more useful error of its own.
	if err == nil && len(c.Pipelines) == 0 {
		return nil, errors.Join(append(l.emptyIncludes, config.Diagnostic{
			Position: l.tree.Settings.Locate(""),
			Message:  "there is no [[pipeline]]: add one, with a name, an input and an output",
		})...)
	}
	return c, err
}
