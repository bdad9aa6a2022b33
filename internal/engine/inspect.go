package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/internal/wait"
)

const (
	// MaxTraceLine is the most bytes that [Daemon.Trace] takes.
	MaxTraceLine = 64 << 10
	maxTraceSize = 512 << 10
	// inspectionTime is how long a trace or an explanation may wait for its turn, and then take.
	inspectionTime = 2 * time.Second
)

var (
	// ErrBadTrace is wrapped by the error for a line that cannot be traced.
	ErrBadTrace = errors.New("the line cannot be traced")
	// ErrBusy means that another trace or explanation is taking long.
	ErrBusy = errors.New("another event is being traced or explained: try again in a moment")
)

// inspector runs what people ask about the running filters. It takes one request at a time, so that all of
// them together use one processor and one group's scratch memory at most.
type inspector struct {
	turn    chan struct{} // full while a request is worked on
	scratch *event.Allowance
}

func newInspector() *inspector {
	return &inspector{turn: make(chan struct{}, 1), scratch: event.NewAllowance(0)}
}

// start runs work in the background once it has the turn. A filter cannot be interrupted, so work may
// outlast whoever asked for it, and keeps the turn until it ends.
func (i *inspector) start(ctx context.Context, work func()) (done <-chan struct{}, err error) {
	patience := time.NewTimer(inspectionTime)
	defer patience.Stop()
	select {
	case i.turn <- struct{}{}:
	case <-patience.C:
		return nil, ErrBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return wait.Go(func() {
		defer func() { <-i.turn }()
		work()
	}), nil
}

// FilterFailures returns the latest events that a filter has failed on, newest first, each with the reason.
func (d *Daemon) FilterFailures(ctx context.Context, pipeline, label string) ([]chain.Sample, error) {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return nil, err
	}
	filters := p.filters.Load()
	labels := filters.chain.Labels()
	i := slices.Index(labels, label)
	if i < 0 {
		return nil, fmt.Errorf("%w filter as %q in pipeline %q; %s", ErrUnknown, label, p.name, settings.SuggestOrRefer(label, labels, "`pipeline status`"))
	}
	f := filters.list[i]
	done, err := d.inspector.start(ctx, f.ExplainSamples)
	if err != nil {
		return nil, err
	}
	wait.All(ctx, inspectionTime, []<-chan struct{}{done})
	return f.Samples(), nil
}

// Trace takes a line through a pipeline's running filters, and says what each does. The line is a JSON
// object, or else a message from the pipeline's first input. Nothing is counted, changed or delivered: filters
// that keep state or reach outside the process are skipped.
func (d *Daemon) Trace(ctx context.Context, pipeline string, line []byte, asJSON bool) (*chain.Trace, error) {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return nil, err
	}
	batch, err := p.tracedBatch(line, asJSON)
	if err != nil {
		return nil, err
	}
	var trace *chain.Trace
	done, err := d.inspector.start(ctx, func() { trace = p.trace(ctx, batch) })
	if err != nil {
		return nil, err
	}
	// A trace that is out of time ends at its next step, and is worth a short wait.
	if !wait.All(ctx, 2*inspectionTime, []<-chan struct{}{done}) {
		return nil, fmt.Errorf("a filter has not finished with the line within %s: run `pipeline try --trace` on it", 2*inspectionTime)
	}
	return trace, nil
}

func (p *pipeline) tracedBatch(line []byte, asJSON bool) (*event.Batch, error) {
	if len(line) > MaxTraceLine {
		return nil, fmt.Errorf("%w: it is longer than %d KiB; run `pipeline try --trace` on it", ErrBadTrace, MaxTraceLine>>10)
	}
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	batch := event.NewBatch(nil)
	switch inputs := p.parts.Load().inputs; {
	case len(line) == 0:
		return nil, fmt.Errorf("%w: it is empty", ErrBadTrace)
	case asJSON && event.ParseJSON(line).Kind() != event.Object:
		return nil, fmt.Errorf("%w: it is not a JSON object; trace it as text instead", ErrBadTrace)
	case asJSON:
		batch.AppendJSON(line)
	default:
		if len(inputs) > 0 {
			batch.SetDefaultMetadata(inputs[0].metadata)
		}
		batch.AppendLine(line, 0)
	}
	return batch, nil
}

func (p *pipeline) trace(ctx context.Context, batch *event.Batch) *chain.Trace {
	ctx, cancel := context.WithTimeout(ctx, inspectionTime)
	defer cancel()
	g := chain.NewGroup()
	defer g.Free()
	g.Bound(p.daemon.inspector.scratch)
	s := newSegment(batch, chain.Position{})
	s.read(g, s.next, 1, groupBytes)
	options := chain.TraceOptions{ReadOnly: true, MaxSize: maxTraceSize, Route: p.routes().matching}
	return p.filters.Load().chain.Trace(ctx, g, options)
}
