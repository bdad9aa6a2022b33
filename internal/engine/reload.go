package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/logging"
)

// Reload reads the config again and puts it into force. If it fails, the old one stays.
func (d *Daemon) Reload(ctx context.Context) error {
	d.control.Lock()
	defer d.control.Unlock()
	if !d.Ready() {
		return errNotRunning
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.deliveryDeadline, cancel)()
	next, err := d.options.Load()
	if err == nil {
		err = needsRestart(d.current.Load(), next)
	}
	if err == nil {
		err = d.applyLocked(ctx, next)
	}
	reloads := *d.reloads.Load()
	reloads.Last = time.Now()
	reloads.Error = ""
	if err != nil {
		reloads.Failed++
		reloads.Error = err.Error()
		d.logger.ErrorContext(logging.Unlimited(), "the config was not reloaded, and the previous one is still running", "error", err)
	} else {
		reloads.Succeeded++
		d.logger.Info("reloaded", "pipelines", len(next.Pipelines))
	}
	d.reloads.Store(&reloads)
	return err
}

func needsRestart(current *generation, next *config.Config) error {
	var errs []error
	fixed := func(setting string, changed bool) {
		if changed {
			errs = append(errs, fmt.Errorf("%s cannot change in a reload: restart the daemon, or change it back", setting))
		}
	}
	old := current.config
	fixed("data_dir", next.DataDir != old.DataDir)
	fixed("node", next.Node != old.Node)
	fixed("admin.listen", next.Admin.Listen != old.Admin.Listen)
	fixed("admin.pprof", next.Admin.Pprof != old.Admin.Pprof)
	fixed("log.format", next.Log.Format != old.Log.Format)
	// An emptied file or a deleted line must not open the admin listener to everyone.
	if next.Admin.Token == "" && old.Admin.Token != "" {
		errs = append(errs, errors.New("admin.token cannot be removed in a reload, so the previous token is still valid: set a token, or restart the daemon"))
	}
	for _, c := range next.Pipelines {
		p := current.byName[c.Name]
		fixed(fmt.Sprintf("the queue of pipeline %q", c.Name), p != nil && p.durable != c.Durable())
	}
	return errors.Join(errs...)
}

// applyLocked puts a config into force, whole or not at all. Starting is a reload from no pipelines.
func (d *Daemon) applyLocked(ctx context.Context, next *config.Config) error {
	d.forgetStoppedLocked()
	old := d.current.Load()
	c := &change{daemon: d, old: old, next: &generation{config: next, byName: map[string]*pipeline{}}}
	if err := c.prepare(ctx); err != nil {
		c.rollBack()
		return err
	}
	for _, warning := range next.Warnings {
		d.logger.WarnContext(logging.Unlimited(), warning)
	}
	if d.options.Applied != nil {
		d.options.Applied(next)
	}
	d.memory.resize(next)
	d.quotas.resize(next)
	d.workers.setLimit(next.Plan.Workers)
	d.scratch.SetLimit(int(next.Plan.Scratch))
	c.commit()
	d.noteInputEnded()
	return nil
}
