package app

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
	"github.com/pipeline/pipeline/internal/service"
)

// Options says what [Run] runs. It needs ConfigFile or Config, and the rest may be left out.
type Options struct {
	// ConfigFile is the path of a TOML config.
	ConfigFile string
	// Config is the text of a TOML config, in place of a file. Relative paths in it start from the working directory.
	Config string
	// Log takes the daemon's log, with repeated warnings held back. If it is nil, the log goes to
	// stderr as the config's [log] table says.
	Log *slog.Logger
	// Ready is called once every input listens. It must not block.
	Ready func()
	// Reload reloads the config for each value that it receives. The outcome is logged.
	Reload <-chan struct{}
}

// Run runs a config inside this program, until ctx ends or every input has reached the end of its
// source. It then drains the pipelines for up to shutdown_timeout, and saves what is undelivered.
//
// It returns nil after an orderly stop, and an error if the config is invalid, a component cannot
// be opened, or events were lost in the stop.
//
// Run installs no signal handler and changes no process-wide setting, so memory.limit bounds what
// the pipelines hold and not the whole program. Several calls may run at once if each config has a
// data_dir and an admin.listen of its own.
func Run(ctx context.Context, components Components, options Options) error {
	load, err := options.loader(config.Catalog(components))
	if err != nil {
		return err
	}
	c, err := load()
	if err != nil {
		return err
	}
	s := service.New(c, service.Options{Load: load, Log: options.Log, Ready: options.Ready, Reload: options.Reload})
	return s.Run(ctx)
}

func (o Options) loader(catalog config.Catalog) (func() (*config.Config, error), error) {
	switch {
	case o.ConfigFile != "" && o.Config != "":
		return nil, errors.New("app.Run takes ConfigFile or Config, not both")
	case o.ConfigFile != "":
		return func() (*config.Config, error) { return toml.Load(o.ConfigFile, catalog) }, nil
	case o.Config != "":
		return func() (*config.Config, error) { return toml.LoadText(o.Config, "", catalog) }, nil
	}
	return nil, errors.New("app.Run has no config: set ConfigFile or Config")
}
