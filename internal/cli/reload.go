package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
)

func reloadCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "reload",
		Short: "Reload the config of a running daemon, and report whether that worked",
		Long: `Reload the config of a running daemon, and report whether that worked.

The daemon reads its config again, with the included files and the secrets in files. SIGHUP does the
same, but gives no answer. If the new config has an error, the daemon keeps running with the old one.`,
		Example: `  pipeline reload
  pipeline reload --admin 127.0.0.1:9601
  pipeline reload -c /etc/pipeline/pipelines.toml`,
		Args: cobra.NoArgs,
	}
	remote(command, func(ctx context.Context, client *admin.Client, _ []string) error { return reload(ctx, client) })
	path := command.Flags().StringP("config", "c", "", "the `PATH` of the daemon's config, a file or a folder: check it first, and take the address and token from its [admin] table")
	pid := command.Flags().Int("pid", 0, "with -c, the `PROCESS` to send SIGHUP to if the config has no admin listener")
	command.MarkFlagsMutuallyExclusive("config", "admin")
	command.MarkFlagsMutuallyExclusive("config", "token-file")

	byAddress := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if *path == "" {
			return byAddress(command, args)
		}
		c, err := toml.Load(*path, catalog)
		if err != nil {
			return oldConfigStays(err)
		}
		return reloadByConfig(command.Context(), c.Admin, *pid)
	}
	return command
}

func reloadByConfig(ctx context.Context, settings config.Admin, pid int) error {
	if settings.Listen == "" {
		return reloadBySignal(pid)
	}
	host, port, _ := net.SplitHostPort(settings.Listen) // the config has checked it
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	client, err := admin.NewClient(net.JoinHostPort(host, port), string(settings.Token))
	if err != nil {
		return err
	}
	return reload(ctx, client)
}

func reloadBySignal(pid int) error {
	if pid <= 0 {
		return usageError{errors.New("the config has no admin listener: name the daemon's process with --pid")}
	}
	if err := syscall.Kill(pid, syscall.SIGHUP); err != nil {
		return fmt.Errorf("cannot signal process %d: %w", pid, err)
	}
	_, err := fmt.Println("The config is valid, and SIGHUP is sent. The daemon's log has the outcome.")
	return err
}

func reload(ctx context.Context, client *admin.Client) error {
	err := client.Reload(ctx)
	if refusal, ok := errors.AsType[*admin.Refusal](err); ok && refusal.Status == http.StatusConflict {
		return oldConfigStays(err)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Println("Reloaded.")
	return err
}

func oldConfigStays(err error) error {
	return usageError{fmt.Errorf("%w\nThe previous config is still running", err)}
}
