package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/engine"
)

func dlqCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "List, replay or purge the dead letters of a running daemon",
		Example: `  pipeline dlq list web
  pipeline dlq replay web --output search
  pipeline dlq replay web --refilter --dry-run
  pipeline dlq purge web`,
		Args: subcommandOnly,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("a subcommand is missing: use list, replay or purge, or see 'pipeline dlq --help'")}
		},
	}
	command.AddCommand(
		listDeadLetters(),
		replayDeadLetters(),
		purgeDeadLetters(),
	)
	return command
}

func listDeadLetters() *cobra.Command {
	command := &cobra.Command{
		Use:   "list PIPELINE",
		Short: "Print dead letters as lines of JSON, each with its output and the reason",
		Example: `  pipeline dlq list web -n 5
  pipeline dlq list web | jq -r .reason | sort | uniq -c`,
		Args:              arguments("PIPELINE"),
		ValidArgsFunction: completeNames(1),
	}
	output := outputFlag(command, "only those of the output with this `NAME`")
	count := command.Flags().Uint32P("count", "n", 0, "stop after `N` dead letters")
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		deadLetters, err := client.DeadLetters(ctx, args[0], url.Values{"output": {*output}, "limit": {fmt.Sprint(*count)}})
		if err != nil {
			return err
		}
		return deadLetters.Print(os.Stdout, 0)
	})
}

func replayDeadLetters() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay PIPELINE",
		Short: "Queue dead letters again, as they are or through the filters",
		Long: `Queue dead letters again, each for the output that rejected it.

With --refilter they first lose their failure tags and go through the filters of the running config. Each
then goes to every output whose condition it meets, even one that has had it already. Try --dry-run first.`,
		Example: `  pipeline dlq replay web
  pipeline dlq replay web --output search
  pipeline dlq replay web --refilter --dry-run
  pipeline dlq replay web --refilter`,
		Args:              arguments("PIPELINE"),
		ValidArgsFunction: completeNames(1),
	}
	output := outputFlag(command, "only those of the output with this `NAME`")
	refilter := command.Flags().Bool("refilter", false, "send them through the running config's filters and conditions")
	dryRun := command.Flags().Bool("dry-run", false, "print what would be sent, as lines of JSON, and change nothing")
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		if err := checkOutputFlag(command, *output); err != nil {
			return err
		}
		switch {
		case *dryRun:
			return previewReplay(ctx, client, args[0], *output, *refilter)
		case *refilter:
			counts, err := client.Refilter(ctx, args[0], *output)
			if err == nil {
				_, err = fmt.Print(describeRefiltered(counts))
			}
			return err
		}
		events, err := client.Replay(ctx, args[0], *output)
		if err == nil {
			_, err = fmt.Printf("Replayed %s.\n", admin.Count(int64(events), "dead letter"))
		}
		return err
	})
}

func describeRefiltered(counts engine.RefilterCounts) string {
	deadLetters := func(n int) string { return admin.Count(int64(n), "dead letter") }
	var text strings.Builder
	fmt.Fprintf(&text, "Replayed %s through the filters.\n", deadLetters(counts.DeadLetters-counts.Kept))
	for _, output := range slices.Sorted(maps.Keys(counts.Queued)) {
		fmt.Fprintf(&text, "  Queued %s for output %q.\n", admin.Count(int64(counts.Queued[output]), "event"), output)
	}
	if counts.Dropped > 0 {
		fmt.Fprintf(&text, "  The filters dropped %s.\n", deadLetters(counts.Dropped))
	}
	if counts.Failed > 0 {
		fmt.Fprintf(&text, "  A filter still failed on %s. The status page shows why, unless a warning here does.\n", deadLetters(counts.Failed))
	}
	if counts.Repeats > 0 {
		fmt.Fprintf(&text, "  Merged %s with another output's dead letter of the same event.\n", deadLetters(counts.Repeats))
	}
	for _, warning := range slices.Sorted(maps.Keys(counts.Warnings)) {
		fmt.Fprintf(&text, "Warning (%s): %s\n", deadLetters(counts.Warnings[warning]), admin.Printable(warning))
	}
	if unwanted := counts.Kept - counts.KeptDropped; unwanted > 0 {
		fmt.Fprintf(&text, "Kept %s that no output's condition matches. Change a condition and replay again, or purge.\n", deadLetters(unwanted))
	}
	if counts.KeptDropped > 0 {
		fmt.Fprintf(&text, "Kept %s that a filter dropped, perhaps only because the filters had changed %[2]s before. "+
			"Purge %[2]s if the drop is right. If not, add `@metadata.refiltered != true` to the filter's condition and replay again.\n",
			deadLetters(counts.KeptDropped), admin.Agree(int64(counts.KeptDropped), "it", "them"))
	}
	return text.String()
}

func purgeDeadLetters() *cobra.Command {
	command := &cobra.Command{
		Use:               "purge PIPELINE",
		Short:             "Delete dead letters permanently",
		Example:           "  pipeline dlq purge web\n  pipeline dlq purge web --output search",
		Args:              arguments("PIPELINE"),
		ValidArgsFunction: completeNames(1),
	}
	output := outputFlag(command, "only those of the output with this `NAME`")
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		if err := checkOutputFlag(command, *output); err != nil {
			return err
		}
		events, err := client.Purge(ctx, args[0], *output)
		if err == nil {
			_, err = fmt.Printf("Purged %s.\n", admin.Count(int64(events), "dead letter"))
		}
		return err
	})
}

// checkOutputFlag keeps an unset shell variable from widening a command to every output.
func checkOutputFlag(command *cobra.Command, output string) error {
	if command.Flags().Changed("output") && output == "" {
		return usageError{errors.New("--output is empty: name an output, or leave it out for all of them")}
	}
	return nil
}
