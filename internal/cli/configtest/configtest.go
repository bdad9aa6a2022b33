// Package configtest runs a config's [[pipeline.test]] cases.
package configtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
)

// caseTimeout bounds a case whose filter is a plugin that does not answer.
const caseTimeout = 30 * time.Second

// Run reports on each case to out. Its error is for a filter that could not be opened.
func Run(ctx context.Context, c *config.Config, out io.Writer, logger *slog.Logger) (passed, failed int, err error) {
	for _, p := range c.Pipelines {
		good, bad, err := runScriptTests(p, out)
		passed += good
		failed += bad
		if err != nil {
			return passed, failed, err
		}
		for _, test := range p.Tests {
			// Each case has filters of its own, so that none depends on the state that another left.
			trial, err := engine.NewTrial(ctx, c, p, logger)
			if err != nil {
				return passed, failed, err
			}
			faults := run(ctx, trial, p, test)
			trial.Close()
			if len(faults) == 0 {
				passed++
				fmt.Fprintf(out, "ok    %s: %s\n", p.Name, test.Name)
				continue
			}
			failed++
			fmt.Fprintf(out, "FAIL  %s: %s (%s)\n", p.Name, test.Name, test.Position)
			for _, fault := range faults {
				fmt.Fprintf(out, "        %s\n", fault)
			}
		}
	}
	return passed, failed, nil
}

func run(ctx context.Context, trial *engine.Trial, p *config.Pipeline, test config.Test) (faults []string) {
	ctx, cancel := context.WithTimeout(ctx, caseTimeout)
	defer cancel()
	batch, err := source(test)
	if err == nil {
		batch, err = filter(ctx, trial, batch)
	}
	if err != nil {
		return []string{err.Error()}
	}
	switch {
	case test.Dropped && batch.Len() > 0:
		faults = append(faults, "the event was not dropped")
	case test.Expect != nil && batch.Len() != len(test.Expect):
		faults = append(faults, fmt.Sprintf("%s came out, want %d", admin.Count(int64(batch.Len()), "event"), len(test.Expect)))
	case len(test.Absent) > 0 && !test.Dropped && batch.Len() == 0:
		faults = append(faults, "the event was dropped")
	}
	var results, reached []string
	for e := range event.Events(batch.Span()) {
		if i := len(results); i < len(test.Expect) {
			faults = append(faults, compare(e, nil, test.Expect[i])...)
		}
		for _, path := range test.Absent {
			if got := e.Get(path); got.Exists() {
				faults = append(faults, fmt.Sprintf("%s is %s, want it absent", path, got.AppendJSON(nil)))
			}
		}
		for _, o := range p.Outputs {
			if o.Condition == nil || o.Condition.Match(e) {
				reached = append(reached, o.Name)
			}
		}
		results = append(results, "result: "+string(e.AppendJSON(nil)))
	}
	if test.Outputs != nil && !slices.Equal(set(reached), set(*test.Outputs)) {
		faults = append(faults, fmt.Sprintf("it went to the outputs %q, want %q", set(reached), set(*test.Outputs)))
	}
	if len(faults) > 0 {
		faults = append(faults, results...)
	}
	return faults
}

// filter returns what the filters make of a batch, and then what they emit at the end.
func filter(ctx context.Context, trial *engine.Trial, batch *event.Batch) (*event.Batch, error) {
	result, err := trial.Filter(ctx, batch)
	if err != nil {
		return nil, err
	}
	emitted, err := trial.Finish(ctx)
	for e := range event.Events(emitted.Span()) {
		result.Append(e)
	}
	return result, err
}

func set(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func source(test config.Test) (*event.Batch, error) {
	batch := event.NewBatch(nil)
	switch {
	case test.Line != nil:
		batch.AppendLine([]byte(*test.Line), 0)
	case test.JSON != nil:
		batch.AppendJSON([]byte(*test.JSON))
	default:
		text, err := json.Marshal(test.Event)
		if err != nil {
			return nil, fmt.Errorf("event: %w", err)
		}
		batch.AppendJSON(text)
	}
	return batch, nil
}

// compare checks the fields that want names. A table names some of an object's, and a key is a path.
func compare(e *event.Event, parent []string, want map[string]any) (faults []string) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		path := event.PathOf(parent...).Child(key)
		if parsed, err := event.ParsePath(key); err == nil && !e.Get(path).Exists() {
			path = event.PathOf(parent...).Child(parsed.Keys()...)
		}
		if table, ok := want[key].(map[string]any); ok && len(table) > 0 {
			faults = append(faults, compare(e, path.Keys(), table)...)
			continue
		}
		wanted, err := event.ValueOf(want[key])
		switch got := e.Get(path); {
		case err != nil:
			faults = append(faults, fmt.Sprintf("%s: %v", path, err))
		case !got.Exists():
			faults = append(faults, fmt.Sprintf("%s is missing, want %s", path, wanted.AppendJSON(nil)))
		case !equal(got, wanted, want[key]):
			faults = append(faults, fmt.Sprintf("%s is %s, want %s", path, got.AppendJSON(nil), wanted.AppendJSON(nil)))
		}
	}
	return faults
}

// equal compares by meaning: a TOML time with the instant, and the rest as JSON in one spelling.
func equal(got, wanted event.Value, written any) bool {
	if instant, ok := written.(time.Time); ok {
		parsed, err := time.Parse(time.RFC3339Nano, got.String())
		return err == nil && parsed.Equal(instant)
	}
	a, errA := json.Marshal(got.Any())
	b, errB := json.Marshal(wanted.Any())
	return errA == nil && errB == nil && string(a) == string(b)
}
