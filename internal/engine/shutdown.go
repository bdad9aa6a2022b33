package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/internal/wait"
)

// minSaveTime is the time that saving gets, however short the shutdown timeout.
const minSaveTime = 2 * time.Second

// splitTimeout keeps the last fifth of a shutdown timeout for saving what is undelivered.
func splitTimeout(timeout time.Duration) (deliverTime, saveTime time.Duration) {
	saveTime = min(timeout/5, 10*time.Second)
	return timeout - saveTime, max(saveTime, minSaveTime)
}

// shutdown is a pipeline being stopped, by [Daemon.Stop] or by a reload that removes it.
//
// The inputs are told to stop at once, and from then on hand over what they have received. When they
// have ended and the filters have seen it all, the emitters make their last events. Once the log has
// taken those, the pipeline is "logged". That goes on in the background through these phases, each of
// which ends as soon as its work is done:
//
//	phase             until                   what changes when it begins
//	1 deliver         the delivery deadline   outputs no longer linger
//	2 closeOutputs    + 1/4 of saveTime       Sink.Delivering ends; outputs finish their writes and close
//	3 saveFiltered    + 1/8 of saveTime       the log takes all it is given, and puts it on disk
//	4 saveUnfiltered  + 5/8 of saveTime       filters stop; the lanes go to disk as they are
//	5 cutOff          the lanes are on disk   Sink.Draining ends, so inputs give up what they still hold
//	6 close                                   the log, the inputs, the filters and the accounts close
//
// Phase 1 also ends early if the outputs stand no chance. Phase 3 then lasts until the deadline too, so
// the time goes to the inputs and the filters. Events are lost only in phase 5, or if the disk fails,
// and either makes the shutdown fail.
type shutdown struct {
	pipeline              *pipeline
	deliverTime, saveTime time.Duration
	deliveryDeadline      context.Context
	saveNow               context.CancelFunc // brings that deadline forward to now
	// firstPhase ends at that deadline, or earlier if the pipeline is found to be held back.
	firstPhase context.Context
	giveUp     context.CancelFunc
	logged     <-chan struct{}
	listeners  map[string]*shutdown // the pipelines that stop with this one, by their inputs' addresses

	done chan struct{} // closed when the next two are set
	left queue.Leftover
	err  error
}

func (p *pipeline) newShutdown(timeout time.Duration, listeners map[string]*shutdown) *shutdown {
	s := &shutdown{pipeline: p, listeners: listeners, done: make(chan struct{})}
	s.deliverTime, s.saveTime = splitTimeout(timeout)
	s.deliveryDeadline, s.saveNow = context.WithTimeout(p.daemon.deliveryDeadline, s.deliverTime)
	s.firstPhase, s.giveUp = context.WithCancel(s.deliveryDeadline)
	return s
}

// start stops the pipeline in the background. If it is removed, nobody waits to report a loss.
func (s *shutdown) start(removed bool) {
	p := s.pipeline
	for _, in := range p.parts.Load().inputs {
		in.stop()
	}
	s.logged = wait.Go(func() {
		p.awaitLogged()
		p.emitLast()
		p.scheduler.awaitEmpty()
	})
	go func() {
		defer close(s.done)
		defer s.saveNow()
		s.run()
		if removed && (s.left.Lost > 0 || s.err != nil) {
			p.logger.ErrorContext(logging.Unlimited(), "the pipeline was removed, and could not save all its events",
				"lost", s.left.Lost, "error", s.err)
		}
	}()
}

func (s *shutdown) run() {
	defer s.giveUp()
	go s.watchForHoldUp(s.firstPhase, s.giveUp)

	s.pipeline.deliver(s.firstPhase, s.logged, s.pipeline.durable)
	s.saveDownstreamNow()
	outputsClosed := s.closeOutputs(s.firstPhase)
	if !s.saveFiltered() && !s.saveUnfiltered() {
		s.cutOff()
	}
	s.close(outputsClosed)
}

// watchForHoldUp calls giveUp if the log takes nothing for a quarter of the time for delivering. What
// waits behind a stuck output, in the kernel too, should not be left to the last moment.
func (s *shutdown) watchForHoldUp(ctx context.Context, giveUp func()) {
	var last time.Time
	for wait.Sleep(ctx, s.deliverTime/4) {
		oldest := s.pipeline.scheduler.local.oldest()
		if !oldest.IsZero() && oldest.Equal(last) {
			giveUp()
		}
		last = oldest
	}
}

