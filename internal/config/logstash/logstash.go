// Package logstash is the config's Logstash front end. It turns Logstash's language into a config.Tree.
//
//	syntax     the parser
//	field      field references and sprintf
//	condition  what follows an if
//	plugin     how a plugin is declared, and how its options are read
//	input, filter, output  the plugins: a file and a line in the package's table for each
//
// Logstash's semantics live here, over code that is shared with the native components. They never
// change what a TOML config does.
package logstash

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
)

// Source is what the command line says about a config. Each field that is set overrides logstash.yml.
type Source struct {
	// Path is a file, a folder or a glob. Text is a config itself. With neither, the pipelines are those
	// of the settings.
	Path, Text string
	// SettingsDir holds logstash.yml and pipelines.yml.
	SettingsDir string
	// DataDir is the config's data_dir.
	DataDir string
	// ECS is "v8", "v1" or "disabled".
	ECS string
}

// Purpose is what a config is read for.
type Purpose int

const (
	// Running needs all of the config.
	Running Purpose = iota
	// Trying leaves out inputs and outputs, whatever their faults.
	Trying
	// Assessing takes a missing file or an unset variable for a note.
	Assessing
)

// Load reads and checks a config. Its error has a line for each fault, which starts FILE:LINE:.
// Relative paths start from the working folder, as in Logstash.
func Load(source Source, purpose Purpose, catalog config.Catalog) (*config.Config, error) {
	tree, err := source.read(purpose, catalog)
	if err != nil {
		return nil, err
	}
	if hasAllPipelines(tree) {
		tree.Errors = append(tree.Errors, absentAddresses(tree)...)
	}
	return config.Build(tree)
}

// Assess returns what keeps a config from running here, and notes on what is ignored or could not be
// checked, each in order of file and line. It opens no component.
func Assess(source Source, catalog config.Catalog) (faults, notes []config.Diagnostic, err error) {
	tree, err := source.read(Assessing, catalog)
	if err != nil {
		return nil, nil, err
	}
	notes = tree.Warnings
	if hasAllPipelines(tree) {
		tree.Errors = append(tree.Errors, absentAddresses(tree)...)
	} else {
		notes = append(notes, absentAddresses(tree)...)
	}
	_, err = config.Build(tree)
	for _, fault := range settings.Errors(err) {
		diagnostic, _ := errors.AsType[config.Diagnostic](fault.Err) // Build gives nothing else
		if errors.Is(diagnostic.Cause, fs.ErrNotExist) || errors.Is(diagnostic.Cause, fs.ErrPermission) {
			notes = append(notes, diagnostic)
		} else {
			faults = append(faults, diagnostic)
		}
	}
	slices.SortStableFunc(notes, func(a, b config.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), cmp.Compare(a.Position.Line, b.Position.Line))
	})
	return faults, notes, nil
}

func (s Source) read(purpose Purpose, catalog config.Catalog) (config.Tree, error) {
	dir, err := os.Getwd()
	if err != nil {
		return config.Tree{}, fmt.Errorf("cannot find the working folder: %w", err)
	}
	r := newSettingsReader(dir, purpose)
	pipelines, err := r.read(s)
	if err != nil {
		return config.Tree{}, err
	}
	tree := config.Tree{Settings: r.root.Table, LastAdminPort: r.lastAdminPort, Errors: r.Errors, Warnings: r.Notes}
	for _, p := range pipelines {
		node := config.PipelineNode{Settings: p.settings.Table, Catalog: catalog}
		switch err := p.Read(purpose, &node, &tree); {
		case err == nil:
		case p.named == (config.Position{}):
			return config.Tree{}, err
		case purpose == Assessing && errors.Is(err, fs.ErrNotExist):
			tree.Warnings = append(tree.Warnings, config.Diagnostic{Position: p.named, Message: err.Error()})
		default:
			tree.Errors = append(tree.Errors, config.Diagnostic{Position: p.named, Message: err.Error()})
		}
		tree.Pipelines = append(tree.Pipelines, node)
	}
	return tree, nil
}
