// Package pipeline is the input that takes events from the daemon's other pipelines.
package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/relay"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/bus"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	Address string `toml:"address" required:"true" help:"The name that pipeline outputs send to. Only one input can have it."`
}

// Resources declares the address.
func (s settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.Exclusive, Name: fmt.Sprintf("the address %q", s.Address), Key: "address"}}
}

// BusAddress tells the config which outputs feed this input.
func (s settings) BusAddress() string { return s.Address }

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("pipeline", "Takes events from the pipeline outputs of this daemon's other pipelines.",
		func(s settings) (sdk.Input, error) { return &input{address: s.Address}, nil })
}

type input struct{ address, name string }

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.name = env.Name
	return nil
}

func (in *input) Run(ctx context.Context, s sdk.Sink) error {
	sink := s.(intake.Sink)
	receive := func(ctx context.Context, from string, spans []event.Span, safe func(error)) error {
		batch, err := in.copy(ctx, sink, from, spans)
		if err == nil {
			sink.Emit(batch, safe)
		}
		return err
	}
	s.(bus.Provider).Bus().Listen(ctx, sink.Delivering(), in.address, receive)
	return nil
}

// copy puts the events in one batch, so that a sender which gives up waiting has handed over none.
func (in *input) copy(ctx context.Context, sink sdk.Sink, from string, spans []event.Span) (*event.Batch, error) {
	labeler := relay.NewLabeler(in.name, from)
	size := 0
	events := 0
	for _, span := range spans {
		size += span.PackedSize()
	}
	var last []byte
	var lastTime time.Time
	for e := range event.Events(spans...) {
		if events == 0 || !e.Received().Equal(lastTime) || !bytes.Equal(e.MetadataJSON(), last) {
			size += labeler.Growth()
			last = e.MetadataJSON() // which lies in the span
			lastTime = e.Received()
		}
		events++
	}

	batch, err := sink.NewBatch(ctx, size)
	if refusal, ok := errors.AsType[*accounting.Refusal](err); ok && refusal.Reason == accounting.OversizedEntry {
		if events == 1 {
			return nil, sdk.Permanent(fmt.Errorf("the event is too large for the pipeline at %q: %w", in.address, err))
		}
		return nil, fmt.Errorf("the delivery is too large for the pipeline at %q: lower batch.max_size: %w", in.address, err)
	}
	if err != nil {
		return nil, err
	}
	for e := range event.Events(spans...) {
		labeler.Label(e)
		batch.Append(e)
	}
	return batch, nil
}
