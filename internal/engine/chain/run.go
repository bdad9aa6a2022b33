package chain

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/wait"
)

// Worker is the goroutine that runs a chain.
type Worker interface {
	// Calling says which filter has the group now.
	Calling(f *Filter)
	// Block calls fn, which waits for something other than the CPU. No other pipeline may be held
	// up meanwhile.
	Block(g *Group, fn func())
}

// Outcome says what has become of a group.
type Outcome int

const (
	// Filtered means that the group's events are the result.
	Filtered Outcome = iota
	// Split means that a filter panicked on one of several events, or that they outgrew their scratch
	// memory together. Read each of them again into a group of its own, with [Group.Retry] set.
	Split
	// Interrupted means that the chain was retired first. Read the group again if it is
	// [Group.Repeatable], and else go on with its [Group.Remainders].
	Interrupted
)

// RunParallel takes a group through the parallel part, so that [Chain.Run] has only the rest to do. It
// never waits: it reports false if there was any trouble, and the group must then be thrown away.
func (c *Chain) RunParallel(g *Group, w Worker) bool {
	g.read = len(g.Events)
	r := c.newRun(g, w)
	r.impatient = true
	g.pastParallel = r.steps(c.steps[:c.cut], &g.Events) == Filtered
	return g.pastParallel
}

// Run takes a group from a position to the end of the chain.
func (c *Chain) Run(g *Group, from Position, w Worker) Outcome {
	r := c.newRun(g, w)
	if g.pastParallel {
		return r.steps(c.steps[c.cut:], &g.Events)
	}
	g.read = len(g.Events)
	r.skip, r.emitted = c.locate(from)
	return r.steps(c.steps, &g.Events)
}

// run is one group's way through a chain.
type run struct {
	chain     *Chain
	group     *Group
	worker    Worker
	skip      int  // how many of the chain's filters the events have passed already
	emitted   bool // by the last of those
	impatient bool // a filter's failure ends the run
	sampled   bool // it is one of the runs in which every call is timed
}

func (c *Chain) newRun(g *Group, w Worker) run {
	g.began = time.Now()
	return run{chain: c, group: g, worker: w, sampled: rand.N(timedOneIn) == 0}
}

// steps replaces events with what the steps make of them, also if it ends early.
func (r *run) steps(steps []step, events *[]*event.Event) Outcome {
	g := r.group
	for i := range steps {
		s := &steps[i]
		if len(*events) == 0 {
			break
		}
		if r.skip > 0 && s.end <= r.skip {
			continue
		}
		before, made, tallied := *events, g.Len(), len(g.tallies)
		outcome := r.step(s, before)
		if s.filter != nil && len(g.tallies) > tallied {
			*events, g.tallies[tallied].dropped = g.survivors(before, made)
		} else {
			*events = g.Survivors(g.newList(), before, made)
		}
		g.recycle(before)
		if outcome != Filtered {
			return outcome
		}
		if g.Overflowed() && g.read > 1 && !g.seenBySerial {
			return Split
		}
	}
	return Filtered
}

func (r *run) step(s *step, events []*event.Event) Outcome {
	if s.filter != nil && s.condition == nil {
		return r.filter(s, events)
	}
	if s.dispatcher != nil && r.skip <= s.first { // or else the events may be in the middle of one of its steps
		return r.dispatch(s, events)
	}
	g := r.group
	chosen, others := g.newList(), g.newList()
	switch holdsEmitter := r.emitted && s.first < r.skip; {
	case s.condition == nil, holdsEmitter && r.skip <= s.middle:
		chosen = append(chosen, events...)
	case holdsEmitter:
		others = append(others, events...)
	default:
		g.WatchFailures(1)
		r.choose(s, events, &chosen, &others)
		r.tallyCondition(s.condition, others)
	}
	var outcome Outcome
	if s.filter != nil {
		outcome = r.filter(s, chosen)
	} else {
		outcome = r.steps(s.then, &chosen)
		if outcome == Filtered {
			outcome = r.steps(s.otherwise, &others)
		}
	}
	g.recycle(chosen)
	g.recycle(others)
	return outcome
}

