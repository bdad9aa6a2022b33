package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/internal/resident"
	"github.com/pipeline/pipeline/internal/service"
)

func runCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the pipelines of a config",
		Long: `Run the pipelines of a config. Logs go to stderr.

SIGHUP reloads the config. SIGTERM or SIGINT stops the daemon after it has delivered the waiting events.
A second such signal saves them to disk instead of waiting. The daemon also stops when all its inputs
have ended, for example at the end of stdin.`,
		Example: `  pipeline run
  pipeline run -c replay.toml < access.log`,
		Args: arguments(),
	}
	load := newConfigFlags(command, catalog).load
	command.RunE = func(*cobra.Command, []string) error { return run(load) }
	return command
}

func run(load func() (*config.Config, error)) error {
	signals := watchSignals()
	resident.KeepSmall()
	c, err := load()
	if err != nil {
		return err
	}
	var systemd notifier
	s := service.New(c, service.Options{
		Load:      load,
		LimitHeap: func(bytes int64) { debug.SetMemoryLimit(bytes) },
		Applied:   resident.DropBinary,
		Reload:    signals.reload,
		SaveNow:   signals.saveNow,
		Ready:     func() { systemd.notify("READY=1") },
		Stopping:  func() { systemd.notify("STOPPING=1") },
	})
	systemd = newNotifier(s.Log)
	s.Log.Info("starting", "version", service.Version(), "pid", os.Getpid())
	if err := s.Run(signals.running); err != nil {
		s.Log.ErrorContext(logging.Unlimited(), "exiting", "error", err)
		return errReported
	}
	return nil
}

// signals is what the process's signals ask for.
type signals struct {
	running context.Context // ends at the first SIGTERM or SIGINT
	saveNow chan struct{}   // closes at the second
	reload  chan struct{}   // gets a value for SIGHUP
}

func watchSignals() signals {
	running, stop := context.WithCancel(context.Background())
	s := signals{running: running, saveNow: make(chan struct{}), reload: make(chan struct{})}

	stops := make(chan os.Signal, 2)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	go func() {
		<-stops
		stop()
		<-stops
		close(s.saveNow)
	}()

	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			s.reload <- struct{}{}
		}
	}()

	// A closed stdout is then an error for its output, and not the end of the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return s
}
