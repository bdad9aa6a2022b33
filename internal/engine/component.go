package engine

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// stopTimeout is how long a component that was told to stop is waited for.
	stopTimeout = 3 * time.Second
	// minStopTimeout is what it still gets when a shutdown's time is up.
	minStopTimeout = 250 * time.Millisecond
)

// env returns what a component of the pipeline is opened with. kind is "input", "filter" or "output".
func (p *pipeline) env(kind, name, folder string) sdk.Env {
	return sdk.Env{
		Node: p.daemon.node, Pipeline: p.name, Name: name,
		Log:    p.logger.With(kind, name),
		Dir:    filepath.Join(p.daemon.dataDir, kind+"s", p.name, folder),
		Memory: p.account, Descriptors: p.shares.descriptors, ScratchDisk: p.shares.scratch,
	}
}

func openInstance(ctx context.Context, instance any, kind string, env sdk.Env) error {
	opener, ok := instance.(sdk.Opener)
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

// component is an open input, filter or output. It keeps Measure and Reload, which come from other
// goroutines, from being called during Close or after it. A nil component does nothing.
type component struct {
	instance any
	logger   *slog.Logger

	mu          sync.RWMutex
	closed      bool
	lastMetrics []sdk.Metric
}

func newComponent(instance any, logger *slog.Logger) *component {
	return &component{instance: instance, logger: logger}
}

// measure returns the instance's metrics, or its last ones if it is closed.
func (c *component) measure() []sdk.Metric {
	if c == nil {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if measurer, ok := c.instance.(sdk.Measurer); ok && !c.closed {
		return measurer.Measure()
	}
	return c.lastMetrics
}

func (c *component) reload() {
	if c == nil {
		return
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if reloader, ok := c.instance.(sdk.Reloader); ok && !c.closed {
		if err := reloader.Reload(); err != nil {
			c.logger.ErrorContext(logging.Unlimited(), "cannot reload the component's files, so their previous contents stay in use", "error", err)
		}
	}
}

func (c *component) close() {
	if c == nil {
		return
	}
	last := c.measure()
	c.mu.Lock()
	c.closed = true
	c.lastMetrics = last
	c.mu.Unlock()
	closeInstance(c.instance, c.logger)
}

func closeInstance(instance any, logger *slog.Logger) {
	if closer, ok := instance.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			logger.Warn("cannot close the component", "error", err)
		}
	}
}

// awaitComponent waits for a component to stop, but not for one that hangs.
func (p *pipeline) awaitComponent(stopped <-chan struct{}, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(p.daemon.exitDeadline, stopTimeout-minStopTimeout)
	defer cancel()
	if !wait.For(ctx, stopped) && !wait.Within(minStopTimeout, stopped) {
		logger.Error("a component did not stop when told to; continuing without waiting for it")
	}
}

func closeAccount(account *accounting.Account, logger *slog.Logger) {
	if err := account.Close(); err != nil {
		logger.Error("memory was not given back", "error", err)
	}
}
