package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
)

func seekCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "seek PIPELINE OUTPUT --to earliest|latest|OFFSET|TIME",
		Short: "Move one output in the WAL of a running daemon",
		Long: `Move one output in the WAL of a running daemon.

Moving back delivers events again, as far as wal.retain has kept them. Moving forward skips events
for this output. Deliveries in flight are forgotten, and their acknowledgements do nothing.`,
		Example: `  pipeline seek web archive --to earliest
  pipeline seek web archive --to 150000
  pipeline seek web archive --to 2026-01-31T08:00:00Z
  pipeline seek web archive --to -15m`,
		Args:              arguments("PIPELINE", "OUTPUT"),
		ValidArgsFunction: completeNames(2),
	}
	to := command.Flags().String("to", "", "the `TARGET`: earliest, latest, an offset, a time of receipt with its zone, or a time ago such as -15m")
	_ = command.MarkFlagRequired("to") // the flag exists
	completeFlag(command, "to", choices("earliest", "latest"))
	return remote(command, func(ctx context.Context, client *admin.Client, args []string) error {
		offset, err := client.Seek(ctx, args[0], args[1], *to)
		if err == nil {
			_, err = fmt.Printf("Output %q of pipeline %q continues from offset %d.\n", args[1], args[0], offset)
		}
		return err
	})
}