// closeOutputs waits for the outputs' last answers, which spare repeats, but does not let one that
// hangs use up the time for saving.
func (s *shutdown) closeOutputs(firstPhase context.Context) <-chan struct{} {
	s.pipeline.endDelivering()
	closed := wait.Go(func() {
		var outputs sync.WaitGroup
		for _, o := range s.pipeline.parts.Load().outputs {
			outputs.Go(func() {
				o.runner.Load().close(firstPhase)
				o.releaseDestinations()
			})
		}
		outputs.Wait()
	})
	if !wait.For(firstPhase, closed) {
		wait.Within(s.saveTime/4, closed)
	}
	return closed
}

// saveFiltered reports whether the pipeline is logged. So does the next phase.
func (s *shutdown) saveFiltered() bool {
	s.pipeline.queues.Spill()
	return wait.For(s.deliveryDeadline, s.logged) || wait.Within(s.saveTime/8, s.logged)
}

func (s *shutdown) saveUnfiltered() bool {
	ctx, cancel := context.WithTimeout(context.Background(), s.saveTime*5/8)
	defer cancel()
	s.pipeline.stopFiltering(s.saveTime / 8)
	return wait.For(ctx, s.logged)
}

// cutOff waits for a slow disk for as long as it takes batches, and for an output's slow condition for as
// long as it takes events.
func (s *shutdown) cutOff() {
	p := s.pipeline
	p.endDraining()
	for {
		oldest, tested := p.scheduler.oldest(), p.conditionsTested.Load()
		if wait.Within(stopTimeout, s.logged) {
			return
		}
		if p.scheduler.oldest().Equal(oldest) && p.conditionsTested.Load() == tested {
			p.cutOff.Store(true)
			return
		}
	}
}

func (s *shutdown) close(outputsClosed <-chan struct{}) {
	p := s.pipeline
	var errs []error
	if p.unread.Load() {
		errs = append(errs, errors.New("an input could not be read to its end"))
	}
	if p.cutOff.Load() {
		errs = append(errs, errors.New("an input, a filter or an output's condition did not finish in time, and the events that it held are lost"))
	}
	left, err := p.queues.Close()
	errs = append(errs, err)
	for _, l := range p.scheduler.lanes {
		lost, _ := l.losses()
		left.Lost += lost
	}

	filters := p.filters.Load()
	filters.chain.Interrupt()
	for _, f := range filters.list {
		p.closeFilter(f, nil)
	}
	p.awaitComponent(wait.Go(p.unclosed.Wait), p.logger)
	<-outputsClosed
	p.endDraining()
	for _, o := range p.parts.Load().outputs {
		o.closeAccounts()
	}
	p.closeAccounts()

	if left.Saved > 0 {
		p.logger.WarnContext(logging.Unlimited(), "events were left undelivered; they are saved, and will be delivered first when the pipeline next starts",
			"events", left.Saved)
	}
	s.left = left
	if err := errors.Join(errs...); err != nil {
		s.err = fmt.Errorf("pipeline %q: %w", p.name, err)
	}
}

// awaitLogged waits until the inputs have ended and the log has all that they emitted.
func (p *pipeline) awaitLogged() {
	p.emitting.Wait()
	p.scheduler.awaitEmpty()
}

// deliver waits until the pipeline is logged and everything is delivered, or until ctx ends. It does
// not wait for an output that can never be written. With skipAbsent, it does not wait either for
// destinations that are plainly away, since what they are owed is safe in the WAL.
func (p *pipeline) deliver(ctx context.Context, logged <-chan struct{}, skipAbsent bool) {
	const absentAfter = time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.queues.Hurry()
	delivered := wait.Go(func() {
		if wait.For(ctx, logged) {
			_ = p.queues.Drained(ctx) // it fails only with ctx, and what is left is counted at the close
		}
	})
	for active := time.Now(); !wait.Within(pollInterval, delivered); {
		delivers, unwritable := false, false
		for _, o := range p.parts.Load().outputs {
			r := o.runner.Load()
			r.flush(ctx)
			delivers = delivers || r.delivers()
			unwritable = unwritable || r.unwritable.Load()
		}
		switch {
		case delivers:
			active = time.Now()
		case unwritable:
			return
		case !wait.IsClosed(logged) && p.queues.Refusal() == nil:
			active = time.Now()
		case skipAbsent && time.Since(active) >= absentAfter:
			return
		}
	}
}
