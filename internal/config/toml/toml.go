// Package toml is the config's TOML front end. It turns text into a config.Tree, and has that built.
package toml

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
)

// textName stands for the file in messages about a config that has none.
const textName = "config"

// Load reads and checks a config file. Its error has a line for each fault, which starts FILE:LINE:.
func Load(path string, catalog config.Catalog) (*config.Config, error) {
	return loadFile(path, reader{catalog: catalog})
}

// LoadFilters is [Load] for trying filters. It leaves out inputs, outputs and tests, and their faults.
func LoadFilters(path string, catalog config.Catalog) (*config.Config, error) {
	return loadFile(path, reader{catalog: catalog, filtersOnly: true})
}

func loadFile(path string, r reader) (*config.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	defer file.Close()
	return load(path, file, filepath.Dir(path), r)
}

// LoadText is [Load] for a config that is not in a file. Its relative paths start from dir, or from
// the working folder if that is empty, and its messages start config:LINE:.
func LoadText(text, dir string, catalog config.Catalog) (*config.Config, error) {
	return load(textName, strings.NewReader(text), dir, reader{catalog: catalog})
}

func load(name string, text io.Reader, dir string, r reader) (*config.Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot find the config's folder: %w", err)
	}
	document, err := readDocument(name, text)
	if err != nil {
		return nil, err
	}
	r.document = document
	r.dir = dir
	c, err := config.Build(r.read())
	// This comes last, since a misspelt heading has a more useful error of its own.
	if err == nil && len(c.Pipelines) == 0 {
		return nil, config.Diagnostic{Position: document.position(""), Message: "there is no [[pipeline]]"}
	}
	return c, err
}
