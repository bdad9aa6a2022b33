// Package generator is the input that makes events from its own settings.
package generator

import (
	"context"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	Lines    []string      `toml:"lines" required:"true" help:"The lines to emit in each round, one event each. The round's number, from 0, is in @metadata.sequence."`
	Count    int64         `toml:"count" min:"0" help:"How many times to emit the lines before the input ends. Default: no limit."`
	Interval time.Duration `toml:"interval" help:"The time from one round to the next. Default: as little as the pipeline allows."`
	codec.Settings
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("generator", "Repeats some lines, as a heartbeat or as load for a test.",
		func(s settings) (sdk.Input, error) {
			format, err := s.Format()
			return &input{settings: s, format: format}, err
		})
}

type input struct {
	settings
	format *codec.Format
	name   string
	round  int64 // the next
}

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.name = env.Name
	in.format = in.format.Within(env)
	return nil
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	feed := codec.NewFeed(ctx, sink)
	defer feed.Emit(nil)
	decoder := in.format.NewDecoder(feed, nil)
	defer decoder.Close()
	var lines [][]byte
	for _, line := range in.Lines {
		lines = append(lines, []byte(line))
	}
	metadata := append(event.Text(in.name).AppendJSON([]byte(`{"input":`)), `,"sequence":`...)
	shared := len(metadata)
	ticks := time.Tick(in.Interval)

	for ctx.Err() == nil {
		metadata = append(strconv.AppendInt(metadata[:shared], in.round, 10), '}')
		feed.SetContext(time.Now(), metadata)
		for _, line := range lines {
			if !decoder.Message(line) && ctx.Err() == nil {
				return feed.Err()
			}
		}
		in.round++
		if in.round == in.Count {
			break
		}
		if ticks != nil {
			feed.Emit(nil)
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	}
	return nil
}
