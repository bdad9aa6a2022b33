package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/wait"
)

// Stop drains the pipelines until the shutdown timeout is nearly up, or until ctx ends, and saves
// what is left. It fails if events were lost, or if the daemon has [Daemon.Failed].
func (d *Daemon) Stop(ctx context.Context) error {
	d.ready.Store(false)
	timeout := d.current.Load().config.ShutdownTimeout
	d.logger.Info("stopping", "shutdown_timeout", timeout)
	// The time runs from now, although a reload may have to finish first.
	clock := wait.Go(func() { d.keepDeadlines(ctx, timeout) })
	defer func() {
		d.passExitDeadline()
		<-clock
	}()

	d.control.Lock()
	d.forgetStoppedLocked()
	d.shutDownLocked(d.current.Load().pipelines, timeout, false)
	d.control.Unlock()

	var left queue.Leftover
	var errs []error
	for _, s := range d.shutdowns {
		<-s.done
		left.Saved += s.left.Saved
		left.Lost += s.left.Lost
		errs = append(errs, s.err)
	}
	d.logger.Info("stopped", "events_left", left.Saved+left.Lost, "saved", left.Saved, "lost", left.Lost)
	if left.Lost == 1 {
		errs = append(errs, errors.New("1 event was lost at the shutdown deadline"))
	} else if left.Lost > 0 {
		errs = append(errs, fmt.Errorf("%d events were lost at the shutdown deadline", left.Lost))
	}
	return errors.Join(context.Cause(d.failed), errors.Join(errs...), d.dataDirLock.Close())
}

// keepDeadlines passes the daemon's two deadlines in their time, and the first one early if ctx ends.
func (d *Daemon) keepDeadlines(ctx context.Context, timeout time.Duration) {
	deliverTime, saveTime := splitTimeout(timeout)
	defer context.AfterFunc(ctx, d.passDeliveryDeadline)()
	wait.Sleep(d.deliveryDeadline, deliverTime)
	d.passDeliveryDeadline()
	wait.Sleep(d.exitDeadline, saveTime)
	d.passExitDeadline()
}

// forgetStoppedLocked drops the removed pipelines that have stopped, and have said what they left.
func (d *Daemon) forgetStoppedLocked() {
	maps.DeleteFunc(d.shutdowns, func(_ string, s *shutdown) bool { return wait.IsClosed(s.done) })
}

// Drain waits for the outputs once the inputs have ended, for as long as they make progress. It
// reports false if they made none for the shutdown timeout. A file piped to a slow destination thus
// takes the time it needs.
func (d *Daemon) Drain(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current := d.current.Load()
	drained := wait.Go(func() {
		each := map[string]chan struct{}{}
		for _, p := range current.pipelines {
			each[p.name] = make(chan struct{})
		}
		var all sync.WaitGroup
		for _, p := range current.pipelines {
			all.Go(func() {
				defer close(each[p.name])
				p.deliver(ctx, wait.Go(func() { p.awaitLoggedAfter(each) }), false)
			})
		}
		all.Wait()
	})
	var lastCommitted uint64
	for progressed := time.Now(); time.Since(progressed) < current.config.ShutdownTimeout; {
		if wait.Within(pollInterval, drained) {
			return true
		}
		if committed := current.committed(); committed != lastCommitted {
			lastCommitted = committed
			progressed = time.Now()
		}
	}
	return false
}

// committed returns a number that rises whenever an output has delivered something.
func (g *generation) committed() (sum uint64) {
	for _, p := range g.pipelines {
		for _, o := range p.parts.Load().outputs {
			sum += o.queue.Status().Committed
		}
	}
	return sum
}
