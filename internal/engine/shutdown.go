package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/logging"
)

// leastSaving is the time that saving gets, however short the shutdown timeout.
const leastSaving = 2 * time.Second

// splitTimeout keeps the last fifth of a shutdown timeout for saving what is undelivered.
func splitTimeout(timeout time.Duration) (delivering, saving time.Duration) {
	saving = min(timeout/5, 10*time.Second)
	return timeout - saving, max(saving, leastSaving)
}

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
	timeout := d.current.Load().config.ShutdownTimeout
	d.log.Info("stopping", "shutdown_timeout", timeout)
	defer d.endWaiting()
	go func() { // the time runs from now, although a reload may have to finish first
		delivering, saving := splitTimeout(timeout)
		defer context.AfterFunc(ctx, d.endDelivery)()
		sleep(d.delivering, delivering)
		d.endDelivery()
		sleep(d.waiting, saving)
		d.endWaiting()
	}()

	d.control.Lock()
	d.forgetDeparted()
	for _, p := range d.current.Load().pipelines {
		d.leaving[p.name] = p.depart(timeout)
	}
	d.control.Unlock()

	var left queue.Leftover
	var errs []error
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

// forgetDeparted drops the removed pipelines that have stopped, and have said what they left.
func (d *Daemon) forgetDeparted() {
	maps.DeleteFunc(d.leaving, func(_ string, departure *departure) bool { return isClosed(departure.done) })
}

// depart stops the pipeline in the background.
func (p *pipeline) depart(timeout time.Duration) *departure {
	limit, saving := splitTimeout(timeout)
	delivering, hurry := context.WithTimeout(p.daemon.delivering, limit)
	for _, in := range p.parts.Load().inputs {
		in.stop()
	}
	d := &departure{hurry: hurry}
	d.done = background(func() {
		defer hurry()
		d.left, d.err = p.stop(p.untilHeldBack(delivering, limit/4), delivering, saving)
	})
	return d
}

// untilHeldBack returns a context that also ends when the log has taken nothing for a whole period.
// What waits behind a stuck output, in the kernel too, has yet to be filtered, and saving it must
// not be left to the last moment.
func (p *pipeline) untilHeldBack(ctx context.Context, period time.Duration) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for last := (time.Time{}); sleep(ctx, period); {
			oldest := p.local.oldest()
			if !oldest.IsZero() && oldest.Equal(last) {
				return
			}
			last = oldest
		}
	}()
	return ctx
}

// stop delivers until delivering ends, and then saves. The time for saving counts from the end of
// allotted, which may be later.
func (p *pipeline) stop(delivering, allotted context.Context, saving time.Duration) (queue.Leftover, error) {
	parts := p.parts.Load()
	p.drain(delivering, p.durable)
	p.endDelivery()

	closed := background(func() {
		var outputs sync.WaitGroup
		for _, o := range parts.outputs {
			outputs.Go(func() { o.runner.Load().close(delivering) })
		}
		outputs.Wait()
	})
	// Their last answers spare repeats, but one that hangs must not use up the time for saving.
	if !await(delivering, closed) {
		awaitFor(saving/4, closed)
	}

	// Nothing holds the inputs back from here on, so they hand over what the kernel has received.
	p.log.Spill()
	var cutOff error
	if logged := p.logged(); !await(allotted, logged) && !awaitFor(saving*3/4, logged) {
		p.giveUp()
		p.chain.Load().cancel()
		if !awaitFor(patience, logged) || p.cutOff.Load() {
			cutOff = errors.New("an input or a filter did not finish in time, and the events that it held are lost")
		}
	}
	left, err := p.log.Close()
	err = errors.Join(cutOff, err)
	if p.unread.Load() {
		err = errors.Join(errors.New("an input could not be read to its end"), err)
	}
	left.Lost += p.local.takeLost() + p.upstream.takeLost()

	p.awaitComponent(background(func() {
		p.open.Wait()
		p.retireChain(p.chain.Load(), nil)
	}), p.logger)
	<-closed
	p.giveUp()
	for _, o := range parts.outputs {
		o.closeAccounts()
	}
	p.closeAccounts()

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
			r.flush(ctx)
			if !isClosed(logged) && p.log.Refusal() == nil || r.served() {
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
	case s.Unacked > int(r.inHand.Load()):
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
