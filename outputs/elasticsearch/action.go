package elasticsearch

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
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
	verb                         string
	index, id, pipeline, routing event.Template
	dataStream, upsert           bool
	bulk                         compat.Bulk
}

func newActions(s settings) (actions, error) {
	a := actions{verb: s.Action, index: s.Index, id: s.ID, pipeline: s.Pipeline, routing: s.Routing, upsert: s.Upsert, bulk: s.bulk}
	switch {
	case needsID(s.Action) && !s.DataStream.IsZero():
		return a, sdk.Invalid("action", "a data stream takes only new documents: use index in place of data_stream")
	case needsID(s.Action) && s.ID.IsZero():
		return a, sdk.Invalid("action", "%s needs the ID of the document: give one", s.Action)
	case s.Upsert && s.Action != "update" && s.bulk.Action.IsZero():
		return a, sdk.Invalid("upsert", `has no effect without action = "update"`)
	}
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
	if err := compat.CheckIndex(a.index.String()); err != nil && !s.bulk.AnyIndex {
		return a, sdk.Invalid(key, "%w", err)
	}
	return a, nil
}

func needsID(verb string) bool { return verb == "update" || verb == "delete" }

// dateMath reports whether the index is an expression for the server, such as <logs-{now/d}>.
func (a actions) dateMath() bool { return strings.HasPrefix(a.index.String(), "<") }

// actionLines makes the lines that precede documents. Every value is written as a JSON string, so
// an event's text can add neither a line nor a key.
type actionLines struct {
	actions
	line, text []byte
	// These two are the last event's: its action, and the document that its update falls back on.
	current  string
	fallback event.Value
}

// of returns an event's line, valid until the next call, or why the event cannot be sent.
func (l *actionLines) of(e *event.Event) ([]byte, error) {
	if err := l.chooseAction(e); err != nil {
		return nil, err
	}
	l.line = append(append(append(l.line[:0], `{"`...), l.current...), `":{`...)
	switch {
	case l.bulk.DataStream != nil:
		l.nameStream(e)
	case !l.render(l.index, e):
		return nil, fmt.Errorf("the event has no text for the index name %q", l.index)
	}
	if l.text[0] == '<' && !l.dateMath() {
		return nil, errors.New("the index name would start with <, which the server takes for an expression")
	}
	err := l.add(`"_index":`, "index name", maxNameBytes)
	if l.render(l.id, e) {
		err = errors.Join(err, l.add(`,"_id":`, "document ID", maxIDBytes))
	} else if needsID(l.current) {
		return nil, fmt.Errorf("the event has no text for the ID of the document to %s", l.current)
	}
	if l.render(l.pipeline, e) {
		err = errors.Join(err, l.add(`,"pipeline":`, "ingest pipeline's name", maxNameBytes))
	}
	if l.render(l.routing, e) {
		err = errors.Join(err, l.add(`,"routing":`, "routing value", maxIDBytes))
	}
	if l.render(l.bulk.Version, e) {
		err = errors.Join(err, l.addVersion(e))
	}
	if l.current == "update" && l.bulk.RetryOnConflict > 0 {
		l.line = strconv.AppendInt(append(l.line, `,"retry_on_conflict":`...), int64(l.bulk.RetryOnConflict), 10)
	}
	l.line = append(l.line, "}}\n"...)
	return l.line, err
}

func (l *actionLines) chooseAction(e *event.Event) error {
	l.current = l.verb
	if !l.bulk.Action.IsZero() {
		l.render(l.bulk.Action, e)
		l.current = string(l.text)
		if l.current != "index" && l.current != "create" && !needsID(l.current) {
			return fmt.Errorf("the action %.64q is not one of index, create, update, delete", l.current)
		}
	}
	if l.current != "update" || l.bulk.Upsert.IsZero() {
		return nil
	}
	l.fallback = renderUpsert(l.bulk.Upsert, e)
	if !l.fallback.Exists() {
		return errors.New("the document to upsert is not a JSON object")
	}
	return nil
}

// addVersion adds the version that is in l.text, and its type.
func (l *actionLines) addVersion(e *event.Event) error {
	version, err := strconv.ParseUint(string(l.text), 10, 63)
	if err != nil {
		return fmt.Errorf("the version %.64q is not a whole number", l.text)
	}
	l.line = strconv.AppendUint(append(l.line, `,"version":`...), version, 10)
	if !l.render(l.bulk.VersionType, e) {
		return nil
	}
	return l.add(`,"version_type":`, "version type", maxNameBytes)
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