// choose sorts events by a step's condition. One on which it panics counts as not matching.
func (r *run) choose(s *step, events []*event.Event, chosen, others *[]*event.Event) {
	for {
		recovered, ok := errors.AsType[*panicError](match(s.condition, events[len(*chosen)+len(*others):], chosen, others))
		if !ok {
			return
		}
		guilty := events[len(*chosen)+len(*others)]
		guilty.Tag(panicTag)
		*others = append(*others, guilty)
		if s.first < s.end {
			r.chain.filters[s.first].history.panics.Add(1)
		}
		recovered.log(r.chain.logger.With("condition", s.condition.String()), "a condition panicked; the event continues with the tag "+panicTag)
	}
}

func match(condition config.Condition, events []*event.Event, chosen, others *[]*event.Event) (err error) {
	defer recoverInto(&err)
	for _, e := range events {
		if condition.Match(e) {
			*chosen = append(*chosen, e)
		} else {
			*others = append(*others, e)
		}
	}
	return nil
}

// filter calls a step's filter until it has taken all the events.
func (r *run) filter(s *step, events []*event.Event) Outcome {
	f, g := s.filter, r.group
	if len(events) == 0 {
		return Filtered
	}
	g.WatchFailures(g.samplesWanted(f))
	done, failures := 0, 0
	for done < len(events) && r.chain.calls.Err() == nil {
		each := len(events) - done
		if r.oneAtATime(f) {
			each = 1
		}
		n, err := r.call(f, events[done:], each)
		done += n
		recovered, panicked := errors.AsType[*panicError](err)
		if n > 0 || panicked {
			g.seenBySerial = g.seenBySerial || f.serial
			g.seenByBlocking = g.seenByBlocking || f.blocking
			f.noteSuccess()
			failures = 0
		}
		if panicked {
			f.hasPanicked.Store(true)
			f.history.countPanic(each, g.Retry)
			recovered.log(f.logger, "a filter panicked; the event continues with the tag "+panicTag)
			if each > 1 && !g.seenBySerial {
				return Split
			}
			for _, suspect := range events[done : done+each] {
				tagAndKeep(suspect, recovered)
			}
			done += each
		} else if err != nil {
			failures++
			if !r.backOff(f, err, failures, events[min(done, len(events)-1)]) {
				break
			}
		}
	}
	g.tallyFilter(f, done)
	if done == len(events) {
		return Filtered
	}
	g.stop = stop{chain: r.chain, filter: s.end - 1}
	if done > 0 {
		g.stop.next = events[done]
	}
	return Interrupted
}

// oneAtATime reports whether a panic must be pinned on its event at once, since the group cannot be
// read again. A blocking filter pays for each call, so it is trusted until it has panicked.
func (r *run) oneAtATime(f *Filter) bool {
	g := r.group
	if f.blocking && !f.hasPanicked.Load() {
		return false
	}
	return g.Retry || g.seenBySerial || f.serial
}

func (r *run) call(f *Filter, events []*event.Event, each int) (int, error) {
	r.worker.Calling(f)
	if f.blocking {
		return r.callBlocking(f, events, each)
	}
	weight := r.timeWeight(f, len(events))
	if weight == 0 {
		return f.apply(r.chain.calls, events, each)
	}
	began := time.Now()
	done, err := f.apply(r.chain.calls, events, each)
	took := time.Since(began)
	f.history.time.Add(int64(took * weight))
	f.noteCost(took / time.Duration(r.group.read))
	return done, err
}

func (r *run) callBlocking(f *Filter, events []*event.Event, each int) (done int, err error) {
	ctx := r.chain.calls
	waited := r.block(func() { done, err = f.apply(ctx, events, each) })
	f.history.time.Add(int64(waited))
	f.noteCost(waited / time.Duration(r.group.read))
	return done, err
}

// backOff waits after a filter's error, and reports whether to try again. first is the event that is next.
func (r *run) backOff(f *Filter, err error, failures int, first *event.Event) (again bool) {
	retired := r.chain.retired
	if r.impatient || retired.Err() != nil || f.active.Err() != nil {
		return false
	}
	f.noteFailure(err, first)
	r.block(func() { again = wait.Sleep(retired, wait.Backoff(failures)) })
	return again
}

func (r *run) block(fn func()) time.Duration {
	began := time.Now()
	r.worker.Block(r.group, fn)
	waited := time.Since(began)
	r.group.Waited += waited
	return waited
}
