package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
)

const (
	addressVariable = "PIPELINE_ADMIN"
	tokenVariable   = "PIPELINE_ADMIN_TOKEN" //nolint:gosec // a variable's name
)

// remote makes a command one that talks to a running daemon. The token has no flag of its own,
// which would show in every process listing.
func remote(command *cobra.Command, run func(ctx context.Context, client *admin.Client, args []string) error) *cobra.Command {
	flags := command.Flags()
	flags.String("admin", "", "the daemon's admin `ADDRESS` (default $"+addressVariable+", or 127.0.0.1:9600)")
	flags.String("token-file", "", "a `FILE` that holds the admin token (default: the token in $"+tokenVariable+")")
	command.RunE = func(command *cobra.Command, args []string) error {
		client, err := adminClient(command)
		if err != nil {
			return usageError{err}
		}
		err = run(command.Context(), client, args)
		refusal, refused := errors.AsType[*admin.Refusal](err)
		switch {
		case refused && refusal.Status == http.StatusUnauthorized:
			return fmt.Errorf("%w: put it in $%s, or in a file named by --token-file", err, tokenVariable)
		case refused && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusNotFound):
			return usageError{err}
		}
		return err
	}
	return command
}

func adminClient(command *cobra.Command) (*admin.Client, error) {
	token := os.Getenv(tokenVariable)
	if path := command.Flag("token-file").Value.String(); path != "" {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the token: %w", err)
		}
		token = strings.TrimPrefix(string(content), "\ufeff")
	}
	token = strings.TrimSpace(token)
	if admin.Printable(token) != token {
		return nil, errors.New("the admin token must be one line of text")
	}
	return admin.NewClient(cmp.Or(command.Flag("admin").Value.String(), os.Getenv(addressVariable), "127.0.0.1:9600"), token)
}

// completeNames completes up to depth arguments from the running daemon: a pipeline, then an output of it.
func completeNames(depth int) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= depth {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return runningNames(command, args), cobra.ShellCompDirectiveNoFileComp
	}
}

// runningNames returns the outputs of the given pipelines or, given none, the pipelines.
func runningNames(command *cobra.Command, pipelines []string) (names []string) {
	client, err := adminClient(command)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), 3*time.Second)
	defer cancel()
	status, err := client.Status(ctx, pipelines...)
	if err != nil {
		return nil
	}
	for _, p := range status.Pipelines {
		if len(pipelines) == 0 {
			names = append(names, admin.Printable(p.Name))
			continue
		}
		for _, o := range p.Outputs {
			names = append(names, admin.Printable(o.Name))
		}
	}
	return names
}

// outputFlag adds --output, for a command whose first argument is a pipeline.
func outputFlag(command *cobra.Command, usage string) *string {
	output := command.Flags().StringP("output", "o", "", usage)
	completeFlag(command, "output", completeNames(2))
	return output
}

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(flag, complete) // the flag exists
}

func choices(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}
