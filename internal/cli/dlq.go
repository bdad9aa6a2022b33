package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
)

func dlqCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "List, replay or purge the dead letters of a running daemon",
		Example: `  pipeline dlq list web
  pipeline dlq replay web --output search
  pipeline dlq purge web`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("give list, replay or purge: see 'pipeline dlq --help'")}
		},
	}
	command.AddCommand(
		listDeadLetters(),
		changeDeadLetters("replay", "Queue dead letters again, each for the output that rejected it", "Replayed", (*admin.Client).Replay),
		changeDeadLetters("purge", "Delete dead letters for good", "Purged", (*admin.Client).Purge),
	)
	return command
}

func listDeadLetters() *cobra.Command {
	command := &cobra.Command{
		Use:   "list PIPELINE",
		Short: "Print dead letters as lines of JSON, each with its output and the reason",
		Example: `  pipeline dlq list web -n 5
  pipeline dlq list web | jq -r .reason | sort | uniq -c`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeNames(1),
	}
	output := outputFlag(command, "only those of the output with this `NAME`")
	count := command.Flags().Uint32P("count", "n", 0, "stop after `N` dead letters")
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		letters, err := client.DeadLetters(ctx, args[0], url.Values{"output": {*output}, "limit": {fmt.Sprint(*count)}})
		if err != nil {
			return err
		}
		return letters.Print(os.Stdout, 0)
	})
}

func changeDeadLetters(name, short, done string, change func(*admin.Client, context.Context, string, string) (int, error)) *cobra.Command {
	command := &cobra.Command{
		Use:               name + " PIPELINE",
		Short:             short,
		Example:           fmt.Sprintf("  pipeline dlq %[1]s web\n  pipeline dlq %[1]s web --output search", name),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeNames(1),
	}
	output := outputFlag(command, "only those of the output with this `NAME`")
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		// An unset shell variable must not widen a purge to every output.
		if command.Flags().Changed("output") && *output == "" {
			return usageError{errors.New("--output is empty: name an output, or leave it out for all of them")}
		}
		events, err := change(client, ctx, args[0], *output)
		if err == nil {
			_, err = fmt.Printf("%s %s.\n", done, admin.Count(int64(events), "dead letter"))
		}
		return err
	})
}
