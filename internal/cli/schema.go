package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/cli/reference"
	"github.com/pipeline/pipeline/internal/config"
)

func schemaCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the config for editors, or a reference of all its keys",
		Long: `Print a JSON Schema of the config for editors, or a reference of all its keys.

To have an editor with Taplo complete and check a config, save the schema, and start the config with

  #:schema ./pipelines.schema.json`,
		Example: "  pipeline schema > pipelines.schema.json\n  pipeline schema --markdown | less",
		Args:    arguments(),
	}
	markdown := command.Flags().Bool("markdown", false, "print the reference of every key, as Markdown")
	command.RunE = func(*cobra.Command, []string) error {
		if *markdown {
			_, err := fmt.Print(reference.Markdown(catalog))
			return err
		}
		return printJSON(reference.Schema(catalog))
	}
	return command
}
