package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/internal/resident"
)

func runCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the pipelines of a config",
		Long: `Run the pipelines of a config. Logs go to stderr.

SIGHUP reloads the config. SIGTERM and SIGINT drain the pipelines and stop; a second one saves what
is undelivered without waiting. The daemon also ends once every input has, as stdin does.`,
		Example: `  pipeline run
  pipeline run -c replay.toml < access.log`,
		Args: cobra.NoArgs,
	}
	load := configFile(command, catalog)
	command.RunE = func(*cobra.Command, []string) error { return run(load) }
	return command
}

func run(load func() (*config.Config, error)) error {
	stops, reloads := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(reloads, syscall.SIGHUP)
	// A closed stdout is then an error to retry, and not the end of the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	c, err := load()
	if err != nil {
		return err
	}
	var level slog.LevelVar
	setLevel := func(c *config.Config) { _ = level.UnmarshalText([]byte(c.Log.Level)) } // the config checked it
	setLevel(c)
	log := logging.New(os.Stderr, c.Log.Format == "json", &level)
	log.Info("starting", "version", currentVersion(), "pid", os.Getpid())
	resident.KeepSmall()
	limitHeap := func(bytes int64) { debug.SetMemoryLimit(bytes) }
	daemon := engine.New(c, engine.Options{Log: log, Load: load, Applied: setLevel, LimitHeap: limitHeap})

	running, stop := context.WithCancel(context.Background())
	patient, hurry := context.WithCancel(context.Background())
	defer hurry()
	go func() {
		<-stops
		stop()
		<-stops
		hurry()
	}()
	systemd := newNotifier(log)
	// The admin listener is open first and closed last, since starting and draining can take time.
	if c.Admin.Listen != "" {
		server, err := admin.Listen(c.Admin, daemon, currentVersion(), log)
		if err != nil {
			return logExit(log, err)
		}
		defer server.Close()
	}
	if err := daemon.Start(running); err != nil {
		return logExit(log, err)
	}
	systemd.notify("READY=1")
	go func() {
		for range reloads {
			_ = daemon.Reload(running) // it logs the outcome
		}
	}()
	select {
	case <-running.Done():
	case <-daemon.InputsEnded():
		if !daemon.Drain(running) {
			hurry() // the outputs have had their time
		}
	}
	systemd.notify("STOPPING=1")
	return logExit(log, daemon.Stop(patient))
}

func logExit(log *slog.Logger, err error) error {
	if err == nil {
		return nil
	}
	log.ErrorContext(logging.Unlimited(), "exiting", "error", err)
	return errReported
}
