package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/cli/walview"
)

func walCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wal",
		Short: "Check or print a write-ahead log, changing nothing",
		Long: `Check or print a write-ahead log, changing nothing. The daemon may be running.

DIR is the data directory, or wal/PIPELINE in it. The exit status is 1 if events are corrupt.`,
		Args: subcommandOnly,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("a subcommand is missing: use pipeline wal inspect DIR, or pipeline wal dump DIR")}
		},
	}
	command.AddCommand(walInspect(), walDump())
	return command
}

func walInspect() *cobra.Command {
	command := &cobra.Command{
		Use:     "inspect DIR",
		Short:   "Check every checksum, and show the offsets, outputs and writers",
		Example: "  pipeline wal inspect data",
		Args:    arguments("DIR"),
	}
	asJSON := command.Flags().Bool("json", false, "print one line of JSON for each WAL")
	command.RunE = func(_ *cobra.Command, args []string) error {
		dirs, err := walview.Find(args[0])
		if err != nil {
			return err
		}
		var faults []error
		for i, dir := range dirs {
			report, err := walview.Inspect(dir, walFindings())
			switch {
			case err != nil:
				faults = append(faults, err)
				continue
			case *asJSON:
				err = json.NewEncoder(os.Stdout).Encode(report)
			case i > 0:
				_, err = fmt.Print("\n", report)
			default:
				_, err = fmt.Print(report)
			}
			faults = append(faults, err, walview.Lost(dir, report.Corrupt))
		}
		return errors.Join(faults...)
	}
	return command
}

func walDump() *cobra.Command {
	command := &cobra.Command{
		Use:   "dump DIR",
		Short: "Print the events as lines of JSON",
		Example: `  pipeline wal dump data/wal/web
  pipeline wal dump data/wal/web --from 2026-01-02T15:04:05Z --details`,
		Args: arguments("DIR"),
	}
	start := command.Flags().String("from", "earliest", "start at an `OFFSET`, or at a time of receipt")
	detailed := command.Flags().Bool("details", false, "add each event's offset, writer and @metadata")
	command.RunE = func(_ *cobra.Command, args []string) error {
		from, err := walview.ParseFrom(*start)
		if err != nil {
			return usageError{fmt.Errorf("--from: %w", err)}
		}
		dirs, err := walview.Find(args[0])
		if err != nil {
			return err
		}
		if len(dirs) > 1 {
			return usageError{fmt.Errorf("%s holds several WALs; name one of %s", args[0], strings.Join(dirs, ", "))}
		}
		return walview.Dump(os.Stdout, dirs[0], from, *detailed, walFindings())
	}
	return command
}

// walFindings prints, on stderr, what the daemon would log on meeting the same damage.
func walFindings() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	})).With("read_only", true)
}
