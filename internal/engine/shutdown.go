package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/logging"
)

// departure is a pipeline being stopped.
type departure struct {
	hurry context.CancelFunc // ends the time for delivering
	done  <-chan struct{}
	left  queue.Leftover
	err   error
}

// Stop drains the pipelines until the shutdown timeout is nearly up, or until ctx ends, and saves
// what is left. It fails if events were lost.
func (d *Daemon) Stop(ctx context.Context) error {
	d.ready.Store(false)
	d.control.Lock()
	current := d.current.Load()
	d.log.Info("stopping", "shutdown_timeout", current.config.ShutdownTimeout)
	for _, p := range current.pipelines {
		d.leaving[p.name] = p.depart(current.config.ShutdownTimeout)
	}
	d.control.Unlock()

	var left queue.Leftover
	var errs []error
	for _, departure := range d.leaving {
		defer context.AfterFunc(ctx, departure.hurry)()
	}
	for _, departure := range d.leaving {
		<-departure.done
		left.Saved, left.Lost, errs = left.Saved+departure.left.Saved, left.Lost+departure.left.Lost, append(errs, departure.err)
	}
	d.log.Info("stopped", "events_left", left.Saved+left.Lost, "saved", left.Saved, "lost", left.Lost)
	if left.Lost > 0 {
		errs = append(errs, fmt.Errorf("%d events were lost at the shutdown deadline", left.Lost))
	}
	return errors.Join(append(errs, d.lock.Close())...)
}

// Drain waits for the outputs once the inputs have ended, for as long as they make progress. It
// reports false if they made none for the shutdown timeout. A file piped to a slow destination thus
// takes the time it needs.
func (d *Daemon) Drain(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current := d.current.Load()
	drained := background(func() {
		var all sync.WaitGroup
		for _, p := range current.pipelines {
			all.Go(func() { p.drain(ctx, false) })
		}
		all.Wait()
	})
	for last, since := uint64(0), time.Now(); time.Since(since) < current.config.ShutdownTimeout; {
		select {
		case <-drained:
			return true
		case <-time.After(tick):
		}
		var committed uint64
		for _, p := range current.pipelines {
			for _, o := range p.parts.Load().outputs {
				committed += o.queue.Status().Committed
			}
		}
		if committed != last {
			last, since = committed, time.Now()
		}
	}
	return false
}

// depart stops the pipeline in the background. The last fifth of the timeout is kept for saving.
func (p *pipeline) depart(timeout time.Duration) *departure {
	saving := min(timeout/5, 10*time.Second)
	delivering, hurry := context.WithTimeout(context.Background(), timeout-saving)
	for _, in := range p.parts.Load().inputs {
		in.stop()
	}
	d := &departure{hurry: hurry}
	d.done = background(func() {
		defer hurry()
		d.left, d.err = p.stop(delivering, saving)
	})
	return d
}

func (p *pipeline) stop(delivering context.Context, saving time.Duration) (queue.Leftover, error) {
	parts := p.parts.Load()
	p.drain(delivering, p.durable)
	p.endDelivery()

	var outputs sync.WaitGroup
	for _, o := range parts.outputs {
		outputs.Go(func() { o.runner.Load().close(delivering) })
	}
	outputs.Wait()

	// Nothing holds the inputs back from here on, so they hand over what the kernel has received.
	p.log.Spill()
	deadline, cancel := context.WithTimeout(context.Background(), max(saving*3/4, time.Second))
	defer cancel()
	if !await(deadline, p.logged()) {
		p.giveUp()
		p.chain.Load().cancel()
		awaitComponent(p.logged(), p.logger)
	}
	left, err := p.log.Close()
	left.Lost += p.local.takeLost() + p.upstream.takeLost()

	awaitComponent(background(func() {
		for _, in := range parts.inputs {
			<-in.closed
		}
		p.retireChain(p.chain.Load(), nil)
	}), p.logger)
	p.giveUp()
	for _, o := range parts.outputs {
		o.closeAccounts()
	}
	closeAccount(p.account, p.logger)

	if left.Saved > 0 {
		p.logger.WarnContext(logging.Unlimited(), "events were left undelivered; they are saved, and go first when the pipeline next starts",
			"events", left.Saved)
	}
	if err != nil {
		return left, fmt.Errorf("pipeline %q: %w", p.name, err)
	}
	return left, nil
}

// logged returns a channel that closes once the inputs have ended and the log has all they emitted.
func (p *pipeline) logged() <-chan struct{} {
	return background(func() {
		p.running.Wait()
		<-p.local.empty()
		<-p.upstream.empty()
	})
}

// drain waits until the inputs have ended and everything is delivered. If impatient, it does not
// wait for destinations that are plainly away: what they are owed is safe in the WAL.
func (p *pipeline) drain(ctx context.Context, impatient bool) {
	const awayFor = time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.log.Hurry()
	logged := p.logged()
	drained := background(func() {
		if await(ctx, logged) {
			_ = p.log.Drained(ctx) // it fails only with ctx, and what is left is counted at the close
		}
	})
	for served := time.Now(); !impatient || time.Since(served) < awayFor; {
		select {
		case <-drained:
			return
		case <-time.After(tick):
		}
		for _, o := range p.parts.Load().outputs {
			r := o.runner.Load()
			if r.flush(ctx); !isClosed(logged) && p.log.Refusal() == nil || r.served() {
				served = time.Now()
			}
		}
	}
}

// served reports whether the output is owed events and stands a chance of delivering them soon.
func (r *runner) served() bool {
	s := r.queue.Status()
	switch {
	case s.Lag == 0, s.LastFailure != "":
		return false
	case s.Unacked > 0:
		return true
	}
	return s.Stopped == nil && s.BlockedSince.IsZero() && !r.awaiting.Load()
}

func (l *lane) takeLost() (lost int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lost, l.lost = l.lost, 0
	return lost
}
