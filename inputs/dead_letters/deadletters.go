// Package deadletters is the input that takes the events which a pipeline's outputs have rejected.
package deadletters

import (
	"context"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/relay"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const pollInterval = time.Second

type settings struct {
	Pipeline string `toml:"pipeline" required:"true" help:"The pipeline of this daemon whose dead letters to take. If it is the input's own, only those that it has at the start are taken."`
}

// DeadLettersOf lets the config check that there is such a pipeline.
func (s settings) DeadLettersOf() string { return s.Pipeline }

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	spec := sdk.NewSpec("dead_letters", "Takes a pipeline's dead letters as they come, and deletes them once they are safe.",
		func(s settings) (sdk.Input, error) { return &input{from: s.Pipeline}, nil })
	spec.Defaults = map[string]string{"ack": "delivered"}
	return spec
}

type input struct {
	from string
	env  sdk.Env
}

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.env = env
	return nil
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	t := &taker{ctx: ctx, sink: sink, labeler: relay.NewLabeler(in.env.Name, in.from)}
	defer func() { t.batch.Free() }()
	for ticks := time.Tick(pollInterval); ; {
		// An event that its own pipeline rejects again would go round for ever, so that is read once.
		if in.from == in.env.Pipeline {
			return t.take(in.from)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := t.take(in.from); err != nil {
			return err
		}
	}
}

// taker is the state of one Run.
type taker struct {
	ctx     context.Context
	sink    sdk.Sink
	labeler *relay.Labeler
	batch   *event.Batch
}

func (t *taker) take(pipeline string) error {
	err := t.sink.(intake.DeadLetterSource).TakeDeadLetters(pipeline, t.add, t.emit)
	if t.ctx.Err() != nil {
		return nil // what was not handed over is still there
	}
	return err
}

func (t *taker) add(dead intake.DeadLetter) (err error) {
	e := dead.Event
	t.labeler.Label(e)
	about := event.PathOf("@metadata", "dead_letter")
	e.Set(about.Child("output"), event.Text(dead.Output))
	e.Set(about.Child("type"), event.Text(dead.Type))
	e.Set(about.Child("reason"), event.Text(dead.Reason))
	e.Set(about.Child("time"), event.Timestamp(nil, dead.Time))

	needed := e.PackedSize()
	for size := 0; t.batch == nil || !t.batch.Fits(needed); size = needed + event.RecordOverhead {
		t.emit(nil)
		t.batch, err = t.sink.NewBatch(t.ctx, size)
		if err != nil {
			return err
		}
	}
	t.batch.Append(e)
	return nil
}

func (t *taker) emit(safe func(error)) {
	t.sink.Emit(t.batch, safe)
	t.batch = nil
}
