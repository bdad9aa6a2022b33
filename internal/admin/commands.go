package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

const (
	// DefaultTapRate and MaxTapRate are in events a second.
	DefaultTapRate = 10
	MaxTapRate     = 10000
)

// Outcome is the answer to a command.
type Outcome struct {
	// Offset is where a seek has put its output.
	Offset *uint64 `json:"offset,omitempty"`
	// Events counts the dead letters that were replayed or purged.
	Events *int `json:"events,omitempty"`
	// Refiltered says what has become of dead letters that went through the filters again.
	Refiltered *engine.RefilterCounts `json:"refiltered,omitempty"`
}

func (s *Server) reload(w http.ResponseWriter, r *http.Request) error {
	// A client that gives up must not undo a reload halfway.
	if err := s.daemon.Reload(context.WithoutCancel(r.Context())); err != nil {
		return err
	}
	answer(w, http.StatusOK, Outcome{})
	return nil
}

func (s *Server) seek(w http.ResponseWriter, r *http.Request) error {
	target, err := parseTarget(r.URL.Query().Get("to"), time.Now())
	if err != nil {
		return err
	}
	offset, err := s.daemon.Seek(r.PathValue("pipeline"), r.PathValue("output"), target)
	if err != nil {
		return err
	}
	answer(w, http.StatusOK, Outcome{Offset: &offset})
	return nil
}

// parseTarget takes no time without a zone: the daemon's need not be the operator's.
func parseTarget(text string, now time.Time) (queue.Target, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if text == "EARLIEST" || text == "LATEST" {
		return queue.Target{Earliest: text == "EARLIEST", Latest: text == "LATEST"}, nil
	}
	if offset, err := strconv.ParseUint(text, 10, 64); err == nil {
		return queue.Target{Offset: offset}, nil
	}
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return queue.Target{Time: at, Earliest: at.IsZero()}, nil
	}
	if ago, err := time.ParseDuration(strings.ToLower(text)); err == nil && ago < 0 {
		return queue.Target{Time: now.Add(ago)}, nil
	}
	return queue.Target{}, refuse(http.StatusBadRequest, "a seek goes to earliest, latest, an offset, "+
		"a time with its zone such as 2026-01-31T08:00:00Z, or a time ago such as -15m")
}

// deadLetter is a line of the listing.
type deadLetter struct {
	Output string          `json:"output"`
	Time   time.Time       `json:"time"`
	Offset uint64          `json:"offset"`
	Reason string          `json:"reason"`
	Event  json.RawMessage `json:"event"`
}

