package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// Reroute is [Log.Replay] for a caller that decides what becomes of each dead letter. It calls route for
// each, and deletes those that route does not keep. It returns how many it has finished with.
//
// After an error the dead letters of the current file are held again, those that were routed too.
func (l *Log) Reroute(ctx context.Context, output string, route func(DeadLetter, *Router) error) (finished int, err error) {
	for _, f := range l.deadLetters.list(output, true) {
		if !l.deadLetters.claim(f) {
			continue
		}
		r := Router{log: l, file: f, batches: map[string]*event.Batch{}, kept: map[string]*event.Batch{}}
		if err := r.run(ctx, route); err != nil {
			l.deadLetters.unclaim(f)
			return finished, fmt.Errorf("replaying dead letters: %w", err)
		}
		finished += int(f.events)
	}
	return finished, nil
}

// Router takes what becomes of a dead letter in [Log.Reroute]. It is valid only during the call that it is given to.
type Router struct {
	log    *Log
	file   deadLetterFile
	letter DeadLetter

	// The batches are on the heap, and are flushed while they are small.
	batches map[string]*event.Batch // by output
	kept    map[string]*event.Batch // by reason
	pending int                     // bytes in both
	used    []string                // the outputs that have been given events
}

// Send queues a copy of an event for one output, without its condition.
func (r *Router) Send(output string, e *event.Event) {
	r.add(r.batches, output, e, (*event.Batch).Append)
}

// Keep stores the dead letter again, with its event and its reason as they were.
func (r *Router) Keep() {
	r.add(r.kept, r.letter.Reason, r.letter.Event, (*event.Batch).AppendNumbered)
}

func (r *Router) run(ctx context.Context, route func(DeadLetter, *Router) error) error {
	l, f := r.log, r.file
	err := l.readFile(f.path, f.size, func(span event.Span, reason string) error {
		for e := range event.Events(span) {
			r.letter = DeadLetter{f.output, reason, time.Unix(0, span.Time).UTC(), e.Offset(), e}
			if err := route(r.letter, r); err != nil {
				return err
			}
			if r.pending < 2*partSize {
				continue
			}
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
		return nil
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

func (r *Router) add(batches map[string]*event.Batch, key string, e *event.Event, appendTo func(*event.Batch, *event.Event)) {
	if batches[key] == nil {
		batches[key] = event.NewBatch(nil)
	}
	before := batches[key].Size()
	appendTo(batches[key], e)
	r.pending += batches[key].Size() - before
}

func (r *Router) flush(ctx context.Context) error {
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
func (r *Router) checkOutputs() error {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	for _, output := range r.used {
		if r.log.queueLocked(output) == nil {
			return fmt.Errorf("a reload removed output %q during the replay: replay again", output)
		}
	}
	return nil
}
