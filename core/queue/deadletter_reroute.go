package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// Reroute is [Log.Replay] for a caller that decides what becomes of each dead letter. It calls route for
// each of an output's dead letters, or for all if output is "". route may send events to any outputs, and
// may keep the dead letter. One that it does not keep is deleted, once what was sent is safe.
//
// It works a file at a time, and returns how many dead letters were in the files that it has finished. After
// an error, all of the current file's dead letters stay, including those that were routed.
func (l *Log) Reroute(ctx context.Context, output string, route func(DeadLetter, *Rerouter) error) (finished int, err error) {
	for _, f := range l.deadLetters.list(output, true) {
		if !l.deadLetters.claim(f) {
			continue
		}
		r := Rerouter{log: l, file: f, batches: map[string]*event.Batch{}, kept: map[string]*event.Batch{}}
		if err := r.run(ctx, route); err != nil {
			l.deadLetters.unclaim(f)
			return finished, fmt.Errorf("replaying dead letters: %w", err)
		}
		finished += int(f.events)
	}
	return finished, nil
}

// Rerouter is how the function given to [Log.Reroute] says what becomes of one dead letter. It is valid
// only until that function returns.
type Rerouter struct {
	log    *Log
	file   deadLetterFile
	letter DeadLetter

	// The batches are on the heap, and are flushed while they are small.
	batches map[string]*event.Batch // by output
	kept    map[string]*event.Batch // by reason
	pending int                     // bytes in both
	used    []string                // the outputs that have been given events
}

// Send queues a copy of an event for one output, whether or not that output's When selects it.
func (r *Rerouter) Send(output string, e *event.Event) {
	r.add(r.batches, output, e, (*event.Batch).Append)
}

// Keep stores the dead letter again, with its event and its reason as they were.
func (r *Rerouter) Keep() {
	r.add(r.kept, r.letter.Reason, r.letter.Event, (*event.Batch).AppendNumbered)
}

func (r *Rerouter) run(ctx context.Context, route func(DeadLetter, *Rerouter) error) error {
	l, f := r.log, r.file
	err := l.visitDeadLetters(f, func(letter DeadLetter) error {
		r.letter = letter
		if err := route(letter, r); err != nil {
			return err
		}
		if r.pending < 2*partSize {
			return nil
		}
		return r.flush(ctx)
	})
	if err == nil {
		err = r.flush(ctx)
	}
	if err == nil {
		err = r.checkOutputs()
	}
	if err != nil {
		return err
	}
	return l.append(ctx, Entry{AwaitDelivery: true, Safe: func(err error) { l.endReplay(f, err) }}, f.output)
}

func (r *Rerouter) add(batches map[string]*event.Batch, key string, e *event.Event, appendTo func(*event.Batch, *event.Event)) {
	if batches[key] == nil {
		batches[key] = event.NewBatch(nil)
	}
	before := batches[key].Size()
	appendTo(batches[key], e)
	r.pending += batches[key].Size() - before
}

func (r *Rerouter) flush(ctx context.Context) error {
	for _, output := range slices.Sorted(maps.Keys(r.batches)) {
		if !slices.Contains(r.used, output) {
			r.used = append(r.used, output)
		}
		if err := r.log.requeueBatch(ctx, r.batches[output], output); err != nil {
			return err
		}
	}
	for reason, batch := range r.kept {
		err := r.log.deadLetters.addBack(r.file.output, func(write func(event.Span, string) error) error { return write(batch.Span(), reason) })
		if err != nil {
			return err
		}
	}
	clear(r.batches)
	clear(r.kept)
	r.pending = 0
	return nil
}

// checkOutputs fails if a reload has removed an output meanwhile, whose events nobody would deliver.
func (r *Rerouter) checkOutputs() error {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	for _, output := range r.used {
		if r.log.queueLocked(output) == nil {
			return fmt.Errorf("a reload removed output %q during the replay: replay again", output)
		}
	}
	return nil
}
