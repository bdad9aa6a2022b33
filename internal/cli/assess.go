package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash"
)

func assessCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "assess",
		Short: "List what in a Logstash config cannot run here, and what is ignored",
		Long: `List, by file and line, what in a Logstash config cannot run here, and what is ignored.

It exits with 0 if everything can run, and otherwise with 1. It opens no connection, and need not run on
the machine that the config is for: a missing file or an unset variable is only a note.`,
		Example: `  pipeline assess -f /etc/logstash/conf.d
  pipeline assess --path.settings /etc/logstash`,
		Args: arguments(),
	}
	flags := newLogstashFlags(command, catalog)
	command.MarkFlagsOneRequired("path.config", "config.string", "path.settings")
	command.RunE = func(*cobra.Command, []string) error {
		if err := flags.check(); err != nil {
			return usageError{err}
		}
		faults, notes, err := logstash.Assess(flags.logstash, catalog)
		if err != nil {
			return usageError{err}
		}
		for _, note := range notes {
			fmt.Printf("%v: note: %s\n", note.Position, note.Message)
		}
		for _, fault := range faults {
			fmt.Println(fault.Error())
		}
		if len(faults) > 0 {
			fmt.Printf("This config cannot run as it is. Errors: %d. Notes: %d.\n", len(faults), len(notes))
			return errReported
		}
		fmt.Printf("This config can run. Notes: %d.\n", len(notes))
		return nil
	}
	return command
}
