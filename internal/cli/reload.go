package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
)

// newTokenPatience is how long a reload by SIGHUP gets to put a new admin token into force.
const newTokenPatience = 30 * time.Second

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
		Args: arguments(),
	}
	remote(command, func(ctx context.Context, client *admin.Client, _ []string) error { return reload(ctx, client) })
	path := command.Flags().StringP("config", "c", "", "the `PATH` of the daemon's config, a file or a folder: check it first, and take the address and token from its [admin] table")
	pid := command.Flags().Int("pid", 0, "with -c, the `PROCESS` to send SIGHUP to if the config has no admin listener, or a new admin token")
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
	err = reload(ctx, client)
	if isUnauthorized(err) {
		return reloadWithNewToken(ctx, client, pid)
	}
	return err
}

// reloadWithNewToken is for a daemon that does not know the config's token yet. That it comes to accept
// the token shows that the reload has worked.
func reloadWithNewToken(ctx context.Context, client *admin.Client, pid int) error {
	if pid <= 0 {
		return errors.New("nothing was reloaded, because the daemon does not accept this config's admin.token. " +
			"If you have changed the token, the previous one is still valid: name the daemon's process with --pid, or send it SIGHUP")
	}
	if err := hangUp(pid); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < newTokenPatience; time.Sleep(100 * time.Millisecond) {
		_, err := client.Status(ctx)
		if isUnauthorized(err) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = fmt.Println("Reloaded, with the new admin token.")
		return err
	}
	return fmt.Errorf("the daemon has not taken the new admin.token %v after SIGHUP, so the previous token is still valid: its log says why", newTokenPatience)
}

func isUnauthorized(err error) bool {
	refusal, ok := errors.AsType[*admin.Refusal](err)
	return ok && refusal.Status == http.StatusUnauthorized
}

func hangUp(pid int) error {
	if err := syscall.Kill(pid, syscall.SIGHUP); err != nil {
		return fmt.Errorf("cannot signal process %d: %w", pid, err)
	}
	return nil
}

func reloadBySignal(pid int) error {
	if pid <= 0 {
		return usageError{errors.New("the config has no admin listener: name the daemon's process with --pid")}
	}
	if err := hangUp(pid); err != nil {
		return err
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
