// Package tryout runs events from a stream through a pipeline's filters, for `pipeline try`.
package tryout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/lang/field"
)

const maxLine = 64 << 20

// Options adjust [Run].
type Options struct {
	// Lines takes each line for a message, and not for JSON.
	Lines bool
	// Live runs the filters that use the network too.
	Live bool
	// Now, if set, stands for the present as the time at which each event is received.
	Now time.Time
	Log *slog.Logger
}

// Run prints what becomes of each line of in, as soon as it is known, and then what filters emit at the end.
func Run(ctx context.Context, c *config.Config, p *config.Pipeline, in io.Reader, out io.Writer, options Options) error {
	tried := *p
	if !options.Live {
		tried.Filters = offline(p.Filters, options.Log)
	}
	trial, err := engine.NewTrial(ctx, c, &tried, options.Log)
	if err != nil {
		return err
	}
	defer trial.Close()
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	for first := true; lines.Scan(); first = false {
		line := lines.Bytes()
		if first {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		result, err := trial.Filter(ctx, decode(line, options, p.Logstash))
		if err := errors.Join(err, write(out, result)); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read the events, whose lines may be at most %d MiB: %w", maxLine>>20, err)
	}
	result, err := trial.Finish(ctx)
	return errors.Join(err, write(out, result))
}

// offline returns the filters without those that use the network.
func offline(filters []*config.Filter, log *slog.Logger) []*config.Filter {
	var kept []*config.Filter
	for _, f := range filters {
		if f.Spec.Network {
			log.Warn("a filter that uses the network is skipped; --live runs it", "filter", f.Name)
			continue
		}
		copied := *f
		copied.Then = offline(f.Then, log)
		copied.Else = offline(f.Else, log)
		kept = append(kept, &copied)
	}
	return kept
}

func decode(line []byte, options Options, logstash bool) *event.Batch {
	batch := event.NewBatch(nil)
	if !options.Now.IsZero() {
		batch.SetContext(options.Now, nil)
	}
	if options.Lines {
		batch.AppendLine(line, 0)
	} else if len(bytes.TrimSpace(line)) > 0 {
		batch.AppendJSON(line)
	}
	if !logstash {
		return batch
	}
	stamps := field.NewStamps()
	stamped := event.NewBatch(nil)
	for e := range event.Events(batch.Span()) {
		stamps.Normalize(e)
		stamps.AddVersion(e)
		stamped.Append(e)
	}
	return stamped
}

// write prints each event as a line of JSON, with its "@metadata" if it has any.
func write(out io.Writer, batch *event.Batch) error {
	if batch == nil {
		return nil
	}
	var text []byte
	for e := range event.Events(batch.Span()) {
		text = e.AppendJSON(text)
		if metadata := e.Get(event.PathOf("@metadata")).Bytes(); len(metadata) > len("{}") {
			text = field.AppendKey(text[:len(text)-1], []byte("@metadata"))
			text = append(append(text, bytes.ToValidUTF8(metadata, []byte("\ufffd"))...), '}')
		}
		text = append(text, '\n')
	}
	_, err := out.Write(text)
	return err
}