// preview is a line of the listing that shows what a replay through the filters would do.
type preview struct {
	Output string    `json:"output"`
	Time   time.Time `json:"time"`
	Offset uint64    `json:"offset"`
	Reason string    `json:"reason"`
	// Results is empty if a filter would drop the event.
	Results  []chain.TraceResult   `json:"results"`
	Failures []chain.FilterFailure `json:"failures,omitempty"`
	// Skipped are the filters that only a real replay runs.
	Skipped  []string `json:"skipped,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Kept says that it would stay a dead letter, and Repeat that an earlier line has the same event.
	Kept   bool `json:"kept,omitempty"`
	Repeat bool `json:"repeat,omitempty"`
}

func newPreview(p engine.Preview) preview {
	line := preview{p.Output, p.Time, p.Offset, p.Reason, []chain.TraceResult{}, p.Failures, p.Skipped, p.Warnings, p.Kept(), p.Repeat}
	for i, e := range p.Events {
		line.Results = append(line.Results, chain.TraceResult{Event: e.AppendJSON(nil), Outputs: append([]string{}, p.Outputs[i]...)})
	}
	return line
}

var errEnough = errors.New("the limit is reached")

func (s *Server) deadLetters(w http.ResponseWriter, r *http.Request) error {
	limit, err := number(r, "limit", 0, 0, 1<<31-1)
	if err != nil {
		return err
	}
	refilter, err := flag(r, "refilter")
	if err != nil {
		return err
	}
	if err := s.listings.take(r.Context(), "listing of dead letters"); err != nil {
		return err
	}
	defer s.listings.end()
	out := &stream{w: w}
	lines := buffered(out)
	encoder, listed := newEncoder(lines), 0
	list := func(line any) error {
		if err := checkToken(r.Context()); err != nil {
			return err
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
		listed++
		if listed == limit {
			return errEnough
		}
		return nil
	}
	pipeline, output := r.PathValue("pipeline"), r.URL.Query().Get("output")
	if refilter {
		preview := func(p engine.Preview) error { return list(newPreview(p)) }
		_, err = s.daemon.Refilter(r.Context(), pipeline, engine.Refiltering{Output: output, Preview: preview})
	} else {
		var event []byte
		err = s.daemon.DeadLetters(pipeline, output, func(l queue.DeadLetter) error {
			event = l.Event.AppendJSON(event[:0])
			return list(deadLetter{l.Output, l.Time, l.Offset, l.Reason, event})
		})
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return out.end(cmp.Or(err, lines.Flush()))
}

func (s *Server) replay(w http.ResponseWriter, r *http.Request) error {
	refilter, refilterErr := flag(r, "refilter")
	dryRun, dryRunErr := flag(r, "dry_run")
	if err := cmp.Or(refilterErr, dryRunErr); err != nil {
		return err
	}
	if dryRun {
		return s.deadLetters(w, r)
	}
	pipeline, output := r.PathValue("pipeline"), r.URL.Query().Get("output")
	return s.replays.run(r.Context(), pipeline, func(ctx context.Context) error {
		if !refilter {
			events, err := s.daemon.Replay(ctx, pipeline, output)
			return answerCount(w, "replayed", events, withCause(ctx, err))
		}
		counts, err := s.daemon.Refilter(ctx, pipeline, engine.Refiltering{Output: output})
		if err != nil {
			return answerCount(w, "replayed", counts.DeadLetters, withCause(ctx, err))
		}
		answer(w, http.StatusOK, Outcome{Events: new(counts.DeadLetters - counts.Kept), Refiltered: &counts})
		return nil
	})
}

// withCause replaces an error that only says that ctx was canceled with the reason why it was.
func withCause(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

func (s *Server) purge(w http.ResponseWriter, r *http.Request) error {
	events, err := s.daemon.Purge(r.PathValue("pipeline"), r.URL.Query().Get("output"))
	return answerCount(w, "purged", events, err)
}

func answerCount(w http.ResponseWriter, done string, events int, err error) error {
	switch {
	case err == nil:
		answer(w, http.StatusOK, Outcome{Events: &events})
	case events > 0:
		err = fmt.Errorf("%s %s, but %w", done, Count(int64(events), "dead letter"), err)
	}
	return err
}

func (s *Server) tap(w http.ResponseWriter, r *http.Request) error {
	options, err := tapOptions(r)
	if err != nil {
		return err
	}
	out := &stream{w: w}
	err = s.daemon.Tap(r.Context(), r.PathValue("pipeline"), options, func(lines []byte) error {
		_, err := out.Write(lines)
		return err
	})
	return out.end(cmp.Or(err, checkToken(r.Context())))
}

func tapOptions(r *http.Request) (options engine.Tap, err error) {
	query := r.URL.Query()
	options.Output, options.Metadata = query.Get("output"), query.Get("metadata") == "true"
	usual := engine.StageFiltered
	if options.Output != "" {
		usual = engine.StageOutput
	}
	options.Stage = cmp.Or(engine.Stage(strings.ToLower(query.Get("stage"))), usual)
	switch options.Stage {
	case engine.StageOutput:
	case engine.StageInput, engine.StageFiltered:
		if options.Output != "" {
			return options, refuse(http.StatusBadRequest, "an output can be picked only at the stage output")
		}
	default:
		return options, refuse(http.StatusBadRequest, "%q is not a stage: use input, filtered or output", options.Stage)
	}
	if when := query.Get("when"); when != "" {
		if err := options.When.UnmarshalText([]byte(when)); err != nil {
			return options, refuse(http.StatusBadRequest, "when: %v", err)
		}
	}
	options.Rate, err = number(r, "rate", DefaultTapRate, 1, MaxTapRate)
	return options, err
}

func number(r *http.Request, name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, refuse(http.StatusBadRequest, "%s must be a whole number from %d to %d, not %q", name, least, most, text)
	}
	return n, nil
}

// flag reads a parameter that is true or false. Anything else is refused, lest a dry run become a real one.
func flag(r *http.Request, name string) (bool, error) {
	if !r.URL.Query().Has(name) {
		return false, nil
	}
	text := r.URL.Query().Get(name)
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, refuse(http.StatusBadRequest, "%s must be true or false, not %q", name, text)
	}
	return value, nil
}
