// Package service runs a config from start to stop: the engine and its admin listener. It leaves
// signals and process-wide settings to its callers, which are `pipeline run` and app.Run.
package service

import (
	"context"
	"log/slog"
	"os"
	"sync"

	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/logging"
)

// Options is what a service needs from its process. All but Load may be left out.
type Options struct {
	// Load reads the config again, for a reload.
	Load func() (*config.Config, error)
	// Log takes the daemon's log in place of stderr. The config's [log] table then does not apply.
	Log *slog.Logger
	// LimitHeap is told how much memory the Go runtime may use, whenever that changes.
	LimitHeap func(bytes int64)
	// Applied is called whenever a config has come into force.
	Applied func()
	// Reload asks for a reload with each value.
	Reload <-chan struct{}
	// SaveNow, once closed, makes a stop save what is undelivered without waiting for the outputs.
	SaveNow <-chan struct{}
	// Ready is called once every input listens, and Stopping when the stop begins.
	Ready, Stopping func()
}

// Service is a config that is ready to run.
type Service struct {
	// Log is the daemon's log.
	Log *slog.Logger

	config  *config.Config
	options Options
	level   slog.LevelVar
	admin   *admin.Server // nil if the config has no admin listener
}

// New returns a service that has opened nothing yet.
func New(c *config.Config, options Options) *Service {
	s := &Service{config: c, options: options}
	s.setLevel(c)
	if options.Log != nil {
		s.Log = logging.Limit(options.Log.Handler())
	} else {
		s.Log = logging.New(os.Stderr, c.Log.Format == "json", &s.level)
	}
	return s
}

func (s *Service) setLevel(c *config.Config) {
	_ = s.level.UnmarshalText([]byte(c.Log.Level)) // the config has checked it
}

func (s *Service) applied(c *config.Config) {
	s.setLevel(c)
	if s.admin != nil {
		s.admin.SetToken(c.Admin.Token)
	}
	call(s.options.Applied)
}

// Run runs the pipelines until ctx ends or every input has, and then stops them in order.
func (s *Service) Run(ctx context.Context) error {
	daemon := engine.New(s.config, engine.Options{
		Log: s.Log, Load: s.options.Load, Applied: s.applied, LimitHeap: s.options.LimitHeap,
	})
	// The admin listener opens first and closes last, since starting and draining can take time.
	if s.config.Admin.Listen != "" {
		server, err := admin.Listen(s.config.Admin, daemon, Version(), s.Log)
		if err != nil {
			return err
		}
		defer server.Close()
		s.admin = server
	}
	if err := daemon.Start(ctx); err != nil {
		return err
	}
	call(s.options.Ready)

	var background sync.WaitGroup
	defer background.Wait()
	running, endRunning := context.WithCancel(ctx)
	defer endRunning()
	background.Go(func() { s.serveReloads(running, daemon) })

	// The stop waits for the outputs only while delivering lasts.
	delivering, endDelivering := context.WithCancel(context.WithoutCancel(ctx))
	defer endDelivering()
	background.Go(func() {
		select {
		case <-s.options.SaveNow:
			endDelivering()
		case <-delivering.Done():
		}
	})

	select {
	case <-ctx.Done():
	case <-daemon.Failed():
	case <-daemon.InputsEnded():
		if !daemon.Drain(ctx) {
			endDelivering() // the outputs have had their time
		}
	}
	call(s.options.Stopping)
	return daemon.Stop(delivering)
}

func (s *Service) serveReloads(ctx context.Context, daemon *engine.Daemon) {
	for {
		select {
		case _, open := <-s.options.Reload:
			if !open {
				return
			}
			_ = daemon.Reload(ctx) // it logs the outcome
		case <-ctx.Done():
			return
		}
	}
}

func call(hook func()) {
	if hook != nil {
		hook()
	}
}
