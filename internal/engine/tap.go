package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/expression"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Stage is a place where events can be sampled.
type Stage string

// The stages.
const (
	StageInput    Stage = "input"    // as received
	StageFiltered Stage = "filtered" // as logged
	StageOutput   Stage = "output"   // as delivered, after `when` and `fields`
)

const (
	maxTaps = 8
	// tapBacklog bounds the bytes that a tap holds for a slow reader, and so the size of an event.
	tapBacklog = 128 << 10
	// tapEffort is the time in each second that a tap may take from its pipeline.
	tapEffort = 20 * time.Millisecond
)

// Tap says which events to sample.
type Tap struct {
	Stage Stage
	// Output picks one output at StageOutput, or all if it is "".
	Output string
	When   expression.Expression
	// Rate is the most events a second.
	Rate int
	// Metadata adds "@metadata" to each event.
	Metadata bool
}

// Tap calls send with lines of JSON until ctx or the pipeline ends, or send fails. It calls it with
// none as soon as it has begun. Events are skipped rather than slow the pipeline.
func (d *Daemon) Tap(ctx context.Context, pipeline string, options Tap, send func(lines []byte) error) error {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return err
	}
	if !slices.Contains([]Stage{StageInput, StageFiltered, StageOutput}, options.Stage) {
		return fmt.Errorf("%q is not a stage: use input, filtered or output", options.Stage)
	}
	if options.Output != "" {
		if _, err := p.output(options.Output); err != nil {
			return err
		}
	}
	defer d.taps.Add(-1)
	if d.taps.Add(1) > maxTaps {
		return fmt.Errorf("%d taps are already open, which is the limit: close one", maxTaps)
	}
	t := &tap{Tap: options, filled: make(chan struct{}, 1)}
	p.taps.update(func(open []*tap) []*tap { return append(open, t) })
	defer p.taps.update(func(open []*tap) []*tap { return slices.DeleteFunc(open, func(o *tap) bool { return o == t }) })
	for lines := []byte(nil); ; lines = t.swap(lines[:0]) {
		if err := send(lines); err != nil {
			return err
		}
		select {
		case <-t.filled:
		case <-ctx.Done():
			return nil
		case <-p.draining.Done():
			return errors.New("the pipeline has stopped")
		}
	}
}

// taps are those open on a pipeline. With none, sampling costs one atomic load a batch.
type taps struct {
	mu   sync.Mutex
	open atomic.Pointer[[]*tap]
}

func (ts *taps) list() []*tap {
	if open := ts.open.Load(); open != nil {
		return *open
	}
	return nil
}

func (ts *taps) update(change func([]*tap) []*tap) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	open := change(slices.Clone(ts.list()))
	ts.open.Store(&open)
}

func (ts *taps) offer(stage Stage, events []*event.Event) {
	for _, t := range ts.list() {
		if t.Stage == stage {
			t.sample(slices.Values(events))
		}
	}
}

// offerUnfiltered offers a batch that goes to the log as it came.
func (ts *taps) offerUnfiltered(batch *event.Batch) {
	for _, t := range ts.list() {
		if t.Stage != StageOutput {
			t.sample(event.Events(batch.Span()))
		}
	}
}

func (ts *taps) offerDelivery(output string, d *sdk.Delivery) {
	for _, t := range ts.list() {
		if t.Stage == StageOutput && (t.Output == "" || t.Output == output) && d.ID.Attempt == 1 {
			t.sample(d.Events())
		}
	}
}

type tap struct {
	Tap
	filled chan struct{}

	mu     sync.Mutex
	lines  []byte
	second time.Time // when the one that taken and spent count began
	taken  int
	spent  time.Duration
}

var metadataPath = event.PathOf("@metadata")

func (t *tap) sample(events iter.Seq[*event.Event]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	start := time.Now()
	if start.Sub(t.second) >= time.Second {
		t.second, t.taken, t.spent = start, 0, 0
	}
	if t.taken >= t.Rate || t.spent >= tapEffort {
		return
	}
	for e := range events {
		if len(t.lines)+e.Size() <= tapBacklog && t.When.Match(e) {
			t.add(e)
		}
		if t.taken >= t.Rate || t.spent+time.Since(start) >= tapEffort {
			break
		}
	}
	t.spent += time.Since(start)
}

func (t *tap) add(e *event.Event) {
	start := len(t.lines)
	t.lines = e.AppendJSON(t.lines)
	if metadata := e.Get(metadataPath); t.Metadata && metadata.Exists() {
		t.lines = t.lines[:len(t.lines)-1]
		if len(t.lines)-start > len("{") {
			t.lines = append(t.lines, ',')
		}
		t.lines = append(metadata.AppendJSON(append(t.lines, `"@metadata":`...)), '}')
	}
	t.lines = append(t.lines, '\n')
	t.taken++
	select {
	case t.filled <- struct{}{}:
	default:
	}
}

func (t *tap) swap(empty []byte) (lines []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines, t.lines = t.lines, empty
	return lines
}
