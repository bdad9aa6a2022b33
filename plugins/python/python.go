// Package python holds the helper for plugins in Python, which `pipeline plugin new` copies.
package python

import "embed"

// Files has the package pipeline_plugin, and the requirements.txt of what that needs.
//
//go:embed requirements.txt pipeline_plugin/*.py pipeline_plugin/*.pyi pipeline_plugin/py.typed
var Files embed.FS
