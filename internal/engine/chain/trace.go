package chain

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/pipeline/pipeline/core/event"
)

// Trace is the way of one event through a chain.
type Trace struct {
	Input json.RawMessage `json:"input"`
	Steps []TraceStep     `json:"steps"`
	// Results are what the event has become. There are none if it was dropped.
	Results []TraceResult `json:"results"`
	// Stopped says which limit has ended the trace early, if one has.
	Stopped string `json:"stopped,omitempty"`
}

// TraceStep is a condition that was tested, or a filter that got an event.
type TraceStep struct {
	// Depth is the number of conditions around the step.
	Depth int `json:"depth"`
	// Event tells the events apart, from 1, once a filter has made several. Before that it is 0.
	Event int `json:"event,omitempty"`

	// Else marks the condition of an else if. Without a condition, the step is the start of an else.
	Else      bool   `json:"else,omitempty"`
	Condition string `json:"condition,omitempty"`
	Matched   bool   `json:"matched,omitempty"`

	// Filter is the filter's label.
	Filter string `json:"filter,omitempty"`
	Type   string `json:"type,omitempty"`
	// Note explains a filter that is not in the config.
	Note string `json:"note,omitempty"`
	// Skipped says why the filter was not run.
	Skipped string `json:"skipped,omitempty"`
	// Failure says why the filter or the condition failed.
	Failure string   `json:"failure,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	Dropped bool     `json:"dropped,omitempty"`
	// Added is the number of new events that the filter made.
	Added int `json:"added,omitempty"`
}

// TraceResult is an event that has passed the whole chain.
type TraceResult struct {
	Event json.RawMessage `json:"event"`
	// Outputs are those whose condition it meets.
	Outputs []string `json:"outputs"`
}

// TraceOptions adjust [Chain.Trace].
type TraceOptions struct {
	// From is the start, or [Chain.Behind] an emitter.
	From Position
	// ReadOnly skips the filters that keep state or reach outside the process.
	ReadOnly bool
	// MaxSize is about the most bytes that the trace may take. 0 is no limit.
	MaxSize int
	// Route, if not nil, returns the outputs of a result.
	Route func(*event.Event) []string
}

var (
	errTraceTooLarge = errors.New("the trace stops here, because it has grown too large: run `pipeline try --trace` for all of it")
	errTraceTooSlow  = errors.New("the trace stops here, because it has taken too long: run `pipeline try --trace` for all of it")
)

// Trace takes the one event of a group through the chain, until ctx ends. It counts nothing.
func (c *Chain) Trace(ctx context.Context, g *Group, options TraceOptions) *Trace {
	e := g.Events[0]
	t := &tracer{
		TraceOptions: options, ctx: ctx, group: g, labels: c.Labels(), numbers: map[*event.Event]int{e: 1}, made: 1,
		elseIfs: map[*step]bool{},
		trace:   &Trace{Input: Snapshot(e), Steps: []TraceStep{}, Results: []TraceResult{}},
	}
	w := walker{group: g, visitor: t}
	w.skip, _ = c.locate(options.From)
	results, err := w.steps(c.plainSteps(), 0, g.Events)
	if err == nil {
		err = t.addResults(results)
	}
	if err != nil {
		t.trace.Stopped = err.Error()
	}
	return t.trace
}

// tracer is the visitor that writes a trace.
type tracer struct {
	TraceOptions
	ctx     context.Context
	group   *Group
	labels  []string
	trace   *Trace
	size    int
	elseIfs map[*step]bool
	numbers map[*event.Event]int
	made    int // how many numbers have been given out
}

func (t *tracer) tested(s *step, depth int, e *event.Event, matched bool, failure string) error {
	return t.add(TraceStep{Depth: depth, Event: t.number(e), Else: t.elseIfs[s], Condition: s.condition.String(), Matched: matched, Failure: failure})
}

func (t *tracer) otherwise(s *step, depth int, e *event.Event) error {
	if s.hasElseIf() {
		t.elseIfs[&s.otherwise[0]] = true
		return nil
	}
	return t.add(TraceStep{Depth: depth, Event: t.number(e), Else: true})
}

func (t *tracer) filter(s *step, depth int, e *event.Event) error {
	f := s.filter
	traced := TraceStep{Depth: depth, Event: t.number(e), Filter: t.labels[s.first], Type: f.kind, Note: f.Note()}
	if why, skipped := f.instance.(Skipped); skipped {
		traced.Skipped = string(why)
	} else if t.ReadOnly {
		traced.Skipped = f.sideEffect()
	}
	if traced.Skipped == "" {
		t.apply(f, e, &traced)
	}
	return t.add(traced)
}

func (t *tracer) apply(f *Filter, e *event.Event, traced *TraceStep) {
	before, made := Snapshot(e), t.group.Len()
	failure, err := f.applyTo(t.ctx, t.group, e)
	if err != nil {
		traced.Failure = "it reported a temporary failure, so a running pipeline would wait and try again: " + shorten(err.Error(), maxReasonSize)
	} else if failure != nil {
		traced.Failure = f.reasonOf(failure)
	}
	left := t.group.Survivors(nil, []*event.Event{e}, made)
	if len(left) == 0 {
		traced.Dropped = true
		return
	}
	traced.Changes = changesBetween(before, Snapshot(left[0]))
	traced.Added = len(left) - 1
	t.numbers[left[0]] = t.numbers[e] // which it may have replaced
	for _, added := range left[1:] {
		t.made++
		t.numbers[added] = t.made
	}
}

func (t *tracer) number(e *event.Event) int {
	if t.made == 1 {
		return 0
	}
	return t.numbers[e]
}

func (t *tracer) add(s TraceStep) error {
	const stepSize, changeSize = 192, 48
	size := stepSize + len(s.Condition) + len(s.Failure)
	for _, change := range s.Changes {
		size += changeSize + len(change.Field) + len(change.Before) + len(change.After)
	}
	if !t.spend(size) {
		return errTraceTooLarge
	}
	t.trace.Steps = append(t.trace.Steps, s)
	if t.ctx.Err() != nil {
		return errTraceTooSlow
	}
	return nil
}

func (t *tracer) addResults(events []*event.Event) error {
	for _, e := range events {
		if t.ctx.Err() != nil {
			return errTraceTooSlow
		}
		result := TraceResult{Event: Snapshot(e), Outputs: []string{}}
		if t.Route != nil {
			result.Outputs = append(result.Outputs, t.Route(e)...)
		}
		if !t.spend(len(result.Event)) {
			return errTraceTooLarge
		}
		t.trace.Results = append(t.trace.Results, result)
	}
	return nil
}

func (t *tracer) spend(size int) bool {
	t.size += size
	return t.MaxSize == 0 || t.size <= t.MaxSize
}
