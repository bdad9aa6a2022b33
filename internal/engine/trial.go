package engine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
)

// Trial runs events through a pipeline's filters alone, as `pipeline test` does.
type Trial struct {
	pipeline *pipeline
	chain    *chain
}

// NewTrial opens the pipeline's filters, and nothing else.
func NewTrial(ctx context.Context, c *config.Config, settings *config.Pipeline, log *slog.Logger) (*Trial, error) {
	p := New(c, Options{Log: log}).newPipeline(settings)
	var opened []*config.Filter
	for _, f := range leaves(settings.Filters) {
		if err := openComponent(ctx, f.Instance, "filter", p.env("filter", f.Name)); err != nil {
			p.retireChain(newChain(opened, nil, p.logger), nil)
			return nil, err
		}
		opened = append(opened, f)
	}
	return &Trial{p, newChain(settings.Filters, nil, p.logger)}, nil
}

// Filter returns what would be logged for a batch. If ctx ends first, the trial is over.
func (t *Trial) Filter(ctx context.Context, batch *event.Batch) (*event.Batch, error) {
	defer context.AfterFunc(ctx, t.chain.cancel)()
	s, reader := new(scratch), batch.Span().Reader()
	for e := reader.Next(&s.group); e != nil; e = reader.Next(&s.group) {
		s.events = append(s.events, e)
	}
	if !t.chain.filter(s) {
		return nil, errors.New("a filter did not answer in time")
	}
	result := event.NewBatch(nil)
	for _, e := range s.events {
		result.Append(e)
	}
	return result, nil
}

// Close closes the filters.
func (t *Trial) Close() { t.pipeline.retireChain(t.chain, nil) }
