package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
)

func tapCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tap PIPELINE",
		Short: "Print a sample of a running pipeline's events",
		Long: `Print a sample of a running pipeline's events, as lines of JSON.

A tap skips events rather than slow the pipeline, so it shows what events look like and not all of them.`,
		Example: `  pipeline tap web
  pipeline tap web --stage input --metadata -n 1
  pipeline tap web --output archive --when 'status >= 500'`,
		Args:              arguments("PIPELINE"),
		ValidArgsFunction: completeNames(1),
	}
	flags := command.Flags()
	stage := flags.String("stage", "", "the `STAGE` to sample: input (as received), filtered (the default) or output (as delivered)")
	completeFlag(command, "stage", choices("input", "filtered", "output"))
	output := outputFlag(command, "sample what the output with this `NAME` is given")
	when := flags.String("when", "", "a `CONDITION` that events must meet, as in the config")
	rate := flags.Uint("rate", admin.DefaultTapRate, "at most `N` events a second")
	count := flags.Uint32P("count", "n", 0, "stop after `N` events")
	metadata := flags.Bool("metadata", false, "include @metadata")
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		events, err := client.Tap(ctx, args[0], url.Values{"stage": {*stage}, "output": {*output}, "when": {*when},
			"rate": {fmt.Sprint(*rate)}, "metadata": {strconv.FormatBool(*metadata)}})
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Sampling up to %s a second.\n", admin.Count(int64(*rate), "event"))
		return events.Print(os.Stdout, int(*count))
	})
}
