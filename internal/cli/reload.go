package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
)

func reloadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reload",
		Short: "Make a running daemon read its config again, and say whether it took it",
		Long: `Make a running daemon read its config again, and say whether it took it.

This is SIGHUP with an answer. A config that cannot be put into force changes nothing.`,
		Example: "  pipeline reload\n  pipeline reload --admin 127.0.0.1:9601",
		Args:    cobra.NoArgs,
	}
	return remote(command, func(ctx context.Context, client *admin.Client, _ []string) error {
		err := client.Reload(ctx)
		if refusal, ok := errors.AsType[*admin.Refusal](err); ok && refusal.Status == http.StatusConflict {
			return usageError{fmt.Errorf("%w\nThe old config stays in force", err)}
		}
		if err == nil {
			_, err = fmt.Println("Reloaded.")
		}
		return err
	})
}
