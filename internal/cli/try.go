package cli

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/cli/tryout"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash"
	"github.com/pipeline/pipeline/internal/logging"
)

func tryCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "try",
		Short: "Run events from stdin through a config's filters, and print the results",
		Long: `Run events from stdin through a config's filters, and print each result as a line of JSON, with its
@metadata. Inputs and outputs are ignored, even invalid ones.`,
		Example: `  echo '{"message": "GET /"}' | pipeline try -c pipelines.toml
  pipeline try -f logstash.conf --codec line < access.log
  echo 'GET / oops' | pipeline try -c pipelines.toml --codec line --trace`,
		Args: arguments(),
	}
	flags := newConfigFlags(command, catalog)
	name := command.Flags().String("pipeline", "", "the pipeline's `NAME`, if the config has several")
	codec := command.Flags().String("codec", "json", "how stdin is read: json, or line for text")
	live := command.Flags().Bool("live", false, "run the filters that use the network too")
	trace := command.Flags().Bool("trace", false, "show each condition's result, what each filter changed, and why a filter failed")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *codec != "json" && *codec != "line" {
			return usageError{fmt.Errorf("--codec must be json or line, not %q", *codec)}
		}
		c, err := flags.loadFor(logstash.Trying)
		if err != nil {
			return err
		}
		p, err := choosePipeline(c, *name)
		if err != nil {
			return usageError{err}
		}
		for _, warning := range c.Warnings {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
		options := tryout.Options{Lines: *codec == "line", Live: *live, Trace: *trace, Log: logging.New(os.Stderr, false, slog.LevelWarn)}
		return tryout.Run(command.Context(), c, p, os.Stdin, os.Stdout, options)
	}
	return command
}

func choosePipeline(c *config.Config, name string) (*config.Pipeline, error) {
	var names []string
	for _, p := range c.Pipelines {
		if p.Name == name || name == "" && len(c.Pipelines) == 1 {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("--pipeline must name one of %s", strings.Join(names, ", "))
}
