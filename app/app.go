// Package app builds the daemon from a list of components, or runs a config inside another program.
package app

import (
	"os"

	"github.com/pipeline/pipeline/internal/cli"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Components are the types that a config can name. Package builtin lists the usual ones. Of two with
// the same name, the later one is used, so appending a spec can replace a built-in.
type Components struct {
	// Inputs are the types for a pipeline's `input` tables.
	Inputs []sdk.Spec[sdk.Input]
	// Filters are the types for its `filter` tables.
	Filters []sdk.Spec[sdk.Filter]
	// Outputs are the types for its `output` tables.
	Outputs []sdk.Spec[sdk.Output]
}

// Main is the whole pipeline command with the given components: every subcommand, the signals and
// the exit status. It does not return.
func Main(components Components) {
	os.Exit(cli.Execute(config.Catalog(components)))
}
