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
		Short: "Print the config's JSON Schema, or its reference",
		Long: `Print the config's JSON Schema, or its reference.

An editor with Taplo completes and checks a config whose first line is

  #:schema ./pipelines.schema.json`,
		Example: "  pipeline schema > pipelines.schema.json\n  pipeline schema --markdown | less",
		Args:    cobra.NoArgs,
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
