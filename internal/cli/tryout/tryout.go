// Package tryout runs events from a stream through a pipeline's filters, for `pipeline try`.
package tryout

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/lang/field"
)

const maxLine = 64 << 20

// Options adjust [Run].
type Options struct {
	// Lines takes each line for a message, and not for JSON.
	Lines bool
	// Live runs the filters that use the network too.
	Live bool
	// Trace prints each event's way through the filters ahead of its results.
	Trace bool
	// Now, if set, stands for the present as the time at which each event is received.
	Now time.Time
	Log *slog.Logger
}

// Run prints what becomes of each line of in, as soon as it is known, and then what filters emit at the end.
func Run(ctx context.Context, c *config.Config, p *config.Pipeline, in io.Reader, out io.Writer, options Options) error {
	newTrial := engine.NewOfflineTrial
	if options.Live {
		newTrial = engine.NewTrial
	}
	trial, err := newTrial(ctx, c, p, options.Log)
	if err != nil {
		return err
	}
	defer trial.Close()
	printer := &tracePrinter{out: out}
	if options.Trace {
		trial.TraceTo(printer.print)
	}
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	first := true
	onlyLineHasCRs := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, line, err := bufio.ScanLines(data, atEOF)
		if length > 0 {
			onlyLineHasCRs = first && (intake.HasBareCRs(data[:length]) || intake.HasBareCRsBeforeLF(data[:length]))
		}
		return length, line, err
	})
	warned := false
	for number := 1; lines.Scan(); number++ {
		first = false
		if !options.Lines && !warned && isPlainText(lines.Bytes()) {
			options.Log.Warn(fmt.Sprintf("line %d is not a JSON object: to read lines as plain text, add --codec line", number))
			warned = true
		}
		printer.source = lines.Bytes()
		result, err := trial.Filter(ctx, decode(lines.Bytes(), options, p.Logstash))
		if err := errors.Join(err, write(out, result)); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read the events, whose lines may be at most %d MiB: %w", maxLine>>20, err)
	}
	if onlyLineHasCRs && options.Lines {
		options.Log.Warn(intake.BareCRWarning)
	}
	result, err := trial.Finish(ctx)
	return errors.Join(err, write(out, result))
}

// isPlainText reports whether a line has text that is not JSON, nor the start of a JSON object.
func isPlainText(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) > 0 && line[0] != '{' && !json.Valid(line)
}

func decode(line []byte, options Options, logstash bool) *event.Batch {
	batch := event.NewBatch(nil)
	if !options.Now.IsZero() {
		batch.SetContext(options.Now, nil)
	}
	switch {
	case options.Lines && (len(line) > 0 || logstash): // only Logstash's codec makes an event of an empty line
		batch.AppendLine(line, 0)
	case len(bytes.TrimSpace(line)) > 0:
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
		text = append(text, chain.Snapshot(e)...)
		text = append(text, '\n')
	}
	_, err := out.Write(text)
	return err
}
