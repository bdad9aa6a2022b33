// Package cli is the command line: `run`, and the commands that check a config or operate a daemon.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/config"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a fault in the command line or the config.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

// errReported ends a command that has said by itself what failed.
var errReported = errors.New("reported")

// Execute runs the command that the process's arguments name, and returns its exit status.
func Execute(catalog config.Catalog) int {
	began := false
	root := &cobra.Command{
		Use:   "pipeline",
		Short: "Collect, parse and deliver log events, in order and within a memory limit",
		Example: `  pipeline check -c pipelines.toml
  pipeline run -c pipelines.toml
  pipeline status --watch`,
		Version:       versionLine(),
		SilenceUsage:  true,
		SilenceErrors: true,
		// Cobra checks required flags after this hook, so they are checked here to count as usage.
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
			began = err == nil
			return err
		},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v too
	root.AddCommand(
		assessCommand(catalog),
		checkCommand(catalog),
		dlqCommand(),
		pluginCommand(),
		reloadCommand(catalog),
		runCommand(catalog),
		schemaCommand(catalog),
		seekCommand(),
		statusCommand(),
		tapCommand(),
		testCommand(catalog),
		tryCommand(catalog),
		versionCommand(),
		walCommand(),
	)
	command, err := root.ExecuteC()
	switch {
	case err == nil:
		return 0
	case !began:
		fmt.Fprintf(os.Stderr, "%v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return exitUsage
	case !errors.Is(err, errReported):
		fmt.Fprintln(os.Stderr, err)
	}
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailure
}
