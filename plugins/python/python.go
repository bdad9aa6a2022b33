// Package python holds the source of the helper for plugins in Python, which `pipeline plugin new` copies.
// A plugin in Go needs none of it.
package python

import (
	"embed"
	"io/fs"
)

//go:embed requirements.txt pipeline_plugin/*.py pipeline_plugin/*.pyi pipeline_plugin/py.typed
var files embed.FS

// Files returns the files to put beside a Python plugin: the package pipeline_plugin, and the
// requirements.txt of what that needs.
func Files() fs.FS { return files }
