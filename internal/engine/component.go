package engine

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// patience is how long a component that was told to stop is waited for.
	patience = 3 * time.Second
	// leastPatience is what it still gets when a shutdown's time is up.
	leastPatience = 250 * time.Millisecond
)

// env returns what a component of the pipeline is opened with. kind is "input", "filter" or "output".
func (p *pipeline) env(kind, name string) sdk.Env {
	return sdk.Env{
		Node: p.daemon.node, Pipeline: p.name, Name: name,
		Log:    p.logger.With(kind, name),
		Dir:    filepath.Join(p.daemon.dataDir, kind+"s", p.name, name),
		Memory: p.account, Descriptors: p.shares.descriptors, Scratch: p.shares.scratch,
	}
}

func openComponent(ctx context.Context, component any, kind string, env sdk.Env) error {
	opener, ok := component.(sdk.Opener)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := opener.Open(ctx, env); err != nil {
		return fmt.Errorf("pipeline %q, %s %q: %w", env.Pipeline, kind, env.Name, err)
	}
	return nil
}

func reloadComponent(component any, log *slog.Logger) {
	if reloader, ok := component.(sdk.Reloader); ok {
		if err := reloader.Reload(); err != nil {
			log.ErrorContext(logging.Unlimited(), "its files could not be read again, so the old ones stay in use", "error", err)
		}
	}
}

func closeComponent(component any, log *slog.Logger) {
	if closer, ok := component.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			log.Warn("closing failed", "error", err)
		}
	}
}

// awaitComponent waits for a component to stop, but not for one that hangs.
func (p *pipeline) awaitComponent(stopped <-chan struct{}, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(p.daemon.waiting, patience-leastPatience)
	defer cancel()
	if !await(ctx, stopped) && !awaitFor(leastPatience, stopped) {
		log.Error("a component did not stop when told to, and is left behind")
	}
}

func closeAccount(account *accounting.Account, log *slog.Logger) {
	if err := account.Close(); err != nil {
		log.Error("memory was not given back", "error", err)
	}
}
