package chain

import (
	"context"
	"errors"

	"github.com/pipeline/pipeline/core/event"
)

// walker takes a group through a chain as [run] does, but one event and one step at a time, and without
// gates. It is for when somebody looks at each step, and speed matters little.
type walker struct {
	group   *Group
	visitor visitor
	skip    int // how many of the chain's filters come before the emitter of the events, and that one
}

// visitor is what a walker does at each step. depth is the number of conditions around the step. An error
// ends the walk.
type visitor interface {
	// tested is told a condition's result, and why it has none if failure is not empty.
	tested(s *step, depth int, e *event.Event, matched bool, failure string) error
	// otherwise is told of an event that is about to enter a step's else.
	otherwise(s *step, depth int, e *event.Event) error
	// filter gives an event to a step's filter. It need not call [event.Group.Survivors].
	filter(s *step, depth int, e *event.Event) error
}

// steps returns what the steps make of the events.
func (w *walker) steps(steps []step, depth int, events []*event.Event) ([]*event.Event, error) {
	for i := range steps {
		s := &steps[i]
		if len(events) == 0 || w.skip > 0 && s.end <= w.skip {
			continue
		}
		made := w.group.Len()
		if err := w.step(s, depth, events); err != nil {
			return nil, err
		}
		events = w.group.Survivors(nil, events, made)
	}
	return events, nil
}

func (w *walker) step(s *step, depth int, events []*event.Event) error {
	chosen, others, err := w.choose(s, depth, events)
	if err != nil {
		return err
	}
	inner := depth
	if s.condition != nil {
		inner++
	}
	if s.filter != nil {
		for _, e := range chosen {
			if err := w.visitor.filter(s, inner, e); err != nil {
				return err
			}
		}
		return nil
	}
	if _, err := w.steps(s.then, inner, chosen); err != nil {
		return err
	}
	if len(s.otherwise) == 0 {
		return nil
	}
	for _, e := range others {
		if err := w.visitor.otherwise(s, depth, e); err != nil {
			return err
		}
	}
	if s.hasElseIf() {
		inner = depth
	}
	_, err = w.steps(s.otherwise, inner, others)
	return err
}

func (s *step) hasElseIf() bool {
	return len(s.otherwise) == 1 && s.otherwise[0].filter == nil && s.otherwise[0].condition != nil
}

func (w *walker) choose(s *step, depth int, events []*event.Event) (chosen, others []*event.Event, err error) {
	switch holdsEmitter := s.first < w.skip; {
	case s.condition == nil, holdsEmitter && w.skip <= s.middle:
		return events, nil, nil
	case holdsEmitter:
		return nil, events, nil
	}
	for _, e := range events {
		w.group.WatchFailures(1)
		matched := false
		if panicked := protect(func() { matched = s.condition.Match(e) }); panicked != nil {
			e.Fail(func() string { return "the condition panicked: " + panicked.Error() }, panicTag)
		}
		var failure string
		if _, explained := w.group.Failures(); len(explained) > 0 {
			failure = explained[0].Reason
		}
		if err := w.visitor.tested(s, depth, e, matched, failure); err != nil {
			return nil, nil, err
		}
		if matched {
			chosen = append(chosen, e)
		} else {
			others = append(others, e)
		}
	}
	return chosen, others, nil
}

// applyTo gives the filter one event of a group, and counts nothing. failure is nil if all went well.
func (f *Filter) applyTo(ctx context.Context, g *Group, e *event.Event) (failure *event.Failure, err error) {
	g.WatchFailures(1)
	_, err = f.apply(ctx, []*event.Event{e}, 1)
	if recovered, panicked := errors.AsType[*panicError](err); panicked {
		tagAndKeep(e, recovered)
		err = nil
	}
	if _, explained := g.Failures(); len(explained) > 0 {
		failure = &explained[0]
	}
	return failure, err
}

// reasonOf returns a failure's reason. It works that out if the filter has left it for later.
func (f *Filter) reasonOf(failure *event.Failure) string {
	if failure.Reason == "" {
		return f.explain(failure.Event)
	}
	return shorten(failure.Reason, maxReasonSize)
}

// sideEffect says why the filter cannot be called without somebody noticing, or returns "" if it can.
func (f *Filter) sideEffect() string {
	switch {
	case f.network:
		return "it uses the network"
	case f.serial:
		return "it keeps state, which this must not change"
	case f.kind == "plugin":
		return "it runs in a plugin"
	case f.blocking:
		return "it waits for something outside the pipeline"
	}
	return ""
}

// Skipped takes the place of a filter that is not to run. Its text says why.
type Skipped string

// Filter implements sdk.Filter, and changes nothing.
func (Skipped) Filter(context.Context, []*event.Event) error { return nil }
