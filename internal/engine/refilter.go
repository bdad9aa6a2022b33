package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

const (
	// explainedPreviews is for how many failing dead letters a dry run works out the reasons that take real work.
	explainedPreviews = 20
	// maxRemembered is how many dead letters a replay can know again if another output has rejected them too.
	maxRemembered = 100_000
	// maxWarnings bounds the different warnings of a replay.
	maxWarnings = 32
)

// Refiltering says which dead letters go through the filters again.
type Refiltering struct {
	// Output picks those of one output, or all if it is "".
	Output string
	// Preview, if not nil, makes it a dry run, which changes nothing. It is told what would become of each.
	Preview func(Preview) error
}

// Preview is what would become of a dead letter. It is valid only during the call that it is given to.
type Preview struct {
	queue.DeadLetter
	chain.Refiltered
	// Repeat says that the same event has just been replayed as another output's dead letter.
	Repeat bool
}

// Kept reports whether it stays a dead letter: no output wants it, or it was dropped for a doubtful reason.
func (p Preview) Kept() bool {
	return p.DoubtfulDrop || len(p.Events) > 0 && len(slices.Concat(p.Outputs...)) == 0
}

// RefilterCounts says what has become of dead letters that went through the filters again.
type RefilterCounts struct {
	// DeadLetters is how many there were. The next four are among them.
	DeadLetters int `json:"dead_letters"`
	// Failed are those on which a filter failed. They go on, tagged.
	Failed int `json:"failed"`
	// Dropped are those that a filter dropped, and that were deleted.
	Dropped int `json:"dropped"`
	// Repeats are those whose event another output had rejected too. It was replayed once.
	Repeats int `json:"repeats"`
	// Kept are those that are still dead letters.
	Kept int `json:"kept"`
	// KeptDropped are those of Kept that a filter dropped. No output wants the others.
	KeptDropped int `json:"kept_dropped"`
	// Queued is the number of events for each output.
	Queued map[string]int `json:"queued"`
	// Warnings has the number of dead letters that each warning is about.
	Warnings map[string]int `json:"warnings,omitempty"`
}

// Refilter sends dead letters through the pipeline's present filters and conditions. [routes.forDeadLetter] says which
// outputs get them. It returns once they are queued, and they are deleted once they are synced to the WAL or
// delivered. After an error only DeadLetters is set, to those that were finished. The others are kept.
func (d *Daemon) Refilter(ctx context.Context, pipeline string, options Refiltering) (RefilterCounts, error) {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return RefilterCounts{}, err
	}
	if !d.Ready() {
		return RefilterCounts{}, errNotRunning
	}
	if !p.refiltering.TryLock() {
		return RefilterCounts{}, fmt.Errorf("the dead letters of pipeline %q are already being replayed through the filters: wait until that has finished", p.name)
	}
	defer p.refiltering.Unlock()
	r := &refilterRun{Refiltering: options, pipeline: p, ctx: ctx, group: chain.NewGroup(), stored: event.NewBatch(nil)}
	r.counts.Queued = map[string]int{}
	r.counts.Warnings = map[string]int{}
	r.replayed = map[eventID]struct{}{}
	defer r.group.Free()
	finished := 0
	if options.Preview != nil {
		err = p.queues.DeadLetters(options.Output, r.preview)
	} else {
		finished, err = p.queues.Reroute(ctx, options.Output, r.reroute)
	}
	if err != nil {
		return RefilterCounts{DeadLetters: finished}, err
	}
	return r.counts, p.checkDeadLetterOutput(options.Output, r.counts.DeadLetters)
}

// eventID is the same for the dead letters that several outputs have made of one event.
type eventID [16]byte

func idOf(deadLetter queue.DeadLetter) eventID {
	text := binary.BigEndian.AppendUint64(nil, deadLetter.Offset)
	text = binary.BigEndian.AppendUint64(text, uint64(deadLetter.Event.Received().UnixNano()))
	sum := sha256.Sum256(deadLetter.Event.AppendJSON(text))
	return eventID(sum[:len(eventID{})])
}

// refilterRun is one call of [Daemon.Refilter]. It works on the caller's goroutine, one event at a time.
type refilterRun struct {
	Refiltering
	pipeline *pipeline
	ctx      context.Context
	group    *chain.Group
	stored   *event.Batch // a copy of the dead letter at hand
	counts   RefilterCounts
	replayed map[eventID]struct{}

	filters *chain.Refilter
	parts   *parts
	routes  routes // of parts
}

