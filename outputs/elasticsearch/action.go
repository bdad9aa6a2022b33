package elasticsearch

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// The server's limits. It fails a whole request for one ID that is too long.
const (
	maxNameBytes = 255
	maxIDBytes   = 512
)

// actions say what to do with each document.
type actions struct {
	verb                string
	index, id, pipeline event.Template
	dataStream          bool
}

func newActions(s settings) (actions, error) {
	a := actions{verb: s.Action, index: s.Index, id: s.ID, pipeline: s.Pipeline}
	key := "index"
	switch {
	case !s.DataStream.IsZero() && !s.Index.IsZero():
		return a, sdk.Invalid("data_stream", "give either this or index, not both")
	case !s.DataStream.IsZero():
		a.verb = "create"
		a.index = s.DataStream
		a.dataStream = true
		key = "data_stream"
	case s.Index.IsZero():
		return a, a.index.UnmarshalText([]byte("pipeline-%{+yyyy.MM.dd}"))
	}
	fixed, _, _ := strings.Cut(a.index.String(), "%{")
	if !a.dateMath() && (fixed != strings.ToLower(fixed) || strings.ContainsAny(fixed, ` "*\<|,>/?#`)) {
		return a, sdk.Invalid(key, `%q would be refused: a name is in lower case, with no space and none of "*\<|,>/?#`, a.index)
	}
	return a, nil
}

// dateMath reports whether the index is an expression for the server, such as <logs-{now/d}>.
func (a actions) dateMath() bool { return strings.HasPrefix(a.index.String(), "<") }

// actionLines makes the lines that precede documents. Every value is written as a JSON string, so
// an event's text can add neither a line nor a key.
type actionLines struct {
	actions
	line, text []byte
}

// of returns an event's line, valid until the next call, or why the event cannot be sent.
func (l *actionLines) of(e *event.Event) ([]byte, error) {
	l.line = append(append(append(l.line[:0], `{"`...), l.verb...), `":{`...)
	switch {
	case !l.render(l.index, e):
		return nil, fmt.Errorf("the event has no text for the index name %q", l.index)
	case l.text[0] == '<' && !l.dateMath():
		return nil, errors.New("the index name would start with <, which the server takes for an expression")
	}
	err := l.add(`"_index":`, "index name", maxNameBytes)
	if l.render(l.id, e) {
		err = errors.Join(err, l.add(`,"_id":`, "document ID", maxIDBytes))
	}
	if l.render(l.pipeline, e) {
		err = errors.Join(err, l.add(`,"pipeline":`, "ingest pipeline's name", maxNameBytes))
	}
	l.line = append(l.line, "}}\n"...)
	return l.line, err
}

// render puts a template's text in l.text, and reports whether it is complete and not empty.
func (l *actionLines) render(t event.Template, e *event.Event) (ok bool) {
	l.text, ok = encoder.Render(l.text[:0], t, e)
	return ok && len(l.text) > 0
}

func (l *actionLines) add(key, what string, limit int) error {
	switch {
	case len(l.text) > limit:
		return fmt.Errorf("the %s has %d bytes, and may have %d", what, len(l.text), limit)
	case !utf8.Valid(l.text):
		return fmt.Errorf("the %s %q is not valid UTF-8", what, l.text)
	}
	l.line = event.TextBytes(l.text).AppendJSON(append(l.line, key...))
	return nil
}
