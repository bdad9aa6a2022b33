package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/cli/configtest"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/logging"
)

func testCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:     "test",
		Short:   "Run a config's [[pipeline.test]] cases through its filters and conditions",
		Example: "  pipeline test -c examples/nginx-to-opensearch.toml",
		Args:    arguments(),
	}
	load := newConfigFlags(command, catalog).load
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := load()
		if err != nil {
			return err
		}
		passed, failed, err := configtest.Run(command.Context(), c, os.Stdout, logging.New(os.Stderr, false, slog.LevelWarn))
		switch {
		case err != nil:
			return err
		case passed+failed == 0:
			return usageError{errors.New("the config has no [[pipeline.test]] cases, and no Ruby script with test blocks")}
		}
		fmt.Printf("%d passed, %d failed\n", passed, failed)
		if failed > 0 {
			return errReported
		}
		return nil
	}
	return command
}