func (r *refilterRun) reroute(deadLetter queue.DeadLetter, router *queue.Rerouter) error {
	defer r.group.Reset() // so that no scratch memory is held while a queue is waited for
	result, err := r.filter(deadLetter)
	if err != nil {
		return err
	}
	r.group.Commit()
	if result.Kept() {
		router.Keep()
	}
	for i, e := range result.Events {
		for _, output := range result.Outputs[i] {
			router.Send(output, e)
		}
	}
	return nil
}

func (r *refilterRun) preview(deadLetter queue.DeadLetter) error {
	defer r.group.Reset()
	result, err := r.filter(deadLetter)
	if err != nil {
		return err
	}
	r.Block(r.group, func() { err = r.Preview(result) }) // its reader may be slow
	return err
}

// filter leaves the events in the group, and counts the result.
func (r *refilterRun) filter(deadLetter queue.DeadLetter) (Preview, error) {
	if parts := r.pipeline.parts.Load(); parts != r.parts {
		r.parts = parts
		r.routes = r.pipeline.routes()
	}
	result, id := Preview{DeadLetter: deadLetter}, idOf(deadLetter)
	_, trimmed := r.routes.trimming(deadLetter)
	if _, replayed := r.replayed[id]; replayed && !trimmed {
		result.Repeat = true
		r.counts.add(result)
		return result, nil
	}
	var err error
	result.Refiltered, err = r.runFilters(deadLetter.Event, r.routes.forDeadLetter(deadLetter))
	if err != nil {
		return result, err
	}
	if trimmed && result.LacksSource {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"Output %q has `fields`, and its dead letters hold only those. Add the filter's field to them, so that later ones can be repaired.", deadLetter.Output))
	}
	if !trimmed && !result.Kept() && len(r.replayed) < maxRemembered {
		r.replayed[id] = struct{}{}
	}
	r.counts.add(result)
	return result, nil
}

// runFilters starts again with the new filters if a reload has closed one under it.
func (r *refilterRun) runFilters(e *event.Event, route func(*event.Event) []string) (chain.Refiltered, error) {
	p, dryRun := r.pipeline, r.Preview != nil
	r.stored.Reset()
	r.stored.Append(e)
	for {
		if err := r.ctx.Err(); err != nil {
			return chain.Refiltered{}, err
		}
		if p.delivering.Err() != nil {
			return chain.Refiltered{}, errors.New("the pipeline is stopping")
		}
		current := p.filters.Load().chain
		if r.filters == nil || r.filters.Chain() != current {
			r.filters = current.NewRefilter(r, dryRun)
		}
		r.group.Reset()
		r.group.Bound(p.daemon.scratch)
		s := newSegment(r.stored, chain.Position{})
		s.read(r.group, s.next, 1, groupBytes)
		result, err := r.filters.Run(r.group, dryRun && r.counts.Failed < explainedPreviews, route)
		if err == nil || p.filters.Load().chain == current {
			return result, err
		}
	}
}

func (c *RefilterCounts) add(result Preview) {
	c.DeadLetters++
	switch {
	case result.Repeat:
		c.Repeats++
	case result.DoubtfulDrop:
		c.Kept++
		c.KeptDropped++
	case result.Kept():
		c.Kept++
	case len(result.Events) == 0:
		c.Dropped++
	case len(result.Failures) > 0:
		c.Failed++
	}
	for _, warning := range result.Warnings {
		if c.Warnings[warning] > 0 || len(c.Warnings) < maxWarnings {
			c.Warnings[warning]++
		}
	}
	for _, output := range slices.Concat(result.Outputs...) {
		c.Queued[output]++
	}
}

// Calling implements [chain.Worker].
func (*refilterRun) Calling(*chain.Filter) {}

// Block implements [chain.Worker], as [task.Block] does. The group gives up the daemon's scratch memory
// first: the pipeline's own task may be inside the same filter, and waiting for that.
func (r *refilterRun) Block(g *chain.Group, fn func()) {
	parked := r.pipeline.park(g, accounting.Overdraft)
	g.Bound(r.pipeline.blockedScratch)
	fn()
	parked.resume()
}
